"""References by name, or from the user's own files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from deconbook.core.errors import InputError, listing, unknown
from deconbook.core.reference import Reference
from deconbook.io import reference as files
from deconbook.studies.imaging import measured_rna_per_cell
from deconbook.studies.public.files import with_lengths
from deconbook.studies.public.references import CLUSTER_TYPES, HIPPOCAMPAL_TYPES, reference_entries, reference_facts

FACTS = reference_facts()
BUILT_IN = {name: facts.description for name, facts in FACTS.items()}
# Cerebellar neurons are left out: a granule cell is far smaller than any neuron that was measured.
_SIZED_AS = CLUSTER_TYPES | HIPPOCAMPAL_TYPES | {"Ependymal": "Astro"}


def read_reference(
    source: files.ReferenceLike,
    *,
    cell_type: str | None = None,
    donor: str | None = None,
    labels: str | Path | pd.DataFrame | pd.Series | None = None,
    layer: str | None = None,
    units: str | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
) -> Reference:
    """Read and check a reference: a built-in one, which is downloaded on first use, or your own.

    Parameters
    ----------
    source
        A name from ``deconbook list``. Or single cells (h5ad, zarr, AnnData, 10x h5, MatrixMarket,
        SingleCellExperiment, Seurat, or a table with ``labels``), a summary (``.npz``), or a signature: a table of
        genes × cell types. Write ``./zhang`` for a file that has a built-in name.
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
    where
        Keep only the cells that have one of these values in each of these columns.

    Examples
    --------
    >>> signature = db.load_study("demo").reference.signature()
    >>> list(db.read_reference(signature).cell_types)
    ['Astro', 'Endo', 'Excit', 'Inhib', 'Micro', 'OPC', 'Oligo']
    >>> cortex = db.read_reference("multibrain")  # doctest: +SKIP
    >>> atlas = db.read_reference("atlas.h5ad", cell_type="subclass", where={"region": ["DLPFC"]})  # doctest: +SKIP
    """
    options = {"cell_type": cell_type, "donor": donor, "labels": labels, "layer": layer, "units": units}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if where:
        given["where"] = where
    if not isinstance(source, str) or (source not in BUILT_IN and _is_path(source)):
        return files.read_reference(source, **given)
    if source not in BUILT_IN:
        raise InputError(f"There is no file '{source}'. {unknown('built-in reference', source, BUILT_IN)}")
    if given:
        raise InputError(f"The built-in reference '{source}' is read one way only, so {listing(given)} cannot be set.")
    return _built_in(source)


def _built_in(name: str) -> Reference:
    reference = with_lengths(reference_entries()[name].data.value)
    facts = FACTS[name]
    note = f"The built-in reference '{name}': {facts.description}."
    if facts.lacks:
        note += f" It lacks {facts.lacks}, whose RNA is counted with the other types'."
    return replace(reference, notes=(*reference.notes, note), cell_sizes=_cell_sizes(reference.cell_types))


def _cell_sizes(cell_types: pd.Index) -> pd.Series | None:
    measured_as = [_SIZED_AS.get(name, name) for name in cell_types]
    sizes = measured_rna_per_cell().reindex(measured_as).set_axis(cell_types)
    return None if sizes.isna().any() else sizes


def _is_path(source: str) -> bool:
    path = Path(source)
    return path.exists() or bool(path.suffix) or path.name != source
