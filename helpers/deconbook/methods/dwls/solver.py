"""DWLS's choice of cap, and its iteration."""

import numpy as np

from deconbook.core.kernels import compiled
from deconbook.stats.least_squares import nnls

# Halves × types², which bounds the memory of the equations that are solved together.
_MOST_TERMS = 1_000_000


def solve_dampened(signature: np.ndarray, halves: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give each sample's shares, its cap j, and whether it converged. ``samples`` is samples × genes."""
    amounts = nnls(signature, samples)
    weights = _weights(signature, amounts)
    caps = np.array([_steadiest_cap(signature, halves, *pair) for pair in zip(samples, weights, strict=True)])
    latest = amounts.copy()
    moving = np.arange(len(samples))
    for _ in range(1000):
        weights = np.minimum(_weights(signature, amounts[moving]), 2.0 ** (caps[moving, None] - 1))
        latest[moving] = nnls(signature, samples[moving], weights, latest[moving])
        step = 0.2 * (latest[moving] - amounts[moving])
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
    caps = 2.0 ** np.arange(count)
    order = np.argsort(weights)
    weights = weights[order]
    uncapped = np.searchsorted(weights, caps)
    columns = np.vstack([signature.T, sample]).take(order, axis=1)
    coefficients = np.empty((count, types, halves.shape[1]))
    width = max(1, _MOST_TERMS // types**2)
    for start in range(0, halves.shape[1], width):
        some = np.ascontiguousarray(halves[order, start : start + width])
        equations = np.empty((count, types, types + 1, some.shape[1]))
        scratch = np.empty(some.shape[1])
        _normal_equations(columns, weights, some, caps, uncapped, equations, scratch)
        _eliminate(equations, scratch)
        coefficients[:, :, start : start + width] = equations[:, :, -1]
    with np.errstate(all="ignore"):
        fractions = coefficients / coefficients.sum(axis=1, keepdims=True)
    solvable = np.isfinite(fractions).all(axis=(0, 1))
    if solvable.sum() < 2:
        return 1
    return int(fractions.compress(solvable, axis=2).var(axis=2).mean(axis=1).argmin()) + 1


@compiled
def _normal_equations(
    columns: np.ndarray,
    weights: np.ndarray,
    halves: np.ndarray,
    caps: np.ndarray,
    uncapped: np.ndarray,
    equations: np.ndarray,
    running: np.ndarray,
) -> None:
    """Fill the upper triangle of caps × types × (types + 1) × halves, the right-hand side last.

    Genes are in order of weight, and the first ``uncapped`` of them lie below each cap.
    So one running sum from each end serves all caps.
    """
    for i in range(len(columns) - 1):
        for k in range(i, len(columns)):
            for half in range(len(running)):
                running[half] = 0
            for cap in range(len(caps)):
                for gene in range(uncapped[cap - 1] if cap else 0, uncapped[cap]):
                    product = weights[gene] * columns[i, gene] * columns[k, gene]
                    for half in range(len(running)):
                        running[half] += product * halves[gene, half]
                for half in range(len(running)):
                    equations[cap, i, k, half] = running[half]
            for half in range(len(running)):
                running[half] = 0
            for cap in range(len(caps) - 1, -1, -1):
                for gene in range(uncapped[cap], uncapped[cap + 1] if cap + 1 < len(caps) else len(weights)):
                    product = columns[i, gene] * columns[k, gene]
                    for half in range(len(running)):
                        running[half] += product * halves[gene, half]
                for half in range(len(running)):
                    equations[cap, i, k, half] += caps[cap] * running[half]


@compiled
def _eliminate(equations: np.ndarray, floors: np.ndarray) -> None:
    """Replace each right-hand side by its solution, or by NaN if the system is singular."""
    caps, types, _, halves = equations.shape
    for cap in range(caps):
        system = equations[cap]
        for i in range(types):
            for half in range(halves):
                floors[half] = 1e-13 * system[i, i, half]
            # The diagonal of a finished row holds the inverse of its pivot.
            for above in range(i):
                for k in range(i, types + 1):
                    for half in range(halves):
                        multiple = system[above, i, half] * system[above, above, half]
                        system[i, k, half] -= multiple * system[above, k, half]
            for half in range(halves):
                system[i, i, half] = 1 / system[i, i, half] if system[i, i, half] > floors[half] else np.nan
        for i in range(types - 1, -1, -1):
            for k in range(i + 1, types):
                for half in range(halves):
                    system[i, types, half] -= system[i, k, half] * system[k, types, half]
            for half in range(halves):
                system[i, types, half] *= system[i, i, half]
