"""Checks that need no truth: do methods agree with each other, and libraries of one tissue block with each other?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deconbook.core.errors import NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.stats.agreement import agreement
from deconbook.studies.labels import lineage, pool

Tables = Mapping[str, pd.DataFrame]


def correlation(first: pd.DataFrame, second: pd.DataFrame, measure: str = "pearson") -> float:
    """Give a correlation of `agreement` between two samples × cell types tables, on what they share.

    A cell type that is constant on either side counts as 0 within types.
    """
    x, y = (table.to_numpy(float) for table in first.align(second, join="inner"))
    y = np.where(np.isnan(x), np.nan, y)
    parts = np.arange(x.shape[1])[:, None] if measure == "within" else [np.arange(x.shape[1])]
    once = np.ones((1, len(x)))
    found = [agreement(x[:, part], y[:, part], once)[measure][0] for part in parts if np.isfinite(y[:, part]).any()]
    return float(np.nan_to_num(found).mean()) if found else np.nan


def pairwise_agreement(tables: Tables, measure: str = "pearson") -> pd.DataFrame:
    """Give the `correlation` of each pair of tables."""
    return pd.DataFrame({b: {a: correlation(tables[a], tables[b], measure) for a in tables} for b in tables})


def agreement_with_first(estimates: Mapping[tuple[str, str], Estimate], measure: str) -> pd.DataFrame:
    """Give gene sets × methods: the `correlation` of each (method, gene set) with that method on its first set."""
    firsts: dict[str, Estimate] = {}
    table: dict[str, dict[str, float]] = {}
    for (method, gene_set), estimate in estimates.items():
        first = firsts.setdefault(method, estimate)
        table.setdefault(method, {})[gene_set] = correlation(first.values, estimate.values, measure)
    return pd.DataFrame(table)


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


def library_gap(proportions: pd.DataFrame, samples: pd.DataFrame) -> float:
    """Give the share of a sample that changes cell type between polyA and RiboZeroGold libraries of the same tissue.

    It is half the sum, over cell types, of the absolute mean difference within blocks: 0 if the library type has no
    effect, and 1 at most. Oligo and OPC are summed first, as in the DLPFC benchmark.

    Parameters
    ----------
    proportions
        Samples × cell types.
    samples
        Each sample's ``block`` and ``library_type``.
    """
    pooled = pool(proportions, {"Oligo": "OligoOPC", "OPC": "OligoOPC"})
    poly_a, depleted = (
        pooled[samples["library_type"].reindex(pooled.index) == kind].groupby(samples["block"], observed=True).mean()
        for kind in ("polyA", "RiboZeroGold")
    )
    differences = (poly_a - depleted).dropna()
    if differences.empty:
        raise NotApplicableError("No block has both a polyA and a RiboZeroGold library.")
    return float(differences.mean().abs().sum() / 2)
