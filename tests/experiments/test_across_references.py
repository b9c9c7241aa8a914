from dataclasses import replace

import pandas as pd
import pytest

from deconbook.experiments.across_references import Comparison, independent_references, widest_range
from deconbook.studies.roles import Lazy, ReferenceEntry
from deconbook.studies.study import load_study


@pytest.fixture(scope="module")
def demo():
    study = load_study("demo")
    few = Lazy(lambda: study.bulk.on_samples(study.bulk.samples[::8]))
    copy = replace(study.reference_entries["purified"], source="elsewhere")
    lacking = ReferenceEntry(copy.data.then(lambda reference: reference.on_types(["Astro", "Excit", "Inhib"])))
    entries = {**study.reference_entries, "copy": copy, "lacking": lacking}
    return replace(study, roles={**study.roles, "bulk": few}, reference_entries=entries)


def test_no_two_references_share_a_source():
    assert independent_references(load_study("public"), 9) == [
        "darmanis",
        "allen-mtg",
        "velmeshev",
        "zhang",
        "sutton-mm",
    ]


def test_a_copy_of_a_reference_changes_nothing(demo):
    stability = Comparison(demo, ["purified", "copy"], ["hspe", "bisque"]).stability()
    assert stability.to_dict("index") == {"hspe": {"shift": 0, "within": pytest.approx(1)}}


def test_estimates_are_pooled_to_common_labels_and_scored_on_the_shared_ones(demo):
    comparison = Comparison(demo, ["lacking", "cultured"], ["hspe"])
    assert comparison.shared_types == list(comparison.truth.proportions) == ["Astro", "Neuron"]
    assert comparison.label_table().loc["Neuron"].tolist() == ["Excit + Inhib", "Neuron"]
    assert comparison.mean_estimates()["hspe"].sum(axis=1).tolist() == pytest.approx([1, 1])


def test_bisque_copies_the_composition_of_its_reference_and_hspe_does_not(demo):
    pull = Comparison(demo, ["paired", "few-donors"], ["bisque", "hspe"], scored=True).pull()
    assert pull["bisque"] == pytest.approx(1, abs=0.1) and abs(pull["hspe"]) < 0.25


def test_the_widest_range_is_found():
    means = {
        "a": pd.DataFrame({"X": [0.1, 0.2]}, ["p", "q"]),
        "b": pd.DataFrame({"X": [0.5, 0.5], "Y": [0.4, 0.1]}, ["p", "q"]),
    }
    assert list(widest_range(means).values()) == ["b", "Y", 0.1, 0.4, "q", "p"]
