import numpy as np
import pandas as pd
import pytest

import deconbook as db


@pytest.mark.parametrize("gene_set", ["top25", "full"])
def test_matches_the_original(case, gene_set):
    estimate = db.deconvolve(case.bulk, case.reference, method="dtangle", markers=case.markers(gene_set))
    expected = case.table(f"{gene_set}/dtangle")
    np.testing.assert_allclose(estimate.proportions.loc[expected.index, expected.columns], expected, rtol=0, atol=1e-6)
    assert set(estimate.details["markers"]["gene"]) == set(case.table(f"{gene_set}/dtangle.markers").index)


def test_recovers_a_mixture_of_exclusive_markers():
    signature = pd.DataFrame(np.kron(np.eye(3), [[1.0], [2.0]]), list("uvwxyz"), list("ABC"))
    bulk = db.Bulk((signature @ [0.2, 0.3, 0.5]).to_frame("sample"), "linear")
    estimate = db.deconvolve(bulk, db.Reference.from_signature(signature), method="dtangle", gamma=1.0)
    np.testing.assert_allclose(estimate.proportions, [[0.2, 0.3, 0.5]], atol=1e-5)


def test_a_type_without_markers_gets_its_own(sim7):
    markers = sim7.markers("top25").query("cell_type != 'Micro'")
    estimate = db.deconvolve(sim7.bulk, sim7.reference, method="dtangle", markers=markers)
    assert "Micro" in set(estimate.details["markers"]["cell_type"])
    assert "'Micro'" in estimate.notes[0]


def test_refuses_types_that_no_gene_tells_apart(sim7):
    twins = db.Reference.from_signature(sim7.reference.signature().assign(Twin=lambda table: table["Astro"]))
    with pytest.raises(db.InputError, match="no gene is highest in 'Astro', 'Twin'"):
        db.deconvolve(sim7.bulk, twins, method="dtangle", markers="full")
