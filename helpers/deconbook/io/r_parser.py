"""Parse an R file with `rdata`, taught what Seurat objects hold and to read large files as a stream."""

import io
from collections.abc import Callable
from compression import bz2, lzma, zstd
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectInfo, RObjectType, parse_file
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": igzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
    b"(\xb5": zstd.open,
}
_STRING = 9
_RAW = 24
_PACKAGE = 248
_BASE_NAMESPACE = 250
_UNBOUND = 252
_HAS_ATTRIBUTES = 1 << 9
_IN_BYTECODE = (2, 6, 21, 239, 240, 243, 244)
_STEP = 1 << 17
_info = cache(parse_r_object_info)


def _numbers_as_text(state: RObject) -> tuple[RObjectInfo, Any]:
    """Expand the result of ``as.character``, keeping NA missing."""
    numbers = state.value[0]
    numbers.value = np.ma.filled(numbers.value.astype(float), np.nan)
    info, texts = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    for position in np.flatnonzero(np.isnan(numbers.value)):
        texts[position].value = None
    return info, texts


class _Parser(ParserXDR):
    """Steps over raw vectors and references to packages, which `rdata` stops at and saved functions are full of."""

    def __init__(self, file: IO[bytes]) -> None:
        own = {b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"], b"deferred_string": _numbers_as_text}
        super().__init__(memoryview(b""), expand_altrep=True, altrep_constructor_dict={**DEFAULT_ALTREP_MAP, **own})
        self.stream = file
        self.unread: int | None = None

    def parse_string(self, length: int) -> bytes:
        content = self.stream.read(length)
        if len(content) != length:
            raise EOFError
        return content

    def parse_int(self) -> int:
        number = self.unread
        self.unread = None
        return int.from_bytes(self.parse_string(4), signed=True) if number is None else number

    def _parse_array_values(self, dtype: Any, length: int) -> np.ndarray:
        values = np.empty(length, dtype)
        for start in range(0, length, _STEP):
            part = values[start : start + _STEP]
            part[:] = np.frombuffer(self.parse_string(part.nbytes), values.dtype.newbyteorder(">"))
        return values

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        if info_int not in _IN_BYTECODE:
            flags = self.parse_int()
            # Gene and cell names are nearly all of a file's objects, and the general path is several times slower.
            if flags & (255 | _HAS_ATTRIBUTES) == _STRING:
                length = self.parse_int()
                return RObject(_info(flags), None if length == -1 else self.parse_string(length), None)
            if flags & 255 in (_RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND):
                return self._skip(flags, reference_list)
            self.unread = flags
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)

    def _skip(self, flags: int, references: list[RObject]) -> RObject:
        nothing = RObject(RObjectInfo(RObjectType.NILVALUE, False, False, False, 0, 0), None, None)
        if flags & 255 == _PACKAGE:
            self.parse_int()
            self._parse_vector_value(references)
            references.append(nothing)
        elif flags & 255 == _RAW:
            self.parse_string(self.parse_int())
            if flags & _HAS_ATTRIBUTES:
                self.parse_R_object(references)
        return nothing


def parse_r(path: Path) -> RObject:
    """Give the tree of an ``.rds`` or ``.rda`` file."""
    with path.open("rb") as file:
        magic = file.read(2)
    opener = _OPENERS.get(magic, open)
    with io.BufferedReader(opener(path, "rb"), 1 << 16) as file:
        start = file.read(2)
        if start == b"RD":
            start = file.read(5)[3:]
        if start != b"X\n":
            # R writes its other formats, text and native binary, only on request.
            return parse_file(path).object
        tree = _Parser(file).parse_all().object
        # Reading to the end makes the decompressor check its checksum.
        file.read(1)
        return tree
