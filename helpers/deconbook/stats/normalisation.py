"""Normalisation between samples: TMM and quantiles."""

import numpy as np

from deconbook.stats.ranks import twice_ranks


def _central(values: np.ndarray, trim: float) -> np.ndarray:
    """Mark the values whose average rank lies inside the trimmed range."""
    ordered = np.sort(values)
    first = int(len(values) * trim)
    last = len(values) - 1 - first
    low, high = ordered[first], ordered[last]
    low_rank, high_rank = (
        np.searchsorted(ordered, (low, high)) + np.searchsorted(ordered, (low, high), "right") - 1
    ) / 2
    above = values >= low if first <= low_rank <= last else values > low
    return above & (values <= high if first <= high_rank <= last else values < high)


def tmm_factors(counts: np.ndarray) -> np.ndarray:
    """Give each sample's trimmed mean of M-values (Robinson and Oshlack 2010), as edgeR does by default.

    Parameters
    ----------
    counts
        Genes × samples. A sample's effective size is its total times its factor.
    """
    samples = np.ascontiguousarray(counts[counts.any(axis=1)].T, float)
    totals = samples.sum(axis=1)
    quartiles = np.quantile(samples, 0.75, axis=1) / totals
    sparse = np.median(quartiles) < 1e-20
    chosen = np.sqrt(samples).sum(axis=1).argmax() if sparse else np.abs(quartiles - quartiles.mean()).argmin()
    samples = samples.compress(samples[chosen] > 0, axis=1)
    baseline = samples[chosen] / totals[chosen]
    log_baseline, baseline_variance = np.log2(baseline), 1 / samples[chosen] - 1 / totals[chosen]
    log_factors = np.zeros(len(samples))
    for i, sample in enumerate(samples):
        both = np.flatnonzero(sample)
        own = sample[both]
        ratio = np.log2(own / totals[i] / baseline[both])
        if len(both) == 0 or np.abs(ratio).max() < 1e-6:
            continue
        kept = np.flatnonzero(_central(ratio, 0.3) & _central(np.log2(own / totals[i]) + log_baseline[both], 0.05))
        weights = 1 / (1 / own[kept] - 1 / totals[i] + baseline_variance[both[kept]])
        log_factors[i] = ratio[kept] @ weights / weights.sum() if len(kept) else 0
    return 2 ** (log_factors - log_factors.mean())


def to_quantiles(rows: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Give each value the sorted target's entry at its rank in the row. Ties take the target at their average rank."""
    return np.interp(np.arange(2 * len(target) - 1) / 2, np.arange(len(target)), target)[twice_ranks(rows)]


def quantile_normalise(values: np.ndarray) -> np.ndarray:
    """Give every column of genes × samples the mean sorted column."""
    return to_quantiles(values.T, np.sort(values, axis=0).mean(axis=1)).T
