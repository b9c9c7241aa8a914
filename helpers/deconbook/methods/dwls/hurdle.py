"""MAST's two-part test of one group of cells against the rest, from sums alone (Finak et al. 2015)."""

import numpy as np
from scipy import special

_LOG_OF_ZERO = np.log2(0.1)


def hurdle_test(cells: np.ndarray, detected: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Give each gene's p-value for a difference in detection or in level.

    Parameters
    ----------
    cells
        The sizes of the group and of the rest.
    detected, sums, squares
        2 × genes: the cells with a count, and their sums of log2(count + 0.1) and of its square.
    """
    zeros = cells.sum() - detected.sum(axis=0)
    total = sums.sum(axis=0)
    total_squares = squares.sum(axis=0)
    spread = total_squares + zeros * _LOG_OF_ZERO**2 - (total + zeros * _LOG_OF_ZERO) ** 2 / cells.sum()
    prior = 2 * _prior_rate(np.maximum(spread, 1e-12), cells.sum() - 1)
    testable = (detected.sum(axis=0) > 3) & detected.all(axis=0)
    pooled = total_squares - total**2 / detected.sum(axis=0)
    separate = total_squares - (sums**2 / np.maximum(detected, 1)).sum(axis=0)
    level = np.where(testable, detected.sum(axis=0) * np.log((pooled + prior) / (separate + prior)), 0)
    design = np.column_stack([np.ones(2), np.array([1, 0]) - cells[0] / cells.sum()])
    detection = _deviance(design[:, :1], cells, detected.T) - _deviance(design, cells, detected.T)
    return special.chdtrc(1 + testable, np.maximum(level + detection, 0))


def _deviance(design: np.ndarray, cells: np.ndarray, detected: np.ndarray) -> np.ndarray:
    """Fit logistic models with normal priors on the coefficients, and give their unpenalised deviance."""
    precision = np.diag([1 / 10**2, 1 / 2.5**2][: design.shape[1]])
    coefficients = np.zeros((len(detected), design.shape[1]))
    for _ in range(100):
        chance = special.expit(coefficients @ design.T)
        gradient = (detected - cells * chance) @ design - coefficients @ precision
        hessian = np.einsum("gi,ij,ik->gjk", cells * chance * (1 - chance), design, design) + precision
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        coefficients += step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / 2)
        if np.abs(step).max() < 1e-9:
            break
    predictor = coefficients @ design.T
    return 2 * (cells * np.logaddexp(0, predictor) - detected * predictor).sum(axis=1)


def _prior_rate(spread: np.ndarray, degrees: int) -> float:
    """Fit a gamma prior to the genes' precisions by marginal likelihood, and give its rate."""
    # At the optimum, shape / (shape + degrees / 2) = mean(rate / (rate + spread / 2)). That leaves a search over
    # the rate alone, done on ever finer grids.
    half = degrees / 2
    low = np.log(1e-3)
    high = np.log(1e3 * spread.max() + 1)
    for _ in range(8):
        grid = np.linspace(low, high, 25)
        rates = np.exp(grid)[:, None]
        share = (rates / (rates + spread / 2)).mean(axis=1, keepdims=True)
        shapes = np.maximum(half * share / np.maximum(1 - share, 1e-12), 1e-3)
        loss = special.betaln(half, shapes) + half * np.log(rates) + (half + shapes) * np.log1p(spread / (2 * rates))
        best = loss.sum(axis=1).argmin()
        low = grid[max(best - 1, 0)]
        high = grid[min(best + 1, 24)]
    return float(rates[best, 0])
