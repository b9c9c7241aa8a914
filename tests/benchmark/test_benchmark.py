"""``db.benchmark``, from a study file to its files."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.pipeline.benchmark import estimate_folders


@pytest.fixture(scope="module")
def study(sim7, tmp_path_factory):
    """A study of 36 samples, with names that R would change."""
    folder = tmp_path_factory.mktemp("study")
    names = [f"17-{number:03}" for number in range(36)]
    pd.concat([sim7.bulk.values] * 3, axis=1).set_axis(names, axis=1).to_csv(folder / "bulk.tsv", sep="\t")
    pd.concat([sim7.table("truth")] * 3).set_axis(names).to_csv(folder / "truth.tsv", sep="\t")
    atlas = (sim7.folder / "reference.h5ad").as_posix()
    (folder / "mine.toml").write_text(f'bulk = "bulk.tsv"\ntruth = "truth.tsv"\nreference = "{atlas}"\n')
    return db.load_study(folder / "mine.toml")


def random_shares(problem):
    draws = np.random.default_rng(problem.seed).dirichlet(np.ones(7), len(problem.bulk.samples))
    return db.Estimate(problem.table(draws), "rna")


@pytest.mark.parametrize("first", ["pass", "import deconbook.benchmark.truth", "from deconbook.benchmark import truth"])
def test_the_name_is_a_function_and_a_package_whatever_is_imported_first(first):
    code = f"""{first}
import inspect, deconbook as db
assert callable(db.benchmark) and "study" in inspect.signature(db.benchmark).parameters
import deconbook.benchmark.cases as cases
assert db.benchmark.cases is cases and callable(db.benchmark)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_all_samples_are_scored_and_the_seed_reaches_the_methods(study):
    method = db.Method(title="Random", solve=random_shares)
    scores = db.benchmark([method], study=study, seed=3).set_index("method")
    estimate = db.deconvolve(study.bulk, study.reference, method=method, seed=3).proportions
    assert scores.loc["random", "rmse"] == pytest.approx(np.sqrt(((estimate - study.truth) ** 2).mean(axis=None)))
    assert list(scores.index) == ["random", "equal shares", "true mean"]
    assert (scores["samples"] == 36).all() and (scores["data"] == "real").all()


def test_without_downloads_the_demo_is_scored(monkeypatch, tmp_path):
    monkeypatch.setenv("DECONBOOK_DATA", str(tmp_path))
    scores = db.benchmark("dtangle")
    assert "demo" in set(scores["case"]) and set(scores["data"]) == {"simulated"}
    assert not any(tmp_path.iterdir())


def test_a_method_that_crashes_is_reported_as_text_and_loses_no_other(study, tmp_path):
    def crash(problem):
        raise RuntimeError("<script>alert(1)</script>")

    scores = db.benchmark(["dtangle", db.Method(title="Crash", solve=crash)], study=study, out=tmp_path)
    written = pd.read_csv(tmp_path / "scores.tsv", sep="\t")
    assert list(written.columns[:4]) == ["case", "method", "rmse", "within"]
    assert list(written["method"]) == ["dtangle", "equal shares", "true mean"]
    assert scores.attrs["failed"][0].startswith("crash failed on 'mine'")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;alert(1)" in page and "Real bulk, 1 case" in page


def test_exported_cases_give_another_program_the_same_score(study, tmp_path):
    db.benchmark("dtangle", study=study, export=tmp_path / "cases")
    folder = tmp_path / "cases" / "mine"
    bulk = db.read_bulk(folder / "bulk.tsv.gz")
    cells = db.read_reference(folder / "cells", labels=folder / "cells" / "labels.tsv")
    np.testing.assert_allclose(db.read_reference(folder / "signature.tsv.gz").signature(), cells.signature())
    theirs = db.deconvolve(bulk, cells, method="dtangle").proportions
    forms = {
        "plain": theirs.to_csv(sep="\t"),
        "percent": (100 * theirs).assign(RMSE=0.5).to_csv(sep="\t"),
        "from_r": theirs.rename(index=lambda name: "X" + name.replace("-", ".")).T.to_csv(sep="\t", index_label=False),
    }
    for name, text in forms.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.tsv").write_text(text)
    scores = db.benchmark("dtangle", study=study, estimates={name: tmp_path / name for name in forms})
    np.testing.assert_allclose(scores["rmse"][1:4], scores["rmse"][0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.iloc[1:], "has no sample '17-000'"),
        (lambda table: table.iloc[:, 1:], "has no cell type 'Astro'"),
        (lambda table: table.assign(Astro=-0.2), "negative share"),
        (lambda table: table.mask(table > 0.3), "missing or negative"),
    ],
)
def test_a_table_that_does_not_fit_its_case_is_refused(study, tmp_path, change, message):
    change(study.truth).to_csv(tmp_path / "mine.csv")
    with pytest.raises(db.InputError, match=message):
        db.benchmark("dtangle", study=study, estimates={"theirs": tmp_path})


def test_bad_requests_are_refused_before_any_work(study, tmp_path):
    with pytest.raises(db.InputError, match="cannot be ranked"):
        db.benchmark(["xcell"], study=study)
    with pytest.raises(db.InputError, match="Two entrants are called 'dtangle'"):
        db.benchmark(["dtangle"], study=study, estimates={"dtangle": tmp_path})
    with pytest.raises(db.InputError, match="no table named after a case, such as mine.tsv"):
        db.benchmark(["dtangle"], study=study, estimates={"theirs": tmp_path})
    with pytest.raises(db.InputError, match="NAME=DIR"):
        estimate_folders(["theirs"])
