"""Run every combination of methods, gene sets and references on one bulk table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deconbook.benchmark.truth import Truth
from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.core.parallel import parallel_map
from deconbook.core.reference import Reference
from deconbook.io.matching import match_inputs
from deconbook.markers.sets import choose_markers
from deconbook.methods.apply import deconvolve
from deconbook.methods.registry import MethodLike, get_method

# Sutton et al. (2022) gave these methods all genes, from which dtangle chose its own markers.
SUTTON_SETS = {"dtangle": "full", "deconrnaseq": "full"}


class Run(NamedTuple):
    """One combination."""

    method: str
    gene_set: str
    reference: str


@dataclass(frozen=True, eq=False)
class Grid:
    """What `run_grid` found.

    Attributes
    ----------
    estimates
        The estimate of each run that worked.
    reasons
        Why each of the others was skipped.
    genes
        The number of genes that each run was given.
    """

    estimates: dict[Run, Estimate]
    reasons: dict[Run, str]
    genes: dict[Run, int]

    def by(self, *fields: str) -> dict[Any, Estimate]:
        """Key the estimates by one field of `Run`, or by a tuple of several, as `accuracy_table` takes them."""
        keys = [tuple(getattr(run, name) for name in fields) for run in self.estimates]
        if len(set(keys)) < len(keys):
            raise ValueError(f"The fields {fields} do not tell the runs apart.")
        return {key if len(key) > 1 else key[0]: e for key, e in zip(keys, self.estimates.values(), strict=True)}

    @property
    def sizes(self) -> pd.DataFrame:
        """The column ``genes``, indexed by method and gene set."""
        rows = [(*run[:2], genes) for run, genes in self.genes.items()]
        return pd.DataFrame(rows, columns=["method", "gene_set", "genes"]).set_index(["method", "gene_set"])

    @property
    def skipped(self) -> pd.DataFrame:
        """One row per skipped run, with its ``reason``."""
        return pd.DataFrame([(*run, why) for run, why in self.reasons.items()], columns=[*Run._fields, "reason"])


def run_grid(
    bulk: Bulk,
    references: Reference | Mapping[str, Reference],
    methods: Sequence[MethodLike],
    gene_sets: Sequence[str] | Mapping[str, str] = (),
    **settings: Any,
) -> Grid:
    """Deconvolve with every combination, in parallel. One that cannot run is skipped; a bad input is an error.

    Parameters
    ----------
    methods
        Names, Python files or records. The grid knows each by its name.
    references
        One reference, or several by name.
    gene_sets
        Names of gene sets, or marker files; or one for each of some methods. By default a method uses its own set.
    **settings
        Passed to `deconvolve`, such as ``fractions``, ``cell_sizes`` and ``seed``.
    """
    references = {references.name: references} if isinstance(references, Reference) else references
    matched = {name: match_inputs(bulk, reference) for name, reference in references.items()}
    records = {record.name: record for record in map(get_method, methods)}
    by_method = gene_sets if isinstance(gene_sets, Mapping) else {}
    for_all = () if isinstance(gene_sets, Mapping) else gene_sets
    runs = [
        Run(method, gene_set or by_method.get(method) or records[method].markers, name)
        for name, gene_set, method in product(references, for_all or [""], records)
    ]
    chosen = {key: _markers(key[0], *matched[key[1]]) for key in dict.fromkeys(run[1:] for run in runs)}
    tasks = [(records[run.method], chosen[run[1:]], *matched[run.reference]) for run in runs]
    results = dict(zip(runs, parallel_map(partial(_attempt, settings), tasks, progress="Deconvolving"), strict=True))
    estimates = {run: result for run, result in results.items() if isinstance(result, Estimate)}
    reasons = {run: result for run, result in results.items() if isinstance(result, str)}
    sizes = {key: markers["gene"].nunique() for key, markers in chosen.items() if not isinstance(markers, str)}
    return Grid(estimates, reasons, {run: sizes[run[1:]] for run in estimates})


def some_samples(bulk: Bulk, count: int, truth: Truth | None = None, *, seed: int = 0) -> Bulk:
    """Keep ``count`` random samples, taking those with a truth first. 0 keeps all."""
    if count < 0:
        raise InputError(f"The number of samples must be 0 (for all) or more, not {count}.")
    unscored = ~bulk.samples.isin([] if truth is None else truth.proportions.index)
    order = np.argsort(unscored + np.random.default_rng(seed).random(len(unscored)))
    return bulk.on_samples(bulk.samples[np.sort(order[: count or None])])


def _markers(gene_set: str, bulk: Bulk, reference: Reference) -> pd.DataFrame | str:
    try:
        return choose_markers(gene_set, reference, bulk.genes)
    except NotApplicableError as error:
        return str(error)


def _attempt(
    settings: Mapping[str, Any], task: tuple[MethodLike, pd.DataFrame | str, Bulk, Reference]
) -> Estimate | str:
    """Deconvolve one task of method, markers, bulk and reference, or say why that cannot be done."""
    method, markers, bulk, reference = task
    if isinstance(markers, str):
        return get_method(method).obstacle(bulk, reference) or markers
    try:
        return deconvolve(bulk, reference, method=method, markers=markers, **settings)
    except (NotApplicableError, ArithmeticError) as error:
        return str(error)
