from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.resampling import donor_numbers, donor_subsets, equal_proportions


@pytest.mark.parametrize(("simulate", "options"), [(equal_proportions, {}), (donor_subsets, {"sizes": [3]})])
def test_the_seed_alone_decides_the_result(sim7, monkeypatch, simulate, options):
    def run(workers, seed):
        monkeypatch.setenv("DECONBOOK_WORKERS", str(workers))
        found = simulate(sim7.bulk, sim7.reference, replicates=4, seed=seed, **options)
        return pd.concat(found.proportions)

    serial = run(1, seed=5)
    assert len(serial) == 2 * 4 * len(sim7.bulk.samples)
    pd.testing.assert_frame_equal(run(3, seed=5), serial, check_exact=True)
    assert not np.allclose(run(3, seed=6), serial)


def test_an_equal_reference_evens_out_bisque_but_not_hspe(sim7):
    found = equal_proportions(sim7.bulk, sim7.reference, replicates=4)
    size = sim7.reference.cell_counts.sum().min()
    assert list(found.mean()) == [("bisque", size), ("hspe", size)]
    bisque, hspe = (table.mean() for table in found.mean().values())
    assert bisque.to_numpy() == pytest.approx(1 / len(bisque), abs=0.05)
    assert hspe.max() > 2 / len(hspe)
    assert all((spread > 0).any(axis=None) for spread in found.spread().values())


def test_all_donors_give_the_whole_reference(sim7):
    donors = len(sim7.reference.cell_counts)
    found = donor_subsets(sim7.bulk, sim7.reference, ["bisque"], sizes=[1, 3, donors], replicates=3)
    whole = db.deconvolve(
        sim7.bulk, sim7.reference, method="bisque", markers="mean-ratio-top25", fractions="native"
    ).proportions
    pd.testing.assert_frame_equal(found.mean()["bisque", donors], whole)
    assert list(found.reasons) == [("bisque", 1, replicate) for replicate in range(3)]
    assert found.spread()["bisque", 3].max(axis=None) > 1e-3 > found.spread()["bisque", donors].max(axis=None)


@pytest.mark.parametrize("fractions", ["rna", "cells"])
def test_replicates_give_the_kind_of_share_asked_for(sim7, fractions):
    options = {"markers": "mean-ratio-top25", "fractions": fractions}
    found = donor_subsets(sim7.bulk, sim7.reference, sizes=[6], replicates=1, **options)
    for (method, _), shares in found.mean().items():
        pd.testing.assert_frame_equal(shares, db.deconvolve(sim7.bulk, sim7.reference, method=method, **options).values)


def test_every_set_of_donors_holds_every_type(sim7):
    labels = sim7.reference.cell_labels.astype(str)
    rare = sim7.reference.cell_types[0]
    reference = replace(
        sim7.reference, labels=labels.assign(donor=labels["donor"].mask(labels["cell_type"] == rare, "x"))
    )
    found = donor_subsets(sim7.bulk, reference, ["hspe"], sizes=[1, 3], replicates=3)
    assert [rare in table for table in found.proportions.values()] == [True] * 3
    assert "no set of 1 donors held every cell type" in found.reasons["hspe", 1, 0]


def test_donor_numbers_are_distinct_and_span_the_range():
    for donors in range(3, 80):
        numbers = donor_numbers(donors)
        assert (numbers[0], numbers[-1], len(set(numbers))) == (3, donors, min(10, donors - 2))


@pytest.mark.parametrize("options", [{"sizes": [0]}, {"sizes": [999]}, {"replicates": 0}])
def test_impossible_numbers_are_refused(sim7, options):
    with pytest.raises(db.InputError, match="must be"):
        donor_subsets(sim7.bulk, sim7.reference, **options)
