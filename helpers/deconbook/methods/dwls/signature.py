"""DWLS's choice of signature genes."""

import numpy as np
import pandas as pd

from deconbook.core.errors import listing
from deconbook.core.reference import Reference
from deconbook.methods.dwls.hurdle import hurdle_test
from deconbook.stats.testing import benjamini_hochberg


def select_signature(reference: Reference, genes: pd.Index) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Give mean counts per cell on the genes that DWLS selects among these, and notes on the selection."""
    genes = genes.sort_values()
    types = reference.types_as_met
    means = reference.profiles.loc[genes]
    moments = reference.moments
    cells = reference.cell_counts.sum()
    terms = [means * cells, moments.detected, moments.log_count, moments.log_count_squares]
    sums = np.array([term.loc[genes, types] for term in terms])
    allowed = ~genes.str.contains("MIR|Mir")
    ranked = []
    passing = []
    for own in np.eye(len(types)):
        sides = np.array([own, 1 - own])
        order, count = _ranked_genes(sides @ cells[types].to_numpy(), sides @ sums.mT, allowed)
        ranked.append(order)
        passing.append(count)
    sound = [count for count in passing if count >= 2]
    shortest = min(sound, default=max(2, len(genes) // len(types)))
    lists = [order[: count if count >= 2 else shortest] for order, count in zip(ranked, passing, strict=True)]

    def top(size: int) -> np.ndarray:
        return pd.unique(np.concatenate([order[:size] for order in lists]))

    values = means[types].to_numpy()
    sizes = range(50, min(200, max(50, *map(len, lists))) + 1)
    conditions = np.array([condition_estimate(values[top(size)]) for size in sizes])
    # Two sizes can give the same genes in another order, and rounding must not choose between them.
    best = np.argmax(conditions <= conditions.min() * (1 + 1e-10)) + 1
    # The original's rule: the best size only if every list has 50 genes, and otherwise about the shortest list.
    signature = means.iloc[top(int(best) + min(49, shortest - 1))]
    weak = [name for name, count in zip(types, passing, strict=True) if count < 2]
    note = f"Fewer than two genes passed DWLS's test for {listing(weak)}; those with the best fold change were used."
    return signature, (note,) if weak else ()


def _ranked_genes(cells: np.ndarray, terms: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, int]:
    """Order the genes for one type, those that pass the test first, and count those.

    ``cells`` and each of ``terms`` have a row for the type and a row for all other cells.
    """
    counts, detected, sums, squares = terms
    levels = np.log2(counts / cells[:, None] + 0.1)
    change = levels[0] - levels[1]
    passes = change > 0.5
    if passes.any():
        p = hurdle_test(cells, detected[:, passes], sums[:, passes], squares[:, passes])
        passes[passes] = (benjamini_hochberg(p) < 0.01) & allowed[passes]
    # The original breaks ties by AUC, which needs the cells; the gap in detection stands in for it.
    return np.lexsort((detected[1] / cells[1] - detected[0] / cells[0], -change.round(10), ~passes)), int(passes.sum())


def condition_estimate(matrix: np.ndarray) -> float:
    """Estimate the 1-norm condition number as LINPACK does, and R's ``kappa`` with it."""
    triangle = np.linalg.qr(matrix, mode="r")
    if len(triangle) < matrix.shape[1] or not np.diag(triangle).all():
        return np.inf
    solution = np.zeros(len(triangle))
    partial = np.zeros(len(triangle))
    sign = 1.0
    for k, row in enumerate(triangle):
        sign = -np.sign(partial[k]) if partial[k] else sign
        gaps = np.array([sign, -sign]) - partial[k]
        growth = np.abs(gaps) + np.abs(partial[k + 1 :] + np.outer(gaps / row[k], row[k + 1 :])).sum(axis=1)
        solution[k] = gaps[growth.argmax()] / row[k]
        partial[k + 1 :] += solution[k] * row[k + 1 :]
    inverse_norm = np.abs(np.linalg.solve(triangle, solution)).sum() / np.abs(solution).sum()
    return float(np.abs(triangle).sum(axis=0).max() * inverse_norm)
