"""Deconvolve one bulk table with many random subsets of a reference (Huuki-Myers et al. 2025, Figs. S29 to S33)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.parallel import parallel_map
from deconbook.core.reference import Reference
from deconbook.io.matching import match_inputs
from deconbook.markers.sets import choose_markers
from deconbook.methods.apply import sizes_for, solve_checked
from deconbook.methods.record import Method, Problem
from deconbook.methods.registry import get_method

Draw = Callable[[int, np.random.Generator], np.ndarray]
_MOST_TRIES = 1000


@dataclass(frozen=True, eq=False)
class Replicates:
    """Estimates from random subsets of a reference.

    Attributes
    ----------
    proportions
        Samples × cell types for each (method, size, replicate). The size counts cells per type, or donors.
    reasons
        Why each of the other runs gave no estimate.
    """

    proportions: dict[tuple[str, int, int], pd.DataFrame]
    reasons: dict[tuple[str, int, int], str]

    def _summary(self, statistic: Callable[..., np.ndarray]) -> dict[tuple[str, int], pd.DataFrame]:
        stacks: dict[tuple[str, int], list[pd.DataFrame]] = {}
        for key, table in self.proportions.items():
            stacks.setdefault(key[:2], []).append(table)
        return {
            key: pd.DataFrame(statistic(np.stack(tables), axis=0), tables[0].index, tables[0].columns)
            for key, tables in stacks.items()
        }

    def mean(self) -> dict[tuple[str, int], pd.DataFrame]:
        """Give the mean over replicates for each (method, size)."""
        return self._summary(np.mean)

    def spread(self) -> dict[tuple[str, int], pd.DataFrame]:
        """Give the standard deviation over replicates, with divisor n, for each (method, size)."""
        return self._summary(np.std)


def equal_proportions(
    bulk: Bulk,
    reference: Reference,
    methods: Sequence[str] = ("bisque", "hspe"),
    *,
    replicates: int = 1000,
    markers: pd.DataFrame | str = "mean-ratio-top25",
    fractions: str = "native",
    seed: int = 0,
) -> Replicates:
    """Cut every cell type at random to the size of the rarest, and deconvolve, ``replicates`` times.

    Markers are chosen once, on the whole reference, and within a replicate all methods get the same cells.
    """
    pools = [np.flatnonzero(reference.type_codes == code) for code in range(len(reference.cell_types))]
    sizes = [min(map(len, pools))]
    return _resample(bulk, reference, methods, partial(_draw_cells, pools), sizes, replicates, markers, fractions, seed)


def donor_subsets(
    bulk: Bulk,
    reference: Reference,
    methods: Sequence[str] = ("bisque", "hspe"),
    *,
    sizes: Sequence[int] | None = None,
    replicates: int = 100,
    markers: pd.DataFrame | str = "mean-ratio-top25",
    fractions: str = "native",
    seed: int = 0,
) -> Replicates:
    """Keep a random set of donors, and deconvolve, ``replicates`` times for each of ``sizes``.

    The default sizes are those of `donor_numbers`. Markers are chosen once, on the whole reference.
    A set of donors that lacks a cell type is drawn again.
    """
    counts = reference.cell_counts
    sizes = donor_numbers(len(counts)) if sizes is None else list(dict.fromkeys(sizes))
    if not all(1 <= size <= len(counts) for size in sizes):
        raise InputError(f"The numbers of donors must be from 1 to {len(counts)}, which is what {reference.name} has.")
    owners = counts.index.get_indexer(reference.cell_labels["donor"].astype(str))
    draw = partial(_draw_donors, owners, counts.to_numpy() > 0)
    return _resample(bulk, reference, methods, draw, sizes, replicates, markers, fractions, seed)


def donor_numbers(donors: int, count: int = 10) -> list[int]:
    """Give up to ``count`` distinct numbers from 3 to ``donors``, about evenly spaced on a log scale."""
    fewest = min(3, donors)
    numbers = np.rint(np.geomspace(fewest, donors, min(count, donors - fewest + 1))).astype(int)
    return np.maximum(numbers, fewest + np.arange(len(numbers))).tolist()


def _draw_cells(pools: list[np.ndarray], size: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(np.concatenate([rng.choice(pool, size, replace=False) for pool in pools]))


def _draw_donors(owners: np.ndarray, present: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    for _ in range(_MOST_TRIES):
        chosen = rng.permutation(len(present)) < size
        if present[chosen].any(axis=0).all():
            return np.flatnonzero(chosen[owners])
    raise NotApplicableError(f"In {_MOST_TRIES:,} draws, no set of {size} donors held every cell type.")


def _resample(
    bulk: Bulk,
    reference: Reference,
    methods: Sequence[str],
    draw: Draw,
    sizes: Sequence[int],
    replicates: int,
    markers: pd.DataFrame | str,
    fractions: str,
    seed: int,
) -> Replicates:
    if replicates < 1:
        raise InputError(f"The number of replicates must be at least 1, not {replicates}.")
    bulk, reference = match_inputs(bulk, reference.in_memory())
    sizes_for(fractions, reference, None)
    whole = Problem(bulk, reference, choose_markers(markers, reference, bulk.genes))
    # Each subset takes these over, instead of reading the markers' counts and their totals again.
    _ = reference.on_genes(whole.genes).cells.totals
    task = partial(_replicate, whole, [get_method(method) for method in methods], fractions, draw)
    plan = [(size, replicate) for size in sizes for replicate in range(replicates)]
    answers = parallel_map(task, [size for size, _ in plan], seed=seed, progress="Resampling")
    results = {
        (method, *step): result
        for step, answer in zip(plan, answers, strict=True)
        for method, result in zip(methods, answer, strict=True)
    }
    return Replicates(
        {key: result for key, result in results.items() if not isinstance(result, str)},
        {key: result for key, result in results.items() if isinstance(result, str)},
    )


def _replicate(
    whole: Problem, methods: list[Method], fractions: str, draw: Draw, size: int, rng: np.random.Generator
) -> list[pd.DataFrame | str]:
    try:
        subset = whole.reference.on_cells(draw(size, rng))
    except NotApplicableError as error:
        return [str(error)] * len(methods)
    problem = replace(whole, given_reference=subset, seed=int(rng.integers(2**31)))
    return [_attempt(method, problem, fractions) for method in methods]


def _attempt(method: Method, problem: Problem, fractions: str) -> pd.DataFrame | str:
    if obstacle := method.obstacle(problem.bulk, problem.reference):
        return obstacle
    try:
        estimate = solve_checked(method, problem, {})
    except (NotApplicableError, ArithmeticError) as error:
        return str(error)
    if fractions == "native" or estimate.fraction_of is None:
        return estimate.values
    sizes = sizes_for(fractions, problem.reference, None)
    return (estimate.as_rna() if sizes is None else estimate.as_cells(sizes)).values
