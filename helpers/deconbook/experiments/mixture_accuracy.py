"""What makes mixtures easy or hard to deconvolve: the source of the reference, subtypes, a missing type, cell size."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from deconbook.benchmark.grid import SUTTON_SETS, run_grid
from deconbook.benchmark.mixtures import Mixtures, mix_profiles, random_mixtures, random_shares, split_reference
from deconbook.benchmark.scoring import BASELINE, Estimates, accuracy_by_type
from deconbook.core.errors import NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.experiments.reference_check import closest_types
from deconbook.experiments.signatures import purity
from deconbook.studies.labels import pool
from deconbook.studies.roles import Cohort, Study

MISSING_TITLES = {
    "share": "Its share",
    "r_before": "r before",
    "r": "r after",
    "nmae_before": "nmae before",
    "nmae": "nmae after",
    "heir": "Gains most",
}
_ABUNDANCE_RANGE = 50


def type_scores(estimates: Estimates, truth: pd.DataFrame) -> pd.DataFrame:
    """Give ``r`` and ``nmae`` for each ``cell_type`` and ``method``. An estimate that never varies has r = 0."""
    table = accuracy_by_type(estimates, truth, draws=0)
    return pd.DataFrame({"r": table["pearson"].fillna(0), "nmae": table["nmae"]})


def mean_scores(scores: pd.DataFrame, *levels: str) -> pd.DataFrame:
    """Average `type_scores` over the cell types and any other level not named."""
    return scores[["r", "nmae"]].groupby(list(levels), sort=False).mean()


def by_method(scores: pd.DataFrame, measure: str, *levels: str) -> pd.DataFrame:
    """Give one measure of `mean_scores` with these levels down and the methods across, each in its given order."""
    rows = mean_scores(scores, *levels).index
    return mean_scores(scores, *levels, "method")[measure].unstack().loc[rows, scores.index.unique("method")]


def estimates_of(mixed: Mixtures, reference: Reference, methods: Sequence[str]) -> dict[str, Estimate]:
    """Deconvolve mixtures with those of the methods that can use this reference."""
    return run_grid(mixed.bulk, reference, methods, SUTTON_SETS).by("method")


def by_reference_source(
    pools: Mapping[str, Reference], methods: Sequence[str], *, samples: int = 100, seed: int = 0
) -> pd.DataFrame:
    """Give `type_scores` on random mixtures of each ``pool``, by ``reference``: the same cells, others, other donors.

    The last is left out where the donors cannot be halved so that both halves hold every type.
    """
    tables = {}
    for name, cells in pools.items():
        first, second = split_reference(cells, seed=seed)
        mixed = random_mixtures(first, samples=samples, seed=seed)
        pairs = {"same cells": (mixed, first), "other cells": (mixed, second)}
        with suppress(NotApplicableError):
            first, second = split_reference(cells, by="donor", seed=seed)
            pairs["other donors"] = random_mixtures(first, samples=samples, seed=seed), second
        for source, (mixed, reference) in pairs.items():
            tables[name, source] = type_scores(estimates_of(mixed, reference, methods), mixed.rna)
    return pd.concat(tables, names=["pool", "reference"])


def purified_scores(study: Study, cohort: Cohort, methods: Sequence[str]) -> pd.DataFrame:
    """Deconvolve purified samples with the main reference, and with an atlas of their own source if there is one.

    Returns
    -------
    By reference and method: the ``mean share`` of a sample's own type, and the share of ``samples over 80%``.
    The last row is the baseline, which gives every sample the cohort's mix of types.
    """
    own = [name for name in study.references_of("atlas") if study.same_source(name, cohort.name)]
    names = [next(iter(study.references)), *own[:1]]
    references = {name + " (own source)" * (name in own): study.references[name] for name in names}
    found = {method: purity(study, cohort, references, method) for method in methods}
    rows = {
        (name, method): (table[name].mean(), (table[name].dropna() > 0.8).mean())
        for name in references
        for method, table in found.items()
        if name in table
    }
    constant = cohort.samples["cell_type"].map(cohort.samples["cell_type"].value_counts(normalize=True)).astype(float)
    rows[BASELINE, ""] = constant.mean(), (constant > 0.8).mean()
    index = pd.MultiIndex.from_tuples(rows, names=["reference", "method"])
    return pd.DataFrame(rows.values(), index, ["mean share", "samples over 80%"])


def _broader_labels(study: Study, subtypes: pd.Index) -> dict[str, str]:
    # A label whose parent only joins major types, such as OPC, is no subtype.
    major = study.reference.cell_types if study.has("reference") else []
    return {label: label if label in major else study.labels.get(label, label) for label in subtypes}


def _mixtures_and_signature(
    profiles: pd.DataFrame, rna: pd.DataFrame, noise: float, rng: np.random.Generator
) -> tuple[Mixtures, Reference]:
    """Mix noisy profiles, and draw each once more as the signature."""
    mixed, types = mix_profiles(profiles, rna, noise=noise, seed=rng), profiles.columns
    pure = mix_profiles(profiles, pd.DataFrame(np.eye(len(types)), types, types), noise=noise, seed=rng)
    return mixed, Reference.from_signature(pure.bulk.cpm())


def subtype_scores(
    study: Study,
    name: str,
    methods: Sequence[str],
    *,
    samples: int = 50,
    replicates: int = 3,
    noise: float = 0.3,
    seed: int = 0,
) -> pd.DataFrame:
    """Mix a reference's subtypes from their profiles, and deconvolve at their level and at the next broader one.

    Each replicate deals a fixed 50-fold ladder of abundances to the subtypes in a new order, so that abundance is not
    tied to collinearity. Shares vary as among 500 drawn cells. The signature is one more noisy draw of each profile.

    Returns
    -------
    `type_scores` by ``replicate`` and ``level`` (``subtypes``, ``summed`` to broader types, or ``broad`` with a pooled
    signature), with each type's mean ``share`` and its ``collinearity``: its highest Spearman correlation with another.
    """
    profiles = study.references[name].signature()
    profiles = profiles[profiles.max(axis=1) > 1]
    types, tables = profiles.columns, {}
    broader = _broader_labels(study, types)
    collinearity = closest_types(study.references[name])["collinearity"]
    for replicate in range(replicates):
        rng = np.random.default_rng([seed, replicate])
        means = pd.Series(rng.permutation(np.geomspace(1, _ABUNDANCE_RANGE, len(types))), types)
        rna = random_shares(means, samples=samples, concentration=500, seed=rng)
        mixed, signature = _mixtures_and_signature(profiles, rna, noise, rng)
        fine = estimates_of(mixed, signature, methods)
        summed = {method: pool(estimate.proportions, broader) for method, estimate in fine.items()}
        facts = pd.DataFrame({"share": rna.mean(), "collinearity": collinearity})
        tables[replicate, "subtypes"] = type_scores(fine, rna).join(facts, on="cell_type")
        tables[replicate, "summed"] = type_scores(summed, pool(rna, broader))
        broad = estimates_of(mixed, signature.relabel(broader), methods)
        tables[replicate, "broad"] = type_scores(broad, pool(rna, broader))
    return pd.concat(tables, names=["replicate", "level"])


def by_difficulty(scores: pd.DataFrame) -> pd.DataFrame:
    """Give the mean r of `subtype_scores` on either side of the limits of Sutton et al. (2022), a column per method."""
    fine = scores.xs("subtypes", level="level").drop(BASELINE, level="method").reset_index()
    share = np.where(fine["share"] < 0.02, "under 2%", "2% or more")
    collinearity = np.where(fine["collinearity"] > 0.95, "over 0.95", "0.95 or less")
    classes = fine.assign(share=share, collinearity=collinearity)
    methods, sides = fine["method"].unique(), ["share", "collinearity"]
    points = classes[classes["method"] == methods[0]].groupby(sides).size()
    return classes.pivot_table("r", sides, "method")[methods].assign(points=points)


def missing_types(mixed: Mixtures, reference: Reference, method: str) -> pd.DataFrame:
    """Leave each type out of the reference in turn, and score the types that remain against their true shares.

    Returns
    -------
    One row per type left out: its mean ``share``; the others' mean ``r`` and ``nmae``, and the same with the whole
    reference (``r_before``, ``nmae_before``); and ``heir``, the type whose estimate grew most.
    """
    references = {name: reference.on_types(reference.cell_types.drop(name)) for name in reference.cell_types}
    rows = {}
    for whole in estimates_of(mixed, reference, [method]).values():
        for name, estimate in run_grid(mixed.bulk, references, [method], SUTTON_SETS).by("reference").items():
            scores = mean_scores(
                type_scores({"before": whole, "after": estimate}, mixed.rna.drop(columns=name)), "method"
            )
            rows[name] = {
                "share": mixed.rna[name].mean(),
                "r_before": scores.loc["before", "r"],
                "r": scores.loc["after", "r"],
                "nmae_before": scores.loc["before", "nmae"],
                "nmae": scores.loc["after", "nmae"],
                "heir": (estimate.proportions - whole.proportions).mean().idxmax(),
            }
    if not rows:
        raise NotApplicableError(f"The method {method} cannot run on {reference.name} with a type left out.")
    return pd.DataFrame(rows.values(), pd.Index(rows, name="left out")).sort_values("share", ascending=False)


def missing_broad_types(
    study: Study, name: str, method: str, *, samples: int = 20, noise: float = 0.3, seed: int = 0
) -> pd.DataFrame:
    """Give `missing_types` for a reference's subtypes, pooled one level up and mixed from profiles in even shares.

    That level keeps related types apart, such as excitatory and inhibitory neurons.
    """
    reference, rng = study.references[name], np.random.default_rng(seed)
    profiles = reference.relabel(_broader_labels(study, reference.cell_types)).signature()
    rna = random_shares(pd.Series(1.0, profiles.columns), samples=samples, concentration=100, seed=rng)
    return missing_types(*_mixtures_and_signature(profiles[profiles.max(axis=1) > 1], rna, noise, rng), method)


def rna_against_cells(mixed: Mixtures, estimates: dict[str, Estimate], rna_per_cell: pd.Series) -> pd.DataFrame:
    """Give each method's mean nmae when its shares of RNA, and those converted to cells, meet each truth."""
    assert mixed.cells is not None
    as_cells = {name: estimate.as_cells(rna_per_cell) for name, estimate in estimates.items()}
    pairs = {
        "RNA against RNA": (estimates, mixed.rna),
        "RNA against cells": (estimates, mixed.cells),
        "converted, against cells": (as_cells, mixed.cells),
    }
    return pd.DataFrame({name: mean_scores(type_scores(*pair), "method")["nmae"] for name, pair in pairs.items()})
