"""Figures on the proportions from imaging."""

import pandas as pd
from matplotlib.figure import Figure

from deconbook.benchmark.scoring import BASELINE
from deconbook.benchmark.truth import Truth
from deconbook.plots.accuracy import plot_scores
from deconbook.plots.style import GREY, cell_type_colours, panels, short


def plot_nuclei_against_images(truth: Truth, nuclei: pd.DataFrame) -> Figure:
    """Plot the imaged shares against those of the sequenced nuclei, each cell type on its own scale."""
    imaged = truth.proportions
    sequenced = truth.align(nuclei)[imaged.notna()]
    colours = cell_type_colours(imaged.columns)
    figure, axes = panels(len(colours))
    for ax, (name, colour) in zip(axes, colours.items(), strict=True):
        limits = 0, 1.08 * max(0.01, imaged[name].max(), sequenced[name].max())
        ax.plot(sequenced[name], imaged[name], "o", color=colour, markersize=4.5, mew=0, clip_on=False)
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=0)
        ax.set(title=short(name), xlim=limits, ylim=limits)
        ax.locator_params(nbins=3)
    figure.supxlabel("Share of sequenced nuclei", fontsize="medium")
    figure.supylabel("Imaged share", fontsize="medium")
    return figure


def plot_published_scores(published: pd.DataFrame, constant: pd.Series) -> Figure:
    """Draw each method's published pooled scores against a baseline row of an accuracy table and its intervals."""
    measures = ["pearson", "rmse"]
    table = published[measures].sort_values("pearson", ascending=False)
    figure = plot_scores(pd.concat([table, pd.DataFrame({BASELINE: constant}).T]), measures)
    for ax, measure in zip(figure.axes, measures, strict=True):
        ax.axvspan(constant[f"{measure}_lower"], constant[f"{measure}_upper"], color="#eeeeee", zorder=0)
    return figure
