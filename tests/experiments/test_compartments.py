import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.scoring import BASELINE
from deconbook.experiments.compartments import (
    compartment_genes,
    filter_trial,
    paired_cohort,
    without_compartment_genes,
)


@pytest.fixture(scope="module")
def pairs():
    """Six very different tissues, whose nuclei hold four times more of 20 genes and four times less of 20."""
    generator = np.random.default_rng(0)
    means, folds = generator.lognormal(7, 1, (400, 6)), np.repeat([4, 0.25, 1], [20, 20, 360])[:, None]
    tables = (
        pd.DataFrame(generator.poisson(side)).rename(index=str, columns=str) for side in (3 * folds * means, means)
    )
    return tuple(map(db.Bulk, tables))


def test_finds_the_planted_genes_by_pairing_names(pairs):
    nuclear, whole = pairs
    found = compartment_genes(nuclear.on_samples(nuclear.samples[::-1]), whole)
    assert list(found["compartment"]) == ["nucleus"] * 20 + ["cytoplasm"] * 20 + ["neither"] * 360


def test_the_filter_keeps_untested_genes(pairs):
    reference = db.Reference.from_signature(pd.DataFrame(1.0, ["0", "25", "100", "untested"], ["A", "B"]))
    assert list(without_compartment_genes(reference, compartment_genes(*pairs)).genes) == ["100", "untested"]


def test_refuses_too_few_pairs_and_unlike_units(pairs):
    nuclear, whole = pairs
    with pytest.raises(db.InputError, match="three pairs"):
        compartment_genes(nuclear.on_samples(["0", "1"]), whole)
    with pytest.raises(db.InputError, match="gene length"):
        compartment_genes(nuclear, db.Bulk(whole.values, "tpm"))


def test_filtering_removes_simulated_nuclear_bias():
    _, scores = filter_trial(paired_cohort(db.load_study("demo")), ["deconrnaseq"])
    assert list(scores.index.unique("genes")) == ["all", "filtered", BASELINE]
    assert scores.loc[("filtered", "deconrnaseq"), "rmse"] < scores.loc[("all", "deconrnaseq"), "rmse"]
