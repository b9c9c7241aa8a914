"""Put the simulated data into its roles."""

from functools import partial

import pandas as pd

from deconbook.studies.demo import benchmark, cohorts
from deconbook.studies.demo.benchmark import CAPTURE, CORTEX
from deconbook.studies.demo.cohorts import Simulated, outside_cells, roles_of
from deconbook.studies.derived import nuclei_proportions, summed_by_block
from deconbook.studies.imaging import measured_cell_sizes
from deconbook.studies.roles import Cohort, Lazy, ReferenceEntry, Study

DESCRIPTION = "It follows the design of the DLPFC benchmark, and its truth is known."
_NEURONS_POOLED = {name: name for name in CORTEX.types.index} | {"Excit": "Neuron", "Inhib": "Neuron"}


def demo_study() -> Study:
    """Give the simulated study. Each role is generated on first use, the same every time."""
    sequenced = Lazy(_sequenced)
    nuclei = Lazy(benchmark.paired_nuclei)
    purified = Lazy(cohorts.purified)
    roles = roles_of(sequenced.then(lambda made: made.without(benchmark.FAILING))) | {
        "reference": nuclei,
        "pseudobulk": nuclei.then(summed_by_block),
        "measured": nuclei.then(benchmark.imaging),
        "nuclei_proportions": nuclei.then(nuclei_proportions),
        "cell_sizes": Lazy(measured_cell_sizes),
        "gene_sets": Lazy(benchmark.gene_sets),
        "markers": Lazy(benchmark.known_markers),
        "genes": Lazy(_genes),
    }
    return Study(
        "demo",
        roles,
        DESCRIPTION,
        source="paired",
        simulated=True,
        reference_entries=_references(nuclei, purified),
        cohorts={cohort.name: cohort for cohort in _cohorts(sequenced, purified)},
        labels=CORTEX.broader,
    )


def _sequenced() -> Simulated:
    table = benchmark.libraries()
    return Simulated(benchmark.library_counts(table), table, benchmark.library_cells(table))


def _genes() -> pd.DataFrame:
    table = CORTEX.genes[["biotype"]]
    return table.assign(symbol=table.index).reindex(columns=["symbol", "biotype", "chromosome"])


def _cohorts(sequenced: Lazy[Simulated], purified: Lazy[Simulated]) -> list[Cohort]:
    regions = Lazy(cohorts.regions)
    second = Lazy(cohorts.second_tissue)
    nuclei = second.then(cohorts.second_tissue_nuclei)
    regional = roles_of(regions) | {"stains": regions.then(cohorts.stains)}
    case_control = roles_of(Lazy(cohorts.case_control)) | {"changed_genes": Lazy(cohorts.changed_genes)}
    tissue = roles_of(second, cohorts.SECOND_TISSUE) | {"reference": nuclei, "pseudobulk": nuclei.then(summed_by_block)}
    return [
        Cohort(
            "sequenced", roles_of(sequenced), "113 simulated libraries, three of them failing", "before_qc", "paired"
        ),
        Cohort("regions", regional, "130 simulated samples of 13 regions", "regions", "regions"),
        Cohort("case-control", case_control, "43 simulated cases and 63 controls", "case_control", "case-control"),
        Cohort("purified", roles_of(purified), "28 simulated purified samples", "purified", "purified"),
        Cohort("second-tissue", tissue, "16 samples of a second simulated tissue", "tissue", "second-tissue"),
    ]


def _references(nuclei: Lazy, purified: Lazy[Simulated]) -> dict[str, ReferenceEntry]:
    rich_in_oligo = CAPTURE * pd.Series({"Oligo": 4.0, "Excit": 0.5}).reindex(CAPTURE.index, fill_value=1.0)
    few = Lazy(partial(outside_cells, "few-donors", 3, 1500, weights=rich_in_oligo))
    many = Lazy(partial(outside_cells, "many-donors", 52, 4160, weights=CAPTURE))
    whole = Lazy(lambda: outside_cells("whole-cells", 6, 600, nuclei=False).relabel(_NEURONS_POOLED))
    species = Lazy(partial(CORTEX.signature, "other-species", 0.9))
    region = Lazy(partial(CORTEX.signature, "other-region", 0.5))
    cultured = Lazy(lambda: CORTEX.signature("cultured", 1.3).relabel(_NEURONS_POOLED).on_types(["Astro", "Neuron"]))
    averaged = purified.then(cohorts.purified_signature)
    rows = {
        "paired": (nuclei, "atlas", "nuclei", "nuclei of the same blocks as the bulk"),
        "few-donors": (few, "atlas", "nuclei", "nuclei of 3 other donors, rich in Oligo"),
        "many-donors": (many, "many_donors", "nuclei", "nuclei of 52 other donors"),
        "whole-cells": (whole, "atlas", "cells", "whole cells of 6 other donors"),
        "purified": (averaged, "atlas", "purified", "purified samples, averaged"),
        "other-species": (species, "atlas", "purified", "signature of another species"),
        "other-region": (region, "atlas", "purified", "signature of another region"),
        "cultured": (cultured, "partial", "cultured", "signature of cultured cells"),
        "subtypes": (nuclei.then(cohorts.by_subtype), "subtypes", "nuclei", "paired nuclei, labelled by subtype"),
    }
    return {
        name: ReferenceEntry(
            data,
            kind,
            source="paired" if name == "subtypes" else name,
            species="other" if name == "other-species" else "human",
            material=material,
            platform="UMI" if material == "nuclei" else "reads",
            region="other" if name == "other-region" else "cortex",
            description=f"Simulated {description}",
        )
        for name, (data, kind, material, description) in rows.items()
    }
