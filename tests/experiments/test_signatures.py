import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.experiments import signatures
from deconbook.experiments.reference_ranking import BETWEEN, SHARED, rank_references
from deconbook.experiments.signature_panel import Panel, signature_similarity, study_signatures


@pytest.fixture(scope="module")
def study():
    return db.load_study("demo")


@pytest.fixture(scope="module")
def panel(study):
    return Panel.of(study, study_signatures(study, ["paired", "few-donors", "whole-cells", "other-species"]))


def test_a_panel_pools_to_the_coarsest_labels(panel):
    assert panel.labels["Excit"] == "Neuron"
    assert all(sorted(signature.cell_types) == panel.cell_types for signature in panel.references.values())


def test_similarity_is_one_for_a_copy_and_low_for_swapped_types(study, panel):
    table = panel.references["paired"].profiles
    tables = {"first": table, "copy": 2 * table, "swapped": table.set_axis(np.roll(table.columns, 1), axis=1)}
    references = {name: db.Reference.from_signature(table) for name, table in tables.items()}
    correlations, overlaps = signature_similarity(study.bulk, references)
    np.testing.assert_allclose(overlaps["first"], [1, 1, 0])
    assert correlations.loc["first", "copy"] == pytest.approx(1)
    assert correlations.loc["first", "swapped"] < 0.9


def test_the_mixtures_own_source_is_marked_and_kept_out_of_averages(study, panel):
    mixtures = panel.mixtures(study, ["paired"], samples=10)
    scores = signatures.signature_accuracy(study, mixtures, panel.references, ["dtangle"])
    assert list(scores.index[scores["own_source"]]) == [("paired", "paired", "dtangle")]
    assert "paired" not in signatures.mean_errors(scores, "reference")
    shown = signatures.method_accuracy(scores, "dtangle").loc["paired"]
    assert list(shown.index) == ["paired †", "few-donors", "whole-cells", "other-species", "no data"]
    assert (shown["nmae_lower"] < shown["nmae"]).all() and (shown["nmae"] < shown["nmae_upper"]).all()
    blends = signatures.blend_accuracy(study, scores, mixtures, panel.references)
    assert set(blends.loc["paired", "members"]) == {"few-donors", "whole-cells"}


def test_variance_is_split_by_its_cause():
    index = pd.MultiIndex.from_product([["s"], ["a", "b"], ["x", "y"]], names=["source", "reference", "method"])
    scores = pd.DataFrame({"nmae": np.exp([0, 1, 2, 3]), "own_source": False}, index)
    np.testing.assert_allclose(signatures.variance_shares(scores), [[0.8, 0.2, 0]], atol=1e-12)


def test_fit_is_set_against_error_within_each_source():
    index = pd.MultiIndex.from_product([["easy", "hard"], ["a", "b", "c"]], names=["source", "reference"])
    fit, errors = np.arange(6.0), np.array([3, 2, 1, 6, 5, 4.0])
    table = pd.DataFrame({SHARED: fit, BETWEEN: fit, "nmae": errors, "within": -errors}, index)
    np.testing.assert_allclose(signatures.fit_agreement(table), [[-1, 1]] * 4)


def test_agreement_tells_a_change_of_method_from_a_change_of_signature(study, panel):
    twins = dict.fromkeys(["first", "second"], panel.references["paired"])
    rankings = {name: rank_references(study.bulk, twins, method=name) for name in ("dtangle", "hspe")}
    table = signatures.estimate_agreement(rankings)
    np.testing.assert_allclose(table.loc["signature"], [[1, 0]] * len(panel.cell_types), atol=1e-9)
    first, second = (ranking.estimates["first"].proportions for ranking in rankings.values())
    np.testing.assert_allclose(table.loc["method", "r"], first.corrwith(second).sort_index())


def test_purified_samples_get_mostly_their_own_type(study):
    own = signatures.purity(study, study.cohorts["purified"], {"r": study.references["whole-cells"]}, "deconrnaseq")
    assert own["r"].between(0.5, 1 + 1e-9).all()
