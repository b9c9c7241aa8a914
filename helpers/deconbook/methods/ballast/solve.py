"""Run Ballast on a problem: prepare the inputs, work through the samples in blocks, and report."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.core.parallel import parallel_map
from deconbook.methods.ballast.constants import TUNED, Constants
from deconbook.methods.ballast.markers import Markers, choose_markers
from deconbook.methods.ballast.mixture import fit_mixture, unit_sum
from deconbook.methods.ballast.shares import blend_with_ratios, divide_reads, intervals, marker_reads
from deconbook.methods.record import Problem

SHALLOW = "few reads"
COLLINEAR = "similar types"

# Samples go in blocks of this many at most, and of fewer where their normal equations would pass this many numbers.
_BLOCK_SAMPLES = 32
_BLOCK_NUMBERS = 2_000_000
# What the user is told of: a type's markers, their reads in a pure sample, and its variance inflation.
_FEW_MARKERS = 5
_FEW_READS = 400
_HIGH_COLLINEARITY = 4.0
_PANEL_GENES = 5000


def ballast(
    problem: Problem,
    *,
    per_type: int = TUNED.per_type,
    gene_length: bool = True,
    marker_ratios: bool = True,
    all_reads: bool = True,
) -> Estimate:
    r"""Estimate each sample's shares of RNA on its own, with 90% intervals, from a reference of another platform.

    With $y_g$ the CPM of marker $g$, $S$ the signature, $\ell_g$ log gene length and $c$ a small offset, it fits

    $$\log(y_g + c) = \log\Big(e^{\beta_1 \ell_g + \beta_2 \ell_g^2} \sum_k a_k S_{gk} + c\Big) + \varepsilon_g$$

    for the amounts $a$ and the slopes $\beta$. Specific, well-expressed markers weigh most, and the spread $m$ of the
    errors is the *mismatch*. With $r_k$ the geometric mean, over the markers of type $k$, of the
    length-corrected ratio $y_g / S_{gk}$ (the estimator of Hunt et al. 2019), the shares are

    $$p_k \propto a_k^{1 - \lambda} \, r_k^{\gamma \lambda}, \qquad \lambda = \lambda_0 \frac{m^2}{m^2 + m_0^2}.$$

    Last, the reads of every gene are divided among the types in proportion to $p_k S_{gk}$, and added up by type.
    The constants are in `deconbook.methods.ballast.constants`.

    ``fit`` gives each sample's ``mismatch``, the ``marker_reads`` of its worst-covered type (for counts), and the
    highest ``collinearity`` of any type, a variance inflation factor. All three widen the intervals. The ``status``
    is ``few reads`` under 400 marker reads, and ``similar types`` over a collinearity of 4.

    Parameters
    ----------
    per_type
        The most markers that it takes for each type, from the genes that it is given.
    gene_length
        Fit the slopes in gene length, which it looks up by human gene symbol or id.
    marker_ratios
        Blend the fit with the marker ratios.
    all_reads
        End by dividing all genes' reads among the types.
    """
    if per_type < 1:
        raise InputError(f"The option ballast.per_type must be at least 1, not {per_type}.")
    constants = replace(TUNED, per_type=per_type, ratio_weight=TUNED.ratio_weight if marker_ratios else 0.0)
    return solve(problem, constants, gene_length=gene_length, all_reads=all_reads)


def solve(problem: Problem, constants: Constants, *, gene_length: bool = True, all_reads: bool = True) -> Estimate:
    """Run `ballast` with any constants."""
    types = problem.reference.cell_types
    genes = problem.shared_genes.sort_values()
    signature = _signature(problem, genes)
    candidates = np.flatnonzero(genes.isin(problem.genes) & signature.any(axis=1))
    if not len(candidates):
        raise NotApplicableError(f"{problem.reference.name} expresses none of the chosen genes.")
    markers = choose_markers(signature, candidates, genes if gene_length else None, constants)

    bulk = problem.bulk
    rows = bulk.genes.get_indexer(genes)
    model = _Model(bulk.values.to_numpy(), rows, bulk.units == "counts", signature, markers, constants, all_reads)
    size = max(1, min(_BLOCK_SAMPLES, _BLOCK_NUMBERS // len(types) ** 2))
    blocks = [slice(start, start + size) for start in range(0, len(bulk.samples), size)]
    results = zip(*parallel_map(model.apply, blocks), strict=True)
    shares, lower, upper, mismatch, reads = map(np.concatenate, results)

    collinearity = pd.Series(markers.collinearity, types)
    fit = pd.DataFrame({"mismatch": mismatch, "marker_reads": reads, "collinearity": collinearity.max()}, bulk.samples)
    fit = fit.replace(np.inf, np.nan)
    fit.insert(0, "status", _status(fit))
    estimate = Estimate(
        problem.table(shares),
        "rna",
        rna_per_unit=_to_all_rna(problem),
        lower=problem.table(lower),
        upper=problem.table(upper),
        fit=fit,
        notes=_notes(pd.Series(markers.counts, types), collinearity, fit),
        details={"markers": pd.DataFrame({"gene": genes[markers.rows], "cell_type": types[markers.types]})},
    )
    return estimate.as_rna()


@dataclass(frozen=True)
class _Model:
    values: np.ndarray
    rows: np.ndarray
    counted: bool
    signature: np.ndarray
    markers: Markers
    constants: Constants
    all_reads: bool

    def apply(self, samples: slice) -> tuple[np.ndarray, ...]:
        values = np.ascontiguousarray(self.values[self.rows, samples].T, float)
        read_cpm = 1e6 / values.sum(axis=1) if self.counted else np.zeros(len(values))
        cpm = 1e6 * unit_sum(values)
        mixture = fit_mixture(cpm[:, self.markers.rows], read_cpm, self.markers, self.constants)
        shares = blend_with_ratios(mixture, self.markers, self.constants)
        if self.all_reads:
            shares = divide_reads(shares, cpm, self.signature, self.constants)
        lower, upper = intervals(shares, mixture.mismatch, read_cpm, self.markers, self.constants)
        reads = marker_reads(read_cpm, self.markers)[:, self.markers.counts > 0]
        return shares, lower, upper, mixture.mismatch, reads.min(axis=1)


def _signature(problem: Problem, genes: pd.Index) -> np.ndarray:
    """Give genes × cell types, in CPM over these genes."""
    reference = problem.reference
    if len(reference.cell_types) < 2:
        raise NotApplicableError(f"Ballast needs two cell types, and {reference.name} has one.")
    # Without UMIs a cell's total is only its sequencing depth, so there every cell counts alike.
    profiles = (reference.profiles if reference.units == "umi" else reference.signature()).loc[genes].to_numpy()
    totals = profiles.sum(axis=0)
    if not totals.all():
        raise NotApplicableError(f"{listing(reference.cell_types[totals == 0])} expresses none of the bulk's genes.")
    return np.ascontiguousarray(1e6 * profiles / totals)


def _to_all_rna(problem: Problem) -> pd.Series | None:
    """Give the weights from share of the shared genes' reads to share of all RNA, if one side is only a panel."""
    profiles = problem.reference.profiles
    shared = profiles.loc[problem.shared_genes].sum()
    if (shared / profiles.sum()).mean() < 0.5:
        return profiles.sum() / shared
    # A signature cut to its markers still has all its columns on one scale, unless they are counts per cell.
    is_cut = len(profiles) < min(_PANEL_GENES, len(problem.bulk.genes) / 2)
    if is_cut and problem.reference.units not in ("umi", "counts"):
        return 1 / shared
    return None


def _status(fit: pd.DataFrame) -> list[str]:
    faults = pd.DataFrame(
        {SHALLOW: fit["marker_reads"] < _FEW_READS, COLLINEAR: fit["collinearity"] > _HIGH_COLLINEARITY}
    )
    names = faults.columns.to_numpy()
    return ["; ".join(names[row]) or "ok" for row in faults.to_numpy()]


def _notes(counts: pd.Series, collinearity: pd.Series, fit: pd.DataFrame) -> tuple[str, ...]:
    notes = []
    if len(scarce := counts.index[counts < _FEW_MARKERS]):
        notes.append(f"Fewer than {_FEW_MARKERS} usable genes are highest in {listing(scarce)}.")
    if len(similar := collinearity.index[collinearity > _HIGH_COLLINEARITY]):
        notes.append(
            f"The markers hardly tell {listing(similar)} from other types, so their intervals are wide. "
            "Merge close subtypes, or read only their sum."
        )
    if len(shallow := fit.index[fit["marker_reads"] < _FEW_READS]):
        notes.append(f"Few reads fall on the markers in {listing(shallow)}, so the intervals there are wide.")
    return tuple(notes)
