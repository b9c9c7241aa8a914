"""The markers that dtangle and hspe choose for themselves."""

import numpy as np
import pandas as pd


def highest_type_markers(means: pd.DataFrame) -> pd.DataFrame:
    r"""Give each gene to the type where it scores best, and keep each type's best (Hunt et al. 2019).

    The score is $e_{gk} / \sum_{l \ne k} e_{gl}$. A gene with two best types is discarded.
    A type keeps a tenth of its genes: at least one, and at most genes / types.

    Parameters
    ----------
    means
        Positive linear means, genes × cell types.
    """
    values = means.to_numpy()
    highest = values.max(axis=1)
    table = pd.DataFrame({"gene": means.index, "cell_type": means.columns[values.argmax(axis=1)]})
    table["score"] = highest / (values.sum(axis=1) - highest)
    table = table[(values == highest[:, None]).sum(axis=1) == 1]
    table = table.sort_values(["cell_type", "score", "gene"], ascending=[True, False, True])
    by_type = table.groupby("cell_type")["gene"]
    quota = np.floor(by_type.transform("size") * 0.1).clip(1, max(1, len(means) // means.shape[1]))
    return table[by_type.cumcount() < quota].reset_index(drop=True)
