"""Differences in composition between groups of samples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.io.samples import Table
from deconbook.io.text import as_text
from deconbook.stats.design import Contrast, Design, between_df, read_design
from deconbook.stats.empirical_bayes import moderate_variances
from deconbook.stats.testing import benjamini_hochberg

# The offset that keeps a share of zero finite: this part of the type's mean share, and at least the floor.
_OFFSET = 0.1
_LEAST_OFFSET = 1e-4


def compare_groups(
    estimate: Estimate | pd.DataFrame,
    samples: Table,
    contrast: Contrast,
    *,
    covariates: Sequence[str] | str = (),
    donor: str | None = "donor",
    batch: str | None = None,
) -> pd.DataFrame:
    r"""Test whether each cell type's share differs between groups, after propeller (Phipson et al. 2022).

    With $p_j$ a type's share in sample $j$, $x_j$ its group, $z_j$ the covariates and $u$ a random intercept per donor,

    $$\log \frac{p_j + c}{1 - p_j + c'} = \alpha + \beta^T x_j + \gamma^T z_j + u_{d(j)} + \varepsilon_j.$$

    $c$ and $c'$ are a tenth of the means of $p$ and $1 - p$, so that a share of zero is no outlier. Each type is fitted
    by restricted maximum likelihood. The variance of $\beta$ is moderated along the types' means (Smyth 2004), on
    Satterthwaite's degrees of freedom.

    Parameters
    ----------
    estimate
        An estimate, or shares as samples × cell types.
    samples
        What `read_samples` takes. A sample with no group is left out, with a warning.
    contrast
        ``(column, group, baseline)`` compares two groups, and leaves the others out. ``(column, baseline)`` or
        ``"column=baseline"`` compares every group with the baseline. A column alone will do if exactly one of its
        groups has a control's name, such as ``Control``, ``WT`` or ``0``.
    covariates
        Columns to adjust for. Numbers are fitted as a slope, and text as categories.
    donor
        The column that names each sample's donor. The default finds it under its usual names, such as ``subject``
        or ``donor_id``. None, or ``"none"``, takes all samples as independent.
    batch
        A column to adjust for as categories, even if it holds numbers.

    Returns
    -------
    One row per ``cell_type`` and ``group``, against the ``baseline``. ``difference`` is the adjusted difference in
    mean share. ``lower`` and ``upper`` bound its 95% interval, which excludes zero exactly when
    ``p`` is under 0.05. ``fdr`` is over all rows. ``attrs["notes"]`` has sentences on the design.
    """
    if isinstance(estimate, Estimate) and estimate.fraction_of is None:
        raise NotApplicableError(f"{estimate.method} gives scores, and a comparison of shares needs proportions.")
    shares = composition_table(estimate)
    if shares.min(axis=None) < -1e-9 or shares.max(axis=None) > 1 + 1e-9:
        raise InputError("Shares must lie between 0 and 1. Divide percentages by 100.")
    design = read_design(samples, contrast, shares.index, covariates=covariates, donor=donor, batch=batch)
    shares = composition_table(shares, design.samples)
    varying = shares.loc[:, np.ptp(shares.to_numpy(), axis=0) > 1e-6]
    if varying.empty:
        raise NotApplicableError("Every sample has the same composition, so there is nothing to compare.")
    tests = dict(zip(design.groups, _tests(varying, design), strict=True))
    table = pd.concat(tests, names=["group", "cell_type"])
    table["fdr"] = benjamini_hochberg(table["p"])
    rows = pd.MultiIndex.from_product([design.groups, shares.columns], names=table.index.names)
    table = table.reindex(rows).fillna({"p": 1, "fdr": 1}).fillna(0).swaplevel().reset_index()
    table.insert(2, "baseline", design.baseline)
    table.attrs = {"notes": design.notes}
    return table


def composition_table(composition: Estimate | pd.DataFrame, samples: pd.Index | None = None) -> pd.DataFrame:
    """Give a composition as samples × cell types. With ``samples``, give theirs, and check that it is complete."""
    if hasattr(composition, "to_df"):
        composition = composition.to_df()
    table = pd.DataFrame(composition.values if isinstance(composition, Estimate) else composition)
    if len(text := table.columns.difference(table.select_dtypes("number").columns)):
        raise InputError(f"The composition needs one column of numbers per cell type, but {listing(text)} holds text.")
    table = table.astype(float).set_axis(pd.Index(as_text(table.index), name="sample"))
    if table.index.has_duplicates:
        raise InputError(f"The composition has several rows for {listing(table.index[table.index.duplicated()])}.")
    if samples is None:
        return table
    table = table.reindex(samples)
    if len(absent := samples[~np.isfinite(table).all(axis=1)]):
        raise InputError(f"The composition has no values for the sample {listing(absent)}.")
    return table


def _tests(shares: pd.DataFrame, design: Design) -> list[pd.DataFrame]:
    """Give a table of cell types for each group."""
    from scipy.special import stdtr, stdtrit

    from deconbook.stats.mixed_model import MixedFit, MixedModel

    mean = shares.mean().to_numpy()
    below, above = np.maximum(_OFFSET * np.array([mean, 1 - mean]), _LEAST_OFFSET)
    logits = np.log((shares.to_numpy() + below) / (1 - shares.to_numpy() + above))
    matrix = design.matrix()
    donors = design.donor_codes(matrix)
    weights = np.ones(logits.T.shape)
    fit = MixedModel(logits.T, weights, matrix, donors).fit(restricted=True)
    on_shares = MixedFit(MixedModel(shares.to_numpy().T, weights, matrix, donors), fit.theta, restricted=True)
    tables = []
    for column, group in enumerate(design.groups, 1):
        effect, unscaled, df = fit.coefficient(column)
        if design.between_donors(group):
            df = np.minimum(df, between_df(matrix, donors))
        error, df = _moderated(unscaled * fit.variance, df, mean)
        margin = stdtrit(df, 0.975) * error
        compared = design.labels.isin([group, design.baseline]).to_numpy()
        midway = (logits - np.outer(matrix[:, column] - 0.5, effect))[compared]
        units = np.flatnonzero(compared) if design.donors is None else donors[compared]
        level_margin = stdtrit(df, 0.975) * pd.DataFrame(midway).groupby(units).mean().sem().fillna(0).to_numpy()
        interval = (1 + below + above) * _in_shares(midway, effect, margin, level_margin)
        interval *= _stretch(interval[0], on_shares.coefficient(column)[0], effect / error)
        table = pd.DataFrame(interval.T, shares.columns, ["difference", "lower", "upper"]).clip(-1, 1)
        tables.append(table.assign(p=2 * stdtr(df, -np.abs(effect) / error)))
    return tables


def _moderated(variances: np.ndarray, df: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give standard errors that borrow from the other types, and their degrees of freedom."""
    # The trend and the sum to one use up three types, and at its ends the trend rests on half of the others.
    most = (len(variances) - 3) * df.mean() / 2
    if most <= 0:
        return np.sqrt(variances), df
    # The logit of a rare type varies more: as 1 / p at most, which is how counts of cells would.
    level = np.log(np.maximum(mean * (1 - mean), _LEAST_OFFSET))
    level -= level.mean()
    trend = np.exp(level * np.clip(level @ np.log(variances) / (level @ level + 1e-9), -1, 0))
    moderated, prior_df = moderate_variances(variances / trend, df, fitted=2, most=most)
    return np.sqrt(moderated * trend), df + prior_df


def _in_shares(midway: np.ndarray, effect: np.ndarray, margin: np.ndarray, level_margin: np.ndarray) -> np.ndarray:
    """Turn an effect on the logit scale into a difference in mean share, with its lower and upper bounds.

    ``midway`` holds the samples' logits, moved halfway to the other group. Their level is uncertain too, and that adds
    to each margin in proportion to the bound itself, so a bound is zero exactly where the effect's is.
    """
    from scipy.special import expit

    def difference(effect: np.ndarray, shift: np.ndarray | float = 0) -> np.ndarray:
        return (expit(midway + shift + effect / 2) - expit(midway + shift - effect / 2)).mean(axis=0)

    centre = difference(effect)
    bounds = []
    for side in (-1, 1):
        bound = difference(effect + side * margin)
        moved = [difference(effect + side * margin, shift) for shift in (-level_margin, level_margin)]
        from_level = np.max(side * (np.array(moved) - bound), axis=0).clip(0)
        bounds.append(centre + side * np.hypot(bound - centre, from_level))
    return np.array([centre, *bounds])


def _stretch(from_logits: np.ndarray, from_shares: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Give the factor that takes a clear difference to that of the adjusted mean shares.

    Where a group has many zeros, a shift of logits misjudges its mean. Near no difference the ratio is noise.
    """
    ratio = np.divide(from_shares, from_logits, out=np.ones(len(t)), where=from_logits != 0)
    return 1 + (ratio.clip(0.5, 2) - 1) * t**2 / (t**2 + 4)
