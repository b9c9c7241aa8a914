"""Technical differences between libraries, read from genes that composition hardly moves."""

import numpy as np

from deconbook.methods.ballast.panel import RIVAL

_GENES = 1000
_FACTORS = 4
# Composition alone can move those genes by about this much.
_LEAST_EFFECT = 0.12
_SAMPLES_PER_FACTOR = 6


def technical_factors(cpm: np.ndarray, signature: np.ndarray) -> np.ndarray:
    """Give samples × factors: principal components of the genes that all cell types express most alike.

    A score is the root mean square log change that the factor makes in those genes, less what composition might.
    """
    expressed = np.flatnonzero((cpm.mean(axis=0) > RIVAL) & (signature.min(axis=1) > 0))
    unevenness = signature[expressed].max(axis=1) / signature[expressed].min(axis=1)
    even = expressed[np.argsort(unevenness, kind="stable")[: min(_GENES, len(expressed) // 4)]]
    if len(even) < 10 * _FACTORS:
        return np.zeros((len(cpm), 0))
    logs = np.log(cpm[:, even] / cpm[:, even].mean(axis=0) + 0.05)
    logs -= logs.mean(axis=0)
    logs -= logs.mean(axis=1, keepdims=True)
    variances, scores = np.linalg.eigh(logs @ logs.T / len(even))
    count = min(_FACTORS, len(cpm) // _SAMPLES_PER_FACTOR)
    beyond = variances[::-1][:count] - len(cpm) * _LEAST_EFFECT**2
    return scores[:, ::-1][:, :count] * np.sqrt(beyond.clip(0))


def explained(values: np.ndarray, factors: np.ndarray, ridge: float) -> np.ndarray:
    """Give the part of ``values``, whose rows are samples, that ridge regression puts down to centred factors."""
    return factors @ np.linalg.solve(factors.T @ factors + ridge * np.eye(factors.shape[1]), factors.T @ values)
