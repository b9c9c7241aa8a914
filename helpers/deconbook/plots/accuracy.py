"""Estimates against the truth, and the scores of an accuracy table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from deconbook.benchmark.scoring import CONSTANTS, KEY_MEASURES, TITLES, Estimates, accuracy_table, with_intervals
from deconbook.benchmark.truth import Truth
from deconbook.plots.composition import scatter_panels
from deconbook.plots.display import as_text, show_table
from deconbook.plots.style import GREY, legend_above, method_colours, method_title, panels, short


def show_accuracy(table: pd.DataFrame, caption: str, measures: Sequence[str] = KEY_MEASURES) -> None:
    """Show an accuracy table with its intervals, and the methods under their titles."""
    text = with_intervals(table, measures).rename(index=method_title)
    show_table(text.rename_axis([str(name).replace("_", " ").capitalize() for name in text.index.names]), caption)


def plot_against_truth(
    estimates: Estimates, truth: Truth | pd.DataFrame, *, label: str = "", columns: int = 3
) -> Figure:
    """Plot each estimate against the truth, with its pooled correlation and RMSE in the title."""
    truth = truth if isinstance(truth, Truth) else Truth(truth)
    scores = accuracy_table(estimates, truth, draws=0)
    pairs = {}
    for name, estimate in estimates.items():
        r = as_text(scores.loc[name, "pearson"])
        rmse = as_text(scores.loc[name, "rmse"], 3)
        pairs[f"{method_title(name)}\nr {r}, RMSE {rmse}"] = truth.proportions, truth.align(estimate)
    return scatter_panels(pairs, x_label=label or truth.title, y_label="Estimate", columns=columns)


def plot_scores(table: pd.DataFrame, measures: Sequence[str] = KEY_MEASURES) -> Figure:
    """Draw each row of an accuracy table as a point with its interval, and the baseline as a dashed line.

    With two levels in the index, the one named ``method`` (or else the second) is the colour and the other the row.
    """
    grouped = table.index.nlevels > 1
    if grouped and table.index.names[0] == "method":
        table = table.swaplevel()
    groups = table.index.get_level_values(0)
    names = table.index.get_level_values(-1)
    is_baseline = groups.isin(CONSTANTS) | names.isin(CONSTANTS)
    # One baseline serves the whole table, unless each group has its own.
    shared = is_baseline.sum() == 1
    drawn = ~is_baseline if shared and grouped else np.ones(len(table), bool)
    rows = groups[drawn].unique()
    series = names[drawn].unique()
    heights = rows.get_indexer(groups) + (0.75 * ((series.get_indexer(names) + 0.5) / len(series) - 0.5) * grouped)
    colours = method_colours(name for name in series if name not in CONSTANTS)
    colours |= {name: GREY for name in series if name in CONSTANTS}
    pitch = 0.12 + 0.065 * len(series) if grouped else 0.27
    figure, axes = panels(len(measures), height=pitch * len(rows) + 0.2 * grouped, sharey=True)
    for ax, measure in zip(axes, measures, strict=True):
        inks = [colours[name] for name in names[drawn]]
        lower, upper = table.loc[drawn].reindex(columns=[f"{measure}_lower", f"{measure}_upper"]).to_numpy().T
        ax.hlines(heights[drawn], lower, upper, colors=inks, linewidth=1.2)
        ax.scatter(table.loc[drawn, measure], heights[drawn], s=14 if grouped else 28, c=inks, zorder=3)
        if shared:
            ax.axvline(table.loc[is_baseline, measure].iloc[0], color=GREY, linestyle="--", linewidth=1)
        for row in range(0, len(rows) * grouped, 2):
            ax.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", zorder=0)
        ax.set(xlabel=TITLES[measure], ylim=(len(rows) - 0.5, -0.5))
        ax.xaxis.set_major_locator(MaxNLocator(3))
    axes[0].set_yticks(range(len(rows)), [short(method_title(name)) for name in rows])
    if grouped:
        legend_above(figure, {method_title(name): colour for name, colour in colours.items()})
    return figure
