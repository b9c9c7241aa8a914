from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.benchmark.references import as_signature_for, common_genes, on_common_types, reference_fits
from deconbook.studies.labels import BROADER


def median_fits(bulk, references):
    signatures = {name: as_signature_for(bulk, reference) for name, reference in references.items()}
    estimates = {name: db.deconvolve(bulk, one, method="dtangle", markers="full") for name, one in signatures.items()}
    return reference_fits(bulk, signatures, estimates).groupby("reference").median()


def test_fit_between_samples_follows_biology_and_the_papers_measure_follows_protocol(sim7):
    rng = np.random.default_rng(0)
    right = sim7.reference.signature()
    noisy = right * rng.lognormal(0, 1, right.shape)
    other_protocol = right.mul(rng.lognormal(0, 1, len(right)), axis=0)
    unrelated = pd.DataFrame(rng.lognormal(0, 0.3, right.shape), right.index, right.columns)
    other_tissue = unrelated.mul(sim7.bulk.values.mean(axis=1), axis=0)
    tables = {"right": right, "noisy": noisy, "other protocol": other_protocol, "other tissue": other_tissue}
    fits = median_fits(sim7.bulk, {name: db.Reference.from_signature(table) for name, table in tables.items()})
    assert list(fits["between samples"].nsmallest(2).index) == ["other tissue", "noisy"]
    assert fits.at["other tissue", "shared genes"] > fits.at["other protocol", "shared genes"]


def test_units_and_extra_genes_do_not_move_the_shared_measures(sim7):
    right = db.Reference.from_signature(sim7.reference.signature())
    lengths = pd.Series(np.random.default_rng(0).uniform(500, 5000, len(right.genes)), right.genes)
    rpkm = replace(right, content=right.profiles.div(lengths, axis=0), units="rpkm", gene_lengths=lengths)
    fits = median_fits(sim7.bulk, {"cpm": right, "rpkm": rpkm, "part": right.on_genes(right.genes[:900])})
    np.testing.assert_allclose(fits.loc["cpm"], fits.loc["rpkm"], atol=1e-6)
    assert fits.at["part", "shared genes"] == pytest.approx(fits.at["cpm", "shared genes"], abs=0.02)


def test_types_are_pooled_and_cut_to_those_that_all_have():
    fine = db.Reference.from_signature(pd.DataFrame([[1, 3, 5, 7]], ["g"], ["Excit", "Inhib", "Astro", "Micro"]))
    coarse = db.Reference.from_signature(pd.DataFrame([[2, 4, 6]], ["g"], ["Neuron", "Astro", "Endo"]))
    alike = on_common_types({"fine": fine, "coarse": coarse}, BROADER)
    assert alike["fine"].profiles.loc["g"].to_dict() == {"Neuron": 2, "Astro": 5}
    assert alike["coarse"].profiles.loc["g"].to_dict() == {"Neuron": 2, "Astro": 4}
    with pytest.raises(db.NotApplicableError, match="fewer than two"):
        on_common_types({"fine": fine, "coarse": coarse}, {})
    with pytest.raises(db.NotApplicableError, match="share only 1"):
        common_genes(alike)
