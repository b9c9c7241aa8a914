"""The leaderboard's standings, and how often intervals cover."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from deconbook.benchmark.leaderboard import BASELINES
from deconbook.benchmark.scoring import with_intervals
from deconbook.plots.display import show_table
from deconbook.plots.style import GREY, PALETTE, legend_above, method_colours, method_title, panels


def plot_standings(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw each table's geometric-mean RMSE and its interval in a panel, with the baselines last."""
    errors = pd.concat(tables.values()).groupby("method")["rmse"].agg(["size", "mean"])
    names = errors.sort_values(["size", "mean"], ascending=[False, True]).index
    methods = names.drop(list(BASELINES), errors="ignore")
    rows = methods.append(names.difference(methods))
    colours = method_colours(methods)
    figure, axes = panels(len(tables), height=0.25 * len(rows) + 0.2, sharex=True, sharey=True)
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        heights, inks = rows.get_indexer(table.index), [colours.get(name, GREY) for name in table.index]
        ax.hlines(heights, table["rmse_lower"], table["rmse_upper"], colors=inks, linewidth=1.4)
        ax.scatter(table["rmse"], heights, s=26, c=inks, zorder=3)
        ax.axhspan(len(methods) - 0.5, len(rows), color="#f2f2f2", zorder=0)
        ax.set(title=title[0].upper() + title[1:], ylim=(len(rows) - 0.5, -0.5))
        ax.grid(axis="x", color="#e4e4e4")
    axes[0].set_xlim(left=0)
    axes[0].set_yticks(range(len(rows)), [method_title(name) for name in rows])
    figure.supxlabel("Error in share of RNA (RMSE); lower is better", fontsize="medium")
    return figure


def show_standings(table: pd.DataFrame, caption: str, *, heading: str = "Method") -> None:
    """Show one table of standings, with its intervals."""
    text = with_intervals(table, ("rmse", "within")).assign(**{"Worst ratio": table["worst"]})
    show_table(text.rename(index=method_title).rename_axis(heading), caption)


def plot_coverage(table: pd.DataFrame, nominal: float = 0.9) -> Figure:
    """Plot each case's interval width and coverage against the mismatch that was found, coloured by its ``use``."""
    figure, axes = panels(2, height=2.2, sharex=True)
    colours = dict(zip(table["use"].unique(), PALETTE, strict=False))
    for ax, column, label in zip(axes, ("width", "coverage"), ("Mean width", "Coverage"), strict=True):
        ax.scatter(table["mismatch"], table[column], s=24, c=list(table["use"].map(colours)))
        ax.set(xlabel="Mismatch", ylabel=label, xlim=(0, None), ylim=(0, None))
    axes[1].axhline(nominal, color=GREY, linestyle="--", linewidth=1)
    legend_above(figure, colours)
    return figure
