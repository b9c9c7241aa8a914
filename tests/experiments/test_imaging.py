import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.measured import imaging_truth
from deconbook.benchmark.scoring import BASELINE, accuracy_table
from deconbook.benchmark.truth import Truth
from deconbook.experiments import imaging
from deconbook.studies.published import published_table


@pytest.fixture(scope="module")
def public():
    study = db.load_study("public")
    if not study.at_hand():
        pytest.skip("the files of the public study are not here")
    return study


def test_the_real_table_gives_the_papers_figures(public):
    table = imaging.nuclei_agreement(imaging_truth(public), imaging.sequenced_shares(public), draws=0)
    assert table.loc["Inhib", ["pearson", "relative_rmse"]].round(3).tolist() == [0.813, 0.242]
    assert round(table.loc["Endo", "pearson"], 3) == -0.414
    assert round(table.loc["OligoOPC", "relative_rmse"], 2) == 1.73
    assert table.loc[["Inhib", "Excit"], "blocks"].tolist() == [11, 12]
    assert imaging.section_counts(public.measured).iloc[:, -1].to_dict() == {"Circle": 44_835, "Star": 37_553}


def test_a_constant_scores_as_well_as_the_published_winner(public):
    truth = imaging_truth(public)
    scores = accuracy_table(imaging.constant_guesses(truth, imaging.sequenced_shares(public)), truth, draws=0)
    winner = published_table("accuracy").query("method == 'bisque' and gene_set == 'mean-ratio-top25'").iloc[0]
    for guess in (BASELINE, "all blocks' nuclei"):
        assert scores.loc[guess, "pearson"] == pytest.approx(winner["pearson"], abs=0.02)
        assert scores.loc[guess, "rmse"] == pytest.approx(winner["rmse"], abs=0.01)


def test_only_blocks_with_both_measures_are_compared():
    imaged = pd.DataFrame({"A": [0.1, 0.2, 0.3, 0.9], "B": [np.nan, 0.4, 0.2, 0.1]}, list("wxyz"))
    nuclei = pd.DataFrame({"A": [0.2, 0.4, 0.6, 0.0], "B": [0.8, 0.6, 0.4, 1.0]}, list("wxyv"))
    table = imaging.nuclei_agreement(Truth(imaged), nuclei, draws=0)
    assert table.index.tolist() == ["A"]
    np.testing.assert_allclose(table[["blocks", "imaged", "nuclei", "pearson"]], [[3, 0.2, 0.4, 1]])


def test_a_block_is_guessed_without_its_own_donor():
    imaged = pd.DataFrame({"A": [0.1, 0.3, 0.8], "B": [0.5, 0.5, 0.1]})
    guesses = imaging.constant_guesses(Truth(imaged, donors=pd.Series(list("ppq"))), imaged)
    assert guesses["other donors' images"]["A"].tolist() == pytest.approx([0.8, 0.8, 0.2])
    assert "other donors' images" not in imaging.constant_guesses(Truth(imaged, donors=pd.Series(list("ppp"))), imaged)


def test_each_panels_kept_sections_sum_to_one():
    measured = db.load_study("demo").measured
    counts, shares = imaging.section_counts(measured), imaging.panel_shares(measured)
    for panel, table in shares.items():
        assert len(table) == counts.loc[panel, ["High", "OK"]].sum() and table.columns[-1] == "Other"
        np.testing.assert_allclose(table.sum(axis=1), 1)


def test_nuclei_are_pooled_to_the_imaged_types():
    demo = db.load_study("demo")
    pooled = demo.nuclei_proportions[["Oligo", "OPC"]].sum(axis=1)
    np.testing.assert_allclose(imaging.sequenced_shares(demo)["OligoOPC"], pooled)
