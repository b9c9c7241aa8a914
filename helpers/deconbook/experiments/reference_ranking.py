"""Which reference suits a bulk table: rank them by goodness of fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.experiments.grid import run_grid
from deconbook.io.lengths import reconcile_lengths
from deconbook.io.matching import translate_genes
from deconbook.methods.registry import get_method
from deconbook.stats.goodness import goodness_of_fits
from deconbook.studies.roles import Cohort

_FEWEST_GENES = 100


@dataclass(frozen=True, eq=False)
class Ranking:
    """What `rank_references` found.

    Attributes
    ----------
    fits
        Samples × references: the goodness of fit ``r``, with the best median first.
    own_genes
        Each reference's median fit on all the genes that it shares with the bulk, which is what the paper reports.
        A reference that keeps unexpressed genes scores higher for that alone.
    types
        The number of cell types in each reference. More types can only help the fit.
    genes
        The genes that every fit was measured on.
    skipped
        Why each of the other references could not be used.
    """

    fits: pd.DataFrame
    own_genes: pd.Series
    types: pd.Series
    genes: pd.Index
    skipped: dict[str, str]

    @property
    def table(self) -> pd.DataFrame:
        """One row per reference, best first."""
        won = self.fits.eq(self.fits.max(axis=1), axis=0).sum()
        columns = {"median r": self.fits.median(), "samples won": won, "r on own genes": self.own_genes}
        return pd.DataFrame(columns).assign(types=self.types).rename_axis("reference")


def as_signature_for(bulk: Bulk, reference: Reference) -> Reference:
    """Reduce a reference to its signature on the bulk's genes and under the bulk's ids, so that later matching is quick."""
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
    A good fit shows that a reference resembles the bulk, in its library chemistry as much as in its biology.
    It does not show that the proportions are right, so rank only references of the right species and tissue.
    """
    if not get_method(method).names_types:
        raise InputError(f"A ranking needs proportions of each reference's types, and {method} gives none.")
    grid = run_grid(bulk, references, [method])
    skipped = {run.reference: reason for run, reason in grid.reasons.items()}
    estimates = grid.by("reference")
    if not estimates:
        raise NotApplicableError(f"No reference could be used. {' '.join(list(skipped.values())[:1])}".strip())
    # Against cells, matching would rescale the bulk, and each reference would be judged on other values.
    signatures = {name: reconcile_lengths(bulk, as_signature_for(bulk, references[name]))[1] for name in estimates}
    genes = common_genes(signatures)
    fits = pd.DataFrame({name: _fit(bulk, signatures[name].signature(genes), e) for name, e in estimates.items()})
    order = fits.median().round(9).sort_values(ascending=False, kind="stable").index
    own = {name: _fit(bulk, signatures[name].profiles, estimates[name]).median() for name in order}
    types = {name: len(signatures[name].cell_types) for name in order}
    return Ranking(fits[order], pd.Series(own), pd.Series(types), genes, skipped)


def fit_by_region(cohort: Cohort, reference: Reference, *, method: str = "dtangle") -> dict[str, pd.Series]:
    """Give the samples' goodness of fit under one reference for each region of a cohort, the best median first."""
    fits = rank_references(cohort.bulk, {"": reference}, method=method).fits[""]
    regions = fits.groupby(cohort.samples["region"], observed=True)
    return {str(name): regions.get_group(name) for name in regions.median().sort_values(ascending=False).index}
