"""The cohort's mean composition, refined by the fact that the types' reads add up to each sample's total."""

import numpy as np

from deconbook.methods.ballast.factors import explained
from deconbook.methods.ballast.panel import student_weights, unit_sum

# Errors that follow composition do not average out, so no cohort counts as more than this many samples.
_MOST_SAMPLES = 20
_PRIOR_SAMPLES = 6
_PRIOR_VARIANCE = 0.04**2
_STATE_VARIANCE = 0.07**2
_TOTAL_VARIANCE = 0.03**2
_FACTOR_VARIANCE = 0.3**2


def close(
    amounts: np.ndarray, factors: np.ndarray, shares: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find the multipliers of the mean shares that keep ``amounts @ shares`` most nearly constant over the samples.

    Parameters
    ----------
    amounts
        Samples × cell types, relative to the mean sample and per unit of the sample's total.
    factors
        Samples × centred properties of the libraries that may move their totals.
    shares, covariance
        The prior: the mean shares of that total, and the covariance of their logs.

    Returns
    -------
    The multipliers, and the covariance of their logs.
    """
    samples, prior = len(amounts), np.linalg.inv(covariance)
    noise = np.minimum(_STATE_VARIANCE, amounts.var(axis=0) / 2)
    logs, variance = np.zeros(len(shares)), _PRIOR_VARIANCE
    discount = 1 + samples / _MOST_SAMPLES
    for _ in range(20):
        mean = unit_sum(shares * np.exp(logs))
        residuals, slope = np.log(amounts @ mean), unit_sum(amounts * mean)
        residuals, slope = residuals - residuals.mean(), slope - slope.mean(axis=0)
        ridge = discount * variance / _FACTOR_VARIANCE
        residuals, slope = residuals - explained(residuals, factors, ridge), slope - explained(slope, factors, ridge)
        variance = (residuals @ residuals + _PRIOR_SAMPLES * _PRIOR_VARIANCE) / (samples - 1 + _PRIOR_SAMPLES)
        weights = student_weights(residuals, variance) / discount
        # Noise in the amounts favours equal shares, which average it best. This term removes that bias.
        spread = mean**2 * noise
        pull = weights @ residuals**2 * (spread - mean * spread.sum()) / (spread.sum() + _TOTAL_VARIANCE)
        posterior = np.linalg.inv(slope.T @ (slope * weights[:, None]) + prior)
        logs += 0.7 * (posterior @ (pull - slope.T @ (weights * residuals) - prior @ logs)).clip(-0.5, 0.5)
    return np.exp(logs), posterior
