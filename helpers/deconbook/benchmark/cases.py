"""Cases with a known composition, built from a study: its bulk, and mixtures of one source read with another."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import mix_profiles, random_shares, split_reference, wide_mixtures
from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.estimate import shares
from deconbook.core.reference import Reference
from deconbook.io.genes import annotate
from deconbook.io.units import PER_LENGTH
from deconbook.studies.labels import pool_known
from deconbook.studies.roles import Cohort, Study

SMALL = "small"
NARROW = "narrow"
SHIFT = "shifted"

# Roughly cortex. Each case draws its own mean composition around this, and other types get a tenth.
_TYPICAL = {"Neuron": 0.55, "Excit": 0.38, "Inhib": 0.16, "Astro": 0.15, "Oligo": 0.15, "OligoOPC": 0.2}
# Standard deviations of natural-log factors. The first three act within a cell type, the others on a whole library.
_GENE_NOISE = 0.25
_PROGRAMMES = (0.2, 0.2)
_MARKER_LEVEL = 0.15
_LIBRARY_FACTORS = (0.15, 0.1)
_LENGTH_SLOPE = 0.1


class Recipe(NamedTuple):
    """Mixtures of ``source``, a purified cohort or a reference, to be read with ``reference``."""

    source: str
    reference: str
    variant: str = ""


_RECIPES = (
    Recipe("allen-mtg", "darmanis"),
    Recipe("allen-mtg", "velmeshev"),
    Recipe("darmanis", "allen-mtg"),
    Recipe("darmanis", "velmeshev"),
    Recipe("velmeshev", "darmanis"),
    Recipe("velmeshev-nuclei", "velmeshev-nuclei"),
    Recipe("zhang", "allen-mtg"),
    Recipe("zhang", "darmanis"),
    Recipe("berto", "darmanis"),
    Recipe("berto", "allen-mtg"),
    Recipe("darmanis", "sutton-lk"),
    Recipe("zhang", "sutton-ca"),
    Recipe("sutton-lk", "darmanis"),
    Recipe("velmeshev", "sutton-f5"),
    Recipe("sutton-lk", "sutton-ip", SMALL),
    Recipe("sutton-ca", "velmeshev", NARROW),
    Recipe("zhang", "sutton-lk", SHIFT),
)


@dataclass(frozen=True, eq=False)
class Case:
    """A bulk table, a reference, and the answer.

    Attributes
    ----------
    truth
        Samples × some or all of the reference's cell types, missing where nothing is known.
    simulated
        Whether the bulk was made by computer, even if from real profiles.
    truth_of
        What the truth is a share of: ``rna`` or ``cells``.
    donors
        Each sample's donor, where known. Intervals resample donors, or else samples.
    """

    name: str
    bulk: Bulk
    reference: Reference
    truth: pd.DataFrame
    simulated: bool = False
    truth_of: str = "rna"
    donors: pd.Series | None = None


def bulk_cases(study: Study) -> list[Case]:
    """Give a case, with all its samples, for the study and each cohort that has a reference and a truth."""
    cohorts = {**study.cohorts_of("tissue"), study.name: study}
    return [
        _bulk_case(study, cohort)
        for cohort in cohorts.values()
        if cohort.has("bulk", "reference") and (cohort.has("truth") or cohort.has("cell_truth"))
    ]


def mixture_cases(study: Study, *, samples: int = 24, seed: int = 0) -> list[Case]:
    """Mix ``samples`` for each pair of the public sources.

    A study without those has its first three other atlases mixed, to be read with its main reference.
    """
    held = {*study.references, *study.cohorts}
    recipes = [recipe for recipe in _RECIPES if {recipe.source, recipe.reference} <= held]
    if not recipes and study.references:
        main = next(iter(study.references))
        others = [name for name in study.references_of("atlas") if name != main]
        recipes = [Recipe(name, main) for name in others[:3]]
    return [_signed(case) for recipe in recipes if (case := _mixed_case(study, recipe, samples, seed))]


def new_donor_case(reference: Reference, *, samples: int, seed: int | np.random.Generator = 0) -> Case:
    """Sum cells of half of the donors, to be read with the other half. No noise is simulated."""
    rng = np.random.default_rng(seed)
    source, rest = split_reference(reference, by="donor", seed=rng)
    mixed = wide_mixtures(source, samples=samples, seed=rng)
    return Case("new_donors", mixed.bulk, rest, mixed.rna, simulated=True)


def describe_cases(cases: list[Case]) -> pd.DataFrame:
    """Give one row per case: its ``data``, ``samples``, scored ``types``, ``truth_of``, ``units`` and ``reference``."""
    rows = {
        case.name: {
            "data": "simulated" if case.simulated else "real",
            "samples": len(case.truth),
            "types": case.truth.shape[1],
            "truth_of": case.truth_of,
            "units": case.bulk.units,
            "reference": "cells" if case.reference.has("cells") else "signature",
        }
        for case in cases
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("case")


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)


def _bulk_case(study: Study, cohort: Cohort) -> Case:
    truth = cohort.truth if cohort.has("truth") else cohort.cell_truth
    reference = cohort.reference
    names = study.common_labels(reference.cell_types, truth.columns)
    if any(names[name] != name for name in reference.cell_types):
        reference = reference.relabel({name: names[name] for name in reference.cell_types})
    truth = pool_known(truth, names)
    if len(strangers := truth.columns.difference(reference.cell_types)):
        raise InputError(
            f"The truth of '{cohort.name}' has {listing(strangers)}, but {reference.name} has "
            f"{listing(reference.cell_types, 30)}. In the study file, see 'rename', 'columns' and 'labels'."
        )
    truth = truth.reindex(index=cohort.bulk.samples, columns=reference.cell_types.intersection(truth.columns))
    known_donors = cohort.has("samples.donor") and cohort.samples["donor"].notna().all()
    return Case(
        _file_name(cohort.name),
        cohort.bulk,
        reference,
        truth,
        simulated=study.simulated,
        truth_of="rna" if cohort.has("truth") else "cells",
        donors=cohort.samples["donor"] if known_donors else None,
    )


def _signed(case: Case) -> Case:
    """End the samples' names with a digest of the truth, so that estimates made on another draw cannot be scored."""
    digest = crc32(case.truth.round(6).to_numpy().tobytes())
    names = case.bulk.samples + f"_{digest % 16**4:04x}"
    bulk = replace(case.bulk, values=case.bulk.values.set_axis(names, axis=1))
    return replace(case, bulk=bulk, truth=case.truth.set_axis(names))


def _mixed_case(study: Study, recipe: Recipe, samples: int, seed: int) -> Case | None:
    name = _file_name(f"{recipe.source} from {recipe.reference} {recipe.variant}".strip())
    rng = np.random.default_rng([seed, crc32(name.encode())])
    reference = study.references[recipe.reference]
    if recipe.source == recipe.reference:
        return replace(new_donor_case(reference, samples=samples, seed=rng), name=f"{recipe.source}_new_donors")
    try:
        profiles, lengths = _read_profiles(study, recipe.source, reference)
    except NotApplicableError:
        return None
    names = study.common_labels(profiles.columns, reference.cell_types)
    profiles = profiles.rename(columns=names)
    shared = {old: names[old] for old in reference.cell_types if names[old] in profiles}
    if len(set(shared.values())) < 2:
        return None
    reference = reference.relabel(shared)
    truth = _composition(reference.cell_types, recipe.variant, samples, rng)
    profiles = profiles.loc[:, profiles.columns.isin(truth.columns)]
    people = _varied_profiles(profiles[profiles.any(axis=1)], len(truth), rng)
    counts = mix_profiles(people, truth, noise=_GENE_NOISE, seed=rng).bulk.values
    bulk = Bulk(_with_library_effects(counts, rng), "counts", name, gene_lengths=lengths)
    return Case(name, bulk, reference, truth, simulated=True)


def _composition(cell_types: pd.Index, variant: str, samples: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw the true shares. In a shifted case, every other sample has half as much again of the first type."""
    typical = pd.Series([_TYPICAL.get(label, 0.1) for label in cell_types], cell_types)
    means = random_shares(typical, samples=1, concentration=40, seed=rng).iloc[0] + 0.02
    concentration = 1000 if variant == NARROW else 25
    truth = random_shares(means, samples=5 if variant == SMALL else samples, concentration=concentration, seed=rng)
    if variant != SHIFT:
        return truth
    truth.iloc[1::2, 0] *= 1.5
    return shares(truth)


def _varied_profiles(profiles: pd.DataFrame, people: int, rng: np.random.Generator) -> pd.DataFrame:
    """Give each cell type a column per person: its gene programmes vary, and its markers rise and fall together."""
    means = (profiles / profiles.sum()).T.groupby(level=0).mean().T
    varied = {}
    for cell_type in means:
        is_marker = means[cell_type] > 2 * means.drop(columns=cell_type).max(axis=1)
        programmes = rng.normal(0, _PROGRAMMES, (len(means), len(_PROGRAMMES)))
        loadings = np.column_stack([programmes, _MARKER_LEVEL * is_marker])
        factors = np.exp(loadings @ rng.normal(size=(loadings.shape[1], people)))
        replicates = rng.choice(np.flatnonzero(profiles.columns == cell_type), people)
        varied[cell_type] = profiles.iloc[:, replicates] * factors
    return pd.concat(varied.values(), axis=1)


def _with_library_effects(counts: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Add what library preparation does to all types alike: two random factors, and a slope on gene length."""
    log_spans = np.log(annotate(counts.index)["span"])
    length_loadings = _LENGTH_SLOPE * (log_spans - log_spans.mean()).fillna(0)
    random_loadings = rng.normal(0, _LIBRARY_FACTORS, (len(counts), len(_LIBRARY_FACTORS)))
    loadings = np.column_stack([random_loadings, length_loadings])
    return (counts * np.exp(loadings @ rng.normal(size=(loadings.shape[1], counts.shape[1])))).round()


def _read_profiles(study: Study, name: str, reader: Reference) -> tuple[pd.DataFrame, pd.Series | None]:
    """Give a source's profiles in reads, a column for each purified sample or cell type, and its gene lengths."""
    source: Bulk | Reference
    if name in study.cohorts_of("purified"):
        source = study.cohorts[name].bulk
        profiles = source.values.set_axis(study.cohorts[name].samples["cell_type"].astype(str), axis=1)
    else:
        source = study.references[name]
        names = study.common_labels(source.cell_types, reader.cell_types)
        source = source.relabel({old: names[old] for old in source.cell_types})
        profiles = source.profiles
    lengths = source.gene_lengths
    if source.units not in PER_LENGTH:
        return profiles, lengths
    if lengths is None:
        raise NotApplicableError(f"{name} is per gene length and gives no lengths, so reads cannot be drawn from it.")
    return profiles.mul(lengths.reindex(profiles.index).fillna(lengths.median()), axis=0), lengths
