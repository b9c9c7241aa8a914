"""The signed co-expression network: its power, and the distances between its genes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from deconbook.stats.ranks import unit_rows

POWERS = (*range(1, 11), *range(12, 31, 2))
_BINS = 10


def biweight_rows(values: np.ndarray) -> np.ndarray:
    """Transform rows so that their products are biweight midcorrelations; Pearson's where a row's MAD is zero."""
    deviations = values - np.median(values, axis=1, keepdims=True)
    spread = 9 * np.median(np.abs(deviations), axis=1, keepdims=True)
    weighted = deviations * np.maximum(1 - (deviations / np.where(spread > 0, spread, 1)) ** 2, 0) ** 2
    weighted = np.where(spread > 0, weighted, unit_rows(values))
    return weighted / np.linalg.norm(weighted, axis=1, keepdims=True)


def similarities(values: np.ndarray) -> np.ndarray:
    """Give (1 + bicor) / 2 for genes × genes with a zero diagonal, in single precision to halve time and memory."""
    rows = (np.column_stack([biweight_rows(values), np.ones(len(values))]) / np.sqrt(2)).astype(np.float32)
    matrix = rows @ rows.T.copy()
    np.fill_diagonal(matrix, 0)
    return matrix


def _row_blocks(matrix: np.ndarray, rows: int) -> Iterator[tuple[int, np.ndarray]]:
    return ((start, matrix[start : start + rows]) for start in range(0, len(matrix), rows))


def _scale_free_fit(connectivity: np.ndarray) -> float:
    edges = np.linspace(connectivity.min(), connectivity.max(), _BINS + 1)
    bins = np.searchsorted(edges[1:-1], connectivity)
    counts = np.bincount(bins, minlength=_BINS)
    means = np.bincount(bins, connectivity, _BINS) / np.maximum(counts, 1)
    means = np.where(means > 0, means, (edges[1:] + edges[:-1]) / 2)
    level, frequency = unit_rows(np.log10([means + 1e-300, counts / len(connectivity) + 1e-9]))
    return float(level @ frequency) ** 2


def power_table(similarity: np.ndarray) -> pd.DataFrame:
    """Give the scale-free fit ``r2`` and the ``median_connectivity`` of the network at each power."""
    connectivity = np.empty((len(POWERS), len(similarity)))
    ones = np.ones(len(similarity), np.float32)
    for start, block in _row_blocks(similarity, 8):
        raised = np.ones_like(block)
        factors = {1: block, 2: block * block}
        for row, step in zip(connectivity, np.diff(POWERS, prepend=0), strict=True):
            raised *= factors[step]
            row[start : start + len(block)] = raised @ ones
    table = {
        "r2": [_scale_free_fit(row) for row in connectivity],
        "median_connectivity": np.median(connectivity, axis=1),
    }
    return pd.DataFrame(table, pd.Index(POWERS, name="power"))


def choose_power(table: pd.DataFrame) -> tuple[int, tuple[str, ...]]:
    """Take the smallest power that gives a sparse, scale-free network. Failing that, say what was taken."""
    sparse = table[table["median_connectivity"] < 100]
    if (sparse["r2"] > 0.8).any():
        return int((sparse["r2"] > 0.8).idxmax()), ()
    power = int(sparse["r2"].idxmax()) if len(sparse) else POWERS[-1]
    chosen = "the best fit among the sparse networks" if len(sparse) else "the sparsest network"
    return power, (
        f"No power gave a scale-free fit above 0.8 with a median connectivity below 100: {power} is {chosen}.",
    )


def overlap_distances(similarity: np.ndarray, power: int) -> np.ndarray:
    """Give one minus the topological overlap of each pair, condensed as in SciPy. ``similarity`` is overwritten."""
    adjacency = similarity
    size = len(adjacency)
    for _, block in _row_blocks(adjacency, 8):
        # The floor keeps products out of the subnormal range, where arithmetic is many times slower.
        np.power(np.maximum(block, np.float32(1e-18 ** (1 / power)), out=block), power, out=block)
    connectivity = adjacency.sum(axis=1)
    distances = np.empty(size * (size - 1) // 2)
    end = 0
    for start, block in _row_blocks(adjacency, 512):
        shared = block @ adjacency[start:].T
        for row, gene in enumerate(range(start, start + len(block))):
            direct = block[row, gene + 1 :]
            possible = np.minimum(connectivity[gene], connectivity[gene + 1 :]) + 1 - direct
            distances[end : end + len(direct)] = (shared[row, row + 1 :] + direct) / possible
            end += len(direct)
    return np.subtract(1, distances, out=distances)
