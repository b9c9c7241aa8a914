"""Cell-type deconvolution of bulk brain RNA-seq."""

from importlib import import_module
from typing import Any

# Names are imported on first use, so that ``deconbook --help`` need not load NumPy.
_MODULES = {
    "Bulk": "core.bulk",
    "Reference": "core.reference",
    "Estimate": "core.estimate",
    "InputError": "core.errors",
    "use_scheduler": "core.parallel",
    "read_bulk": "io.bulk",
    "read_reference": "studies.builtin",
    "find_markers": "markers.sets",
    "deconvolve": "methods.apply",
    "load_study": "studies.study",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'deconbook' has no attribute {name!r}")
    return getattr(import_module(f"deconbook.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
