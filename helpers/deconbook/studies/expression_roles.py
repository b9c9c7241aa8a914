"""The roles of a study file that hold expression: bulk tables and references."""

from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing
from deconbook.core.reference import Reference
from deconbook.io.bulk import read_bulk
from deconbook.io.formats import open_experiment
from deconbook.io.labels import cell_labels, names_in, read_label_table
from deconbook.io.limits import reading
from deconbook.io.reference import read_reference
from deconbook.io.text import plain_name
from deconbook.studies.entries import FILE_KEYS, ROLE, Entry, Keys
from deconbook.studies.roles import Lazy
from deconbook.studies.table_roles import chosen_rows

BULK_KEYS = dict.fromkeys(["units", "layer"], str)
_READER_KEYS = dict.fromkeys(["cell_type", "donor", "layer", "units"], str)
REFERENCE_KEYS: Keys = {
    **_READER_KEYS,
    "labels": ROLE,
    "genes": ROLE,
    "block": str,
    "keep": dict,
    "drop": dict,
    "rename": dict,
}


def _options(entry: Entry, keys: Keys) -> dict[str, Any]:
    return {key: entry.get(key) for key in keys if key in entry}


def bulk_table(path: Path, entry: Entry, samples: pd.Index | None = None) -> Bulk:
    """Read a bulk table. Of a GCT file only these samples are read, since all of GTEx would take 8 GB."""
    if samples is None or not plain_name(path).lower().endswith(".gct"):
        return read_bulk(path, **_options(entry, BULK_KEYS))
    wanted = {"Name", *samples}
    with reading(path, "a GCT file", ValueError):
        table = pd.read_csv(path, sep="\t", skiprows=2, usecols=wanted.__contains__, index_col="Name")
    if table.columns.empty:
        raise InputError(f"{path.name} has none of the chosen samples, such as {listing(samples, 3)}.")
    return replace(read_bulk(table, **_options(entry, BULK_KEYS)), name=path.name)


def lazy_reference(entry: Entry) -> Lazy[Reference]:
    """Put off the reading of a reference and of the tables beside it."""
    files = {key: entry.child(key).checked(FILE_KEYS).file() for key in ("labels", "genes") if key in entry}
    files["counts"] = entry.file()
    entry.texts("rename")
    every = tuple(name for file in files.values() for name in file.files)
    return Lazy(lambda: _reference(entry, **{key: file.value for key, file in files.items()}), every)


def _reference(entry: Entry, counts: Path, labels: Path | None = None, genes: Path | None = None) -> Reference:
    table = None if labels is None else read_label_table(labels)
    source = counts if genes is None else _bare_matrix(counts, genes, table, entry)
    reference = read_reference(source, labels=table if genes is None else None, **_options(entry, _READER_KEYS))
    reference = replace(reference, name=counts.name) if genes else reference
    if any(key in entry for key in ("block", "keep", "drop")):
        reference = _with_cell_columns(reference, source, table if genes is None else None, entry)
    if "rename" in entry:
        reference = reference.relabel(_renamed(reference.cell_types, entry))
    return reference


def _bare_matrix(counts: Path, genes: Path, cells: pd.DataFrame | None, entry: Entry) -> Any:
    """Join a MatrixMarket file of genes × cells to a list of its genes and a table of its cells, both in its order."""
    from anndata import AnnData
    from scipy.io import mmread

    if cells is None:
        raise InputError(f"In {entry}, 'genes' goes with a MatrixMarket file and 'labels'.")
    with reading(counts, "MatrixMarket", ValueError):
        values = mmread(counts, spmatrix=False).T.tocsr()
    with reading(genes, "a list of genes", ValueError):
        names = pd.read_csv(genes, sep="\t", header=None, dtype=str, na_filter=False)[0].tolist()
    if values.shape != (len(cells), len(names)):
        found = f"{len(names):,} genes and {len(cells):,} cells"
        raise InputError(f"{counts.name} is {values.shape[1]:,} × {values.shape[0]:,}, but {entry} lists {found}.")
    atlas = AnnData(values, cells.set_axis(cells.index.astype(str)))
    atlas.var_names = names
    return atlas


def _with_cell_columns(reference: Reference, source: Any, table: pd.DataFrame | None, entry: Entry) -> Reference:
    """Label the cells by block, and choose among them, from further columns of their file or label table."""
    cells = reference.cell_labels.index
    opened = cache(partial(open_experiment, source, reference.name, () if table is None else names_in(table)))

    def column_of(column: str) -> pd.Series:
        observations = opened().observations
        every = cell_labels(observations, table, reference.name, cell_type=entry.get("cell_type"), donor=column)[0]
        return every["donor"].reindex(cells)

    if block := entry.get("block"):
        blocks = reference.cell_labels["donor"] if block == entry.get("donor") else column_of(block)
        reference = replace(reference, labels=reference.cell_labels.assign(block=blocks.to_numpy()))
    return reference.on_cells(chosen_rows(entry, column_of, cells))


def _renamed(cell_types: pd.Index, entry: Entry) -> dict[str, str]:
    """Give each type its new name. ``*`` in an old name matches any text, and an empty new name drops the type."""
    changes = entry.texts("rename")
    names = {
        name: changes.get(name, next((new for old, new in changes.items() if fnmatchcase(name, old)), name))
        for name in cell_types
    }
    if unused := [old for old in changes if old not in names and not any(fnmatchcase(name, old) for name in names)]:
        raise InputError(f"{entry} renames {listing(unused)}, but its cell types are {listing(cell_types, 30)}.")
    if not any(names.values()):
        raise InputError(f"In {entry}, 'rename' drops every cell type.")
    return {old: new for old, new in names.items() if new}
