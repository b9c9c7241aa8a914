"""Ballast on simulated cohorts whose mismatch is known, and on the real cases beside the data."""

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.mixtures import mix_profiles, random_shares
from deconbook.methods.ballast.solve import MISSING_TYPE

TYPES, MARKERS = list("ABCDE"), 120
MEANS = pd.Series([0.4, 0.25, 0.15, 0.12, 0.08], TYPES)


@pytest.fixture(scope="module")
def profiles():
    rng = np.random.default_rng(0)
    values = np.exp(rng.normal(3, 1, (3000, 1)) + rng.normal(0, 0.3, (3000, 5)))
    for k in range(5):
        values[k * MARKERS : (k + 1) * MARKERS] *= np.where(np.arange(5) == k, 4, 0.05)
    return pd.DataFrame(1e6 * values / values.sum(axis=0), [f"gene{i}x" for i in range(3000)], TYPES)


def cohort(profiles, truth=None, mismatch=0.0, first_type_factor=1.0):
    """Mix profiles that differ from the reference's by a factor per gene."""
    effect = np.exp(np.random.default_rng(1).normal(0, mismatch, len(profiles)))
    effect[:MARKERS] *= first_type_factor
    truth = random_shares(MEANS, samples=40, concentration=15, seed=2) if truth is None else truth
    return mix_profiles(profiles.mul(effect, axis=0), truth, noise=0.2, seed=3)


def solve(mixed, profiles, **options):
    return db.deconvolve(mixed.bulk, db.Reference.from_signature(profiles), **options)


def rmse(estimate, truth):
    return np.sqrt(((estimate.proportions - truth) ** 2).to_numpy().mean())


def test_a_matching_reference_gives_the_truth_even_for_one_sample(profiles):
    mixed = cohort(profiles)
    assert rmse(solve(mixed, profiles), mixed.rna) < 0.01
    alone = cohort(profiles, mixed.rna.head(1))
    assert rmse(solve(alone, profiles), alone.rna) < 0.01


def test_closure_undoes_a_bias_that_all_markers_of_a_type_share(profiles):
    mixed = cohort(profiles, mismatch=0.8, first_type_factor=1.8)
    error = rmse(solve(mixed, profiles), mixed.rna)
    assert error < 0.6 * rmse(solve(mixed, profiles, closure=False), mixed.rna)
    assert error < 0.6 * rmse(solve(mixed, profiles, method="dtangle"), mixed.rna)


def test_intervals_hold_the_estimate_and_the_truth_and_widen_with_mismatch(profiles):
    widths = []
    for mismatch in (0, 1):
        mixed = cohort(profiles, mismatch=mismatch)
        found = solve(mixed, profiles)
        assert ((found.lower <= found.proportions) & (found.proportions <= found.upper)).all(axis=None)
        assert ((found.lower <= mixed.rna) & (mixed.rna <= found.upper)).to_numpy().mean() > 0.85
        assert found.fit["mismatch"].iloc[0] == pytest.approx(mismatch, abs=0.15)
        widths.append((found.upper - found.lower).to_numpy().mean())
    assert widths[1] > 1.5 * widths[0]


def test_a_shift_between_groups_survives(profiles):
    truth = random_shares(MEANS, samples=40, concentration=200, seed=4)
    truth.iloc[20:, 2] *= 1.6
    mixed = cohort(profiles, truth, mismatch=0.8)
    found, true = (
        table["C"][20:].mean() - table["C"][:20].mean() for table in (solve(mixed, profiles).values, mixed.rna)
    )
    assert found == pytest.approx(true, rel=0.15)


def test_a_missing_type_is_flagged_and_its_genes_are_named(profiles):
    mixed = cohort(profiles, mismatch=0.5)
    assert (solve(mixed, profiles).fit["status"] == "ok").all()
    found = solve(mixed, profiles.drop(columns="C"))
    assert (found.fit["status"] == MISSING_TYPE)[mixed.rna["C"] > 0.1].all()
    assert found.fit["unexplained"].corr(mixed.rna["C"]) > 0.9
    assert any(f"'{gene}'" in " ".join(found.notes) for gene in profiles.index[2 * MARKERS : 3 * MARKERS])


def test_a_cohort_of_several_blocks_is_as_accurate(profiles):
    mixed = cohort(profiles, random_shares(MEANS, samples=900, concentration=15, seed=5), mismatch=0.5)
    assert rmse(solve(mixed, profiles), mixed.rna) < 0.015


def test_it_beats_the_best_single_method_of_the_recorded_peers(beside_data):
    folder = beside_data("accuracy")
    peers = pd.read_csv(folder / "peers.tsv", sep="\t", index_col=0).drop(columns="geometric_mean")
    errors = {}
    for name in peers:
        (reference,) = (path for path in (folder / name).iterdir() if path.name.startswith(("reference", "signature")))
        found = db.deconvolve(db.read_bulk(folder / name / "bulk.tsv.gz"), db.read_reference(reference))
        errors[name] = rmse(found, pd.read_csv(folder / name / "truth.tsv", sep="\t", index_col=0))
    assert (pd.Series(errors) < 1.25 * peers.min()).all()
    assert np.log(pd.Series(errors)).mean() < np.log(peers).mean(axis=1).min()
