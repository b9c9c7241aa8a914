import numpy as np
import pandas as pd
import pytest

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError
from deconbook.stats.components import principal_components
from deconbook.stats.expression import as_rates, expressed_genes
from deconbook.stats.quality import mad_limits, quality_classes


@pytest.fixture
def samples():
    """Nine libraries of each type, with a median of 100 or 200 and a MAD of 2 in every metric."""
    values = np.r_[np.arange(96.0, 105), np.arange(196.0, 205)]
    table = pd.DataFrame(dict.fromkeys(["numReads", "totalAssignedGene", "mitoRate", "overallMapRate"], values))
    return table.assign(library_type=np.repeat(["polyA", "RiboZeroGold"], 9))


def classes(samples):
    return quality_classes(samples, mad_limits(samples))


def test_limits_are_three_scaled_mads_into_the_bad_tail(samples):
    limits = mad_limits(samples)
    assert limits.loc["polyA", "numReads"] == pytest.approx(100 - 6 * 1.4826, abs=1e-4)
    assert limits.loc["RiboZeroGold", "mitoRate"] == pytest.approx(200 + 6 * 1.4826, abs=1e-4)


@pytest.mark.parametrize(
    ("row", "changes", "quality", "beyond"),
    [
        (0, {"numReads": 80, "totalAssignedGene": 80}, "drop", ["numReads", "totalAssignedGene"]),
        (9, {"totalAssignedGene": 150}, "warn", ["totalAssignedGene"]),
        (8, {"mitoRate": 150}, "warn", ["mitoRate"]),
        (17, {"mitoRate": 300}, "pass", ["mitoRate"]),
        (0, {"overallMapRate": 10}, "pass", ["overallMapRate"]),
        (8, {"numReads": 900}, "pass", []),
        (0, {"numReads": np.nan}, "pass", []),
    ],
)
def test_classes_follow_the_rules(samples, row, changes, quality, beyond):
    samples.loc[row, list(changes)] = list(changes.values())
    found = classes(samples)
    assert found.loc[row].tolist() == [quality, beyond]
    assert (found.drop(row)["quality"] == "pass").all()


def test_one_metric_without_library_types_is_enough():
    assert classes(pd.DataFrame({"mitoRate": [1, 1, 1, 1, 9]}))["quality"].tolist() == ["pass"] * 4 + ["warn"]


def test_unfit_metrics_are_refused(samples):
    with pytest.raises(InputError, match="none of the quality metrics"):
        mad_limits(samples[["library_type"]])
    with pytest.raises(InputError, match="'mitoRate' must be numeric"):
        mad_limits(samples.assign(mitoRate="12%"))


def test_the_expression_filter_uses_lengths_only_if_all_are_known():
    counts = pd.DataFrame({"a": [999_998, 1, 1], "b": [1_999_996, 2, 2]}, ["high", "short", "long"])
    lengths = pd.Series({"high": 1000, "short": 500, "long": 20_000})
    assert as_rates(Bulk(counts, gene_lengths=lengths)).values["b"].tolist() == pytest.approx([999_998, 2, 0.05])
    assert expressed_genes(Bulk(counts, gene_lengths=lengths)).tolist() == ["high", "short"]
    assert expressed_genes(Bulk(counts, gene_lengths=lengths[1:])).tolist() == ["high", "short", "long"]
    assert expressed_genes(Bulk(counts, "rpkm"), lowest_mean=1.2).tolist() == ["high", "short", "long"]


def test_components_are_the_singular_vectors():
    values = pd.DataFrame(np.random.default_rng(0).normal(5, 1, (50, 5)))
    _, singular, vectors = np.linalg.svd(values.sub(values.mean(axis=1), axis=0), full_matrices=False)
    components = principal_components(values)
    np.testing.assert_allclose(components.scores.abs(), np.abs(vectors.T * singular)[:, :4], atol=1e-10)
    np.testing.assert_allclose(components.explains, (singular**2 / (singular**2).sum())[:4])
    with pytest.raises(InputError, match="three samples"):
        principal_components(values.iloc[:, :2])


def test_components_point_to_the_planted_factor_and_the_odd_sample():
    rng = np.random.default_rng(0)
    factors = pd.DataFrame({"kit": np.tile(["x", "y"], 20), "donor": np.repeat(range(10), 4)})
    values = pd.DataFrame(rng.normal(size=(300, 40)) + np.outer(rng.normal(0, 3, 300), factors["kit"] == "x"))
    values[7] += rng.normal(0, 3, 300)
    components = principal_components(values)
    association = components.association(factors)
    assert association.loc["kit", "PC1"] > 0.99 and association.loc["donor", "PC1"] == 0
    assert components.remoteness(factors["kit"]).index[0] == 7
