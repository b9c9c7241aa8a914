"""The stored chapters: strict nbval where their data is at hand, and their stored numbers on demo otherwise."""

import os
import re
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from deconbook.core.paths import PROJECT
from deconbook.runner.execution import execute, execute_chapter, read_chapter, without_skipped
from deconbook.runner.prose import tags
from deconbook.runner.sources import absent_studies, chapter_names, chapter_path, default_parameters
from deconbook.runner.standalone import render
from deconbook.runner.store import demo_path, printed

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
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "IPYTHONDIR": str(folder)}
    environment.pop("MPLBACKEND", None)
    command = [sys.executable, "-m", "pytest", *options, str(path)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, cwd=path.parent)


def visible_cells(name):
    cells = without_skipped(read_chapter(name)).cells
    return [cell for cell in cells if cell.cell_type == "code" and not {"hide-input", "prose"} & set(tags(cell))]


@each_chapter
def test_a_chapter_repeats_its_stored_numbers(name, tmp_path, monkeypatch):
    if absent_studies(name):
        monkeypatch.setenv("DECONBOOK_DATA", str(tmp_path))
        assert printed(execute_chapter(name, {"study": "demo"})) == demo_path(name).read_text(encoding="utf-8")
    else:
        result = nbval(chapter_path(name), tmp_path)
        assert result.returncode == 0, result.stdout


def test_strict_nbval_fails_when_a_method_moves_by_two_points(tmp_path):
    code = """
import deconbook as db
from deconbook.plots.display import glue

study = db.load_study("demo")
glue(share=db.deconvolve(study.bulk, study.reference, method="hspe").proportions.mean().iloc[0])
"""
    path = tmp_path / "guard.ipynb"
    nbformat.write(execute(new_notebook(cells=[new_code_cell(code)]), {}), path)
    assert nbval(path, tmp_path / "unchanged").returncode == 0
    changed = nbval(path, tmp_path / "changed", MOVE_HSPE)
    assert changed.returncode == 1
    assert "Cell outputs differ" in changed.stdout
    assert "caused an exception" not in changed.stdout


@each_chapter
def test_a_stored_chapter_is_complete_and_clean(name, tmp_path, monkeypatch):
    notebook = read_chapter(name)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert "study" in default_parameters(name)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    assert all(output.metadata["image/png"]["alt"] for output in outputs if "image/png" in output.get("data", ()))
    page = render(notebook)
    prose = re.sub(r"<pre.*?</pre>|<style>.*?</style>", "", page, flags=re.DOTALL)
    assert not re.search(r"\{(glue|cite|doc|term|ref|\{)", prose)
    assert "Takeaways" in prose and re.search("(Real|Simulated) data: ", prose)
    assert f"deconbook chapter {name} -p" in page

    monkeypatch.setenv("DECONBOOK_DATA", str(tmp_path))
    if absent_studies(name):
        assert len(re.findall(r"\d\.\d", demo_path(name).read_text(encoding="utf-8"))) >= 10


@each_chapter
def test_visible_cells_use_only_names_that_visible_cells_above_them_define(name):
    code = "\n".join(cell.source for cell in visible_cells(name))
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select", "F821", "-"]
    result = subprocess.run(command, input=code, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout
    assert len(visible_cells(name)) >= 4


@pytest.mark.skipif("DECONBOOK_SLOW_TESTS" not in os.environ, reason="set DECONBOOK_SLOW_TESTS=1")
@each_chapter
def test_visible_cells_alone_run_in_a_fresh_notebook(name):
    parameters = {"study": "demo"} if absent_studies(name) else {}
    cells = visible_cells(name)
    if parameters:
        skipped = [cell.source for cell in execute_chapter(name, parameters).cells if "skipped" in cell.metadata]
        cells = [cell for cell in cells if cell.source not in skipped]
    ran = execute(new_notebook(cells=cells), parameters)
    assert not [cell.source for cell in ran.cells if "skipped" in cell.metadata]


def test_the_contents_list_every_chapter():
    assert sorted(re.findall(r"notebooks/(\w+)", (PROJECT / "_toc.yml").read_text())) == chapter_names()
