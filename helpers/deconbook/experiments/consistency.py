"""Checks that need no truth: do methods agree with each other, and libraries of one tissue block with each other?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deconbook.stats.agreement import agreement
from deconbook.studies.labels import lineage

Tables = Mapping[str, pd.DataFrame]


def pairwise_agreement(tables: Tables, measure: str = "pearson") -> pd.DataFrame:
    """Give a correlation of `agreement` for each pair of samples × cell types tables, on what the two share."""

    def compare(first: pd.DataFrame, second: pd.DataFrame) -> float:
        x, y = (table.to_numpy(float) for table in first.align(second, join="inner"))
        y = np.where(np.isnan(x), np.nan, y)
        if np.isnan(y).all():
            return np.nan
        # Either side may be the constant one, so a missing correlation counts as none.
        return float(np.nan_to_num(agreement(x, y, np.ones((1, len(x))))[measure][0]))

    return pd.DataFrame({b: {a: compare(tables[a], tables[b]) for a in tables} for b in tables})


def share_of_label(tables: Tables, label: str, broader: Mapping[str, str]) -> pd.DataFrame:
    """Give samples × methods: the summed share of the types that have or fall under a label. Empty if none does."""
    parts = {
        name: table.loc[:, [label in lineage(column, broader) for column in table]] for name, table in tables.items()
    }
    return pd.DataFrame({name: part.sum(axis=1) for name, part in parts.items() if not part.empty})


def relative_spread(share: pd.DataFrame, blocks: pd.Series) -> pd.DataFrame:
    """Give each column's standard deviation over its mean (RSD), within each block that has several libraries."""
    grouped = share.groupby(blocks, observed=True)
    return (grouped.std() / grouped.mean())[grouped.size() > 1]


def library_differences(share: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """Give each column's value in polyA minus that in RiboZeroGold, for each extraction and block.

    Only libraries of the same block and extraction are compared.
    """
    pair = [samples["library_prep"], samples["block"]]
    poly_a, depleted = (
        share[samples["library_type"].reindex(share.index) == kind].groupby(pair, observed=True).mean()
        for kind in ("polyA", "RiboZeroGold")
    )
    return (poly_a - depleted).dropna()
