"""Estimates against the truth, and the scores of an accuracy table."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from deconbook.benchmark.scoring import BASELINE, KEY_MEASURES, TITLES, Estimates, accuracy_table, with_intervals
from deconbook.benchmark.truth import Truth
from deconbook.plots.composition import heat_map, scatter_panels
from deconbook.plots.display import as_text, show_table
from deconbook.plots.style import GREY, PALETTE, legend_above, method_colours, method_title, panels, short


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
        r, rmse = as_text(scores.loc[name, "pearson"]), as_text(scores.loc[name, "rmse"], 3)
        pairs[f"{method_title(name)}\nr {r}, RMSE {rmse}"] = truth.proportions, truth.align(estimate)
    return scatter_panels(pairs, x_label=label or truth.title, y_label="Estimate", columns=columns)


def plot_scores(table: pd.DataFrame, measures: Sequence[str] = KEY_MEASURES) -> Figure:
    """Draw each row of an accuracy table as a point with its interval, and the baseline as a dashed line.

    With two levels in the index, the one named ``method`` (or else the second) is the colour and the other the row.
    """
    grouped = table.index.nlevels > 1
    if grouped and table.index.names[0] == "method":
        table = table.swaplevel()
    groups, names = table.index.get_level_values(0), table.index.get_level_values(-1)
    is_baseline = (groups == BASELINE) | (names == BASELINE)
    # One baseline serves the whole table, unless each group has its own.
    shared = is_baseline.sum() == 1
    drawn = ~is_baseline if shared and grouped else np.ones(len(table), bool)
    rows, series = groups[drawn].unique(), names[drawn].unique()
    heights = rows.get_indexer(groups) + (0.75 * ((series.get_indexer(names) + 0.5) / len(series) - 0.5) * grouped)
    colours = _series_colours(series)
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
        _legend(figure, colours)
    return figure


def plot_score_grid(table: pd.DataFrame, measure: str = "within", **options: Any) -> Axes:
    """Draw one measure of a table with two index levels as a heat map, the first level down and the second across."""
    rows, columns = (table.index.unique(level).drop("", errors="ignore") for level in (0, 1))
    grid = table[measure].unstack().reindex(index=rows, columns=columns)
    if (BASELINE, "") in table.index:
        grid.loc[BASELINE] = table.loc[(BASELINE, ""), measure]
    grid = grid.rename(index=method_title, columns=method_title)
    return heat_map(grid, label=TITLES[measure], decimals=3 if measure == "rmse" else 2, **options)


def plot_score_curves(
    tables: Mapping[str, pd.DataFrame], x: str, *, label: str, measures: Sequence[str] = KEY_MEASURES
) -> Figure:
    """Draw scores against the column or index level ``x`` on a log scale, a row of panels for each named table.

    The first level of the index is ``method``. Intervals are bands, and the baseline is a dashed line.
    """
    count = len(measures)
    figure, axes = panels(count * len(tables), columns=count, height=1.9, sharex=True)
    colours = _series_colours(pd.concat(tables.values()).index.unique(0).drop(BASELINE, errors="ignore"))
    for row, (title, table) in enumerate(tables.items()):
        for ax, measure in zip(axes[row * count : (row + 1) * count], measures, strict=True):
            for name, rows in table.reset_index().groupby("method"):
                part = rows if name == BASELINE else rows.astype({x: float}).sort_values(x, kind="stable")
                if name == BASELINE:
                    ax.axhline(part[measure].iloc[0], color=GREY, linestyle="--", linewidth=1)
                    continue
                ax.plot(part[x], part[measure], "o-", color=colours[name], markersize=3, linewidth=1)
                bounds = part.reindex(columns=[f"{measure}_lower", f"{measure}_upper"]).to_numpy().T
                ax.fill_between(part[x], *bounds, color=colours[name], alpha=0.18, linewidth=0)
            ax.set(xscale="log", title="" if row else TITLES[measure])
        axes[row * count].set_ylabel(title)
    low, high = axes[0].get_xlim()
    axes[0].xaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 50 * low else (1,)))
    figure.supxlabel(label, fontsize="medium")
    _legend(figure, colours)
    return figure


def plot_correlation_and_error(table: pd.DataFrame, colour: str) -> Figure:
    """Plot pooled correlation against RMSE, in a panel per ``method``, coloured by another level of the index."""
    is_baseline = table.index.get_level_values("method") == BASELINE
    rows, baseline = table[~is_baseline], table[is_baseline]
    colours = dict(zip(rows.index.unique(colour), cycle(PALETTE)))
    by_method = rows.groupby("method", sort=False)
    figure, axes = panels(by_method.ngroups, sharex=True, sharey=True)
    for ax, (name, part) in zip(axes, by_method, strict=True):
        inks = part.index.get_level_values(colour).map(colours)
        ax.scatter(part["rmse"], part["pearson"], s=16, c=list(inks), alpha=0.8, linewidths=0)
        ax.plot(baseline["rmse"].to_numpy(), baseline["pearson"].to_numpy(), "x", color=GREY)
        ax.set_title(method_title(name))
    figure.supxlabel(TITLES["rmse"], fontsize="medium")
    figure.supylabel(TITLES["pearson"], fontsize="medium")
    legend_above(figure, colours)
    return figure


def _series_colours(names: pd.Index) -> dict[str, str]:
    return method_colours(names.drop(BASELINE, errors="ignore")) | ({BASELINE: GREY} if BASELINE in names else {})


def _legend(figure: Figure, colours: Mapping[str, str]) -> None:
    legend_above(figure, {method_title(name): colour for name, colour in colours.items()})
