"""Read a reference: single cells, their stored summary, or a signature."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deconbook.core.cells import Cells
from deconbook.core.errors import InputError, listing
from deconbook.core.reference import REFERENCE_UNITS, Reference
from deconbook.io.annotation import named_samples
from deconbook.io.assays import Assay, choose_assay
from deconbook.io.bulk import checked_table
from deconbook.io.disk_sources import Unlogged
from deconbook.io.formats import open_experiment, source_name
from deconbook.io.gene_rows import gene_rows
from deconbook.io.labels import Where, cell_labels, names_in, read_label_table
from deconbook.io.limits import check_size, existing
from deconbook.io.summary_file import read_summary
from deconbook.io.text import as_text
from deconbook.io.units import (
    LOGS,
    TITLES,
    are_whole,
    cell_units,
    check_logged,
    log_error,
    look_logged,
    split_units,
    unit_word,
)

if TYPE_CHECKING:
    from anndata import AnnData

type ReferenceLike = Reference | AnnData | pd.DataFrame | str | Path

_OPTION = "--reference-units"
# What R and readr add to a name that repeats.
_REPEAT = re.compile(r"\.(\.\.)?\d+$")


class UnusedOptionError(InputError):
    """An option was given that has no effect on this reference."""


def read_reference(
    source: ReferenceLike,
    *,
    cell_type: str | None = None,
    donor: str | None = None,
    labels: str | Path | pd.DataFrame | pd.Series | None = None,
    layer: str | None = None,
    units: str | None = None,
    where: Where | None = None,
) -> Reference:
    """Read and check a reference that is not built in. `deconbook.read_reference` describes the parameters."""
    units = unit_word(units, REFERENCE_UNITS)
    name = source_name(source, "the reference")
    if name.lower().endswith(".npz"):
        source = read_summary(existing(source))  # type: ignore[arg-type]
    for_cells = {"--cell-type": cell_type, "--donor": donor, "--where": where or None}
    if isinstance(source, Reference):
        given = {"--labels": labels, "--layer": layer, _OPTION: None if units == source.units else units}
        _refuse_unused(for_cells | given, f"{source.name} already has its cell types and units")
        return source
    table = None if labels is None else read_label_table(labels)
    experiment = open_experiment(source, name, () if table is None else names_in(table))
    layer, assay = choose_assay(experiment, name, layer, units, "--layer")
    assay = named_samples(assay, name, units)
    if assay.is_table and table is None and cell_type not in assay.observations:
        typed = _typed_by_name(assay, name)
        if typed is None:
            _refuse_unused(for_cells, f"{name} is a table of genes × cell types, with no columns that describe cells")
            return _signature(assay, name, units)
        assay = typed
    check_size(name, "cells", len(assay.observations))
    if assay.values.shape != (len(assay.observations), len(assay.genes)):
        raise InputError(f"{name} is damaged: its matrix does not fit its lists of cells and genes.")
    _check_values(assay.sample, name, units, layer)
    labelled = cell_labels(assay.observations, table, name, cell_type=cell_type, donor=donor, where=where)
    return _single_cells(assay, name, units, *labelled)


def _refuse_unused(options: Mapping[str, object], reason: str) -> None:
    if given := [option for option, value in options.items() if value is not None]:
        raise UnusedOptionError(f"{reason}, so {' and '.join(given)} would have no effect.")


def _typed_by_name(assay: Assay, name: str) -> Assay | None:
    """Make single cells of a table that names each by its type, as CIBERSORTx asks. Give None for any other."""
    names = as_text(assay.observations.index)
    known = set(names)
    stems = [_REPEAT.sub("", column) for column in names]
    types = [stem if stem in known or "..." in column else column for stem, column in zip(stems, names, strict=True)]
    if 2 * len(set(types)) > len(types):
        return None
    cells = pd.DataFrame({"cell_type": types}, [f"cell {number}" for number in range(1, len(types) + 1)])
    note = f"The names in {name} repeat, so each was taken as a cell's type."
    return replace(assay, observations=cells, notes=(*assay.notes, note))


def _signature(assay: Assay, name: str, units: str | None) -> Reference:
    columns = len(assay.observations)
    zeros = 1 - np.count_nonzero(assay.values) / assay.values.size
    # Counts of cells are mostly zero. So are the means of fine clusters, which may be declared.
    like_cells = (columns > 100 and zeros > 0.5) or (columns > 30 and zeros > 0.4 and are_whole(assay.sample))
    stems = {re.sub(r"[._ -]*\d+$", "", column) for column in as_text(assay.observations.index)}
    like_cells |= columns > 20 and zeros > 0.6 and 1 < len(stems) <= columns / 3
    if like_cells and units not in ("cpm", "tpm", "rpkm", "linear"):
        raise InputError(
            f"{name} has {columns:,} columns that are mostly zero, so they look like cells, not cell types. "
            f"Give their types with --labels (labels= in Python), or {_OPTION} linear if they are cell types."
        )
    table = checked_table(assay, name, units, "cell type", _OPTION)
    _check_types(table.samples, name)
    signature = Reference.from_signature(table.values, units=table.units, name=name)
    return replace(signature, notes=table.notes, gene_lengths=table.gene_lengths, other_ids=table.other_ids)


def _single_cells(
    assay: Assay, name: str, units: str | None, labels: pd.DataFrame, kept: np.ndarray, notes: list[str]
) -> Reference:
    _check_types(labels["cell_type"].unique(), name)
    genes = gene_rows(assay.genes, name)
    if assay.is_table and (faulty := ~np.isfinite(assay.values[:, genes.targets >= 0].sum(axis=1))).any():
        assay.check_readable([*assay.observations.index[faulty], *genes.ids], name)
        raise InputError(f"{name} has missing or infinite values for {listing(assay.observations.index[faulty])}.")
    sums = f"The table of sums by cell type and donor of {name}, which --donor none would shrink,"
    check_size(sums, "values held in memory", len(labels.drop_duplicates()) * len(genes.ids))
    cells = Cells.of(assay.values)
    log, units = split_units(units)
    reason = "as declared"
    if log:
        cells = Cells.of(Unlogged(cells.source, log))
        reason = f"after undoing {log}"
    elif units is None:
        units, reason = cell_units(assay.sample)
    units = units or "linear"
    cells = cells.on_cells(kept).on_genes(genes.targets >= 0).merge_genes(genes.targets[genes.targets >= 0])
    size = f"{name} holds {len(genes.ids):,} genes × {len(labels):,} cells in {TITLES[units]} ({reason})."
    all_notes = (*assay.notes, *notes, *genes.notes, size)
    return Reference(genes.ids, cells, labels, units, name, all_notes, genes.lengths, genes.other_ids)


def _check_types(cell_types: Sequence[str], name: str) -> None:
    if len(cell_types) < 2:
        raise InputError(f"{name} has one cell type, '{cell_types[0]}'. A reference needs at least two.")


def _check_values(sample: np.ndarray, name: str, units: str | None, layer: str) -> None:
    if not len(sample):
        raise InputError(f"{name} is empty: its values are zero.")
    log, units = split_units(units)
    low = sample.min()
    high = sample.max()
    if low < 0:
        raise InputError(f"{name} has negative values, as scaled data does. Single cells must be raw counts.")
    if log and not LOGS[log][1]:
        raise InputError(f"Single cells hold zeros, so they cannot be {log}. Did you mean log1p or log2p1?")
    if log:
        check_logged(name, log, low, high)
    elif units not in ("linear", "umi") and look_logged(sample):
        advice = f" scanpy and Seurat store log1p, which --layer {layer} {_OPTION} log1p reads." if layer else ""
        raise log_error(f"'{layer}' of {name}" if layer else name, _OPTION, low, high, advice)
