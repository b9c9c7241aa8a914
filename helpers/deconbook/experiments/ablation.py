"""Take Ballast apart on cases with a known answer: its parts, its intervals, its warning, and small cohorts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deconbook.benchmark.cases import SHIFT_FOLD, Case
from deconbook.benchmark.leaderboard import score_case
from deconbook.core.estimate import Estimate
from deconbook.core.parallel import parallel_map
from deconbook.methods.apply import deconvolve
from deconbook.methods.ballast.solve import MISSING_TYPE

WHOLE = "all parts"
VARIANTS: Mapping[str, Mapping[str, Any]] = {
    WHOLE: {},
    "no closure": {"closure": False},
    "no anchors": {"anchors": False},
    "no gene length": {"gene_length": False},
    "25 markers per type": {"per_type": 25},
}
NONE_MISSING = "none"
_SHARE_EDGES, _SHARE_NAMES = (-np.inf, 0.05, 0.2, np.inf), ("under 5%", "5 to 20%", "over 20%")


def ballast_on(cases: Sequence[Case], **options: Any) -> list[Estimate]:
    """Apply Ballast to each case."""
    return list(parallel_map(partial(_estimate, options), cases))


def _estimate(options: Mapping[str, Any], case: Case) -> Estimate:
    return deconvolve(case.bulk, case.reference, method="ballast", **options)


def ablate(cases: Sequence[Case], whole: Sequence[Estimate]) -> pd.DataFrame:
    """Score each of `VARIANTS` on each case, as `run_leaderboard` scores methods. ``whole`` is the full model's."""
    runs = {name: ballast_on(cases, **options) if options else whole for name, options in VARIANTS.items()}
    tables = [score_case(case, {(name, ""): runs[name][i] for name in runs}) for i, case in enumerate(cases)]
    return pd.concat(tables, ignore_index=True)


def check_intervals(cases: Sequence[Case], estimates: Sequence[Estimate]) -> pd.DataFrame:
    """Give, for each case: the ``mismatch`` found, ``rmse``, and the intervals' ``coverage`` and mean ``width``."""
    rows = {}
    for case, estimate in zip(cases, estimates, strict=True):
        if estimate.lower is None or estimate.upper is None:
            raise ValueError(f"{estimate.method} gives no intervals.")
        truth, shares, lower, upper = (
            table.reindex_like(case.truth).to_numpy()
            for table in (case.truth, estimate.values, estimate.lower, estimate.upper)
        )
        rows[case.name] = {
            "use": case.use,
            "mismatch": estimate.fit["mismatch"].iloc[0],
            "rmse": np.sqrt(np.mean((shares - truth) ** 2)),
            "coverage": np.mean((lower <= truth) & (truth <= upper)),
            "width": np.mean(upper - lower),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("case")


def by_cohort_size(cases: Sequence[Case], whole: Sequence[Estimate], sizes: Sequence[int]) -> pd.DataFrame:
    """Give the geometric-mean ``rmse``, and the mean ``coverage`` and ``width``, on each case's first few samples.

    ``whole`` holds the estimates on all samples, which serve a size that cuts no case.
    """
    rows, most = {}, max(len(case.truth) for case in cases)
    for size in sizes:
        few = [case.first(size) for case in cases]
        table = check_intervals(few, whole if size >= most else ballast_on(few))
        rows[size] = [np.exp(np.log(table["rmse"]).mean()), *table[["coverage", "width"]].mean()]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["rmse", "coverage", "width"]).rename_axis("samples")


def warning_rates(cases: Sequence[Case], whole: Sequence[Estimate], *, trials: int) -> pd.DataFrame:
    """Drop each type in turn from ``trials`` evenly spaced cases, and count the samples warned of a missing type.

    Returns
    -------
    The number of ``samples`` and the share ``warned``, by the cases' use and the missing type's share of the sample.
    The rows `NONE_MISSING` come from ``whole``, the estimates with every type, and so are false alarms.
    """
    able = [case for case in cases if case.truth.shape[1] > 2]
    chosen = [able[i] for i in np.linspace(0, len(able) - 1, min(trials, len(able)), dtype=int)]
    drops = [(case, name) for case in chosen for name in case.truth]
    lacking = [replace(case, reference=case.reference.on_types(case.truth.columns.drop(name))) for case, name in drops]
    sizes = [pd.Series(NONE_MISSING, case.truth.index) for case in cases]
    sizes += [pd.cut(case.truth[name], _SHARE_EDGES, labels=_SHARE_NAMES).astype(str) for case, name in drops]
    samples = pd.concat(
        pd.DataFrame({"use": case.use, "missing": size, "warned": estimate.fit["status"] == MISSING_TYPE})
        for case, size, estimate in zip([*cases, *lacking], sizes, [*whole, *ballast_on(lacking)], strict=True)
    )
    samples["missing"] = pd.Categorical(samples["missing"], (NONE_MISSING, *_SHARE_NAMES))
    return samples.groupby(["use", "missing"], observed=True)["warned"].agg(samples="size", warned="mean")


def overall_rates(rates: pd.DataFrame) -> tuple[float, float]:
    """Pool `warning_rates` into one rate of hits and one of false alarms."""
    missing = rates.index.get_level_values("missing") != NONE_MISSING
    pooled = (rates["warned"] * rates["samples"]).groupby(missing).sum() / rates["samples"].groupby(missing).sum()
    return pooled.get(True, np.nan), pooled[False]


def recovered_shifts(cases: Sequence[Case], estimates: Sequence[Estimate]) -> pd.DataFrame:
    """Give the true and estimated gap between the groups of each case-control case, for every type."""
    tables = {}
    for case, estimate in zip(cases, estimates, strict=True):
        if case.groups is not None:
            sides = {"true": case.truth, "estimated": estimate.values}
            gaps = {name: table[case.groups].mean() - table[~case.groups].mean() for name, table in sides.items()}
            tables[f"{case.truth.columns[0]} × {SHIFT_FOLD}"] = pd.DataFrame(gaps)
    return pd.concat(tables, names=["shift", "cell_type"]) if tables else pd.DataFrame()
