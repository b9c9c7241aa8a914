"""ComBat: empirical Bayes removal of batch effects."""

import numpy as np


def combat(batches: list[np.ndarray]) -> list[np.ndarray]:
    """Give each batch a common mean and variance per gene, with parametric priors (Johnson et al. 2007).

    Parameters
    ----------
    batches
        Log expression, each genes × at least two samples. A gene that is constant in any batch is left as it is.
    """
    varying = np.all([np.ptp(batch, axis=1) > 0 for batch in batches], axis=0)
    adjusted = [batch.copy() for batch in batches]
    if varying.sum() < 2:
        return adjusted
    sizes = [batch.shape[1] for batch in batches]
    centre = np.average([batch[varying].mean(axis=1) for batch in batches], axis=0, weights=sizes)[:, None]
    scale = np.sqrt(np.average([batch[varying].var(axis=1) for batch in batches], axis=0, weights=sizes))[:, None]
    for batch in adjusted:
        scores = (batch[varying] - centre) / scale
        shift, variance = _shrunken(scores.mean(axis=1), scores.var(axis=1, ddof=1), scores.shape[1])
        batch[varying] = (scores - shift[:, None]) / np.sqrt(variance)[:, None] * scale + centre
    return adjusted


def _shrunken(means: np.ndarray, variances: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the posterior shift and variance of each gene, under normal and inverse-gamma priors."""
    spread = means.var(ddof=1)
    shape = 2 + variances.mean() ** 2 / max(variances.var(ddof=1), 1e-12)
    rate = variances.mean() * (shape - 1)
    variance = variances
    for _ in range(1000):
        shift = (size * spread * means + variance * means.mean()) / (size * spread + variance)
        squares = (size - 1) * variances + size * (means - shift) ** 2
        before = variance
        variance = (rate + squares / 2) / (size / 2 + shape - 1)
        if np.allclose(variance, before, rtol=1e-8, atol=0):
            break
    return shift, variance
