"""hspe: hybrid-scale proportion estimation."""

from functools import partial
from itertools import compress

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.markers.highest import highest_type_markers
from deconbook.methods.batches import in_batches
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import NewtonGrams, nnls, nnls_grams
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
    markers = problem.markers[problem.markers["gene"].isin(profiles.index)]
    if len(markers) and not problem.has_typed_markers:
        markers = highest_type_markers(_type_means(profiles, types))
    if len(markers) < len(types):
        raise NotApplicableError(f"Only {len(markers)} markers pass hspe's expression filter.")
    # A gene that marks several types counts once for each.
    codes, genes = pd.factorize(markers["gene"])
    signature = np.maximum(1, np.exp(_type_means(np.log(profiles.loc[genes]), types).to_numpy()))
    bulk = problem.bulk.values.loc[genes].to_numpy() * (1e6 / problem.bulk.totals.to_numpy())
    solve = partial(_solve, signature, np.bincount(codes).astype(float))
    proportions, loss = in_batches(solve, np.log1p(bulk.T), "hspe", cost=3)
    fit = pd.DataFrame({"loss": loss}, problem.bulk.samples)
    return Estimate(problem.table(proportions), "rna", fit=fit, notes=notes, details={"markers": markers})


def _type_means(profiles: pd.DataFrame, types: pd.Index) -> pd.DataFrame:
    owners = types.get_indexer(profiles.columns)
    averaging = sparse.csr_array((1 / np.bincount(owners)[owners], (owners, np.arange(len(owners)))))
    return pd.DataFrame((averaging @ profiles.to_numpy().T).T, profiles.index, types)


def _pure_profiles(reference: Reference, genes: pd.Index) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Give positive CPM of those genes that pass the filter, in one or more columns named for each cell type."""
    if not reference.has("summary"):
        return reference.signature().loc[genes] + 1, ()
    pseudobulk = reference.pseudobulk
    large = pseudobulk.cells.to_numpy() >= _FEWEST_CELLS
    types = pseudobulk.cells.index.get_level_values("cell_type")[large]
    # A list of views, since a fine atlas's table is too large to copy.
    columns = list(compress(pseudobulk.counts.to_numpy().T, large))
    scarce = reference.cell_types.difference(types)
    notes = []
    if len(scarce):
        columns += list(pseudobulk.by_type()[scarce].to_numpy().T)
        types = types.append(scarce)
        notes.append(f"No donor has {_FEWEST_CELLS} cells of {listing(scarce)}, so the donors were pooled there.")
    # edgeR's filterByExpr, with the cell types as groups.
    fewest = types.value_counts().min()
    totals = np.array([column.sum() for column in columns])
    floors = totals * (10 / np.median(totals))
    enough = sum(column >= floor for column, floor in zip(columns, floors, strict=True))
    expressed = (enough >= min(fewest, 10 + 0.7 * (fewest - 10))) & (sum(columns) >= 15)
    if not expressed.any():
        raise NotApplicableError(f"No gene of {reference.name} passes hspe's expression filter.")
    kept = np.flatnonzero(expressed)
    counts = np.empty((len(columns), len(kept)))
    for row, column in zip(counts, columns, strict=True):
        row[:] = column[kept]
    sizes = counts.sum(axis=1) * tmm_factors(counts.T)
    prior = sizes / sizes.mean()
    rows = reference.genes.get_indexer(genes)
    rows = rows[expressed[rows]]
    cpm = 1e6 * (counts.take(np.searchsorted(kept, rows), axis=1).T + prior) / (sizes + 2 * prior)
    return pd.DataFrame(cpm, reference.genes[rows], types, copy=False), tuple(notes)


def _solve(signature: np.ndarray, repeats: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A free overall scale absorbs the mean residual, which leaves plain least squares on the logs.
    linear = np.exp(logs)
    roots = np.sqrt(repeats)
    equal = np.ones((len(logs), signature.shape[1]))
    absolute = nnls(signature * roots[:, None], linear * roots)
    relative = nnls(signature, linear, repeats / linear**2)
    amounts, squares = _descend(signature, repeats, np.tile(logs, (3, 1)), np.vstack([equal, absolute, relative]))
    best = squares.reshape(3, -1).argmin(axis=0) * len(logs) + np.arange(len(logs))
    return amounts[best] / amounts[best].sum(axis=1, keepdims=True), squares[best] / (repeats.sum() - 1)


def _descend(
    signature: np.ndarray, repeats: np.ndarray, logs: np.ndarray, amounts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    amounts = amounts * np.exp((logs - np.log(amounts @ signature.T)) @ repeats / repeats.sum())[:, None]
    fitted = amounts @ signature.T
    residuals = logs - np.log(fitted)
    squares = residuals**2 @ repeats
    grams = NewtonGrams(signature, len(logs))
    moving = np.arange(len(logs))
    steps = np.ones(len(logs))
    for _ in range(500):
        current = amounts[moving]
        errors = residuals[moving]
        inverse = 1 / fitted[moving]
        scale = repeats * inverse
        # The exact term is 1 + residual; the floor keeps the model convex.
        hessians = grams(moving, np.maximum(1 + errors, 0.05) * inverse * scale)
        targets = (errors * scale) @ signature + (hessians @ current[..., None])[..., 0]
        direction = nnls_grams(hessians, targets, current) - current
        trial = current + steps[moving, None] * direction
        trial_fit = np.maximum(trial @ signature.T, 1e-100)
        errors = logs[moving] - np.log(trial_fit)
        sums = errors**2 @ repeats
        better = sums <= squares[moving]
        improved = moving[better]
        amounts[improved] = trial[better]
        fitted[improved] = trial_fit[better]
        residuals[improved] = errors[better]
        squares[improved] = sums[better]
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
