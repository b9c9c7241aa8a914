"""Correction for multiple testing."""

import numpy as np


def log_benjamini_hochberg(log_p: np.ndarray) -> np.ndarray:
    """Adjust natural-log p-values by Benjamini and Hochberg's step-up rule, without leaving the log scale."""
    order = np.argsort(log_p)[::-1]
    adjusted = np.empty(len(log_p))
    adjusted[order] = np.minimum.accumulate(log_p[order] + np.log(len(log_p) / np.arange(len(log_p), 0, -1)))
    return np.minimum(adjusted, 0)


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """Adjust p-values by Benjamini and Hochberg's step-up rule."""
    with np.errstate(divide="ignore"):
        return np.exp(log_benjamini_hochberg(np.log(np.asarray(p, float))))
