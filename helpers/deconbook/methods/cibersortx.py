"""A reimplementation of CIBERSORTx from its published description."""

import numpy as np
import pandas as pd
from scipy import sparse, special

from deconbook.core.errors import NotApplicableError, listing, unknown
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.methods.cibersort import support_vector_fit
from deconbook.methods.record import Method, Problem
from deconbook.stats.combat import combat
from deconbook.stats.least_squares import nnls
from deconbook.stats.testing import benjamini_hochberg

_MODES = ("S", "B", "none")
_REPLICATES = 5
_MIXTURES = 100
_CELLS_PER_MIXTURE = 1000


def cibersortx(problem: Problem, *, mode: str = "S", min_detected: float = 0.05) -> Estimate:
    r"""Build a signature from single cells, correct for the platform, and run CIBERSORT (Newman et al. 2019).

    Cells are scaled to a common total over the chosen genes. Each type gets five replicates of half its cells.
    Genes that Welch's test finds higher in a type ($q < 0.01$) are ranked by fold change, and the top 300 to 500 per
    type that give the best-conditioned signature $S$ are kept.

    S-mode mixes cells into artificial samples $M^*$ of known composition $F^*$, aligns them with the bulk by ComBat
    on the log scale, and refits the signature:

    $$S = \arg\min_{S \ge 0} \|S F^* - M^*_\mathrm{adjusted}\|^2.$$

    The bulk itself is then fitted unadjusted, a point that the description leaves open.
    B-mode instead aligns the bulk with its own reconstruction $SF$, and solves again.

    Parameters
    ----------
    mode
        ``S``, ``B`` or ``none``. Fewer than three samples get no correction.
    min_detected
        Leave out cells that detect less than this share of the chosen genes, unless their type keeps under three.
    """
    if mode not in _MODES:
        raise unknown("cibersortx mode", mode, _MODES)
    reference, notes = _usable_cells(problem, min_detected)
    rng = np.random.default_rng(problem.seed)
    members = [np.flatnonzero(reference.type_codes == k) for k in range(len(reference.cell_types))]
    draws = [rng.choice(own, (len(own) + 1) // 2, replace=False) for own in members for _ in range(_REPLICATES)]
    halves = len(draws)
    bulk = problem.bulk.cpm(problem.genes).to_numpy()
    if mode != "none" and bulk.shape[1] < 3:
        mode = "none"
        notes += ("Fewer than three samples: no platform correction was made.",)
    if mode == "S":
        sizes = np.array([len(own) for own in members])
        numbers = _random_compositions(sizes / sizes.sum(), rng)
        by_type = np.concatenate(members)
        firsts = np.cumsum(sizes) - sizes
        draws += [by_type[firsts.repeat(row) + rng.integers(sizes.repeat(row))] for row in numbers]
    mixtures = _mix(reference, draws)
    replicates = mixtures[:halves].reshape(len(members), _REPLICATES, -1)
    kept = _signature_genes(replicates)
    if mode == "S":
        _, artificial = _aligned(bulk, mixtures[halves:].T)
        signature = nnls(numbers / _CELLS_PER_MIXTURE, artificial)
    else:
        signature = replicates.mean(axis=1).T
    table = pd.DataFrame(signature[kept], problem.genes[kept], reference.cell_types)
    proportions, fit = support_vector_fit(table, pd.DataFrame(bulk[kept], columns=problem.bulk.samples))
    if mode == "B":
        bulk, _ = _aligned(bulk, signature @ proportions.T)
        proportions, fit = support_vector_fit(table, pd.DataFrame(bulk[kept], columns=problem.bulk.samples))
    profiles = problem.reference.profiles
    to_rna = profiles.sum() / profiles.loc[problem.genes].sum()
    return Estimate(problem.table(proportions), "rna", to_rna, fit=fit, notes=notes, details={"signature": table})


def _usable_cells(problem: Problem, min_detected: float) -> tuple[Reference, tuple[str, ...]]:
    reference = problem.reference.on_genes(problem.genes)
    types = reference.type_codes
    usable = reference.cells.detected() >= min_detected * len(problem.genes)
    usable = (usable | (np.bincount(types, usable) < 3)[types]) & (reference.cells.totals > 0)
    silent = reference.cell_types[np.bincount(types, usable) == 0]
    if len(silent):
        raise NotApplicableError(f"No cell of {listing(silent)} has counts on the chosen genes.")
    note = f"Cells that detect under {min_detected:.0%} of the chosen genes were left out: {(~usable).sum():,}."
    return reference.on_cells(usable), () if usable.all() else (note,)


def _mix(reference: Reference, draws: list[np.ndarray]) -> np.ndarray:
    """Average the CPM of each draw's cells, giving draws × genes."""
    cells = np.concatenate(draws)
    sizes = np.array([len(draw) for draw in draws])
    weights = 1e6 / reference.cells.totals[cells] / np.repeat(sizes, sizes)
    shape = len(draws), len(reference.type_codes)
    matrix = sparse.csr_array((weights, cells, np.cumsum([0, *sizes])), shape)
    matrix.sum_duplicates()
    return reference.cells.weighted_sums(matrix)


def _signature_genes(replicates: np.ndarray) -> np.ndarray:
    """Mark the genes of the best-conditioned signature, from replicates as types × replicates × genes."""
    types, _, genes = replicates.shape
    first_rank = np.full(genes, np.inf)
    means = replicates.mean(axis=1)
    within = replicates.var(axis=1) * _REPLICATES
    # The other types' mean and sum of squares follow from those of all types.
    offsets = means - means.mean(axis=0)
    others = (types - 1) * _REPLICATES
    rest_means = means.mean(axis=0) - offsets / (types - 1)
    between = (offsets**2).sum(axis=0) - offsets**2 * types / (types - 1)
    rest_squares = within.sum(axis=0) - within + _REPLICATES * between
    for k in range(types):
        own_error = within[k] / (_REPLICATES - 1) / _REPLICATES + 1e-12
        rest_error = np.maximum(rest_squares[k], 0) / (others - 1) / others + 1e-12
        degrees = (own_error + rest_error) ** 2 / (own_error**2 / (_REPLICATES - 1) + rest_error**2 / (others - 1))
        t = (means[k] - rest_means[k]) / np.sqrt(own_error + rest_error)
        passes = (t > 0) & (benjamini_hochberg(2 * special.stdtr(degrees, -np.abs(t))) < 0.01)
        passes = np.flatnonzero(passes if passes.any() else t > 0)
        order = passes[np.argsort(((rest_means[k] + 1) / (means[k] + 1))[passes], kind="stable")]
        first_rank[order] = np.minimum(first_rank[order], np.arange(len(order)))
    sizes = [size for size in range(300, 501) if size == 300 or (first_rank == size - 1).any()]
    if (first_rank < 300).sum() < types:
        return np.full(genes, True)
    return first_rank < min(sizes, key=lambda size: np.linalg.cond(means.T[first_rank < size]))


def _random_compositions(usual: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw cell numbers, as mixtures × types, around the reference's own composition."""
    amounts = np.maximum(rng.normal(usual, 2 * usual, (max(_MIXTURES, 10 * len(usual)), len(usual))), 0)
    amounts[~amounts.any(axis=1)] = usual
    return rng.multinomial(_CELLS_PER_MIXTURE, amounts / amounts.sum(axis=1, keepdims=True))


def _aligned(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    return [np.maximum(2**batch - 1, 0) for batch in combat([np.log2(first + 1), np.log2(second + 1)])]


METHOD = Method(
    title="CIBERSORTx",
    idea="CIBERSORT on a signature from single cells, corrected for the platform",
    citation="newman2019",
    solve=cibersortx,
    needs="cells",
    share_of="reads in the chosen genes",
    cohort_dependent=True,
    order_dependent=("cells",),
    most_types=50,
    caveat="CIBERSORTx is closed. This is a reimplementation from its published description, "
    "and only its support-vector core is checked, against CIBERSORT.",
)
