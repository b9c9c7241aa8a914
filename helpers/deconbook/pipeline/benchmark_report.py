"""The page that ``deconbook benchmark`` writes."""

from collections.abc import Sequence
from io import BytesIO

import matplotlib.pyplot as plt
import pandas as pd

from deconbook import __version__
from deconbook.benchmark.cases import Case, describe_cases
from deconbook.benchmark.leaderboard import BASELINES, DATA_TITLES, by_case, rankings
from deconbook.methods.record import Method
from deconbook.pipeline.pages import render
from deconbook.plots.leaderboard import plot_standings, standings_text
from deconbook.plots.style import use_style


def benchmark_report(
    scores: pd.DataFrame, cases: list[Case], records: Sequence[Method], *, source: str, markers: str | None, seed: int
) -> str:
    """Give one self-contained page, with real and simulated cases apart."""
    sections = [_section(own, DATA_TITLES[data], seed) for data, own in scores.groupby("data")]
    methods = {
        record.name: {"Title": record.title, "Genes": markers or record.markers, "Note": record.caveat or record.idea}
        for record in records
    }
    return render(
        "benchmark.html",
        source=source,
        sections=sections,
        failed=scores.attrs["failed"],
        skipped=scores.attrs["skipped"],
        cases=describe_cases(cases).rename(columns=lambda name: name.replace("_", " ").capitalize()),
        methods=pd.DataFrame.from_dict(methods, orient="index").rename_axis("method"),
        counts_cells=(scores["truth_of"] == "cells").any(),
        seed=seed,
        version=__version__,
    )


def _section(scores: pd.DataFrame, title: str, seed: int) -> dict[str, object]:
    tables = rankings(scores, seed=seed)
    first = dict(list(tables.items())[:1])
    entrants = scores[~scores["method"].isin(BASELINES)]
    return {
        "title": title,
        "figure": _svg(first) if first else None,
        "standings": {heading: standings_text(table) for heading, table in tables.items()},
        "errors": by_case(scores),
        "within": by_case(entrants, "within"),
        "coverage": by_case(entrants, "coverage").dropna(axis=1, how="all"),
    }


def _svg(tables: dict[str, pd.DataFrame]) -> bytes:
    image = BytesIO()
    with plt.rc_context():
        use_style()
        figure = plot_standings(tables)
        figure.savefig(image, format="svg")
    plt.close(figure)
    return image.getvalue()
