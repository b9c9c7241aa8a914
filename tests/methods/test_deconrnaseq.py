import numpy as np
import pytest

import deconbook as db


@pytest.mark.parametrize("gene_set", ["top25", "full"])
def test_matches_the_original(case, gene_set):
    estimate = db.deconvolve(case.bulk, case.reference, method="deconrnaseq", markers=case.markers(gene_set))
    expected = case.table(f"{gene_set}/deconrnaseq")
    np.testing.assert_allclose(estimate.proportions.loc[expected.index, expected.columns], expected, rtol=0, atol=1e-6)


def test_without_scaling_it_recovers_a_noiseless_mixture(sim7):
    truth = sim7.table("truth")
    bulk = db.Bulk(sim7.reference.signature() @ truth.T, "cpm")
    estimate = db.deconvolve(bulk, sim7.reference, method="deconrnaseq", scale=False)
    np.testing.assert_allclose(estimate.proportions[truth.columns], truth, atol=1e-6)


def test_refuses_a_flat_sample(sim7):
    with pytest.raises(db.InputError, match="cannot scale 'flat'"):
        db.deconvolve(db.Bulk(sim7.bulk.values.assign(flat=3.0)), sim7.reference, method="deconrnaseq")
