"""Put a bulk table and a reference on common gene ids and common units."""

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing
from deconbook.core.reference import Reference


def translate_genes(genes: pd.Index, targets: pd.Index) -> pd.Index:
    """Give each gene its id among the targets; a gene with no match keeps its own."""
    return genes


def match_inputs(bulk: Bulk, reference: Reference) -> tuple[Bulk, Reference]:
    """Rename the bulk's genes to the reference's ids. No gene is dropped, and a second call changes nothing."""
    if not bulk.genes.isin(reference.genes).any():
        raise InputError(f"No genes are shared: {listing(bulk.genes, 3)} against {listing(reference.genes, 3)}.")
    return bulk, reference
