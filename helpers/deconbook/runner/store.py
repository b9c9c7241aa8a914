"""Store chapters' outputs in their notebooks: ``python -m deconbook.runner.store NAME...``."""

import sys

import nbformat

from deconbook.runner.chapters import chapter_path
from deconbook.runner.execution import execute


def store_outputs(name: str) -> None:
    """Execute a chapter with its default parameters, and save it in place."""
    path = chapter_path(name)
    nbformat.write(execute(path, {}), path)


if __name__ == "__main__":
    for chapter in sys.argv[1:]:
        store_outputs(chapter)
