"""Figures on differentially quantified genes."""

from textwrap import fill

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from deconbook.experiments.quantification import Comparisons, Rule
from deconbook.plots.quality import group_colours
from deconbook.plots.style import BLUE, GREY, WIDTH, legend_above, panels, short


def plot_volcanoes(comparisons: Comparisons, rule: Rule) -> Figure:
    """Draw each comparison's p-values against its fold changes, with each DQG in the colour of the higher group."""
    made = comparisons.made
    figure, axes = panels(len(made), height=2.0, sharex=True)
    colours = group_colours(name for comparison in made for name in (comparison.baseline, comparison.group))
    for ax, comparison in zip(axes, made, strict=True):
        table = comparison.result.table
        change, height = table["log_fold_change"], -np.log10(table["p"].clip(lower=1e-300))
        ax.plot(change, height, "o", color="#cccccc", markersize=1.5, mew=0)
        for (higher, _), genes in comparison.called(rule).items():
            ax.plot(change[genes], height[genes], "o", color=colours[higher], markersize=1.5, mew=0)
        for side in (-1, 1):
            ax.axvline(side * rule.log_fold_change, color=GREY, linestyle=":", linewidth=0.8)
        if (significant := table["fdr"] < rule.fdr).any():
            ax.axhline(height[significant].min(), color=GREY, linestyle=":", linewidth=0.8)
        ax.set_title(f"{short(comparison.within)}\n{short(comparison.group, 12)} / {short(comparison.baseline, 12)}")
    figure.supxlabel("log₂ fold change", fontsize="medium")
    figure.supylabel("−log₁₀ p", fontsize="medium")
    legend_above(figure, {f"higher in {name}": colour for name, colour in colours.items()})
    return figure


def plot_terms(terms: pd.DataFrame) -> Figure:
    """Draw rows of `over_representation` as bars, one panel per query, with the overlap and the term's size."""
    queries = terms.groupby("query", sort=False)
    figure, axes = panels(queries.ngroups, columns=1, height=0.35 + 0.3 * queries.size().max(), sharex=True)
    for ax, (query, rows) in zip(axes, queries, strict=True):
        bars = ax.barh(range(len(rows)), -np.log10(rows["fdr"].clip(lower=1e-300)), color=BLUE, height=0.6)
        ax.bar_label(bars, [f"{row.overlap} of {row.set_size}" for row in rows.itertuples()], padding=3, fontsize=9)
        ax.set_yticks(range(len(rows)), [fill(short(name, 60), 34) for name in rows["gene_set"]], fontsize=9)
        ax.set(title=short(query, 44), ylim=(queries.size().max() - 0.5, -0.5), xmargin=0.25)
    axes[-1].set_xlabel("−log₁₀ FDR")
    return figure


def plot_marker_enrichment(tests: pd.DataFrame, fdr: float) -> Figure:
    """Draw `marker_enrichment` as lists × cell types, shaded by FDR. Lists that hold no genes are left out."""
    lists = tests.loc[tests["query_size"] >= min(1, tests["query_size"].max()), "query"].unique()
    grid = tests.pivot(index="query", columns="gene_set").loc[lists]
    figure, ax = plt.subplots(figsize=(WIDTH, 0.22 * len(grid) + 1))
    strength = -np.log10(grid["fdr"].clip(lower=1e-10))
    image = ax.imshow(strength, "Blues", aspect="auto", clim=(0, 10))
    for (row, column), overlap in np.ndenumerate(grid["overlap"]):
        star, ink = "*" * bool(grid["fdr"].iat[row, column] < fdr), "w" if strength.iat[row, column] > 6 else "k"
        ax.text(column, row, f"{overlap}{star}", ha="center", va="center", color=ink, fontsize=9)
    ax.set_xticks(range(strength.shape[1]), map(short, strength.columns), rotation=45, ha="right")
    ax.set_yticks(range(len(grid)), [short(name, 36) for name in grid.index], fontsize=9)
    figure.colorbar(image, label="−log₁₀ FDR, up to 10", fraction=0.05, pad=0.02)
    return figure
