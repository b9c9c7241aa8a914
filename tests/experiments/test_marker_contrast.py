import numpy as np
import pandas as pd
import pytest

from deconbook import Reference
from deconbook.experiments import marker_contrast as contrast


@pytest.fixture(scope="module")
def reference():
    """'shared' is huge in A and in the rare type C; 'clean' is modest, and in A alone."""
    means = {"A": [400, 6, 0.1, 0.1, 3000], "B": [1, 0.1, 30, 0.1, 3400], "C": [400, 0.1, 0.1, 30, 3000]}
    types = np.repeat(list(means), [100, 100, 6])
    counts = np.random.default_rng(0).poisson([means[name] for name in types])
    return Reference.from_cells(counts, ["shared", "clean", "b", "c", "filler"], pd.DataFrame({"cell_type": types}))


def test_only_the_pooled_test_picks_a_gene_that_a_rare_type_shares(reference):
    row = contrast.compare_rankings(contrast.both_statistics(reference), 1).loc["A"]
    assert (row["best, 1vALL"], row["best, Mean Ratio"], row["genes in both"]) == ("shared", "clean", 0)
    held_out = contrast.held_out_ratios(reference, 1).loc["A"]
    assert held_out["1vALL"] == pytest.approx(1, abs=0.05)
    assert held_out["Mean Ratio"] > 5


def test_the_violins_scale_is_that_of_mean_ratio(reference):
    markers = contrast.best_markers(contrast.both_statistics(reference), 1)["Mean Ratio"]
    means = contrast.log_expression(reference, markers).groupby(reference.cell_labels["cell_type"]).mean()
    np.testing.assert_allclose(np.diag(means), markers["mean"], rtol=1e-5)
