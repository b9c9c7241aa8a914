"""Read the bulk expression of a cohort."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.io.experiment import Assay, choose_assay
from deconbook.io.expression import checked_table
from deconbook.io.formats import open_experiment, source_name
from deconbook.io.units import BULK_UNIT_WORDS, unit_word

if TYPE_CHECKING:
    from anndata import AnnData


def read_bulk(
    source: "str | Path | pd.DataFrame | AnnData | Bulk", *, units: str | None = None, layer: str | None = None
) -> Bulk:
    """Read and check a table of bulk expression.

    Parameters
    ----------
    source
        A text table or xlsx file with genes in rows or columns, an h5ad file, an R file, a DataFrame or an AnnData.
    units
        ``counts``, ``cpm``, ``tpm``, ``rpkm``, ``fpkm`` or ``linear``; or the logarithm to undo: ``log2``, ``ln``,
        ``log10``, or, of x + 1, ``log2p1``, ``log1p``, ``log10p1``. By default they are told from the values,
        and values that look like logarithms are refused.
    layer
        The matrix to take from a file that holds several. By default, the counts.

    Returns
    -------
    The table as genes × samples, with repeated genes summed. Its ``notes`` say what was found and changed.
    """
    units = unit_word(units, BULK_UNIT_WORDS)
    if isinstance(source, Bulk):
        if units in (None, source.units):
            return source
        again = bulk_of(table_assay(source.values), source.name, units)
        return replace(source, values=again.values, units=again.units, notes=source.notes + again.notes)
    name = source_name(source, Bulk.name)
    assay, notes = choose_assay(open_experiment(source, name), name, layer, units)
    bulk = bulk_of(assay, name, units)
    return replace(bulk, notes=(*notes, *bulk.notes))


def table_assay(values: pd.DataFrame) -> Assay:
    """Take a table that is known to be genes × samples."""
    return Assay(values.to_numpy().T, pd.DataFrame(index=values.index), pd.DataFrame(index=values.columns))


def bulk_of(assay: Assay, name: str, units: str | None) -> Bulk:
    """Check an assay as bulk expression."""
    table = checked_table(assay, name, units, column="sample", option="--units")
    return Bulk(table.values, table.units, name, table.notes, table.genes.lengths, table.genes.other_ids)
