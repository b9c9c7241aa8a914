"""The readers of the DLPFC benchmark's small files, and the paper's results from them."""

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.consistency import library_gap
from deconbook.benchmark.measured import first_truth
from deconbook.benchmark.scoring import accuracy_table
from deconbook.stats.quality import mad_limits, quality_classes
from deconbook.studies.downloads import is_cached
from deconbook.studies.public import dlpfc, files
from deconbook.studies.published import published_table

TYPES = ["Inhib", "Oligo", "OPC", "Excit", "Astro", "EndoMural", "Micro"]
METHODS = ["Bisque", "MuSiC", "hspe", "DWLS", "BayesPrism", "CIBERSORTx"]
LIBRARIES = [f"library{number:03}" for number in range(113)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Made-up files in the originals' form: all digits, and further rows and columns."""
    monkeypatch.setattr(files, "fetch_file", lambda name: tmp_path / name.rpartition("/")[2])
    design = {"Sample": "Br1_mid", "BrNum": "Br1", "pos": "mid", "library_prep": "Bulk", "library_type": "polyA"}
    reads = dict.fromkeys(["numReads", "numMapped", "totalMapped"], 84131858)
    rates = dict.fromkeys(["overallMapRate", "concordMapRate", "mitoRate", "totalAssignedGene"], 0.138489317)
    quality = pd.DataFrame({"SAMPLE_ID": LIBRARIES[::-1], **design, "round": 1, **reads, **rates})
    quality.assign(rRNA_rate=1.88839556e-07, ERCCsumLogErr=np.nan).to_csv(tmp_path / "preQC_colData.csv", index=False)

    levels = [LIBRARIES[:110], TYPES, METHODS, ["1vALL_top25", "MeanRatio_top25"]]
    rows = pd.MultiIndex.from_product(levels, names=["SAMPLE_ID", "cell_type", "method", "marker"]).to_frame()
    rows["prop"] = np.where(rows["marker"] == "MeanRatio_top25", 0.14289999, 0.5)
    rows.assign(RNAscope_prop=np.nan).to_csv(tmp_path / "prop_long.csv", index=False)

    genes = pd.Index([f"ENSG{number:011}" for number in range(151)], name="GeneSymbol")
    mixtures = pd.DataFrame(40.9, genes, LIBRARIES[:110])
    mixtures.iloc[0, 0] = -0.15
    mixtures.to_csv(tmp_path / "CIBERSORTx_Mixtures_Adjusted.txt", sep="\t")
    pd.DataFrame(7.7, genes, TYPES).to_csv(tmp_path / "CIBERSORTx_cell_type_sourceGEP.txt", sep="\t")
    return tmp_path


@pytest.fixture(scope="module")
def cohorts():
    cohorts = dlpfc.dlpfc_cohorts()
    needed = [file for cohort in cohorts for role in cohort.roles.values() for file in role.files]
    needed += map(files.registered, ["HALO_cell_type_proportions.csv", "snRNA_cell_type_proportions.csv"])
    if not all(map(is_cached, needed)):
        pytest.skip("the DLPFC files are not at hand")
    return cohorts


def test_files_with_all_their_digits_are_cut_to_those_of_the_extracts(folder):
    final, sequenced = dlpfc.dlpfc_cohorts()
    assert sequenced.samples.index.tolist() == LIBRARIES
    assert final.samples.index.equals(final.bulk.samples)
    first = final.samples.iloc[0]
    assert first[["library_combo", "mitoRate", "rRNA_rate"]].tolist() == ["polyA_Total", 0.13848, 1.8883e-07]
    assert np.unique(final.bulk.values).tolist() == [0, 40]
    assert np.unique(final.reference.profiles).tolist() == [7]
    estimates = final.estimates
    assert np.unique(pd.concat(estimates)).tolist() == [0.1428]
    assert estimates["hspe"].columns.equals(final.reference.cell_types)


@pytest.mark.parametrize(
    ("file", "role"),
    [("preQC_colData.csv", "samples"), ("prop_long.csv", "estimates"), ("CIBERSORTx_Mixtures_Adjusted.txt", "bulk")],
)
def test_a_file_that_lacks_its_last_row_is_refused(folder, file, role):
    lines = (folder / file).read_text().splitlines(keepends=True)
    (folder / file).write_text("".join(lines[:-1]))
    with pytest.raises(db.InputError, match=f"{file} should give"):
        dlpfc.dlpfc_cohorts()[0].roles[role].read()


def test_the_authors_estimates_give_the_six_published_scores(cohorts):
    final = cohorts[0]
    scores = accuracy_table(final.estimates, first_truth(db.load_study("public"), cohort=final), draws=0)

    published = published_table("accuracy").query("gene_set == 'mean-ratio-top25'").set_index("method")
    pairs = scores.loc[published.index, ["pearson", "rmse"]].round(3)
    assert len(pairs) == 6
    pd.testing.assert_frame_equal(pairs, published[["pearson", "rmse"]].round(3))
    assert scores.loc[published.index, "within"].round(2).between(0, 0.07).all()
    assert scores.loc["no data", ["pearson", "rmse"]].round(3).tolist() == [0.557, 0.131]


def test_the_library_type_moves_the_authors_estimates_by_up_to_26_points(cohorts):
    final = cohorts[0]
    gaps = {name: library_gap(table, final.samples) for name, table in final.estimates.items()}
    expected = {"bisque": 0.092, "music": 0.144, "hspe": 0.052, "dwls": 0.164, "bayesprism": 0.131, "cibersortx": 0.26}
    assert gaps == pytest.approx(expected, abs=5e-4)


def test_the_published_quality_limits_and_classes_are_reproduced(cohorts):
    samples = cohorts[1].samples
    limits = mad_limits(samples)
    for row in published_table("quality_limits").itertuples():
        # The rates have five digits.
        assert limits.loc[row.library_type, row.metric] == pytest.approx(row.limit, rel=3e-4)
    classes = quality_classes(samples, limits)["quality"]
    published = published_table("quality_classes").set_index("sample")["quality"]
    assert classes[classes != "pass"].to_dict() == published.to_dict()
