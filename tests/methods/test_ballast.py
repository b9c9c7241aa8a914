"""Ballast on simulated samples whose mismatch is known, a test for each part, and on real tissue."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.consistency import library_gap
from deconbook.benchmark.leaderboard import by_case
from deconbook.core.paths import DATA
from deconbook.io.genes import annotate
from deconbook.methods.ballast.constants import TUNED
from deconbook.methods.ballast.solve import COLLINEAR, SHALLOW, solve

TYPES = list("ABCDE")
GENES = 3000
MARKERS = 100
OWNERS = np.where(np.arange(GENES) < 5 * MARKERS, np.arange(GENES) // MARKERS, -1)
TRUTH = pd.DataFrame(np.random.default_rng(2).dirichlet([6, 4, 2, 2, 1], 40), columns=TYPES).rename(index="s{}".format)


def simulate(leak=0.02, spread=1.0):
    """Give profiles whose markers have ``leak`` of their level in the other types."""
    rng = np.random.default_rng(0)
    values = np.exp(rng.normal(3, spread, (GENES, 1)) + rng.normal(0, 0.1, (GENES, 5)))
    marked = OWNERS >= 0
    values[marked] *= np.where(OWNERS[marked, None] == np.arange(5), 1, np.reshape(leak, (-1, 1)))
    return pd.DataFrame(1e6 * values / values.sum(axis=0), [f"gene{i}x" for i in range(GENES)], TYPES)


def platform(spread):
    return np.exp(np.random.default_rng(1).normal(0, spread, GENES))


def run(tissue, signature, truth=TRUTH, effect=1.0, reads=2e7, **options):
    """Mix the tissue's profiles, each gene scaled by a platform effect, and read them with a signature."""
    tissue = tissue.mul(effect, axis=0)
    expected = reads * (tissue / tissue.sum()) @ truth.T
    counts = pd.DataFrame(np.random.default_rng(3).poisson(expected), expected.index, expected.columns)
    return db.deconvolve(db.Bulk(counts.astype(float)), db.Reference.from_signature(signature), **options)


def variant(**changes):
    return db.Method(title="variant", solve=partial(solve, constants=replace(TUNED, **changes)), markers="full")


def rmse(estimate, truth=TRUTH):
    return np.sqrt(((estimate.proportions - truth) ** 2).to_numpy().mean())


def width(estimate):
    return (estimate.upper - estimate.lower).mean()


@pytest.fixture(scope="module")
def profiles():
    return simulate()


def test_a_matching_reference_gives_the_truth_even_with_impure_markers():
    impure = simulate(leak=0.3)
    assert rmse(run(impure, impure)) < 0.003


def test_a_type_that_one_sample_in_a_thousand_has(profiles):
    truth = pd.DataFrame([[0.4, 0.3, 0.2, 0.1, 0]] * 999 + [[0.3, 0.2, 0.1, 0.1, 0.3]], columns=TYPES).rename(index=str)
    found = run(profiles, profiles, truth).proportions["E"]
    assert found.iloc[-1] == pytest.approx(0.3, abs=0.005)
    assert found.iloc[:-1].max() < 0.002


def test_gene_length_undoes_a_platform_that_favours_one_types_long_markers(profiles):
    table = pd.read_csv(DATA / "genes" / "genes.tsv.gz", sep="\t").drop_duplicates("symbol")
    genes = table[table["span"].between(5e3, 1e6)].sample(GENES, random_state=0)
    longest_first = np.argsort(-np.log(genes["span"].to_numpy()) + np.random.default_rng(0).normal(0, 1, GENES))
    named = profiles.set_axis(genes["symbol"].iloc[longest_first])
    effect = annotate(named.index)["span"].to_numpy() ** 0.4
    whole = rmse(run(named, named, effect=effect))
    assert whole < 0.5 * rmse(run(named, named, effect=effect, gene_length=False))


def test_marker_ratios_protect_against_a_reference_whose_markers_are_less_pure():
    ambient = simulate(leak=0.1)
    clean = simulate(leak=0.03)
    whole = rmse(run(clean, ambient, effect=platform(0.7)))
    assert whole < 0.7 * rmse(run(clean, ambient, effect=platform(0.7), marker_ratios=False))


def test_the_ratios_are_trusted_only_as_far_as_the_reference_misfits():
    impure = simulate(leak=0.2)
    assert rmse(run(impure, impure)) < 0.2 * rmse(run(impure, impure, method=variant(ratio_mismatch=1e-6)))


def test_the_ratios_power_restores_the_differences_that_other_types_flatten():
    impure = simulate(leak=0.05)
    whole = run(impure, impure, effect=platform(0.7)).proportions.std() / TRUTH.std()
    plain = run(impure, impure, effect=platform(0.7), method=variant(ratio_power=1)).proportions.std() / TRUTH.std()
    assert abs(whole.mean() - 1) < 0.6 * abs(plain.mean() - 1)


def test_dividing_all_reads_counts_rna_as_the_bulk_does(profiles):
    # The bulk has three times the reads on some genes that only A expresses, and that are not among the markers.
    signature = profiles.copy()
    signature.iloc[-600:, 1:] *= 0.02
    effect = np.where(np.arange(GENES) >= GENES - 600, 3, 1)
    markers = list(signature.index[: 5 * MARKERS])
    whole = rmse(run(signature, signature, effect=effect, markers=markers))
    assert whole < 0.5 * rmse(run(signature, signature, effect=effect, markers=markers, all_reads=False))


def test_no_single_gene_rules_the_shares(profiles):
    signature = profiles.copy()
    signature.iloc[-1] = [10, 10, 10, 10, 100]
    tissue = signature.copy()
    tissue.iloc[-1] = 5e5
    markers = list(signature.index[:-1])
    whole = rmse(run(tissue, signature, markers=markers))
    assert whole < 0.2 * rmse(run(tissue, signature, markers=markers, method=variant(gene_cap=1e6)))


def test_specific_markers_weigh_more():
    doubtful = np.arange(5 * MARKERS) % 4 > 0
    signature = simulate(leak=np.where(doubtful, 0.3, 0.005), spread=0.1)
    tissue = signature.copy()
    tissue.iloc[np.flatnonzero(doubtful & (OWNERS[: 5 * MARKERS] == 4)), :4] *= 2
    assert rmse(run(tissue, signature)) < 0.7 * rmse(run(tissue, signature, method=variant(specificity_power=0)))


def test_markers_that_the_bulk_does_not_capture_weigh_less(profiles):
    effect = np.where((OWNERS == 0) & (np.arange(GENES) % 3 == 0), 0.01, 1)
    whole = rmse(run(profiles, profiles, effect=effect, marker_ratios=False))
    assert whole < 0.5 * rmse(run(profiles, profiles, effect=effect, method=variant(faint_cpm=0, ratio_weight=0)))


def test_genes_that_the_reference_barely_saw_are_not_markers(profiles):
    signature = profiles.copy()
    signature.iloc[-100:] = [0.5, 1e-4, 1e-4, 1e-4, 1e-4]
    assert rmse(run(profiles, signature)) < 0.1 * rmse(run(profiles, signature, method=variant(noise_cpm=1e-3)))


def test_intervals_hold_the_estimate_and_the_truth_and_widen_with_mismatch(profiles):
    widths = []
    for mismatch in (0, 0.7):
        found = run(profiles, profiles, effect=platform(mismatch))
        assert ((found.lower <= found.proportions) & (found.proportions <= found.upper)).all(axis=None)
        assert ((found.lower <= TRUTH) & (found.upper >= TRUTH)).to_numpy().mean() > 0.9
        assert found.fit["mismatch"].mean() == pytest.approx(mismatch, abs=0.15)
        assert (found.fit["status"] == "ok").all()
        widths.append(width(found).mean())
    assert widths[1] > 1.5 * widths[0]


def test_intervals_reach_zero_for_an_absent_type_whose_markers_leak():
    truth = pd.DataFrame([[0.4, 0.3, 0.2, 0.1, 0]], ["s"], TYPES)
    found = run(simulate(leak=0.1), simulate(leak=0.05), truth, effect=platform(0.7))
    assert found.proportions["E"].item() > 0.03
    assert found.lower["E"].item() == 0


def test_a_shallow_sample_gets_a_wide_interval_and_says_so(profiles):
    shallow = run(profiles, profiles, reads=3000)
    assert (shallow.fit["status"] == SHALLOW).all()
    assert width(shallow).mean() > 1.5 * width(run(profiles, profiles)).mean()
    assert ((shallow.lower <= TRUTH) & (shallow.upper >= TRUTH)).to_numpy().mean() > 0.9


@pytest.mark.parametrize("difference", [0.0, 0.3])
def test_close_subtypes_get_wide_intervals_and_are_named(profiles, difference):
    signature = profiles.assign(B=profiles["A"] * platform(difference))
    found = run(signature, signature)
    assert (found.fit["status"] == COLLINEAR).all()
    assert "'A', 'B' from" in found.notes[-1]
    assert width(found)["B"] > 2 * width(run(profiles, profiles))["B"]
    assert np.allclose(found.proportions[["A", "B"]].sum(axis=1), TRUTH[["A", "B"]].sum(axis=1), atol=0.01)


def test_a_shift_between_groups_survives(profiles):
    truth = pd.DataFrame([[0.4, 0.25, 0.15, 0.1, 0.1], [0.35, 0.2, 0.25, 0.1, 0.1]], ["control", "case"], TYPES)
    found = run(profiles, profiles, truth, effect=platform(0.8)).proportions["C"]
    assert found["case"] - found["control"] == pytest.approx(0.1, rel=0.15)


def test_a_signature_cut_to_its_markers_gives_shares_of_all_rna(profiles):
    assert rmse(run(profiles, profiles.iloc[60 : 5 * MARKERS])) < 0.003


def test_cases_of_brain_profiles_mixed_by_computer(beside_data):
    folder = beside_data("accuracy")
    errors = []
    for name in pd.read_csv(folder / "peers.tsv", sep="\t", index_col=0).columns.drop("geometric_mean"):
        (reference,) = (path for path in (folder / name).iterdir() if path.name.startswith(("reference", "signature")))
        found = db.deconvolve(folder / name / "bulk.tsv.gz", reference)
        errors.append(rmse(found, pd.read_csv(folder / name / "truth.tsv", sep="\t", index_col=0)))
    assert np.exp(np.log(errors).mean()) <= 0.036


def test_real_bulk_is_no_worse_than_recorded(beside_data):
    beside_data("data")
    scores = db.benchmark("ballast", study="real").query("method == 'ballast'")
    assert np.exp(np.log(by_case(scores)).mean().item()) < 0.076
    assert scores["within"].mean() > 0.84
    assert 0.85 <= scores.loc[scores["truth_of"] == "rna", "coverage"].mean() <= 0.95


@pytest.fixture(scope="module")
def public(beside_data):
    beside_data("data")
    return db.load_study("public")


def test_real_microglia_follow_their_markers(public):
    microglia = db.deconvolve(public.bulk, "multibrain").proportions["Micro"]
    is_marker = annotate(public.bulk.genes)["symbol"].isin(["CSF1R", "C1QB", "P2RY12", "CX3CR1", "AIF1"])
    assert microglia.min() > 1e-4
    assert microglia.corr(np.log2(public.bulk.cpm()[is_marker] + 1).mean(), method="spearman") >= 0.9


def test_real_library_types_agree(public):
    cohort = public.cohorts["huuki-myers"]
    assert library_gap(db.deconvolve(cohort.bulk, cohort.reference).proportions, cohort.samples) <= 0.1


def test_real_samples_do_not_move_when_other_regions_join(public):
    cohort = public.cohorts["ramaker"]
    cortex = cohort.samples.index[cohort.samples["region"] == "DLPFC"]
    together = db.deconvolve(cohort.bulk, "allen-mtg").proportions.loc[cortex]
    assert np.allclose(db.deconvolve(cohort.bulk.on_samples(cortex), "allen-mtg").proportions, together)
