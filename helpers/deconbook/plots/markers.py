"""The two statistics of marker genes, against each other."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deconbook.plots.style import GREY, cell_type_colours, panels, short

_CORNERS = {"ratio_rank": (0.98, 0.04, "right"), "test_rank": (0.03, 0.92, "left")}


def ratio_against_fold_change(statistics: pd.DataFrame, *, top: int = 25) -> Figure:
    """Plot each cell type's genes, colour the ``top`` by Mean Ratio, and name the best gene of each ranking.

    Parameters
    ----------
    statistics
        One row per type and gene: ``cell_type``, ``symbol``, Mean Ratio's ``ratio`` and ``ratio_rank``,
        and 1vALL's ``standardised`` and ``test_rank``.
    """
    by_type = dict(list(statistics.groupby("cell_type", sort=False)))
    figure, axes = panels(len(by_type), height=2.0)
    colours = cell_type_colours(by_type)
    line = {"arrowstyle": "-", "color": GREY, "lw": 0.7}
    for ax, (name, genes) in zip(axes, by_type.items(), strict=True):
        # A gene that no other type expresses has an infinite ratio, and is drawn at the edge.
        ratios = genes["ratio"].clip(upper=genes["ratio"][np.isfinite(genes["ratio"])].max())
        changes = genes["standardised"]
        chosen = genes["ratio_rank"] <= top
        ax.plot(ratios[~chosen], changes[~chosen], ".", color="#c4c4c4", markersize=3)
        ax.plot(ratios[chosen], changes[chosen], "o", color=colours[name], markersize=3.5)
        for rank, (x, y, side) in _CORNERS.items():
            best = genes[rank].idxmin()
            label = short(genes["symbol"][best], 16)
            point = (ratios[best], changes[best])
            ax.annotate(label, point, (x, y), textcoords="axes fraction", ha=side, fontsize=9, arrowprops=line)
        ax.axvline(1, color=GREY, linewidth=0.7, linestyle=":")
        ax.set(title=short(name), xscale="log")
        ax.margins(y=0.2)
    figure.supxlabel("Mean Ratio", fontsize="medium")
    figure.supylabel("1vALL standardised fold change", fontsize="medium")
    return figure
