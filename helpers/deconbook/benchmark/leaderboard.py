"""Score every registered method on every case, and sum the scores up fairly."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from deconbook.benchmark.cases import Case
from deconbook.benchmark.grid import run_grid
from deconbook.benchmark.scoring import BASELINE, accuracy_table
from deconbook.core.estimate import Estimate
from deconbook.methods.registry import all_methods

EQUAL, CONSTANT = "equal shares", "true mean"
BASELINES = (EQUAL, CONSTANT)


def contestants() -> tuple[list[str], list[str]]:
    """Name the methods that give shares of the reference's types, and those that do not and so cannot be ranked."""
    records = all_methods()
    ranked = [name for name, record in records.items() if record.share_of and record.names_types]
    return ranked, [name for name in records if name not in ranked]


def score_case(case: Case, estimates: Mapping[tuple[str, str], Estimate | pd.DataFrame]) -> pd.DataFrame:
    """Give the ``rmse`` and ``within`` correlation of estimates keyed by method and markers, and of two baselines."""
    equal = case.truth * 0 + 1 / case.truth.shape[1]
    table = accuracy_table({**estimates, (EQUAL, ""): equal}, case.truth, names=("method", "markers"), draws=0)
    table = table[["rmse", "within"]].rename(index={BASELINE: CONSTANT}).reset_index()
    return table.assign(case=case.name, use=case.use)


def run_leaderboard(
    cases: Sequence[Case], methods: Sequence[str], gene_sets: Sequence[str], *, too_slow: Sequence[str] = ()
) -> pd.DataFrame:
    """Run each method with its default markers and with each of ``gene_sets``, wherever it can run.

    The methods of ``too_slow`` are spared the set ``full``. There is one row per case, method and marker set.
    """
    records, tables = all_methods(), []
    for case in cases:
        estimates: dict[tuple[str, str], Estimate] = {}
        for method in methods:
            others = [name for name in gene_sets if name != "full" or method not in too_slow]
            sets = dict.fromkeys([records[method].markers, *others])
            estimates |= run_grid(case.bulk, case.reference, [method], list(sets)).by("method", "gene_set")
        tables.append(score_case(case, estimates))
    return pd.concat(tables, ignore_index=True)


def standings(scores: pd.DataFrame, *, draws: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Rank the pairs of method and markers that ran on every case of ``scores``.

    Returns
    -------
    The geometric mean of ``rmse`` and the mean of ``within``, each with a 95% interval from resampling cases, and
    ``worst``: the largest ratio, in any case, to the lowest error that another method reached there.
    """
    rmse, within = (
        scores.pivot(index=["method", "markers"], columns="case", values=name) for name in ("rmse", "within")
    )
    complete = rmse.dropna()
    cases = rmse.shape[1]
    weights = np.random.default_rng(seed).multinomial(cases, np.full(cases, 1 / cases), draws).T / cases
    table = pd.DataFrame(index=complete.index)
    sides = {"rmse": np.log(complete.clip(lower=1e-9)), "within": within.loc[complete.index].fillna(0)}
    for name, values in sides.items():
        means = np.column_stack([values.mean(axis=1), *np.quantile(values @ weights, [0.025, 0.975], axis=1)])
        table[[name, f"{name}_lower", f"{name}_upper"]] = np.exp(means) if name == "rmse" else means
    rivals = rmse.drop(list(BASELINES), level="method").groupby("method").min()
    table["worst"] = [(row / rivals.drop(key[0], errors="ignore").min()).max() for key, row in complete.iterrows()]
    return table.sort_values("rmse", kind="stable")


def errors_by_markers(scores: pd.DataFrame) -> pd.DataFrame:
    """Give methods × marker sets of geometric-mean RMSE, each method on the cases where all of its sets ran."""
    rows = {
        method: np.exp(np.log(own.pivot(index="case", columns="markers", values="rmse").dropna()).mean())
        for method, own in scores[~scores["method"].isin(BASELINES)].groupby("method", sort=False)
    }
    return pd.DataFrame(rows).T.rename_axis("method")


def with_best_markers(scores: pd.DataFrame) -> pd.DataFrame:
    """Keep the baselines, and each method with the set that has its lowest error in `errors_by_markers`."""
    best = scores["method"].map(errors_by_markers(scores).idxmin(axis=1))
    return scores[scores["markers"] == best.fillna("")]


def standings_by_group(scores: pd.DataFrame, *, seed: int = 0) -> dict[str, pd.DataFrame]:
    """Give `standings` by method for each use of the cases, and for those on which the most methods ran.

    Those are the cases whose reference has single cells. The group is left out if it is every case.
    """
    groups = dict(iter(scores.groupby("use", sort=False)))
    methods = scores.groupby("case")["method"].transform("nunique")
    if methods.nunique() > 1:
        groups["with single cells"] = scores[methods == methods.max()]
    return {
        f"{name} ({group['case'].nunique()})": standings(group, seed=seed).droplevel("markers")
        for name, group in groups.items()
    }


def errors_by_case(scores: pd.DataFrame) -> pd.DataFrame:
    """Give cases × methods of RMSE, from scores that hold one marker set for each method."""
    table = scores.pivot(index="case", columns="method", values="rmse")
    return table.reindex(index=scores["case"].unique(), columns=scores["method"].unique())


def podium(errors: pd.Series, prefix: str = "") -> dict[str, str]:
    """Give the titles and errors of the best two methods, as text for prose. A lone method is its own runner-up."""
    records, first = all_methods(), errors.sort_values(kind="stable").head(2)
    places = {f"{prefix}winner": first.index[0], f"{prefix}second": first.index[-1]}
    titles = {place: records[name].title for place, name in places.items()}
    return titles | {f"{place}_rmse": f"{errors[name]:.3f}" for place, name in places.items()}
