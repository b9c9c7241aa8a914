"""The tables of a study file: their keys checked, and the files that they name."""

import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deconbook.core.errors import InputError, listing, unknown
from deconbook.io.limits import existing, reading
from deconbook.studies.downloads import fetch_file, registry
from deconbook.studies.roles import Lazy

FILE_KEYS = {"file": str, "download": str, "member": str}
ROLE = (str, dict)
_KIND_NAMES = {str: "text in quotes", bool: "true or false", list: "a list", dict: "a table"}

Keys = Mapping[str, type | tuple[type, ...]]


@dataclass(frozen=True)
class Entry:
    """One table of a study file, and where in the file it stands."""

    values: Mapping[str, Any]
    path: Path
    place: tuple[str, ...] = ()

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __str__(self) -> str:
        return f"[{'.'.join(self.place)}] of {self.path.name}" if self.place else self.path.name

    def get(self, key: str, default: Any = None) -> Any:
        """Give one value."""
        return self.values.get(key, default)

    def checked(self, keys: Keys) -> "Entry":
        """Refuse a key that is not among these, or a value of another kind."""
        for key, value in self.values.items():
            if key not in keys:
                raise InputError(f"In {self}: {unknown('key', key, keys)}")
            if not isinstance(value, kinds := keys[key]):
                wanted = " or ".join(_KIND_NAMES[kind] for kind in (kinds if isinstance(kinds, tuple) else [kinds]))
                raise InputError(f"In {self}, '{key}' must be {wanted}, not {value!r}.")
        return self

    def child(self, key: str) -> "Entry":
        """Give a table within this one. Bare text stands for a table that names a file."""
        value = self.values.get(key, {})
        if not isinstance(value, ROLE):
            raise InputError(f"In {self}, '{key}' must be the path of a file or a table, not {value!r}.")
        return Entry({"file": value} if isinstance(value, str) else value, self.path, (*self.place, key))

    def texts(self, key: str) -> dict[str, str]:
        """Give a table whose values are all text."""
        table = self.child(key)
        return dict(table.checked(dict.fromkeys(table.values, str)).values)

    def choice(self, key: str, choices: tuple[str, ...], default: str) -> str:
        """Give a value that must be one of these."""
        if key in self and self.values[key] not in choices:
            raise InputError(f"In {self}: {unknown(key, self.values[key], choices)}")
        return self.get(key, default)

    def file(self) -> Lazy[Path]:
        """Give the file that this table names, to be downloaded and unpacked when it is needed."""
        if ("file" in self) == ("download" in self):
            raise InputError(f"{self} needs either 'file' or 'download'.")
        if name := self.get("download"):
            if name not in registry():
                raise InputError(f"In {self}: {unknown('download', name, registry())}")
            whole = Lazy(lambda: fetch_file(name), (name,))
        else:
            path = self.path.parent / Path(self.get("file", "")).expanduser()
            if not self.get("file") or not path.exists():
                raise InputError(f"{self} names '{path}', which is no file. Paths start from the study file's folder.")
            whole = Lazy(lambda: path, (path,))
        return whole.then(lambda archive: _unpacked(archive, self.values["member"])) if "member" in self else whole


def _unpacked(archive: Path, member: str) -> Path:
    """Unpack a zip file beside itself, once and whole, and give the path of one member."""
    folder = archive.with_name(f"{archive.name}.unpacked")
    with reading(archive, "a zip file that can be unpacked in its folder"), zipfile.ZipFile(archive) as content:
        if member not in content.namelist():
            raise InputError(f"{archive.name} has no '{member}'. It holds {listing(content.namelist())}.")
        if _is_stale(folder, archive):
            with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
                content.extractall(Path(scratch) / "all")
                # Another chapter may have unpacked it meanwhile, and be reading from it.
                if _is_stale(folder, archive):
                    shutil.rmtree(folder, ignore_errors=True)
                    (Path(scratch) / "all").rename(folder)
    return existing(folder / member)


def _is_stale(folder: Path, archive: Path) -> bool:
    return not folder.is_dir() or folder.stat().st_mtime < archive.stat().st_mtime
