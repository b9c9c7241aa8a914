"""Mean Ratio against 1vALL on one reference: the genes that each picks, and how specific they are."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from deconbook.core.reference import Reference
from deconbook.io.genes import annotate
from deconbook.markers.mean_ratio import mean_ratio
from deconbook.markers.one_vs_all import one_vs_all
from deconbook.markers.sets import find_markers

_RANKS = {"1vALL": "test_rank", "Mean Ratio": "ratio_rank"}


def both_statistics(reference: Reference) -> pd.DataFrame:
    """Join the two statistics, on the genes that have a Mean Ratio in each type.

    The ranks are ``ratio_rank`` and ``test_rank``, and ``symbol`` is a unique name for print.
    """
    ratios = mean_ratio(reference).rename(columns={"rank": "ratio_rank"})
    table = ratios.merge(one_vs_all(reference).rename(columns={"rank": "test_rank"}))
    genes = pd.Index(table["gene"].unique())
    symbols = pd.Series(annotate(genes)["symbol"].to_numpy(), genes)
    names = symbols.mask(symbols.isna() | symbols.duplicated() | symbols.isin(genes), genes.to_series())
    return table.assign(symbol=table["gene"].map(names))


def best_markers(statistics: pd.DataFrame, top: int) -> dict[str, pd.DataFrame]:
    """Give, for each way of ranking, the first rows of each type in `both_statistics`."""
    return {
        name: statistics.sort_values(["cell_type", rank]).groupby("cell_type").head(top)
        for name, rank in _RANKS.items()
    }


def compare_rankings(statistics: pd.DataFrame, top: int) -> pd.DataFrame:
    """Give, for each type, the overlap of the two rankings' first genes, and the lowest Mean Ratio in each."""
    chosen = best_markers(statistics, top)
    table = pd.DataFrame(
        {f"best, {name}": rows.groupby("cell_type")["symbol"].first() for name, rows in chosen.items()}
    )
    table["genes in both"] = pd.merge(*chosen.values())["cell_type"].value_counts().reindex(table.index, fill_value=0)
    for name, rows in chosen.items():
        table[f"lowest ratio, {name}"] = rows.groupby("cell_type")["ratio"].min()
    return table


def set_sizes(reference: Reference, published: Mapping[str, int]) -> pd.DataFrame:
    """Count the genes of each named set, beside a published count."""
    counts = {name: (find_markers(reference, name)["gene"].nunique(), size) for name, size in published.items()}
    return pd.DataFrame.from_dict(counts, "index", columns=["here", "paper"]).rename_axis("set")


def log_expression(reference: Reference, *markers: pd.DataFrame) -> pd.DataFrame:
    """Give cells × symbols on the scale of Mean Ratio: log2 of one plus counts scaled to the mean total."""
    genes, totals = pd.concat(markers).drop_duplicates("gene"), reference.cells.totals
    counts = reference.cells.on_genes(reference.genes.get_indexer(genes["gene"])).matrix().toarray()
    factors = totals.mean() / np.where(totals > 0, totals, 1)
    return pd.DataFrame(np.log2(counts * factors[:, None] + 1), columns=genes["symbol"])


def donor_z_scores(reference: Reference, markers: pd.DataFrame) -> pd.DataFrame:
    """Give each marker's log2 CPM in the summed cells of each type and donor, standardised within the gene."""
    counts = reference.pseudobulk.counts
    logs = np.log2(counts.loc[markers["gene"]] * (1e6 / counts.sum()) + 1)
    scores = logs.sub(logs.mean(axis=1), axis=0).div(logs.std(axis=1), axis=0)
    return scores.set_axis(pd.MultiIndex.from_frame(markers[["cell_type", "symbol"]]))


def held_out_ratios(reference: Reference, top: int, *, seed: int = 0) -> pd.DataFrame:
    """Pick markers in half of each type's cells, and give their median Mean Ratio in the other half.

    Mean Ratio wins on its own measure in the cells that it was chosen on; this says whether the lead lasts.

    Returns
    -------
    Cell types × ways of ranking.
    """
    types = pd.Series(reference.type_codes).sample(frac=1, random_state=seed)
    first = (types.groupby(types).cumcount() % 2 == 0).sort_index().to_numpy()
    other = reference.on_cells(~first)
    means = other.moments.log_normalised / other.cell_counts.sum()
    medians = {}
    for name, markers in best_markers(both_statistics(reference.on_cells(first)), top).items():
        levels = means.loc[markers["gene"]].to_numpy()
        own = means.columns.to_numpy() == markers[["cell_type"]].to_numpy()
        ratios = pd.Series(levels[own]) / np.where(own, 0, levels).max(axis=1)
        medians[name] = ratios.fillna(0).groupby(markers["cell_type"].to_numpy()).median()
    return pd.DataFrame(medians).rename_axis("cell_type")
