"""Compiled loops over one block of counts.

Each loop takes a `Block`'s four fields, then ``lines`` (the stored rows or columns to visit), then ``cells`` and
``genes``, which give the place in the result of each of the block's cells and genes, or -1 to leave it out.
Array expressions are left to the caller: inside a loop they multiply the time to compile it.
Indices are cast to ``uintp``, which spares a test for negative ones.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy import uintp

TYPE_SUMS = ("detected", "log_normalised", "squares", "log_count", "log_count_squares", "share")
_SMALL_COUNTS = 64
_LOG_COUNTS = np.log2(np.arange(_SMALL_COUNTS) + 0.1)
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
# For a function that only compiled loops call: it needs no wrapper for Python, so it compiles sooner.
inner_loop = register_jitable(**_OPTIONS)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop on first use, and keep it for later runs if there is a folder that can be written."""
    jit = partial(njit, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
    try:
        return jit(cache=True)(function)
    except RuntimeError:
        return jit(cache=False)(function)


@compiled
def add_totals(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    by_cell: bool,
    lines: np.ndarray,
    cells: np.ndarray,
    genes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to ``sums``, which is cells × 2, each cell's total and its number of genes above zero."""
    for line in lines:
        entries = range(uintp(indptr[line]), uintp(indptr[line + 1]))
        if by_cell:
            total = 0.0
            detected = 0
            for entry in entries:
                count = data[entry] * (genes[uintp(indices[entry])] >= 0)
                total += count
                detected += count > 0
            sums[cells[line], 0] += total
            sums[cells[line], 1] += detected
        else:
            for entry in entries:
                cell = cells[uintp(indices[entry])]
                if cell >= 0:
                    sums[cell, 0] += data[entry]
                    sums[cell, 1] += data[entry] > 0


@compiled
def add_mixtures(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    by_cell: bool,
    lines: np.ndarray,
    cells: np.ndarray,
    genes: np.ndarray,
    sums: np.ndarray,
    weights: np.ndarray,
    mixtures: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Add to ``sums``, which is mixtures × genes, the product of a CSC matrix of mixtures × cells with the counts."""
    for line in lines:
        entries = range(uintp(indptr[line]), uintp(indptr[line + 1]))
        if by_cell:
            for use in range(starts[cells[line]], starts[cells[line] + 1]):
                mixture = uintp(mixtures[use])
                weight = weights[use]
                for entry in entries:
                    gene = genes[uintp(indices[entry])]
                    if gene >= 0:
                        sums[mixture, uintp(gene)] += weight * data[entry]
        else:
            gene = genes[line]
            for entry in entries:
                cell = cells[uintp(indices[entry])]
                if cell >= 0:
                    for own in range(uintp(starts[cell]), uintp(starts[cell + 1])):
                        sums[uintp(mixtures[own]), uintp(gene)] += weights[own] * data[entry]


@compiled
def add_type_sums(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    by_cell: bool,
    lines: np.ndarray,
    cells: np.ndarray,
    genes: np.ndarray,
    sums: np.ndarray,
    types: np.ndarray,
    inverse_totals: np.ndarray,
    mean_total: float,
) -> None:
    """Add the terms of `TYPE_SUMS` to ``sums``, which is types × genes × terms."""
    # Most counts are small whole numbers, whose normalised logarithms are worked out once per cell.
    known = np.empty(_SMALL_COUNTS)
    known_for = np.empty(_SMALL_COUNTS)
    for slot in range(_SMALL_COUNTS):
        known_for[slot] = -1
    for line in lines:
        for entry in range(uintp(indptr[line]), uintp(indptr[line + 1])):
            cell = cells[uintp(line if by_cell else indices[entry])]
            gene = genes[uintp(indices[entry] if by_cell else line)]
            count = np.float64(data[entry])
            if cell < 0 or gene < 0 or count == 0:
                continue
            inverse_total = inverse_totals[uintp(cell)]
            share = count * inverse_total
            whole = uintp(int(count))
            if whole == count and count < _SMALL_COUNTS:
                if known_for[whole] != inverse_total:
                    known_for[whole] = inverse_total
                    known[whole] = np.log2(share * mean_total + 1)
                normalised = known[whole]
                level = _LOG_COUNTS[whole]
            else:
                normalised = np.log2(share * mean_total + 1)
                level = np.log2(count + 0.1)
            kind = uintp(types[uintp(cell)])
            column = uintp(gene)
            sums[kind, column, 0] += 1
            sums[kind, column, 1] += normalised
            sums[kind, column, 2] += count * count
            sums[kind, column, 3] += level
            sums[kind, column, 4] += level * level
            sums[kind, column, 5] += share


@compiled
def pick_entries(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    by_cell: bool,
    lines: np.ndarray,
    cells: np.ndarray,
    genes: np.ndarray,
    new_data: np.ndarray,
    new_indices: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Copy the wanted non-zero entries, and note where each visited line ends among them."""
    places = genes if by_cell else cells
    found = uintp(0)
    for line in lines:
        for entry in range(uintp(indptr[line]), uintp(indptr[line + 1])):
            new_data[found] = data[entry]
            new_indices[found] = indices[entry]
            found += uintp((places[uintp(indices[entry])] >= 0) & (data[entry] != 0))
        ends[line + 1] = found
