import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.mixtures import random_mixtures, split_reference, wide_mixtures
from deconbook.experiments import mixture_accuracy as accuracy


@pytest.fixture(scope="module")
def halves(sim7):
    return split_reference(sim7.reference)


def test_scores_are_within_types_and_keep_their_labels():
    truth = pd.DataFrame({"z": [0.1, 0.2, 0.3], "a": [0.9, 0.8, 0.7]})
    estimates = {"shifted": truth + [0.1, -0.1], "backwards": truth.iloc[::-1].set_axis(truth.index)}
    scores = accuracy.type_scores(estimates, truth)
    nmae = accuracy.by_method(scores, "nmae", "cell_type")
    assert (list(nmae.index), list(nmae.columns)) == (["z", "a"], ["shifted", "backwards", "no data"])
    np.testing.assert_allclose(nmae["shifted"], [0.5, 0.125])
    np.testing.assert_allclose(accuracy.mean_scores(scores, "method")["r"], [1, -1, 0], atol=1e-9)


def test_losing_a_common_type_harms_more_than_losing_a_rare_one(halves):
    table = accuracy.missing_types(random_mixtures(halves[0], samples=20), halves[1], "cibersort")
    harm = table["nmae"] - table["nmae_before"]
    assert table.index[0] == "Excit"
    assert harm.iloc[0] > 0.5 > harm.iloc[-1]


def test_shares_of_rna_match_shares_of_cells_only_once_converted(halves):
    mixed = wide_mixtures(halves[0], samples=20)
    estimates = accuracy.estimates_of(mixed, halves[1], ["cibersort"])
    rna, confused, converted = accuracy.rna_against_cells(mixed, estimates, halves[1].rna_per_cell).loc["cibersort"]
    assert confused > 2 * max(rna, converted)


def test_purified_samples_are_scored_beside_a_constant():
    study = db.load_study("demo")
    cohort = study.cohorts["purified"]
    shares = accuracy.purified_scores(study, cohort, ["deconrnaseq"])["mean share"]
    assert shares["no data", ""] == pytest.approx((cohort.samples["cell_type"].value_counts(normalize=True) ** 2).sum())
    assert shares.iloc[0] > 2 * shares["no data", ""]


def test_a_missing_kind_of_neuron_goes_to_the_other():
    heirs = accuracy.missing_broad_types(db.load_study("demo"), "subtypes", "deconrnaseq", samples=10)["heir"]
    assert (heirs["Excit"], heirs["Inhib"]) == ("Inhib", "Excit")


def test_subtypes_are_harder_than_their_sums():
    scores = accuracy.subtype_scores(db.load_study("demo"), "subtypes", ["cibersort"], replicates=1)
    assert (scores.xs("no data", level="method")["r"] == 0).all()
    scores = scores.xs("cibersort", level="method")
    means = accuracy.mean_scores(scores, "level")
    assert means.loc["summed", "nmae"] < means.loc["subtypes", "nmae"]
    assert scores.xs("subtypes", level="level")["share"].sum() == pytest.approx(1)
    assert scores["collinearity"].max() < 1
