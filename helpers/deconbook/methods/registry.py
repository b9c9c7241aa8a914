"""Find a method: a module of this package, an entry point of another package, a Python file, or an object."""

import pkgutil
import re
import runpy
import warnings
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from deconbook import methods
from deconbook.core.errors import InputError, unknown
from deconbook.methods.record import Method

DLPFC_METHODS = ("bisque", "music", "hspe", "dwls", "bayesprism", "cibersortx")
DEFAULT_METHODS = ("ballast", "dtangle", *DLPFC_METHODS)
ENTRY_POINTS = "deconbook.methods"

MethodLike = str | Path | Method

# Tables of results hold only a method's name, so files and objects answer to their names once they have been used.
_used: dict[str, Method] = {}


def get_method(method: MethodLike) -> Method:
    """Give a method's record, with its ``name`` filled in, importing no other method.

    Parameters
    ----------
    method
        A name from ``deconbook list``, the path of a Python file that defines ``METHOD``, or a `Method`.
    """
    if isinstance(method, Method):
        record = method if method.name else _named_by_title(method)
    elif not isinstance(method, str | Path):
        raise InputError(f"A method is a name, a Python file or a db.Method, not {method!r}.")
    elif isinstance(method, Path) or method.lower().endswith(".py"):
        record = _from_file(Path(method).expanduser())
    else:
        return _by_name(method)
    return _remembered(record)


def all_methods() -> dict[str, Method]:
    """Give the record of every built-in and installed method by name, the default ones first."""
    names = sorted(_modules(), key=lambda name: (*DEFAULT_METHODS, name).index(name))
    records = {name: record for name in names if (record := _built_in(name))}
    for name in sorted(_entry_points().keys() - records.keys()):
        try:
            records[name] = _installed(name)
        except InputError as error:
            warnings.warn(str(error), stacklevel=2)
    return records


def _remembered(record: Method) -> Method:
    """Note that a method has been used. If another has its title, as a copied file's would, its name is added."""
    others = [*_used.values(), _built_in(_name_from_title(record.title))]
    if any(other and other.title == record.title and other.name != record.name for other in others):
        record = replace(record, title=f"{record.title} ({record.name})")
    _used[record.name] = record
    return record


def _name_from_title(title: str) -> str:
    return re.sub(r"\W+", "_", title.lower()).strip("_") or "method"


def _named_by_title(record: Method) -> Method:
    name = _name_from_title(record.title)
    if (built_in := _built_in(name)) and built_in.solve is not record.solve:
        raise InputError(f"A method is named after its title, and '{name}' is built in. Give yours a name=.")
    return replace(record, name=name)


def _by_name(name: str) -> Method:
    if record := _built_in(name) or _used.get(name):
        return record
    if name in _entry_points():
        return _remembered(_installed(name))
    raise InputError(f"{unknown('method', name, all_methods())} Your own method is a file that ends in .py.")


@cache
def _modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(methods.__path__)]


def _built_in(name: str) -> Method | None:
    module = import_module(f"{methods.__name__}.{name}") if name in _modules() else None
    record = getattr(module, "METHOD", None)
    return None if record is None else replace(record, name=name)


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}


def _installed(name: str) -> Method:
    entry = _entry_points()[name]
    try:
        loaded = entry.load()
    except Exception as error:
        raise InputError(f"The installed method '{name}' ({entry.value}) cannot be loaded: {error!r}") from error
    return _named(getattr(loaded, "METHOD", loaded), name, entry.value)


def _from_file(path: Path) -> Method:
    if not path.is_file():
        raise InputError(f"There is no method file '{path}'.")
    if _built_in(path.stem):
        raise InputError(f"A method takes its file's name, and '{path.stem}' is built in. Rename {path.name}.")
    return _run_file(path.resolve(), path.stem, path.stat().st_mtime_ns)


@cache
def _run_file(path: Path, name: str, modified: int) -> Method:
    """Run a file once, and again when it has been ``modified``."""
    try:
        names = runpy.run_path(str(path), run_name=f"deconbook_method_{name}")
    except Exception as error:
        raise InputError(f"{path.name} cannot be loaded. {type(error).__name__}: {error}") from error
    return _named(names.get("METHOD"), name, path.name)


def _named(record: object, name: str, source: str) -> Method:
    if not isinstance(record, Method):
        raise InputError(f"{source} must define METHOD = db.Method(title=..., solve=...).")
    return replace(record, name=name)
