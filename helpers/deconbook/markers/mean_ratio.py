"""Mean Ratio: how far a gene's level in one cell type stands above the next highest type."""

import numpy as np
import pandas as pd

from deconbook.core.reference import Reference


def mean_ratio(reference: Reference) -> pd.DataFrame:
    r"""Rank each cell type's genes by Mean Ratio (Huuki-Myers et al. 2025).

    With $m_{gk}$ the mean of $\log_2(x / f + 1)$ over the cells of type $k$, and $f$ a cell's relative total,

    $$\mathrm{ratio}_{gk} = m_{gk} / \max_{l \ne k} m_{gl}.$$

    A gene counts for a type only if at least half of that type's cells detect it.
    A signature has no cells: there $m = \log_2(\mathrm{CPM} / 100 + 1)$, as for cells of 10,000 counts,
    and a gene counts from 10 CPM.

    Returns
    -------
    One row per type and gene: ``gene``, ``cell_type``, ``mean``, ``second_type``, ``second_mean``, ``ratio``, ``rank``.
    """
    if reference.has("summary"):
        cells = reference.cell_counts.sum()
        means = (reference.moments.log_normalised / cells).to_numpy()
        eligible = (2 * reference.moments.detected >= cells).to_numpy()
    else:
        cpm = reference.signature().to_numpy()
        means = np.log2(cpm / 100 + 1)
        eligible = cpm >= 10
    genes, types = np.nonzero(eligible)
    highest = means.argmax(axis=1)
    next_highest = np.where(highest[:, None] == np.arange(means.shape[1]), -np.inf, means).argmax(axis=1)
    seconds = np.where(types == highest[genes], next_highest[genes], highest[genes])
    with np.errstate(divide="ignore"):
        ratio = means[genes, types] / means[genes, seconds]
    table = pd.DataFrame(
        {
            "gene": reference.genes[genes],
            "cell_type": reference.cell_types[types],
            "mean": means[genes, types],
            "second_type": reference.cell_types[seconds],
            "second_mean": means[genes, seconds],
            "ratio": ratio,
        }
    ).sort_values(["cell_type", "ratio", "gene"], ascending=[True, False, True], ignore_index=True)
    return table.assign(rank=table.groupby("cell_type").cumcount() + 1)
