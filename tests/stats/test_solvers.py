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


def test_nu_svr_survives_a_tube_whose_edges_are_not_unique():
    # With 44 genes, each ν puts a whole number of them outside the tube.
    rng = np.random.default_rng(0)
    design = np.kron(np.eye(2), np.ones((22, 1))) * rng.lognormal(0, 0.7, (44, 1)) - 0.65
    responses = stats.zscore(rng.dirichlet([1, 1], 3000) @ design.T + rng.normal(0, 0.3, (3000, 44)), axis=1)
    ours = nu_svr(design, responses, np.resize([0.25, 0.5, 0.75], 3000))
    assert np.isfinite(ours).all()
    theirs = NuSVR(kernel="linear", nu=0.25, tol=1e-8).fit(design, responses[0]).coef_[0]
    assert np.allclose(ours[0], theirs, atol=1e-4)


@given(generators)
def test_nnls_with_many_columns_does_not_depend_on_the_guess(rng):
    design = rng.lognormal(0, 1, (90, 1)) * rng.lognormal(0, 0.3, (90, 40))
    responses = rng.random((2, 40)) @ design.T * rng.lognormal(0, 0.2, (2, 90))
    weights = rng.random((2, 90))
    ours = nnls(design, responses, weights, guess=rng.normal(size=(2, 40)))
    for own, response, root in zip(ours, responses, np.sqrt(weights), strict=True):
        assert np.allclose(own, optimize.nnls(design * root[:, None], response * root)[0], atol=1e-7)
