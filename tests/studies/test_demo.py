import numpy as np
import pandas as pd
import pytest
from scipy.optimize import nnls

from deconbook.studies.demo.benchmark import CORTEX, FAILING
from deconbook.studies.demo.cohorts import SECOND_TISSUE
from deconbook.studies.study import load_study


def test_the_design_is_the_papers(demo):
    assert demo.simulated and demo.bulk.genes.str.startswith("SIM").all()
    assert demo.samples[["donor", "block", "library_combo"]].nunique().tolist() == [10, 19, 6]
    assert len(demo.samples) == 110
    sequenced = demo.cohorts["sequenced"].samples
    assert sequenced["library_type"].value_counts().to_dict() == {"RiboZeroGold": 57, "polyA": 56}
    assert set(sequenced.index.difference(demo.samples.index)) == set(FAILING)
    assert len(demo.references["many-donors"].cell_counts) == 52
    assert demo.cohorts["regions"].samples["region"].nunique() == 13


def test_the_numbers_are_the_same_everywhere_and_in_any_order(demo):
    fresh = load_study("demo")
    assert fresh.cohorts["regions"].bulk.values.to_numpy().sum() == 396_107_689
    assert fresh.bulk.values.equals(demo.bulk.values)
    assert (fresh.bulk.values.iloc[:100].to_numpy().sum(), demo.reference.cells.totals.sum()) == (12_886_140, 6_774_069)


def test_library_type_is_the_first_component(demo):
    logs = np.log2(demo.bulk.cpm() + 1)
    _, sizes, components = np.linalg.svd(logs.sub(logs.mean(axis=1), axis=0), full_matrices=False)
    assert sizes[0] ** 2 / (sizes**2).sum() == pytest.approx(0.627, abs=0.05)
    assert abs(np.corrcoef(components[0], demo.samples["library_type"] == "polyA")[0, 1]) > 0.98


def test_shares_of_rna_and_of_cells_differ_by_the_rna_content(demo):
    rna = demo.cell_truth * demo.cell_sizes["akt3"]
    pd.testing.assert_frame_equal(rna.div(rna.sum(axis=1), axis=0), demo.truth)


def test_the_truth_is_what_the_counts_hold(demo):
    cohort = demo.cohorts["second-tissue"]
    profiles = SECOND_TISSUE.profiles().T
    scale = profiles.mean(axis=1)
    fitted = [nnls(profiles / scale[:, None], sample / scale)[0] for sample in cohort.bulk.cpm().to_numpy().T / 1e6]
    assert np.abs(fitted - cohort.truth.to_numpy()).max() < 0.03


def test_the_changed_genes_change(demo):
    cohort = demo.cohorts["case-control"]
    means = np.log2(cohort.bulk.cpm() + 1).T.groupby(cohort.samples["diagnosis"]).mean()
    planted = cohort.changed_genes.query("cell_type == 'all'")["log2_fold_change"]
    assert (means.loc["Case"] - means.loc["Control"]).corr(planted) > 0.95


def test_imaging_has_the_form_of_the_real_table(demo):
    sections = demo.measured.groupby("section")
    assert sections["proportion"].sum().to_numpy() == pytest.approx(1)
    assert (sections["confidence"].first() != "Low").sum() == 25
    medians = demo.measured.groupby("cell_type")["proportion"].median()
    assert medians[["Astro", "Excit", "Inhib"]].to_numpy() == pytest.approx([0.09, 0.23, 0.11], abs=0.03)


def test_every_part_uses_the_same_genes_and_labels(demo):
    for cohort in (demo, *demo.cohorts.values()):
        assert cohort.samples.index.equals(cohort.bulk.samples) and cohort.truth.index.equals(cohort.bulk.samples)
        assert cohort.truth.sum(axis=1).to_numpy() == pytest.approx(1)
    for reference in demo.references.values():
        assert reference.genes.equals(demo.bulk.genes)
        names = demo.common_labels(reference.cell_types, CORTEX.types.index)
        assert {names[name] for name in reference.cell_types} <= {*CORTEX.types.index, "Neuron"}
    assert demo.same_source("subtypes", "paired") and not demo.same_source("paired", "few-donors")
