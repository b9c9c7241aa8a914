"""Read counts grow with a gene's length, and RPKM and TPM do not: put a bulk table and a reference on one footing."""

from dataclasses import replace

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.reference import Reference
from deconbook.io.units import TITLES

PER_LENGTH = ("tpm", "rpkm")


def reconcile_lengths(bulk: Bulk, reference: Reference) -> tuple[Bulk, Reference]:
    """Rescale one side where only one is per gene length. Both must already use the same gene ids.

    A signature is rescaled, so that the bulk stays as it was counted. Against single cells the bulk is.
    UMI counts have no length bias, and a signature in CPM may be made of them, so neither is ever rescaled.
    """
    if bulk.units in ("counts", "cpm") and reference.units in PER_LENGTH:
        to_reference = -1
    elif bulk.units in PER_LENGTH and reference.units == "counts":
        to_reference = 1
    else:
        return bulk, reference
    mismatch = f"{bulk.name} is in {TITLES[bulk.units]} and {reference.name} in {TITLES[reference.units]}"
    lengths = _lengths(bulk, reference)
    if lengths is None:
        note = (
            f"{mismatch}, and neither gives gene lengths. Only one is corrected for length, which biases the "
            "estimates: give both in the same units, or add a Length column to the bulk."
        )
        return (bulk if note in bulk.notes else replace(bulk, notes=(*bulk.notes, note))), reference
    if isinstance(reference.content, pd.DataFrame):
        units = "cpm" if to_reference < 0 else "tpm"
        note = f"{mismatch}, so the signature was turned into {TITLES[units]} by gene length."
        signature = _rescaled(reference.content, lengths**-to_reference)
        reference = replace(reference, content=signature, units=units)
    else:
        units = "tpm" if to_reference < 0 else "cpm"
        note = f"{mismatch}, so the bulk was turned into {TITLES[units]} by gene length."
        bulk = replace(bulk, values=_rescaled(bulk.values, lengths**to_reference), units=units)
    unknown = (bulk.genes.isin(reference.genes) & ~bulk.genes.isin(lengths.index)).sum()
    note += f" {unknown:,} shared genes of unknown length were given the median." if unknown else ""
    return (bulk if note in bulk.notes else replace(bulk, notes=(*bulk.notes, note))), reference


def _lengths(bulk: Bulk, reference: Reference) -> pd.Series | None:
    """Give the lengths that either side has, if they cover most of the shared genes."""
    known = [lengths for lengths in (bulk.gene_lengths, reference.gene_lengths) if lengths is not None]
    if not known:
        return None
    lengths = known[0].combine_first(known[-1])
    lengths = lengths[lengths > 0].astype(float)
    shared = bulk.genes[bulk.genes.isin(reference.genes)]
    return lengths if shared.isin(lengths.index).mean() >= 0.5 else None


def _rescaled(table: pd.DataFrame, factors: pd.Series) -> pd.DataFrame:
    values = table.to_numpy() * factors.reindex(table.index, fill_value=factors.median()).to_numpy()[:, None]
    values *= 1e6 / values.sum(axis=0)
    return pd.DataFrame(values, table.index, table.columns, copy=False)
