"""Which genes of a bulk table are expressed."""

from dataclasses import replace

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import NotApplicableError


def as_rates(bulk: Bulk) -> Bulk:
    """Take sequencing depth out: counts become RPKM if every gene has a length, or else CPM. Rates stay as they are."""
    if bulk.units not in ("counts", "linear"):
        return bulk
    if bulk.units == "counts" and bulk.gene_lengths is not None:
        lengths = bulk.gene_lengths.reindex(bulk.genes)
        if (lengths > 0).all():
            return replace(bulk, values=bulk.cpm().div(lengths / 1000, axis=0), units="rpkm")
    return replace(bulk, values=bulk.cpm(), units="cpm")


def expressed_genes(bulk: Bulk, *, lowest_mean: float = 0.1) -> pd.Index:
    """Give the genes whose mean over samples, in the units of `as_rates`, is above ``lowest_mean``."""
    rates = as_rates(bulk)
    genes = bulk.genes[rates.values.mean(axis=1) > lowest_mean]
    if genes.empty:
        raise NotApplicableError(f"No gene of {bulk.name} has a mean above {lowest_mean} {rates.units.upper()}.")
    return genes
