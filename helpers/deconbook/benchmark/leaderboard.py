"""Score methods on cases, and rank them on equal terms."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from deconbook.benchmark.cases import Case
from deconbook.benchmark.scoring import TRUE_MEAN, accuracy_table
from deconbook.benchmark.truth import Truth
from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.methods.apply import deconvolve
from deconbook.methods.record import Method
from deconbook.methods.registry import all_methods, get_method

log = logging.getLogger("deconbook")

EQUAL = "equal shares"
BASELINES = (EQUAL, TRUE_MEAN)
DATA_TITLES = {"real": "Real bulk", "simulated": "Simulated bulk"}
_DRAWS = 1000
_INTERVALS = ["rmse_lower", "rmse_upper", "within_lower", "within_upper"]
_MEASURES = ["rmse", "within", *_INTERVALS, "pearson", "coverage", "width"]


@dataclass(eq=False)
class Attempts:
    """What each method gave on one case.

    Attributes
    ----------
    estimates
        Shares of RNA, or another program's table, by method.
    skipped, failed
        Why each other method could not be applied, or what went wrong in it.
    """

    estimates: dict[str, Estimate | pd.DataFrame] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


def _can_be_ranked(record: Method) -> bool:
    return bool(record.share_of) and record.names_types


def check_ranked(records: Sequence[Method]) -> None:
    """Refuse a method that gives no shares of the reference's own cell types."""
    if unranked := [record.name for record in records if not _can_be_ranked(record)]:
        raise InputError(f"{listing(unranked)} gives no shares of the reference's cell types, so it cannot be ranked.")


def contestants() -> list[str]:
    """Name the built-in and installed methods that can be ranked."""
    return [name for name, record in all_methods().items() if _can_be_ranked(record)]


def entrant_title(name: str) -> str:
    """Give a title only where it spells the name: two outside methods may share a title, but never a name."""
    try:
        title = get_method(name).title
    except InputError:
        return name
    return title if title.lower() == name else name


def attempt_case(case: Case, records: Sequence[Method], *, markers: str | None = None, seed: int = 0) -> Attempts:
    """Apply each method to a case. They run one after another, since an outside method may not be safe in threads."""
    attempts = Attempts()
    for record in records:
        try:
            estimate = deconvolve(case.bulk, case.reference, method=record, markers=markers, seed=seed)
        except NotApplicableError as error:
            attempts.skipped[record.name] = str(error)
        except InputError as error:
            attempts.failed[record.name] = str(error)
        except Exception as error:
            log.debug("%s failed on %s", record.name, case.name, exc_info=True)
            attempts.failed[record.name] = f"{type(error).__name__}: {error}"
        else:
            attempts.estimates[record.name] = estimate
    return attempts


def score_case(case: Case, estimates: Mapping[str, Estimate | pd.DataFrame], *, seed: int = 0) -> pd.DataFrame:
    """Score estimates, and the two `BASELINES`, on one case. `deconbook.benchmark` describes the columns."""
    equal = pd.DataFrame(1 / len(case.reference.cell_types), case.truth.index, case.truth.columns)
    table = accuracy_table({**estimates, EQUAL: equal}, Truth(case.truth, donors=case.donors), seed=seed)
    intervals = pd.DataFrame({name: _interval_scores(estimate, case.truth) for name, estimate in estimates.items()})
    table = table.join(intervals.T).reindex(columns=_MEASURES).reset_index()
    table.insert(0, "case", case.name)
    return table.assign(
        data="simulated" if case.simulated else "real",
        truth_of=case.truth_of,
        samples=case.truth.notna().any(axis=1).sum(),
    )


def _interval_scores(estimate: Estimate | pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    if not isinstance(estimate, Estimate) or estimate.lower is None or estimate.upper is None:
        return {"coverage": np.nan, "width": np.nan}
    known = truth.notna().to_numpy()
    lower = estimate.lower.reindex_like(truth).to_numpy()[known]
    upper = estimate.upper.reindex_like(truth).to_numpy()[known]
    values = truth.to_numpy()[known]
    return {"coverage": np.mean((lower <= values) & (values <= upper)), "width": np.mean(upper - lower)}


def by_case(scores: pd.DataFrame, measure: str = "rmse") -> pd.DataFrame:
    """Give one measure as cases × methods, in the order of ``scores``."""
    table = scores.pivot(index="case", columns="method", values=measure)
    return table.reindex(index=scores["case"].unique(), columns=scores["method"].unique())


def standings(scores: pd.DataFrame, *, seed: int = 0) -> pd.DataFrame:
    """Rank the methods that ran on every case of ``scores``, which must be all real or all simulated.

    Returns
    -------
    One row per method, best first: the geometric mean of ``rmse``, the mean of ``within``, and ``ratio``, the error
    over that of the best method. ``<measure>_lower`` and ``<measure>_upper`` are 95% intervals from resampling
    cases, paired for the ratio. A single case has its own intervals, from resampling donors, and none for the ratio.
    """
    if scores["data"].nunique() > 1:
        raise InputError("Real and simulated cases are ranked apart. Choose one kind of 'data', or call rankings.")
    log_errors = np.log(by_case(scores).dropna(axis=1).clip(lower=1e-9))
    leader = log_errors.drop(columns=list(BASELINES), errors="ignore").mean().sort_values(kind="stable").index[:1]
    measures = {
        "rmse": log_errors,
        "within": by_case(scores, "within")[log_errors.columns],
        "ratio": log_errors.sub(log_errors[leader].mean(axis=1), axis=0),
    }
    drawn = np.random.default_rng(seed).integers(len(log_errors), size=(_DRAWS, len(log_errors)))
    table = pd.DataFrame(index=log_errors.columns.rename("method"))
    for name, values in measures.items():
        means = values.iloc[drawn.ravel()].groupby(np.arange(_DRAWS).repeat(len(values))).mean()
        summary = np.column_stack([values.mean(), means.quantile(0.025), means.quantile(0.975)])
        table[[name, f"{name}_lower", f"{name}_upper"]] = summary if name == "within" else np.exp(summary)
    if len(log_errors) == 1:
        table[_INTERVALS] = scores.set_index("method")[_INTERVALS]
        table[["ratio_lower", "ratio_upper"]] = np.nan
    return table.sort_values("rmse", kind="stable")


def rankings(scores: pd.DataFrame, *, seed: int = 0) -> dict[str, pd.DataFrame]:
    """Give `standings` by title: real bulk, then simulated.

    A method that ran on only some cases is ranked in a further table, in which every row is scored on just those.
    """
    tables = {}
    for data, title in DATA_TITLES.items():
        own = scores[scores["data"] == data]
        entrants = own[~own["method"].isin(BASELINES)].groupby("method", sort=False)["case"].agg(frozenset)
        total = own["case"].nunique()
        for cases in sorted(entrants.unique(), key=len, reverse=True):
            heading = f"{title}, {total} case{'s' * (total > 1)}"
            if len(cases) < total:
                first = next(name for name, ran in entrants.items() if ran == cases)
                heading = f"{title}, the {len(cases)} of {total} cases on which {entrant_title(first)} ran"
            tables[heading] = standings(own[own["case"].isin(cases)], seed=seed)
    return tables
