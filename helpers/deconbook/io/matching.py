"""Put a bulk table and a reference on common gene ids and common units."""

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing
from deconbook.core.reference import Reference
from deconbook.io.translation import find_targets
from dataclasses import replace


def translate_genes(genes: pd.Index, targets: pd.Index) -> pd.Index:
    """Give each gene its id among the targets; a gene with no match keeps its own."""
    found = find_targets(genes, targets)
    return pd.Index([new or old for old, new in zip(genes.tolist(), found, strict=True)], name=genes.name)


def match_inputs(bulk: Bulk, reference: Reference) -> tuple[Bulk, Reference]:
    """Rename the bulk's genes to the reference's ids. No gene is dropped, and a second call changes nothing."""
    genes = translate_genes(bulk.genes, reference.genes)
    if not genes.isin(reference.genes).any():
        raise InputError(f"No genes are shared: {listing(bulk.genes, 3)} against {listing(reference.genes, 3)}.")
    if not genes.equals(bulk.genes):
        bulk = replace(bulk, values=bulk.values.groupby(genes, sort=False).sum())
    return bulk, reference
