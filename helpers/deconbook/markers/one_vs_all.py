"""1vALL: a t-test of each cell type against all other cells."""

import numpy as np
import pandas as pd
from scipy import special

from deconbook.core.errors import NotApplicableError
from deconbook.core.reference import Reference
from deconbook.stats.testing import log_benjamini_hochberg


def one_vs_all(reference: Reference) -> pd.DataFrame:
    r"""Test each gene for higher counts in each cell type than in the rest (Huuki-Myers et al. 2025).

    Raw counts are regressed on the type and the donor, $x_{gc} = \beta_g [c \in k] + \alpha_{g,d(c)} + e_{gc}$,
    and $\beta > 0$ is tested. With a single donor, Welch's test is used.

    Returns
    -------
    One row per type and gene: ``gene``, ``cell_type``, ``difference`` (β), ``standardised`` (β over the residual
    standard deviation), ``log_p``, ``log_fdr`` (natural logs) and ``rank``.
    """
    if not reference.has("summary"):
        raise NotApplicableError(f"1vALL needs single cells, and {reference.name} is only a signature.")
    test = _adjusted_for_donor if len(reference.cell_counts) > 1 else _welch
    difference, deviation, t, degrees = test(reference)
    log_p = _log_upper_tail(t, degrees)
    tables = []
    for k, cell_type in enumerate(reference.cell_types):
        table = pd.DataFrame({"gene": reference.genes, "cell_type": cell_type, "difference": difference[:, k]})
        table["standardised"] = difference[:, k] / deviation[:, k]
        table["log_p"] = log_p[:, k]
        table["log_fdr"] = log_benjamini_hochberg(log_p[:, k])
        table = table.sort_values(["log_p", "standardised", "gene"], ascending=[True, False, True])
        tables.append(table.assign(rank=np.arange(1, len(table) + 1)))
    return pd.concat(tables, ignore_index=True)


def _adjusted_for_donor(reference: Reference) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    cells = reference.cell_counts.to_numpy()
    pseudobulk = reference.pseudobulk
    donor_cells = cells.sum(axis=1, keepdims=True)
    donor_sums = pseudobulk.by_level("donor")[reference.cell_counts.index].to_numpy()
    information = (cells * (1 - cells / donor_cells)).sum(axis=0)
    if not information.all():
        name = reference.cell_types[information.argmin()]
        raise NotApplicableError(f"1vALL cannot tell '{name}' from its donors, which hold no other cell type.")
    difference = (pseudobulk.by_type().to_numpy() - donor_sums @ (cells / donor_cells)) / information
    within = reference.moments.squares.to_numpy().sum(axis=1, keepdims=True) - donor_sums**2 @ (1 / donor_cells)
    degrees = cells.sum() - len(cells) - 1
    deviation = np.sqrt(np.maximum((within - difference**2 * information) / degrees, 1e-8))
    return difference, deviation, difference * np.sqrt(information) / deviation, np.full(difference.shape, degrees)


def _welch(reference: Reference) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    inside = reference.cell_counts.to_numpy(), reference.pseudobulk.by_type(), reference.moments.squares
    cells, sums, squares = (np.stack([own, own.sum(axis=1, keepdims=True) - own]) for own in map(np.asarray, inside))
    freedom = np.maximum(cells - 1, 1)
    variances = np.maximum((squares - sums**2 / cells) / freedom, 1e-8)
    errors = variances / cells
    difference = sums[0] / cells[0] - sums[1] / cells[1]
    degrees = errors.sum(axis=0) ** 2 / (errors**2 / freedom).sum(axis=0)
    return difference, np.sqrt(variances.mean(axis=0)), difference / np.sqrt(errors.sum(axis=0)), degrees


def _log_upper_tail(t: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Give log P(T > t), also where the tail underflows, as it does for any good marker."""
    tail = special.stdtr(degrees, -np.abs(t))
    log_p = np.where(t < 0, np.log1p(-tail), np.log(np.maximum(tail, 1e-300)))
    far = (t > 0) & (tail < 1e-290)
    half = degrees[far] / 2
    ratio = degrees[far] / t[far] ** 2
    # The incomplete beta function as a hypergeometric series in 1/t², whose terms fall fast out here.
    term = np.ones(len(half))
    series = np.ones(len(half))
    for order in range(12):
        term = term * -ratio * (order + 0.5) / (half + 1 + order)
        series += term
    log_x = -np.log1p(1 / ratio)
    log_p[far] = half * log_x + np.log1p(ratio) / 2 - np.log(2 * half) - special.betaln(half, 0.5) + np.log(series)
    return log_p
