"""Signs of trouble in an analysis: in single samples, in cell types, and in the reference."""

from collections.abc import Iterator

import pandas as pd

from deconbook.core.errors import listing
from deconbook.methods.registry import get_method
from deconbook.pipeline.analysis import Analysis
from deconbook.pipeline.results import unit

# Rules of thumb. Each sentence states the one that it applies.
_WIDE_GAP = 0.15
_FOLD_GAP = 5
_WEAK_CORRELATION = 0.5
_POOR_FIT = 0.5
_FIT_DROP = 0.1
_FEW_MARKERS = 5
_LOW_RATIO = 2
_FEW_CELLS = 20
_FEW_SAMPLES = 10
# Under this share, a ratio of two estimates means little.
_TRACE = 0.02


def leading_fit(analysis: Analysis) -> pd.DataFrame:
    """Give the leading method's rows of the fit table, by sample."""
    return analysis.fit[analysis.fit["method"] == analysis.leading.method].set_index("sample")


def flagged_samples(analysis: Analysis) -> dict[str, pd.Index]:
    """Give each reason to doubt a sample's leading estimate, with the samples that it applies to."""
    fit = leading_fit(analysis)
    statuses = fit["status"].str.split("; ").explode()
    reasons = statuses[statuses != "ok"]
    flags = {reason: reasons.index[reasons == reason] for reason in reasons.unique()}
    poor = fit["r"] < _POOR_FIT
    flags[f"poor fit (r under {_POOR_FIT})"] = fit.index[poor]
    below = fit["r"] < fit["r"].dropna().median() - _FIT_DROP
    flags[f"fit more than {_FIT_DROP} below the median sample's"] = fit.index[below & ~poor]
    return {reason: samples for reason, samples in flags.items() if len(samples)}


def comparable_shares(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Give the proportions of each method that uses the reference's cell types, by its name."""
    return {
        name: estimate.values
        for name, estimate in analysis.estimates.items()
        if estimate.fraction_of and get_method(name).names_types
    }


def levels(analysis: Analysis) -> pd.DataFrame:
    """Give cell types × methods: the mean share, where it comes from the bulk and is in the leading method's unit."""
    means = {
        name: table.mean()
        for name, table in comparable_shares(analysis).items()
        if get_method(name).own_level and unit(analysis.estimates[name]) == unit(analysis.leading)
    }
    return pd.DataFrame(means)


def agreement(analysis: Analysis) -> pd.DataFrame:
    """Give cell types × other methods: the correlation across samples with the leading method.

    It is empty without a second method and three samples, and missing where an estimate does not vary.
    """
    tables = comparable_shares(analysis)
    leading = tables.pop(analysis.leading.method, None)
    if leading is None or len(leading) < 3:
        return pd.DataFrame()
    return pd.DataFrame({name: correlations(leading, table) for name, table in tables.items()})


def correlations(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    """Correlate two tables of samples × cell types, for each type of the first that varies in both."""
    scores = [((table - table.mean()) / table.std(ddof=0).where(lambda sd: sd > 1e-6)) for table in (first, second)]
    return (scores[0] * scores[1]).mean().reindex(first.columns)


def cautions(analysis: Analysis) -> list[str]:
    """Give the signs of trouble with cell types, methods and the reference."""
    return [f"{listing(flags.index[flags], 8)}: {text}" for flags, text in _checks(analysis) if flags.any()]


def checks_not_run(analysis: Analysis) -> Iterator[str]:
    """Say which checks these inputs did not allow, and why."""
    fit = leading_fit(analysis)
    checked = fit.get("types_checked", pd.Series(False, fit.index)).eq(True)
    if not checked.all():
        where = f" on {listing(fit.index[~checked])}" if checked.any() else ""
        yield (
            f"The check for a missing cell type could not run{where}. "
            "It needs brain tissue, and a reference and a bulk that both hold thousands of known genes."
        )
    if fit["r"].isna().all():
        yield "The fit could not be measured. That needs proportions of a reference's cell types."
    if agreement(analysis).empty:
        yield (
            "The methods could not be compared. "
            "That needs three samples, and shares of a reference's cell types from the leading method and another."
        )
    if analysis.marker_evidence.empty:
        yield "The markers could not be checked, since no method was given genes that are assigned to cell types."
    elif analysis.marker_evidence["coherence"].isna().all():
        yield "The markers' coherence could not be measured. That needs three samples."


def _checks(analysis: Analysis) -> Iterator[tuple[pd.Series, str]]:
    means = levels(analysis)
    lowest = means.min(axis=1)
    highest = means.max(axis=1)
    wide = highest - lowest > _WIDE_GAP
    yield wide, f"the methods' means differ by more than {_WIDE_GAP * 100:.0f} points, so quote the level as rough."
    yield (
        ~wide & (highest > _FOLD_GAP * lowest) & (highest > _TRACE),
        f"the methods' means differ more than {_FOLD_GAP}-fold, as they often do for rare types.",
    )
    yield (
        agreement(analysis).dropna(how="all").median(axis=1) < _WEAK_CORRELATION,
        f"the other methods order the samples differently (median correlation under {_WEAK_CORRELATION}).",
    )
    if not (evidence := analysis.marker_evidence).empty:
        yield evidence["markers"] < _FEW_MARKERS, f"there are fewer than {_FEW_MARKERS} markers."
        yield evidence["median_ratio"] < _LOW_RATIO, f"the markers are not specific (Mean Ratio under {_LOW_RATIO})."
        yield evidence["detected"] < 0.5, "the average sample detects under half of the markers."
        yield (
            evidence["coherence"] < _WEAK_CORRELATION,
            f"the markers do not rise and fall together (coherence under {_WEAK_CORRELATION}), "
            "so differences between samples may be noise.",
        )
    if (cells := analysis.cell_counts) is not None:
        yield cells.sum() < _FEW_CELLS, f"the reference has fewer than {_FEW_CELLS} cells."
        yield (cells > 0).sum() < 2, "the reference's cells come from one donor, or from donors that it does not name."
    dependent = pd.Series({get_method(name).title: get_method(name).cohort_dependent for name in analysis.estimates})
    yield (
        dependent & (len(analysis.leading.values) < _FEW_SAMPLES),
        f"the answer depends on the whole cohort, and there are fewer than {_FEW_SAMPLES} samples.",
    )
