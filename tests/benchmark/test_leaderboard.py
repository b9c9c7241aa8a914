import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark import leaderboard
from deconbook.benchmark.cases import Case, new_donor_case, study_cases
from deconbook.experiments import ablation
from deconbook.methods.registry import all_methods
from deconbook.runner.execution import read_chapter


@pytest.fixture(scope="module")
def case(sim7):
    return new_donor_case(sim7.reference, samples=8)


def scores(**errors):
    rows = [
        (*key.split("_"), f"case{i}", "design", error, 0.5)
        for key, values in errors.items()
        for i, error in enumerate(values)
        if error
    ]
    return pd.DataFrame(rows, columns=["method", "markers", "case", "use", "rmse", "within"])


def test_standings_are_geometric_means_of_the_methods_that_ran_everywhere():
    table = scores(a_x=[0.01, 0.04], a_y=[0.03, 0.03], b_x=[0.05, 0.02], c_x=[0.005, None])
    table = pd.concat([table, table[:2].assign(method=leaderboard.EQUAL, markers="", rmse=0.001)])
    table = pd.concat([table, table[:2].assign(method=leaderboard.CONSTANT, markers="", rmse=0.2)])
    found = leaderboard.standings(leaderboard.with_best_markers(table))
    assert list(found.index[1:3]) == [("a", "x"), ("b", "x")] and "c" not in found.index
    assert found.loc[("a", "x"), ["rmse", "rmse_lower", "rmse_upper", "worst"]].tolist() == pytest.approx(
        [0.02, 0.01, 0.04, 2]
    )


def test_a_perfect_estimate_and_the_baselines_score_as_they_must(case):
    found = leaderboard.score_case(case, {("perfect", ""): case.truth}).set_index("method")
    assert found.loc["perfect", ["rmse", "within"]].tolist() == pytest.approx([0, 1])
    assert found.loc[leaderboard.CONSTANT, "rmse"] == pytest.approx(np.sqrt(case.truth.var(ddof=0).mean()))
    assert found.loc[leaderboard.EQUAL, "rmse"] > found.loc[leaderboard.CONSTANT, "rmse"]


def test_every_registered_method_is_ranked_or_named_and_runs_with_its_default(case):
    ranked, unranked = leaderboard.contestants()
    assert sorted(ranked + unranked) == sorted(all_methods())
    found = leaderboard.run_leaderboard([case], ranked, [])
    assert set(zip(found["method"], found["markers"], strict=True)) >= {(m, all_methods()[m].markers) for m in ranked}


def test_each_default_marker_set_is_the_best_on_the_stored_leaderboard():
    outputs = (output for cell in read_chapter("leaderboard").cells for output in cell.get("outputs", []))
    (text,) = (text for output in outputs if "Compare within a row" in (text := output.data.get("text/plain", "")))
    header, *rows = (line.replace("–", "inf").split() for line in text.splitlines()[:-1])
    records = {record.title: record for record in all_methods().values()}
    for title, *errors, _ in rows:
        by_set = dict(zip(header[1:-1], map(float, errors), strict=True))
        assert by_set[records[title].markers] == min(by_set.values()), title


def test_cases_hold_a_truth_for_the_types_of_their_reference_and_follow_the_seed():
    study = db.load_study("demo")
    cases = study_cases(study, samples=6)
    assert len(cases) > 3
    for one, again in zip(cases, study_cases(study, samples=6), strict=True):
        assert list(one.truth.columns) == list(one.reference.cell_types)
        np.testing.assert_allclose(one.truth.sum(axis=1), 1)
        assert one.bulk.values.equals(again.bulk.values)


def test_coverage_and_shifts_are_counted(case):
    truth = case.truth
    groups = pd.Series(np.arange(8) < 4, truth.index)
    upper = (truth + 0.1).where(groups, truth - 0.05, axis=0)
    estimate = db.Estimate(truth, "rna", None, truth - 0.1, upper, pd.DataFrame({"mismatch": [0.3]}))
    found = ablation.check_intervals([case], [estimate]).iloc[0]
    assert found[["rmse", "coverage", "width"]].tolist() == pytest.approx([0, 0.5, 0.125])
    shifts = ablation.recovered_shifts([Case("x", case.bulk, case.reference, truth, groups=groups)], [estimate])
    np.testing.assert_allclose(shifts["estimated"], truth[:4].mean() - truth[4:].mean())


def test_every_sample_of_every_trial_is_counted_once_in_the_warning_rates(case):
    rates = ablation.warning_rates([case], ablation.ballast_on([case]), trials=1)
    assert rates["samples"].sum() == 8 * (1 + 7)
    assert ablation.overall_rates(rates.assign(warned=[0.25] + [1] * (len(rates) - 1))) == (1, 0.25)
