"""The technical and biological parts of each gene's variance over single cells."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from deconbook.core.errors import NotApplicableError

_LOWEST_MEAN = 0.1
_FEWEST_GENES = 10
_ANCHORS = 200
_SPAN = 0.3


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _inverse_density(means: np.ndarray) -> np.ndarray:
    """Weigh genes so that every range of the mean has the same say in the trend."""
    spread = means.std(ddof=1)
    quartile_spread = np.ptp(np.quantile(means, [0.25, 0.75])) / 1.34
    bandwidth = 0.9 * (min(spread, quartile_spread) or spread or 1.0) * len(means) ** -0.2
    grid = np.linspace(means[0] - 4 * bandwidth, means[-1] + 4 * bandwidth, 512)
    fraction, cell = np.modf((means - grid[0]) / (grid[1] - grid[0]))
    mass = np.bincount(cell.astype(int), 1 - fraction, 512) + np.bincount(cell.astype(int) + 1, fraction, 512)
    # R's density() bins like this and has this slightly wide kernel. An exact density swaps genes near the trend.
    density = np.exp(-0.5 * ((grid[:, None] - grid) / (bandwidth * 1023 / 1022)) ** 2) @ mass
    points = np.linspace(means[0], means[-1], 512)
    weights = 1 / np.interp(means, points, np.interp(points, grid, density))
    return weights / weights.mean()


def _curve(logs: np.ndarray, means: np.ndarray) -> np.ndarray:
    a, b, excess = np.exp(logs)
    return a * means / (means ** (1 + excess) + b)


def _fit_curve(means: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    from scipy.optimize import least_squares

    lowest = slice(max(1, min(100, len(means) // 10)))
    slope = means[lowest] @ variances[lowest] / (means[lowest] @ means[lowest])
    starts = [
        np.log([slope * b, b, max(power - 1, 1e-8)])
        for power in np.geomspace(1, 2**10, 10)
        for b in np.geomspace(2**-5, 2**5, 10)
    ]
    root = np.sqrt(weights)
    with np.errstate(all="ignore"):
        start = min(starts, key=lambda logs: ((variances - _curve(logs, means)) ** 2).sum())
        fit = least_squares(lambda logs: root * (variances - _curve(logs, means)), start)
        return fit.x if fit.success and (_curve(fit.x, means) > 0).all() else start


def _anchors(x: np.ndarray) -> np.ndarray:
    """Choose about `_ANCHORS` of the sorted values, evenly spread apart from the widest gaps."""
    if len(x) <= _ANCHORS:
        return np.unique(x)
    without_widest = np.cumsum(np.sort(np.diff(x)))[-_ANCHORS:]
    step = (without_widest / np.arange(1, _ANCHORS + 1)).min()
    anchors = [x[0]]
    while anchors[-1] < x[-1]:
        anchors.append(x[min(np.searchsorted(x, anchors[-1] + step, "right"), len(x) - 1)])
    return np.array(anchors)


def _weighted_lowess(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Smooth y against sorted x by robust local lines, whose windows hold a fixed share of the weight."""
    anchors = _anchors(x)
    windows = []
    for anchor in anchors:
        distance = np.abs(x - anchor)
        nearest = np.argsort(distance, kind="stable")
        radius = distance[nearest[np.searchsorted(np.cumsum(weights[nearest]), _SPAN * weights.sum())]]
        inside = np.flatnonzero(distance <= radius)
        windows.append((inside, weights[inside] * (1 - (distance[inside] / (radius or 1)) ** 3) ** 3))
    robustness = np.ones(len(x))
    for _ in range(4):
        heights = [
            _line_at(anchor, x[inside], y[inside], kernel * robustness[inside])
            for anchor, (inside, kernel) in zip(anchors, windows, strict=True)
        ]
        smooth = np.interp(x, anchors, heights)
        residuals = np.abs(y - smooth)
        scale = 6 * _weighted_median(residuals, weights)
        if scale < 1e-7 * np.ptp(y) or scale == 0:
            break
        robustness = (1 - np.minimum(residuals / scale, 1) ** 2) ** 2
    return smooth


def _line_at(point: float, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    weights = weights / weights.sum() if weights.any() else np.full(len(x), 1 / len(x))
    centre = weights @ x
    spread = weights @ (x - centre) ** 2
    slope = weights @ ((x - centre) * y) / spread if spread > 1e-7 else 0.0
    return float(weights @ y + slope * (point - centre))


def _fit_trend(means: np.ndarray, variances: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    order = np.argsort(means)
    means = means[order]
    variances = variances[order]
    weights = _inverse_density(means)
    logs = _fit_curve(means, variances, weights)
    ratios = variances / _curve(logs, means)
    smooth = _weighted_lowess(means, np.log(ratios), weights)
    scale = _weighted_median(ratios / np.exp(smooth), weights)
    return lambda at: scale * _curve(logs, at) * np.exp(np.interp(at, means, smooth))


def model_gene_variance(means: pd.Series, variances: pd.Series) -> pd.DataFrame:
    r"""Split the variance of log-normalised counts as scran's ``modelGeneVar`` does (Lun et al. 2016).

    The technical variance at mean $m$ is $\kappa \, e^{F(m)} \, am / (m^k + b)$: a fitted curve, a robust lowess $F$ of
    what it leaves, and a median scale $\kappa$. The rest of a gene's variance is biological.
    Only genes with a mean of at least 0.1 shape the trend.

    Returns
    -------
    One row per gene: ``mean``, ``total``, ``technical`` and ``biological``.
    """
    fitted = (means >= _LOWEST_MEAN) & (variances > 1e-8)
    if fitted.sum() < _FEWEST_GENES:
        raise NotApplicableError(
            f"Variable genes need {_FEWEST_GENES} expressed genes to fit a trend to, and there are {fitted.sum()}."
        )
    technical = _fit_trend(means[fitted].to_numpy(), variances[fitted].to_numpy())(means.to_numpy())
    table = pd.DataFrame({"mean": means, "total": variances, "technical": technical})
    return table.assign(biological=variances - technical)
