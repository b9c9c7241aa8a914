import numpy as np
import pandas as pd
import pytest

from deconbook.studies.labels import BROADER, common_labels, pool

FINER = BROADER | {"L2": "Excit", "L4": "Excit", "Upper": "Excit", "Deep": "Excit"}


@pytest.mark.parametrize(
    ("sides", "changed"),
    [
        ([["Excit", "Inhib", "Oligo", "OPC"]] * 2, {}),
        ([["Excit", "Inhib", "Astro"], ["Neuron", "Astro"]], {"Excit": "Neuron", "Inhib": "Neuron"}),
        ([["L2", "Inhib"], ["Neuron"]], {"L2": "Neuron", "Inhib": "Neuron"}),
        ([["L2", "L4", "Inhib"], ["Excit", "Inhib"]], {"L2": "Excit", "L4": "Excit"}),
        ([["L2", "L4"], ["Upper", "Deep"]], dict.fromkeys(["L2", "L4", "Upper", "Deep"], "Excit")),
        ([["Oligo", "OPC"], ["OligoOPC"]], {"Oligo": "OligoOPC", "OPC": "OligoOPC"}),
        ([["Oligo", "OPC"], ["Oligo"]], {}),
    ],
)
def test_labels_meet_at_the_finest_common_level(sides, changed):
    assert {old: new for old, new in common_labels(sides, FINER).items() if old != new} == changed


def test_pooling_sums_and_keeps_gaps():
    table = pd.DataFrame({"Excit": [0.5, np.nan], "Inhib": [0.2, np.nan], "Astro": [0.3, 0.1]})
    expected = pd.DataFrame({"Astro": [0.3, 0.1], "Neuron": [0.7, np.nan]})
    pd.testing.assert_frame_equal(pool(table, BROADER), expected)
