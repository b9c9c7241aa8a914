import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.io.genes import annotate


@pytest.fixture
def original(beside_data):
    folder = beside_data("parity") / "xcell"
    return lambda name: pd.read_csv(folder / name, sep="\t", index_col=0)


def test_matches_the_original(original):
    estimate = db.deconvolve(db.read_bulk(original("input_counts.tsv.gz")), method="xcell")
    stages = estimate.details["raw"], estimate.details["calibrated"], estimate.scores
    for found, name in zip(stages, ["raw_scores", "transformed_scores", "scores"], strict=True):
        expected = original(f"{name}.tsv")[:64].T
        np.testing.assert_allclose(found[expected.columns], expected, rtol=0, atol=1e-6)


def test_ensembl_ids_give_the_scores_of_symbols(original):
    counts = original("input_counts.tsv.gz")
    genes = annotate(counts.index).set_axis(counts.index).dropna(subset="ensembl")
    genes = genes[genes["symbol"] == genes.index].drop_duplicates("ensembl")
    counts = counts.loc[genes.index]
    by_symbol, by_id = (db.deconvolve(db.Bulk(t), method="xcell") for t in (counts, counts.set_axis(genes["ensembl"])))
    np.testing.assert_allclose(by_id.scores, by_symbol.scores, atol=0.01)


def test_refuses_too_few_genes(original):
    with pytest.raises(db.InputError, match="xCell needs 5,000"):
        db.deconvolve(db.Bulk(original("input_counts.tsv.gz")[:3000]), method="xcell")
