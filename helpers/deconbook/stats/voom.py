"""Precision weights that let a linear model take log counts."""

import numpy as np

from deconbook.stats.mixed_model import fit_in_blocks


def _starting_theta(values: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Guess θ from the variance of the donor means. Where the likelihood has two minima, this picks lme4's."""
    members = np.eye(donors.max() + 1)[donors]
    between = (values @ members / members.sum(axis=0))[:, donors].var(axis=1)
    return np.sqrt(between / np.maximum(values.var(axis=1) - between, 1e-12))


def voom(
    counts: np.ndarray, sizes: np.ndarray, design: np.ndarray, donors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    r"""Give log2 CPM and its weights (Law et al. 2014), with a donor intercept as in ``voomWithDreamWeights``.

    Each gene is fitted unweighted, and a lowess $h$ follows $\sqrt\sigma$ along the mean log count.
    The weight of a value whose fitted log count is $\mu$ is $h(\mu)^{-4}$.

    Parameters
    ----------
    counts
        Genes × samples, the shape of both results.
    sizes
        Each sample's effective library size.
    design, donors
        As for `MixedModel`.
    """
    from statsmodels.nonparametric.smoothers_lowess import lowess

    log_millions = np.log2((sizes + 1) / 1e6)
    values = np.log2(counts + 0.5) - log_millions
    fits = fit_in_blocks(values, np.ones(values.shape), design, donors, _starting_theta(values, donors))
    variance, fitted = map(np.concatenate, zip(*((fit.variance, fit.fitted) for fit in fits), strict=True))
    seen = counts.any(axis=1)
    level = values[seen].mean(axis=1) + log_millions.mean()
    trend = lowess(variance[seen] ** 0.25, level, frac=0.5, it=3, delta=0.01 * np.ptp(level))
    return values, np.interp(fitted + log_millions, *trend.T) ** -4
