"""Re-readable sources of sparse counts, cut into blocks that fit in memory."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

BLOCK_ENTRIES = 1_000_000


class Span(NamedTuple):
    """The rows (cells) and columns (genes) of one block. Both slices have explicit bounds."""

    cells: slice
    genes: slice


class Block(NamedTuple):
    """Cells × genes, compressed by cell or by gene, with no entry repeated. Positions count from the span's corner."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    by_cell: bool

    @classmethod
    def of(cls, data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, by_cell: bool) -> Block:
        """Make a block in the few types of number that the loops are compiled for."""
        data = data.astype(np.float32 if np.can_cast(data.dtype, np.float32) else float, copy=False)
        return cls(data, indices.astype(np.int32, copy=False), (indptr - indptr[0]).astype(np.int32), by_cell)

    def matrix(self, span: Span) -> sparse.csr_array | sparse.csc_array:
        """Give the block as a SciPy matrix."""
        layout = sparse.csr_array if self.by_cell else sparse.csc_array
        return layout((self.data, self.indices, self.indptr), tuple(side.stop - side.start for side in span))


class CountSource(Protocol):
    """A cells × genes matrix that can be read block by block, from any thread, and pickled."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def spans(self) -> list[Span]:
        """Tile the matrix with blocks of about `BLOCK_ENTRIES` stored values."""

    def read(self, span: Span) -> Block:
        """Read one of those blocks."""


class Vector(Protocol):
    """An array, or a vector on disk that is read by slicing."""

    def __getitem__(self, part: slice, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class SparseSource:
    """A compressed sparse matrix, stored cell by cell (``by_cell``) or gene by gene."""

    data: Vector
    indices: Vector
    indptr: np.ndarray
    shape: tuple[int, int]
    by_cell: bool

    @classmethod
    def of_matrix(cls, matrix: np.ndarray | sparse.sparray | sparse.spmatrix) -> SparseSource:
        """Wrap a cells × genes matrix in memory."""
        by_cell = getattr(matrix, "format", None) != "csc"
        matrix = sparse.csr_array(matrix) if by_cell else sparse.csc_array(matrix)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return cls(matrix.data, matrix.indices, matrix.indptr, matrix.shape, by_cell)

    def spans(self) -> list[Span]:
        cuts = np.searchsorted(self.indptr, np.arange(BLOCK_ENTRIES, self.indptr[-1], BLOCK_ENTRIES))
        parts = [slice(*ends) for ends in pairwise(sorted({0, *cuts.tolist(), len(self.indptr) - 1}))]
        if self.by_cell:
            return [Span(part, slice(0, self.shape[1])) for part in parts]
        return [Span(slice(0, self.shape[0]), part) for part in parts]

    def read(self, span: Span) -> Block:
        part = span.cells if self.by_cell else span.genes
        indptr = self.indptr[part.start : part.stop + 1]
        entries = slice(int(indptr[0]), int(indptr[-1]))
        return Block.of(self.data[entries], self.indices[entries], indptr, self.by_cell)


@dataclass(frozen=True, eq=False)
class HeldSource:
    """Some entries of another source, held in memory. Blocks are keyed by their span's first cell and gene."""

    shape: tuple[int, int]
    blocks: dict[tuple[int, int], tuple[Span, Block]]

    def spans(self) -> list[Span]:
        return [span for span, _ in self.blocks.values()]

    def read(self, span: Span) -> Block:
        return self.blocks[span.cells.start, span.genes.start][1]


@dataclass(frozen=True, eq=False)
class WidenedSource:
    """A source with further genes, stored by cell, to the right of its own."""

    left: CountSource
    right: SparseSource

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.left.shape[1] + self.right.shape[1]

    def spans(self) -> list[Span]:
        added = slice(self.left.shape[1], self.shape[1])
        return self.left.spans() + [Span(span.cells, added) for span in self.right.spans()]

    def read(self, span: Span) -> Block:
        return (self.left if span.genes.start < self.left.shape[1] else self.right).read(span)
