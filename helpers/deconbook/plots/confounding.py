"""False positives and power against the gap in composition."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from deconbook.experiments.confounding import ALPHA
from deconbook.plots.style import BLACK, BLUE, GREEN, GREY, ORANGE, SKY, VERMILION, legend_above, panels, short

_COLOURS = {"none": VERMILION, "linear": BLUE, "quadratic": SKY, "spline": ORANGE, "estimated": BLACK}
_GAP = "Gap in share of cells, group B minus group A"


def _curves(ax: Axes, table: pd.DataFrame, column: str, by: str, colours: Mapping[str, str]) -> None:
    for name, rows in table.groupby(by, sort=False):
        ax.plot(rows["gap"], rows[column], "o", color=colours[name], markersize=3, alpha=0.7, mew=0)
        ax.plot(rows.groupby("gap")[column].mean(), color=colours[name], linewidth=1.2)
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))


def _finish(figure: Figure, colours: Mapping[str, str]) -> Figure:
    figure.supxlabel(_GAP, fontsize="medium")
    legend_above(figure, colours)
    return figure


def plot_false_positives(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw a column for each table of `false_positives`: the calls above, and the share of small p-values below."""
    count = len(tables)
    figure, axes = panels(2 * count, columns=count, height=1.9, sharex=True)
    for top, bottom, (title, table) in zip(axes[:count], axes[count:], tables.items(), strict=True):
        _curves(top, table, "false_positives", "adjustment", _COLOURS)
        _curves(bottom, table, "rate", "adjustment", _COLOURS)
        top.set(title=short(title, 34))
        bottom.axhline(ALPHA, color=GREY, linestyle="--", linewidth=1, zorder=0)
        bottom.set(yscale="log", ylim=(0.01, 1), yticks=[0.01, ALPHA, 0.2, 1])
    axes[0].set_ylabel("Genes at FDR < 0.05")
    axes[count].set_ylabel("Share with p < 0.05")
    return _finish(figure, _COLOURS)


def plot_marker_direction(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw the enrichment of the varied type's markers among the unadjusted false positives of each direction."""
    figure, axes = panels(len(tables), height=1.9, sharey=True)
    colours = {"called higher in B": GREEN, "called lower in B": VERMILION}
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        rows = table[table["adjustment"] == "none"].rename(columns=dict(zip(["up", "down"], colours, strict=True)))
        long = rows.melt("gap", list(colours), "side", "p")
        _curves(ax, long.assign(strength=-np.log10(long["p"].clip(lower=1e-300))), "strength", "side", colours)
        ax.set_title(short(title, 34))
    axes[0].set_ylabel("−log₁₀ p")
    return _finish(figure, colours)


def plot_power(power: pd.DataFrame) -> Figure:
    """Draw a panel of `discriminatory_power` for each fold change."""
    by_fold = power.groupby("fold")
    figure, axes = panels(by_fold.ngroups, columns=2, height=1.7, sharex=True, sharey=True)
    for ax, (fold, rows) in zip(axes, by_fold, strict=True):
        _curves(ax, rows, "power", "adjustment", _COLOURS)
        ax.set(title=f"{fold:g}-fold", ylim=(0, 1.02))
    figure.supylabel("Discriminatory power", fontsize="medium")
    return _finish(figure, _COLOURS)
