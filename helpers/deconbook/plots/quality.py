"""Figures on the quality and the grouping of samples and cells."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from deconbook.experiments.embedding import LAYOUTS
from deconbook.plots.style import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALETTE,
    PURPLE,
    SKY,
    VERMILION,
    WINE,
    cell_type_colours,
    legend_above,
    panels,
    short,
)
from deconbook.stats.components import Components
from deconbook.stats.quality import library_types

_CLASS_COLOURS = {"pass": GREY, "warn": ORANGE, "drop": VERMILION}
_PROTOCOL_COLOURS = {"polyA": PURPLE, "RiboZeroGold": ORANGE, "Total": GREEN, "Cyto": SKY, "Nuc": WINE}
_PROTOCOL_COLOURS |= {"bulk": VERMILION, "nuclei": BLUE}
_MOST_IN_LEGEND = 8


def group_colours(names: Iterable[str]) -> dict[str, str]:
    """Give each library type, extraction and assay its colour, and other groups the colours that are left."""
    names = list(dict.fromkeys(names))
    known = {name: _PROTOCOL_COLOURS[name] for name in names if name in _PROTOCOL_COLOURS}
    left = [colour for colour in PALETTE if colour not in known.values()]
    return {name: known.get(name, left[position % len(left)]) for position, name in enumerate(names)}


def plot_limits(samples: pd.DataFrame, limits: pd.DataFrame, classes: pd.DataFrame) -> Figure:
    """Draw each quality metric by library type, with its limit as a bar and each library coloured by its class."""
    figure, axes = panels(len(limits.columns), columns=2, height=0.55 + 0.3 * len(limits), sharey=True)
    rows = np.arange(len(limits))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(samples))
    heights = limits.index.get_indexer(library_types(samples)) + jitter
    for ax, metric in zip(axes, limits.columns, strict=True):
        for quality, colour in _CLASS_COLOURS.items():
            chosen = classes["quality"] == quality
            size = 3 if quality == "pass" else 5
            ax.plot(samples.loc[chosen, metric], heights[chosen], "o", color=colour, markersize=size, mew=0)
        ax.vlines(limits[metric], rows - 0.42, rows + 0.42, color=BLACK, linewidth=1)
        ax.set_yticks(rows, map(short, limits.index))
        ax.set_title(metric)
        ax.xaxis.set_major_locator(MaxNLocator(4))
        if samples[metric].max() > 1e3:
            ax.xaxis.set_major_formatter(EngFormatter())
    legend_above(figure, _CLASS_COLOURS)
    return figure


def plot_components(components: Components, factors: pd.DataFrame) -> Figure:
    """Plot the samples on the first two components, once for each factor."""
    titles = {name: f"{name} ({share:.1%} of variance)" for name, share in components.explains.items()}
    labels = factors if len(factors.columns) else factors.assign(samples="all")
    return _plot_groups(components.scores.rename(columns=titles), labels)


def plot_embedding(embedding: pd.DataFrame, layout: str) -> Figure:
    """Plot the result of `embed_cells` by cell type and by donor."""
    points = embedding[["x", "y"]].set_axis([f"{LAYOUTS[layout]} {axis}" for axis in (1, 2)], axis=1)
    figure = _plot_groups(points, embedding[["cell_type", "donor"]])
    figure.axes[0].set(xticks=[], yticks=[])
    return figure


def _plot_groups(points: pd.DataFrame, labels: pd.DataFrame) -> Figure:
    figure, axes = panels(len(labels.columns), columns=2, height=2.7, sharex=True, sharey=True)
    # Drawn in a random order, so that no group hides the others.
    order = np.random.default_rng(0).permutation(len(points))
    x, y = points.to_numpy(float)[order, :2].T
    for ax, (name, column) in zip(axes, labels.iloc[order].items(), strict=True):
        groups = column.astype(object).fillna("unknown").astype(str).to_numpy()
        inks = (cell_type_colours if name == "cell_type" else group_colours)(sorted(set(groups)))
        ax.scatter(x, y, s=16 if len(x) < 200 else 7, c=[inks[group] for group in groups], linewidths=0, alpha=0.85)
        title = str(name).replace("_", " ").capitalize()
        if len(inks) <= _MOST_IN_LEGEND:
            handles = [ax.scatter([], [], s=25, color=ink, label=short(group, 14)) for group, ink in inks.items()]
            across = 2 if max(map(len, inks)) > 6 else 3
            options: dict[str, Any] = {"bbox_to_anchor": (0.5, 1), "fontsize": 9, "borderaxespad": 0}
            ax.legend(handles=handles, title=title, ncols=across, loc="lower center", **options)
        else:
            ax.set_title(f"{title} ({len(inks)} groups)")
    figure.supxlabel(points.columns[0], fontsize="medium")
    figure.supylabel(points.columns[1], fontsize="medium")
    return figure
