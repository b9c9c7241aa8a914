from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deconbook as db
from deconbook.benchmark.mixtures import mix_profiles, random_shares
from deconbook.core.errors import InputError
from deconbook.io.matching import translate_genes
from deconbook.stats.cell_type_expression import cell_type_expression, interaction_test, sample_expression
from deconbook.stats.differential import (
    compare_genes,
    composition_terms,
    differential_expression,
    explained_by_composition,
    linear_model,
)

CONTRAST = ("group", "case", "control")
TYPES = ["a", "b", "c"]


@pytest.fixture(scope="module")
def profiles():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(0, 0.7, (600, 3)), [f"g{i}" for i in range(600)], TYPES)
    return table * 1e6 / table.sum()


def cohort(profiles, *, case_means=(2, 1, 1), case_profiles=None, size=40, concentration=40):
    """Independent samples, whose cases differ in composition and perhaps in their profiles."""
    parts = [
        mix_profiles(
            table,
            random_shares(pd.Series(means, TYPES), samples=size, concentration=concentration, seed=seed),
            noise=0.15,
            seed=seed,
        )
        for seed, (table, means) in enumerate(
            [(profiles, (1, 1, 1)), (profiles if case_profiles is None else case_profiles, case_means)]
        )
    ]
    names = [f"s{i}" for i in range(2 * size)]
    values = pd.concat([part.bulk.values for part in parts], axis=1).set_axis(names, axis=1)
    samples = pd.DataFrame({"group": np.repeat(["control", "case"], size)}, names)
    return replace(parts[0].bulk, values=values), samples, pd.concat([part.rna for part in parts]).set_axis(names)


def test_the_linear_model_is_students_test_and_ordinary_regression():
    rng = np.random.default_rng(1)
    values, group, share = rng.normal(size=(5, 30)), np.arange(30) < 12, rng.random(30)
    found = linear_model(pd.DataFrame(values), np.c_[np.ones(30), group])
    expected = stats.ttest_ind(values[:, group], values[:, ~group], axis=1)
    np.testing.assert_allclose(found[["t", "p"]].T, [expected.statistic, expected.pvalue])
    exact = linear_model(pd.DataFrame([3 - 0.7 * group + 5 * share]), np.c_[np.ones(30), group, share])
    assert exact.loc[0, "log_fold_change"] == pytest.approx(-0.7)


@pytest.mark.parametrize("form", ["linear", "quadratic", "spline"])
def test_adjusting_for_composition_brings_false_positives_to_the_nominal_rate(profiles, form):
    bulk, samples, rna = cohort(profiles)
    assert (differential_expression(bulk, samples, CONTRAST)["fdr"] < 0.05).mean() > 0.5
    adjusted = differential_expression(bulk, samples, CONTRAST, composition=rna.iloc[::-1], form=form)
    assert 0.025 < (adjusted["p"] < 0.05).mean() < 0.08
    assert (adjusted["fdr"] < 0.05).sum() <= 2


@pytest.mark.parametrize("model", ["linear", "pydeseq2"])
def test_a_true_change_keeps_its_size_and_sign_under_adjustment(profiles, model, capsys):
    bulk, samples, rna = cohort(profiles.iloc[:80])
    bulk.values.loc["g0", samples["group"] == "case"] *= 2
    result = differential_expression(bulk, samples, CONTRAST, composition=rna, model=model)
    assert result.loc["g0", "log_fold_change"] == pytest.approx(1, abs=0.15)
    assert result["p"].idxmin() == "g0"
    assert (result["fdr"] < 0.05).sum() <= 3
    assert capsys.readouterr() == ("", "")


def test_terms_leave_out_what_adds_nothing_and_a_spline_holds_any_cubic():
    share = pd.Series(np.r_[np.zeros(12), np.linspace(0.01, 0.4, 18)])
    table = pd.DataFrame({"rare": share, "absent": 0.0, "rest": 1 - share}).round(4)
    np.testing.assert_allclose(composition_terms(table, "quadratic"), np.c_[table["rare"], table["rare"] ** 2])
    basis, cubic = np.c_[np.ones(30), composition_terms(table, "spline")], (table["rare"] - 0.1) ** 3
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, cubic)[0], cubic, atol=1e-12)


def test_repeated_donors_are_not_counted_twice(profiles):
    bulk, samples, _ = cohort(profiles, case_means=(1, 1, 1), size=12, concentration=5000)
    twice = pd.concat([bulk.values] * 3, axis=1, ignore_index=True).rename(columns=str)
    bulk = replace(bulk, values=twice * np.random.default_rng(0).lognormal(0, 0.03, twice.shape))
    samples = pd.concat([samples.assign(donor=samples.index)] * 3).set_axis(twice.columns)
    assert (differential_expression(bulk, samples, CONTRAST, donor=None)["p"] < 0.05).mean() > 0.2
    assert (differential_expression(bulk, samples, CONTRAST)["p"] < 0.05).mean() < 0.08
    with pytest.raises(InputError, match="several samples"):
        differential_expression(bulk, samples, CONTRAST, model="pydeseq2")


def test_bad_designs_are_refused_by_name(profiles):
    bulk, samples, rna = cohort(profiles, size=8)
    faults = {
        "no values for the sample 's0'": {"composition": rna.iloc[1:]},
        "'method' holds text": {"composition": rna.assign(method="hspe")},
        "cannot be told from": {"composition": (samples == "case").astype(float)},
        "Did you mean 'spline'": {"composition": rna, "form": "splines"},
        "sample column 'person'": {"donor": "person"},
        "sample column 'age'": {"covariates": ["age"]},
    }
    for message, options in faults.items():
        with pytest.raises(InputError, match=message):
            differential_expression(bulk, samples, CONTRAST, **options)
    with pytest.raises(InputError, match="needs counts"):
        differential_expression(replace(bulk, units="tpm"), samples, CONTRAST, model="pydeseq2")
    with pytest.raises(InputError, match="names 'other'"):
        differential_expression(bulk, samples.rename({"s0": "other"}), CONTRAST)
    with pytest.raises(InputError, match="sum to one"):
        interaction_test(bulk, samples, CONTRAST, rna[["a", "b"]])
    with pytest.raises(InputError, match="varies too little"):
        cell_type_expression(bulk, rna * 0 + 1 / 3)


def test_expression_within_types_is_recovered(profiles):
    bulk, _, rna = cohort(profiles, concentration=2)
    exact = replace(bulk, values=profiles @ rna.T)
    np.testing.assert_allclose(cell_type_expression(exact, rna), profiles, rtol=1e-8)
    assert np.median(np.abs(cell_type_expression(bulk, rna) / profiles - 1)) < 0.05


def test_a_change_is_found_in_its_own_type_despite_a_gap(profiles):
    changed = profiles.copy()
    genes = profiles.index[profiles["b"] > profiles[["a", "c"]].max(axis=1)][:20]
    changed.loc[genes, "b"] *= np.resize([1.6, 0.4], 20)
    result = interaction_test(
        *(made := cohort(profiles, case_profiles=changed, concentration=2))[:2], CONTRAST, made[2]
    )
    called = result["fdr"].unstack() < 0.05
    assert called.loc[genes, "b"].mean() > 0.9
    assert called.sum().sum() - called.loc[genes, "b"].sum() <= 3
    true_change = (changed * 1e6 / changed.sum() - profiles).loc[genes, "b"]
    assert np.median(result["difference"].unstack().loc[genes, "b"] / true_change) == pytest.approx(1, abs=0.1)
    assert 0.015 < (result["p"].drop(genes, level="gene") < 0.05).mean() < 0.07


def repeated(profiles, *, size):
    """Three libraries of each donor, who differ from each other but not by group."""
    bulk, samples, rna = cohort(profiles, case_means=(1, 1, 1), size=size, concentration=5)
    names = [f"{name}_{library}" for library in range(3) for name in samples.index]
    values, samples, rna = (pd.concat([table] * 3).set_axis(names) for table in (bulk.values.T, samples, rna))
    values = values.T * np.random.default_rng(0).lognormal(0, 0.05, values.T.shape)
    return replace(bulk, values=values), samples.assign(subject=[name[:-2] for name in names]), rna


@pytest.mark.parametrize("units", ["counts", "tpm"])
def test_genes_with_repeated_subjects_match_the_single_tests(profiles, units):
    bulk, samples, rna = repeated(profiles, size=10)
    bulk = replace(bulk, units=units)
    table = compare_genes(bulk, samples, "group", rna).set_index("gene")
    assert 0.025 < (table["p"] < 0.05).mean() < 0.08
    for suffix, composition in [("", rna), ("_unadjusted", None)]:
        single = differential_expression(bulk, samples, CONTRAST, composition=composition)
        np.testing.assert_allclose(table.loc[single.index, "p" + suffix], single["p"])


def test_composition_explains_its_own_genes_and_not_a_true_change_in_a_third_group(profiles):
    bulk, samples, rna = cohort(profiles)
    samples.loc[samples.index[:15], "group"] = "treated"
    bulk.values.loc["g0", samples["group"] == "treated"] *= 2
    table = compare_genes(bulk, samples, ("group", "control"), rna)
    assert list(table)[:6] == ["gene", "group", "log_fold_change", "p", "fdr", "log_fold_change_unadjusted"]
    treated = table[table["group"] == "treated"].iloc[0]
    assert treated["gene"] == "g0" and treated["log_fold_change"] == pytest.approx(1, abs=0.2)
    explained = explained_by_composition(table)
    assert explained[(table["group"] == "case") & (table["fdr_unadjusted"] < 0.001)].mean() > 0.9
    assert not explained[treated.name]


def test_the_interaction_test_does_not_count_a_donor_twice(profiles):
    bulk, samples, rna = repeated(profiles, size=15)
    assert (interaction_test(bulk, samples, CONTRAST, rna, donor=None)["p"] < 0.05).mean() > 0.15
    assert 0.015 < (interaction_test(bulk, samples, CONTRAST, rna)["p"] < 0.05).mean() < 0.07


def test_the_reference_separates_types_that_the_cohort_cannot(profiles):
    bulk, _, rna = cohort(profiles, case_means=(1, 1, 1), size=5, concentration=1000)
    platform = np.random.default_rng(0).lognormal(0, 0.5, (len(profiles), 1))
    estimate = db.Estimate(rna, "rna", profiles=profiles * platform)
    assert np.median(np.abs(cell_type_expression(bulk, estimate) / profiles - 1)) < 0.1
    assert np.median(np.abs(cell_type_expression(bulk, rna) / profiles - 1)) > 0.3


def test_samples_types_add_up_to_the_bulk_whichever_genes_are_chosen(profiles):
    bulk, _, rna = cohort(profiles, concentration=5)
    found = sample_expression(bulk, rna)
    np.testing.assert_allclose(sum(found[name] * rna[name] for name in TYPES), bulk.cpm(), rtol=1e-6)
    chosen = sample_expression(bulk, rna, genes=["g599", "g3"], cell_types="b")
    np.testing.assert_allclose(chosen["b"], found["b"].loc[["g599", "g3"]])
    with pytest.raises(InputError, match="Unknown gene 'G3'"):
        sample_expression(bulk, rna, genes="G3")


def test_real_markers_are_highest_in_their_own_type(beside_data):
    beside_data("data")
    bulk = db.load_study("public").bulk
    found = cell_type_expression(bulk, db.deconvolve(bulk, "multibrain"))
    markers = {"GFAP": "Astro", "AQP4": "Astro", "SNAP25": "Neuron", "MBP": "Oligo", "CX3CR1": "Micro", "CLDN5": "Endo"}
    assert found.loc[translate_genes(pd.Index(markers), bulk.genes)].idxmax(axis=1).tolist() == list(markers.values())


def test_real_donors_profiles_are_followed_better_than_by_the_bulk(beside_data):
    beside_data("data")
    nuclei = db.read_reference("velmeshev-nuclei")
    donors = nuclei.cell_counts.index[nuclei.cell_counts.min(axis=1) >= 10]
    counts = nuclei.pseudobulk.counts
    truth = {name: (counts * 1e6 / counts.sum())[name][donors] for name in nuclei.cell_types}
    rna = random_shares(pd.Series(1.0, nuclei.cell_types), samples=len(donors), concentration=12).set_axis(donors)
    bulk = db.Bulk(sum(table * rna[name] for name, table in truth.items()), "linear")
    estimate = db.deconvolve(bulk, db.read_reference("multibrain").on_types(nuclei.cell_types))
    found = sample_expression(bulk, estimate, genes=bulk.genes[bulk.values.mean(axis=1) > 20])
    for name, table in truth.items():
        true = np.log2(table.loc[found.index] + 1)
        ours, plain = (true.corrwith(np.log2(guess + 1)).mean() for guess in (found[name], bulk.values))
        assert ours > plain, name
