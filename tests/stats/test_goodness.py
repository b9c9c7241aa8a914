import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deconbook as db
from deconbook.stats import goodness
from deconbook.stats.goodness import fit_between_samples, goodness_of_fit, goodness_of_fits
from deconbook.stats.normalisation import quantile_normalise


def test_matches_the_original(beside_data):
    names = "input_mixture.tsv.gz", "input_signature.tsv.gz", "true_proportions.tsv", "goodness_of_fit.tsv"
    *inputs, expected = (pd.read_csv(beside_data("parity") / "coex" / name, sep="\t", index_col=0) for name in names)
    np.testing.assert_allclose(goodness_of_fit(*inputs)[expected.columns], expected, rtol=0, atol=1e-6)


def test_blocks_give_the_plain_formula_on_tied_counts(sim7, monkeypatch):
    monkeypatch.setattr(goodness, "_VALUES_PER_BLOCK", 8000)
    signature, truth = sim7.reference.signature(), sim7.table("truth")
    bulk = sim7.bulk.values.loc[signature.index]
    profiles, observed = np.hsplit(quantile_normalise(np.hstack([signature, bulk])), [signature.shape[1]])
    rebuilt = profiles @ truth[signature.columns].T.to_numpy()
    fit = goodness_of_fit(bulk[::-1], signature, truth[::-1])
    np.testing.assert_allclose(fit["r"], stats.pearsonr(np.log2(observed + 0.5), np.log2(rebuilt + 0.5)).statistic)
    np.testing.assert_allclose(
        fit["rho"], [stats.spearmanr(*pair)[0] for pair in zip(observed.T, rebuilt.T, strict=True)]
    )
    np.testing.assert_allclose(fit["mae"], np.abs(observed - rebuilt).mean(axis=0))


def test_true_proportions_fit_better_than_even_ones(sim7):
    signature, truth = sim7.reference.signature(), sim7.table("truth")
    fits = goodness_of_fits(signature @ truth.T, signature, {"true": truth, "even": truth * 0 + 1 / 7})
    assert (fits["true"]["r"] > fits["even"]["r"]).all()


def test_per_million_takes_counts(sim7):
    signature, truth = sim7.reference.signature(), sim7.table("truth")
    fits = goodness_of_fits(sim7.bulk.values, 3 * signature, {"true": truth}, measures=("r",), per_million=True)
    pd.testing.assert_frame_equal(fits["true"], goodness_of_fit(sim7.bulk.cpm(), signature, truth)[["r"]])


def test_refuses_a_type_that_the_signature_lacks(sim7):
    with pytest.raises(db.InputError, match="no profile for 'Astro'"):
        goodness_of_fit(sim7.bulk.values, sim7.reference.signature().drop(columns="Astro"), sim7.table("truth"))


def test_fit_between_samples_ignores_each_genes_protocol_bias(sim7):
    signature, truth = sim7.reference.signature(), sim7.table("truth")
    bulk = (signature @ truth.T).mul(np.random.default_rng(0).lognormal(0, 1, len(signature)), axis=0)
    assert fit_between_samples(bulk, signature, truth).min() > 0.99
    assert goodness_of_fit(bulk, signature, truth)["r"].max() < 0.9
    assert fit_between_samples(bulk, signature, truth[::-1].set_axis(truth.index)).median() < 0.5
