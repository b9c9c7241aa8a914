"""Shares by group."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deconbook.plots.style import BLACK, cell_type_colours, panels, short

_MOST_POINTS = 600


def shares_by_group(shares: pd.DataFrame, groups: pd.Series, *, label: str = "Share of RNA") -> Figure:
    """Draw a panel for each cell type, with a box for each group, in the order in which the groups first appear.

    Each sample is a point, unless there are more than 600.
    """
    members = {name: rows.index for name, rows in groups.groupby(groups, sort=False)}
    labels = [fill(f"{short(name, 32)} ({len(samples):,})", 20) for name, samples in members.items()]
    lines = 1 + max(label.count("\n") for label in labels)
    figure, axes = panels(shares.shape[1], height=0.7 + (0.1 + 0.15 * lines) * len(members), sharey=True)
    colours = cell_type_colours(shares.columns)
    rng = np.random.default_rng(0)
    for ax, (cell_type, column) in zip(axes, shares.items(), strict=True):
        values = [column[samples].to_numpy() for samples in members.values()]
        rows = np.arange(len(values))
        low, lower, median, upper, high = np.array([np.percentile(own, [5, 25, 50, 75, 95]) for own in values]).T
        ax.hlines([*rows, *rows], [*low, *upper], [*lower, *high], color=BLACK, linewidth=0.8, zorder=3)
        ax.barh(rows, upper - lower, 0.7, lower, fill=False, edgecolor=BLACK, linewidth=0.8, zorder=3)
        ax.vlines(median, rows - 0.35, rows + 0.35, color=BLACK, zorder=3)
        if len(groups) <= _MOST_POINTS:
            heights = rows.repeat(list(map(len, values))) + rng.uniform(-0.28, 0.28, len(groups))
            ax.plot(np.concatenate(values), heights, "o", color=colours[cell_type], markersize=3, alpha=0.7, mew=0)
        ax.use_sticky_edges = False
        ax.set(title=short(cell_type, 18), ylim=(len(rows) - 0.5, -0.5))
        ax.set_yticks(rows, labels)
        ax.locator_params("x", nbins=3)
    figure.supxlabel(label, fontsize="medium")
    return figure
