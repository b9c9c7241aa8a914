"""Find the chapters' notebooks, and read their parameters."""

import ast
import json
from pathlib import Path
from typing import Any

from deconbook.core.errors import unknown
from deconbook.core.paths import NOTEBOOKS
from deconbook.studies.study import load_study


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


def absent_studies(name: str) -> list[str]:
    """Name the studies that a chapter's stored run uses and whose files are not here."""
    studies = {value for key, value in default_parameters(name).items() if key == "study" or key.endswith("_study")}
    return sorted(study for study in studies if study and not load_study(study).at_hand())
