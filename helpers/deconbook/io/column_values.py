"""Tell from their values which of a table's columns are samples."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from deconbook.io.units import LARGEST_LOG, are_compact

COLUMNS_JUDGED = 60
# More samples than this, all named alike, are not compared: none could be set aside.
_COHORT = 500
# Gini's index of expression on a linear scale is above this, and that of GC content, positions and p values below.
_UNEVEN = 0.45
# That of lengths and of numbers of exons is below this.
_SURELY_UNEVEN = 0.6
# edgeR's statistics are spread like expression, and a sample may have their names.
_STATISTICS = ("F", "LR")


def some(values: np.ndarray, most: int) -> np.ndarray:
    """Take evenly spaced rows."""
    return values[:: -(-len(values) // most)]


def name_stem(name: str) -> str:
    """Give what a numbered name shares with its series, such as ``Ctrl0`` for ``Ctrl12``. Other names give ``""``."""
    stem = re.sub(r"\d+", "0", str(name))
    return stem if "0" in stem else ""


def _patterns(names: pd.Index) -> list[str]:
    return [re.sub(r"[^\W\d_]+", "a", name_stem(name)) for name in names.tolist()]


@np.errstate(all="ignore")
def judge_columns(values: np.ndarray, names: pd.Index, prefer_counts: bool) -> np.ndarray:
    """Say what each column of genes × columns is.

    Returns
    -------
    ``sample``; ``doubtful`` for a sample unlike the others; ``empty``; ``summary`` of other columns; ``copy`` of a
    sample in other units; or ``odd`` for other numbers that are not expression.
    """
    verdicts = np.full(len(names), "sample", object)
    gaps = np.isnan(values).mean(axis=0)
    patterns = set(_patterns(names))
    if (gaps == 1).all() or (len(names) > _COHORT and len(patterns) == 1 and "" not in patterns):
        return verdicts
    values = np.nan_to_num(values, posinf=0, neginf=0)
    stems = pd.Series([name_stem(name) for name in names.tolist()])
    others_in_series = (stems.map(stems.value_counts()) - 1).where(stems != "", 0).to_numpy()
    verdicts[gaps == 1] = "empty"
    for order in (np.arange(len(names)), names.argsort()):
        left = order[verdicts[order] == "sample"]
        verdicts[left[_are_summaries(values[:, left], others_in_series[left] < 2)]] = "summary"
    left = np.flatnonzero(verdicts == "sample")
    counts, copies = _copies(values[:, left])
    verdicts[left[copies if prefer_counts else counts]] = "copy"
    left = np.flatnonzero(verdicts == "sample")
    verdicts[left] = _compared(values[:, left], gaps[left], names[left])
    # An empty column between samples, or of their series, is a sample whose values are missing.
    samples = np.flatnonzero(verdicts == "sample")
    positions = np.arange(len(names))
    is_between = (positions > samples.min(initial=len(names))) & (positions < samples.max(initial=0))
    verdicts[(gaps == 1) & (is_between | (others_in_series > 0))] = "sample"
    return verdicts


def _are_summaries(values: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Mark the candidates that are, to within rounding, the sum, mean or spread of a run of other columns."""
    count = values.shape[1]
    found = np.zeros(count, bool)
    if count < 3 or not candidates.any():
        return found
    # The genes that vary most tell a summary from a sample that is merely like the others.
    values = some(values, 500)
    low, high = np.quantile(values, [0.25, 0.75], axis=1)
    values = values[np.argsort(low - high)[:30]]
    # Of a wide table, only both ends are searched.
    edges = np.arange(count + 1)
    edges = edges[np.minimum(edges, count - edges) <= COLUMNS_JUDGED / 2]
    starts, stops = edges[np.array(np.nonzero(edges - edges[:, None] >= min(3, count - 1)))]
    sizes = stops - starts
    running = np.pad([values, values**2], ((0, 0), (0, 0), (1, 0))).cumsum(axis=2)
    sums, squares = running[:, :, stops] - running[:, :, starts]
    variances = (squares - sums**2 / sizes) / (sizes - 1)
    means = np.where(sizes > 2, sums / sizes, np.nan)
    summaries = np.array([sums, means, variances, np.sqrt(variances), np.sqrt(variances / sizes)])
    for position in np.intersect1d(np.flatnonzero(candidates), edges):
        own = values[:, position, None]
        rounding = (1 if (own % 1 == 0).all() else 0.011) + 1e-4 * np.abs(own)
        is_outside = (position < starts) | (position >= stops)
        kinds, runs = np.nonzero((np.abs(summaries[:, 0] - own[0]) <= rounding[0]) & is_outside)
        agrees = (np.abs(summaries[kinds, :, runs].T - own) <= rounding).all(axis=0)
        varies = (variances[:, runs] > (3 * rounding) ** 2).mean(axis=0) > 0.5
        found[position] = (agrees & varies).any()
    return found


def _copies(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the columns of counts that come again in other units, and their copies.

    A copy is lowest wherever its sample has no read, even for genes that other samples have, and in few other genes.
    """
    is_whole = (values == np.rint(values)).all(axis=0)
    whole = np.flatnonzero(is_whole)
    fractional = np.flatnonzero(~is_whole)
    if not 2 <= len(whole) <= len(fractional) <= _COHORT:
        return whole[:0], whole[:0]
    zeros = values[:, whole] == 0
    lowest = values[:, fractional] == values[:, fractional].min(axis=0)
    has_own_zeros = (zeros & ~zeros.all(axis=1, keepdims=True)).sum(axis=0) >= 10
    shared = lowest.T.astype(float) @ zeros
    pairs = (shared == zeros.sum(axis=0)) & (1.3 * shared > lowest.sum(axis=0)[:, None]) & has_own_zeros
    if pairs.any(axis=0).mean() <= 0.5:
        return whole[:0], whole[:0]
    # A sample with too few zeros hides its copy, which is then known by the equal size of the two blocks.
    return whole, fractional if len(whole) == len(fractional) else fractional[pairs.any(axis=1)]


def _compared(values: np.ndarray, gaps: np.ndarray, names: pd.Index) -> np.ndarray:
    """Call each column a ``sample``, ``odd`` or ``doubtful``.

    Samples rank the genes alike, and the largest group of such columns is the standard. Gini's correlation with it does
    not fall with a sample's depth, so a poor sample still follows it. A column named like the group's is never odd.
    """
    ranks = _centred_ranks(values)
    spread = (values * ranks).sum(axis=0)
    gini = 2 * spread / (len(values) * np.abs(values).sum(axis=0))
    judges = some(np.arange(len(names)), COLUMNS_JUDGED)
    agree = (np.corrcoef(ranks[:, judges].T) > 0.5) | np.eye(len(judges), dtype=bool)
    group = judges[agree[np.argmax(agree.sum(axis=0) * np.where(gini[judges] > _UNEVEN, 2.5, 1))]]
    follows = _centred_ranks(ranks[:, group].mean(axis=1))[:, 0] @ values / spread
    measures = {
        "gini": gini,
        "top": values.max(axis=0),
        "zeros": (values == 0).mean(axis=0) - gaps,
        "ties": (np.diff(np.sort(values, axis=0), axis=0) == 0).mean(axis=0) - gaps,
        "negative": (values < 0).mean(axis=0),
        "fractional": (values != np.rint(values)).mean(axis=0),
        "gaps": gaps,
    }
    own = pd.DataFrame(measures)
    usual = own.iloc[group].median()
    # In a signature of markers no group is the standard: there a column may be unrelated, and still be expression.
    has_standard = 2 * len(group) > len(judges)
    are_logs = 2 * sum(are_compact(values[:, position]) for position in group) > len(group)
    # Logarithms are all even, so among them evenness says nothing.
    evenness = (own["gini"] / usual["gini"]).where((own["gini"] < _SURELY_UNEVEN) & (not are_logs), 1)
    is_unrelated = np.abs(follows) < 0.2
    never_zero = (own["zeros"] < 1e-9) & (usual["zeros"] > 0.05) & (len(values) > 1000)
    are_ids = (own["fractional"] == 0) & has_standard & (len(values) >= 200)
    # Signs that count only in a column that does not follow the samples.
    shapes = [
        (evenness < 0.75) & (own["gini"] < _UNEVEN),
        (evenness < 0.85) & is_unrelated & (len(values) >= 200),
        (own["top"] <= 1) & (own["fractional"] > 0) & (usual["top"] > 2),
        (own["top"] > LARGEST_LOG) & (usual["top"] <= LARGEST_LOG) & (usual["gini"] < _UNEVEN),
        np.median(values, axis=0) > usual["top"] * (1 if has_standard else 20),
        (own["negative"] > 0.05) & (usual["negative"] == 0),
        (own["gaps"] > 0.05) & (usual["gaps"] == 0) & has_standard & (len(values) >= 200),
        names.isin(_STATISTICS) & has_standard & (len(values) >= 1000),
        are_ids & never_zero,
        are_ids & is_unrelated & (own["ties"] < min(0.01, len(values) / 1e5)),
    ]
    # Signs that count anyway: lengths, logarithms and averages follow the samples too.
    kinds = [
        evenness < 0.35,
        (evenness < 0.7) & never_zero,
        (evenness < 0.7) & (own["top"] <= LARGEST_LOG) & (usual["top"] > 10 * LARGEST_LOG),
        (own["top"] > 2 * LARGEST_LOG) & are_logs,
        (own["fractional"] > 0.6) & (usual["fractional"] == 0),
    ]
    plain = ((follows < 0.5) & np.any(shapes, axis=0)) | np.any(kinds, axis=0)
    patterns = _patterns(names)
    usual_patterns = Counter(patterns[position] for position in group if patterns[position])
    named_alike = np.array([usual_patterns[pattern] > (position in group) for position, pattern in enumerate(patterns)])
    is_doubtful = plain | (is_unrelated & has_standard)
    return np.select([plain & ~named_alike, is_doubtful], ["odd", "doubtful"], "sample")


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).rank().to_numpy() - (len(values) + 1) / 2
