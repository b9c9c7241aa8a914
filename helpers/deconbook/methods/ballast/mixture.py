"""Fit each sample's markers as a mixture of the types, on the log scale."""

from dataclasses import dataclass

import numpy as np

from deconbook.methods.ballast.constants import Constants
from deconbook.methods.ballast.markers import Markers
from deconbook.stats.least_squares import weighted_grams

_STEPS = 10
# These keep the equations solvable when a type is absent, or the reference fits exactly or not at all.
_PRIOR_COUNT = 0.1
_LEAST_MISMATCH = 0.02
_MOST_MISMATCH = 5.0


@dataclass(frozen=True)
class Mixture:
    """The fit of some samples.

    Attributes
    ----------
    log_amounts
        Samples × cell types.
    residuals
        Samples × markers, on the log scale.
    mismatch
        Each sample's weighted root mean square residual.
    """

    log_amounts: np.ndarray
    residuals: np.ndarray
    mismatch: np.ndarray


def unit_sum(values: np.ndarray) -> np.ndarray:
    """Scale each row to sum to one."""
    return values / values.sum(axis=1, keepdims=True)


def fit_mixture(cpm: np.ndarray, read_cpm: np.ndarray, markers: Markers, constants: Constants) -> Mixture:
    """Fit the types' log amounts and two slopes in gene length, by reweighted Gauss-Newton steps.

    Parameters
    ----------
    cpm
        Samples × markers.
    read_cpm
        What one read is worth in each sample. In a shallow one it replaces the usual level of noise.
    """
    n_types = markers.signature.shape[1]
    offset = np.maximum(constants.noise_cpm, read_cpm)[:, None]
    observed = cpm + offset
    log_amounts = markers.mean_by_type(np.log(observed / (markers.own_cpm + constants.noise_cpm)))
    slopes = np.zeros((len(cpm), markers.lengths.shape[1]))
    for remaining in range(_STEPS, -1, -1):
        amounts = np.exp(log_amounts)
        mixed = amounts @ markers.signature.T
        fitted = mixed * np.exp(slopes @ markers.lengths.T)
        fold = observed / (fitted + offset)
        residuals = np.log(fold)

        level = markers.own_cpm * fold
        weights = markers.weights * level / (level + constants.faint_cpm)
        # The offset shrinks residuals by this factor, which must not pass for a good fit in a shallow sample.
        response = fitted / (fitted + offset)
        variance = (weights * residuals**2).sum(axis=1) / (weights * response**2).sum(axis=1)
        variance = variance.clip(_LEAST_MISMATCH**2, _MOST_MISMATCH**2)
        if remaining:
            step = _step(amounts, slopes, mixed, response, residuals, weights / variance[:, None], markers)
            log_amounts += step[:, :n_types]
            slopes += step[:, n_types:]
    return Mixture(log_amounts, residuals, np.sqrt(variance))


def _step(
    amounts: np.ndarray,
    slopes: np.ndarray,
    mixed: np.ndarray,
    response: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    markers: Markers,
) -> np.ndarray:
    """Solve the normal equations, with a weak Dirichlet prior on the shares and a standard normal one on the slopes.

    ``response`` is the derivative of a marker's fitted log by its log level; it is below 1 near the offset.
    """
    n_types = amounts.shape[1]
    shares = unit_sum(amounts)
    scores = weights * response * residuals
    type_gradient = amounts * ((scores / mixed) @ markers.signature) + _PRIOR_COUNT * (1 - n_types * shares)
    gradient = np.hstack([type_gradient, scores @ markers.lengths - slopes])

    precision = weights * response**2
    by_types = weighted_grams(markers.signature, precision / mixed**2) * amounts[:, :, None] * amounts[:, None, :]
    cross = np.stack([amounts * ((precision / mixed * term) @ markers.signature) for term in markers.lengths.T], axis=1)
    information = np.block([[by_types, cross.transpose(0, 2, 1)], [cross, weighted_grams(markers.lengths, precision)]])
    diagonal = np.arange(gradient.shape[1])
    information[:, diagonal, diagonal] += np.hstack([_PRIOR_COUNT * (1 + n_types * shares), np.ones_like(slopes)])
    return np.linalg.solve(information, gradient[:, :, None])[:, :, 0].clip(-1, 1)
