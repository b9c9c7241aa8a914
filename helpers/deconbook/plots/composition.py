"""Figures that many chapters share: stacked bars, heat maps, strips and scatter panels."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deconbook.plots.style import (
    BLACK,
    DIVERGING,
    GREY,
    SEQUENTIAL,
    WIDTH,
    cell_type_colours,
    legend_above,
    panels,
    short,
)

MOST_BARS = 200
_MOST_LABELS = 45


def stacked_bars(tables: Mapping[str, pd.DataFrame], *, label: str = "Share of RNA", columns: int = 1) -> Figure:
    """Draw a panel of stacked bars for each table of samples × cell types, with the samples in the order given.

    Past `MOST_BARS` samples, each bar is the mean of a run of neighbours.
    """
    figure, axes = panels(len(tables), columns=columns, height=1.15 if len(tables) > columns else 2.2, sharey=True)
    colours = cell_type_colours(name for table in tables.values() for name in table.columns)
    first = next(iter(tables.values()))
    alike = all(table.index.equals(first.index) for table in tables.values())
    for position, (ax, (title, table)) in enumerate(zip(axes, tables.items(), strict=True)):
        bars = table.groupby(np.arange(len(table)) * MOST_BARS // len(table)).mean()
        edges = np.arange(len(bars) + 1) - 0.5
        top = np.zeros(len(bars))
        for name, values in bars.items():
            bottom = top
            top = bottom + values.to_numpy()
            ax.stairs(top, edges, baseline=bottom, fill=True, color=colours[name], linewidth=0)
        if len(bars) <= _MOST_LABELS * 2:
            ax.vlines(edges, 0, 1, color="white", linewidth=0.6 if len(bars) > 12 else 4)
        ax.set(title=title, xlim=(edges[0], edges[-1]), ylim=(0, 1), xticks=[], yticks=[0, 0.5, 1])
        if len(table) * columns <= _MOST_LABELS * 0.7 and (not alike or position >= len(tables) - columns):
            ax.set_xticks(range(len(table)), map(short, table.index), rotation=90)
    if labelled_rows := sum(len(ax.get_xticks()) > 0 for ax in axes[::columns]):
        longest = max(len(short(name)) for table in tables.values() for name in table.index)
        figure.set_figheight(figure.get_figheight() + 0.08 * longest * labelled_rows)
    figure.supylabel(label, fontsize="medium")
    legend_above(figure, colours)
    return figure


def heat_map(
    table: pd.DataFrame,
    *,
    label: str = "",
    decimals: int | None = 2,
    limits: tuple[float, float] | None = None,
    diverging: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw a table as coloured squares.

    Parameters
    ----------
    label
        The colour bar's label. Without one there is no colour bar.
    decimals
        For the numbers in the squares, which are written where they fit. None leaves them out.
    diverging
        Whether zero is the middle of the scale.
    """
    values = table.to_numpy(float)
    rows, columns = values.shape
    if ax is None:
        longest = max(len(short(name)) for name in table.columns)
        ax = plt.subplots(figsize=(WIDTH, min(0.27 * rows, 6.5) + 0.7 + 0.06 * longest))[1]
    if limits is None and diverging:
        reach = np.abs(values[np.isfinite(values)]).max(initial=1e-9)
        limits = -reach, reach
    colours = plt.get_cmap(DIVERGING if diverging else SEQUENTIAL).with_extremes(bad="#eeeeee")
    image = ax.imshow(values, colours, aspect="auto", interpolation="nearest", clim=limits)
    ax.set(xticks=[], yticks=[])
    if columns <= _MOST_LABELS * 0.6:
        ax.set_xticks(range(columns), map(short, table.columns), rotation=45, ha="right", rotation_mode="anchor")
    if rows <= _MOST_LABELS:
        ax.set_yticks(range(rows), map(short, table.index))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    if decimals is not None and columns <= 10 and rows <= 30:
        dark = image.to_rgba(values)[..., :3] @ [0.3, 0.6, 0.1] < 0.5
        for (row, column), value in np.ndenumerate(values):
            ink = "white" if dark[row, column] else BLACK
            text = "–" if np.isnan(value) else f"{value:z,.{decimals}f}"
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=9)
    if label:
        ax.figure.colorbar(image, ax=ax, label=label, fraction=0.05, pad=0.02)
    return ax


def strips(
    groups: Mapping[str, pd.Series | np.ndarray] | pd.DataFrame,
    *,
    label: str = "",
    colours: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one row of points for each group (or each column of a table), with a bar at its median."""
    rows = {name: pd.Series(values, dtype=float).dropna() for name, values in groups.items()}
    if ax is None:
        ax = plt.subplots(figsize=(WIDTH, 0.3 * len(rows) + 0.8))[1]
    rng = np.random.default_rng(0)
    for position, (name, values) in enumerate(rows.items()):
        heights = position + rng.uniform(-0.25, 0.25, len(values))
        size = 4 if len(values) < 200 else 2
        ax.plot(values, heights, "o", color=(colours or {}).get(name, GREY), markersize=size, alpha=0.6, mew=0)
        ax.vlines(values.median(), position - 0.38, position + 0.38, color=BLACK, zorder=3)
    ax.set_yticks(range(len(rows)), [short(name, 32) for name in rows])
    ax.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    return ax


def scatter_panels(
    pairs: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]], *, x_label: str, y_label: str, columns: int = 3
) -> Figure:
    """Plot each pair of samples × cell types tables against one another, on what they share, with the line y = x."""
    figure, axes = panels(len(pairs), columns=columns, height=2 if len(pairs) > 2 else 2.8, sharex=True, sharey=True)
    shared = {title: x.align(y, join="inner") for title, (x, y) in pairs.items()}
    colours = cell_type_colours(name for x, _ in shared.values() for name in x.columns)
    for ax, (title, (x, y)) in zip(axes, shared.items(), strict=True):
        for name in x.columns:
            ax.plot(x[name], y[name], "o", color=colours[name], markersize=3.5, alpha=0.7, mew=0)
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=0)
        ax.set_title(title)
    figure.supxlabel(x_label, fontsize="medium")
    figure.supylabel(y_label, fontsize="medium")
    legend_above(figure, colours)
    return figure
