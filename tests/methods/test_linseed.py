import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.core.estimate import shares
from deconbook.methods.linseed.collinearity import network
from deconbook.methods.linseed.corners import count_types, reconstruct
from deconbook.methods.linseed.simplex import Projection, sisal


@pytest.fixture
def original(beside_data):
    folder = beside_data("parity") / "linseed"
    return lambda name: pd.read_csv(next(folder.glob(f"{name}.tsv*")), sep="\t", index_col=0)


@pytest.fixture
def kept_points(original):
    return shares(original("input_mixture").loc[original("genes_seed1").query("kept").index]).to_numpy()


def test_network_matches_the_original(original):
    expected = original("genes_seed1")
    degree, power, _ = network(shares(original("input_mixture").loc[expected.index]).to_numpy())
    np.testing.assert_array_equal(degree, expected["degree"])
    np.testing.assert_allclose(power, expected["power"], rtol=0, atol=1e-6)


@pytest.mark.parametrize("exponent", [0, -6])
def test_sisal_matches_the_original(original, kept_points, exponent):
    projection = Projection.of(kept_points, 5)
    directions, centre = projection.basis[:, :-1], projection.centre[:, None]
    start = projection.basis.T @ (centre + directions @ directions.T @ (original("sisal_start").to_numpy() - centre))
    corners = projection.non_negative_corners(sisal(projection.coordinates, start, 2.0**exponent))
    np.testing.assert_allclose(corners, original(f"sisal_corners_tau2pow{exponent}"), rtol=0, atol=1e-6)


def test_reconstruction_matches_the_original(original, kept_points):
    amounts, _ = reconstruct(kept_points, original("corners_seed1").to_numpy())
    np.testing.assert_allclose(amounts, original("raw_proportions_seed1"), rtol=0, atol=1e-6)


def test_proportions_match_the_original(original):
    found = db.deconvolve(db.read_bulk(original("input_mixture")), method="linseed").proportions.to_numpy()
    expected = original("proportions_seed1").to_numpy()
    assert found.shape == expected.shape
    order = np.corrcoef(expected.T, found.T)[:5, 5:].argmax(axis=1)
    np.testing.assert_allclose(found[:, order], expected, rtol=0, atol=0.01)


def test_counts_names_and_measures_simulated_types(three_types):
    bulk, reference, truth = three_types
    # The gene filter draws at random, so the typical seed is judged.
    runs = [db.deconvolve(bulk, reference, method="linseed", seed=seed).proportions for seed in range(3)]
    assert all(set(run.columns) == set(truth.columns) for run in runs)
    np.testing.assert_allclose(np.median([run[truth.columns] for run in runs], axis=0), truth, atol=0.04)


def test_an_unrelated_reference_names_nothing(three_types):
    bulk, reference, _ = three_types
    shuffled = db.Reference.from_signature(reference.profiles.sample(frac=1, random_state=0).set_axis(reference.genes))
    estimate = db.deconvolve(bulk, shuffled, method="linseed", types=2)
    assert list(estimate.proportions.columns) == ["component 1", "component 2"]


@pytest.mark.parametrize(
    ("values", "expected"), [([90, 30, 8, 4, 1, 0.95, 0.9, 0.85, 0.8, 0.1], 4), ([9, 3, 2.9, 2.5, 2.4, 2.3], 3)]
)
def test_the_plateau_gives_the_number_of_types(values, expected):
    assert count_types(np.array(values)) == expected


def test_refuses_more_types_than_samples(three_types):
    with pytest.raises(db.InputError, match="must be from 2 to 29"):
        db.deconvolve(three_types[0], method="linseed", types=30)


def test_refuses_identical_samples():
    bulk = db.Bulk(pd.DataFrame(np.outer(np.arange(1.0, 50), [1, 2, 3, 4, 5])).rename(index=str, columns=str))
    with pytest.raises(db.InputError, match="genes that vary"):
        db.deconvolve(bulk, method="linseed")
