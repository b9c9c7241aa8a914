"""Mean Ratio and 1vALL against DeconvoBuddies, and the named sets built on them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deconbook as db
from deconbook.markers.mean_ratio import mean_ratio
from deconbook.markers.one_vs_all import one_vs_all


def pairs(table):
    return set(zip(table["gene"], table["cell_type"], strict=True))


def test_mean_ratio_equals_the_original(case):
    theirs = case.table("full/mean_ratio", None).rename(columns={"cellType.target": "cell_type"})
    ours = mean_ratio(case.reference)
    assert pairs(ours) == pairs(theirs)
    both = ours.merge(theirs)
    assert np.allclose(both["ratio"], both["MeanRatio"], rtol=1e-6, atol=0)
    assert np.allclose(both["mean"], both["mean.target"], rtol=1e-6, atol=0)
    assert (both["rank"] == both["MeanRatio.rank"]).all()


def test_one_vs_all_equals_the_original(sim7):
    theirs = sim7.table("full/1vall", None).rename(columns={"cellType.target": "cell_type"})
    both = one_vs_all(sim7.reference).merge(theirs)
    assert len(both) == len(theirs)
    columns = {"difference": "logFC", "standardised": "std.logFC", "log_p": "log.p.value", "log_fdr": "log.FDR"}
    for ours, original in columns.items():
        assert np.allclose(both[ours], both[original], rtol=1e-6, atol=1e-12), ours
    assert (both["rank"] == both["std.logFC.rank"]).all()


def test_top25_equals_the_original(case):
    assert pairs(db.find_markers(case.reference, among=case.bulk.genes)) == pairs(case.markers("top25"))


def test_one_vs_all_top25_equals_the_original(case):
    table = one_vs_all(case.reference)
    assert pairs(table[(table["rank"] <= 25) & table["gene"].isin(case.bulk.genes)]) == pairs(
        case.table("full/1vall.markers", None)
    )


def test_one_donor_gets_welchs_test(sim7):
    reference = sim7.reference.on_cells(sim7.reference.labels["donor"] == "D00")
    counts = reference.cells.matrix()[:, :50].toarray().astype(float)
    inside = (reference.labels["cell_type"] == "Excit").to_numpy()
    varying = counts[inside].any(axis=0) & counts[~inside].any(axis=0)
    expected = stats.ttest_ind(counts[inside], counts[~inside], equal_var=False, alternative="greater").pvalue
    ours = one_vs_all(reference).query("cell_type == 'Excit'").set_index("gene").loc[reference.genes[:50], "log_p"]
    assert np.allclose(np.exp(ours)[varying], expected[varying])


def test_threshold_sets_follow_their_rules(sim7):
    table = mean_ratio(sim7.reference)
    assert pairs(db.find_markers(sim7.reference, "mean-ratio-over2")) == pairs(table.query("ratio > 2"))
    chosen = db.find_markers(sim7.reference, "mean-ratio-mad3")
    for cell_type, own in table.query("ratio > 1").groupby("cell_type"):
        limit = own["ratio"].median() + 3 * stats.median_abs_deviation(own["ratio"], scale="normal")
        assert pairs(chosen[chosen["cell_type"] == cell_type]) == pairs(own[own["ratio"] > limit])


def test_a_signature_gives_each_type_its_own_genes():
    table = pd.DataFrame({"a": [900, 10, 90], "b": [10, 900, 90]}, ["x", "y", "z"])
    assert pairs(db.find_markers(db.Reference.from_signature(table), "mean-ratio-top1")) == {("x", "a"), ("y", "b")}


def test_a_misspelt_set_is_refused(sim7):
    with pytest.raises(db.InputError, match="Did you mean 'mean-ratio-top25'"):
        db.find_markers(sim7.reference, "meanratio-top25")
