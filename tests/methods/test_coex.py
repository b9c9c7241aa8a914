import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.methods.coex.modules import merge, trim
from deconbook.methods.coex.network import choose_power


def test_matches_the_original(beside_data):
    folder = beside_data("parity") / "coex"

    def original(name):
        return pd.read_csv(next(folder.glob(f"{name}.tsv*")), sep="\t", index_col=0)

    reference = db.Reference.from_signature(original("input_signature"), units="rpkm")
    estimate = db.deconvolve(db.read_bulk(original("input_mixture"), units="rpkm"), reference, method="coex")
    expected, modules = original("modules"), estimate.details["modules"]
    np.testing.assert_array_equal(modules.loc[expected.index, "cluster"], expected["merged"])
    np.testing.assert_array_equal("M" + modules.loc[expected.index, "module"].astype(str), expected["final"])
    np.testing.assert_allclose(estimate.details["powers"], original("soft_threshold")[["SFT.R.sq", "median.k."]], 1e-4)
    assigned = original("assignments")["module"]
    np.testing.assert_allclose(estimate.scores[assigned.index], original("eigengenes")[assigned], rtol=0, atol=1e-6)
    labels = estimate.details["labels"]
    p = original("enrichment").set_index("module", append=True)["p.value"]
    np.testing.assert_allclose(
        labels["p"], p[zip(labels["cell_type"], "M" + labels["module"].astype(str), strict=True)], 1e-6
    )


def test_modules_follow_simulated_types(three_types):
    bulk, reference, truth = three_types
    scores = db.deconvolve(bulk, reference, method="coex", smallest_module=50).scores
    assert scores[truth.columns].corrwith(np.log(truth)).min() > 0.95


def test_without_a_reference_modules_are_numbered(three_types):
    estimate = db.deconvolve(three_types[0], method="coex", smallest_module=50, genes=550)
    assert list(estimate.scores.columns) == ["module 1", "module 2", "module 3"]
    assert len(estimate.details["modules"]) == 550
    with pytest.raises(ValueError, match="scores, not proportions"):
        _ = estimate.proportions


def test_noise_has_no_module():
    noise = pd.DataFrame(np.random.default_rng(0).poisson(100, (400, 60))).rename(index=str, columns=str)
    with pytest.raises(db.InputError, match="no module"):
        db.deconvolve(db.Bulk(noise), method="coex")


@pytest.fixture
def two_factors():
    generator = np.random.default_rng(0)
    return np.repeat(generator.normal(size=(2, 50)), [40, 20], axis=0) + generator.normal(0, 0.1, (60, 50))


def test_alike_modules_merge_and_are_numbered_by_size(two_factors):
    np.testing.assert_array_equal(merge(two_factors, np.repeat([3, 2, 1], 20)), np.repeat([1, 2], [40, 20]))


def test_trimming_releases_a_stray_gene(two_factors):
    labels = trim(two_factors, np.repeat([1, 2], [41, 19]), 10)
    np.testing.assert_array_equal(labels, np.repeat([1, 0, 2], [40, 1, 19]))


@pytest.mark.parametrize(("connectivity", "expected"), [([500, 90, 50], 2), ([500, 400, 300], 30)])
def test_says_what_it_took_when_no_power_qualifies(connectivity, expected):
    power, notes = choose_power(pd.DataFrame({"r2": [0.9, 0.7, 0.6], "median_connectivity": connectivity}, [1, 2, 3]))
    assert power == expected
    assert notes[0].startswith("No power")
