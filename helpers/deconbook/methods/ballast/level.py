"""The cohort's mean composition, from the level of its markers."""

from dataclasses import dataclass

import numpy as np

from deconbook.methods.ballast.panel import FLOOR, Panel, student_weights, unit_sum

# Each is a standard deviation on the log scale, as a multiple of the mismatch.
SHARED_BIAS = 0.2
_BACKGROUND_SPREAD = 0.3

_LEAST_MISMATCH = 0.02
_PRIOR_COUNT = 1.0
_FAINT = 5.0


@dataclass(frozen=True)
class Level:
    """The fit to the mean sample.

    Attributes
    ----------
    shares, covariance
        Its composition, and the covariance of the logs of those shares.
    mismatch
        The robust standard deviation of the markers' log residuals.
    background
        The factor on the reference's level of markers in the types that they do not mark.
    """

    shares: np.ndarray
    covariance: np.ndarray
    mismatch: float
    background: float


def fit_level(mean: np.ndarray, panel: Panel, span: np.ndarray) -> Level:
    """Fit the markers' mean CPM on the log scale, with a quadratic in their log length ``span``."""
    types = panel.signature.shape[1]
    # Of a type's markers, those that are highest in the reference tend to be lower in any other data.
    height = np.log(panel.signature.max(axis=1) + FLOOR)
    height -= panel.owned @ (height @ panel.owned / np.maximum(panel.owned.sum(axis=0), 1))
    covariates, observed = np.column_stack([span, span**2, height]), np.log(mean + FLOOR / 2)
    amounts, slopes, background = np.full(types, -np.log(types)), np.zeros(3), 0.0
    for _ in range(40):
        reads = panel.with_background(np.exp(background)).signature * np.exp(amounts)
        floored = reads + FLOOR * np.exp(amounts)
        fitted, shares = floored.sum(axis=1), unit_sum(np.exp(amounts))
        residuals = observed - np.log(fitted) - covariates @ slopes
        # The prior keeps a few genes, which any composition fits, from passing for a perfect match.
        variance = (len(mean) * (1.48 * np.median(abs(residuals))) ** 2 + types / 2) / (len(mean) + types / 2)
        variance = max(variance, _LEAST_MISMATCH**2)
        purity = floored[panel.owned] / fitted
        weights = student_weights(residuals, variance) * fitted / (fitted + _FAINT) * (0.1 + 0.9 * purity)
        slope = np.column_stack([floored / fitted[:, None], covariates, (reads * ~panel.owned).sum(axis=1) / fitted])
        prior = np.r_[np.full(types, 0.5), np.ones(3), 1 / (_BACKGROUND_SPREAD**2 * variance)]
        inverse = np.linalg.inv(slope.T @ (slope * weights[:, None]) + np.diag(prior))
        # A weak Dirichlet prior stops a rare type from vanishing under the background of its markers.
        pull = np.r_[_PRIOR_COUNT * (1 - types * shares), -slopes, -prior[-1] * background]
        step = 0.7 * (inverse @ (slope.T @ (weights * residuals) + pull)).clip(-1, 1)
        amounts, slopes, background = amounts + step[:types], slopes + step[types:-1], background + step[-1]
    # All markers of a type can be off together, and no number of them averages that away.
    response = (inverse @ (slope.T * weights) @ panel.owned)[:types]
    covariance = inverse[:types, :types] + SHARED_BIAS**2 * variance * response @ response.T
    return Level(unit_sum(np.exp(amounts)), covariance, float(np.sqrt(variance)), float(np.exp(background)))
