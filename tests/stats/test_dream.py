import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deconbook.core.errors import InputError
from deconbook.stats.dream import dream
from deconbook.stats.empirical_bayes import moderate_variances
from deconbook.stats.mixed_model import MixedModel
from deconbook.stats.normalisation import tmm_factors
from deconbook.stats.voom import voom

METRICS = ["mitoRate", "rRNA_rate", "totalAssignedGene"]
B_AGAINST_A = "group", "b", "a"


def read(folder, name):
    (path,) = folder.glob(f"{name}.tsv*")
    return pd.read_csv(path, sep="\t", index_col=0)


def simulate(donors, groups, *, genes=200, donor_sd=0.3, seed=0):
    """Counts in which the groups do not differ."""
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"donor": list(donors), "group": list(groups)}).add_prefix("s", axis=0)
    codes, names = pd.factorize(samples["donor"])
    logs = rng.normal(0, donor_sd, (genes, len(names)))[:, codes] + rng.normal(0, 0.2, (genes, len(codes)))
    return pd.DataFrame(rng.poisson(np.exp(rng.uniform(3, 8, (genes, 1)) + logs)), columns=samples.index), samples


def assert_agrees(table, expected):
    errors = (table["t"] - expected["t"]).abs()
    assert errors.max() < 1e-3 and errors.median() < 1e-6
    assert (table["fdr"] < 0.05).equals(expected["adj.P.Val"] < 0.05)
    np.testing.assert_allclose(table[["log_fold_change", "mean_expression"]], expected[["logFC", "AveExpr"]], atol=1e-3)
    np.testing.assert_allclose(table["p"], expected["P.Value"], rtol=5e-3)


@pytest.mark.parametrize("extraction", ["Bulk", "Cyto", "Nuc"])
def test_agrees_with_variance_partition(fixtures, extraction):
    counts, samples = (read(fixtures / "dream", f"seeded_{name}") for name in ("counts", "samples"))
    chosen, contrast = samples[samples["library_prep"] == extraction], ("library_type", "RiboZeroGold", "polyA")
    result = dream(counts, chosen, contrast, covariates=METRICS, donor="BrNum")
    assert_agrees(result.table, read(fixtures / "dream", f"seeded_{extraction}_results"))
    assert not result.notes


def test_agrees_on_real_counts(beside_data):
    counts, samples, expected = (
        read(beside_data("parity") / "dream", f"darmanis_{name}") for name in ("counts", "samples", "results")
    )
    result = dream(counts, samples, ("class", "neuron", "glia"), covariates=["assigned", "multimap"])
    assert_agrees(result.table, expected)


def test_weights_agree(fixtures):
    expected = read(fixtures / "dream", "seeded_Bulk_weights")
    counts = read(fixtures / "dream", "seeded_counts")[expected.columns].to_numpy()
    samples = read(fixtures / "dream", "seeded_samples").loc[expected.columns]
    design = np.c_[np.ones(len(samples)), samples["library_type"] == "polyA", samples[METRICS]]
    _, weights = voom(counts, counts.sum(axis=0) * tmm_factors(counts), design, pd.factorize(samples["BrNum"])[0])
    np.testing.assert_allclose(weights, expected, rtol=1e-3)


def test_balanced_pairs_give_the_paired_t_test():
    rng = np.random.default_rng(1)
    donors, second = np.repeat(range(4), 2), np.tile([False, True], 4)
    values = rng.normal(size=(50, 8)) + np.array([-30, 0, 10, 25])[donors]
    fit = MixedModel(values, np.ones((50, 8)), np.c_[np.ones(8), second], donors).fit(restricted=True)
    effect, unscaled, df = fit.coefficient(1)
    paired = stats.ttest_rel(values[:, second], values[:, ~second], axis=1)
    np.testing.assert_allclose(effect / np.sqrt(unscaled * fit.variance), paired.statistic, rtol=1e-4)
    np.testing.assert_allclose(df, 3, rtol=1e-3)


def test_the_prior_is_recovered_and_equal_variances_are_pooled():
    rng = np.random.default_rng(2)
    df = np.full(20_000, 6.0)
    _, prior_df = moderate_variances(rng.chisquare(df) / df * 5 / rng.chisquare(5, len(df)), df)
    assert prior_df == pytest.approx(5, rel=0.1)
    pooled, prior_df = moderate_variances(np.array([0.9, 1.0, 1.1]), df[:3])
    assert prior_df == np.inf and pooled == pytest.approx(1)


@pytest.mark.parametrize(
    ("donors", "groups", "note"),
    [
        ("11223344", "abababab", "Kenward and Roger"),
        ("111222333444", "aaaaaabbbbbb", "not moderated"),
        ("123456", "aaabbb", "no donor effect"),
        ("111111", "aaabbb", "no random effect"),
    ],
)
def test_small_designs_are_noted_and_hold_their_error_rate(donors, groups, note):
    result = dream(*simulate(donors, groups, genes=3000, donor_sd=0.6), B_AGAINST_A)
    assert note in " ".join(result.notes)
    assert 0.03 < (result.table["p"] < 0.05).mean() < 0.07
    assert (result.table["p"] < 0.001).mean() < 0.003


def test_order_other_groups_and_idle_covariates_change_nothing():
    counts, samples = simulate("111222333444555666", "abc" * 6)
    counts.iloc[:5, ::3] *= 8
    counts.iloc[5] = 0
    samples["age"] = np.random.default_rng(0).uniform(20, 80, len(samples))
    plain = dream(counts, samples[samples["group"] != "c"], B_AGAINST_A, covariates=["age"]).table
    assert np.isfinite(plain).all(axis=None) and plain.index[plain["fdr"] < 0.01].tolist() == [0, 1, 2, 3, 4]
    assert plain["log_fold_change"][:5].mean() == pytest.approx(-3, abs=0.2)
    padded = samples.assign(site="one", seconds=samples["age"] * 3e7)[::-1]
    flipped = dream(counts, padded, ("group", "a", "b"), covariates=["site", "seconds", "age"]).table
    np.testing.assert_allclose(flipped["t"], -plain["t"], atol=1e-4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"group": "a"}, {}, "Unknown group 'b'"),
        ({}, {"donor": "person"}, "Unknown sample column 'person'"),
        ({"age": [1, 2, 3, 4, 5, None]}, {"covariates": ["age"]}, "no value for the sample 's5'"),
        ({"kit": list("xyxyxy")}, {"covariates": ["kit"]}, "cannot be told from"),
        ({"kit": list("vvwxyy")}, {"covariates": ["kit"]}, "too few"),
        ({"donor": list("121212")}, {}, "cannot separate"),
        ({"donor": list("112345")}, {}, "cannot separate"),
    ],
)
def test_unfit_designs_are_refused(change, options, message):
    counts, samples = simulate("112233", "ababab")
    with pytest.raises(InputError, match=message):
        dream(counts, samples.assign(**change), B_AGAINST_A, **options)


def test_unfit_counts_are_refused():
    counts, samples = simulate("112233", "ababab")
    unfit = {"no counts": counts.iloc[:, 1:], "negative": -counts, "no reads": counts.assign(s0=0), "20": counts[:5]}
    for message, table in unfit.items():
        with pytest.raises(InputError, match=message):
            dream(table, samples, B_AGAINST_A)
