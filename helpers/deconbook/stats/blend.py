"""One signature from several."""

from collections.abc import Sequence

import pandas as pd

from deconbook.stats.normalisation import quantile_normalise


def blend_signatures(signatures: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Quantile-normalise signatures together on their common genes, and average by type, as for MultiBrain.

    Each is genes × cell types, with the same ids and in like units (Sutton et al. 2022).
    """
    joined = pd.concat(signatures, axis=1, join="inner")
    normalised = pd.DataFrame(quantile_normalise(joined.to_numpy()), joined.index, joined.columns)
    return normalised.T.groupby(level=0).mean().T
