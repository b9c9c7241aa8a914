"""The largest inputs that are read, and the checks on a file before it is opened."""

import zlib
from collections.abc import Iterator
from compression import lzma, zstd
from contextlib import contextmanager
from pathlib import Path
from tarfile import TarError
from typing import Any
from zipfile import BadZipFile

from isal import isal_zlib

from deconbook.core.errors import InputError

LIMITS = {
    "genes": 500_000,
    "samples": 200_000,
    "cells": 50_000_000,
    "cell types": 500,
    "values held in memory": 2_000_000_000,
    "characters in a line": 50_000_000,
    "bytes of text": 50_000_000_000,
    "bytes of R data": 10_000_000_000,
    "bytes of spreadsheet": 500_000_000,
}
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    BadZipFile,
    TarError,
)


def check_size(name: str, what: str, size: int) -> None:
    """Refuse an input that is past one of the `LIMITS`."""
    if size > LIMITS[what]:
        raise InputError(f"{name} is too large: it has {size:,} {what}, and the limit is {LIMITS[what]:,}.")


def existing(path: str | Path) -> Path:
    """Give the path of a file or folder that exists."""
    if not isinstance(path, str | Path):
        raise InputError(f"Expected the path of a file or a table, not {type(path).__name__}.")
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"There is no file '{path}'.")
    return path


@contextmanager
def reading(path: Path, form: str, *faults: type[Exception]) -> Iterator[None]:
    """Report a damaged or unreadable file as bad input. ``faults`` are the further errors of its parser."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except (*faults, *_DAMAGE) as error:
        cause = str(error).partition("\n")[0].rstrip(".") or "it is damaged or cut short"
        raise InputError(f"{path.name} cannot be read as {form}: {cause}.") from error
