"""The stored chapters: strict nbval where their data is at hand, and a run on the simulated study otherwise."""

import os
import re
import subprocess
import sys

import nbformat
import pytest

from deconbook.core.paths import PROJECT
from deconbook.runner.execution import execute, read_chapter
from deconbook.runner.presentation import GLUED, glued_outputs
from deconbook.runner.sources import absent_studies, chapter_names, chapter_path, default_parameters
from deconbook.runner.standalone import render

each_chapter = pytest.mark.parametrize("name", chapter_names())

MOVE_HSPE = """
import dataclasses
from deconbook.methods import hspe

def moved(problem):
    estimate = hspe.hspe(problem)
    values = 0.98 * estimate.values
    values.iloc[:, 0] += 0.02
    return dataclasses.replace(estimate, values=values)

hspe.METHOD = dataclasses.replace(hspe.METHOD, solve=moved)
"""


def nbval(path, folder, startup=""):
    """Run strict nbval in kernels that first execute the startup code."""
    (folder / "profile_default" / "startup").mkdir(parents=True)
    (folder / "profile_default" / "startup" / "first.py").write_text(startup)
    options = ["-p", "nbval.plugin", "-p", "no:cacheprovider", "--nbval", "--nbval-current-env", "-q", "--color=no"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "IPYTHONDIR": str(folder)}
    environment.pop("MPLBACKEND", None)
    command = [sys.executable, "-m", "pytest", *options, str(path)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=path.parent)


@each_chapter
def test_a_chapter_repeats_its_stored_outputs_or_runs_on_demo(name, tmp_path):
    if absent_studies(name):
        assert "simulated data" in render(execute(read_chapter(name), {"study": "demo"}))
    else:
        result = nbval(chapter_path(name), tmp_path)
        assert result.returncode == 0, result.stdout


def test_strict_nbval_fails_when_a_method_moves_by_two_points(tmp_path):
    path = tmp_path / "deconvolve.ipynb"
    nbformat.write(execute(read_chapter("deconvolve"), {"study": "demo", "methods": ["hspe"]}), path)
    assert nbval(path, tmp_path / "unchanged").returncode == 0
    changed = nbval(path, tmp_path / "changed", MOVE_HSPE)
    assert changed.returncode == 1
    assert "Cell outputs differ" in changed.stdout
    assert "caused an exception" not in changed.stdout


@each_chapter
def test_a_stored_chapter_is_complete_and_clean(name):
    notebook = read_chapter(name)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert "study" in default_parameters(name)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    assert all(output.metadata["image/png"]["alt"] for output in outputs if "image/png" in output.get("data", ()))
    pasted = GLUED.findall("\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown"))
    assert set(pasted) <= set(glued_outputs(notebook))
    assert not re.search(r"\{(glue|cite|doc|term)", render(notebook, code=False))


def test_the_contents_list_every_chapter():
    assert sorted(re.findall(r"notebooks/(\w+)", (PROJECT / "_toc.yml").read_text())) == chapter_names()
