"""The methods' recorded time and memory, beside the R programs'."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from deconbook.core.paths import DATA
from deconbook.plots.style import BLUE, GREY, legend_above, method_title, panels
from deconbook.studies.published import published_table

_COLOURS = {"R": GREY, "deconbook": BLUE}
_MEASURES = {"seconds": "Seconds", "peak_gb": "Peak memory, GB"}


def timings() -> pd.DataFrame:
    """Give the saved ``seconds`` and ``peak_gb`` by ``task``, ``size`` and ``interface``."""
    return pd.read_csv(DATA / "benchmarks.tsv", sep="\t", index_col=["task", "size", "interface"]).sort_index()


def task_title(task: str) -> str:
    """Give a timed task's name in print, if it is a method or a marker statistic."""
    return {"mean-ratio": "Mean Ratio", "1vall": "1vALL"}.get(task) or method_title(task)


def plot_costs(tasks: Sequence[str]) -> Figure:
    """Draw the saved seconds and peak memory of these tasks at study size. Neither side counts its preparation."""
    ours = timings().xs(("study", "python"), level=("size", "interface"))
    theirs = published_table("r_times").set_index("task")
    figure, axes = panels(2, height=0.3 * len(tasks), sharey=True)
    for ax, (column, label) in zip(axes, _MEASURES.items(), strict=True):
        values = [table[column].reindex(tasks) for table in (theirs, ours)]
        ax.hlines(range(len(tasks)), *values, color="#dddddd", zorder=1)
        for points, colour in zip(values, _COLOURS.values(), strict=True):
            ax.plot(points.to_numpy(), range(len(tasks)), "o", color=colour)
        ax.set(xlabel=label, ylim=(len(tasks) - 0.5, -0.5))
    axes[0].set_xscale("log")
    axes[1].set_xlim(left=0)
    axes[0].set_yticks(range(len(tasks)), map(task_title, tasks))
    legend_above(figure, _COLOURS)
    return figure
