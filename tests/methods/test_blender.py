import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.methods import blender


def test_matches_the_original(beside_data):
    names = "input_cpm.tsv.gz", "publication_indices.tsv", "cell_type_indices.tsv"
    cpm, lists, types = (pd.read_csv(beside_data("parity") / "blender" / name, sep="\t", index_col=0) for name in names)
    estimate = db.deconvolve(db.read_bulk(cpm), method="blender")
    np.testing.assert_allclose(estimate.details["lists"][lists.index], lists.T, rtol=0, atol=1e-6)
    np.testing.assert_allclose(estimate.scores[types.index], types.T, rtol=0, atol=1e-6)


@pytest.fixture
def counts(monkeypatch):
    rows = [("GFAP", "Astro", "a"), ("AQP4", "Astro", "a"), ("SOX9", "Astro", "b"), ("MBP", "Oligo", "c")]
    monkeypatch.setattr(blender, "_marker_lists", lambda _: pd.DataFrame(rows, columns=["gene", "cell_type", "list"]))
    values = [[10, 20, 30], [30, 20, 10], [1, 2, 3], [59, 58, 57]]
    return pd.DataFrame(values, ["GFAP", "AQP4", "SOX9", "ACTB"], list("xyz"), float)


def test_lists_weigh_equally_whatever_the_depth(counts):
    estimate = db.deconvolve(db.Bulk(counts * [7, 1, 3]), method="blender")
    np.testing.assert_allclose(estimate.scores, [[-0.5], [0], [0.5]], atol=1e-12)
    assert "no score for 'Oligo'" in estimate.notes[1]


def test_reads_ensembl_ids(counts):
    ids = ["ENSG00000131095", "ENSG00000171885", "ENSG00000125398", "ENSG00000075624"]
    scores = db.deconvolve(db.Bulk(counts.set_axis(ids)), method="blender").scores
    np.testing.assert_allclose(scores, [[-0.5], [0], [0.5]], atol=1e-12)


def test_refuses_a_bulk_without_markers(counts):
    with pytest.raises(db.InputError, match="None of BrainInABlender's human markers"):
        db.deconvolve(db.Bulk(counts.set_axis(list("abcd"))), method="blender")
