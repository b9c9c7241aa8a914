"""How well true changes stand out from a gap in composition."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import perturb
from deconbook.core.parallel import parallel_map
from deconbook.experiments.confounding import Experiment


def discriminatory_power(
    experiment: Experiment, gaps: Sequence[float], folds: Sequence[float], *, replicates: int = 1, seed: int = 0
) -> pd.DataFrame:
    """Change n genes in every cell of group B, and find what share of them is among the n most significant.

    Returns
    -------
    One row per data set, fold change and adjustment: ``gap``, ``fold``, ``adjustment`` and ``power``.
    """
    # The same genes change throughout, so that the curves differ by gap and fold and not by the choice of genes.
    changes = {fold: experiment.changes(fold, np.random.default_rng(seed)) for fold in folds}
    task = partial(_power_run, experiment, changes)
    runs = parallel_map(task, np.repeat(gaps, replicates), seed=seed, progress="Simulating")
    return pd.DataFrame([row for rows in runs for row in rows], columns=["gap", "fold", "adjustment", "power"])


def _power_run(
    experiment: Experiment, by_fold: dict[float, pd.Series], gap: float, rng: np.random.Generator
) -> list[tuple[float, float, str, float]]:
    mixed, rows = experiment.mix(gap, rng), []
    for fold, changes in by_fold.items():
        for name, result in experiment.compare(perturb(mixed, changes, seed=rng)):
            best = result["t"].abs().nlargest(len(changes)).index
            rows.append((gap, fold, name, best.isin(changes.index).mean()))
    return rows


def tolerated_gaps(power: pd.DataFrame) -> pd.DataFrame:
    """Give folds × adjustments: the absolute gap at which power falls to 95% of the unadjusted power at the least gap.

    It is interpolated between the gaps tried, and missing where power never falls that far.
    """
    curves = power.assign(gap=power["gap"].abs()).pivot_table("power", "gap", ["fold", "adjustment"])
    shortfalls = curves.rsub(0.95 * curves.iloc[0].xs("none", level="adjustment"), level="fold").cummax()

    def crossing(shortfall: pd.Series) -> float:
        return float(np.interp(0, shortfall, shortfall.index, right=np.nan))

    return shortfalls.apply(crossing).unstack()[power["adjustment"].unique()]
