"""CIBERSORT."""

from functools import partial

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError
from deconbook.core.estimate import Estimate
from deconbook.methods.batches import in_batches
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import simplex_least_squares
from deconbook.stats.normalisation import quantile_normalise
from deconbook.stats.svr import nu_svr

_NU = np.array([0.25, 0.5, 0.75])


def cibersort(problem: Problem, *, quantiles: bool = False, permutations: int = 0) -> Estimate:
    r"""Regress each sample on the signature by ν-support-vector regression (Newman et al. 2015).

    The signature $X$, in CPM, is standardised as a whole and each sample $b$ on its own. For ν = 0.25, 0.5 and 0.75,

    $$\min_{w, w_0, \varepsilon}\ \|w\|^2 / 2 + n\nu\varepsilon + \sum_g \max(0, |b_g - X_g w - w_0| - \varepsilon).$$

    Negative weights become zero and the rest are scaled to sum to one. The ν with the least error is kept.

    Parameters
    ----------
    quantiles
        Quantile-normalise the samples first, which makes each depend on the others.
    permutations
        The number of random mixtures behind a p-value for each sample's correlation.
    """
    if permutations < 0:
        raise InputError("The option cibersort.permutations cannot be negative.")
    signature = problem.reference.signature(problem.shared_genes).loc[problem.genes]
    bulk = problem.bulk.values
    if quantiles or permutations:
        bulk = bulk * (1e6 / bulk.loc[problem.shared_genes].sum())
    if quantiles:
        bulk = pd.DataFrame(quantile_normalise(bulk.to_numpy()), bulk.index, bulk.columns)
    bulk = bulk.loc[problem.genes]
    proportions, fit = support_vector_fit(signature, bulk)
    if permutations:
        rng = np.random.default_rng(problem.seed)
        pool = bulk.to_numpy().ravel()
        shuffled = pd.DataFrame([rng.choice(pool, len(bulk), replace=False) for _ in range(permutations)]).T
        null = np.sort(support_vector_fit(signature, shuffled)[1]["correlation"])
        fit["p_value"] = (1 + permutations - np.searchsorted(null, fit["correlation"])) / (1 + permutations)
    return Estimate(problem.table(proportions), "rna", fit=fit, details={"signature": signature})


def support_vector_fit(signature: pd.DataFrame, bulk: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Give CIBERSORT's shares (samples × types) and fit, for a signature and a bulk on the same genes."""
    design = signature.to_numpy()
    solve = partial(_solve, (design - design.mean()) / design.std(ddof=1))
    proportions, nu, rmse, correlation = in_batches(solve, bulk.to_numpy().T, "ν-SVR", cost=2 * len(_NU))
    status = np.where(np.isnan(nu), "no positive weight; fitted by least squares", "ok")
    return proportions, pd.DataFrame(
        {"status": status, "nu": nu, "rmse": rmse, "correlation": correlation}, bulk.columns
    )


def _standardised(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.maximum(centred.std(axis=1, ddof=1, keepdims=True), 1e-300)


def _solve(design: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, ...]:
    samples = _standardised(samples)
    weights = nu_svr(design, np.repeat(samples, len(_NU), axis=0), np.tile(_NU, len(samples)))
    weights = np.maximum(weights, 0).reshape(len(samples), len(_NU), -1)
    totals = weights.sum(axis=2, keepdims=True)
    weights /= np.maximum(totals, 1e-300)
    errors = np.where(totals[..., 0] > 1e-7, ((weights @ design.T - samples[:, None]) ** 2).mean(axis=2), np.inf)
    best = errors.argmin(axis=1)
    failed = np.isinf(errors).all(axis=1)
    proportions = weights[np.arange(len(samples)), best]
    if failed.any():
        proportions[failed] = simplex_least_squares(design, samples[failed])
    fitted = proportions @ design.T
    correlation = (_standardised(fitted) * samples).sum(axis=1) / (samples.shape[1] - 1)
    return (
        proportions,
        np.where(failed, np.nan, _NU[best]),
        np.sqrt(((fitted - samples) ** 2).mean(axis=1)),
        correlation,
    )


METHOD = Method(
    title="CIBERSORT",
    idea="Support-vector regression on a signature",
    citation="newman2015",
    solve=cibersort,
    needs="signature",
    share_of="RNA",
    cohort_dependent=False,
)
