"""The methods' recorded time and memory, beside the R programs'."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from deconbook.core.paths import DATA
from deconbook.plots.style import BLUE, GREY, legend_above, method_title, panels
from deconbook.studies.published import published_table

_COLOURS = {"R": GREY, "deconbook": BLUE}


def plot_costs(tasks: Sequence[str]) -> Figure:
    """Draw the saved seconds and peak memory of these tasks at study size. Neither side counts its preparation."""
    ours = pd.read_csv(DATA / "benchmarks.tsv", sep="\t")
    ours = ours[(ours["size"] == "study") & (ours["interface"] == "python")].set_index("task")
    theirs = published_table("r_times").set_index("task")
    figure, axes = panels(2, height=0.3 * len(tasks), sharey=True)
    for ax, column, label in zip(axes, ("seconds", "peak_gb"), ("Seconds", "Peak memory, GB"), strict=True):
        values = [table[column].reindex(tasks) for table in (theirs, ours)]
        ax.hlines(range(len(tasks)), *values, color="#dddddd", zorder=1)
        for points, colour in zip(values, _COLOURS.values(), strict=True):
            ax.plot(points.to_numpy(), range(len(tasks)), "o", color=colour)
        ax.set(xlabel=label, ylim=(len(tasks) - 0.5, -0.5))
    axes[0].set_xscale("log")
    axes[1].set_xlim(left=0)
    titles = [{"mean-ratio": "Mean Ratio", "1vall": "1vALL"}.get(task) or method_title(task) for task in tasks]
    axes[0].set_yticks(range(len(tasks)), titles)
    legend_above(figure, _COLOURS)
    return figure
