"""The benchmark's standings, as a figure and as text."""

from collections.abc import Mapping
from textwrap import fill

import pandas as pd
from matplotlib.figure import Figure

from deconbook.benchmark.leaderboard import BASELINES, entrant_title
from deconbook.benchmark.scoring import with_intervals
from deconbook.plots.style import GREY, method_colours, panels, short


def plot_standings(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw each table's RMSE and its interval in a panel, in the order of the first and with the baselines last."""
    methods = pd.concat(tables.values()).index.unique().drop(list(BASELINES))
    rows = methods.append(pd.Index(BASELINES))
    colours = method_colours(methods)
    figure, axes = panels(len(tables), height=0.25 * len(rows) + 0.2, sharex=True, sharey=True)
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        heights = rows.get_indexer(table.index)
        inks = [colours.get(name, GREY) for name in table.index]
        ax.hlines(heights, table["rmse_lower"], table["rmse_upper"], colors=inks, linewidth=1.4)
        ax.scatter(table["rmse"], heights, s=26, c=inks, zorder=3)
        ax.axhspan(len(methods) - 0.5, len(rows), color="#f2f2f2", zorder=0)
        ax.set(title=fill(title, 64 // len(axes)), ylim=(len(rows) - 0.5, -0.5))
        ax.grid(axis="x", color="#e4e4e4")
    axes[0].set_xlim(left=0)
    axes[0].set_yticks(range(len(rows)), [short(entrant_title(name)) for name in rows])
    figure.supxlabel("Error in share (RMSE); lower is better", fontsize="medium")
    return figure


def standings_text(table: pd.DataFrame) -> pd.DataFrame:
    """Write a table of standings as text, with its intervals and the methods' titles."""
    return with_intervals(table, ("rmse", "within", "ratio")).rename(index=entrant_title).rename_axis("Method")
