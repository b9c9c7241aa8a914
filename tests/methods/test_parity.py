"""The DLPFC paper's methods against the R originals. Tolerances are explained in fixtures/sim7/README.md."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.svm import NuSVR

import deconbook as db

both_sets = pytest.mark.parametrize("gene_set", ["top25", "full"])


def native(case, method, gene_set, **options):
    options = {"bulk": case.bulk, "reference": case.reference, "markers": case.markers(gene_set)} | options
    return db.deconvolve(method=method, fractions="native", **options)


def gap(ours, theirs):
    assert set(ours.columns) == set(theirs.columns)
    return np.abs(ours.loc[theirs.index, theirs.columns] - theirs).to_numpy().max()


@both_sets
def test_bisque(case, gene_set):
    assert gap(native(case, "bisque", gene_set).proportions, case.table(f"{gene_set}/bisque")) < 1e-6


@both_sets
def test_music(case, gene_set):
    theirs = case.table(f"{gene_set}/music")
    # The original drops a type that only one donor has.
    reference = case.reference.on_types(theirs.columns)
    markers = case.markers(gene_set)
    markers = markers if gene_set == "full" else markers.assign(cell_type=None)
    estimate = native(case, "music", gene_set, reference=reference, markers=markers)
    assert gap(estimate.proportions, theirs) < 1e-6
    assert gap(estimate.details["unweighted"], case.table(f"{gene_set}/music.nnls")) < 1e-6


@both_sets
def test_hspe(sim7, gene_set):
    estimate = native(sim7, "hspe", gene_set)
    assert set(estimate.details["markers"]["gene"]) == set(sim7.table(f"{gene_set}/hspe.markers", None)["gene"])
    assert gap(estimate.proportions, sim7.table(f"{gene_set}/hspe")) < 1e-4


@pytest.mark.parametrize(("name", "gene_set"), [("sim7", "top25"), ("sim7", "full"), ("cortex", "top25")])
def test_dwls(request, name, gene_set):
    case = request.getfixturevalue(name)
    estimate = native(case, "dwls", gene_set)
    assert list(estimate.details["signature"].index) == list(case.table(f"{gene_set}/dwls.signature").index)
    assert list(estimate.fit["dampening"]) == list(case.table(f"{gene_set}/dwls.dampening")["j"])
    assert gap(estimate.proportions, case.table(f"{gene_set}/dwls")) < 1e-5


@both_sets
def test_bayesprism(sim7, gene_set):
    genes = sim7.bulk.genes if gene_set == "full" else sim7.markers(gene_set)["gene"]
    estimate = native(sim7, "bayesprism", gene_set, bulk=replace(sim7.bulk, values=sim7.bulk.values.loc[genes]))
    assert gap(estimate.details["first"], sim7.table(f"{gene_set}/bayesprism.first")) < 5e-3
    assert gap(estimate.proportions, sim7.table(f"{gene_set}/bayesprism")) < 5e-3


def test_bayesprism_on_cortex(cortex):
    theirs, genes = cortex.table("top25/bayesprism"), cortex.table("top25/bayesprism.phi").index
    markers = cortex.markers("top25").query("gene in @genes")
    bulk = cortex.bulk.on_samples(theirs.index)
    estimate = native(cortex, "bayesprism", "top25", bulk=bulk, markers=markers, filter_genes=False)
    assert len(estimate.details["profiles"]) == len(genes)
    assert gap(estimate.proportions, theirs) < 5e-3


@pytest.mark.parametrize(
    ("name", "gene_set", "result"),
    [("sim7", "top25", "cibersort"), ("sim7", "full", "cibersort"), ("sim7", "full", "cibersort_qn")]
    + [("cortex", "top25", "cibersort")],
)
def test_cibersort(request, name, gene_set, result):
    case = request.getfixturevalue(name)
    estimate = native(case, "cibersort", gene_set, quantiles=result.endswith("qn"))
    theirs, their_rmse = case.table(f"{gene_set}/{result}"), case.table(f"{gene_set}/{result}.fit")["RMSE"]
    assert np.allclose(estimate.fit["rmse"], their_rmse, atol=5e-3)
    apart = theirs.index[(estimate.proportions - theirs).abs().max(axis=1) >= 5e-3]
    assert len(apart) <= 2
    # The original stops libsvm at 1e-3, which can also flip a tie between two ν. Where it is over the tolerance
    # from ours, the same library must reach our answer when it is allowed to converge.
    signature = estimate.details["signature"]
    design = stats.zscore(signature.to_numpy(), axis=None, ddof=1)
    for sample in apart:
        response = stats.zscore(case.bulk.values.loc[signature.index, sample], ddof=1)
        fits = [NuSVR(kernel="linear", nu=nu, tol=1e-6).fit(design, response).coef_[0] for nu in (0.25, 0.5, 0.75)]
        candidates = [weights.clip(0) / weights.clip(0).sum() for weights in fits]
        converged = min(candidates, key=lambda shares: np.linalg.norm(design @ shares - response))
        assert np.allclose(estimate.proportions.loc[sample], converged, atol=1e-4)
