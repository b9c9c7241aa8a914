"""Which sequencing libraries are outliers on their quality metrics."""

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing

# For each metric: which tail is bad (-1 for the low one), and what lying in it makes of a library.
RULES = {
    "numReads": (-1, "drop"),
    "numMapped": (-1, "drop"),
    "totalMapped": (-1, "drop"),
    "totalAssignedGene": (-1, "warn"),
    "mitoRate": (1, "warn"),
    "concordMapRate": (-1, "pass"),
    "overallMapRate": (-1, "pass"),
}
CLASSES = ("pass", "warn", "drop")


def library_types(samples: pd.DataFrame) -> pd.Series:
    """Give each sample's ``library_type``, or ``all`` where the table has no such column."""
    return pd.Series(samples.get("library_type", "all"), samples.index, object).fillna("unknown")


def mad_limits(samples: pd.DataFrame, *, deviations: float = 3) -> pd.DataFrame:
    """Give, as library types × metrics, the median moved towards the bad tail by this many scaled MADs.

    The metrics are those of `RULES` that the sample table has. Missing values are passed over.
    """
    from scipy.stats import median_abs_deviation

    metrics = samples[[name for name in RULES if name in samples]]
    if metrics.columns.empty:
        raise NotApplicableError(f"The sample table has none of the quality metrics {listing(RULES, len(RULES))}.")
    if not deviations > 0:
        raise InputError(f"The number of deviations must be above 0, not {deviations}.")
    if len(text := metrics.select_dtypes(exclude="number").columns):
        raise InputError(f"The quality metric {listing(text)} must be numeric.")
    groups = metrics.astype(float).groupby(library_types(samples))
    spread = groups.agg(lambda x: median_abs_deviation(x.dropna(), scale="normal") if x.notna().any() else np.nan)
    return groups.median() + deviations * spread * [RULES[name][0] for name in metrics]


def quality_classes(samples: pd.DataFrame, limits: pd.DataFrame) -> pd.DataFrame:
    """Class each library as Huuki-Myers et al. (2025) do, by the worst of the `RULES` whose limit it is beyond.

    A high ``mitoRate`` counts only in polyA libraries, or where the type is not given.

    Returns
    -------
    One row per sample: ``quality`` (one of `CLASSES`), and ``beyond``, the list of metrics past their limit.
    """
    types = library_types(samples)
    excess = samples[limits.columns].astype(float) - limits.loc[types].to_numpy()
    beyond = excess * [RULES[name][0] for name in limits] > 0
    severity = beyond * [CLASSES.index(RULES[name][1]) for name in limits]
    if "mitoRate" in severity:
        severity["mitoRate"] *= types.isin(["polyA", "all"])
    reasons = [list(limits.columns[row]) for row in beyond.to_numpy()]
    return pd.DataFrame({"quality": np.array(CLASSES)[severity.max(axis=1)], "beyond": reasons}, samples.index)
