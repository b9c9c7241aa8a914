"""Store chapters' outputs in their notebooks: ``python -m deconbook.runner.store NAME...``."""

import sys

import nbformat

from deconbook.runner.chapters import chapter_path
from deconbook.runner.execution import execute, read_chapter


def store_outputs(name: str) -> None:
    """Execute a chapter with its default parameters, and save it in place."""
    nbformat.write(execute(read_chapter(name), {}), chapter_path(name))


if __name__ == "__main__":
    for chapter in sys.argv[1:]:
        store_outputs(chapter)
