"""Differential expression when donors give several samples each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.stats.design import compared_samples, design_matrix, joint_rank
from deconbook.stats.empirical_bayes import moderate_variances
from deconbook.stats.mixed_model import MixedModel
from deconbook.stats.normalisation import tmm_factors
from deconbook.stats.testing import benjamini_hochberg
from deconbook.stats.voom import voom

_FEWEST_GENES = 20
_SMALL_DESIGN = 10


@dataclass(frozen=True, eq=False)
class DreamResult:
    """What `dream` found.

    Attributes
    ----------
    table
        One row per gene: ``log_fold_change`` (base 2), ``mean_expression`` (log2 CPM), the moderated ``t``, its ``df``,
        ``p``, ``fdr``, and ``theta``, the donors' standard deviation over the residual one.
    samples
        The samples that were compared.
    notes
        Sentences on where the design called for something other than the original's model.
    """

    table: pd.DataFrame
    samples: pd.Index
    notes: tuple[str, ...]


def _donor_codes(donors: pd.Series, design: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Number the donors, or give all samples one number where no donor variance can be, or need be, estimated."""
    codes, names = pd.factorize(donors)
    members, together = np.eye(len(names))[codes], np.zeros(len(codes), int)
    if len(names) == len(codes):
        return together, ["No donor has two samples, so the model has no donor effect."]
    if joint_rank(np.delete(design, 1, axis=1), members) == design.shape[1] - 1:
        return together, ["The fixed effects account for the donors, so the model has no random effect."]
    if joint_rank(design, members) in (design.shape[1], len(codes)):
        raise NotApplicableError(
            f"{len(codes)} samples from {len(names)} donors cannot separate the groups, the donors and the noise."
        )
    if len(codes) <= _SMALL_DESIGN:
        return codes, [
            f"With {len(codes)} samples the original dream tests by Kenward and Roger's approximation. "
            "This uses Satterthwaite's, so the p-values are not the original's."
        ]
    return codes, []


def _checked_counts(counts: pd.DataFrame, samples: pd.Index) -> np.ndarray:
    if not samples.isin(counts.columns).all():
        raise InputError(f"There are no counts for the sample {listing(samples.difference(counts.columns))}.")
    values = counts[samples].to_numpy(float)
    if not np.isfinite(values).all() or (values < 0).any():
        raise InputError("Counts must be finite and not negative.")
    if not values.any(axis=0).all():
        raise InputError(f"The sample {listing(samples[~values.any(axis=0)])} has no reads.")
    if (seen := values.any(axis=1).sum()) < _FEWEST_GENES:
        raise NotApplicableError(f"The variance trend needs {_FEWEST_GENES} genes with reads, and there are {seen}.")
    return values


def dream(
    counts: pd.DataFrame,
    samples: pd.DataFrame,
    contrast: tuple[str, str, str],
    *,
    covariates: Sequence[str] = (),
    donor: str = "donor",
) -> DreamResult:
    r"""Compare two groups of samples gene by gene, with a random intercept per donor (Hoffman and Roussos 2021).

    TMM and `voom` give log2 CPM and weights, and each gene is fitted by restricted maximum likelihood.
    The statistic is $t = \beta / \sqrt{u \tilde s^2}$, where $u$ is the unscaled variance of the coefficient $\beta$
    and $\tilde s^2$ the moderated residual variance. It has Satterthwaite's degrees of freedom plus the prior's.

    Two designs are treated otherwise than by the original, and the result's notes say so.
    With ten samples or fewer, the original uses Kenward and Roger's approximation in place of Satterthwaite's.
    Where no donor is in both groups, nothing is moderated and the degrees of freedom are at most the donors':
    such a test rests on the variance between donors, and the original's p-values for it are too small.

    Parameters
    ----------
    counts
        Genes × samples, raw, without the genes that are hardly expressed.
    samples
        One row per sample. Samples in neither group are left out.
    contrast
        A column of ``samples``, the group of interest, and the baseline group.
    covariates
        Further columns to adjust for: numbers, or else categories.
    donor
        The column that names each sample's donor.
    """
    from scipy.special import stdtr

    samples = compared_samples(samples, contrast, [*covariates, donor])
    matrix = _checked_counts(counts, samples.index)
    design = design_matrix(samples[contrast[0]] == contrast[1], samples[list(covariates)])
    donors, notes = _donor_codes(samples[donor], design)
    values, weights = voom(matrix, matrix.sum(axis=0) * tmm_factors(matrix), design, donors)
    fit = MixedModel(values, weights / weights.mean(axis=1, keepdims=True), design, donors).fit(restricted=True)
    effect, unscaled, df = fit.coefficient(1)
    if donors.any() and samples.groupby(donors)[contrast[0]].nunique().max() == 1:
        variance, prior_df = fit.variance, 0.0
        df = np.minimum(df, joint_rank(design, pd.get_dummies(donors).to_numpy()) - design.shape[1])
        notes.append("No donor is in both groups, so unlike the original's these tests are not moderated.")
    else:
        variance, prior_df = moderate_variances(fit.variance, fit.residual_df)
    t = effect / np.sqrt(unscaled * variance)
    p = 2 * stdtr(df + prior_df, -np.abs(t))
    table = pd.DataFrame({"log_fold_change": effect, "mean_expression": values.mean(axis=1), "t": t}, counts.index)
    table = table.assign(df=df + prior_df, p=p, fdr=benjamini_hochberg(p), theta=fit.theta)
    return DreamResult(table, samples.index, tuple(notes))
