from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark import leaderboard
from deconbook.benchmark.cases import bulk_cases, mixture_cases, new_donor_case
from deconbook.methods.registry import get_method


@pytest.fixture(scope="module")
def case(sim7):
    return new_donor_case(sim7.reference, samples=8)


def scores(data="real", **errors):
    rows = [
        (method, f"{data}{number}", data, error, 0.5)
        for method, values in errors.items()
        for number, error in enumerate(values)
        if error
    ]
    table = pd.DataFrame(rows, columns=["method", "case", "data", "rmse", "within"])
    table = table.assign(rmse_lower=table["rmse"] / 2, rmse_upper=1.0, within_lower=0.0, within_upper=1.0)
    return table.replace({"mean": "true mean"})


def test_standings_are_geometric_means_of_the_methods_that_ran_everywhere():
    found = leaderboard.standings(scores(b=[0.02, 0.08], a=[0.01, 0.04], c=[0.005, None], mean=[0.001, 0.001]))
    assert list(found.index) == ["true mean", "a", "b"]
    assert found.loc["a", ["rmse", "rmse_lower", "rmse_upper", "ratio"]].tolist() == pytest.approx(
        [0.02, 0.01, 0.04, 1]
    )
    assert found.loc["b", ["ratio", "ratio_lower", "ratio_upper"]].tolist() == pytest.approx([2, 2, 2])


def test_every_row_of_a_ranking_is_scored_on_the_same_cases_and_kinds_of_data_stay_apart():
    real = scores(a=[0.01, 0.04], c=[0.02, None], mean=[0.1, 0.4])
    both = pd.concat([scores("simulated", a=[0.5, 0.5], mean=[0.3, 0.3]), real])
    everywhere, partly, simulated = leaderboard.rankings(both).values()
    assert everywhere["rmse"].to_dict() == pytest.approx({"a": 0.02, "true mean": 0.2})
    assert partly["rmse"].to_dict() == pytest.approx({"a": 0.01, "c": 0.02, "true mean": 0.1})
    assert partly.loc["c", "rmse_lower"] == 0.01
    assert simulated.loc["a", "rmse"] == pytest.approx(0.5)
    with pytest.raises(db.InputError, match="ranked apart"):
        leaderboard.standings(both)


def test_a_perfect_estimate_and_the_baselines_score_as_they_must(case):
    found = leaderboard.score_case(case, {"perfect": case.truth}).set_index("method")
    assert found.loc["perfect", ["rmse", "within"]].tolist() == pytest.approx([0, 1])
    assert found.loc["true mean", "rmse"] == pytest.approx(np.sqrt(case.truth.var(ddof=0).mean()))
    assert found.loc["equal shares", "rmse"] == pytest.approx(np.sqrt(((case.truth - 1 / 7) ** 2).mean(axis=None)))


def test_coverage_and_width_are_counted(case):
    truth = case.truth
    upper = (truth + 0.1).where(pd.Series(np.arange(8) < 4, truth.index), truth - 0.05, axis=0)
    found = leaderboard.score_case(case, {"mine": db.Estimate(truth, "rna", lower=truth - 0.1, upper=upper)}).iloc[0]
    assert found[["rmse", "coverage", "width"]].tolist() == pytest.approx([0, 0.5, 0.125])


def test_every_contestant_runs_with_its_defaults(case):
    names = leaderboard.contestants()
    assert {"ballast", "bisque"} <= set(names) and "xcell" not in names
    assert list(leaderboard.attempt_case(case, [get_method(name) for name in names]).estimates) == names


def test_cases_hold_a_truth_for_the_types_of_their_reference_and_follow_the_seed():
    study = db.load_study("demo")
    cases = bulk_cases(study) + mixture_cases(study, samples=6)
    assert len(cases) > 3
    for one, again in zip(cases, bulk_cases(study) + mixture_cases(study, samples=6), strict=True):
        assert one.simulated
        assert list(one.truth.columns) == list(one.reference.cell_types)
        np.testing.assert_allclose(one.truth.sum(axis=1), 1)
        assert one.bulk.values.equals(again.bulk.values)
    assert not cases[-1].bulk.samples.isin(mixture_cases(study, samples=6, seed=1)[-1].bulk.samples).any()


def test_a_truth_with_gaps_is_scored_where_it_is_known_and_a_stray_type_is_refused():
    study = db.load_study("demo")

    def first_case(change):
        roles = {**study.roles, "truth": study.roles["truth"].then(change)}
        return bulk_cases(replace(study, roles=roles, cohorts={}))[0]

    case = first_case(lambda truth: truth[["Astro", "Oligo"]].iloc[10:].assign(Astro=truth["Astro"].iloc[20:]))
    found = leaderboard.score_case(case, {"high": study.truth + 0.01}).iloc[0]
    assert len(case.bulk.samples) == 110
    assert found[["samples", "rmse"]].tolist() == pytest.approx([100, 0.01])
    with pytest.raises(db.InputError, match="has 'astrocyte'"):
        first_case(lambda truth: truth.rename(columns={"Astro": "astrocyte"}))


def test_the_real_cases_give_the_errors_that_were_measured_on_their_source_tables():
    study = db.load_study("real")
    if not study.at_hand():
        pytest.skip("the files are not at hand: deconbook fetch real")
    errors = leaderboard.by_case(db.benchmark("dtangle", study=study, markers="full"))["dtangle"]
    expected = {
        "kuhn_brain": 0.0349,
        "seqc": 0.0523,
        "mixology_rna": 0.1135,
        "becht": 0.1394,
        "retina": 0.0805,
        "finotello": 0.0571,
        "hoek": 0.0586,
        "monaco": 0.0476,
        "newman_pbmc": 0.1264,
        "petitprez": 0.0741,
    }
    assert errors.to_dict() == pytest.approx(expected, abs=1e-4)
