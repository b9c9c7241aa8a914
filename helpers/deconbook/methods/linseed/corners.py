"""Choose the number and the places of the corners, and turn them into proportions."""

from functools import partial

import numpy as np

from deconbook.core.parallel import parallel_map
from deconbook.methods.linseed.simplex import Projection, sisal, starting_corners
from deconbook.stats.least_squares import nnls
from deconbook.stats.ranks import unit_rows

_PENALTIES = 2.0 ** -np.arange(21)
_MOST_TYPES = 12
_STEP = 1.25


def count_types(singular_values: np.ndarray) -> int:
    """Count the singular values before the plateau, which starts after the last fall by a factor of 1.25.

    Only the first half of the values is searched, up to twelve. With no such fall, the largest one decides.
    """
    values = np.maximum(singular_values, 1e-8 * singular_values[0])
    most = np.clip(len(values) // 2, 2, _MOST_TYPES)
    falls = values[1:most] / values[2 : most + 1]
    return 2 + int(np.flatnonzero(falls >= min(_STEP, falls.max()))[-1])


def reconstruct(points: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scale the corners so that each sample's sum is near one, giving samples × types and genes × types."""
    amounts = corners * nnls(corners, np.ones((1, len(corners))))
    return amounts, nnls(amounts, points)


def _error(points: np.ndarray, corners: np.ndarray) -> float:
    amounts, profiles = reconstruct(points, corners)
    return float(np.linalg.norm(points - profiles @ amounts.T))


def _corners_at(projection: Projection, penalty: float, generator: np.random.Generator) -> np.ndarray:
    start = starting_corners(projection.coordinates, generator)
    return projection.non_negative_corners(sisal(projection.coordinates, start, penalty))


def find_corners(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Fit a simplex at 21 penalties, and take each corner from the fit that best rebuilds the genes."""
    projection = Projection.of(points, count)
    runs = list(parallel_map(partial(_corners_at, projection), _PENALTIES, seed=seed))
    first = unit_rows(runs[0].T - projection.centre)
    matched = np.array([run[:, (first @ unit_rows(run.T - projection.centre).T).argmax(axis=1)] for run in runs])
    corners = matched[0].copy()
    choices = np.zeros(count, int)
    corner = unchanged = 0
    while unchanged <= count:
        errors = [_error(points, np.where(np.arange(count) == corner, run, corners)) for run in matched]
        best = int(np.argmin(errors))
        unchanged += best == choices[corner]
        choices[corner] = best
        corners[:, corner] = matched[best, :, corner]
        corner = (corner + 1) % count
    return corners
