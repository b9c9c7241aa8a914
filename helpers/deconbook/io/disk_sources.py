"""Count sources that stay in an HDF5 file or a zarr store. Any thread can read a block, and they can be pickled."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from scipy import sparse

from deconbook.core import sources
from deconbook.core.errors import InputError
from deconbook.core.sources import Block, CountSource, Span, SparseSource
from deconbook.io.limits import reading
from deconbook.io.units import unlog

_DEFLATE = 1
_KEPT_ENTRIES = 120_000_000
_WINDOWS = 16
_SAMPLED = 1 << 17


@contextmanager
def open_store(path: Path) -> Iterator[Any]:
    """Open the root group of an HDF5 file, or of a zarr store if the path is a folder."""
    if path.is_dir():
        import zarr

        yield zarr.open_group(path, mode="r")
    else:
        import h5py

        with h5py.File(path, "r") as root:
            yield root


@dataclass(frozen=True, eq=False)
class DiskArray:
    """An array that is read through its library."""

    path: Path
    key: str

    def __getitem__(self, part: slice | tuple[slice, slice]) -> np.ndarray:
        with reading(self.path, "stored counts", KeyError, RuntimeError), open_store(self.path) as root:
            return root[self.key][part]


@dataclass(frozen=True, eq=False)
class ChunkedVector:
    """A vector in an HDF5 file, read straight from its chunks: h5py lets only one thread read at a time.

    Attributes
    ----------
    chunk
        The number of values in a chunk.
    offsets, sizes
        Where each chunk is in the file, in bytes.
    """

    path: Path
    dtype: np.dtype
    chunk: int
    offsets: np.ndarray
    sizes: np.ndarray
    deflated: bool

    def __getitem__(self, part: slice) -> np.ndarray:
        values = np.empty(part.stop - part.start, self.dtype)
        unfilled = values.view(np.uint8).data
        width = self.chunk * self.dtype.itemsize
        chunk, skip = divmod(part.start * self.dtype.itemsize, width)
        with reading(self.path, "stored counts", ValueError), self.path.open("rb", 0) as file:
            while size := min(width - skip, len(unfilled)):
                if self.deflated:
                    file.seek(self.offsets[chunk])
                    inflated = isal_zlib.decompress(file.read(self.sizes[chunk]), bufsize=width)
                    unfilled[:size] = memoryview(inflated)[skip : skip + size]
                else:
                    file.seek(self.offsets[chunk] + skip)
                    if file.readinto(unfilled[:size]) != size:
                        raise EOFError
                unfilled = unfilled[size:]
                chunk += 1
                skip = 0
        return values


def disk_vector(path: Path, array: Any) -> DiskArray | ChunkedVector:
    """Give the quickest reader of an open vector: direct, unless it is stored in an unusual way."""
    general = DiskArray(path, array.name.lstrip("/"))
    if path.is_dir() or not array.size or array.file.userblock_size or Path(array.file.filename) != path:
        return general
    layout = array.id.get_create_plist()
    filters = [layout.get_filter(position)[0] for position in range(layout.get_nfilters())]
    if array.chunks is None:
        offset = array.id.get_offset()
        if offset is None:
            return general
        return ChunkedVector(path, array.dtype, array.size, np.array([offset]), np.array([array.nbytes]), False)
    if filters not in ([], [_DEFLATE]) or not hasattr(array.id, "chunk_iter"):
        return general
    chunks: list[Any] = []
    array.id.chunk_iter(chunks.append)
    if len(chunks) != -(-array.size // array.chunks[0]) or any(chunk.filter_mask for chunk in chunks):
        return general
    offsets, sizes = np.array([(chunk.byte_offset, chunk.size) for chunk in sorted(chunks)]).T
    return ChunkedVector(path, array.dtype, array.chunks[0], offsets, sizes, bool(filters))


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Give the values in one or two bytes each, if that loses nothing."""
    with np.errstate(invalid="ignore"):
        narrow = values.astype(np.uint8 if values.max(initial=0) < 256 else np.uint16)
    return narrow if np.array_equal(narrow, values) else values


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


@dataclass(frozen=True, eq=False)
class SparseOnDisk(SparseSource):
    """A sparse matrix in a file. Inflating is most of a pass, so a deflated one keeps its first blocks in memory."""

    data: DiskArray | ChunkedVector
    _inflated: dict[tuple[int, int], Block] = field(default_factory=dict)

    @classmethod
    def of(cls, path: Path, group: Any, shape: tuple[int, int], by_cell: bool) -> SparseOnDisk:
        """Describe an open group with the members ``data``, ``indices`` and ``indptr``."""
        indptr = group["indptr"][...].astype(np.int64)
        stored = min(group["data"].shape[0], group["indices"].shape[0])
        if len(indptr) != shape[not by_cell] + 1 or (np.diff(indptr, prepend=0, append=stored) < 0).any():
            raise InputError(f"{path.name} is damaged: the parts of its sparse matrix do not fit together.")
        return cls(disk_vector(path, group["data"]), disk_vector(path, group["indices"]), indptr, shape, by_cell)

    def read(self, span: Span) -> Block:
        lines = span.cells if self.by_cell else span.genes
        if kept := self._inflated.get((lines.start, lines.stop)):
            return Block.of(*kept)
        block = super().read(span)
        # The compiled loops do not check bounds.
        if block.indices.view(np.uint32).max(initial=0) >= self.shape[self.by_cell]:
            raise InputError(f"{self.data.path.name} is damaged: it has values outside its matrix.")
        if isinstance(self.data, ChunkedVector) and self.data.deflated and self.indptr[lines.stop] <= _KEPT_ENTRIES:
            narrow = block._replace(data=_narrowed(block.data), indices=_narrowed(block.indices))
            self._inflated[lines.start, lines.stop] = narrow
        return block

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inflated": {}}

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
    def of(cls, path: Path, array: Any) -> DenseOnDisk:
        """Describe an open array."""
        return cls(DiskArray(path, array.name.lstrip("/")), array.shape, array.chunks or (1, array.shape[1]))

    def spans(self) -> list[Span]:
        cells, genes = self.shape
        rows, columns = self.chunks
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
        return Block.of(values.ravel()[entries], indices, indptr, by_cell=True)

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
        dense[span] = values.read(span).matrix(span).toarray()
    return dense
