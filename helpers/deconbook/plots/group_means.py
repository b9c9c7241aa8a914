"""Compositions of named groups of samples, such as regions."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from deconbook.plots.style import cell_type_colours, legend_above, method_title, panels, short


def plot_group_means(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw a panel per table of groups × cell types, with one level bar per group, so that long names can be read."""
    groups = pd.Index(dict.fromkeys(group for table in tables.values() for group in table.index))
    types = sorted({name for table in tables.values() for name in table.columns})
    colours = cell_type_colours(types)
    figure, axes = panels(len(tables), columns=4, height=0.24 * len(groups) + 0.5, sharex=True, sharey=True)
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        bars = table.reindex(index=groups, columns=types, fill_value=0)
        for name, left in (bars.cumsum(axis=1) - bars).items():
            ax.barh(range(len(groups)), bars[name], left=left, color=colours[name])
        for position in groups.get_indexer(groups.difference(table.index)):
            ax.text(0.5, position, "not possible", ha="center", va="center", fontsize=9)
        ax.set(title=method_title(title), xlim=(0, 1), ylim=(len(groups) - 0.5, -0.5))
        ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes[0].set_yticks(range(len(groups)), [short(group, 32) for group in groups])
    figure.supxlabel("Mean share of RNA", fontsize="medium")
    legend_above(figure, colours)
    return figure
