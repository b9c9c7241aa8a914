"""What `db` holds, and the forms of input that it takes."""

import ast
import doctest
import inspect
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import deconbook as db


@pytest.fixture(scope="module")
def expected(sim7):
    return db.deconvolve(sim7.bulk, sim7.reference, method="dtangle").proportions


def test_the_type_checker_sees_the_names_that_python_does():
    nodes = ast.walk(ast.parse(Path(db.__file__).read_text("utf-8")))
    typed = {name.asname for node in nodes if isinstance(node, ast.ImportFrom) for name in node.names if name.asname}
    assert typed == set(db.__all__)
    assert all(callable(getattr(db, name)) for name in typed)


def test_importing_the_package_loads_no_numerical_library():
    code = "import sys, deconbook.cli; deconbook.cli.build_parser(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_examples_in_docstrings_run():
    documented = [db, *(inspect.unwrap(getattr(db, name)) for name in db.__all__)]
    examples = [
        doctest.DocTestParser().get_doctest(item.__doc__, {"db": db}, item.__name__, None, None) for item in documented
    ]
    results = [doctest.DocTestRunner().run(example) for example in examples]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


@pytest.mark.parametrize("form", ["path", "text", "memory", "backed", "lazy"])
def test_an_atlas_gives_one_answer_in_every_form(sim7, expected, form):
    path = sim7.folder / "reference.h5ad"
    opened = {
        "path": Path,
        "text": str,
        "memory": ad.read_h5ad,
        "backed": lambda path: ad.read_h5ad(path, backed="r"),
        "lazy": ad.experimental.read_lazy,
    }
    atlas = opened[form](path)
    assert_frame_equal(db.find_markers(atlas), db.find_markers(sim7.reference))
    estimate = db.deconvolve(sim7.folder / "bulk.tsv.gz", atlas, method="dtangle")
    assert_frame_equal(estimate.proportions, expected)
    assert any("genes are in both" in note for note in estimate.notes)


def test_an_atlas_s_own_column_can_be_named(sim7, expected):
    atlas = ad.read_h5ad(sim7.folder / "reference.h5ad")
    atlas.obs = atlas.obs.rename(columns={"cell_type": "mine"})
    assert_frame_equal(db.deconvolve(sim7.bulk.values, atlas, method="dtangle", cell_type="mine").proportions, expected)


def test_an_anndata_comes_back_with_its_obs_and_the_bounds(sim7, tmp_path):
    counts = sim7.bulk.values.T
    obs = pd.DataFrame({"age": np.arange(len(counts))}, counts.index.rename(None))
    estimate = db.deconvolve(ad.AnnData(counts.to_numpy(), obs, counts.T[[]]), sim7.reference)
    estimate.to_anndata().write_h5ad(tmp_path / "result.h5ad")
    result = ad.read_h5ad(tmp_path / "result.h5ad")
    assert result.obs["age"].to_dict() == obs["age"].to_dict()
    assert list(result.var_names) == list(sim7.reference.cell_types)
    np.testing.assert_array_equal(result.X, estimate.proportions)
    np.testing.assert_array_equal(result.layers["lower"], estimate.lower)
    np.testing.assert_array_equal(result.layers["upper"], estimate.upper)
    assert result.uns["fraction_of"] == "rna"


def test_obs_may_have_a_column_called_sample(sim7, tmp_path):
    counts = sim7.bulk.values.T
    obs = pd.DataFrame({"sample": "one block"}, counts.index.rename(None))
    estimate = db.deconvolve(ad.AnnData(counts.to_numpy(), obs, counts.T[[]]), sim7.reference)
    estimate.to_anndata().write_h5ad(tmp_path / "result.h5ad")
    assert ad.read_h5ad(tmp_path / "result.h5ad").obs["sample"].to_dict() == obs["sample"].to_dict()


def test_an_option_may_be_a_numpy_number(sim7):
    def run(gamma):
        return db.deconvolve(sim7.bulk, sim7.reference, method="dtangle", gamma=gamma).proportions

    assert_frame_equal(run(np.float32(1)), run(1.0))
    assert_frame_equal(run(np.int64(1)), run(1.0))


def test_markers_can_be_a_dictionary_or_a_list(sim7):
    def run(markers):
        return db.deconvolve(sim7.bulk, sim7.reference, method="dtangle", markers=markers).proportions

    table = db.find_markers(sim7.reference)
    assert_frame_equal(run(table.groupby("cell_type")["gene"].agg(list).to_dict()), run(table))
    assert_frame_equal(run(table.groupby("cell_type")["gene"].agg(list)), run(table))
    highest = sim7.reference.signature().idxmax(axis=1)
    used_whole = run(table.assign(cell_type=table["gene"].map(highest)))
    for genes in (list(table["gene"]), set(table["gene"]), table["gene"], table["gene"].to_numpy()):
        assert_frame_equal(run(genes), used_whole)
    with pytest.raises(db.InputError, match="name the cell type 'Glia'"):
        run({"Glia": table["gene"]})


def test_a_reader_s_option_is_pointed_to_the_reader(sim7):
    with pytest.raises(db.InputError, match="give it to read_bulk"):
        db.deconvolve(sim7.bulk, sim7.reference, units="tpm")


def test_bounds_are_converted_with_the_shares():
    rna = pd.DataFrame({"large": [0.8], "small": [0.2]})
    estimate = db.Estimate(rna, "rna", lower=rna - 0.1, upper=rna + 0.1)
    cells = estimate.as_cells(pd.Series({"large": 4.0, "small": 1.0}))
    np.testing.assert_allclose(cells.proportions, [[0.5, 0.5]])
    # RNA shares of 0.7 and 0.3 are 0.7 / 4 large cells to 0.3 small ones; 0.9 and 0.1 are 0.9 / 4 to 0.1.
    np.testing.assert_allclose(cells.lower, [[7 / 19, 4 / 13]])
    np.testing.assert_allclose(cells.upper, [[9 / 13, 12 / 19]])
    np.testing.assert_allclose(cells.as_rna().lower, estimate.lower)
    assert replace(estimate, lower=None).as_cells(pd.Series({"large": 4.0, "small": 1.0})).lower is None


@pytest.mark.parametrize("name", db.__all__)
def test_signatures_can_be_inspected(name):
    found = getattr(db, name)
    members = list(vars(found).values()) if isinstance(found, type) else [found]
    for function in filter(inspect.isfunction, members):
        assert inspect.signature(function).parameters or function.__name__.startswith("_")
