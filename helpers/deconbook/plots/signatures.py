"""Figures that compare signatures."""

from itertools import cycle, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deconbook.benchmark.scoring import TITLES
from deconbook.experiments.reference_ranking import BETWEEN, SHARED
from deconbook.plots.composition import heat_map
from deconbook.plots.style import BLUE, GREY, ORANGE, PALETTE, WIDTH, legend_above, method_title, panels, short


def plot_similarity(correlations: pd.DataFrame, overlaps: pd.DataFrame) -> Figure:
    """Draw the two tables of `signature_similarity` side by side."""
    figure, axes = panels(2, height=0.32 * len(correlations) + 0.5)
    for ax, title, table in zip(axes, ("Spearman's ρ", "Markers in common"), (correlations, overlaps), strict=True):
        heat_map(table, limits=(0, 1), decimals=2 if len(table) <= 6 else None, ax=ax).set_title(title)
    axes[1].set_yticks([])
    return figure


def plot_signature_scores(scores: pd.DataFrame, measures: tuple[str, ...] = ("nmae", "within")) -> Figure:
    """Draw `signature_accuracy` as signatures × methods, a row of panels per source. A dagger marks its own source."""
    sources, methods = scores.index.unique("source"), scores.index.unique("method")
    height = 0.23 * len(scores.index.unique("reference")) + 0.6
    figure, axes = panels(len(sources) * len(measures), columns=len(measures), height=height)
    for source, row in zip(sources, np.reshape(np.array(axes), (len(sources), -1)), strict=True):
        part = scores.loc[source]
        flattered = part["own_source"].groupby("reference", sort=False).any()
        for ax, measure in zip(row, measures, strict=True):
            table = part[measure].unstack().reindex(index=flattered.index, columns=methods)
            table = table.rename(index={name: f"{name} †" for name in flattered.index[flattered]}, columns=method_title)
            heat_map(table, limits=(0, 1), ax=ax).set_title(f"{short(source)}: {TITLES[measure]}")
        for ax in row[1:]:
            ax.set_yticks([])
    for ax in axes[: -len(measures)]:
        ax.set_xticks([])
    return figure


def plot_fit_against_error(table: pd.DataFrame) -> Figure:
    """Draw `fit_against_error` for two measures of fit: a colour per signature, and a row per source."""
    sources = table.index.unique("source")
    figure, axes = panels(2 * len(sources), columns=2, height=1.7, sharey=True)
    colours = dict(zip(table.index.unique("reference"), cycle(PALETTE)))
    for ax, (source, measure) in zip(axes, product(sources, (SHARED, BETWEEN)), strict=True):
        rows = table.loc[source]
        ax.scatter(rows[measure], rows["nmae"], 36, [colours[name] for name in rows.index])
        ax.set(title=f"Mixtures of {short(source)}", xlabel=measure)
        ax.margins(0.1)
    figure.supylabel("nmae", fontsize="medium")
    legend_above(figure, colours)
    return figure


def plot_compartments(genes: pd.DataFrame) -> Axes:
    """Draw the fold changes of `compartment_genes` as a histogram, stacked by compartment."""
    figure, ax = plt.subplots(figsize=(WIDTH, 2.4))
    colours = {"cytoplasm": ORANGE, "neither": GREY, "nucleus": BLUE}
    parts = [genes.loc[genes["compartment"] == name, "log_fold_change"].clip(-6, 6) for name in colours]
    ax.hist(parts, np.linspace(-6, 6, 61).tolist(), stacked=True, color=list(colours.values()))
    ax.set(xlabel="log₂ fold change, nuclei over whole tissue", ylabel="Genes")
    legend_above(figure, colours)
    return ax
