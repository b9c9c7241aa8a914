"""Run Ballast on a problem: prepare the inputs, work through the samples in blocks, and report."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.core.parallel import parallel_map
from deconbook.io.genes import annotate
from deconbook.methods.ballast.model import Model, learn
from deconbook.methods.ballast.panel import centred_log_span, choose_panel, unit_sum
from deconbook.methods.ballast.unexplained import Unexplained, find_unexplained
from deconbook.methods.record import Problem

MISSING_TYPE = "possible missing type"
_BLOCK = 400
_LEAST_CPM = 0.5
_LEAST_UNEXPLAINED = 0.02
_FEW_MARKERS = 5

_Block = tuple[np.ndarray, np.ndarray, np.ndarray, Unexplained]


def ballast(
    problem: Problem, *, per_type: int = 200, gene_length: bool = True, anchors: bool = True, closure: bool = True
) -> Estimate:
    r"""Estimate shares of RNA, with 90% intervals, from a reference made on another platform.

    The CPM of marker $g$ in sample $i$ is modelled as

    $$\log y_{gi} = \log \sum_k S_{gk} \bar p_k u_{ik} + b_g + \gamma_i \ell_g + \varepsilon_{gi},$$

    with signature $S$, the cohort's mean shares $\bar p$, each sample's amounts $u$ relative to that mean, and log gene
    length $\ell$. The platform effect $b_g$ scatters around a quadratic in $\ell_g$, and all errors have heavy tails.
    The mean sample gives a first $\bar p$. Ratios to the mean sample, in which $b$ cancels, give $u$.
    Since $\sum_k \bar p_k u_{ik}$ must be the same in every sample, $u$ then refines $\bar p$,
    the more so the worse the reference fits and the more the samples differ.

    ``fit`` gives each sample's ``unexplained`` share, a rough size for a cell type that the reference seems to lack.

    Parameters
    ----------
    per_type
        The most markers that it takes for each type, from the genes that it is given.
    gene_length
        Allow for the dependence of the platform effect on gene length, which it looks up by human gene id.
    anchors
        Correct the size of differences between samples by the markers that are purest in the bulk.
    closure
        Refine the mean shares from the samples' totals.
    """
    if per_type < 1:
        raise InputError(f"The option ballast.per_type must be at least 1, not {per_type}.")
    types, genes = problem.reference.cell_types, problem.shared_genes.sort_values()
    if len(types) < 2:
        raise NotApplicableError(f"Ballast needs two cell types, and {problem.reference.name} has one.")
    # A cell's total of reads is only its sequencing depth, so there every cell counts alike.
    reference = problem.reference
    profiles = (reference.profiles if reference.units == "umi" else reference.signature()).loc[genes].to_numpy()
    if not profiles.any(axis=0).all():
        raise NotApplicableError(f"{listing(types[~profiles.any(axis=0)])} expresses none of the bulk's genes.")
    signature = 1e6 * profiles / profiles.sum(axis=0)
    span = centred_log_span(annotate(genes)["span"].to_numpy()) if gene_length else np.zeros(len(genes))
    values, rows = problem.bulk.values.to_numpy(), problem.bulk.genes.get_indexer(genes)
    blocks = _blocks(values, rows, signature)

    cpm = _cpm(values, rows, blocks[0])
    given = genes.isin(problem.genes)
    seen = given & (cpm.mean(axis=0) > _LEAST_CPM)
    panel = choose_panel(signature, np.flatnonzero(seen if seen.sum() >= len(types) else given), per_type)
    model = learn(cpm, signature, span, panel, anchors=anchors, closure=closure)

    results = list(parallel_map(partial(_apply, model, signature, span, values, rows), blocks))
    back = np.argsort(np.concatenate(blocks))
    shares, lower, upper = (problem.table(np.vstack(part)[back]) for part in list(zip(*results, strict=True))[:3])
    unexplained = np.concatenate([result[3].shares for result in results])[back]
    flagged = unexplained > _LEAST_UNEXPLAINED
    evidence = [row[:5] for *_, found in results for row in found.genes[found.shares > _LEAST_UNEXPLAINED]]
    fit = pd.DataFrame(
        {"status": np.where(flagged, MISSING_TYPE, "ok"), "mismatch": model.level.mismatch, "unexplained": unexplained},
        problem.bulk.samples,
    )
    markers = pd.DataFrame({"gene": genes[panel.rows], "cell_type": types[panel.owners]})
    notes = _notes(problem, markers, flagged, [genes[row] for row in evidence])
    estimate = Estimate(shares, "rna", _to_all_rna(problem), lower, upper, fit, notes, {"markers": markers})
    return estimate.as_rna()


def _blocks(values: np.ndarray, rows: np.ndarray, signature: np.ndarray) -> list[np.ndarray]:
    """Deal the samples into blocks by their content, so that each is like the cohort and their order is irrelevant."""
    weights = np.zeros((2, len(values)))
    weights[0, rows], weights[1, rows] = np.log1p(signature[:, 0]), 1
    content, totals = weights @ values
    order, count = np.argsort(content / totals), -(-values.shape[1] // _BLOCK)
    return [np.sort(order[first::count]) for first in range(count)]


def _cpm(values: np.ndarray, rows: np.ndarray, samples: np.ndarray) -> np.ndarray:
    return 1e6 * unit_sum(values.T[samples].take(rows, axis=1).astype(float, copy=False))


def _apply(
    model: Model, signature: np.ndarray, span: np.ndarray, values: np.ndarray, rows: np.ndarray, samples: np.ndarray
) -> _Block:
    cpm = _cpm(values, rows, samples)
    shares, lower, upper = model.apply(cpm)
    return shares, lower, upper, find_unexplained(cpm, shares, signature, span, model.panel)


def _to_all_rna(problem: Problem) -> pd.Series | None:
    """Give the weights from share of the shared genes' reads to share of all RNA, if one side is only a panel."""
    profiles, totals = problem.reference.profiles, problem.bulk.values.sum(axis=1)
    shared = profiles.loc[problem.shared_genes].sum()
    if (shared / profiles.sum()).mean() < 0.5:
        return profiles.sum() / shared
    # A signature cut to its markers still has all its columns on one scale, unless they are counts per cell.
    if totals[problem.shared_genes].sum() < totals.sum() / 2 and problem.reference.units not in ("umi", "counts"):
        return 1 / shared
    return None


def _notes(problem: Problem, markers: pd.DataFrame, flagged: np.ndarray, evidence: list[pd.Index]) -> tuple[str, ...]:
    notes = []
    counts = markers["cell_type"].value_counts().reindex(problem.reference.cell_types, fill_value=0)
    if (counts < _FEW_MARKERS).any():
        notes.append(
            f"Fewer than {_FEW_MARKERS} usable genes are highest in {listing(counts.index[counts < _FEW_MARKERS])}."
        )
    if flagged.any():
        votes = Counter(gene for genes in evidence for gene in genes)
        commonest = sorted(votes, key=lambda gene: (-votes[gene], gene))[:5]
        notes.append(
            f"{flagged.sum():,} of {len(flagged):,} samples may hold a cell type or state that the reference lacks: "
            f"{listing(commonest)} are far above their fit. Its RNA is counted under the other types."
        )
    return tuple(notes)
