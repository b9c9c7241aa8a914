import pandas as pd

from deconbook.stats.blend import blend_signatures


def test_types_are_averaged_by_name_on_common_genes_after_normalising():
    first = pd.DataFrame({"A": [1.0, 3.0, 9.0], "B": [3.0, 1.0, 9.0]}, list("xyz"))
    second = pd.DataFrame({"B": [10.0, 30.0], "A": [10.0, 30.0]}, list("xy"))
    assert blend_signatures([first, second]).to_dict("list") == {"A": [5.5, 16.5], "B": [11.0, 11.0]}
