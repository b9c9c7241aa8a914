import numpy as np
import pandas as pd

import deconbook as db
from deconbook.experiments import cell_size


def test_a_type_takes_the_size_of_its_broader_label():
    reference = db.Reference.from_signature(pd.DataFrame(1.0, ["g"], ["OPC", "Excit", "Rod"]))
    sizes = pd.DataFrame({"area": {"OligoOPC": 2.0, "Excit": 5.0, "Neuron": 9.0}})
    table = cell_size.size_measures(reference, sizes, {"OPC": "OligoOPC", "Excit": "Neuron"})
    np.testing.assert_array_equal(table, [[2], [5], [np.nan]])


def test_the_true_sizes_turn_rna_into_cells():
    rna = db.Estimate(pd.DataFrame({"big": [0.8], "small": [0.2]}), "rna")
    forms = cell_size.conversions({"m": rna}, pd.DataFrame({"size": {"small": 1.0, "big": 4.0}}))
    np.testing.assert_allclose(forms["m", "size"].proportions, 0.5)


def test_sizes_inside_music_agree_with_converting_afterwards(sim7):
    types = sim7.reference.cell_types
    sizes = pd.DataFrame({"size": np.arange(1.0, len(types) + 1)}, types)
    music = cell_size.music_with_sizes(sim7.bulk, sim7.reference, sizes, "mean-ratio-top25")
    own = music[cell_size.OWN_SIZES]
    assert (music["size"].values - own.values).abs().max(axis=None) > 0.1
    # MuSiC stops once a round moves its shares by under 0.01, and the sizes change when that happens.
    assert (music["size"].values - own.as_cells(sizes["size"]).values).abs().mean(axis=None) < 0.01
