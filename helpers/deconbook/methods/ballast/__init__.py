"""Ballast: a fit on the log scale that learns each gene's platform effect from the cohort."""

import numpy as np

from deconbook.core.estimate import Estimate
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import nnls


def ballast(problem: Problem) -> Estimate:
    r"""Fit $\log y_{gi} = b_g + \log \sum_k S_{gk} p_{ik}$, with $b$ centred within each type's markers."""
    signature = problem.reference.signature().loc[problem.genes].to_numpy() + 0.5
    bulk = problem.bulk.cpm().loc[problem.genes].to_numpy().T + 0.5
    owner = signature.argmax(axis=1)
    amounts = np.full((len(bulk), signature.shape[1]), 1 / signature.shape[1])
    platform = np.zeros(len(signature))
    for _ in range(20):
        fitted = amounts @ signature.T
        residuals = np.log(bulk / fitted)
        platform = residuals.mean(axis=0)
        platform -= (np.bincount(owner, platform) / np.maximum(np.bincount(owner), 1))[owner]
        working = fitted * (1 + np.clip(residuals - platform, -0.9, 2))
        amounts = np.maximum(nnls(signature, working, fitted**-2), 1e-6)
    values = amounts / amounts.sum(axis=1, keepdims=True)
    spread = np.exp(1.645 * (0.1 + 0.4 * platform.std()))
    lower, upper = (problem.table(values * odds / (values * odds + 1 - values)) for odds in (1 / spread, spread))
    return Estimate(problem.table(values), "rna", lower=lower, upper=upper)


METHOD = Method(
    title="Ballast",
    idea="log-scale fit that learns the platform difference from the cohort",
    citation="",
    solve=ballast,
    needs="signature",
    share_of="RNA",
    cohort_dependent=True,
    markers="mean-ratio-top100",
)
