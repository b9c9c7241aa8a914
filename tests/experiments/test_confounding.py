import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.experiments import attribution, confounding, independence
from deconbook.experiments.case_control import compare_groups, find_cohort
from deconbook.experiments.pools import cell_pools
from deconbook.experiments.power import discriminatory_power, tolerated_gaps
from deconbook.stats.differential import differential_expression


@pytest.fixture(scope="module")
def demo():
    return db.load_study("demo")


@pytest.fixture(scope="module")
def experiment(demo):
    (made,) = confounding.experiments_on(cell_pools(demo, genes=1500))
    return made


def assert_adjustment_works(experiment):
    table = confounding.false_positives(experiment, [0, 0.05, 0.1, 0.3], replicates=2)
    calls, rates = (table.pivot_table(column, "gap", "adjustment") for column in ("false_positives", "rate"))
    assert (np.diff(rates["none"]) > 0.05).all()
    assert calls.loc[0, "none"] <= 2
    assert calls.loc[0.3, "none"] > 0.4 * table["genes"].max()
    assert rates.drop(columns="none").mean().between(0.035, 0.07).all()
    assert calls.drop(columns="none").mean().max() <= 2
    unadjusted = table[(table["adjustment"] == "none") & (table["gap"] == 0.1)]
    assert unadjusted["up"].max() < 1e-6 and unadjusted["down"].min() > 0.5


def test_false_positives_climb_with_the_gap_unless_true_or_estimated_composition_is_a_covariate(experiment):
    assert_adjustment_works(experiment)


def test_they_do_so_in_real_nuclei_too(beside_data):
    beside_data("data")
    pools = cell_pools(db.load_study("public"), ["velmeshev-nuclei"], genes=1500)
    assert_adjustment_works(confounding.experiments_on(pools)[1])


def test_the_simulation_fits_the_model_that_users_get(experiment):
    mixed = experiment.mix(0.1, np.random.default_rng(0))
    composition = mixed.cells[[experiment.cell_type]]
    expected = differential_expression(
        mixed.bulk, mixed.groups.to_frame(), confounding.CONTRAST, composition=composition
    )
    pd.testing.assert_frame_equal(dict(experiment.compare(mixed, ["linear"]))["linear"], expected)


def test_reusing_donors_gives_false_positives_that_one_mixture_per_donor_does_not(demo):
    cells = cell_pools(demo, ["many-donors"], genes=800)["many-donors"]
    (experiment,) = confounding.experiments_on({"many": cells})
    rates = independence.donor_designs(experiment, gap=0.3, replicates=3).pivot_table("rate", "design", "adjustment")
    one_pool, reused, single = (rates.loc[name] for name in independence.DESIGNS)
    assert reused[["linear", "estimated"]].min() > 0.15
    assert max(one_pool[["linear", "estimated"]].max(), single[["linear", "estimated"]].max()) < 0.08
    assert single["none"] > 0.15


def test_adjustment_restores_power(experiment):
    power = discriminatory_power(experiment, [0, 0.15], [1.2]).pivot_table("power", "gap", "adjustment")
    assert power.loc[0].min() > 0.7
    assert power.loc[0.15, ["linear", "estimated"]].min() > power.loc[0.15, "none"] + 0.15


def test_the_tolerated_gap_is_where_power_crosses_its_limit():
    curves = {"none": [1, 0.9, 0.5], "linear": [1, 1, 0.8], "spline": [1, 0.99, 0.96]}
    rows = [(gap, 2, name, power) for name in curves for gap, power in zip([0, 0.1, -0.2], curves[name], strict=True)]
    found = tolerated_gaps(pd.DataFrame(rows, columns=["gap", "fold", "adjustment", "power"]))
    np.testing.assert_allclose(found.loc[2], [0.05, 0.125, np.nan])


def test_changes_are_traced_to_their_type_with_estimated_composition(experiment):
    table = attribution.attribution(experiment, fold=2)
    assert table["markers"].iloc[-1] > 0.8
    assert table["wrong"].max() < 0.05
    assert table["rate"].max() < 0.07
    wide = attribution.expression_recovery(experiment).loc["wide"]
    assert (wide["r"] > wide["bulk_r"]).all()


def test_adjustment_removes_the_false_calls_of_a_cohort_and_keeps_the_true(demo):
    cohort = find_cohort(demo)
    found = compare_groups(demo, cohort)
    truth = found.against_truth(cohort.changed_genes.index)
    assert truth.loc["unadjusted", "false share"] > 0.15
    assert truth.loc["adjusted", "false share"] < 0.1
    assert truth.loc["adjusted", "changed genes found"] > 0.7
    assert found.shifts()["p"].idxmin() == "Astro"
    best = found.marker_enrichment().sort_values("p").iloc[0]
    assert (best["query"], best["gene_set"]) == ("up, unadjusted only", "Astro")
    assert found.overlap()[["both", "adjusted only"]].to_numpy().sum() == len(found.calls("adjusted"))


def test_a_users_sample_table_sets_the_groups(demo, tmp_path):
    cohort, path = find_cohort(demo), tmp_path / "samples.tsv"
    table = cohort.samples.assign(ill=(cohort.samples["diagnosis"] == "Case").astype(int))[["ill", "rin"]]
    table.iloc[::-1].to_csv(path, sep="\t")
    own = compare_groups(demo, cohort, sample_table=str(path), group="ill", levels=["0"], covariates=["rin"])
    expected = compare_groups(demo, cohort, covariates=["rin"])
    pd.testing.assert_frame_equal(own.results["adjusted"], expected.results["adjusted"], atol=1e-4)
    with pytest.raises(db.InputError, match="baseline group 'Control'"):
        compare_groups(demo, cohort, sample_table=str(path), group="ill")
