"""The check for a class of brain cells that the reference lacks."""

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.io.genes import annotate
from deconbook.methods.missing_types import brain_classes, flag_missing, marker_excess

NAMES = {"neurons": "a", "astrocytes": "b", "oligodendrocytes": "c", "cerebellar granule cells": "d"}
SHARES = pd.DataFrame({"cortex": [0.6, 0.2, 0.2, 0], "cerebellum": [0.1, 0.1, 0.1, 0.7]}, list(NAMES.values()))


@pytest.fixture(scope="module")
def profiles():
    markers = brain_classes()["markers"]
    table = pd.DataFrame(0.1, markers.sum() + [f"gene{i}x" for i in range(6000)], list(NAMES.values()))
    table.iloc[-6000:] = 160.0
    for name, column in NAMES.items():
        table.loc[markers[name], column] = 500.0
    return table


def flagged(values, signature, status="ok"):
    blank = db.Estimate(pd.DataFrame(index=values.columns), "rna", fit=pd.DataFrame({"status": status}, values.columns))
    return flag_missing(blank, db.Bulk(values), db.Reference.from_signature(signature))


def test_a_complete_reference_passes_even_if_the_platform_favours_a_class(profiles):
    values = profiles @ SHARES
    values.loc[brain_classes()["markers"]["neurons"]] *= 4
    found = flagged(values, profiles)
    assert list(found.fit["status"]) == ["ok", "ok"]
    assert found.fit["types_checked"].all()
    assert not found.notes


@pytest.mark.parametrize("filtered", [False, True])
def test_only_the_samples_with_the_class_are_flagged_and_a_reference_is_named(profiles, filtered):
    signature = profiles.drop(columns="d")
    found = flagged(profiles @ SHARES, signature[signature.max(axis=1) > filtered])
    assert list(found.fit["status"]) == ["ok", "missing cerebellar granule cells"]
    (note,) = found.notes
    assert "1 of 2 samples" in note
    assert "reference 'cerebellum'" in note


def test_genes_are_named_by_symbol_and_other_statuses_are_kept(profiles):
    ids = annotate(profiles.index)["ensembl"].dropna().to_dict()
    values = profiles @ SHARES
    values.loc["AQP4"] *= 2
    found = flagged(values.rename(ids), profiles[["a", "c"]].rename(ids), "slow")
    assert found.fit["status"]["cerebellum"] == "slow; missing astrocytes; missing cerebellar granule cells"
    assert "AQP4" in found.notes[0]


@pytest.mark.parametrize("background", [0, 50])
def test_other_tissues_are_not_checked(profiles, background):
    found = flagged(profiles[["b"]] + background, profiles[["a", "c"]])
    assert list(found.fit["status"]) == ["ok"]
    assert not found.fit["types_checked"].any()


def test_a_panel_of_genes_is_not_checked(profiles):
    found = flagged(profiles @ SHARES, profiles[["a", "c"]].head(500))
    assert (found.fit["status"] == "ok").all()
    assert not found.fit["types_checked"].any()


@pytest.fixture(scope="module")
def public(beside_data):
    beside_data("data")
    return db.load_study("public")


@pytest.mark.parametrize("name", ["multibrain", "allen-mtg"])
def test_real_cortex_is_flagged_only_when_a_class_is_left_out(public, name):
    ramaker = public.cohorts["ramaker"]
    cortex = ramaker.bulk.on_samples(ramaker.samples.index[ramaker.samples["region"] != "Nucleus accumbens"])
    reference = db.read_reference(name)
    limits = brain_classes()["limit"]
    assert (marker_excess(cortex, reference) > limits).any(axis=1).mean() <= 0.05
    left_out = {"neurons": ["Neuron", "Excit", "Inhib"], "astrocytes": ["Astro"], "oligodendrocytes": ["Oligo"]}
    for lost, types in left_out.items():
        excess = marker_excess(cortex, reference.on_types(reference.cell_types.difference(types)))
        assert np.mean(excess[lost] > limits[lost]) >= 0.9


def test_real_regions_are_flagged_for_their_own_class(public):
    excess = marker_excess(public.cohorts["gtex-regions"].bulk, db.read_reference("multibrain"))
    found = {region: list(row.index[row]) for region, row in (excess > brain_classes()["limit"]).iterrows()}
    assert found["Cerebellum"] == ["cerebellar granule cells"]
    assert found["Nucleus accumbens"] == ["medium spiny neurons"]
    assert found["Substantia nigra"] == ["dopaminergic neurons"]
    assert found["Cortex"] == []


def test_a_reference_is_not_recommended_in_its_own_place(profiles):
    name = brain_classes().loc["cerebellar granule cells", "reference"]
    cut = db.Reference.from_signature(profiles, name=name).drop("d")
    (note,) = flag_missing(db.Estimate(SHARES.T, "rna"), db.Bulk(profiles @ SHARES), cut).notes
    assert note.startswith("1 of 2 samples holds") and note.endswith("They were left out of it: keep them in.")
