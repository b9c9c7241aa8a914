"""Mixtures from a study's own references, for comparing one source with another."""

from collections.abc import Mapping

import pandas as pd

from deconbook.benchmark.mixtures import Mixtures, mix_profiles, random_mixtures, random_shares, wide_mixtures
from deconbook.core.errors import unknown
from deconbook.core.reference import Reference
from deconbook.io.units import PER_LENGTH
from deconbook.studies.roles import Study

# The Dirichlet parameter of each type: a share varies by about a fifth of its mean, or over its whole range.
_CONCENTRATIONS = {"narrow": 20.0, "wide": 1.0}
_PROFILE_NOISE = 0.3


def mixing_sources(study: Study) -> list[str]:
    """Name up to two atlases to mix, each of another material. Values per gene length cannot be drawn as reads."""
    chosen: dict[str, str] = {}
    for name, material in study.reference_facts.loc[study.references_of("atlas"), "material"].items():
        if len(chosen) < 2 and material not in chosen and study.references[name].units not in PER_LENGTH:
            chosen[material] = name
    return list(chosen.values())


def mix_reference(reference: Reference, spread: str, *, samples: int, seed: int = 0) -> Mixtures:
    """Mix a ``narrow`` or ``wide`` range of compositions: from cells if it has them, or else from noisy profiles."""
    if spread not in _CONCENTRATIONS:
        raise unknown("range of composition", spread, _CONCENTRATIONS)
    if reference.has("cells"):
        return (wide_mixtures if spread == "wide" else random_mixtures)(reference, samples=samples, seed=seed)
    even = pd.Series(1.0, reference.cell_types.sort_values())
    rna = random_shares(even, samples=samples, concentration=_CONCENTRATIONS[spread] * len(even), seed=seed)
    return mix_profiles(reference, rna, noise=_PROFILE_NOISE, seed=seed)


def describe_mixing(references: Mapping[str, Reference]) -> list[str]:
    """Say how `mix_reference` mixes each of these."""
    return [
        f"Mixtures of {name} are sums of its single cells."
        if reference.has("cells")
        else f"Mixtures of {name} are drawn from its mean profiles, with simulated noise, as it has no single cells."
        for name, reference in references.items()
    ]
