"""Read a reference: single cells, their stored summary, or a signature."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deconbook.core.cells import Cells
from deconbook.core.errors import InputError
from deconbook.core.reference import Reference
from deconbook.io.disk_sources import Unlogged
from deconbook.io.experiment import Assay, choose_assay
from deconbook.io.expression import checked_table
from deconbook.io.formats import open_experiment, source_name
from deconbook.io.gene_rows import gene_rows
from deconbook.io.labels import cell_labels, names_in, read_label_table
from deconbook.io.limits import check_size, existing
from deconbook.io.units import (
    LOGS,
    REFERENCE_UNIT_WORDS,
    TITLES,
    cell_units,
    check_logged,
    log_error,
    look_logged,
    unit_word,
)

if TYPE_CHECKING:
    from anndata import AnnData

_OPTION = "--reference-units"
_MOST_LIKELY_TYPES = 100


def read_reference(
    source: "str | Path | pd.DataFrame | AnnData | Reference",
    *,
    cell_type: str | None = None,
    donor: str | None = None,
    labels: str | Path | pd.DataFrame | pd.Series | None = None,
    layer: str | None = None,
    units: str | None = None,
) -> Reference:
    """Read and check a reference. Counts in h5ad, zarr or HDF5 files stay on disk, and are streamed when needed.

    Parameters
    ----------
    source
        Single cells (h5ad, zarr, AnnData, 10x h5, MatrixMarket, SingleCellExperiment, Seurat, or a table with
        ``labels``), a summary (``.npz``), or a signature: a table of genes × cell types.
    cell_type, donor
        The columns with each cell's type and donor. By default they are found by name, where that is clear.
        ``donor="none"`` takes all cells as one donor.
    labels
        A table with a row per cell: its name, its type and, if known, its donor.
    layer
        The matrix to take: ``X``, ``raw.X``, or the name of a layer or assay. By default, the raw counts.
    units
        As in `read_bulk`, or ``umi``. By default single cells are told to be UMI or read counts from their values.
        A signature is ``umi``, mean molecules per cell, only if declared.

    Returns
    -------
    The reference, without cells that lack a label, and with repeated genes summed. Its ``notes`` say what was chosen.
    """
    units = unit_word(units, REFERENCE_UNIT_WORDS)
    name = source_name(source, "the reference")
    options = {"cell_type": cell_type, "donor": donor, "labels": labels, "layer": layer, "units": units}
    if isinstance(source, Reference):
        return _without_use_for(source, options)
    if name.lower().endswith(".npz") and isinstance(source, str | Path):
        from deconbook.io.summary_file import read_summary

        return _without_use_for(read_summary(existing(source)), options)
    table = None if labels is None else read_label_table(labels)
    experiment = open_experiment(source, name, () if table is None else names_in(table))
    assay, notes = choose_assay(experiment, name, layer, units)
    if assay.is_table and table is None and cell_type not in assay.observations:
        reference = _without_use_for(_signature(assay, name, units), {"cell_type": cell_type, "donor": donor})
    else:
        reference = _single_cells(assay, name, units, table, cell_type, donor)
    return replace(reference, notes=(*notes, *reference.notes))


def _without_use_for(reference: Reference, options: dict[str, object]) -> Reference:
    if given := [option for option, value in options.items() if value is not None]:
        note = f"{reference.name} already has its cell types, so {' and '.join(given)} had no effect."
        return replace(reference, notes=(*reference.notes, note))
    return reference


def _signature(assay: Assay, name: str, units: str | None) -> Reference:
    columns = len(assay.observations)
    if columns > _MOST_LIKELY_TYPES and 2 * np.count_nonzero(assay.values) < assay.values.size:
        raise InputError(
            f"{name} has {columns:,} columns that are mostly zero, so they look like cells, not cell types. "
            "Give a table of cells and their types with --labels (labels= in Python)."
        )
    table = checked_table(assay, name, units, column="cell type", option=_OPTION)
    _check_types(table.values.columns, name)
    signature = Reference.from_signature(table.values, units=table.units, name=name)
    return replace(signature, notes=table.notes, gene_lengths=table.genes.lengths, other_ids=table.genes.other_ids)


def _single_cells(
    assay: Assay, name: str, units: str | None, table: pd.DataFrame | None, cell_type: str | None, donor: str | None
) -> Reference:
    check_size(name, "cells", len(assay.observations))
    if assay.values.shape != (len(assay.observations), len(assay.genes)):
        raise InputError(f"{name} is damaged: its matrix does not fit its lists of cells and genes.")
    labels, kept, notes = cell_labels(assay.observations, table, name, cell_type=cell_type, donor=donor)
    _check_types(labels["cell_type"].unique(), name)
    genes = gene_rows(assay.genes, name)
    _check_values(assay.sample, name, units)
    cells, reason = Cells.of(assay.values), "as declared"
    if units is None:
        units, reason = cell_units(assay.sample)
    elif units in LOGS:
        cells, units, reason = Cells.of(Unlogged(cells.source, units)), "linear", f"after undoing {units}"
    cells = cells.on_cells(kept).on_genes(genes.targets >= 0).merge_genes(genes.targets[genes.targets >= 0])
    notes += [
        *genes.notes,
        f"{name} holds {len(genes.ids):,} genes × {len(labels):,} cells in {TITLES[units]} ({reason}).",
    ]
    return Reference(genes.ids, cells, labels, units, name, tuple(notes), genes.lengths, genes.other_ids)


def _check_types(cell_types: Sequence[str], name: str) -> None:
    if len(cell_types) < 2:
        raise InputError(f"{name} has one cell type, '{cell_types[0]}'. A reference needs at least two.")


def _check_values(sample: np.ndarray, name: str, units: str | None) -> None:
    if not len(sample):
        raise InputError(f"{name} is empty: its values are zero.")
    low, high = sample.min(), sample.max()
    if low < 0:
        raise InputError(f"{name} has negative values, as scaled data does. Single cells must be raw counts.")
    if units in LOGS:
        if not LOGS[units][1]:
            raise InputError(f"Single cells hold zeros, so they cannot be {units}. Did you mean log1p or log2p1?")
        check_logged(name, units, low, high)
    elif units not in ("linear", "umi") and look_logged(sample):
        raise log_error(name, _OPTION, low, high)
