"""Keep tables that take seconds to derive from the public files, so that later runs read them in milliseconds."""

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

import deconbook
from deconbook.core.paths import DATA


def prepared(name: str, derive: Callable[[], pd.DataFrame], sources: Iterable[Path]) -> pd.DataFrame:
    """Give a table of numbers with text labels, deriving it anew only if its sources or the package have changed.

    It is kept in the user's cache folder, since the folder of downloads may be shared and read-only.
    """
    path = user_cache_path("deconbook") / "prepared" / f"{name}.npz"
    sources = list(sources)
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as kept:
        if kept["stamp"] == _package_stamp() + _stamp(sources):
            return pd.DataFrame(kept["values"], kept["rows"].tolist(), kept["columns"].tolist())
    table = derive().astype(float).rename_axis(index=None, columns=None)
    with suppress(OSError):
        _keep(table, _package_stamp() + _stamp(sources), path)
    return table


def _keep(table: pd.DataFrame, stamp: str, path: Path) -> None:
    rows = np.array(table.index.tolist())
    columns = np.array(table.columns.tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_suffix(f".{os.getpid()}.npz")
    try:
        np.savez(part, values=table.to_numpy(), rows=rows, columns=columns, stamp=stamp)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _stamp(files: Iterable[Path]) -> str:
    states = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(states).encode()).hexdigest()


@cache
def _package_stamp() -> str:
    code = Path(deconbook.__file__).parent.rglob("*.py")
    return _stamp(sorted([*code, *(DATA / "genes").glob("*.gz"), DATA / "downloads.tsv"]))
