"""Least squares with non-negative coefficients, solved exactly on the Gram matrix."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def _solve_free(gram: np.ndarray, target: np.ndarray, free: np.ndarray, out: np.ndarray) -> bool:
    """Solve the normal equations of the free coefficients by Cholesky; False if their columns are dependent."""
    index = np.flatnonzero(free)
    size = len(index)
    factor, middle = np.zeros((size, size)), np.zeros(size)
    for i in range(size):
        for j in range(i + 1):
            value = gram[index[i], index[j]]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            if i > j:
                factor[i, j] = value / factor[j, j]
            elif value > 1e-14 * gram[index[i], index[i]]:
                factor[i, i] = np.sqrt(value)
            else:
                return False
        value = target[index[i]]
        for k in range(i):
            value -= factor[i, k] * middle[k]
        middle[i] = value / factor[i, i]
    for i in range(len(out)):
        out[i] = 0.0
    for i in range(size - 1, -1, -1):
        value = middle[i]
        for k in range(i + 1, size):
            value -= factor[k, i] * out[index[k]]
        out[index[i]] = value / factor[i, i]
    return True


@njit(cache=True, nogil=True)
def nnls_gram(gram: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Minimise ``x·gram·x / 2 - target·x`` over x ≥ 0, by Lawson and Hanson's active set."""
    size = len(target)
    x, trial = np.zeros(size), np.zeros(size)
    free, barred = np.ones(size, np.bool_), np.zeros(size, np.bool_)
    if _solve_free(gram, target, free, trial) and trial.min() > 0:
        return trial
    free = np.zeros(size, np.bool_)
    for _ in range(10 * size):
        entering, steepest = -1, 0.0
        for i in range(size):
            if free[i] or barred[i] or gram[i, i] <= 0:
                continue
            slope = target[i]
            for j in range(size):
                slope -= gram[i, j] * x[j]
            if slope > 1e-13 * abs(target[i]) and slope / np.sqrt(gram[i, i]) > steepest:
                entering, steepest = i, slope / np.sqrt(gram[i, i])
        if entering < 0:
            break
        free[entering] = True
        if not _solve_free(gram, target, free, trial) or trial[entering] <= 0:
            free[entering], barred[entering] = False, True
            continue
        while True:
            leaving, step = -1, 1.0
            for i in range(size):
                if free[i] and trial[i] <= 0 and x[i] <= step * (x[i] - trial[i]):
                    leaving, step = i, x[i] / (x[i] - trial[i]) if x[i] > 0 else 0.0
            for i in range(size):
                x[i] += step * (trial[i] - x[i])
                barred[i] = False
            if leaving < 0:
                break
            free[leaving], x[leaving] = False, 0.0
            _solve_free(gram, target, free, trial)
    return x


@njit(cache=True, nogil=True)
def _nnls_each(grams: np.ndarray, targets: np.ndarray) -> np.ndarray:
    solutions = np.empty_like(targets)
    for i in range(len(targets)):
        solutions[i] = nnls_gram(grams[i % len(grams)], targets[i])
    return np.maximum(solutions, 0.0)


def nnls_grams(grams: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Solve `nnls_gram` for each row of ``targets``, with one Gram matrix for all or one for each."""
    grams = np.array(grams, float, order="C", ndmin=3)
    return _nnls_each(grams, np.array(targets, float, order="C"))


def weighted_grams(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give ``designᵀ diag(w) design`` for each row w of ``weights``, in one matrix product."""
    size = design.shape[1]
    return (weights @ (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)).reshape(-1, size, size)


def nnls(design: np.ndarray, responses: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Fit each response with non-negative coefficients.

    Parameters
    ----------
    design
        Genes × cell types.
    responses, weights
        Samples × genes.

    Returns
    -------
    Samples × cell types.
    """
    if weights is None:
        return nnls_grams(design.T @ design, responses @ design)
    return nnls_grams(weighted_grams(design, weights), (weights * responses) @ design)


def simplex_least_squares(design: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Fit each response (samples × genes) with non-negative coefficients that sum to one."""
    # On the simplex the residual is (design - response 1ᵀ) p. That is homogeneous in p, so the minimiser is the
    # direction of the non-negative fit with one extra equation, Σp = 1, of any weight.
    cross = responses @ design
    grams = design.T @ design - cross[:, :, None] - cross[:, None, :] + (responses**2).sum(axis=1)[:, None, None]
    weight = np.maximum(np.einsum("ikk->ik", grams).mean(axis=1, keepdims=True), 1e-300)
    solutions = nnls_grams(grams / weight[:, :, None] + 1, np.ones_like(cross))
    solutions[solutions < 1.5e-8 * solutions.sum(axis=1, keepdims=True)] = 0
    return solutions / solutions.sum(axis=1, keepdims=True)
