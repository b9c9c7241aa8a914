"""Variances that borrow strength from all genes."""

import numpy as np


def moderate_variances(
    variances: np.ndarray, df: np.ndarray, *, fitted: int = 1, most: float = np.inf
) -> tuple[np.ndarray, float]:
    r"""Shrink each variance towards a common prior, as limma's ``eBayes`` does (Smyth 2004).

    The prior's degrees of freedom $d_0$ and variance $s_0^2$ match the first two moments of $\ln s^2$.
    A variance $s^2$ on $d$ degrees of freedom becomes $(d s^2 + d_0 s_0^2) / (d + d_0)$.
    ``fitted`` counts the prior's level, and the terms of any trend that the variances were divided by.
    $d_0$ is at most ``most``.

    Returns
    -------
    The moderated variances, and $d_0$: infinite if the variances differ no more than sampling explains.
    """
    from scipy.optimize import brentq
    from scipy.special import digamma, polygamma

    floored = np.maximum(variances, 1e-5 * np.median(variances))
    logs = np.log(floored) - digamma(df / 2) + np.log(df / 2)
    excess = logs.var(ddof=fitted) - polygamma(1, df / 2).mean()
    if excess < 1e-9:
        prior_df = np.inf
        prior = floored.mean()
    else:
        prior_df = 2 * brentq(lambda value: polygamma(1, value) - excess, 1e-6, 1e10)
        prior = np.exp(logs.mean() + digamma(prior_df / 2) - np.log(prior_df / 2))
    prior_df = min(prior_df, most)
    return prior + (variances - prior) * df / (df + prior_df), prior_df
