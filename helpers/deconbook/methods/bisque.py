"""Bisque."""

import numpy as np
import pandas as pd

from deconbook.core.errors import NotApplicableError, listing
from deconbook.core.estimate import Estimate, shares
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import simplex_least_squares


def bisque(problem: Problem, *, overlap: bool = False) -> Estimate:
    r"""Map each gene of the bulk onto the reference donors' scale, then fit on the simplex (Jew et al. 2020).

    $Z$ holds each type's mean CPM over the chosen genes and $P$ each donor's share of cells, so that $T = ZP$ is
    a model bulk sample for each of the $D$ donors. With $z_{gi}$ the bulk's CPM standardised across samples,

    $$y^*_{gi} = \bar T_g + z_{gi} \sqrt{\sum_d (T_{gd} - \bar T_g)^2 / (D + 1)},$$

    and $p_i$ minimises $\|Zp - y^*_i\|^2$ over $p \ge 0$, $\sum_k p_k = 1$.

    Parameters
    ----------
    overlap
        Learn the map by regressing $T$ on the bulk, over the samples that are named like a reference donor.
        Those samples are not estimated: they get their donor's counted shares.
    """
    reference = problem.reference
    cells = reference.on_genes(problem.genes).cells
    counted = cells.totals > 0
    notes = []
    if not counted.all():
        notes.append(f"{(~counted).sum():,} cells have no counts on the chosen genes, and were left out.")
        reference = reference.on_cells(counted)
        cells = cells.on_cells(counted)
    silent = problem.reference.cell_types.difference(reference.cell_types)
    if len(silent):
        raise NotApplicableError(f"No cell of {listing(silent)} has counts on the chosen genes.")
    summed = cells.share_sums(reference.type_codes, len(reference.cell_types))
    signature = pd.DataFrame(summed.T, problem.genes, reference.cell_types) * 1e6 / reference.cell_counts.sum()
    bulk = problem.bulk.cpm(problem.genes)
    counted_shares = shares(reference.cell_counts)
    paired = bulk.columns.intersection(counted_shares.index) if overlap else bulk.columns
    if len(paired) < 2:
        raise NotApplicableError(f"Bisque's overlap needs two samples named like donors; there are {len(paired)}.")
    used = signature.any(axis=1) & (bulk[paired].std(axis=1) > 1e-9 * bulk[paired].mean(axis=1))
    if not used.any():
        raise NotApplicableError("Bisque needs bulk samples that differ from each other.")
    signature = signature[used]
    bulk = bulk[used]
    model_bulk = signature @ counted_shares.T
    mapped = _regressed(bulk, model_bulk[paired]) if overlap else _standardised(bulk, model_bulk)
    proportions = problem.table(simplex_least_squares(signature.to_numpy(), mapped.T))
    residuals = np.linalg.norm(signature.to_numpy() @ proportions.to_numpy().T - mapped, axis=0)
    fit = pd.DataFrame({"status": "ok", "residual_norm": residuals}, bulk.columns)
    if overlap:
        proportions.loc[paired] = counted_shares.loc[paired]
        fit.loc[paired, ["status", "residual_norm"]] = ["counted in the reference, not estimated", np.nan]
    sizes = problem.reference.profiles.sum() if problem.cell_sizes is None else problem.cell_sizes
    details = {"signature": signature, "mapped_bulk": pd.DataFrame(mapped, bulk.index, bulk.columns)}
    return Estimate(proportions, "cells", sizes, fit=fit, notes=tuple(notes), details=details)


def _standardised(bulk: pd.DataFrame, model_bulk: pd.DataFrame) -> np.ndarray:
    values = bulk.to_numpy()
    model = model_bulk.to_numpy()
    scores = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, ddof=1, keepdims=True)
    return model.mean(axis=1, keepdims=True) + scores * model.std(axis=1, ddof=-1, keepdims=True)


def _regressed(bulk: pd.DataFrame, model_bulk: pd.DataFrame) -> np.ndarray:
    known = bulk[model_bulk.columns].to_numpy()
    model = model_bulk.to_numpy()
    centre = known.mean(axis=1, keepdims=True)
    slopes = ((known - centre) * model).sum(axis=1, keepdims=True) / ((known - centre) ** 2).sum(axis=1, keepdims=True)
    return model.mean(axis=1, keepdims=True) + slopes * (bulk.to_numpy() - centre)


METHOD = Method(
    title="Bisque",
    idea="Least squares after mapping each gene onto the reference donors' scale",
    citation="jew2020",
    solve=bisque,
    needs="cells",
    share_of="cells",
    cohort_dependent=True,
    donors=2,
    samples=2,
    own_level=False,
    caveat="Bisque's cohort mean follows the reference's composition, whatever the bulk holds. "
    "Read only its differences between samples.",
)
