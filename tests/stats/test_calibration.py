import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.core.errors import InputError
from deconbook.core.estimate import shares
from deconbook.stats.calibration import calibrate


def cohort(seed=0, noise=0.1):
    """A truth, and estimates of it that are too flat, noisy, and off by a factor per type."""
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame(rng.dirichlet([8, 6, 4, 2], 40), [f"s{number}" for number in range(40)], list("abcd"))
    return shares(truth**0.8 * [0.4, 1, 2, 2] * rng.lognormal(0, noise, truth.shape)), truth


def rmse(found, truth):
    return np.sqrt(((found - truth)[4:] ** 2).mean(axis=None))


def test_four_samples_mend_the_levels_and_the_intervals_cover():
    covered = []
    ratios = []
    for seed in range(30):
        estimate, truth = cohort(seed)
        result = calibrate(estimate, truth[:4])
        assert rmse(result.proportions, truth) < 0.4 * rmse(estimate, truth)
        covered.append(((result.lower <= truth) & (truth <= result.upper))[4:].mean(axis=None))
        ratios.append(result.details["errors"].loc["all", "calibrated"] / rmse(result.proportions, truth))
    assert 0.85 < np.mean(covered) < 0.95
    assert 0.9 < np.median(ratios) < 1.3
    assert (result.method, result.fraction_of) == ("calibrated", "measured")
    np.testing.assert_allclose(result.proportions.sum(axis=1), 1)


def test_one_stain_of_two_types_in_percent_sets_their_sum_and_keeps_the_ratios():
    estimate, truth = cohort()
    stained = (truth["a"] + truth["b"]).to_frame("a+b")
    result = calibrate(db.Estimate(estimate, "rna", None, estimate * 0.9, estimate * 1.1), 100 * stained[:4])
    found = result.proportions
    assert rmse((found["a"] + found["b"]).to_frame("a+b"), stained) < 0.04
    np.testing.assert_allclose(found["c"] / found["d"], estimate["c"] / estimate["d"])
    assert ((result.lower < found) & (found < result.upper)).all(axis=None)
    assert "not measured singly" in result.notes[-1]


def test_gaps_and_a_type_estimated_as_zero_are_taken():
    estimate, truth = cohort()
    measured = truth[:5].mask(np.eye(5, 4, dtype=bool))
    result = calibrate(shares(estimate.assign(d=0.0)), measured)
    assert rmse(result.proportions[["a", "b", "c"]], truth[["a", "b", "c"]]) < 0.06
    assert result.proportions["d"].mean() == pytest.approx(measured["d"].mean(), abs=0.03)


def test_it_says_when_the_bulk_adds_nothing():
    estimate, truth = cohort()
    unrelated = estimate[::-1].set_axis(estimate.index)
    assert any("adds nothing" in note for note in calibrate(unrelated, truth[:8]).notes)
    mean = pd.DataFrame(truth[:8].mean().to_dict(), truth.index)
    assert rmse(calibrate(unrelated, truth[:8]).proportions, truth) < 1.15 * rmse(mean, truth)
    assert not any("adds nothing" in note for note in calibrate(estimate, truth[:8]).notes)


def test_one_measured_sample_is_too_few():
    estimate, truth = cohort()
    with pytest.raises(InputError, match="at least two"):
        calibrate(estimate, truth[:1])


def test_small_percentages_are_not_taken_for_large_shares():
    estimate = shares(cohort()[0] * [1, 1, 1, 0.03])
    percent = pd.DataFrame({"d": [0.5, 0.8, 0.6, 0.9]}, estimate.index[:4])
    with pytest.raises(InputError, match="may be percentages"):
        calibrate(estimate, percent)
    assert calibrate(estimate, percent.add_suffix(" %")).proportions["d"].mean() < 0.015


def test_four_real_samples_cut_the_error_and_the_intervals_cover(beside_data):
    beside_data("data")
    ratios = []
    covered = []
    for name in ("finotello", "monaco", "retina"):
        case = db.load_study("real").cohorts[name]
        estimate = db.deconvolve(case.bulk, case.reference).proportions
        for seed in range(10):
            truth = (case.truth if case.has("truth") else case.cell_truth).sample(frac=1, random_state=seed)
            own = estimate.loc[truth.index, truth.columns]
            result = calibrate(own, truth[:4])
            ratios.append(rmse(result.proportions, truth) / rmse(own, truth))
            covered.append(((result.lower <= truth) & (truth <= result.upper))[4:].mean(axis=None))
    assert np.mean(ratios) < 0.6
    assert 0.85 < np.mean(covered) < 0.95
