"""Least squares with non-negative coefficients, solved exactly on the Gram matrix."""

from collections.abc import Callable

import numpy as np
from numpy import uintp

from deconbook.core.kernels import compiled, inner_loop

_FEW_COLUMNS = 16
_DRIFT = 0.25
_MOST_TERMS = 4_000_000


@inner_loop
def _factorise(
    gram: np.ndarray, target: np.ndarray, free: np.ndarray, first: int, size: int, factor: np.ndarray
) -> int:
    """Fill rows ``first`` to ``size`` of the Cholesky factor of the ``free`` columns, stopping at a dependent one.

    The factor's last row takes the forward substitution of ``target``. The number of rows now valid is returned.
    """
    for i in range(first, size):
        pivot = gram[free[i], free[i]]
        forward = target[free[i]]
        for j in range(i):
            value = gram[free[i], free[j]]
            for k in range(uintp(j)):
                value -= factor[i, k] * factor[j, k]
            value /= factor[j, j]
            factor[i, j] = value
            pivot -= value * value
            forward -= value * factor[-1, j]
        if not pivot > 1e-14 * gram[free[i], free[i]]:
            return i
        factor[i, i] = np.sqrt(pivot)
        factor[-1, i] = forward / factor[i, i]
    return size


@inner_loop
def _active_set(
    gram: np.ndarray, target: np.ndarray, x: np.ndarray, free: np.ndarray, factor: np.ndarray, trial: np.ndarray
) -> None:
    """Replace ``x``, whose positive entries are a guess at the solution's, by the solution. The rest is work space.

    This is Lawson and Hanson's method, but every coefficient that would lower the loss is freed at once.
    """
    size = 0
    for i in range(len(x)):
        free[size] = i
        size += x[i] > 0
        x[i] = 0
    valid = 0
    best = -1.0
    while True:
        valid = _factorise(gram, target, free, valid, size, factor)
        if valid < size:
            size -= 1
            x[free[valid]] = 0
            free[valid] = free[size]
            continue
        # Solve for the free coefficients, and go towards that point until one of them reaches zero.
        gain = 0.0
        for i in range(size):
            trial[i] = factor[-1, i]
            gain += trial[i] * trial[i]
        step = 1.0
        for i in range(size - 1, -1, -1):
            value = trial[i] / factor[i, i]
            trial[i] = value
            for k in range(uintp(i)):
                trial[k] -= factor[i, k] * value
            if value < 0 and x[free[i]] < step * (x[free[i]] - value):
                step = x[free[i]] / (x[free[i]] - value)
        kept = 0
        for i in range(size):
            now = x[free[i]]
            if trial[i] <= 0 and now <= step * (now - trial[i]) * (1 + 1e-12):
                x[free[i]] = 0
                valid = kept if kept < valid else valid
            else:
                x[free[i]] = now + step * (trial[i] - now)
                free[kept] = free[i]
                kept += 1
        if kept < size:
            size = kept
            continue
        if not gain > best:
            return
        best = gain
        for i in range(len(x)):
            if x[i] == 0:
                slope = target[i]
                for k in range(uintp(len(x))):
                    slope -= gram[i, k] * x[k]
                if slope > 1e-13 * abs(target[i]):
                    free[size] = i
                    size += 1
        if size == kept:
            return


@compiled
def _each_active_set(
    grams: np.ndarray, targets: np.ndarray, x: np.ndarray, free: np.ndarray, factor: np.ndarray, trial: np.ndarray
) -> None:
    for i in range(len(targets)):
        _active_set(grams[i % len(grams)], targets[i], x[i], free, factor, trial)


def nnls_grams(grams: np.ndarray, targets: np.ndarray, guess: np.ndarray | None = None) -> np.ndarray:
    """Minimise ``x·gram·x / 2 - target·x`` over x ≥ 0 for each row of ``targets``.

    Parameters
    ----------
    grams
        One Gram matrix for all rows, or one for each.
    guess
        Solutions of similar problems, which save time with many columns.
    """
    targets = np.array(targets, float, order="C")
    grams = np.require(grams, float, ["C", "W"]).reshape(-1, *np.shape(grams)[-2:])
    solutions = np.ones_like(targets) if guess is None else np.array(guess, float, order="C")
    size = targets.shape[1]
    _each_active_set(grams, targets, solutions, np.empty(size, int), np.empty((size + 1, size)), np.empty(size))
    return solutions


def gram_maker(design: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Prepare `weighted_grams` for repeated use on one design."""
    size = design.shape[1]
    if size <= _FEW_COLUMNS:
        first, second = np.triu_indices(size)
        products = design[:, first] * design[:, second]
        places = np.empty((size, size), int)
        places[first, second] = places[second, first] = np.arange(len(first))
        return lambda weights: (weights @ products).take(places, axis=-1)

    def one_by_one(weights: np.ndarray) -> np.ndarray:
        grams = np.empty((len(weights), size, size))
        scaled = np.empty_like(design, float)
        for gram, roots in zip(grams, np.sqrt(weights), strict=True):
            np.multiply(design, roots[:, None], out=scaled)
            np.matmul(scaled.T, scaled, out=gram)
        return grams

    return one_by_one


def weighted_grams(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give ``designᵀ diag(w) design`` for each row w ≥ 0 of ``weights``."""
    return gram_maker(design)(weights.reshape(-1, len(design)))


class NewtonGrams:
    """`weighted_grams` for problems that iterate side by side. A matrix is kept while its weights hardly change.

    Newton's method reaches the same point with such a matrix, and with many columns making one is most of its work.
    """

    def __init__(self, design: np.ndarray, problems: int) -> None:
        genes, size = design.shape
        self.make = gram_maker(design)
        self.weights = np.full((problems, genes), np.nan)
        self.grams = np.empty((problems, size, size))

    def __call__(self, problems: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.grams.shape[1] <= _FEW_COLUMNS:
            return self.make(weights)
        stale = ~np.isclose(self.weights[problems], weights, rtol=_DRIFT, atol=0).all(axis=1)
        self.weights[problems[stale]] = weights[stale]
        self.grams[problems[stale]] = self.make(weights[stale])
        return self.grams[problems]


def nnls(
    design: np.ndarray, responses: np.ndarray, weights: np.ndarray | None = None, guess: np.ndarray | None = None
) -> np.ndarray:
    """Fit each response with non-negative coefficients.

    Parameters
    ----------
    design
        Genes × cell types.
    responses, weights
        Samples × genes.
    guess
        As in `nnls_grams`.

    Returns
    -------
    Samples × cell types.
    """
    if weights is None:
        return nnls_grams(design.T @ design, responses @ design, guess)
    return nnls_grams(weighted_grams(design, weights), (weights * responses) @ design, guess)


def simplex_least_squares(design: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Fit each response (samples × genes) with non-negative coefficients that sum to one."""
    # On the simplex the residual is (design - response 1ᵀ) p. That is homogeneous in p, so the minimiser is the
    # direction of the non-negative fit with one extra equation, Σp = 1, of any weight.
    gram = design.T @ design
    parts = []
    for some in np.array_split(responses, 1 + len(responses) * gram.size // _MOST_TERMS):
        cross = some @ design
        grams = gram - cross[:, :, None] - cross[:, None, :] + (some**2).sum(axis=1)[:, None, None]
        weight = np.maximum(np.einsum("ikk->ik", grams).mean(axis=1), 1e-300)
        parts.append(nnls_grams(grams / weight[:, None, None] + 1, np.ones_like(cross)))
    solutions = np.concatenate(parts)
    solutions[solutions < 1.5e-8 * solutions.sum(axis=1, keepdims=True)] = 0
    return solutions / solutions.sum(axis=1, keepdims=True)
