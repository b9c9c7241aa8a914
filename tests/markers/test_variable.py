import numpy as np
import pandas as pd
import pytest

from deconbook.core import sources
from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.reference import Reference
from deconbook.markers.variable import gene_variances, variable_genes


def as_reference(counts):
    return Reference.from_cells(counts.to_numpy(), counts.columns, pd.DataFrame({"cell_type": "any"}, counts.index))


@pytest.fixture(scope="module")
def counts():
    """Poisson counts in which only the first twenty genes differ between cells."""
    rng = np.random.default_rng(0)
    rates = np.tile(np.exp(rng.uniform(-3, 3, 400)), (300, 1))
    rates[:, :20] = np.where(rng.random((300, 20)) < 0.3, 8, 0.2)
    return pd.DataFrame(rng.poisson(rates * rng.uniform(0.7, 1.4, (300, 1)))).add_prefix("g")


def test_agrees_with_scran(beside_data):
    folder = beside_data("parity") / "hvg"
    reference = as_reference(pd.read_csv(folder / "input_counts.tsv.gz", sep="\t", index_col=0).T)
    expected = pd.read_csv(folder / "variance_model.tsv.gz", sep="\t", index_col=0)
    ranked = pd.read_csv(folder / "hvg_ranked.tsv", sep="\t")["gene"]
    model = gene_variances(reference, reference.genes)
    np.testing.assert_allclose(model[["mean", "total"]], expected[["mean", "total"]], rtol=1e-8)
    np.testing.assert_allclose(model["technical"], expected["tech"], rtol=1e-5)
    for proportion, size in [(0.1, 161), (0.5, 804), (1, 1607)]:
        assert set(variable_genes(reference, reference.genes, proportion)) == set(ranked[:size])


def test_planted_genes_come_first(counts):
    assert set(variable_genes(as_reference(counts), counts.columns, 1)[:20]) == set(counts.columns[:20])


def test_streamed_moments_of_chosen_cells_and_genes_are_exact(counts, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_ENTRIES", 9000)
    cells, genes = np.arange(299, 0, -2), counts.columns[300:10:-1]
    model = gene_variances(as_reference(counts).on_cells(cells), genes)
    totals = counts.iloc[cells].sum(axis=1)
    logs = np.log2(counts.iloc[cells].div(totals / totals.mean(), axis=0) + 1)[genes]
    np.testing.assert_allclose(model[["mean", "total"]], logs.agg(["mean", "var"]).T, atol=1e-10)


def test_unfit_inputs_are_refused(counts):
    with pytest.raises(NotApplicableError, match="single cells"):
        variable_genes(Reference.from_signature(counts.T.iloc[:, :3]), counts.columns, 0.1)
    with pytest.raises(NotApplicableError, match="there are 5"):
        variable_genes(as_reference(counts), counts.columns[:5], 0.1)
    with pytest.raises(InputError, match="at most 1"):
        variable_genes(as_reference(counts), counts.columns, 10)
