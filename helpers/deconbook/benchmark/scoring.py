"""Accuracy tables, each with a constant as its baseline and with intervals from resampling donors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from deconbook.benchmark.truth import Truth
from deconbook.core.errors import InputError, listing
from deconbook.core.estimate import Estimate
from deconbook.stats.agreement import MEASURES, agreement

BASELINE = "no data"
TRUE_MEAN = "true mean"
CONSTANTS = (BASELINE, TRUE_MEAN)
TITLES = {
    "pearson": "Pooled r",
    "spearman": "Pooled Spearman",
    "rmse": "RMSE",
    "relative_rmse": "Relative RMSE",
    "nmae": "NMAE",
    "within": "r within types",
    "ratio": "Ratio to best",
}
KEY_MEASURES = ("pearson", "rmse", "within")
ENDS = ("", "_lower", "_upper")
_ERRORS = ("rmse", "relative_rmse", "nmae")
Estimates = Mapping[Any, Estimate | pd.DataFrame]


def accuracy_table(
    estimates: Estimates,
    truth: Truth | pd.DataFrame,
    *,
    names: Sequence[str] = ("method",),
    versus: Any = None,
    draws: int = 500,
    seed: int = 0,
) -> pd.DataFrame:
    """Score estimates against known or measured proportions.

    Parameters
    ----------
    estimates
        Estimates, or tables of samples × cell types, by name. They must be shares of the same thing as the truth.
    truth
        A `Truth`, or just its table.
    names
        What the keys of ``estimates`` are. With several names, each key is a tuple.
    versus
        The key of one estimate, or `BASELINE` for the last row: every score becomes the difference from that one,
        in the same draws.
    draws
        How many times donors are drawn with replacement. With 0, or with one donor, the intervals are missing.

    Returns
    -------
    One row per estimate, and last a constant: `BASELINE` if the truth has a ``baseline``, and otherwise `TRUE_MEAN`.
    Each measure of `stats.agreement.agreement` is a column, with its 95% percentile interval in ``<measure>_lower``
    and ``<measure>_upper``. Enrichment scores get only ``within``.
    """
    truth = truth if isinstance(truth, Truth) else Truth(truth)
    truth = truth.on_samples(truth.proportions.dropna(how="all").index)
    if truth.proportions.empty:
        raise InputError("No sample has a known or measured proportion to score against.")
    if taken := [name for name in CONSTANTS if name in estimates]:
        raise InputError(f"The name {listing(taken)} is kept for the baseline. Give the estimate another.")
    weights = _resampled(truth, draws, seed)
    rows = {key: _scores(estimate, truth, weights) for key, estimate in {**estimates, BASELINE: truth.guess}.items()}
    scores = np.stack(list(rows.values())) - (0 if versus is None else rows[versus])
    bounds = np.full((2, len(rows), len(MEASURES)), np.nan)
    if len(weights) > 1:
        defined = np.isfinite(scores[:, :, 1:]).any(axis=2)
        bounds[:, defined] = np.nanquantile(scores[:, :, 1:][defined], [0.025, 0.975], axis=1)
    columns = [measure + end for measure in MEASURES for end in ENDS]
    values = np.stack([scores[:, :, 0], *bounds], axis=2).reshape(len(rows), -1)
    constant = TRUE_MEAN if truth.baseline is None else BASELINE
    if len(names) == 1:
        return pd.DataFrame(values, pd.Index([*estimates, constant], name=names[0]), columns)
    keys = [*estimates, (constant, *[""] * (len(names) - 1))]
    return pd.DataFrame(values, pd.MultiIndex.from_tuples(keys, names=names), columns)


def accuracy_by_type(estimates: Estimates, truth: Truth | pd.DataFrame, **options: Any) -> pd.DataFrame:
    """Give `accuracy_table` for each cell type, which becomes the first level of the index."""
    truth = truth if isinstance(truth, Truth) else Truth(truth)
    types = truth.proportions.dropna(axis=1, how="all").columns
    tables = {name: accuracy_table(estimates, truth.on_types([name]), **options) for name in types}
    return pd.concat(tables, names=["cell_type"])


def accuracy_by_group(estimates: Estimates, truth: Truth, groups: pd.Series, **options: Any) -> pd.DataFrame:
    """Give `accuracy_table` for each group of samples, which becomes the first level of the index."""
    groups = groups.reindex(truth.proportions.dropna(how="all").index)
    members = groups.groupby(groups, observed=True).groups
    tables = {
        name: accuracy_table(estimates, truth.on_samples(samples), **options) for name, samples in members.items()
    }
    return pd.concat(tables, names=[groups.name or "group"])


def without_baseline(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the constant's row from an accuracy table."""
    return table[~table.index.get_level_values(0).isin(CONSTANTS)]


def best(table: pd.DataFrame, measure: str) -> Any:
    """Give the key of the row that scores best on a measure, the baseline apart."""
    scores = without_baseline(table)[measure].fillna(np.inf if measure in _ERRORS else -np.inf)
    return scores.idxmin() if measure in _ERRORS else scores.idxmax()


def best_per_method(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Keep each method's `best` row of a table with several index levels, and the baseline."""
    keys = [best(part, measure) for _, part in without_baseline(table).groupby("method", sort=False)]
    return table.loc[[*keys, table.index[-1]]]


def score_spans(table: pd.DataFrame) -> pd.DataFrame:
    """Give each method's highest score minus its lowest, in a table with several index levels."""
    grouped = without_baseline(table)[list(MEASURES)].groupby("method", sort=False)
    return grouped.max() - grouped.min()


def above_baseline(estimates: Estimates, truth: Truth, measure: str, **options: Any) -> list[Any]:
    """Give the keys of the estimates whose paired 95% interval lies wholly on the better side of the baseline."""
    gains = accuracy_table(estimates, truth, versus=BASELINE, **options)
    return list(gains.index[gains[f"{measure}_upper"] < 0 if measure in _ERRORS else gains[f"{measure}_lower"] > 0])


def with_intervals(table: pd.DataFrame, measures: Sequence[str] = KEY_MEASURES) -> pd.DataFrame:
    """Write measures of an accuracy table as text, such as ``0.54 (0.41 to 0.66)``."""
    return pd.DataFrame({TITLES[measure]: _as_text(table, measure) for measure in measures})


def _as_text(table: pd.DataFrame, measure: str) -> pd.Series:
    digits = 3 if measure == "rmse" else 2
    value, lower, upper = (table[measure + end].map(f"{{:z.{digits}f}}".format) for end in ENDS)
    text = value.where(
        ~(table[f"{measure}_upper"] - table[f"{measure}_lower"] > 1e-9), value + " (" + lower + " to " + upper + ")"
    )
    return text.where(table[measure].notna(), "")


def _resampled(truth: Truth, draws: int, seed: int) -> np.ndarray:
    """Count how often each sample is in each draw. The first row is the data as they are."""
    samples = truth.proportions.index
    codes, donors = pd.factorize(samples if truth.donors is None else truth.donors.reindex(samples), sort=True)
    if (codes < 0).any():
        raise InputError(f"No donor is given for the sample {listing(samples[codes < 0])}.")
    chances = np.full(len(donors), 1 / len(donors))
    drawn = np.random.default_rng(seed).multinomial(len(donors), chances, draws if len(donors) > 1 else 0)
    return np.vstack([np.ones(len(donors)), drawn])[:, codes]


def _scores(estimate: Estimate | pd.DataFrame, truth: Truth, weights: np.ndarray) -> np.ndarray:
    values = truth.align(estimate).to_numpy(float)
    known = truth.proportions.to_numpy(float)
    unanswered = (~np.isfinite(values) & np.isfinite(known)).any(axis=0)
    if unanswered.any():
        raise InputError(f"An estimate has missing values for {listing(truth.proportions.columns[unanswered])}.")
    scores = agreement(values, known, weights)
    only_within = isinstance(estimate, Estimate) and estimate.fraction_of is None
    return np.stack([scores[name] * (np.nan if only_within and name != "within" else 1) for name in MEASURES])
