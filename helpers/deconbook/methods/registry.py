"""Find the methods: each module of this package that defines ``METHOD``."""

import pkgutil
from importlib import import_module

from deconbook import methods
from deconbook.core.errors import unknown
from deconbook.methods.record import Method

DLPFC_METHODS = ("bisque", "music", "hspe", "dwls", "bayesprism", "cibersortx")
DEFAULT_METHODS = ("ballast", *DLPFC_METHODS)


def _modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(methods.__path__)]


def _record(name: str) -> Method | None:
    return getattr(import_module(f"{methods.__name__}.{name}"), "METHOD", None)


def all_methods() -> dict[str, Method]:
    """Give every method's record by name, the default ones first."""
    names = sorted(_modules(), key=lambda name: (*DEFAULT_METHODS, name).index(name))
    return {name: record for name in names if (record := _record(name))}


def get_method(name: str) -> Method:
    """Give one method's record, importing no other."""
    record = _record(name) if name in _modules() else None
    if record is None:
        raise unknown("method", name, all_methods())
    return record
