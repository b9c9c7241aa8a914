"""The figures that a run writes, as SVG and PDF with text that can be edited."""

import os
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from deconbook.core.errors import printable
from deconbook.plots.composition import stacked_bars
from deconbook.plots.groups import shares_by_group
from deconbook.plots.style import use_style

MOST_TYPES = 12
_MOST_GROUPS = 8
_FILES: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "deconbook", "pdf.fonttype": 42}


def draw_figures(folder: Path, shares: pd.DataFrame, label: str, groups: pd.Series | None, first: list[str]) -> None:
    """Write ``composition``, and ``groups`` if there are any.

    Parameters
    ----------
    shares
        Samples × cell types. Past `MOST_TYPES` types, the commonest are drawn.
    groups
        Each compared sample's group, in the order in which to draw them.
    first
        The cell types that the figure of the groups must hold.
    """
    folder.mkdir(exist_ok=True)
    by_size = list(shares.mean().sort_values(ascending=False, kind="stable").index)
    plt.switch_backend("agg")
    with plt.rc_context(_FILES), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        use_style()
        _save(stacked_bars(_bars(shares[by_size], groups), label=label), folder / "composition")
        if groups is not None:
            chosen = list(dict.fromkeys([*first, *by_size]))[:MOST_TYPES]
            drawn = shares[[name for name in by_size if name in chosen]].rename(columns=printable)
            _save(shares_by_group(drawn, groups.map(printable), label=label), folder / "groups")


def _bars(shares: pd.DataFrame, groups: pd.Series | None) -> dict[str, pd.DataFrame]:
    """Give a table for each panel, with its samples sorted by the commonest type."""
    if shares.shape[1] > MOST_TYPES:
        rest = shares.iloc[:, MOST_TYPES - 1 :]
        shares = shares.drop(columns=rest.columns).assign(**{f"Other {rest.shape[1]} types": rest.sum(axis=1)})
    shares = shares.sort_values(shares.columns[0], kind="stable")
    tables = {"": shares}
    if groups is not None and groups.nunique() <= _MOST_GROUPS:
        tables = {printable(name): shares[groups.reindex(shares.index) == name] for name in groups.unique()}
    return {title: table.rename(index=printable, columns=printable) for title, table in tables.items()}


def _save(figure: Figure, stem: Path) -> None:
    figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
    figure.set_layout_engine("none")
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    plt.close(figure)


if __name__ == "__main__":
    draw_figures(*pickle.load(sys.stdin.buffer))
    # The files are closed, and the run would only wait for the modules to be taken down.
    os._exit(0)
