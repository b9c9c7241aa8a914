import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import deconbook as db
from deconbook.core.errors import InputError
from deconbook.stats.groups import compare_groups

MEANS = pd.Series([0.4, 0.25, 0.15, 0.1, 0.06, 0.04], list("abcdef"))
CONTRAST = ("group", "case", "control")


def cohort(donors, groups, *, effect=0.0, seed=0):
    """Shares that vary between and within donors. ``effect`` is added to the log of type b in cases."""
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"donor": donors, "group": groups}).add_prefix("s", axis=0)
    logs = rng.normal(0, 0.3, (max(donors) + 1, 6))[donors] + rng.normal(0, 0.2, (len(donors), 6))
    logs[:, 1] += effect * (samples["group"] == "case")
    return pd.DataFrame(softmax(logs + np.log(MEANS.to_numpy()), axis=1), samples.index, MEANS.index), samples


DESIGNS = {
    "between": (np.repeat(range(12), 4), np.repeat(["control", "case"], 24)),
    "within": (np.repeat(range(8), 2), np.resize(["control", "case"], 16)),
    "both": (np.repeat(range(12), 2), [*["control"] * 8, *["control", "case"] * 4, *["case"] * 8]),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_repeated_donors_hold_the_error_rate_and_intervals_agree_with_the_test(design):
    table = pd.concat(compare_groups(*cohort(*DESIGNS[design], seed=seed), CONTRAST) for seed in range(80))
    assert 0.025 < (table["p"] < 0.05).mean() < 0.08
    assert ((table["lower"] > 0) | (table["upper"] < 0)).equals(table["p"] < 0.05)


def test_the_interval_covers_the_true_difference_in_share():
    large = np.arange(100_000)
    shares, samples = cohort(large, np.resize(["control", "case"], len(large)), effect=1)
    means = shares.groupby(samples["group"]).mean()
    truth = (means.loc["case"] - means.loc["control"]).to_numpy()
    tables = [compare_groups(*cohort(*DESIGNS["between"], effect=1, seed=seed), CONTRAST) for seed in range(60)]
    assert 0.92 < np.mean([(table["lower"] < truth) & (truth < table["upper"]) for table in tables]) < 0.985
    np.testing.assert_allclose(np.mean([table["difference"] for table in tables], axis=0), truth, atol=0.01)


def test_two_types_give_students_test_on_the_logit():
    shares, samples = cohort(np.arange(14), np.resize(["control", "case"], 14), effect=0.5)
    share = shares["b"]
    logit = np.log((share + share.mean() / 10) / (1 - share + (1 - share.mean()) / 10))
    table = compare_groups(pd.DataFrame({"b": share, "rest": 1 - share}), samples, CONTRAST)
    np.testing.assert_allclose(table["p"], stats.ttest_ind(logit[::2], logit[1::2]).pvalue)
    assert table["difference"].sum() == pytest.approx(0, abs=1e-12)


def test_zeros_neither_hide_a_difference_nor_make_one():
    shares, samples = cohort(np.arange(40), np.resize(["control", "case"], 40), effect=0.8)
    shares.iloc[:2, 1] = 0
    shares["absent"] = 0.0
    table = compare_groups(shares, samples, CONTRAST).set_index("cell_type")
    means = shares["b"].groupby(samples["group"]).mean()
    assert table.loc["b", "p"] < 0.005
    assert table.loc["b", "difference"] == pytest.approx(means["case"] - means["control"], rel=0.1)
    assert table.loc["absent", ["difference", "p", "fdr"]].tolist() == [0, 1, 1]


def test_several_groups_and_a_covariate_that_confounds_one():
    shares, samples = cohort(np.arange(90), np.resize(["control", "case", "old"], 90), effect=0.6)
    samples["age"] = np.random.default_rng(0).normal(50, 10, 90) + 20 * (samples["group"] == "old")
    shares["c"] *= np.exp((samples["age"] - 50) / 40)
    shares = shares.div(shares.sum(axis=1), axis=0)
    plain, adjusted = (compare_groups(shares, samples[::-1], "group", covariates=names) for names in ([], "age"))
    assert list(plain) == ["cell_type", "group", "baseline", "difference", "lower", "upper", "p", "fdr"]
    plain, adjusted = (table.set_index(["cell_type", "group"])["fdr"] for table in (plain, adjusted))
    assert plain["c", "old"] < 0.01 and adjusted["c", "old"] > 0.05 and adjusted["b", "case"] < 0.001


def test_percentages_and_scores_are_refused():
    shares, samples = cohort(*DESIGNS["within"])
    for estimate, message in [(shares * 100, "by 100"), (db.Estimate(shares, None), "gives scores")]:
        with pytest.raises(InputError, match=message):
            compare_groups(estimate, samples, CONTRAST)


def test_real_regions_differ_and_diagnoses_dealt_at_random_do_not(beside_data):
    beside_data("data")
    ramaker = db.load_study("public").cohorts["ramaker"]
    estimate = db.deconvolve(ramaker.bulk, "multibrain")
    samples = ramaker.samples.copy()
    regions = compare_groups(estimate, samples, "region=DLPFC")
    assert regions.query("group == 'Nucleus accumbens'")["fdr"].min() < 1e-6
    diagnoses = samples.groupby("donor")["diagnosis"].first()
    p = []
    for seed in range(40):
        dealt = diagnoses.sample(frac=1, random_state=seed).set_axis(diagnoses.index)
        samples["diagnosis"] = samples["donor"].map(dealt)
        p += compare_groups(estimate, samples, "diagnosis", covariates="region")["p"].tolist()
    assert 0.03 < np.mean(np.array(p) < 0.05) < 0.07
