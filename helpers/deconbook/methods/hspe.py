"""hspe: hybrid-scale proportion estimation."""

from functools import partial

import numpy as np
import pandas as pd

from deconbook.core.errors import NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.markers.highest import highest_type_markers
from deconbook.methods.batches import in_batches
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import nnls, nnls_grams, weighted_grams
from deconbook.stats.normalisation import tmm_factors

_FEWEST_CELLS = 10


def hspe(problem: Problem) -> Estimate:
    r"""Mix on the linear scale and measure the error on the log scale (Hunt and Gagnon-Bartsch 2021).

    With $u$ the sample's CPM + 1, and $Z$ each type's geometric mean over its donors' TMM-normalised pseudobulks,
    both floored at 1, the estimate is the $p \ge 0$ that minimises

    $$\mathrm{var}_g(\ln u_g - \ln (Zp)_g).$$

    The original searches by differential evolution; here Newton steps from three starts find the minimum.
    Given genes with no cell types, it picks its own markers among them.
    """
    profiles, notes = _pure_profiles(problem.reference, problem.genes)
    types = problem.reference.cell_types
    averaging = np.eye(len(types))[types.get_indexer(profiles.columns)]
    averaging /= averaging.sum(axis=0)
    markers = problem.markers[problem.markers["gene"].isin(profiles.index)]
    if len(markers) and not problem.has_typed_markers:
        markers = highest_type_markers(pd.DataFrame(profiles.to_numpy() @ averaging, profiles.index, types))
    if len(markers) < len(types):
        raise NotApplicableError(f"Only {len(markers)} markers pass hspe's expression filter.")
    signature = np.maximum(1, np.exp(np.log(profiles.loc[markers["gene"]].to_numpy()) @ averaging))
    bulk = problem.bulk.values.loc[markers["gene"]].to_numpy() * (1e6 / problem.bulk.totals.to_numpy())
    proportions, loss = in_batches(partial(_solve, signature), np.log1p(bulk.T), "hspe", cost=3)
    fit = pd.DataFrame({"loss": loss}, problem.bulk.samples)
    return Estimate(problem.table(proportions), "rna", fit=fit, notes=notes, details={"markers": markers})


def _pure_profiles(reference: Reference, genes: pd.Index) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Give positive CPM of those genes that pass the filter, in one or more columns named for each cell type."""
    if not reference.has("summary"):
        return reference.signature().loc[genes] + 1, ()
    pseudobulk = reference.pseudobulk
    large = pseudobulk.cells.to_numpy() >= _FEWEST_CELLS
    counts, types = pseudobulk.counts.to_numpy()[:, large], pseudobulk.cells.index.get_level_values("cell_type")[large]
    scarce, notes = reference.cell_types.difference(types), []
    if len(scarce):
        counts, types = np.hstack([counts, pseudobulk.by_type()[scarce]]), types.append(scarce)
        notes.append(f"No donor has {_FEWEST_CELLS} cells of {listing(scarce)}, so the donors were pooled there.")
    # edgeR's filterByExpr, with the cell types as groups.
    fewest, totals = types.value_counts().min(), counts.sum(axis=0)
    enough = (counts >= totals * (10 / np.median(totals))).sum(axis=1) >= min(fewest, 10 + 0.7 * (fewest - 10))
    expressed = enough & (counts.sum(axis=1) >= 15)
    if not expressed.any():
        raise NotApplicableError(f"No gene of {reference.name} passes hspe's expression filter.")
    sizes = (expressed @ counts) * tmm_factors(counts[expressed])
    prior = sizes / sizes.mean()
    rows = reference.genes.get_indexer(genes)
    rows = rows[expressed[rows]]
    return pd.DataFrame(1e6 * (counts[rows] + prior) / (sizes + 2 * prior), reference.genes[rows], types), tuple(notes)


def _solve(signature: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A free overall scale absorbs the mean residual, which leaves plain least squares on the logs.
    linear = np.exp(logs)
    starts = np.ones((len(logs), signature.shape[1])), nnls(signature, linear), nnls(signature, linear, linear**-2.0)
    amounts, squares = _descend(signature, np.tile(logs, (3, 1)), np.vstack(starts))
    best = squares.reshape(3, -1).argmin(axis=0) * len(logs) + np.arange(len(logs))
    return amounts[best] / amounts[best].sum(axis=1, keepdims=True), squares[best] / (logs.shape[1] - 1)


def _descend(signature: np.ndarray, logs: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    amounts = amounts * np.exp((logs - np.log(amounts @ signature.T)).mean(axis=1, keepdims=True))
    residuals = logs - np.log(amounts @ signature.T)
    squares = np.einsum("ig,ig->i", residuals, residuals)
    moving, steps = np.arange(len(logs)), np.ones(len(logs))
    for _ in range(500):
        current, errors = amounts[moving], residuals[moving]
        inverse = 1 / (current @ signature.T)
        curvature = np.maximum(1 + errors, 0.05)  # the exact term is 1 + residual; the floor keeps the model convex
        grams = weighted_grams(signature, curvature * inverse * inverse)
        direction = nnls_grams(grams, ((errors + curvature) * inverse) @ signature) - current
        trial = current + steps[moving, None] * direction
        errors = logs[moving] - np.log(np.maximum(trial @ signature.T, 1e-100))
        sums = np.einsum("ig,ig->i", errors, errors)
        better = sums <= squares[moving]
        improved = moving[better]
        amounts[improved], residuals[improved], squares[improved] = trial[better], errors[better], sums[better]
        length = steps[moving] * np.abs(direction).sum(axis=1) / current.sum(axis=1)
        steps[moving] = np.where(better, 1.0, steps[moving] / 4)
        moving = moving[length > 1e-7]
        if not len(moving):
            break
    return amounts, squares


METHOD = Method(
    title="hspe",
    idea="A linear mixture, fitted on the log scale",
    citation="hunt2021",
    solve=hspe,
    needs="signature",
    share_of="RNA",
    cohort_dependent=False,
)
