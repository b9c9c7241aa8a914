"""Arrays in an HDF5 file or a zarr store that can be read from any thread, and pickled."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from deconbook.io.limits import reading

_DEFLATE = 1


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
        target = values.view(np.uint8).data
        start, width = part.start * self.dtype.itemsize, self.chunk * self.dtype.itemsize
        first, skip = divmod(start, width)
        done = 0
        with reading(self.path, "stored counts", ValueError), self.path.open("rb", buffering=0) as file:
            for chunk in range(first, -(-part.stop // self.chunk)):
                size = min(width - skip, len(target) - done)
                if self.deflated:
                    file.seek(self.offsets[chunk])
                    inflated = zlib.decompress(file.read(self.sizes[chunk]), bufsize=width)
                    target[done : done + size] = memoryview(inflated)[skip : skip + size]
                else:
                    file.seek(self.offsets[chunk] + skip)
                    if file.readinto(target[done : done + size]) != size:
                        raise EOFError
                done, skip = done + size, 0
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
