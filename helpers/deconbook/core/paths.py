"""Where the book's sources are, in a wheel or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

PROJECT = _PACKAGE / "_project" if (_PACKAGE / "_project").is_dir() else _PACKAGE.parents[1]
DATA = PROJECT / "data"
NOTEBOOKS = PROJECT / "notebooks"
