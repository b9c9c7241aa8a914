"""MuSiC."""

from functools import partial

import numpy as np
import pandas as pd

from deconbook.core.errors import listing
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.methods.batches import in_batches
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import nnls, weighted_grams

_ROUNDS = 1001


def music(problem: Problem) -> Estimate:
    r"""Fit by least squares, trusting the genes that vary least between donors (Wang et al. 2019).

    $\theta_{gk}$ and $V_{gk}$ are the mean and variance over donors of a gene's share of a type's counts, and $s_k$
    is the type's counts per cell, or the user's cell size. Non-negative fits of $b \approx \theta\,(s \circ q)$,
    the sample scaled to 100, alternate with the weights

    $$w_g = 1 / (10^{-4} + r_g^2 + \sum_k (q_k s_k)^2 V_{gk}).$$

    As in the original, $r$ is the weighted residual, and the rounds stop when the shares move by less than 0.01.
    A type from one donor has no variance: it borrows each gene's relative variance from the other types.
    """
    means, variances, sizes, notes = _donor_statistics(problem.reference, problem.genes)
    sizes = sizes if problem.cell_sizes is None else problem.cell_sizes
    bulk = problem.bulk.values.loc[problem.genes]
    used = means.any(axis=1) & bulk.any(axis=1)
    signature = means[used] * sizes
    samples = bulk[used].to_numpy().T
    solve = partial(_solve, signature.to_numpy(), (variances[used] * sizes**2).to_numpy())
    proportions, unweighted, errors, r_squared, converged = in_batches(solve, samples, "MuSiC")
    fit = pd.DataFrame({"status": np.where(converged, "ok", "not converged"), "r_squared": r_squared}, bulk.columns)
    details = {"signature": signature, "unweighted": problem.table(unweighted), "variance": problem.table(errors)}
    return Estimate(problem.table(proportions), "cells", sizes, fit=fit, notes=notes, details=details)


def _donor_statistics(
    reference: Reference, genes: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series, tuple[str, ...]]:
    pseudobulk = reference.pseudobulk
    groups = pseudobulk.counts.to_numpy().T
    totals = groups.sum(axis=1)
    owners = pseudobulk.cells.index.get_level_values("cell_type")
    sizes = (totals / pseudobulk.cells).groupby("cell_type").mean()
    rows = reference.genes.get_indexer(genes)
    moments = np.full((2, len(genes), len(sizes)), np.nan)
    for k, cell_type in enumerate(sizes.index):
        own = np.flatnonzero((owners == cell_type) & (totals > 0))
        shares = groups[np.ix_(own, rows)] / totals[own, None]
        moments[0, :, k] = shares.mean(axis=0)
        if len(own) > 1:
            moments[1, :, k] = shares.var(axis=0, ddof=1)
    means, variances = (pd.DataFrame(moment, genes, sizes.index) for moment in moments)
    single = variances.columns[variances.isna().all()]
    if single.empty:
        return means, variances, sizes, ()
    relative = (variances / means**2).median(axis=1).fillna(0)
    note = f"Only one donor has {listing(single)}; its variance between donors was taken from the other types."
    return means, variances.fillna((means**2).mul(relative, axis=0)), sizes, (note,)


def _solve(signature: np.ndarray, variances: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, ...]:
    samples = 100 * samples / samples.sum(axis=1, keepdims=True)
    present = (samples > 0).astype(float)
    first = nnls(signature, samples, present)
    amounts = first.copy()
    weights = present.copy()
    residuals = samples - amounts @ signature.T
    proportions = np.full(amounts.shape, np.inf)
    moving = np.arange(len(samples))
    for _ in range(_ROUNDS):
        weights[moving] = present[moving] / (1e-4 + residuals[moving] ** 2 + amounts[moving] ** 2 @ variances.T)
        latest = nnls(signature, samples[moving], weights[moving], amounts[moving])
        amounts[moving] = latest
        residuals[moving] = np.sqrt(weights[moving]) * (samples[moving] - latest @ signature.T)
        latest /= latest.sum(axis=1, keepdims=True)
        change = np.abs(latest - proportions[moving]).sum(axis=1)
        proportions[moving] = latest
        moving = moving[change >= 0.01]
        if not len(moving):
            break
    unexplained = np.var(samples - amounts @ signature.T, axis=1, where=samples > 0)
    r_squared = 1 - unexplained / np.maximum(np.var(samples, axis=1, where=samples > 0), 1e-300)
    scale = (residuals**2).sum(axis=1) / present.sum(axis=1) / amounts.sum(axis=1) ** 2
    errors = np.einsum("ikk->ik", np.linalg.pinv(weighted_grams(signature, weights), hermitian=True)) * scale[:, None]
    converged = ~np.isin(np.arange(len(samples)), moving)
    return proportions, first / first.sum(axis=1, keepdims=True), errors, r_squared, converged


METHOD = Method(
    title="MuSiC",
    idea="Least squares weighted by each gene's stability between donors",
    citation="wang2019",
    solve=music,
    needs="summary",
    share_of="cells",
    cohort_dependent=False,
    markers="mean-ratio-top25",
    donors=2,
    most_types=100,
)
