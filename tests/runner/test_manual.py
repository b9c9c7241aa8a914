"""The manual's examples, run in a folder of simulated files that have the names which it uses."""

import re
import shlex
import shutil

import anndata
import pandas as pd
import pytest

import deconbook as db
from deconbook.cli import build_parser, main
from deconbook.core.paths import PROJECT
from deconbook.studies import builtin

PAGES = {path.name: path.read_text("utf-8") for path in [PROJECT / "README.md", *sorted(PROJECT.glob("book/*.md"))]}
# Its example starts jobs on a cluster.
NOT_RUN = "performance.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("deconbook ")]


@pytest.fixture(scope="module")
def demo():
    return db.load_study("demo")


@pytest.fixture(scope="module")
def files(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    cohort = demo.cohorts["case-control"]
    samples = cohort.samples.groupby("diagnosis").head(16)
    samples = samples.assign(subject=samples.index, batch=["first", "second"] * 16)
    cohort.bulk.values[samples.index].to_csv(folder / "counts.tsv", sep="\t")
    samples.to_csv(folder / "samples.tsv", sep="\t")
    samples.to_csv(folder / "samples.csv")
    cohort.truth.loc[samples.index].to_csv(folder / "truth.tsv", sep="\t")
    cohort.cell_truth.loc[samples.index[::4]].to_csv(folder / "measured.tsv", sep="\t")
    cohort.cell_truth.loc[samples.index[::4]].to_csv(folder / "measured.csv")
    cells = demo.reference.cell_labels[["cell_type", "donor"]].rename(index=str)
    cells = cells.assign(broad_type=cells["cell_type"], subject=cells["donor"])
    atlas = anndata.AnnData(demo.reference.cells.matrix(), cells, pd.DataFrame(index=demo.reference.genes))
    atlas.write_h5ad(folder / "atlas.h5ad")
    return folder


@pytest.fixture
def workspace(files, demo, tmp_path, monkeypatch):
    """Enter a copy of the files. Nothing is downloaded: a built-in reference is the simulated one."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("DECONBOOK_DATA", str(tmp_path / "no-downloads"))
    monkeypatch.setattr(builtin, "_built_in", lambda _: db.read_reference(demo.reference.signature()))
    shutil.copy("counts.tsv", "counts.txt")
    return tmp_path / "work"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page != NOT_RUN])
def test_a_page_s_python_runs_in_order(page, workspace):
    names = {}
    for block in blocks(page, "python"):
        # Only R can write an atlas as .rds; tests/io reads those that it wrote.
        exec(compile(block.replace("atlas.rds", "atlas.h5ad"), page, "exec"), names)
    for estimate in [value for value in names.values() if isinstance(value, db.Estimate) and value.fraction_of]:
        assert estimate.proportions.notna().all(axis=None)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_a_page_s_commands_are_understood(page):
    for command in commands(page):
        assert build_parser().parse_args(command).command == command[0]


def test_the_example_method_runs_and_is_ranked(workspace):
    (workspace / "plain.py").write_text(blocks("extending.md", "python")[0], "utf-8")
    (workspace / "my_study.toml").write_text(blocks("extending.md", "toml")[1])
    for command in commands("extending.md"):
        if "plain.py" in command:
            assert main(command) == 0
    estimated = pd.read_csv("out/plain.tsv", sep="\t", index_col=0)
    assert estimated.stack().corr(pd.read_csv("truth.tsv", sep="\t", index_col=0).stack()) > 0.9
    assert {"plain", "ballast"} <= set(pd.read_csv("scores/scores.tsv", sep="\t")["method"])
    own = pd.read_csv("my_scores/scores.tsv", sep="\t", index_col="method")
    assert own.loc["plain", "samples"] == 32
    assert own.loc["plain", "rmse"] < own.loc["equal shares", "rmse"]
