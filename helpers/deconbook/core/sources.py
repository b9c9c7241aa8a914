"""Re-readable sources of sparse counts, cut into blocks that fit in memory."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

BLOCK_ENTRIES = 6_000_000


class Span(NamedTuple):
    """The rows (cells) and columns (genes) of one block. Both slices have explicit bounds."""

    cells: slice
    genes: slice


class Block(NamedTuple):
    """Cells × genes in compressed-row form, with no entry repeated. Positions count from the span's corner."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


class CountSource(Protocol):
    """A cells × genes matrix that can be read block by block, from any thread, and pickled."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def spans(self) -> list[Span]:
        """Tile the matrix with blocks of about `BLOCK_ENTRIES` stored values."""

    def read(self, span: Span) -> Block:
        """Read one of those blocks."""


def even_slices(indptr: np.ndarray) -> list[slice]:
    """Cut the major axis of a compressed matrix into runs of about `BLOCK_ENTRIES` stored values."""
    cuts = np.searchsorted(indptr, np.arange(BLOCK_ENTRIES, indptr[-1], BLOCK_ENTRIES))
    return [slice(int(start), int(stop)) for start, stop in pairwise(np.unique([0, *cuts, len(indptr) - 1]))]


def as_block(matrix: np.ndarray | sparse.sparray | sparse.spmatrix) -> Block:
    """Turn any cells × genes matrix into a block."""
    rows = sparse.csr_array(matrix)
    return Block(rows.data, rows.indices, rows.indptr)


@dataclass(frozen=True, eq=False)
class MemorySource:
    """Counts held in memory."""

    matrix: sparse.csr_array

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    def spans(self) -> list[Span]:
        return [Span(cells, slice(0, self.shape[1])) for cells in even_slices(self.matrix.indptr)]

    def read(self, span: Span) -> Block:
        indptr = self.matrix.indptr[span.cells.start : span.cells.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Block(self.matrix.data[entries], self.matrix.indices[entries], indptr - indptr[0])


@dataclass(frozen=True, eq=False)
class WidenedSource:
    """A source with further genes, held in memory, to the right of its own."""

    left: CountSource
    right: MemorySource

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.left.shape[1] + self.right.shape[1]

    def spans(self) -> list[Span]:
        added = slice(self.left.shape[1], self.shape[1])
        return self.left.spans() + [Span(span.cells, added) for span in self.right.spans()]

    def read(self, span: Span) -> Block:
        return (self.left if span.genes.start < self.left.shape[1] else self.right).read(span)
