"""Cases with known shares of RNA, built from a study: real bulk, and mixtures of one source read with another."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import mix_profiles, random_shares, split_reference, wide_mixtures
from deconbook.core.bulk import Bulk
from deconbook.core.errors import NotApplicableError
from deconbook.core.estimate import shares
from deconbook.core.reference import Reference
from deconbook.io.lengths import PER_LENGTH
from deconbook.studies.labels import pool
from deconbook.studies.roles import Study

DESIGN, SET_ASIDE, OTHER = "design", "set aside", "not in design"
SMALL, NARROW, SHIFT = "5 samples", "little variation", "case-control"
SHIFT_FOLD = 1.5

# Roughly cortex. Each case draws its own mean composition around this, and other types get a tenth.
_TYPICAL = {"Neuron": 0.55, "Excit": 0.38, "Inhib": 0.16, "Astro": 0.15, "Oligo": 0.15, "OligoOPC": 0.2}
_GENE_NOISE = 0.25
_LIBRARY_FACTORS = (0.15, 0.1)


class Recipe(NamedTuple):
    """Mixtures of ``source``, a purified cohort or a reference, to be read with ``reference``."""

    source: str
    reference: str
    use: str
    variant: str = ""


_RECIPES = (
    Recipe("allen-mtg", "darmanis", DESIGN),
    Recipe("allen-mtg", "velmeshev", DESIGN),
    Recipe("darmanis", "allen-mtg", DESIGN),
    Recipe("darmanis", "velmeshev", DESIGN),
    Recipe("velmeshev", "darmanis", DESIGN),
    Recipe("velmeshev-nuclei", "velmeshev-nuclei", DESIGN),
    Recipe("zhang", "allen-mtg", DESIGN),
    Recipe("zhang", "darmanis", DESIGN),
    Recipe("berto", "darmanis", SET_ASIDE),
    Recipe("berto", "allen-mtg", SET_ASIDE),
    Recipe("darmanis", "sutton-lk", SET_ASIDE),
    Recipe("zhang", "sutton-ca", SET_ASIDE),
    Recipe("sutton-lk", "darmanis", SET_ASIDE),
    Recipe("velmeshev", "sutton-f5", SET_ASIDE),
    Recipe("sutton-lk", "sutton-ip", SET_ASIDE, SMALL),
    Recipe("sutton-ca", "velmeshev", SET_ASIDE, NARROW),
    Recipe("zhang", "sutton-lk", SET_ASIDE, SHIFT),
)
_COHORT_USES = {"retina-2": DESIGN, "retina-1": SET_ASIDE, "demo": DESIGN}


@dataclass(frozen=True, eq=False)
class Case:
    """A bulk table, a reference, and the answer.

    Attributes
    ----------
    truth
        Samples × the reference's cell types: shares of RNA.
    use
        Whether Ballast was designed on this pair of sources: `DESIGN`, `SET_ASIDE` or `OTHER`.
    groups
        In a case-control case, whether each sample has the first type raised by `SHIFT_FOLD`.
    """

    name: str
    bulk: Bulk
    reference: Reference
    truth: pd.DataFrame
    use: str = OTHER
    groups: pd.Series | None = None

    def first(self, samples: int) -> "Case":
        """Keep the first few samples."""
        kept = self.bulk.samples[:samples]
        groups = None if self.groups is None else self.groups[kept]
        return replace(self, bulk=self.bulk.on_samples(kept), truth=self.truth.loc[kept], groups=groups)


def study_cases(study: Study, *, samples: int = 24, seed: int = 0) -> list[Case]:
    """Build every case that a study can carry.

    These are its cohorts that have a truth and a reference of their own, and mixtures of ``samples`` each.
    A study without the public sources has its first three other atlases mixed and read with its main reference.
    """
    held = {*study.references, *study.cohorts}
    recipes = [recipe for recipe in _RECIPES if {recipe.source, recipe.reference} <= held]
    if not recipes and study.has("reference"):
        main = next(iter(study.references))
        others = [name for name in study.references_of("atlas") if name != main]
        recipes = [Recipe(name, main, _COHORT_USES.get(study.name, OTHER)) for name in others[:3]]
    cases = [case for recipe in recipes if (case := _mixed_case(study, recipe, samples, seed))]
    for cohort in (study, *study.cohorts_of("tissue").values()):
        if cohort.has("bulk", "reference", "truth"):
            names = study.common_labels(cohort.reference.cell_types, cohort.truth.columns)
            reference, truth = cohort.reference.relabel(names), pool(cohort.truth.dropna(), names)
            if len(truth) and set(truth.columns) == set(reference.cell_types):
                bulk, use = cohort.bulk.on_samples(truth.index), _COHORT_USES.get(cohort.name, OTHER)
                case = Case(f"{cohort.name} bulk", bulk, reference, truth[reference.cell_types], use)
                cases.append(case.first(samples))
    return sorted(cases, key=lambda case: (DESIGN, SET_ASIDE, OTHER).index(case.use))


def describe_cases(cases: list[Case]) -> pd.DataFrame:
    """Give one row per case."""
    rows = [(case.use, *case.truth.shape, "cells" if case.reference.has("cells") else "signature") for case in cases]
    return pd.DataFrame(
        rows, pd.Index([case.name for case in cases], name="Case"), ["Use", "Samples", "Types", "Reference"]
    )


def new_donor_case(reference: Reference, *, samples: int, seed: int | np.random.Generator = 0) -> Case:
    """Sum cells of half of the donors, to be read with the other half. No noise is simulated."""
    rng = np.random.default_rng(seed)
    source, rest = split_reference(reference, by="donor", seed=rng)
    mixed = wide_mixtures(source, samples=samples, seed=rng)
    return Case(f"{reference.name}, new donors", mixed.bulk, rest, mixed.rna)


def _mixed_case(study: Study, recipe: Recipe, samples: int, seed: int) -> Case | None:
    name = f"{recipe.source} from {recipe.reference}" + (f", {recipe.variant}" if recipe.variant else "")
    rng, reference = np.random.default_rng([seed, crc32(name.encode())]), study.references[recipe.reference]
    if recipe.source == recipe.reference:
        return replace(new_donor_case(reference, samples=samples, seed=rng), use=recipe.use)
    try:
        profiles, lengths = _read_profiles(study, recipe.source, reference)
    except NotApplicableError:
        return None
    names = study.common_labels(profiles.columns, reference.cell_types)
    profiles = profiles.rename(columns=names)
    reference = reference.relabel({old: names[old] for old in reference.cell_types if names[old] in profiles})
    if len(reference.cell_types) < 2:
        return None
    typical = pd.Series([_TYPICAL.get(label, 0.1) for label in reference.cell_types], reference.cell_types)
    means = random_shares(typical, samples=1, concentration=40, seed=rng).iloc[0] + 0.02
    count, concentration = 5 if recipe.variant == SMALL else samples, 1000 if recipe.variant == NARROW else 25
    truth, groups = random_shares(means, samples=count, concentration=concentration, seed=rng), None
    if recipe.variant == SHIFT:
        groups = pd.Series(np.arange(count) % 2 == 1, truth.index)
        truth.loc[groups, truth.columns[0]] *= SHIFT_FOLD
    mixed = mix_profiles(profiles[profiles.any(axis=1)], truth, noise=_GENE_NOISE, seed=rng).bulk
    loadings = rng.normal(0, _LIBRARY_FACTORS, (len(mixed.genes), len(_LIBRARY_FACTORS)))
    values = (mixed.values * np.exp(loadings @ rng.normal(size=(len(_LIBRARY_FACTORS), count)))).round()
    return Case(name, Bulk(values, "counts", name, gene_lengths=lengths), reference, shares(truth), recipe.use, groups)


def _read_profiles(study: Study, name: str, reader: Reference) -> tuple[pd.DataFrame, pd.Series | None]:
    """Give a source's profiles in reads, a column for each purified sample or cell type, and its gene lengths."""
    source: Bulk | Reference
    if name in study.cohorts_of("purified"):
        source = study.cohorts[name].bulk
        profiles = source.values.set_axis(study.cohorts[name].samples["cell_type"].astype(str), axis=1)
    else:
        source = study.references[name]
        source = source.relabel(study.common_labels(source.cell_types, reader.cell_types))
        profiles = source.profiles
    lengths = source.gene_lengths
    if source.units not in PER_LENGTH:
        return profiles, lengths
    if lengths is None:
        raise NotApplicableError(f"{name} is per gene length and gives no lengths, so reads cannot be drawn from it.")
    return profiles.mul(lengths.reindex(profiles.index).fillna(lengths.median()), axis=0), lengths
