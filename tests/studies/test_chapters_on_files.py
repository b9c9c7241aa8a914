"""Every chapter on study files. That is minutes of work, so it runs only where DECONBOOK_SLOW_TESTS is set."""

import os
import shutil

import pytest

from deconbook.runner.execution import execute_chapter
from deconbook.runner.sources import chapter_names
from deconbook.runner.standalone import render

pytestmark = pytest.mark.skipif("DECONBOOK_SLOW_TESTS" not in os.environ, reason="set DECONBOOK_SLOW_TESTS=1")

# What most users have: a bulk table and an atlas, here with other gene ids and other names for the cell types.
LEAST = """
simulated = true
bulk = "bulk.tsv.gz"
[reference]
file = "reference.h5ad"
"""


@pytest.fixture(scope="module")
def studies(small_studies, fixtures):
    for name in ("bulk.tsv.gz", "reference.h5ad"):
        shutil.copy(fixtures / "sim7" / name, small_studies)
    (small_studies / "least.toml").write_text(LEAST)
    return small_studies


@pytest.mark.parametrize("study", ["dlpfc", "least", "gtex", "asd"])
@pytest.mark.parametrize("name", chapter_names())
def test_a_chapter_runs_on_a_study_file(name, study, studies):
    notebook = execute_chapter(name, {"study": str(studies / f"{study}.toml")})
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    page = render(notebook)
    assert "simulated data" in page or "this chapter is skipped" in page
    if study == "dlpfc" and name not in ("gtex",):
        assert any("image/png" in output.get("data", ()) for output in outputs)
