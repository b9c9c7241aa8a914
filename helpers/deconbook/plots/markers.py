"""Figures of marker genes: their statistics, and their expression in cells and donors."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deconbook.plots.composition import heat_map
from deconbook.plots.style import BLACK, GREY, WIDTH, cell_type_colours, legend_above, panels, short


def ratio_against_fold_change(statistics: pd.DataFrame, *, top: int = 25) -> Figure:
    """Plot each type's genes by Mean Ratio and 1vALL fold change, from `marker_contrast.both_statistics`."""
    by_type = dict(list(statistics.groupby("cell_type", sort=False)))
    figure, axes = panels(len(by_type), height=2.0)
    colours = cell_type_colours(by_type)
    for ax, (name, genes) in zip(axes, by_type.items(), strict=True):
        # A gene that no other type expresses has an infinite ratio, and is drawn at the edge.
        ratios = genes["ratio"].clip(upper=genes["ratio"][np.isfinite(genes["ratio"])].max())
        chosen = genes["ratio_rank"] <= top
        ax.plot(ratios[~chosen], genes["standardised"][~chosen], ".", color="#c4c4c4", markersize=3)
        ax.plot(ratios[chosen], genes["standardised"][chosen], "o", color=colours[name], markersize=3.5)
        best = {genes["ratio_rank"].idxmin(): (0.98, 0.04, "right"), genes["test_rank"].idxmin(): (0.03, 0.92, "left")}
        for row, (x, y, side) in best.items():
            point, line = (ratios[row], genes["standardised"][row]), {"arrowstyle": "-", "color": GREY, "lw": 0.7}
            label = short(genes["symbol"][row], 16)
            ax.annotate(label, point, (x, y), textcoords="axes fraction", ha=side, fontsize=9, arrowprops=line)
        ax.axvline(1, color=GREY, linewidth=0.7, linestyle=":")
        ax.set(title=short(name), xscale="log")
        ax.margins(y=0.2)
    figure.supxlabel("Mean Ratio", fontsize="medium")
    figure.supylabel("1vALL standardised fold change", fontsize="medium")
    return figure


def violins(expression: pd.DataFrame, cell_types: pd.Series, best: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw each gene's expression in every cell type.

    Parameters
    ----------
    expression, cell_types
        Cells × genes, and each cell's type.
    best
        For each column of panels, a table with one ``symbol`` per ``cell_type``.
    """
    genes = pd.DataFrame({name: rows.set_index("cell_type")["symbol"] for name, rows in best.items()})
    figure, axes = panels(genes.size, columns=genes.shape[1], height=1.05, sharex=True)
    groups = dict(list(expression.groupby(cell_types.to_numpy())))
    colours = cell_type_colours(groups)
    for ax, ((target, choice), gene) in zip(axes, genes.stack().items(), strict=True):
        values = [cells[gene].to_numpy() for cells in groups.values()]
        bodies = ax.violinplot(values, range(len(groups)), widths=0.85, showextrema=False)["bodies"]
        for body, colour in zip(bodies, colours.values(), strict=True):  # type: ignore[call-overload]
            body.set(color=colour, alpha=0.9, linewidth=0.5)
        ax.plot([cells.mean() for cells in values], "_", color=BLACK)
        ax.set_title(f"{short(target, 12)}, {choice}: {short(gene, 16)}")
        ax.set_xticks(range(len(groups)), map(short, groups), rotation=45, ha="right", rotation_mode="anchor")
    figure.supylabel("log₂ normalised counts", fontsize="medium")
    return figure


def marker_heat_maps(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw tables of z-scores side by side. Rows are (cell type, gene), and columns (cell type, donor)."""
    rows = max(map(len, tables.values()))
    figure, axes = plt.subplots(1, len(tables), figsize=(WIDTH, min(0.16 * rows, 7) + 1.4), squeeze=False)
    for ax, (title, table) in zip(axes[0], tables.items(), strict=True):
        heat_map(table.droplevel(0), decimals=None, limits=(-3, 3), diverging=True, ax=ax)
        types, targets = table.columns.get_level_values(0), table.index.get_level_values(0)
        colours = cell_type_colours(types)
        ax.bar(range(len(types)), rows / 35, 1, -0.7 - rows / 35, color=[colours[name] for name in types])
        ax.hlines(np.flatnonzero(targets[1:] != targets[:-1]) + 0.5, -0.5, len(types) - 0.5, BLACK, linewidth=0.5)
        ax.set(title=title, xticks=[], xlim=(-0.5, len(types) - 0.5), ylim=(len(table) - 0.5, -0.7 - rows / 35))
        ax.tick_params(labelsize=9)
    figure.colorbar(ax.images[0], ax=axes, label="z-score", location="bottom", shrink=0.5, pad=0.02, extend="both")
    legend_above(figure, colours)
    return figure
