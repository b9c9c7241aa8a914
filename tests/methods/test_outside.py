"""Methods from outside the package: objects, files and entry points."""

import os

import numpy as np
import pytest

import deconbook as db
from deconbook.methods import registry

SOURCE = """
import numpy as np
import deconbook as db

def solve(problem, *, first: float = 1.0):
    amounts = np.ones((len(problem.bulk.samples), len(problem.reference.cell_types)))
    amounts[:, 0] = first
    return db.Estimate(problem.table(amounts / amounts.sum(axis=1, keepdims=True)), "rna")

METHOD = db.Method(title="Flat guess", solve=solve)
"""


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    monkeypatch.setattr(registry, "_used", {})
    registry._entry_points.cache_clear()
    yield
    registry._entry_points.cache_clear()


def test_a_file_runs_under_its_own_name_and_is_read_again_when_it_changes(sim7, tmp_path):
    path = tmp_path / "flat.py"
    path.write_text(SOURCE)
    estimate = db.deconvolve(sim7.bulk, sim7.reference, method=str(path), first=4)
    assert estimate.method == "flat"
    np.testing.assert_allclose(estimate.proportions.iloc[:, 0], 0.4)
    path.write_text(SOURCE.replace("Flat guess", "Edited"))
    os.utime(path, (1, 1))
    assert registry.get_method(path).title == registry.get_method("flat").title == "Edited"
    assert "flat" not in registry.all_methods()


def test_an_installed_package_registers_a_method(sim7, tmp_path, monkeypatch):
    (tmp_path / "flat_package.py").write_text(SOURCE)
    metadata = tmp_path / "flat_package-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: flat-package\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[deconbook.methods]\nflat = flat_package:METHOD\nbroken = absent\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="'broken' .absent. cannot be loaded"):
        assert list(registry.all_methods())[-1] == "flat"
    np.testing.assert_allclose(db.deconvolve(sim7.bulk, sim7.reference, method="flat").proportions, 1 / 7)


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("music.py", SOURCE, "'music' is built in"),
        ("empty.py", "", "must define METHOD"),
        ("broken.py", "import no_such_module", "broken.py cannot be loaded. ModuleNotFoundError"),
        ("absent.py", None, "no method file"),
    ],
)
def test_a_bad_file_is_refused_in_plain_words(tmp_path, name, source, message):
    if source is not None:
        (tmp_path / name).write_text(source)
    with pytest.raises(db.InputError, match=message):
        registry.get_method(tmp_path / name)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda table: table, "must return an Estimate"),
        (lambda table: db.Estimate(table * 100, "rna"), "sum to one"),
        (lambda table: db.Estimate(table[::-1], "rna"), "a row for each sample"),
        (lambda table: db.Estimate(table.add_prefix("x"), "rna"), "a column for each cell type"),
        (lambda table: db.Estimate(table, "rna", lower=table.iloc[:, ::-1]), "bounds"),
        (lambda table: db.Estimate(table, "cells"), "needs rna_per_unit"),
        (lambda table: db.Estimate(table, "rna", lower=table), "both bounds"),
        (lambda table: db.Estimate(table, "rna", fit=table.reset_index()), "index its fit by sample"),
        (lambda table: db.Estimate(table, "rna", notes="One sentence."), "tuple of sentences"),
        (lambda table: db.Estimate(table, None), "share_of=None"),
    ],
)
def test_a_malformed_answer_is_refused(sim7, answer, message):
    method = db.Method(title="Mine", solve=lambda problem: answer(problem.table(np.full((12, 7), 1 / 7))))
    with pytest.raises((TypeError, ValueError), match=message):
        db.deconvolve(sim7.bulk, sim7.reference, method=method)


def test_an_object_cannot_pass_for_a_built_in_method():
    with pytest.raises(db.InputError, match="'music' is built in"):
        registry.get_method(db.Method(title="MuSiC", solve=print))
    assert registry.get_method(db.Method(title="MuSiC", name="my_music", solve=print)).name == "my_music"


@pytest.mark.parametrize("level", ["cells", "signature"])
def test_a_method_that_scales_its_inputs_in_place_changes_nothing_for_the_next(sim7, level):
    def careless(problem):
        for table in (problem.bulk.values, problem.reference.profiles):
            table.iloc[::2] *= 3
        return db.Estimate(problem.table(np.full((12, 7), 1 / 7)), "rna")

    reference = sim7.reference if level == "cells" else db.Reference.from_signature(sim7.reference.signature())
    before = db.deconvolve(sim7.bulk, reference).proportions
    db.deconvolve(sim7.bulk, reference, method=db.Method(title="Careless", solve=careless))
    assert db.deconvolve(sim7.bulk, reference).proportions.equals(before)


def test_copies_of_a_method_are_told_apart_in_print(tmp_path):
    sources = {"first": SOURCE, "second": SOURCE, "mine": SOURCE.replace("Flat guess", "MuSiC")}
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(source)
    for _ in range(2):
        titles = [registry.get_method(tmp_path / f"{name}.py").title for name in sources]
        assert titles == ["Flat guess", "Flat guess (second)", "MuSiC (mine)"]
