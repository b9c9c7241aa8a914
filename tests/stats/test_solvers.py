"""The batched solvers against SciPy's and libsvm's."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.svm import NuSVR

from deconbook.stats.least_squares import nnls, simplex_least_squares
from deconbook.stats.svr import nu_svr
from deconbook.stats.testing import benjamini_hochberg

generators = st.integers(0, 10**6).map(np.random.default_rng)


@given(generators, st.booleans())
def test_nnls_reaches_scipys_minimum(rng, repeat_a_column):
    design = rng.lognormal(0, 1, (20, 6)) * 10.0 ** rng.integers(-3, 4, 6)
    design[:, 0] = design[:, int(repeat_a_column)]
    responses, weights = rng.normal(1, 2, (5, 20)), rng.random((5, 20))
    for ours, response, root in zip(nnls(design, responses, weights), responses, np.sqrt(weights), strict=True):
        assert (ours >= 0).all()
        least = optimize.nnls(design * root[:, None], response * root)[1]
        assert np.isclose(np.linalg.norm((design @ ours - response) * root), least, rtol=1e-9)


@given(generators)
def test_simplex_fit_meets_the_optimality_conditions(rng):
    design, responses = rng.random((15, 5)), rng.normal(0.5, 0.5, (4, 15))
    shares = simplex_least_squares(design, responses)
    gradient = (shares @ design.T - responses) @ design
    assert np.allclose(shares.sum(axis=1), 1)
    assert np.allclose(shares * (gradient - gradient.min(axis=1, keepdims=True)), 0, atol=1e-7)


@given(generators, st.floats(0.1, 0.9))
def test_nu_svr_equals_libsvm(rng, nu):
    design = rng.normal(size=(61, 4))
    response = design @ rng.random(4) + rng.standard_t(2, 61)
    theirs = NuSVR(kernel="linear", nu=nu, tol=1e-8).fit(design, response).coef_[0]
    assert np.allclose(nu_svr(design, response[None], np.array([nu]))[0], theirs, atol=1e-4)


@given(generators)
def test_benjamini_hochberg_equals_scipys(rng):
    p = rng.beta(0.3, 1, 30).round(3)
    assert np.allclose(benjamini_hochberg(p), stats.false_discovery_control(p))
