"""Score the methods that need no reference, on mixtures of narrow and wide ranges of composition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import Mixtures
from deconbook.core.errors import NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.core.parallel import parallel_map
from deconbook.core.reference import Reference
from deconbook.experiments.study_mixtures import mix_reference
from deconbook.methods import blender, xcell
from deconbook.methods.apply import deconvolve
from deconbook.methods.linseed.corners import count_types
from deconbook.stats.ranks import unit_rows
from deconbook.studies.downloads import is_cached
from deconbook.studies.roles import Study

METHODS = ("linseed", "coex", "blender", "xcell", "dtangle")
_FILES = {"xcell": xcell.DATA_FILE, "blender": blender.DATA_FILE}
_BOOK_NAMES = {
    "Astrocyte": "Astro",
    "Astrocytes": "Astro",
    "Endothelial": "Endo",
    "Microglia": "Micro",
    "Neuron_All": "Neuron",
    "Neurons": "Neuron",
    "Neuron_Interneuron": "Inhib",
    "Neuron_Projection": "Excit",
    "Oligodendrocyte": "Oligo",
    "Oligodendrocyte_Immature": "OPC",
}


@dataclass(frozen=True, eq=False)
class Trial:
    """The methods on one set of mixtures.

    Attributes
    ----------
    truth
        Samples × cell types: the shares of RNA.
    correlations
        Methods × cell types: Pearson's r with the truth, missing where the method offers nothing for the type.
    estimates, reasons
        What each method gave, or why it gave nothing.
    """

    truth: pd.DataFrame
    correlations: pd.DataFrame
    estimates: dict[str, Estimate]
    reasons: dict[str, str]

    @property
    def singular_values(self) -> pd.Series:
        """Those of the genes that Linseed kept; empty if it could not run."""
        found = self.estimates.get("linseed")
        return found.details["singular_values"]["value"] if found else pd.Series(dtype=float)


def outside_reference(study: Study, source: str) -> str:
    """Name the first atlas that owes nothing to this source; failing that, the source itself."""
    return next((name for name in study.references_of("atlas") if not study.same_source(name, source)), source)


def describe_outside(study: Study, sources: Sequence[str]) -> list[str]:
    """Say which reference serves each source's mixtures, and whether that flatters the scores."""
    return [
        f"For mixtures of {source}, Coex's markers and dtangle's signature come from "
        + ("the same reference, which flatters both." if outside == source else f"{outside}, an independent source.")
        for source in sources
        for outside in [outside_reference(study, source)]
    ]


def _estimate(mixed: Mixtures, reference: Reference, genes: int, seed: int, method: str) -> Estimate | str:
    if method in _FILES and not is_cached(_FILES[method]):
        return f"The marker lists of {method} are not here. Get them with: deconbook fetch public"
    options: dict[str, Any] = {"linseed": {"genes": genes, "types": mixed.rna.shape[1]}, "coex": {"genes": genes}}
    given = reference if method in ("coex", "dtangle") else None
    try:
        return deconvolve(mixed.bulk, given, method=method, seed=seed, **options.get(method, {}))
    except NotApplicableError as error:
        return str(error)


def _correlations(method: str, estimate: Estimate, truth: pd.DataFrame) -> pd.Series:
    from scipy.optimize import linear_sum_assignment

    values = estimate.values.rename(columns=_BOOK_NAMES if method in _FILES else {})
    table = unit_rows(truth.to_numpy().T) @ unit_rows(values.to_numpy().T).T
    if method == "linseed":
        types, columns = linear_sum_assignment(table, maximize=True)
    else:
        types, columns = np.nonzero(np.equal.outer(truth.columns.to_numpy(), values.columns.to_numpy()))
    return pd.Series(table[types, columns], truth.columns[types])


def run_trial(study: Study, source: str, spread: str, *, samples: int, genes: int, seed: int = 0) -> Trial:
    """Mix one reference over a ``narrow`` or ``wide`` range, and run `METHODS` on the mixtures.

    As in Sutton et al. (2022), Linseed is told the number of types, and its components are paired with the truth in
    the way most favourable to it. Coex's labels and dtangle's signature come from the `outside_reference`.

    Parameters
    ----------
    genes
        How many of the most expressed genes Linseed and Coex use.
    """
    own, outside = study.references[source], study.references[outside_reference(study, source)]
    labels = study.common_labels(own.cell_types, outside.cell_types)
    mixed = mix_reference(own.relabel(labels), spread, samples=samples, seed=seed)
    attempt = partial(_estimate, mixed, outside.relabel(labels), genes, seed)
    results = dict(zip(METHODS, parallel_map(attempt, METHODS), strict=True))
    estimates = {method: result for method, result in results.items() if isinstance(result, Estimate)}
    rows = {method: _correlations(method, estimate, mixed.rna) for method, estimate in estimates.items()}
    correlations = pd.DataFrame(rows, dtype=float).T.reindex(index=list(METHODS), columns=mixed.rna.columns)
    return Trial(mixed.rna, correlations, estimates, {m: why for m, why in results.items() if isinstance(why, str)})


def types_recovered(trials: Mapping[tuple[str, str], Trial], threshold: float = 0.8) -> pd.DataFrame:
    """Count, for each method and each range of composition, the types followed with r above the threshold."""
    counts = pd.DataFrame({key: (trial.correlations > threshold).sum(axis=1) for key, trial in trials.items()})
    return counts.T.groupby(level=1, sort=False).sum().T.rename_axis("method")


def type_counts(trials: Mapping[tuple[str, str], Trial]) -> pd.DataFrame:
    """Give each trial's true number of types, the number at Linseed's plateau, and Coex's number of modules."""
    rows = {
        key: {
            "true types": trial.truth.shape[1],
            "Linseed's count": count_types(trial.singular_values.to_numpy()) if len(trial.singular_values) else 0,
            "Coex modules": trial.estimates["coex"].values.shape[1] if "coex" in trial.estimates else 0,
        }
        for key, trial in trials.items()
    }
    return pd.DataFrame(rows).T.rename_axis(["mixtures of", "range"])
