"""Accuracy on mixtures, type by type."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from deconbook.benchmark.scoring import BASELINE
from deconbook.plots.composition import heat_map
from deconbook.plots.style import GREY, WIDTH, method_title, panels


def plot_type_scores(scores: pd.DataFrame) -> Figure:
    """Draw the r and the nmae of `type_scores` as methods × cell types."""
    methods = scores.index.unique("method")
    figure, axes = plt.subplots(2, figsize=(WIDTH, 0.5 * len(methods) + 1.5))
    for ax, measure in zip(axes, ["r", "nmae"], strict=True):
        grid = scores[measure].unstack("cell_type").loc[methods].rename(index=method_title)
        heat_map(grid, label=measure, limits=(0, 1), ax=ax)
    return figure


def plot_difficulty(scores: pd.DataFrame) -> Figure:
    """Place each subtype of `subtype_scores` by its abundance and collinearity, coloured by r, a panel per method."""
    by_method = scores.xs("subtypes", level="level").drop(BASELINE, level="method").groupby("method", sort=False)
    figure, axes = panels(by_method.ngroups, columns=2, height=1.9, sharex=True, sharey=True)
    for ax, (method, rows) in zip(axes, by_method, strict=True):
        points = ax.scatter(100 * rows["share"], rows["collinearity"], 22, rows["r"], vmin=0, vmax=1)
        ax.axvline(2, color=GREY, linestyle="--", linewidth=0.8, zorder=0)
        ax.axhline(0.95, color=GREY, linestyle="--", linewidth=0.8, zorder=0)
        ax.set(title=method_title(method), xscale="log")
    figure.colorbar(points, ax=axes, label="r with the true share", fraction=0.05, pad=0.02)
    figure.supxlabel("Mean share of RNA, %", fontsize="medium")
    figure.supylabel("Highest ρ with another type", fontsize="medium")
    return figure
