"""The bulk as the methods that need no reference read it."""

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.io.matching import translate_genes


def comparable_values(bulk: Bulk) -> pd.DataFrame:
    """Give values that compare between samples: counts as CPM, and other units as they are."""
    return bulk.cpm() if bulk.units == "counts" else bulk.values


def on_symbols(values: pd.DataFrame, symbols: pd.Index) -> pd.DataFrame:
    """Keep the rows that match these symbols, in their own order, named by symbol. A symbol may repeat."""
    names = translate_genes(values.index, symbols)
    return values.set_axis(names)[names.isin(symbols)]


def most_expressed(values: pd.DataFrame, count: int) -> pd.DataFrame:
    """Keep at most this many genes, by their sum of log2(x + 1), in their own order."""
    totals = np.log1p(values.to_numpy()).sum(axis=1)
    return values.iloc[np.sort(np.argsort(-totals, kind="stable")[:count])]
