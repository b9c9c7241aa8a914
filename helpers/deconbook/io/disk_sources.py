"""Count sources that stay on disk, and are read one block at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from deconbook.core import sources
from deconbook.core.errors import InputError
from deconbook.core.sources import Block, CountSource, Span, even_slices
from deconbook.io.disk_arrays import ChunkedVector, DiskArray, disk_vector
from deconbook.io.units import unlog

_WINDOWS = 16
_SAMPLED = 1 << 17


def _windows(size: int, length: int) -> list[slice]:
    if size <= _WINDOWS * length:
        return [slice(0, size)]
    return [slice(start, start + length) for start in np.linspace(0, size - length, _WINDOWS, dtype=int).tolist()]


def _non_zero(parts: list[np.ndarray]) -> np.ndarray:
    values = np.concatenate([part.ravel() for part in parts]).astype(float)
    return values[(values != 0) & np.isfinite(values)]


def sample_of(values: Any) -> np.ndarray:
    """Take some of the non-zero values of a matrix in memory, from all over it."""
    if sparse.issparse(values):
        return _non_zero([values.data[:: 1 + values.nnz // _SAMPLED]])
    return _non_zero([values[:: 1 + values.size // (8 * _SAMPLED)]])


def _floats(values: np.ndarray) -> np.ndarray:
    # The compiled loops are built once per type of number, so only two types reach them.
    return values if values.dtype == np.float32 else values.astype(float, copy=False)


@dataclass(frozen=True, eq=False)
class SparseOnDisk:
    """A compressed sparse matrix, stored cell by cell (``by_cell``) or gene by gene."""

    data: DiskArray | ChunkedVector
    indices: DiskArray | ChunkedVector
    indptr: np.ndarray
    shape: tuple[int, int]
    by_cell: bool

    @classmethod
    def of(cls, path: Path, group: Any, shape: tuple[int, int], by_cell: bool) -> "SparseOnDisk":
        """Describe an open group with the members ``data``, ``indices`` and ``indptr``."""
        indptr = group["indptr"][...].astype(np.int64)
        stored = min(group["data"].shape[0], group["indices"].shape[0])
        if len(indptr) != shape[not by_cell] + 1 or (np.diff(indptr, prepend=0, append=stored) < 0).any():
            raise InputError(f"{path.name} is damaged: the parts of its sparse matrix do not fit together.")
        return cls(disk_vector(path, group["data"]), disk_vector(path, group["indices"]), indptr, shape, by_cell)

    def spans(self) -> list[Span]:
        cells, genes = (slice(0, size) for size in self.shape)
        return [Span(part, genes) if self.by_cell else Span(cells, part) for part in even_slices(self.indptr)]

    def read(self, span: Span) -> Block:
        part, across = (span.cells, self.shape[1]) if self.by_cell else (span.genes, self.shape[0])
        indptr = self.indptr[part.start : part.stop + 1]
        entries = slice(int(indptr[0]), int(indptr[-1]))
        indices = self.indices[entries].astype(np.int32, copy=False)
        # The compiled loops do not check bounds.
        if indices.view(np.uint32).max(initial=0) >= across:
            raise InputError(f"{self.data.path.name} is damaged: it has values outside its matrix.")
        block = Block(_floats(self.data[entries]), indices, (indptr - indptr[0]).astype(np.int32))
        if self.by_cell:
            return block
        return sources.as_block(sparse.csc_array(tuple(block), (across, len(indptr) - 1)))

    def sample(self) -> np.ndarray:
        """Take some of the non-zero values, from all over the matrix."""
        return _non_zero([self.data[part] for part in _windows(int(self.indptr[-1]), _SAMPLED // _WINDOWS)])


@dataclass(frozen=True, eq=False)
class DenseOnDisk:
    """An array of cells × genes, stored in ``chunks`` of that shape."""

    array: DiskArray
    shape: tuple[int, int]
    chunks: tuple[int, int]

    @classmethod
    def of(cls, path: Path, array: Any) -> "DenseOnDisk":
        """Describe an open array."""
        return cls(DiskArray(path, array.name.lstrip("/")), array.shape, array.chunks or (1, array.shape[1]))

    def spans(self) -> list[Span]:
        (cells, genes), (rows, columns) = self.shape, self.chunks
        columns = min(genes, columns * max(1, sources.BLOCK_ENTRIES // (rows * columns)))
        rows *= max(1, sources.BLOCK_ENTRIES // (rows * columns))
        return [
            Span(slice(row, min(row + rows, cells)), slice(column, min(column + columns, genes)))
            for row in range(0, cells, rows)
            for column in range(0, genes, columns)
        ]

    def read(self, span: Span) -> Block:
        values = self.array[span.cells, span.genes]
        entries = np.flatnonzero(values != 0)
        indptr = np.searchsorted(entries, np.arange(0, values.size + 1, values.shape[1]))
        indices = entries.astype(np.int32) % np.int32(values.shape[1])
        return Block(_floats(values.ravel()[entries]), indices, indptr.astype(np.int32))

    def sample(self) -> np.ndarray:
        """Take some of the non-zero values, from a few runs of cells."""
        windows = _windows(self.shape[0], max(1, 8 * _SAMPLED // (_WINDOWS * self.shape[1])))
        return _non_zero([self.array[part, :] for part in windows[::5]])


@dataclass(frozen=True, eq=False)
class Unlogged:
    """A source of log(x + 1), read as x."""

    source: CountSource
    units: str

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def spans(self) -> list[Span]:
        return self.source.spans()

    def read(self, span: Span) -> Block:
        block = self.source.read(span)
        return block._replace(data=unlog(block.data, self.units))


def as_dense(values: Any) -> np.ndarray:
    """Read an array, a sparse matrix or a source whole."""
    if isinstance(values, np.ndarray):
        return np.asarray(values, float)
    if sparse.issparse(values):
        return values.astype(float).toarray()
    dense = np.zeros(values.shape)
    for span in values.spans():
        dense[span] = sparse.csr_array(tuple(values.read(span)), dense[span].shape).toarray()
    return dense
