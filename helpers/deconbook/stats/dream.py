"""Differential expression when donors give several samples each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.io.samples import Table
from deconbook.io.text import as_text
from deconbook.stats.design import Contrast, Design, between_df, read_design
from deconbook.stats.empirical_bayes import moderate_variances
from deconbook.stats.mixed_model import MixedFit, fit_in_blocks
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


def _checked_counts(counts: pd.DataFrame, samples: pd.Index) -> np.ndarray:
    counts = counts.set_axis(as_text(counts.columns), axis=1)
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
    samples: Table,
    contrast: Contrast,
    *,
    covariates: Sequence[str] | str = (),
    donor: str = "donor",
) -> DreamResult:
    r"""Compare two groups of samples gene by gene, with a random intercept per donor (Hoffman and Roussos 2021).

    TMM and `voom` give log2 CPM and weights, and each gene is fitted by restricted maximum likelihood.
    The statistic is $t = \beta / \sqrt{u \tilde s^2}$, where $u$ is the unscaled variance of the coefficient $\beta$
    and $\tilde s^2$ the moderated residual variance. It has Satterthwaite's degrees of freedom plus the prior's.

    Two designs are treated otherwise than by the original, and the result's notes say so.
    With ten samples or fewer, the original uses Kenward and Roger's approximation in place of Satterthwaite's.
    Where few donors or none are in both groups, nothing is moderated and the degrees of freedom are at most the
    donors': such a test rests on the variance between donors, and the original's p-values for it are too small.

    Parameters
    ----------
    counts
        Genes × samples, raw, without the genes that are hardly expressed.
    samples, contrast, covariates, donor
        As for `read_design`. The table chooses the columns of ``counts`` that are used.
    """
    design = read_design(samples, contrast, covariates=covariates, donor=donor)
    group = design.only_group()
    notes = [note for note in design.notes if "no random effect" in note]
    if design.donors is None and not notes:
        notes.append("No donor has two samples, so the model has no donor effect.")
    if design.donors is not None and len(design.samples) <= _SMALL_DESIGN:
        notes.append(
            f"With {len(design.samples)} samples the original dream tests by Kenward and Roger's approximation. "
            "This uses Satterthwaite's, so the p-values are not the original's."
        )
    if design.between_donors(group):
        notes.append("Few donors or none are in both groups, so unlike the original's these tests are not moderated.")
    return DreamResult(dream_tables(counts, design)[group], design.samples, tuple(notes))


def dream_tables(counts: pd.DataFrame, design: Design) -> dict[str, pd.DataFrame]:
    """Give the table of `dream` for each group of a design, from one model of them all."""
    reads = _checked_counts(counts, design.samples)
    matrix = design.matrix()
    values, weights = voom(reads, reads.sum(axis=0) * tmm_factors(reads), matrix, design.donor_codes(matrix))
    return mixed_tables(pd.DataFrame(values, counts.index), weights / weights.mean(axis=1, keepdims=True), design)


def mixed_tables(values: pd.DataFrame, weights: np.ndarray, design: Design) -> dict[str, pd.DataFrame]:
    """Test each group of a design on log expression, given as genes × samples with its precision weights."""
    from scipy.special import stdtr

    def summary(fit: MixedFit) -> np.ndarray:
        coefficients = [part for column in range(len(design.groups)) for part in fit.coefficient(column + 1)]
        return np.array([fit.theta, fit.variance, fit.residual_df, *coefficients])

    matrix = design.matrix()
    donors = design.donor_codes(matrix)
    fits = np.hstack([summary(fit) for fit in fit_in_blocks(values.to_numpy(), weights, matrix, donors)])
    theta, own_variance, residual_df = fits[:3]
    tables = {}
    for group, (effect, unscaled, df) in zip(design.groups, fits[3:].reshape(-1, 3, len(values)), strict=True):
        if design.between_donors(group):
            variance = own_variance
            df = np.minimum(df, between_df(matrix, donors))
        else:
            variance, prior_df = moderate_variances(own_variance, residual_df)
            df = df + prior_df
        t = effect / np.sqrt(unscaled * variance)
        p = 2 * stdtr(df, -np.abs(t))
        table = pd.DataFrame({"log_fold_change": effect, "mean_expression": values.mean(axis=1).to_numpy(), "t": t})
        tables[group] = table.assign(df=df, p=p, fdr=benjamini_hochberg(p), theta=theta).set_axis(values.index)
    return tables
