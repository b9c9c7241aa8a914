from dataclasses import replace

import numpy as np
import pandas as pd

from deconbook.experiments import reference_check as check


def relabelled(reference, **columns):
    return replace(reference, labels=reference.cell_labels.assign(**columns))


def test_no_donor_is_on_both_sides(sim7):
    mixed, rest = check.hold_out_donors(sim7.reference, samples=5)
    assert not set(mixed.source.cell_labels["donor"]) & set(rest.cell_labels["donor"])
    assert list(rest.cell_types) == list(mixed.rna.columns) == list(sim7.reference.cell_types)


def test_a_type_of_one_donor_is_halved_by_cell(sim7):
    mixed, rest = check.hold_out_donors(relabelled(sim7.reference, donor="one"), samples=5)
    assert (rest.cell_counts.sum() - mixed.source.cell_counts.sum()).abs().max() <= 1


def test_a_type_split_at_random_is_found_collinear_and_without_markers(sim7):
    labels = sim7.reference.cell_labels["cell_type"].astype(str)
    commonest = labels.mode()[0]
    twin = labels.mask((labels == commonest) & (np.arange(len(labels)) % 2 == 0), "twin")
    types = check.describe_types(relabelled(sim7.reference, cell_type=twin))
    assert types.loc["twin", "closest"] == commonest
    assert types["collinearity"].idxmax() in ("twin", commonest)
    assert "markers" in check.verdicts(types).loc["twin", "reasons"]


def test_verdicts_follow_the_evidence():
    truth = pd.DataFrame({name: [0.1, 0.2, 0.3] for name in "abc"})
    types = pd.DataFrame({"cells": 99, "donors": 5, "markers": 50, "collinearity": 0.5}, list("abc"))
    found = check.verdicts(types.join(check.recovery(truth.assign(b=truth["b"] / 2, c=[0.3, 0.1, 0.2]), truth)))
    assert found["verdict"].tolist() == [check.TRUSTED, check.DOUBTFUL, check.UNRELIABLE]
    assert (check.verdicts(types)["reasons"] == "not tested on mixtures").all()
