"""Mixtures whose answer is known, and the cases where the original programs crash or lose a cell type."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.mixtures import mix_cells
from deconbook.core.estimate import rescale
from deconbook.methods.dwls.signature import condition_estimate
from deconbook.methods.dwls.subsets import r_sample
from deconbook.methods.registry import DLPFC_METHODS


@pytest.fixture(scope="module")
def mixed(sim7):
    """Noise-free mixtures of the mean cells, with their shares of cells and of RNA."""
    profiles = sim7.reference.profiles
    cells = np.random.default_rng(0).dirichlet(np.full(7, 3.0), 30)
    cells = pd.DataFrame(cells, [f"s{i}" for i in range(30)], profiles.columns)
    return db.Bulk(1e4 * profiles @ cells.T), cells, rescale(cells, profiles.sum())


def rmse(estimate, truth):
    return np.sqrt(((estimate.proportions - truth) ** 2).to_numpy().mean())


@pytest.mark.parametrize("method", ["music", "hspe", "dwls", "bayesprism", "cibersort"])
def test_conversions_recover_both_kinds_of_share(sim7, mixed, method):
    bulk, cells, rna = mixed
    for fractions, truth, other in [("rna", rna, cells), ("cells", cells, rna)]:
        estimate = db.deconvolve(bulk, sim7.reference, method=method, markers="mean-ratio-top25", fractions=fractions)
        assert estimate.fraction_of == fractions
        # hspe's geometric means of shallow pseudobulks are biased, so it alone is not near exact.
        assert rmse(estimate, truth) < (rmse(estimate, other) / 3 if method == "hspe" else 0.01)


def s_mode_error_ratio(sim7, mixed, seed, markers=None):
    bulk, _, rna = mixed
    shift = np.random.default_rng(seed).lognormal(0, 1, len(bulk.genes))
    shifted = replace(bulk, values=bulk.values.mul(shift, axis=0))
    errors = {
        mode: rmse(db.deconvolve(shifted, sim7.reference, method="cibersortx", markers=markers, mode=mode), rna)
        for mode in ("S", "none")
    }
    return errors["S"] / errors["none"]


@pytest.mark.parametrize("seed", range(3))
def test_s_mode_lowers_the_error_under_a_platform_shift(sim7, mixed, seed):
    assert s_mode_error_ratio(sim7, mixed, seed, "mean-ratio-top25") < 1


def test_on_its_default_markers_s_mode_lowers_it_on_average(sim7, mixed):
    ratios = [s_mode_error_ratio(sim7, mixed, seed) for seed in range(10)]
    assert np.log(ratios).mean() < 0


@pytest.mark.parametrize("mode", ["none", "B"])
def test_cibersortx_recovers_unshifted_mixtures(sim7, mixed, mode):
    bulk, _, rna = mixed
    assert rmse(db.deconvolve(bulk, sim7.reference, method="cibersortx", mode=mode), rna) < 0.02


def test_bisque_learns_a_platform_from_overlapping_samples(sim7):
    reference = sim7.reference
    counted = reference.cell_counts.div(reference.cell_counts.sum(axis=1), axis=0)
    other = pd.DataFrame([counted.iloc[:2].mean(), counted.iloc[3:].mean()], ["x", "y"])
    truth = pd.concat([counted, other])
    bulk = db.Bulk(reference.signature() @ truth.T + 50)
    estimate = db.deconvolve(bulk, reference, method="bisque", markers="full", fractions="native", overlap=True)
    assert np.allclose(estimate.proportions, truth, atol=1e-6)
    assert list(estimate.fit["status"] == "ok") == [False] * 6 + [True] * 2


def test_cell_sizes_rescale_music(sim7):
    sizes = pd.Series(np.arange(1.0, 8), sim7.reference.cell_types)
    plain = db.deconvolve(sim7.bulk, sim7.reference, method="music")
    sized = db.deconvolve(sim7.bulk, sim7.reference, method="music", cell_sizes=sizes, fractions="native")
    assert rmse(sized, rescale(plain.proportions, 1 / sizes)) < 0.01


def test_shares_of_cells_are_refused_without_rna_content(sim7):
    with pytest.raises(db.InputError, match="cell-sizes"):
        db.deconvolve(sim7.bulk, replace(sim7.reference, units="counts"), method="hspe", fractions="cells")


@pytest.mark.parametrize("method", DLPFC_METHODS)
def test_a_type_of_four_cells_from_one_donor_is_kept(sim7, method):
    labels = sim7.reference.labels
    micro = (labels["cell_type"] == "Micro").to_numpy()
    reference = sim7.reference.on_cells(~micro | (micro.cumsum() <= 4))
    assert (reference.cell_counts["Micro"] > 0).sum() == 1
    numbers = pd.DataFrame(100, ["few", "some", "many"], reference.cell_types).assign(Micro=[5, 100, 400])
    found = db.deconvolve(mix_cells(sim7.reference, numbers).bulk, reference, method=method).proportions
    assert found["Micro"].is_monotonic_increasing
    assert found.loc["many", "Micro"] > 0


def test_dwls_keeps_a_type_with_one_candidate_gene(sim7, mixed):
    bulk, _, rna = mixed
    markers = db.find_markers(sim7.reference).query("cell_type != 'Astro' or rank == 1")
    estimate = db.deconvolve(bulk, sim7.reference, method="dwls", markers=markers)
    assert "Astro" in estimate.notes[0]
    assert rmse(estimate, rna) < 1e-3


def test_dwls_draws_and_estimates_as_r_does():
    assert r_sample(1, 10, 5) == [8, 3, 6, 0, 1]
    assert condition_estimate(np.array([[5, 1, 0], [1, 4, 2], [2, 1, 6], [0, 2, 1]])) == pytest.approx(2.777224185)


def test_bayesprism_drops_ribosomal_sex_linked_and_noncoding_genes():
    kept, dropped = ["GFAP", "MBP", "RPS6KA1", "NOT-A-GENE"], ["RPL13A", "MRPS5", "PLP1", "MALAT1", "NEAT1", "MT-CO1"]
    genes = kept + dropped + [f"filler{i}" for i in range(300)]
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (len(genes), 2)), genes, ["a", "b"])
    bulk = db.Bulk(1000 * table.mean(axis=1).to_frame("s"))
    estimate = db.deconvolve(bulk, db.Reference.from_signature(table), method="bayesprism", markers="full")
    assert list(estimate.details["profiles"].index.intersection(kept + dropped)) == kept


def test_cibersort_permutations_tell_signal_from_noise(sim7):
    noise = np.random.default_rng(0).permutation(sim7.bulk.values["S000"])
    bulk = replace(sim7.bulk, values=sim7.bulk.values[["S000"]].assign(noise=noise))
    p = db.deconvolve(bulk, sim7.reference, method="cibersort", permutations=49).fit["p_value"]
    assert p["S000"] < 0.05 < p["noise"]
