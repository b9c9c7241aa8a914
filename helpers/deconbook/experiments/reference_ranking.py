"""Which reference suits a bulk table: rank them by goodness of fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import pandas as pd

from deconbook.benchmark.grid import SUTTON_SETS, run_grid
from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.io.matching import match_inputs, reconcile_lengths, translate_genes
from deconbook.methods.apply import deconvolve
from deconbook.methods.registry import get_method
from deconbook.stats.goodness import fit_between_samples, goodness_of_fits
from deconbook.studies.roles import Cohort

BETWEEN, SHARED, OWN = "r between samples", "r on shared genes", "r on own genes"
_FEWEST_GENES = 100
_FEWEST_SAMPLES = 5


@dataclass(frozen=True, eq=False)
class Ranking:
    """What `rank_references` found.

    Attributes
    ----------
    fits
        Samples × references: the measure that they are ranked by, with the best median first.
    measure
        Its column in ``table``.
    table
        One row per reference, best first. The first three columns are medians over the samples:
        ``r between samples`` is `fit_between_samples`, and ``r on shared genes`` and ``r on own genes`` are
        `goodness_of_fit`. The last of these is the paper's, and rises for a reference that keeps unexpressed genes.
        ``types`` is given because more of them help any fit.
    genes
        The genes that all references share with the bulk.
    skipped
        Why each of the other references could not be used.
    estimates
        The estimate with each reference.
    """

    fits: pd.DataFrame
    measure: str
    table: pd.DataFrame
    genes: pd.Index
    skipped: dict[str, str]
    estimates: dict[str, Estimate]


def as_signature_for(bulk: Bulk, reference: Reference) -> Reference:
    """Reduce a reference to its signature on the bulk's genes and ids, which makes later matching quick."""
    ids = translate_genes(reference.genes, bulk.genes, bulk.other_ids)
    table = reference.signature().groupby(ids, sort=False).sum()
    units, lengths = "cpm" if reference.units == "umi" else reference.units, reference.gene_lengths
    signature = Reference.from_signature(table[table.index.isin(bulk.genes)], units=units, name=reference.name)
    if lengths is None:
        return signature
    return replace(signature, gene_lengths=lengths.reindex(reference.genes).groupby(ids).max().dropna())


def common_genes(references: Mapping[str, Reference]) -> pd.Index:
    """Give the genes that all these references have, under the same ids."""
    if not references:
        raise NotApplicableError("There are no references to compare.")
    genes = reduce(pd.Index.intersection, (reference.genes for reference in references.values()))
    if len(genes) < _FEWEST_GENES:
        narrowest = min(references, key=lambda name: len(references[name].genes))
        raise NotApplicableError(f"The references share only {len(genes)} genes; '{narrowest}' has the fewest.")
    return genes


def _fit(bulk: Bulk, signature: pd.DataFrame, estimate: Estimate) -> pd.Series:
    return goodness_of_fits(bulk.values, signature, {"": estimate.values}, measures=["r"], per_million=True)[""]["r"]


def rank_references(bulk: Bulk, references: Mapping[str, Reference], *, method: str = "dtangle") -> Ranking:
    """Deconvolve with each reference, and rank them by how well they rebuild the bulk (Sutton et al. 2022).

    Each is deconvolved on its own genes, but judged on the genes that all have, since fit depends on the genes.
    The paper's measure mostly shows whether two libraries were made alike, and can prefer the wrong species or tissue.
    So a cohort of five samples or more is ranked by `fit_between_samples`, and only a smaller one by that measure.
    Neither shows that the proportions are right.
    """
    if not get_method(method).names_types:
        raise InputError(f"A ranking needs proportions of each reference's types, and {method} gives none.")
    grid = run_grid(bulk, references, [method], SUTTON_SETS)
    skipped = {run.reference: reason for run, reason in grid.reasons.items()}
    estimates = grid.by("reference")
    if not estimates:
        raise NotApplicableError(f"No reference could be used. {' '.join(list(skipped.values())[:1])}".strip())
    # Against cells, matching would rescale the bulk, and each reference would be judged on other values.
    signatures = {name: reconcile_lengths(bulk, as_signature_for(bulk, references[name]))[1] for name in estimates}
    genes = common_genes(signatures)
    found = {}
    for name, estimate in estimates.items():
        shared = signatures[name].signature(genes)
        found[BETWEEN, name] = fit_between_samples(bulk.values, shared, estimate.values)
        found[SHARED, name] = _fit(bulk, shared, estimate)
        found[OWN, name] = _fit(bulk, signatures[name].profiles, estimate)
    fits, measure = pd.DataFrame(found), BETWEEN if len(bulk.samples) >= _FEWEST_SAMPLES else SHARED
    table = fits.median().unstack(0)[[BETWEEN, SHARED, OWN]].sort_values(measure, ascending=False, kind="stable")
    table[BETWEEN] = table[BETWEEN] if measure == BETWEEN else float("nan")
    table["types"] = [len(signatures[name].cell_types) for name in table.index]
    return Ranking(fits[measure][table.index], measure, table.rename_axis("reference"), genes, skipped, estimates)


def fit_by_region(cohort: Cohort, reference: Reference, *, method: str = "dtangle") -> dict[str, pd.Series]:
    """Give the samples' goodness of fit under one reference for each region of a cohort, the best median first."""
    bulk, reference = match_inputs(cohort.bulk, reference)
    fits = _fit(
        bulk, reference.signature(), deconvolve(bulk, reference, method=method, markers=SUTTON_SETS.get(method))
    )
    regions = fits.groupby(cohort.samples["region"], observed=True)
    return {str(name): regions.get_group(name) for name in regions.median().sort_values(ascending=False).index}
