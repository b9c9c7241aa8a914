"""Markers from a signature alone: how far a gene's highest type leads the second."""

import numpy as np
import pandas as pd


def marker_leads(log_signature: pd.DataFrame) -> pd.DataFrame:
    """Give each gene to its highest type, scored by its lead over the second. Genes that tie there are left out.

    Parameters
    ----------
    log_signature
        Genes × cell types, on a log scale.

    Returns
    -------
    ``gene``, ``cell_type``, ``lead`` and ``rank`` within the type, by decreasing lead.
    """
    values = log_signature.to_numpy()
    second, first = np.sort(values, axis=1)[:, -2:].T
    types = log_signature.columns[values.argmax(axis=1)]
    table = pd.DataFrame({"gene": log_signature.index, "cell_type": types, "lead": first - second})
    table = table[first > second].sort_values(["lead", "gene"], ascending=[False, True], ignore_index=True)
    return table.assign(rank=table.groupby("cell_type").cumcount() + 1)
