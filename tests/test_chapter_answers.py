"""Known answers for steps that live in the chapters, from their visible cells alone."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.plots import display, page
from deconbook.runner.execution import read_chapter
from deconbook.runner.prose import tags
from deconbook.studies.published import published_table
from deconbook.studies.roles import Lazy


@pytest.fixture
def run_visible(monkeypatch):
    """Run a chapter's visible cells on a study, up to the one that defines a name, and give their variables."""

    def run(chapter, study, until, **parameters):
        monkeypatch.setattr(page, "local_study", lambda _: study)
        names = {}
        for cell in read_chapter(chapter).cells:
            if cell.cell_type == "code" and not {"hide-input", "prose"} & set(tags(cell)) and until not in names:
                exec(cell.source, names)
                names.update(parameters)
        return names

    monkeypatch.setattr(display, "show_figure", lambda *_: plt.close("all"))
    with plt.rc_context():
        plt.switch_backend("agg")
        yield run


def study_of(**roles):
    return db.Study("made up", {role: Lazy(lambda value=value: value) for role, value in roles.items()})


def test_imaging_gives_the_papers_figures_and_a_constant_matches_its_winner(run_visible):
    public = db.load_study("public")
    if not public.at_hand():
        pytest.skip("the files of the public study are not here")
    found = run_visible("imaging", public, "scores", draws=0)
    agreement = found["agreement"]
    assert agreement.loc["Inhib", ["pearson", "relative_rmse"]].round(3).tolist() == [0.813, 0.242]
    assert round(agreement.loc["Endo", "pearson"], 3) == -0.414
    assert round(agreement.loc["OligoOPC", "relative_rmse"], 2) == 1.73
    assert found["in_both"].count()[["Inhib", "Excit"]].tolist() == [11, 12]
    winner = published_table("accuracy").query("method == 'bisque' and gene_set == 'mean-ratio-top25'").iloc[0]
    for guess in ("no data", "all blocks' nuclei"):
        assert found["scores"].loc[guess, "pearson"] == pytest.approx(winner["pearson"], abs=0.02)
        assert found["scores"].loc[guess, "rmse"] == pytest.approx(winner["rmse"], abs=0.01)


def test_imaging_pools_nuclei_and_guesses_a_block_without_its_own_donor(run_visible):
    demo = db.load_study("demo")
    found = run_visible("imaging", demo, "scores", draws=0)
    np.testing.assert_allclose(found["nuclei"]["OligoOPC"], demo.nuclei_proportions[["Oligo", "OPC"]].sum(axis=1))
    for panel in found["panels"].values():
        np.testing.assert_allclose(panel.sum(axis=1), 1)
    others = found["imaged"][found["donors"] != found["donors"].iloc[0]]
    np.testing.assert_allclose(found["guesses"]["other donors' images"].iloc[0], others.mean())


def test_only_the_pooled_test_picks_a_gene_that_a_rare_type_shares(run_visible):
    means = {"A": [400, 6, 0.1, 0.1, 3000], "B": [1, 0.1, 30, 0.1, 3400], "C": [400, 0.1, 0.1, 30, 3000]}
    types = np.repeat(list(means), [100, 100, 6])
    counts = np.random.default_rng(0).poisson([means[name] for name in types])
    genes = ["shared", "clean", "b", "c", "filler"]
    reference = db.Reference.from_cells(counts, genes, pd.DataFrame({"cell_type": types}))
    found = run_visible("markers", study_of(reference=reference), "held_out", top=1)
    assert {rule: best["A"] for rule, best in found["best"].items()} == {"1vALL": "shared", "Mean Ratio": "clean"}
    assert found["held_out"].loc["A", "1vALL"] == pytest.approx(1, abs=0.05)
    assert found["held_out"].loc["A", "Mean Ratio"] > 5
    drawn = found["adata"].to_df().groupby(types).mean()
    np.testing.assert_allclose(drawn.loc["A", "clean"], found["markers"]["Mean Ratio"]["mean"][0], rtol=1e-5)


def test_a_type_split_at_random_is_found_collinear_unmarked_and_unreliable(run_visible, sim7):
    labels = sim7.reference.cell_labels["cell_type"].astype(str)
    commonest = labels.mode()[0]
    twin = labels.mask((labels == commonest) & (np.arange(len(labels)) % 2 == 0), "twin")
    reference = replace(sim7.reference, labels=sim7.reference.cell_labels.assign(cell_type=twin))
    types = run_visible("reference", study_of(reference=reference), "faults", methods=["dtangle"])["types"]
    assert types.loc["twin", "closest"] == commonest
    assert types["collinearity"].idxmax() in ("twin", commonest)
    assert "markers" in types.loc["twin", "reasons"]
    assert types.loc["twin", "verdict"] == "unreliable"
    assert (types.drop(["twin", commonest])["verdict"] != "unreliable").all()


def test_a_type_takes_the_size_of_its_broader_label(run_visible):
    sizes = pd.DataFrame({"area": {"OligoOPC": 2.0, "Excit": 5.0, "Neuron": 9.0}})
    study = study_of(cell_sizes=sizes)
    sizes_of = run_visible("cell_size", study, "sizes_of")["sizes_of"]
    assert sizes_of(pd.Index(["OPC", "Excit", "Inhib"]), study)["area"].tolist() == [2, 5, 9]
    assert sizes_of(pd.Index(["OPC", "Rod"]), study).empty


def test_sizes_inside_music_agree_with_converting_afterwards(sim7):
    sizes = pd.Series(np.arange(1.0, 8), sim7.reference.cell_types)
    settings = {"method": "music", "markers": "mean-ratio-top25", "fractions": "native"}
    own = db.deconvolve(sim7.bulk, sim7.reference, **settings)
    given = db.deconvolve(sim7.bulk, sim7.reference, cell_sizes=sizes, **settings)
    assert (given.values - own.values).abs().max(axis=None) > 0.1
    # MuSiC stops once a round moves its shares by under 0.01, and the sizes change when that happens.
    assert (given.values - own.as_cells(sizes).values).abs().mean(axis=None) < 0.01
