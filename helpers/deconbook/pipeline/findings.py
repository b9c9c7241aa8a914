"""The tables and sentences that the report draws from an analysis."""

from collections.abc import Iterator

import pandas as pd

from deconbook.core.errors import listing
from deconbook.methods.registry import get_method
from deconbook.pipeline.analysis import Analysis
from deconbook.plots.display import as_text

# Rules of thumb. Each sentence of `cautions` states the one that it applies.
_WIDE_GAP, _WEAK_CORRELATION, _POOR_FIT, _FIT_DROP = 0.15, 0.5, 0.5, 0.1
_FOLD_GAP, _FEW_MARKERS, _LOW_RATIO, _FEW_CELLS, _FEW_SAMPLES = 5, 5, 2, 20, 10
_TRACE = 0.02  # under this share, a ratio of two estimates means little


def values(analysis: Analysis, *, scores: bool = False) -> dict[str, pd.DataFrame]:
    """Give the proportions, or else the scores, by each method's title."""
    chosen = (estimate for estimate in analysis.estimates.values() if (estimate.fraction_of is None) == scores)
    return {get_method(estimate.method).title: estimate.values for estimate in chosen}


def _comparable(analysis: Analysis) -> dict[str, pd.DataFrame]:
    own_labels = {get_method(name).title for name in analysis.estimates if not get_method(name).names_types}
    return {title: table for title, table in values(analysis).items() if title not in own_labels}


def unit(analysis: Analysis) -> str:
    """Say what the proportions are a share of."""
    kinds = {estimate.fraction_of for estimate in analysis.estimates.values() if estimate.fraction_of}
    if len(kinds) != 1 or any(
        e.fraction_of == "rna" and e.rna_per_unit is not None for e in analysis.estimates.values()
    ):
        return "method's own share"
    return "share of RNA" if kinds == {"rna"} else "share of cells"


def method_table(analysis: Analysis) -> pd.DataFrame:
    """Give what became of each method, and the genes that it was given."""
    genes = analysis.markers.groupby("method")["gene"].nunique()
    rows = dict.fromkeys(analysis.estimates, "Ran.")
    rows |= {name: f"Ran on {label} ({genes[name]:,} genes)." for name, label in analysis.marker_sets.items()}
    rows |= {name: f"Skipped. {reason}" for name, reason in analysis.skipped.items()}
    rows |= {name: f"Failed. {reason}" for name, reason in analysis.failed.items()}
    return pd.DataFrame({"method": [get_method(name).title for name in rows], "outcome": list(rows.values())})


def method_notes(analysis: Analysis) -> Iterator[str]:
    """Give each method's caveat and its notes on this run."""
    for name, estimate in analysis.estimates.items():
        record = get_method(name)
        for note in filter(None, (record.caveat, *estimate.notes)):
            yield note if note.startswith(record.title) else f"{record.title}: {note}"


def mean_shares(analysis: Analysis) -> pd.DataFrame:
    """Give cell types × methods: the mean over the samples."""
    return pd.DataFrame({title: table.mean() for title, table in _comparable(analysis).items()})


def sorted_proportions(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Give the proportions with the samples in one order: by the first method's commonest type."""
    first = next(iter(values(analysis).values()))
    order = first[first.mean().idxmax()].sort_values(kind="stable").index
    return {title: table.loc[order] for title, table in values(analysis).items()}


def intervals(analysis: Analysis) -> pd.DataFrame:
    """Give the mean estimate and mean bounds of each type, for the methods that have intervals."""
    tables = {
        get_method(name).title: pd.DataFrame(
            {"lower": e.lower.mean(), "estimate": e.values.mean(), "upper": e.upper.mean()}
        )
        for name, e in analysis.estimates.items()
        if e.lower is not None and e.upper is not None
    }
    return pd.concat(tables, axis=1) if tables else pd.DataFrame()


def agreement(analysis: Analysis) -> pd.DataFrame:
    """Give cell types × methods: the median of a method's correlations across samples with each other method.

    It is empty without two methods and three samples, and missing where a method's estimate does not vary.
    """
    tables = _comparable(analysis)
    if len(tables) < 2 or len(next(iter(tables.values()))) < 3:
        return pd.DataFrame()
    rows = {}
    for cell_type in mean_shares(analysis).index:
        pairs = pd.DataFrame({title: table[cell_type] for title, table in tables.items()}).round(6).corr()
        rows[cell_type] = pairs.apply(lambda column: column.drop(column.name).dropna().median())
    return pd.DataFrame(rows).T.rename_axis("cell_type")


def fits(analysis: Analysis) -> pd.DataFrame:
    """Give samples × methods: the goodness of fit, with the worst samples first."""
    known = analysis.fit.dropna(subset="r").groupby("method", sort=False)
    table = pd.DataFrame({get_method(name).title: rows.set_index("sample")["r"] for name, rows in known})
    return table.loc[table.median(axis=1).sort_values(kind="stable").index]


def takeaways(analysis: Analysis) -> Iterator[str]:
    """Sum the run up in a few sentences."""
    titles = [get_method(name).title for name in analysis.estimates]
    samples = len(next(iter(analysis.estimates.values())).values)
    yield f"{as_text(titles)} ran on {samples:,} sample{'s' * (samples > 1)}."
    if not (means := mean_shares(analysis)).empty:
        commonest = means.median(axis=1).idxmax()
        low, high = (f"{share:.0%}" for share in means.loc[commonest].agg(["min", "max"]))
        level = low if low == high else f"{low} to {high}, depending on the method"
        yield f"Each number is a {unit(analysis)}. The largest is that of '{commonest}', on average {level}."
    if len(agreed := agreement(analysis).dropna(how="all").median(axis=1)) > 1:
        yield (
            f"The methods order the samples most alike for '{agreed.idxmax()}' (correlation {agreed.max():.2f}), "
            f"and least for '{agreed.idxmin()}' ({agreed.min():z.2f})."
        )


def cautions(analysis: Analysis) -> list[str]:
    """Give the signs of trouble in this run, or say that there are none."""
    found = [f"{get_method(name).title} gave no result. {reason}" for name, reason in analysis.failed.items()]
    for flags, sentence in _checks(analysis):
        found += [sentence.replace("…", listing(flags.index[flags], 8))] if flags.any() else []
    return found or ["None of the checks raised a flag. That does not show that the proportions are right."]


def _checks(analysis: Analysis) -> Iterator[tuple[pd.Series, str]]:
    means, fit, evidence = mean_shares(analysis), fits(analysis).median(axis=1), analysis.marker_evidence
    lowest, highest = means.min(axis=1), means.max(axis=1)
    yield (
        highest - lowest > _WIDE_GAP,
        f"The methods' means differ by more than {_WIDE_GAP * 100:.0f} points for …: do not quote one as the level.",
    )
    yield (
        (highest - lowest <= _WIDE_GAP) & (highest > _FOLD_GAP * lowest) & (highest > _TRACE),
        f"The methods' means differ more than {_FOLD_GAP}-fold for …: the levels of the rarer types are uncertain.",
    )
    yield (
        agreement(analysis).dropna(how="all").median(axis=1) < _WEAK_CORRELATION,
        f"The methods order the samples differently for … (correlation under {_WEAK_CORRELATION}).",
    )
    yield (
        fit < _POOR_FIT,
        f"The reference rebuilds … poorly (r under {_POOR_FIT}): it may not suit the tissue or protocol.",
    )
    yield fit < fit.median() - _FIT_DROP, f"The fit of … is more than {_FIT_DROP} below the median sample's."
    troubled = (analysis.fit["status"] != "ok").groupby(analysis.fit["sample"]).any()
    yield troubled, "A solver reported trouble with …: see the column 'status' of fit.tsv."
    if not evidence.empty:
        yield evidence["markers"] < _FEW_MARKERS, f"There are fewer than {_FEW_MARKERS} markers for …."
        yield (
            evidence["median_ratio"] < _LOW_RATIO,
            f"The markers of … are not specific (Mean Ratio under {_LOW_RATIO}).",
        )
        yield evidence["detected"] < 0.5, "The average sample detects under half of the markers of …."
        yield (
            evidence["coherence"] < _WEAK_CORRELATION,
            f"The markers of … do not rise and fall together (coherence under {_WEAK_CORRELATION}): "
            "differences between samples may be noise.",
        )
    if (cells := analysis.cell_counts) is not None:
        yield cells.sum() < _FEW_CELLS, f"The reference has fewer than {_FEW_CELLS} cells of …."
        yield (
            (cells > 0).sum() < 2,
            "The reference's cells of … come from one donor, or from donors that it does not name.",
        )
    dependent = pd.Series({get_method(name).title: get_method(name).cohort_dependent for name in analysis.estimates})
    yield (
        dependent & (analysis.fit["sample"].nunique() < _FEW_SAMPLES),
        f"There are fewer than {_FEW_SAMPLES} samples, and the answer of … depends on the whole cohort.",
    )
