"""Ranks and correlations along the rows of a matrix, without the import time of scipy.stats."""

import numpy as np

from deconbook.core.kernels import compiled


@compiled
def _fill_ranks(values: np.ndarray, order: np.ndarray, ranks: np.ndarray) -> None:
    size = values.shape[1]
    for i in range(len(values)):
        first = 0
        for last in range(size):
            if last == size - 1 or values[i, order[i, last + 1]] != values[i, order[i, last]]:
                for position in range(first, last + 1):
                    ranks[i, order[i, position]] = first + last
                first = last + 1


def twice_ranks(values: np.ndarray) -> np.ndarray:
    """Give twice each value's average rank within its row, counted from zero. Doubling keeps ties whole."""
    values = np.require(values, float, ["C", "W"])
    ranks = np.empty(values.shape, np.int64)
    _fill_ranks(values, values.argsort(), ranks)
    return ranks


def unit_rows(values: np.ndarray) -> np.ndarray:
    """Centre each row and scale it to length one, so that products are correlations. A constant row becomes zero."""
    centred = values - values.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.sqrt(np.vecdot(centred, centred)), 1e-150)[:, None]
    return centred


def row_correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give Pearson's correlation of each row with the same row of the other matrix."""
    return np.vecdot(unit_rows(first), unit_rows(second))
