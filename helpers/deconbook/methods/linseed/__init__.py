"""Linseed: cell types as the corners of the simplex that the genes fill."""

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.estimate import Estimate, shares
from deconbook.core.reference import Reference
from deconbook.methods.bulk_views import comparable_values, most_expressed
from deconbook.methods.linseed.collinearity import collinear_genes
from deconbook.methods.linseed.corners import count_types, find_corners, reconstruct
from deconbook.methods.record import Method, Problem
from deconbook.stats.ranks import unit_rows

_LEAST_RESEMBLANCE = 0.5


def _candidates(values: pd.DataFrame, genes: int) -> pd.DataFrame:
    """Scale the most expressed distinct genes to sum to one, and keep those that vary."""
    points = shares(most_expressed(values[values.any(axis=1)], genes).drop_duplicates())
    return points[np.ptp(points.to_numpy(), axis=1) > 1e-12]


def _labels(loadings: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """Pair components with cell types, one to one, by how alike they divide each gene's expression."""
    from scipy.optimize import linear_sum_assignment

    expected, found = shares(reference.signature()).dropna().align(shares(loadings).dropna(), "inner", axis=0)
    resemblance = np.zeros((found.shape[1], expected.shape[1]))
    if len(found) >= 10:
        resemblance = unit_rows(found.to_numpy().T) @ unit_rows(expected.to_numpy().T).T
    rows, columns = linear_sum_assignment(resemblance, maximize=True)
    pairs = pd.DataFrame({"cell_type": expected.columns[columns], "r": resemblance[rows, columns]}, found.columns[rows])
    return pairs[pairs["r"] > _LEAST_RESEMBLANCE]


def linseed(problem: Problem, *, types: int = 0, genes: int = 10_000) -> Estimate:
    r"""Find components and their proportions from the bulk alone (Zaitsev et al. 2019).

    Scaled to sum to one over the samples, a gene is a weighted average of the cell types' proportions $h_k$,
    scaled likewise:

    $$\tilde y_g = \sum_k w_{gk} \tilde h_k, \quad w_{gk} \ge 0, \quad \textstyle\sum_k w_{gk} = 1.$$

    So the genes fill a simplex whose corners are the $\tilde h_k$.
    Linseed keeps the genes that are proportional to many others, and fits a simplex of least volume around them.
    With a reference, a component takes the name of the type that it resembles ($r > 0.5$ over the kept genes);
    the reference does not change the numbers.

    Parameters
    ----------
    types
        The number of components. With 0 it is read from where the singular values level off,
        and lowered until every component has a share.
    genes
        How many of the most expressed genes to consider.
    """
    samples = problem.bulk.samples
    if types and not 2 <= types < len(samples):
        raise InputError(
            f"With {len(samples)} samples, linseed.types must be from 2 to {len(samples) - 1}, not {types}."
        )
    if genes < 10:
        raise InputError(f"The option linseed.genes must be at least 10, not {genes}.")
    candidates = _candidates(comparable_values(problem.bulk), genes)
    if len(candidates) < 10:
        raise NotApplicableError(f"Linseed needs genes that vary, and {problem.bulk.name} has {len(candidates)}.")
    kept = candidates[collinear_genes(candidates.to_numpy(), np.random.default_rng(problem.seed))]
    points = kept.to_numpy()
    if len(points) < max(10, 2 * types):
        raise NotApplicableError(f"Linseed needs genes that vary in step: {len(points)} do in {problem.bulk.name}.")
    spectrum = np.linalg.svd(points, compute_uv=False)
    count = types or count_types(spectrum)
    if spectrum[count - 1] < 1e-7 * spectrum[0]:
        raise NotApplicableError(f"The genes that Linseed kept span fewer than {count} components.")
    amounts, loadings = reconstruct(points, find_corners(points, count, problem.seed))
    while not types and count > 2 and not amounts.any(axis=0).all():
        count -= 1
        amounts, loadings = reconstruct(points, find_corners(points, count, problem.seed))
    order = np.argsort(-amounts.mean(axis=0))
    names = [f"component {number}" for number in range(1, count + 1)]
    proportions = shares(pd.DataFrame(amounts[:, order], samples, names))
    details = {
        "loadings": pd.DataFrame(loadings[:, order] * amounts.sum(axis=0)[order], kept.index, names),
        "singular_values": pd.DataFrame({"value": spectrum}, pd.RangeIndex(1, len(spectrum) + 1)),
    }
    source = "as asked" if types else "a number read from the singular values (set it with linseed.types)"
    notes: tuple[str, ...] = (f"Linseed kept {len(kept):,} genes and fitted {count} components, {source}.",)
    if problem.given_reference is not None:
        details["labels"] = _labels(details["loadings"], problem.reference)
        proportions = proportions.rename(columns=details["labels"]["cell_type"])
        notes += (f"{len(details['labels'])} of them resemble a type of {problem.reference.name} and take its name.",)
    return Estimate(proportions, "rna", notes=notes, details=details)


METHOD = Method(
    title="Linseed",
    idea="Corners of the simplex that the genes fill",
    citation="zaitsev2019",
    solve=linseed,
    needs="nothing",
    share_of="RNA, among components of its own",
    cohort_dependent=True,
    markers="full",
    samples=4,
    order_dependent=("genes", "samples"),
    names_types=False,
    caveat="Linseed's components are cell types only if composition varies widely and is the main source of variation.",
)
