"""Store chapters' outputs: ``python -m deconbook.runner.store NAME...``."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import nbformat
from nbformat import NotebookNode

from deconbook.runner.execution import execute_chapter
from deconbook.runner.sources import absent_studies, chapter_path


def demo_path(name: str) -> Path:
    """Give the file that holds what a chapter prints on the study ``demo``, which a clone with no downloads checks."""
    return chapter_path(name).parent / "demo" / f"{name}.txt"


def printed(notebook: NotebookNode) -> str:
    """Give a notebook's glued values, tables and other text outputs, and the reason for each skip."""
    lines = []
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            name = output.get("metadata", {}).get("scrapbook", {}).get("name")
            texts = [text for kind, text in output.get("data", {}).items() if kind.endswith("text/plain")]
            lines += [f"{name} = {text}" if name else text for text in texts or [output.get("text", "")]]
    lines += dict.fromkeys(cell.metadata.get("skipped", "") for cell in notebook.cells)
    return "".join(f"{line.rstrip()}\n" for line in lines if line)


def store_outputs(name: str) -> None:
    """Execute a chapter and save it in place. If it needs downloads, also save what it prints without them."""
    nbformat.write(execute_chapter(name, {}), chapter_path(name))
    with TemporaryDirectory() as empty, patch.dict(os.environ, DECONBOOK_DATA=empty):
        if absent_studies(name):
            demo_path(name).parent.mkdir(exist_ok=True)
            demo_path(name).write_text(printed(execute_chapter(name, {"study": "demo"})), encoding="utf-8")
        else:
            demo_path(name).unlink(missing_ok=True)


if __name__ == "__main__":
    for chapter in sys.argv[1:]:
        store_outputs(chapter)
