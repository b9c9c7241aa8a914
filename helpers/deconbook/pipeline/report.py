"""The report of a run: the chapter ``deconvolve``, executed on a finished analysis."""

import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from deconbook.pipeline.analysis import Analysis
from deconbook.runner.execution import execute, read_chapter
from deconbook.runner.standalone import render

_LOAD = """
import pathlib, pickle
from deconbook.plots.style import use_style

use_style()
analysis = pickle.loads(pathlib.Path({path!r}).read_bytes())
"""


def write_report(analysis: Analysis, path: Path) -> None:
    """Write one self-contained HTML file. The chapter's cells tagged ``study`` give way to this analysis."""
    notebook = read_chapter("deconvolve")
    with TemporaryDirectory() as folder:
        handed = Path(folder) / "analysis.pickle"
        handed.write_bytes(pickle.dumps(analysis))
        title, *cells = (cell for cell in notebook.cells if "study" not in cell.metadata.get("tags", ()))
        notebook.cells = [title, nbformat.v4.new_code_cell(_LOAD.format(path=str(handed))), *cells]
        path.write_text(render(execute(notebook, {}), code=False), encoding="utf-8")
