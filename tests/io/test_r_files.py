"""Objects saved by R give what R wrote as plain tables. The fixtures come from r_objects/make_fixtures.R."""

import gzip
import shutil
from compression import zstd

import numpy as np
import pandas as pd
import pytest

from deconbook.core.errors import ChoiceError, InputError
from deconbook.io.bulk import read_bulk
from deconbook.io.r_experiments import read_experiment
from deconbook.io.r_objects import read_r
from deconbook.io.reference import read_reference


@pytest.fixture
def folder(fixtures):
    return fixtures / "r_objects"


@pytest.mark.parametrize(
    "name",
    ["bulk.txt", "se.rds", "rse.rda", "eset.rds", "dgelist.rds", "frame.rds", "simple_list.rds", "bulk_and_ages.rda"],
)
def test_bulk(name, folder, assert_same):
    assert_same(read_bulk(folder / name).values, pd.read_csv(folder / "bulk.txt", sep="\t"))


@pytest.mark.parametrize(
    "name", ["sce.rds", "hdf5_sce", "hdf5_sce/se.rds", "seurat4.rds", "seurat5.rds", "seurat5_split.rds", "counts.csv"]
)
def test_single_cells(name, folder, assert_same):
    counts = pd.read_csv(folder / "counts.csv", index_col=0).T
    if "split" in name:
        counts.iloc[12:, 1] = 0
    reference = read_reference(folder / name, labels=folder / "cells.csv" if name == "counts.csv" else None)
    assert_same(pd.DataFrame(reference.cells.matrix().toarray(), reference.labels.index, reference.genes), counts[:23])
    assert reference.labels["cell_type"].tolist() == (["Astro", "Exc L2/3", "Célula"] * 8)[:23]
    assert reference.labels["donor"].tolist() == ["007"] * 12 + ["NA"] * 11


def test_annotation_of_rows_and_columns(folder):
    experiment = read_experiment(folder / "rse.rda")
    np.testing.assert_array_equal(experiment.observations["age"], [30, np.nan, 50])
    assert experiment.assays["counts"].genes.loc["MBP"].to_dict() == {"Length": 1300, "Symbol": "MBP"}
    assert read_bulk(folder / "dgelist.rds").gene_lengths["MBP"] == 1300
    assert "Took 'rpkm'" in read_bulk(folder / "rse.rda", units="rpkm").notes[0]


def test_several_objects(folder):
    objects = read_r(folder / "several.RData")
    assert objects["cycle"]["self"] is objects["cycle"]
    assert objects["cycle"]["size"]["Astro"] == 1.5
    with pytest.raises(InputError, match="'bulk', 'other'"):
        read_bulk(folder / "several.RData")
    assert (read_bulk(folder / "several.RData", layer="other").values == objects["bulk"] + 1).all(axis=None)


def test_hdf5_counts_left_behind(folder, tmp_path):
    with pytest.raises(InputError, match="assays.h5, which must be in the same folder"):
        read_reference(shutil.copy(folder / "hdf5_sce" / "se.rds", tmp_path))


def test_an_experiment_from_older_bioconductor(downloaded):
    assert read_bulk(downloaded("DaMiRseq/data/SE.rda")).values.shape == (21363, 40)


def test_single_cells_from_older_bioconductor(downloaded):
    assert read_experiment(downloaded("sce.test.rda")).assays["counts"].values.shape == (500, 1000)


def test_automatic_names_count_from_one(folder):
    bulk = read_bulk(folder / "numbered.rds")
    assert bulk.samples.tolist() == ["1", "2", "3"]
    np.testing.assert_array_equal(bulk.values, read_bulk(folder / "bulk.txt").values)


def test_a_missing_number_made_into_text_stays_missing(folder):
    donors = read_r(folder / "missing.rds")["missing"]["donor"]
    assert donors.iloc[0] == "1"
    assert pd.isna(donors.iloc[1])


def test_matrices_of_different_samples_are_never_chosen_among(folder):
    with pytest.raises(ChoiceError) as error:
        read_bulk(folder / "cells_and_bulk.rda")
    assert (error.value.option, error.value.choices) == ("--bulk-layer", ("cells", "tpm"))
    assert read_bulk(folder / "cells_and_bulk.rda", layer="tpm").units == "tpm"


def test_tximport_gives_its_counts_or_its_tpm(folder, assert_same):
    counts = read_bulk(folder / "tximport.rds")
    assert counts.units == "counts"
    assert_same(counts.values, read_bulk(folder / "bulk.txt").values + 0.25)
    for options in ({"layer": "abundance"}, {"units": "tpm"}):
        tpm = read_bulk(folder / "tximport.rds", **options)
        assert tpm.units == "tpm"
        np.testing.assert_allclose(tpm.totals, 1e6)


def test_forms_that_only_r_reads(folder):
    with pytest.raises(InputError, match="UpdateSeuratObject"):
        read_reference(folder / "seurat2.rds")


def test_zstd(folder, saved, assert_same):
    packed = zstd.compress(gzip.decompress((folder / "frame.rds").read_bytes()))
    assert_same(read_bulk(saved(packed, "a.rds")).values, read_bulk(folder / "frame.rds").values)
    with pytest.raises(InputError, match="b.rds cannot be read"):
        read_bulk(saved(packed[:4] + packed[9:], "b.rds"))


def test_a_workspaces_results_and_models_are_not_expression(counts, monkeypatch, assert_same):
    results = pd.DataFrame({"logFC": np.linspace(-2, 2, 16), "p": 0.5}, counts.index)
    workspace = {"counts": counts, "results": results, "fit": {"call": None, "model": counts.iloc[:, :2]}}
    monkeypatch.setattr("deconbook.io.r_experiments.read_r", lambda path: workspace)
    assert_same(read_bulk(read_experiment("work.RData")).values, counts)
