"""Can expression within cell types, and the type in which a gene changed, be recovered from mixtures?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import Mixtures, perturb, wide_mixtures
from deconbook.experiments.confounding import ALPHA, CONTRAST, Experiment
from deconbook.stats.cell_type_expression import cell_type_expression, interaction_test


def _wide(experiment: Experiment, samples: int, rng: np.random.Generator) -> Mixtures:
    mixed = wide_mixtures(experiment.pool, samples=2 * samples, cells=experiment.cells, seed=rng)
    return replace(mixed, groups=pd.Series(np.repeat(["A", "B"], samples), mixed.bulk.samples, name=CONTRAST[0]))


def expression_recovery(experiment: Experiment, *, seed: int = 0) -> pd.DataFrame:
    """Score `cell_type_expression` with estimated composition against the pool's own profiles.

    Returns
    -------
    For each range of composition and cell type: the mean ``share`` of RNA, ``r`` with the true log2(CPM + 1), and
    ``bulk_r``, which the mean of the mixtures reaches with no deconvolution.
    """
    rng, sums = np.random.default_rng(seed), experiment.pool.pseudobulk.by_type()
    truth, tables = np.log2(sums * 1e6 / sums.sum() + 1), {}
    for name, mixed in {"narrow": experiment.mix(0, rng), "wide": _wide(experiment, experiment.samples, rng)}.items():
        found = np.log2(cell_type_expression(mixed.bulk, experiment.estimate(mixed.bulk)) + 1)
        baseline = truth.corrwith(np.log2(mixed.bulk.cpm().mean(axis=1) + 1))
        tables[name] = pd.DataFrame({"share": mixed.rna.mean(), "r": truth.corrwith(found), "bulk_r": baseline})
    return pd.concat(tables, names=["range", "cell_type"])


def attribution(experiment: Experiment, *, fold: float = 1.5, gap: float = 0.1, seed: int = 0) -> pd.DataFrame:
    """Change genes in the varied type alone, and see in which type `interaction_test` finds them.

    The test gets the estimated composition.

    Returns
    -------
    One row per design: the shares of changed ``markers`` and ``others`` found in the right type, the share of changed
    genes found in a ``wrong`` type, the number of ``unchanged`` genes called, and the ``rate`` of p < 0.05 in those.
    """
    rng, size = np.random.default_rng(seed), experiment.samples
    designs = {
        f"narrow, {size} per group": experiment.mix(0, rng),
        f"narrow with a gap, {size} per group": experiment.mix(gap, rng),
        f"wide, {size} per group": _wide(experiment, size, rng),
        f"wide, {3 * size} per group": _wide(experiment, 3 * size, rng),
    }
    changes, rows = experiment.changes(fold, rng), {}
    is_marker = changes.index.isin(experiment.markers[experiment.cell_type])
    for name, mixed in designs.items():
        mixed = perturb(mixed, changes, cell_type=experiment.cell_type, seed=rng)
        result = interaction_test(mixed.bulk, pd.DataFrame(mixed.groups), CONTRAST, experiment.estimate(mixed.bulk))
        called = result["fdr"].unstack() < ALPHA
        found = called.reindex(changes.index, columns=experiment.pool.cell_types, fill_value=False)
        right = found.pop(experiment.cell_type)
        rows[name] = {
            "markers": right[is_marker].mean(),
            "others": right[~is_marker].mean(),
            "wrong": found.any(axis=1).mean(),
            "unchanged": int(called.drop(changes.index, errors="ignore").any(axis=1).sum()),
            "rate": (result["p"].drop(changes.index, level="gene", errors="ignore") < ALPHA).mean(),
        }
    return pd.DataFrame(rows.values(), pd.Index(rows, name="design"))
