"""The chapters and their parameters, and the rerun of one of them."""

import ast
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deconbook.core.errors import unknown
from deconbook.core.parameters import convert
from deconbook.core.paths import NOTEBOOKS


def chapter_names() -> list[str]:
    """Give the name of every chapter."""
    return sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))


def chapter_path(name: str) -> Path:
    """Give a chapter's notebook."""
    if name not in chapter_names():
        raise unknown("chapter", name, chapter_names())
    return NOTEBOOKS / f"{name}.ipynb"


def default_parameters(name: str) -> dict[str, Any]:
    """Read the assignments in a chapter's ``parameters`` cell, which must be of plain values."""
    cells = json.loads(chapter_path(name).read_bytes())["cells"]
    source = "".join("".join(cell["source"]) for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
    assignments = (line for line in ast.parse(source).body if isinstance(line, ast.Assign))
    return {ast.unparse(line.targets[0]): ast.literal_eval(line.value) for line in assignments}


def chapter_parameters() -> dict[str, dict[str, Any]]:
    """Give each chapter's parameters and their defaults."""
    return {name: default_parameters(name) for name in chapter_names()}


def typed_parameters(name: str, parameters: Mapping[str, str]) -> dict[str, Any]:
    """Convert text to the type of each parameter's default, and refuse a parameter that the chapter lacks."""
    defaults = default_parameters(name)
    for key in parameters:
        if key not in defaults:
            raise unknown(f"{name} parameter", key, defaults)
    return {key: convert(key, text, defaults[key]) for key, text in parameters.items()}


def run_chapter(name: str, parameters: Mapping[str, str], out: Path) -> None:
    """Rerun a chapter with these parameters, and write ``NAME.ipynb`` and a self-contained ``NAME.html`` in ``out``."""
    import nbformat

    from deconbook.core.outputs import staged
    from deconbook.runner.execution import execute, read_chapter
    from deconbook.runner.standalone import render

    typed = typed_parameters(name, parameters)
    with staged(out) as folder:
        notebook = execute(read_chapter(name), typed)
        nbformat.write(notebook, folder / f"{name}.ipynb")
        (folder / f"{name}.html").write_text(render(notebook), encoding="utf-8")
