"""Checks that need no truth: do methods agree with each other, and libraries of one tissue block with each other?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deconbook.core.errors import NotApplicableError
from deconbook.stats.agreement import agreement
from deconbook.studies.labels import pool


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


def pairwise_agreement(tables: Mapping[str, pd.DataFrame], measure: str = "pearson") -> pd.DataFrame:
    """Give the `correlation` of each pair of tables."""
    return pd.DataFrame({b: {a: correlation(tables[a], tables[b], measure) for a in tables} for b in tables})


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
