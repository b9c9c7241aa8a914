"""Each sample against the cohort's mean, a ratio in which every gene's platform effect cancels."""

from dataclasses import dataclass

import numpy as np

from deconbook.methods.ballast.panel import student_weights
from deconbook.stats.least_squares import nnls_grams, weighted_grams

_PRIOR_VARIANCE = 0.3**2
_PRIOR_SAMPLES = 4
_SLOPE_PRECISION = 100.0
_PART_SPREAD = 0.5
_ANCHORS = 25


@dataclass(frozen=True)
class Variation:
    """Samples × cell types: each type's amount relative to the mean sample, and the variance of that from noise.

    ``residuals`` are samples × markers on the log scale, and ``tilt`` is each sample's slope on log gene length.
    """

    amounts: np.ndarray
    variances: np.ndarray
    residuals: np.ndarray
    tilt: np.ndarray


def gene_variances(residuals: np.ndarray, fitted: int = 1) -> np.ndarray:
    """Give each gene's variance over samples, shrunk toward a typical one. ``fitted`` degrees of freedom are spent."""
    squares = (residuals**2).sum(axis=0) + _PRIOR_SAMPLES * _PRIOR_VARIANCE
    return squares / (max(len(residuals) - fitted, 0) + _PRIOR_SAMPLES)


def fit_variation(
    ratios: np.ndarray,
    parts: np.ndarray,
    span: np.ndarray,
    offsets: np.ndarray,
    variances: np.ndarray | float = _PRIOR_VARIANCE,
) -> Variation:
    """Fit each sample on its own, by robust Gauss-Newton steps on the log scale.

    Parameters
    ----------
    ratios
        Samples × markers: CPM over the cohort's mean CPM.
    parts
        Markers × cell types: the part of each gene's reads that each type gives the mean sample.
    span, offsets, variances
        For each marker: its centred log length, what is added before the log, and its residual variance.
    """
    amounts, tilt = np.ones((len(ratios), parts.shape[1])), np.zeros(len(ratios))
    observed, purity = np.log(ratios + offsets), parts.max(axis=1)
    for _ in range(4):
        fitted = amounts @ parts.T + offsets
        untilted = observed - np.log(fitted)
        residuals = untilted - np.outer(tilt, span)
        weights = student_weights(residuals, variances) * purity
        working, scaled = untilted + 1 - offsets / fitted, weights / fitted
        # The tilt may have either sign, so it is eliminated before the non-negative solve.
        precision, cross = weights @ span**2 + _SLOPE_PRECISION, (scaled * span) @ parts
        alone = (weights * working) @ span / precision
        grams = weighted_grams(parts, scaled / fitted) + 1e-3 * np.eye(parts.shape[1])
        grams -= cross[:, :, None] * cross[:, None, :] / precision[:, None, None]
        solved = nnls_grams(grams, (scaled * working) @ parts - cross * alone[:, None] + 1e-3)
        tilt = alone - (cross * solved).sum(axis=1) / precision
        amounts = np.maximum(solved, amounts / 8)
    return Variation(amounts, np.einsum("ikk->ik", np.linalg.inv(grams)), residuals, tilt)


def anchor(ratios: np.ndarray, amounts: np.ndarray, parts: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Give the matrix that corrects ``amounts`` for markers that are less pure in the bulk than in the reference.

    Markers chosen for their purity in one data set are less pure in another, which flattens the differences between
    samples. Regression on the amounts shows how pure each is here. The purest here are taken to be as pure as the
    purest there.
    """
    types = parts.shape[1]
    slopes, covariances = _regress(ratios, amounts, parts)
    here, there = [], []
    for k in np.unique(owners):
        own = np.flatnonzero(owners == k)
        design = np.column_stack([np.ones(len(own)), parts[own, k]])
        expected = design @ np.linalg.lstsq(design, slopes[own])[0]
        # Shrinking first keeps noise from passing for purity.
        noise = covariances[own, k, k]
        signal = max(np.mean((slopes[own, k] - expected[:, k]) ** 2 - noise), 1e-4)
        shrunk = expected + (signal / (signal + noise))[:, None] * (slopes[own] - expected)
        count = min(_ANCHORS, -(-len(own) // 2))
        here.append(shrunk[np.argsort(-shrunk[:, k], kind="stable")[:count]].mean(axis=0))
        there.append(parts[own[np.argsort(-parts[own, k], kind="stable")[:count]]].mean(axis=0))
    found, wanted = np.array(here), np.array(there)
    return np.eye(types) + np.linalg.solve(wanted.T @ wanted + 0.05 * np.eye(types), wanted.T @ (found - wanted)).T


def _regress(ratios: np.ndarray, amounts: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    types = parts.shape[1]
    prior = (np.eye(types) - 1 / types) / _PART_SPREAD**2 + 1e-3 * np.eye(types)
    predicted, slopes = amounts @ parts.T, parts
    for _ in range(2):
        fitted = np.maximum(amounts @ slopes.T, predicted / 5) + 0.05
        weights = fitted**-2 / gene_variances((ratios - amounts @ slopes.T) / fitted, types)
        covariances = np.linalg.inv(weighted_grams(amounts, weights.T) + prior)
        slopes = parts + np.einsum("gkl,gl->gk", covariances, (weights * (ratios - predicted)).T @ amounts)
    return slopes / np.maximum(slopes.sum(axis=1, keepdims=True), 0.1), covariances
