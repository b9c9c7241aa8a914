"""Figures of the methods that need no reference."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from deconbook.experiments.reference_free import Trial
from deconbook.plots.composition import heat_map, strips
from deconbook.plots.style import BLUE, GREY, cell_type_colours, method_title, panels, short

Trials = Mapping[tuple[str, str], Trial]


def _title(source: str, spread: str) -> str:
    return f"{short(source)}, {spread}"


def plot_ranges(trials: Trials) -> Figure:
    """Draw each trial's true shares, one row per cell type."""
    figure, axes = panels(len(trials), columns=2, height=1.7, sharex=True)
    for ax, (key, trial) in zip(axes, trials.items(), strict=True):
        strips(trial.truth, colours=cell_type_colours(trial.truth.columns), ax=ax).set_title(_title(*key))
    figure.supxlabel("True share of RNA", fontsize="medium")
    return figure


def plot_correlations(trials: Trials) -> Figure:
    """Draw each trial's correlations with the truth, as methods × cell types."""
    figure, axes = panels(len(trials), columns=1, height=1.65)
    for ax, (key, trial) in zip(axes, trials.items(), strict=True):
        heat_map(trial.correlations.rename(index=method_title), limits=(0, 1), ax=ax).set_title(_title(*key))
        if trial.truth.shape[1] <= 8:
            ax.set_xticks(ax.get_xticks(), map(short, trial.truth.columns), rotation=0, ha="center")
    return figure


def plot_spectra(trials: Trials) -> Figure:
    """Draw the first singular values of the genes that Linseed kept, with a line after the true number of types."""
    figure, axes = panels(len(trials), columns=2, height=1.6, sharex=True)
    for ax, (key, trial) in zip(axes, trials.items(), strict=True):
        values = trial.singular_values.iloc[1:15]
        ax.plot(values.index, values, "o-", color=BLUE, markersize=3, linewidth=1)
        if values.empty:
            ax.text(0.5, 0.5, "Linseed could not run", ha="center", transform=ax.transAxes, backgroundcolor="white")
        ax.axvline(trial.truth.shape[1] + 0.5, color=GREY, linestyle="--", linewidth=1)
        ax.set(title=_title(*key), ylim=(0, None), xticks=range(2, 16, 2))
    figure.supxlabel("Component", fontsize="medium")
    figure.supylabel("Singular value", fontsize="medium")
    return figure
