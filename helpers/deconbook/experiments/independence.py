"""Do the false-positive rates of mixtures from one pool of cells hold when donors differ?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import Mixtures
from deconbook.core.errors import NotApplicableError
from deconbook.experiments.confounding import Experiment, null_rates

DESIGNS = ("one pool for both groups", "a pool of donors per group", "one mixture per donor")
_ADJUSTMENTS = ("none", "linear", "estimated")


def mixable_donors(experiment: Experiment) -> pd.Index:
    """Give the donors whose cells include the varied type and another."""
    counts = experiment.pool.cell_counts
    own = counts[experiment.cell_type]
    return counts.index[(own > 0) & (counts.sum(axis=1) > own)]


def has_enough_donors(experiment: Experiment) -> bool:
    """Say whether one mixture per donor leaves residual degrees of freedom after adjusting for every type."""
    return len(mixable_donors(experiment)) >= len(experiment.pool.cell_types) + 3


def donor_designs(experiment: Experiment, *, gap: float = 0.2, replicates: int = 5, seed: int = 0) -> pd.DataFrame:
    """Compare groups with a gap and no changed gene under each of `DESIGNS`. Donors join the groups at random.

    Only the last design has independent samples that differ as people do. In the first they are independent given the
    pool, and in the second each donor is counted many times.

    Returns
    -------
    One row per ``design``, replicate and ``adjustment``, with the columns of `null_rates`.
    """
    donors, rng = mixable_donors(experiment), np.random.default_rng(seed)
    if not has_enough_donors(experiment):
        raise NotApplicableError(f"Only {len(donors)} donors of {experiment.name} have cells of several types.")
    owners = experiment.pool.cell_labels["donor"].astype(str)

    def mix(chosen: pd.Index, samples: int) -> Mixtures:
        return replace(experiment, pool=experiment.pool.on_cells(owners.isin(chosen)), samples=samples).mix(gap, rng)

    size, rows = experiment.samples, []
    singles = [mix(donors[[i]], replicates) for i in range(len(donors))]
    for replicate in range(replicates):
        is_case = rng.permutation(len(donors)) % 2
        controls, cases = mix(donors[is_case == 0], size), mix(donors[is_case == 1], size)
        pooled = _joined([(controls, slice(size)), (cases, slice(size, None))])
        columns = replicate + replicates * is_case
        single = _joined([(mixed, slice(i, i + 1)) for mixed, i in zip(singles, columns, strict=True)])
        for design, mixed in zip(DESIGNS, (experiment.mix(gap, rng), pooled, single), strict=True):
            results = experiment.compare(mixed, _ADJUSTMENTS)
            rows += [{"design": design, "adjustment": name, **null_rates(result)} for name, result in results]
    return pd.DataFrame(rows)


def _joined(parts: list[tuple[Mixtures, slice]]) -> Mixtures:
    """Put chosen samples of several sets of mixtures together, under new names."""
    values, rna, cells, groups = (
        pd.concat([pick(mixed).iloc[chosen] for mixed, chosen in parts], ignore_index=True).rename(index=str)
        for pick in (lambda m: m.bulk.values.T, lambda m: m.rna, lambda m: m.cells, lambda m: m.groups)
    )
    return Mixtures(replace(parts[0][0].bulk, values=values.T), rna.fillna(0), cells.fillna(0), groups)
