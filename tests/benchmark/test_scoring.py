import numpy as np
import pandas as pd
import pytest
from scipy import stats

from deconbook.benchmark.scoring import (
    BASELINE,
    TRUE_MEAN,
    above_baseline,
    accuracy_by_group,
    accuracy_by_type,
    accuracy_table,
    best_per_method,
    score_spans,
    with_intervals,
)
from deconbook.benchmark.truth import Truth
from deconbook.core.errors import InputError
from deconbook.core.estimate import Estimate
from deconbook.stats.agreement import MEASURES, agreement


@pytest.fixture
def tables():
    rng = np.random.default_rng(1)
    known = pd.DataFrame(rng.dirichlet([8, 3, 1], 24), [f"s{i}" for i in range(24)], ["a", "b", "c"])
    estimate = (known + rng.normal(0, 0.08, known.shape)).clip(lower=0).round(2)
    return estimate, known.mask(rng.random(known.shape) < 0.2)


def plain_scores(estimate, known):
    seen = np.isfinite(known)
    x, y = estimate[seen], known[seen]
    types = [(a[keep], b[keep]) for a, b, keep in zip(estimate.T, known.T, seen.T, strict=True)]
    rmse = np.sqrt(np.mean((x - y) ** 2))
    nmae = np.mean([np.abs(a - b).mean() / b.mean() for a, b in types])
    within = np.mean([stats.pearsonr(a, b)[0] for a, b in types])
    return [stats.pearsonr(x, y)[0], stats.spearmanr(x, y)[0], rmse, rmse / y.mean(), nmae, within]


def test_scores_equal_scipy_on_incomplete_measurements_in_any_order(tables):
    estimate, known = tables
    table = accuracy_table({"m": estimate.iloc[::-1, ::-1]}, known)
    assert table.loc["m", list(MEASURES)].tolist() == pytest.approx(plain_scores(estimate.values, known.values))


def test_weights_equal_repeating_the_samples(tables):
    estimate, known = (table.to_numpy() for table in tables)
    weights = np.random.default_rng(0).poisson(1, (5, len(known)))
    scores = agreement(estimate, known, weights.astype(float))
    for draw, counts in enumerate(weights):
        expected = plain_scores(estimate.repeat(counts, axis=0), known.repeat(counts, axis=0))
        assert [scores[name][draw] for name in MEASURES] == pytest.approx(expected)


def test_a_constant_scores_well_pooled_and_zero_within_types(tables):
    row = accuracy_table({}, Truth(tables[1], pd.Series({"a": 0.6, "b": 0.3, "c": 0.1}))).loc[BASELINE]
    assert row["pearson"] > 0.8
    assert row[["within", "within_lower", "within_upper"]].tolist() == [0, 0, 0]


def test_more_libraries_of_the_same_donors_do_not_narrow_the_interval(tables):
    estimate, known = tables
    copies = [pd.concat([table.rename(index=f"{{}}_{i}".format) for i in range(6)]) for table in tables]
    donors = pd.Series(np.tile(known.index, 6), copies[1].index)
    repeated = accuracy_table({"m": copies[0]}, Truth(copies[1], donors=donors))
    pd.testing.assert_frame_equal(repeated, accuracy_table({"m": estimate}, known))


def test_intervals_cover_the_true_error():
    rng = np.random.default_rng(0)
    known = pd.DataFrame(rng.random((60, 3)))
    table = accuracy_table({i: known + rng.normal(0, 0.1, known.shape) for i in range(100)}, known, draws=200)[:-1]
    assert 0.88 <= ((table["rmse_lower"] < 0.1) & (table["rmse_upper"] > 0.1)).mean() < 1


def test_types_measured_together_are_summed_and_nothing_is_renormalised():
    estimate = pd.DataFrame({"Oligo": [0.1, 0.2, 0.3], "OPC": 0.1, "Excit": [0.8, 0.7, 0.6]})
    labels = {"Oligo": "OligoOPC", "OPC": "OligoOPC"}
    truth = Truth(pd.DataFrame({"OligoOPC": [0.2, 0.3, 0.4]}), estimate.mean(), labels=labels)
    assert accuracy_table({"m": estimate}, truth)["rmse"].tolist() == pytest.approx([0, np.sqrt(0.02 / 3)])


def test_differences_are_paired(tables):
    estimate, known = tables
    table = accuracy_table({"m": estimate, "same": estimate}, known, versus="m")
    assert (table.loc["same"] == 0).all()
    assert table.loc[TRUE_MEAN, "within_upper"] < 0


def test_enrichment_scores_get_only_the_correlation_within_types(tables):
    estimate, known = tables
    table = accuracy_table({"m": estimate, "scores": Estimate(estimate * 40 - 3, None)}, known)
    assert table.loc["scores"].dropna().index.tolist() == ["within", "within_lower", "within_upper"]
    assert table.loc["scores", "within"] == pytest.approx(table.loc["m", "within"])
    assert with_intervals(table).loc["scores", "RMSE"] == ""


def test_tables_by_type_and_group_each_carry_the_baseline(tables):
    estimate, known = tables
    by_type = accuracy_by_type({("m", "g"): estimate}, known, names=("method", "gene_set"))
    assert by_type.loc[("b", "m", "g"), "pearson"] == pytest.approx(estimate["b"].corr(known["b"]))
    groups = pd.Series(["x", "y"] * 12, known.index, name="library")
    by_group = accuracy_by_group({"m": estimate}, Truth(known), groups)
    assert by_group.index.tolist() == [("x", "m"), ("x", TRUE_MEAN), ("y", "m"), ("y", TRUE_MEAN)]
    pd.testing.assert_frame_equal(by_group.loc["y"], accuracy_table({"m": estimate}, known[1::2]))


def test_one_donor_gives_no_interval(tables):
    estimate, known = tables
    table = accuracy_table({"m": known.fillna(0)}, Truth(known, donors=pd.Series("d", known.index)))
    assert with_intervals(table).loc["m"].tolist() == ["1.00", "0.000", "1.00"]
    assert table.filter(like="_lower").isna().all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="b"), "cell type 'b'"),
        (lambda table: table.drop(index="s3"), "sample 's3'"),
        (lambda table: table.assign(c=np.nan), "missing values for 'c'"),
    ],
)
def test_an_incomplete_estimate_is_refused(tables, change, message):
    with pytest.raises(InputError, match=message):
        accuracy_table({"m": change(tables[0])}, tables[1])


def test_the_best_row_is_never_the_baseline(tables):
    estimate, known = tables
    runs = {("n", "far"): estimate + 0.5, ("n", "near"): estimate + 0.3, ("m", "far"): 1 - estimate}
    table = accuracy_table(runs, known, names=("method", "form"))
    assert best_per_method(table, "rmse").index.tolist() == [("n", "near"), ("m", "far"), (TRUE_MEAN, "")]
    assert score_spans(table).loc["n", ["rmse", "within"]].tolist() == pytest.approx([0.2, 0], abs=0.01)
    assert above_baseline({"good": estimate, "bad": 1 - estimate}, Truth(known), "within") == ["good"]
