"""DWLS's choice of cap, and its iteration."""

import numpy as np

from deconbook.stats.least_squares import nnls


def solve_dampened(signature: np.ndarray, halves: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give each sample's shares, its cap j, and whether it converged. ``samples`` is samples × genes."""
    amounts = nnls(signature, samples)
    weights = _weights(signature, amounts)
    caps = np.array([_steadiest_cap(signature, halves, *pair) for pair in zip(samples, weights, strict=True)])
    moving = np.arange(len(samples))
    for _ in range(1000):
        weights = np.minimum(_weights(signature, amounts[moving]), 2.0 ** (caps[moving, None] - 1))
        step = 0.2 * (nnls(signature, samples[moving], weights) - amounts[moving])
        amounts[moving] += step
        moving = moving[np.abs(step).sum(axis=1) > 0.01]
        if not len(moving):
            break
    return amounts / amounts.sum(axis=1, keepdims=True), caps, ~np.isin(np.arange(len(samples)), moving)


def _weights(signature: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    fitted = amounts @ signature.T
    with np.errstate(divide="ignore"):
        return (fitted.max(axis=1, keepdims=True) / fitted) ** 2


def _steadiest_cap(signature: np.ndarray, halves: np.ndarray, sample: np.ndarray, weights: np.ndarray) -> int:
    types = signature.shape[1]
    count = max(1, int(np.ceil(np.log2(weights[np.isfinite(weights)].max(initial=1)))))
    capped = np.minimum(weights, 2.0 ** np.arange(count)[:, None])
    columns = np.vstack([signature.T, sample])
    # Row k of the normal equations from the diagonal on, right-hand side last, for every cap and half at once.
    rows = [((columns[k] * columns[k:])[:, None] * capped).reshape(-1, len(sample)) @ halves for k in range(types)]
    rows = [row.reshape(-1, count * halves.shape[1]) for row in rows]
    with np.errstate(all="ignore"):
        coefficients = _eliminate(rows)
        fractions = (coefficients / coefficients.sum(axis=0)).reshape(types, count, -1)
    solvable = np.isfinite(fractions).all(axis=(0, 1))
    if solvable.sum() < 2:
        return 1
    return int(fractions.compress(solvable, axis=2).var(axis=2).mean(axis=0).argmin()) + 1


def _eliminate(rows: list[np.ndarray]) -> np.ndarray:
    """Solve many small symmetric systems side by side; a singular one gives NaN."""
    floors = [1e-13 * row[0] for row in rows]
    for k, row in enumerate(rows):
        row[0][row[0] <= floors[k]] = np.nan
        for offset, later in enumerate(rows[k + 1 :], 1):
            later -= row[offset] / row[0] * row[offset:]
    solution = np.empty((len(rows), rows[0].shape[1]))
    for k in reversed(range(len(rows))):
        solution[k] = (rows[k][-1] - (rows[k][1:-1] * solution[k + 1 :]).sum(axis=0)) / rows[k][0]
    return solution
