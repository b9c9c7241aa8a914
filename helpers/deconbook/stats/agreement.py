"""Measures of agreement between two tables, under many weightings of their rows at once."""

import numpy as np
from scipy import sparse

MEASURES = ("pearson", "spearman", "rmse", "relative_rmse", "nmae", "within")


def agreement(estimate: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Measure how well an estimate agrees with the truth, wherever the truth is not missing.

    ``pearson``, ``spearman`` and ``rmse`` pool all samples and cell types, and ``relative_rmse`` divides by the mean
    truth (Huuki-Myers et al. 2025). ``nmae`` is a type's mean absolute error over its mean truth (Sutton et al. 2022),
    and ``within`` is its Pearson correlation; both are averaged over the types.
    A constant estimate has correlation 0. A constant truth has none, and such a type is left out of the average.

    Parameters
    ----------
    estimate, truth
        Samples × cell types.
    weights
        Draws × samples: how many times each sample counts.

    Returns
    -------
    One value per draw for each of `MEASURES`.
    """
    known = np.isfinite(truth)
    x = np.where(known, estimate, 0)
    y = np.where(known, truth, 0)
    # Sums of squares about a nearby point keep the digits of an estimate that hardly varies.
    dx, dy = (known * (side - side.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) for side in (x, y))
    by_type = weights @ _moments(known, dx, dy)
    pooled = (weights @ _moments(known, x, y)).sum(axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        rmse = np.sqrt(weights @ ((x - y) ** 2).sum(axis=1) / pooled[0])
        return {
            "pearson": _correlation(pooled),
            "spearman": _spearman(x[known], y[known], weights.T[np.nonzero(known)[0]]),
            "rmse": rmse,
            "relative_rmse": np.where(pooled[2] > 0, rmse * pooled[0] / pooled[2], np.nan),
            "nmae": _mean_of_defined((weights @ np.abs(x - y)) / (weights @ y)),
            "within": _mean_of_defined(_correlation(by_type)),
        }


def _moments(known: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack([known, x, y, x * x, y * y, x * y])


def _correlation(sums: np.ndarray) -> np.ndarray:
    x, y, xx, yy, xy = sums[1:] / sums[0]
    spread_x = xx - x * x
    spread_y = yy - y * y
    varies_x = spread_x > 1e-12 * xx + 1e-24
    varies_y = spread_y > 1e-12 * yy + 1e-24
    correlation = np.clip((xy - x * y) / np.sqrt(spread_x * spread_y), -1, 1)
    return np.where(varies_y, np.where(varies_x, correlation, 0), np.nan)


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    defined = np.isfinite(values)
    return values.sum(axis=1, where=defined) / defined.sum(axis=1)


def _ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Give each value's average rank in each draw, up to a shift. ``counts`` is values × draws."""
    ties = np.unique(values, return_inverse=True)[1]
    sizes = sparse.csr_array((np.ones(len(ties)), (ties, np.arange(len(ties))))) @ counts
    return (sizes.cumsum(axis=0) - sizes / 2)[ties]


def _spearman(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    x = _ranks(x, counts)
    y = _ranks(y, counts)
    products = [np.einsum("id,id,id->d", counts, a, b) for a, b in ((x, x), (y, y), (x, y))]
    total = counts.sum(axis=0)
    return _correlation(np.stack([total, total**2 / 2, total**2 / 2, *products]))
