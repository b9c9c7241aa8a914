"""Our scores beside those that Huuki-Myers et al. (2025) published."""

from collections.abc import Sequence

import pandas as pd

from deconbook.benchmark.scoring import TITLES
from deconbook.studies.published import published_table


def published_scores() -> pd.DataFrame:
    """Give the paper's accuracy table, indexed by method and gene set."""
    return published_table("accuracy").set_index(["method", "gene_set"])


def side_by_side(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Put each of the paper's columns beside ours of the same name, for our rows."""
    sides = {"here": ours, "paper": theirs.reindex(ours.index)}
    shared = [column for column in theirs if column in ours]
    both = pd.DataFrame({f"{TITLES.get(c, c)}, {side}": table[c] for c in shared for side, table in sides.items()})
    return both.rename_axis([name and name.replace("_", " ").capitalize() for name in ours.index.names])


def beside_paper(table: pd.DataFrame, gene_set: str) -> pd.DataFrame:
    """Put the paper's scores on one gene set beside an accuracy table of methods."""
    theirs = published_scores()
    return side_by_side(table, theirs[theirs.index.get_level_values("gene_set") == gene_set].droplevel("gene_set"))


def correlation_range(table: pd.DataFrame, gene_sets: Sequence[str]) -> pd.DataFrame:
    """Give each method's ``Lowest r`` and ``Highest r``, pooled, over these gene sets."""
    chosen = table.loc[table.index.get_level_values("gene_set").isin(gene_sets), "pearson"]
    return chosen.groupby("method", sort=False).agg(**{"Lowest r": "min", "Highest r": "max"})
