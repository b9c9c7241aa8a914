import numpy as np
import pytest

from deconbook.core.errors import InputError
from deconbook.experiments.embedding import embed_cells


def test_true_labels_cluster_and_shuffled_ones_do_not(sim7):
    reference = sim7.reference
    embedding = embed_cells(reference, cells=150)
    assert len(embedding) == 150 and embedding["alike"].mean() > 0.7
    centres = embedding.groupby("cell_type")[["x", "y"]].transform("mean")
    assert (embedding[["x", "y"]] - centres).var().sum() < 0.3 * embedding[["x", "y"]].var().sum()
    labels = reference.labels.iloc[np.random.default_rng(0).permutation(len(reference.labels))]
    shuffled = type(reference)(reference.genes, reference.cells, labels)
    assert embed_cells(shuffled, layout="pca", cells=150)["alike"].mean() < 0.4


@pytest.mark.parametrize(("options", "message"), [({"layout": "t-sne"}, "Did you mean 'tsne'"), ({"cells": 5}, "20")])
def test_bad_options_are_refused(sim7, options, message):
    with pytest.raises(InputError, match=message):
        embed_cells(sim7.reference, **options)
