"""Rerun one chapter with other parameters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat

from deconbook.core.errors import unknown
from deconbook.core.outputs import staged
from deconbook.core.parameters import convert
from deconbook.plots.page import check
from deconbook.runner.execution import execute_chapter, without_skipped
from deconbook.runner.sources import default_parameters
from deconbook.runner.standalone import render


def typed_parameters(name: str, parameters: Mapping[str, str]) -> dict[str, Any]:
    """Convert text to the type of each parameter's default, and refuse a parameter that the chapter lacks."""
    defaults = default_parameters(name)
    for key in parameters:
        if key not in defaults:
            raise unknown(f"{name} parameter", key, defaults)
    typed = {key: convert(key, text, defaults[key]) for key, text in parameters.items()}
    check("seed", typed.get("seed", 0), low=0)
    return typed


def run_chapter(name: str, parameters: Mapping[str, str], out: Path) -> None:
    """Rerun a chapter with these parameters, and write ``NAME.ipynb`` and a self-contained ``NAME.html`` in ``out``."""
    typed = typed_parameters(name, parameters)
    with staged(out) as folder:
        notebook = without_skipped(execute_chapter(name, typed))
        nbformat.write(notebook, folder / f"{name}.ipynb")
        (folder / f"{name}.html").write_text(render(notebook), encoding="utf-8")
