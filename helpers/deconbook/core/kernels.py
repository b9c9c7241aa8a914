"""Compiled loops over one block of counts. A negative position means "leave out"."""

import numpy as np
from numba import njit

TYPE_SUMS = ("detected", "log_normalised", "squares", "log_count", "log_count_squares", "share")
_SMALL = 32


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def row_totals(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Total each wanted row over the wanted columns, and say whether any value is negative."""
    totals = np.zeros(len(rows))
    every_column = (columns >= 0).all()
    negatives = 0
    for row in np.flatnonzero(rows >= 0):
        values = data[indptr[row] : indptr[row + 1]]
        total = 0.0
        if every_column:
            for entry in range(len(values)):
                total += values[entry]
                negatives += values[entry] < 0
        else:
            genes = indices[indptr[row] : indptr[row + 1]]
            for entry in range(len(values)):
                total += values[entry] * (columns[genes[entry]] >= 0)
                negatives += values[entry] < 0
        totals[row] = total
    return totals, negatives > 0


@njit(cache=True, nogil=True)
def group_sums(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, groups: np.ndarray, sums: np.ndarray) -> None:
    """Add each row to its group's row of ``sums``."""
    for row in np.flatnonzero(groups >= 0):
        target = sums[groups[row]]
        values, genes = data[indptr[row] : indptr[row + 1]], indices[indptr[row] : indptr[row + 1]]
        for entry in range(len(values)):
            target[np.uint64(genes[entry])] += values[entry]


@njit(cache=True, nogil=True, inline="always")
def _terms(count: float, total: float, mean_total: float, out: np.ndarray) -> None:
    level = np.log2(count + 0.1)
    out[0] = 1.0
    out[1] = np.log2(count * mean_total / total + 1)
    out[2] = count * count
    out[3] = level
    out[4] = level * level
    out[5] = count / total


@njit(cache=True, nogil=True)
def type_sums(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    types: np.ndarray,
    totals: np.ndarray,
    mean_total: float,
    sums: np.ndarray,
) -> None:
    """Add each row's `TYPE_SUMS` terms to ``sums``, which is types × genes × terms."""
    # Most counts are small whole numbers, whose logarithms are worked out once per cell.
    table = np.zeros((_SMALL + 1, 6))
    known_for = np.full(_SMALL + 1, -1)
    for row in np.argsort(types, kind="mergesort"):
        if types[row] < 0 or totals[row] <= 0:
            continue
        target = sums[types[row]]
        values, genes = data[indptr[row] : indptr[row + 1]], indices[indptr[row] : indptr[row + 1]]
        for entry in range(len(values)):
            count = np.float64(values[entry])
            if count == 0:
                continue
            slot = np.uint64(min(count, _SMALL))
            if slot != count or slot == _SMALL:
                slot = np.uint64(_SMALL)
                _terms(count, totals[row], mean_total, table[slot])
            elif known_for[slot] != row:
                known_for[slot] = row
                _terms(count, totals[row], mean_total, table[slot])
            gene = np.uint64(genes[entry])
            for term in range(6):
                target[gene, term] += table[slot, term]


@njit(cache=True, nogil=True)
def pick_entries(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the non-zero values in the wanted rows and columns, their new column numbers, and each row's count."""
    values, new_columns = np.empty(len(data), data.dtype), np.empty(len(data), np.int32)
    lengths, found = np.zeros(len(rows), np.int64), 0
    for row in np.flatnonzero(rows >= 0):
        own, genes = data[indptr[row] : indptr[row + 1]], indices[indptr[row] : indptr[row + 1]]
        before = found
        for entry in range(len(genes)):
            column = columns[np.uint64(genes[entry])]
            if column >= 0 and own[entry] != 0:
                values[found], new_columns[found] = own[entry], column
                found += 1
        lengths[row] = found - before
    return values[:found].copy(), new_columns[:found].copy(), lengths


@njit(cache=True, nogil=True)
def place_rows(entries: np.ndarray, lengths: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Copy consecutive runs of ``entries``, of these lengths, to these places in ``out``."""
    position = 0
    for row in range(len(lengths)):
        for offset in range(lengths[row]):
            out[starts[row] + offset] = entries[position]
            position += 1
