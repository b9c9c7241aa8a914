"""The shipped dlpfc, gtex and asd files, on small simulated downloads that R wrote in the real classes."""

from unittest.mock import Mock

import pytest
import scipy.io

import deconbook as db
from deconbook.studies.study import load_study, study_names

pytestmark = pytest.mark.filterwarnings("ignore:.*unverified")
TYPES = ["Astro", "Endo", "Excit", "Inhib", "Micro", "OPC", "Oligo"]


def test_opening_a_study_downloads_nothing(server):
    assert {name: load_study(name).at_hand() for name in study_names()} == {
        "demo": True,
        **dict.fromkeys(["public", "real", "asd", "dlpfc", "gtex"], False),
    }
    assert server.requests == []
    assert all("untried at full size" in load_study(name).description for name in ("asd", "dlpfc", "gtex"))


def test_dlpfc(full_size_server):
    study = load_study("dlpfc")
    assert study.bulk.values.shape == (560, 60) and study.bulk.units == "counts"
    row = study.samples.loc["polyA_Br1002_mid_Bulk", ["donor", "block", "library_prep", "library_combo"]]
    assert row.tolist() == ["Br1002", "Br1002_mid", "Total", "polyA_Total"]
    assert list(study.reference.cell_types) == TYPES and len(study.reference.cell_labels) == 1200
    assert list(study.pseudobulk.samples) == list(study.nuclei_proportions.index) == sorted(set(study.samples["block"]))
    assert study.pseudobulk.values.sum().sum() == study.reference.cells.totals.sum()
    tran = study.references["tran"]
    assert tran.cell_counts.sum().to_dict() == dict(zip(TYPES, [30, 30, 60, 60, 30, 30, 30], strict=True))
    assert len(tran.cell_counts) == 3


def test_gtex_keeps_the_brain_samples_that_were_not_excluded(full_size_server):
    cohort = load_study("gtex").cohorts_of("regions")["gtex"]
    assert cohort.samples["region"].value_counts().tolist() == [3] * 13
    assert list(cohort.bulk.samples) == list(cohort.samples.index)
    assert set(cohort.samples["donor"]) == {"GTEX-D1", "GTEX-D2", "GTEX-D3"}


def test_asd(full_size_server, monkeypatch):
    parsed = Mock(wraps=scipy.io.mmread)
    monkeypatch.setattr(scipy.io, "mmread", parsed)
    study = load_study("asd")
    cortex = study.cohorts["cortex"]
    assert cortex.samples["diagnosis"].value_counts().to_dict() == {"Control": 15, "ASD": 14}
    assert cortex.bulk.values.equals(study.bulk.values[cortex.samples.index])
    assert (study.bulk.values % 2).any(axis=None), "these are the doubled whole-gene counts"
    assert study.reference.cell_counts.loc["5001"].to_dict() == dict.fromkeys(TYPES, 4) | {"Excit": 8}
    assert list(study.reference.cell_counts.index) == ["5001", "5002"]
    assert parsed.call_count == 1


def test_fetch_gets_every_file_of_a_study(full_size_server, tmp_path):
    (tmp_path / "mine.toml").write_text('[bulk]\ndownload = "dlpfc/rse_gene.Rdata"\n[reference]\nstudy = "dlpfc"')
    study = load_study(tmp_path / "mine.toml")
    assert not study.at_hand()
    assert [path.name for path in study.fetch()] == ["rse_gene.Rdata", "sce_DLPFC_annotated.zip"]
    assert study.at_hand()


def test_the_estimates_follow_the_simulated_images(small_studies):
    study = load_study(small_studies / "dlpfc.toml")
    estimate = db.deconvolve(study.bulk, study.reference, method="hspe", fractions="cells").proportions
    imaged = study.measured.pivot_table("proportion", "block", "cell_type")
    assert estimate.groupby(study.samples["block"]).mean().corrwith(imaged).dropna().mean() > 0.6


def test_a_user_adds_the_controlled_access_nuclei(small_studies):
    (small_studies / "more.toml").write_text("""
        extends = "dlpfc.toml"
        [references.mathys]
        file = "supplied/filtered_count_matrix.mtx.gz"
        genes = "supplied/filtered_gene_row_names.txt"
        labels = "supplied/filtered_column_metadata.txt"
        cell_type = "broad.cell.type"
        donor = "projid"
        drop = { projid = 30300303 }
        [references.mathys.rename]
        Ast = "Astro"
        End = "Endo"
        Per = "Endo"
        Ex = "Excit"
        In = "Inhib"
        Mic = "Micro"
        Oli = "Oligo"
        Opc = "OPC"
    """)
    study = load_study(small_studies / "more.toml")
    assert list(study.references) == ["paired", "tran", "mathys"] and study.simulated and study.has("bulk")
    assert study.references["mathys"].cell_counts.sum().to_dict() == dict.fromkeys(TYPES, 8) | {"Endo": 16}
