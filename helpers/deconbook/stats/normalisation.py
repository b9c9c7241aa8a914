"""Normalisation between samples: TMM and quantiles."""

import numpy as np

from deconbook.stats.ranks import twice_ranks


def _central(values: np.ndarray, trim: float) -> np.ndarray:
    """Mark the values whose average rank lies inside the trimmed range."""
    first = int(len(values) * trim)
    last = len(values) - 1 - first
    ordered = np.partition(values, first)
    low = ordered[first]
    ordered[first:].partition(last - first)
    high = ordered[last]

    def is_inside(value: float) -> bool:
        rank = np.count_nonzero(values < value) + (np.count_nonzero(values == value) - 1) / 2
        return bool(first <= rank <= last)

    return (values >= low if is_inside(low) else values > low) & (values <= high if is_inside(high) else values < high)


def _upper_quartile(values: np.ndarray) -> float:
    """Give NumPy's quantile 0.75, several times sooner."""
    below, part = divmod(0.75 * (len(values) - 1), 1)
    upper = np.partition(values, int(below))[int(below) :]
    return upper[0] + part * (upper[1:].min() - upper[0]) if part else upper[0]


def tmm_factors(counts: np.ndarray) -> np.ndarray:
    """Give each sample's trimmed mean of M-values (Robinson and Oshlack 2010), as edgeR does by default.

    Parameters
    ----------
    counts
        Genes × samples. A sample's effective size is its total times its factor.
    """
    seen = counts.any(axis=1)
    samples = np.ascontiguousarray((counts if seen.all() else counts[seen]).T, float)
    totals = samples.sum(axis=1)
    quartiles = np.array([_upper_quartile(sample) for sample in samples]) / totals
    if np.median(quartiles) < 1e-20:
        chosen = np.argmax([np.sqrt(sample).sum() for sample in samples])
    else:
        chosen = np.abs(quartiles - quartiles.mean()).argmin()
    in_baseline = samples[chosen] > 0
    baseline = samples[chosen] / totals[chosen]
    log_baseline = np.log2(np.where(in_baseline, baseline, 1))
    log_factors = np.zeros(len(samples))
    for i, sample in enumerate(samples):
        both = np.flatnonzero(in_baseline & (sample > 0))
        own = sample[both] / totals[i]
        other = baseline[both]
        ratio = np.log2(own / other)
        if len(both) == 0 or np.abs(ratio).max() < 1e-6:
            continue
        kept = np.flatnonzero(_central(ratio, 0.3) & _central(np.log2(own) + log_baseline[both], 0.05))
        weights = 1 / ((1 / own[kept] - 1) / totals[i] + (1 / other[kept] - 1) / totals[chosen])
        log_factors[i] = ratio[kept] @ weights / weights.sum() if len(kept) else 0
    return 2 ** (log_factors - log_factors.mean())


def to_quantiles(rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Give each value the sorted target's entry at its rank in the row. Ties take the target at their average rank."""
    return np.interp(np.arange(2 * len(target) - 1) / 2, np.arange(len(target)), target)[twice_ranks(rows)]


def quantile_normalise(values: np.ndarray) -> np.ndarray:
    """Give every column of genes × samples the mean sorted column."""
    return to_quantiles(values.T, np.sort(values, axis=0).mean(axis=1)).T
