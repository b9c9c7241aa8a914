from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.experiments.reference_ranking import BETWEEN, SHARED, rank_references


@pytest.fixture(scope="module")
def candidates(sim7):
    generator, right = np.random.default_rng(0), sim7.reference.signature()
    tables = {
        "noisy": right * generator.lognormal(0, 1, right.shape),
        "right": right,
        "other protocol": right.mul(generator.lognormal(0, 1, len(right)), axis=0),
        "other tissue": pd.DataFrame(generator.lognormal(0, 0.3, right.shape), right.index, right.columns).mul(
            sim7.bulk.values.mean(axis=1), axis=0
        ),
    }
    return {name: db.Reference.from_signature(table, name=name) for name, table in tables.items()}


def test_a_cohort_is_ranked_by_biology_and_not_by_protocol(sim7, candidates):
    ranking = rank_references(sim7.bulk, candidates)
    assert ranking.measure == BETWEEN
    assert list(ranking.fits.columns[2:]) == ["noisy", "other tissue"]
    assert ranking.table.loc["other tissue", SHARED] > ranking.table.loc["other protocol", SHARED]


def test_one_sample_is_ranked_by_the_papers_measure(sim7, candidates):
    ranking = rank_references(sim7.bulk.on_samples(["S000"]), {name: candidates[name] for name in ("noisy", "right")})
    assert list(ranking.table.index) == ["right", "noisy"]
    assert ranking.table[BETWEEN].isna().all()


def test_units_and_extra_genes_do_not_move_the_shared_measures(sim7, candidates):
    right = candidates["right"]
    lengths = pd.Series(np.random.default_rng(0).uniform(500, 5000, len(right.genes)), right.genes)
    rpkm = replace(right, content=right.profiles.div(lengths, axis=0), units="rpkm", gene_lengths=lengths)
    table = rank_references(sim7.bulk, {"cpm": right, "rpkm": rpkm, "part": right.on_genes(right.genes[:900])}).table
    np.testing.assert_allclose(table.loc["cpm"], table.loc["rpkm"], atol=1e-6)
    assert table.loc["part", SHARED] == pytest.approx(table.loc["cpm", SHARED], abs=0.02)


def test_says_which_reference_a_method_cannot_use(sim7, candidates):
    ranking = rank_references(sim7.bulk, {"cells": sim7.reference, "table": candidates["right"]}, method="music")
    assert list(ranking.table.index) == ["cells"]
    assert "needs single cells" in ranking.skipped["table"]


def test_refuses_a_method_of_scores(sim7, candidates):
    with pytest.raises(db.InputError, match="coex gives none"):
        rank_references(sim7.bulk, candidates, method="coex")
