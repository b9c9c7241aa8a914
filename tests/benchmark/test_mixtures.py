import numpy as np
import pandas as pd
import pytest

from deconbook.benchmark.mixtures import (
    mix_cells,
    mix_profiles,
    mix_reference,
    perturb,
    random_mixtures,
    random_shares,
    split_reference,
    two_group_mixtures,
    wide_mixtures,
)
from deconbook.core.errors import InputError
from deconbook.core.reference import Reference

TYPES = pd.Index(["big", "mid", "small"])


@pytest.fixture(scope="module")
def tagged():
    """Each type expresses one gene of its own, so a mixture's counts spell out its truth."""
    codes = np.repeat([0, 1, 2], [150, 100, 50])
    totals = np.random.default_rng(0).poisson(np.array([400, 200, 100])[codes])
    labels = pd.DataFrame({"cell_type": TYPES[codes], "donor": [f"d{i % 6}" for i in range(300)]})
    return Reference.from_cells(np.eye(3)[codes] * totals[:, None], TYPES, labels)


@pytest.mark.parametrize("mix", [random_mixtures, wide_mixtures])
def test_the_truth_is_each_types_share_of_reads_and_of_cells(tagged, mix):
    mixed = mix(tagged, samples=20, cells=60)
    np.testing.assert_allclose(mixed.bulk.cpm().T / 1e6, mixed.rna)
    np.testing.assert_allclose(mixed.weights @ np.eye(3)[tagged.type_codes] / 60, mixed.cells)
    assert (mixed.rna["big"] >= mixed.cells["big"]).all()
    pd.testing.assert_frame_equal(mix(tagged, samples=20, cells=60).bulk.values, mixed.bulk.values)


def test_wide_mixtures_vary_more_than_random_ones(tagged):
    assert (wide_mixtures(tagged).rna.std() > 3 * random_mixtures(tagged).rna.std()).all()


def test_cells_repeat_only_when_a_type_runs_out(tagged):
    mixed = mix_cells(tagged, pd.DataFrame({"small": [50, 80], "big": [100, 10]}, ["x", "y"]))
    assert mixed.weights.toarray()[0].max() == 1
    assert mixed.weights.sum(axis=1).tolist() == [150, 90]
    assert "'small'" in mixed.bulk.notes[0]


def test_two_groups_differ_by_the_gap(tagged):
    mixed = two_group_mixtures(tagged, "mid", gap=-0.25, samples=100)
    ranges = mixed.cells["mid"].groupby(mixed.groups).agg(["min", "max"])
    np.testing.assert_allclose(ranges, [[0.4, 0.6], [0.15, 0.35]], atol=0.015)


def test_perturbing_changes_only_those_genes_of_that_type_in_group_b(tagged):
    mixed = two_group_mixtures(tagged, "big", samples=5)
    folds = pd.Series({"big": 2.0, "mid": 3.0})
    for cell_type, expected in [(None, [2, 3, 1]), ("mid", [1, 3, 1])]:
        ratio = (perturb(mixed, folds, cell_type=cell_type).bulk.values / mixed.bulk.values).T
        np.testing.assert_allclose(ratio, [[1, 1, 1]] * 5 + [expected] * 5)


@pytest.mark.parametrize("by", ["cell", "donor"])
def test_halves_are_disjoint_and_hold_every_type(tagged, by):
    first, second = split_reference(tagged, by=by)
    assert sorted([*first.cells.rows, *second.cells.rows]) == list(range(300))
    assert list(first.cell_types) == list(second.cell_types) == list(TYPES)
    assert set(first.labels["donor"]).isdisjoint(second.labels["donor"]) == (by == "donor")


@pytest.mark.parametrize("noise", [0, 0.5])
def test_profiles_mix_in_the_given_shares(tagged, noise):
    rna = random_shares(pd.Series([3, 2, 1], TYPES), samples=30)
    mixed = mix_profiles(tagged, rna, noise=noise)
    np.testing.assert_allclose(mixed.bulk.cpm().T / 1e6, rna, atol=1e-3)
    assert (mixed.cells["small"] > rna["small"]).all()


def test_each_mixture_takes_one_purified_sample_of_a_type():
    purified = pd.DataFrame(np.diag([1.0, 5.0, 9.0]), columns=["a", "a", "b"])
    mixed = mix_profiles(purified, pd.DataFrame({"a": [0.3] * 20, "b": 0.7}))
    assert {tuple(row) for row in (mixed.bulk.cpm().T / 1e6).round(2).to_numpy()} == {(0.3, 0, 0.7), (0, 0.3, 0.7)}
    assert mixed.cells is None


def test_impossible_designs_are_refused(tagged):
    with pytest.raises(InputError, match="outside 0 to 1"):
        two_group_mixtures(tagged, "big", gap=0.5)
    with pytest.raises(InputError, match="Did you mean 'big'"):
        two_group_mixtures(tagged, "bigg")
    with pytest.raises(InputError, match="without 'big'"):
        split_reference(tagged.on_cells(tagged.labels["donor"] == "d0"), by="donor")
    with pytest.raises(InputError, match="at least one cell"):
        random_mixtures(tagged, cells=0)


@pytest.mark.parametrize("has_cells", [True, False])
def test_a_wide_range_varies_more_than_a_narrow_one(tagged, has_cells):
    reference = tagged if has_cells else Reference.from_signature(tagged.signature())
    narrow, wide = (mix_reference(reference, spread, samples=50) for spread in ("narrow", "wide"))
    assert (wide.rna.std() > 2 * narrow.rna.std()).all()
    np.testing.assert_allclose(wide.bulk.cpm().T[wide.rna.columns] / 1e6, wide.rna, atol=1e-3)
    with pytest.raises(InputError, match="Did you mean 'wide'"):
        mix_reference(reference, "wider")
