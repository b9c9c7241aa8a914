"""Turning estimates into the measure of a few stained or sorted samples."""

from dataclasses import replace

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.estimate import Estimate, shares
from deconbook.io.measured import read_measured
from deconbook.io.samples import Table
from deconbook.stats.groups import composition_table

# The strengths with which the measure may follow the estimate. Their prior is about one, with a spike at "not at all".
_STRENGTHS = np.linspace(0, 2.5, 21)
_PRIOR = np.exp(-(((_STRENGTHS - 1) / 0.3) ** 2) / 2) + (_STRENGTHS == 0)
# The prior standard deviation of a type's own departure from the shared strength.
_SLOPE_SPREAD = 0.2
# A sample's errors in different types go together, so a fit counts for this part of its degrees of freedom.
_INDEPENDENT = 0.75
# A share this small tells little about a type's factor, or about its error.
_SMALL_SHARE = 0.005
# In a type's error, the pooled error of all types counts as this many samples.
_POOLED_SAMPLES = 3
_MOST_FOLDS = 20
# The bulk adds nothing unless its error is under this part of the measured mean's.
_USEFUL = 0.9
_REST = ""


def calibrate(estimate: Estimate | pd.DataFrame, measured: Table) -> Estimate:
    r"""Turn a cohort's estimates into the measure that a few of its samples have, such as shares of stained nuclei.

    A measured share $y_k$ may follow the estimate $p_k$ by a factor, $y_k \propto a_k p_k^b$, or by a shift,
    $y_k = a_k + b p_k$. For each form and strength $b$, the $a_k$ reproduce the measured means. These models are
    averaged by their fit and by a prior that $b$ is near one, or else zero. Each type's slope is then corrected as far
    as the measured samples support. Types that were not measured share what is left, in the ratios of the estimate.

    Parameters
    ----------
    estimate
        An estimate, or shares as samples × cell types.
    measured
        A file or a DataFrame of samples × all cell types or some, as shares or percentages.
        Each of its types needs two samples; four is far better.

    Returns
    -------
    The model's value for every sample, with 90% intervals from the errors on left-out samples.
    ``details["errors"]`` has, for each measured type and for ``all``, the number of ``samples`` and the RMSE of the
    ``uncalibrated`` estimate, of the ``calibrated`` one on left-out samples, and of the others' ``measured_mean``.
    ``details["measured"]`` is the table as read. The notes say where the bulk adds nothing to that mean.
    """
    if not isinstance(estimate, Estimate):
        estimate = Estimate(estimate, "rna")
    if estimate.fraction_of is None:
        raise NotApplicableError(f"{estimate.method} gives scores, and calibration needs proportions.")
    own = shares(composition_table(estimate, composition_table(estimate).index).clip(lower=0))
    table = read_measured(measured, own.index, own.columns)
    if table.empty or (table.count() < 2).any():
        few = listing(table.columns[table.count() < 2]) or "every type"
        raise NotApplicableError(f"Calibration needs at least two measured samples of each type, and {few} has fewer.")
    column_of = pd.Series({name: column for column, names in table.attrs["parts"].items() for name in names})
    column_of = column_of.reindex(own.columns, fill_value=_REST)
    pooled = own.T.groupby(column_of, sort=False).sum().T
    if pooled.shape[1] < 2:
        raise NotApplicableError("The measured column covers every cell type, so there is nothing to calibrate.")
    excess = table.mean().sum() / max(pooled.loc[table.index, table.columns].mean().sum(), _SMALL_SHARE)
    if excess > 20 and not table.attrs["percent"]:
        raise InputError(
            f"As shares, the measured values of {listing(table.columns)} are {excess:.0f} times the estimate, so they "
            "may be percentages. Write them with a percent sign, such as 0.5% or 50%."
        )
    known, notes = _whole(table, pooled.columns)
    at_known = pooled.loc[known.index].to_numpy()
    fitted = pd.DataFrame(_predict(at_known, known.to_numpy(), pooled.to_numpy()), pooled.index, pooled.columns)
    left_out = _left_out(at_known, known)
    margin = _margins(fitted, left_out, known)
    errors = _errors(pooled.loc[known.index], left_out, known[table.columns])
    changes = {
        "values": _split(fitted, own, own, column_of),
        "lower": _split((fitted - margin).clip(lower=0), estimate.lower, own, column_of),
        "upper": _split(fitted + margin, estimate.upper, own, column_of).clip(upper=1),
        "notes": (*table.attrs["notes"], *notes, *_verdicts(errors, column_of)),
        "details": {"errors": errors, "measured": known[table.columns]},
    }
    return replace(estimate, fraction_of="measured", rna_per_unit=None, method="calibrated", **changes)


def _whole(table: pd.DataFrame, columns: pd.Index) -> tuple[pd.DataFrame, list[str]]:
    """Make each measured sample sum to one: with a column for the types not measured, or else by scaling."""
    totals = table.fillna(table.mean()).sum(axis=1)
    if _REST in columns:
        return table.assign(**{_REST: (1 - totals).clip(lower=0)})[columns], []
    if (totals == 0).any():
        raise NotApplicableError(f"Every type is measured as zero in {listing(totals.index[totals == 0])}.")
    usual = table.mean().sum()
    scaled = table.div(totals.where(table.notna().all(axis=1), usual), axis=0)
    note = f"The measured types add up to {usual:.0%} on average, and were rescaled to 100%."
    return scaled[columns], [note] if abs(usual - 1) > 0.02 else []


def _closed(values: np.ndarray) -> np.ndarray:
    values = np.maximum(values, 1e-12)
    return values / values.sum(axis=-1, keepdims=True)


def _variance(share: np.ndarray) -> np.ndarray:
    return share * (1 - share) + _SMALL_SHARE


def _predict(estimated: np.ndarray, measured: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Learn from two tables of the measured samples, of which ``measured`` may have gaps, and convert ``wanted``."""
    seen = np.isfinite(measured)
    measured = np.nan_to_num(measured)
    count = len(measured)
    sizes = seen.sum(axis=0)

    def mean(values: np.ndarray) -> np.ndarray:
        return (values[..., :count, :] * seen).sum(axis=-2, keepdims=True) / sizes

    both = np.r_[estimated, wanted]
    level = mean(measured)
    strengths = _STRENGTHS[:, None, None]
    powers = (both + _SMALL_SHARE / 2) ** strengths
    factors = (level + 1e-4) / mean(powers)
    # This pulls the factor of a type that is scarce in the measured samples towards the other types'.
    pull = 8 * _SMALL_SHARE / sizes
    for _ in range(12):
        factors /= np.exp(np.log(factors).mean(axis=2, keepdims=True))
        factors *= (level + pull) / (mean(_closed(powers[:, :count] * factors)) + pull * factors)
    models = _closed(np.r_[powers * factors, level + strengths * (both - mean(both))])
    weights = seen / _variance(level)
    df = max((sizes - 1).sum() * (1 - 1 / len(sizes)), 1e-6)
    squares = (weights * (models[:, :count] - measured) ** 2).sum(axis=(1, 2))
    log_odds = np.log(np.tile(_PRIOR, 2)) - _INDEPENDENT * df / 2 * np.log(squares + 1e-12)
    odds = np.exp(log_odds - log_odds.max())
    average = np.tensordot(odds / odds.sum(), models, 1)
    residuals = measured - average[:count]
    centred = average - mean(average)
    penalty = (weights * residuals**2).sum() / df / _SLOPE_SPREAD**2 + 1e-12
    weighted = weights * centred[:count]
    slopes = (weighted * residuals).sum(axis=0) / ((weighted * centred[:count]).sum(axis=0) + penalty)
    return _closed(average + slopes * centred)[count:]


def _left_out(estimated: np.ndarray, known: pd.DataFrame) -> pd.DataFrame:
    """Predict each measured sample from the others. Many samples are left out a twentieth at a time."""
    measured = known.to_numpy()
    predicted = np.empty(measured.shape)
    for fold in range(min(len(known), _MOST_FOLDS)):
        out = np.arange(len(known)) % _MOST_FOLDS == fold
        singly = not np.isfinite(measured[~out]).any(axis=0).all()
        for part in np.eye(len(known), dtype=bool)[out] if singly else [out]:
            predicted[part] = _predict(estimated[~part], measured[~part], estimated[part])
    return pd.DataFrame(predicted, known.index, known.columns)


def _margins(fitted: pd.DataFrame, left_out: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Give half the width of each 90% interval. It grows with the share, and borrows from the other types."""
    from scipy.special import stdtrit

    def variance(predicted: pd.DataFrame) -> pd.DataFrame:
        return (_variance(predicted) + _variance(fitted.mean())) / 2

    squares = (left_out - known) ** 2 / variance(left_out)
    sizes = squares.count()
    # Two columns that sum to one have the same errors, and nothing to lend each other.
    borrowed = _POOLED_SAMPLES * (1 - 2 / known.shape[1])
    scale = (squares.sum() + borrowed * squares.mean(axis=None)) / (sizes + borrowed)
    return np.sqrt(variance(fitted) * scale) * stdtrit(sizes - 1 + 2 * borrowed, 0.95)


def _errors(estimated: pd.DataFrame, left_out: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    others = (known.sum() - known) / (known.count() - 1)
    errors = {"samples": [*known.count(), len(known)]}
    for name, predicted in {"uncalibrated": estimated, "calibrated": left_out, "measured_mean": others}.items():
        squares = (predicted[known.columns] - known) ** 2
        errors[name] = np.sqrt([*squares.mean(), squares.mean(axis=None)]).tolist()
    return pd.DataFrame(errors, pd.Index([*known.columns, "all"], name="cell_type"))


def _verdicts(errors: pd.DataFrame, column_of: pd.Series) -> list[str]:
    overall = errors.iloc[-1]
    notes = [
        f"Calibrated to {overall['samples']:.0f} measured samples. On those left out in turn, the error (RMSE) is "
        f"{overall['calibrated']:.3f}. It is {overall['uncalibrated']:.3f} without calibration, and "
        f"{overall['measured_mean']:.3f} for the mean of the other measured samples."
    ]
    idle = errors["calibrated"] >= _USEFUL * errors["measured_mean"]
    if idle.iloc[-1]:
        notes.append("The bulk adds nothing to the mean of the measured samples: do not read differences from it.")
    elif idle.any():
        notes.append(f"For {listing(errors.index[idle], 12)}, the measured samples' mean does about as well.")
    if len(together := column_of.index[column_of.duplicated(keep=False)]):
        notes.append(f"{listing(together, 12)} were not measured singly, and keep the estimate's ratios, unchecked.")
    return notes


def _split(pooled: pd.DataFrame, bound: pd.DataFrame | None, own: pd.DataFrame, column_of: pd.Series) -> pd.DataFrame:
    """Divide each column among its cell types as the estimate does, or as one of the estimate's bounds does."""
    totals = own.T.groupby(column_of).transform("sum").T
    sizes = column_of.map(column_of.value_counts())
    parts = (own if bound is None else bound.set_axis(own.index)) / totals
    parts = parts.where(totals > 1e-9, 1 / sizes, axis=1).clip(upper=1)
    parts.loc[:, sizes == 1] = 1.0
    return parts * pooled[column_of].to_numpy()
