import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.measured import first_truth, imaging_truth, known_truths, scored_fractions
from deconbook.benchmark.scoring import BASELINE, accuracy_table
from deconbook.studies.imaging import complete_measured
from deconbook.studies.roles import Cohort, Lazy, Study


def study_of(cell_types, **roles):
    samples = pd.DataFrame({"block": ["b1", "b1", "b2", "b3"], "donor": ["d1", "d1", "d2", "d3"]}, list("wxyz"))
    counts = np.repeat(np.arange(1, len(cell_types) + 1)[:, None], 2, axis=1)
    reference = db.Reference.from_cells(counts, ["g", "h"], pd.DataFrame({"cell_type": cell_types}))
    roles |= {"bulk": db.Bulk(pd.DataFrame(1.0, ["g", "h"], samples.index)), "samples": samples, "reference": reference}
    return Study("own", {name: Lazy(lambda value=value: value) for name, value in roles.items()})


@pytest.fixture
def measured():
    rows = [
        ("b1", "Excit", 0.3, "OK"),
        ("b1", "Inhib", 0.1, "OK"),
        ("b1", "OligoOPC", 0.2, "OK"),
        ("b1", "Other", 0.4, "OK"),
        ("b2", "Excit", 0.2, "High"),
        ("b2", "Inhib", 0.9, "Low"),
        ("b2", "Astro", 0.1, "OK"),
    ]
    return complete_measured(pd.DataFrame(rows, columns=["block", "cell_type", "proportion", "confidence"]), "counts")


def test_each_library_repeats_its_blocks_trusted_counts(measured):
    truth = known_truths(study_of(["Excit", "Inhib", "Oligo", "OPC"], measured=measured))["imaging"]
    assert truth.proportions.columns.tolist() == ["Excit", "Inhib", "OligoOPC"]
    np.testing.assert_array_equal(truth.proportions, [[0.3, 0.1, 0.2], [0.3, 0.1, 0.2], [0.2, np.nan, np.nan]])
    assert truth.align(truth.guess).iloc[0].tolist() == [0.25, 0.25, 0.5]
    assert scored_fractions(truth) == "native"


def test_another_cohort_with_a_signature_is_guessed_from_the_studys_nuclei(measured):
    nuclei = pd.DataFrame({"Excit": [0.5, 0.7], "Oligo": [0.4, 0.2], "OPC": 0.1}, ["b1", "b2"])
    study = study_of(["Rod", "Cone"], measured=measured, nuclei_proportions=nuclei)
    samples = pd.DataFrame({"block": ["b2", "b1"]}, ["u", "v"])
    signature = db.Reference.from_signature(pd.DataFrame(1.0, ["g", "h"], ["Excit", "Oligo", "OPC"]))
    roles = {"bulk": db.Bulk(pd.DataFrame(1.0, ["g", "h"], samples.index)), "samples": samples, "reference": signature}
    cohort = Cohort("other", {name: Lazy(lambda value=value: value) for name, value in roles.items()})

    truth = first_truth(study, cohort=cohort)
    assert truth.proportions["Excit"].to_dict() == {"u": 0.2, "v": 0.3}
    assert truth.align(truth.guess).loc["u"].to_dict() == pytest.approx({"Excit": 0.6, "OligoOPC": 0.4})
    assert first_truth(study) is None


def test_a_pooled_type_needs_all_its_parts_measured(measured):
    truth = known_truths(study_of(["Neuron", "Astro"], measured=measured))["imaging"]
    np.testing.assert_allclose(truth.proportions["Neuron"], [0.4, 0.4, np.nan])


def test_a_truth_in_rna_gets_a_baseline_and_estimates_in_rna():
    truths = known_truths(study_of(["A", "B"], truth=pd.DataFrame({"A": 0.4, "B": 0.6}, list("wxyz"))))
    assert truths["rna"].baseline.tolist() == pytest.approx([1 / 3, 2 / 3])
    assert scored_fractions(truths["rna"]) == "rna"


def test_counts_that_share_no_type_are_no_truth(measured):
    assert known_truths(study_of(["Rod", "Cone"], measured=measured)) == {}


def test_a_constant_matches_the_published_winner_on_the_real_counts():
    study = db.load_study("public")
    if not study.at_hand():
        pytest.skip("the public files are not at hand")
    scores = accuracy_table({}, imaging_truth(study)).loc[BASELINE]
    assert scores[["pearson", "rmse"]].tolist() == pytest.approx([0.553, 0.143], abs=5e-4)
