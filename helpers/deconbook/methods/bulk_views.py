"""The bulk on the genes and in the units that a method reads."""

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.io.matching import find_targets
from deconbook.methods.record import Problem


def shared_cpm(problem: Problem, genes: pd.Index) -> pd.DataFrame:
    """Give these genes per million of all the shared genes, without copying the rest of the table."""
    bulk = problem.bulk
    values = bulk.values.to_numpy()
    shared = np.zeros(len(bulk.genes))
    shared[bulk.genes.get_indexer(problem.shared_genes)] = 1
    return pd.DataFrame(values[bulk.genes.get_indexer(genes)] * (1e6 / (shared @ values)), genes, bulk.samples)


def comparable_values(bulk: Bulk) -> pd.DataFrame:
    """Give values that compare between samples: counts as CPM, and other units as they are."""
    return bulk.cpm() if bulk.units == "counts" else bulk.values


def on_symbols(values: pd.DataFrame, other_ids: pd.Series | None, symbols: pd.Index) -> pd.DataFrame:
    """Keep the rows that match these symbols by either id, in their own order, named by symbol. A symbol may repeat."""
    names = pd.Index(find_targets(values.index, symbols, other_ids))
    return values.set_axis(names)[names.notna()]


def most_expressed(values: pd.DataFrame, count: int) -> pd.DataFrame:
    """Keep at most this many genes, by their sum of log2(x + 1), in their own order."""
    totals = np.log1p(values.to_numpy()).sum(axis=1)
    return values.iloc[np.sort(np.argsort(-totals, kind="stable")[:count])]
