"""How far estimates move when the reference is resampled."""

from collections.abc import Mapping

import pandas as pd

from deconbook.benchmark.consistency import correlation
from deconbook.benchmark.measured import composition
from deconbook.benchmark.resampling import Replicates
from deconbook.benchmark.scoring import TITLES
from deconbook.core.reference import Reference

Pairs = Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]


def changes(pairs: Pairs) -> pd.DataFrame:
    """Compare each method's two estimates: their correlations, and the mean share of a sample that changes type."""
    rows = {
        method: {TITLES[measure]: correlation(before, after, measure) for measure in ("pearson", "within")}
        | {"Shift": (after - before).abs().sum(axis=1).mean() / 2}
        for method, (before, after) in pairs.items()
    }
    return pd.DataFrame(rows).T.rename_axis("Method")


def mean_compositions(pairs: Pairs, reference: Reference) -> pd.DataFrame:
    """Give the reference's share of cells, and each method's mean with the whole reference and with equal ones."""
    rows = {("cells in the reference", "whole"): composition(reference, "cells")}
    for method, (whole, equal) in pairs.items():
        rows[method, "whole"], rows[method, "equal"] = whole.mean(), equal.mean()
    return pd.DataFrame(rows).T.rename_axis(["", "Reference"])


def mean_spread(replicates: Replicates) -> pd.DataFrame:
    """Give sizes × methods: the standard deviation between replicates, averaged over samples and cell types."""
    return pd.Series({key: table.to_numpy().mean() for key, table in replicates.spread().items()}).unstack(0)
