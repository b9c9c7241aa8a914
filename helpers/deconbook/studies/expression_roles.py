"""The files that a study file names, and its roles that hold expression: bulk tables and references."""

import shutil
import tempfile
import zipfile
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing
from deconbook.core.reference import Reference
from deconbook.io.bulk import read_bulk
from deconbook.io.formats import open_experiment
from deconbook.io.labels import cell_labels, names_in, read_label_table
from deconbook.io.limits import existing, reading
from deconbook.io.reference import UnusedOptionError, read_reference
from deconbook.io.text import plain_name
from deconbook.studies.downloads import fetch_file
from deconbook.studies.roles import Lazy
from deconbook.studies.schema import BulkKeys, File, ReferenceKeys
from deconbook.studies.table_roles import chosen_rows


def located(keys: File | None) -> Lazy[Any]:
    """Give the path of a file, to be downloaded and unpacked when it is needed."""
    if keys is None:
        return Lazy(lambda: None)
    whole = Lazy(lambda: keys.file or fetch_file(keys.download), (keys.file or keys.download,))
    return whole.then(lambda archive: _unpacked(archive, keys.member)) if keys.member else whole


def _unpacked(archive: Path, member: str) -> Path:
    """Unpack a zip file beside itself, once and whole, and give the path of one member."""
    folder = archive.with_name(f"{archive.name}.unpacked")

    def is_stale() -> bool:
        return not folder.is_dir() or folder.stat().st_mtime < archive.stat().st_mtime

    with reading(archive, "a zip file that can be unpacked in its folder"), zipfile.ZipFile(archive) as content:
        if member not in content.namelist():
            raise InputError(f"{archive.name} has no '{member}'. It holds {listing(content.namelist())}.")
        if is_stale():
            with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
                content.extractall(Path(scratch) / "all")
                # Another chapter may have unpacked it meanwhile, and be reading from it.
                if is_stale():
                    shutil.rmtree(folder, ignore_errors=True)
                    (Path(scratch) / "all").rename(folder)
    return existing(folder / member)


def bulk_table(keys: BulkKeys, path: Path, samples: pd.DataFrame | None = None) -> Bulk:
    """Read a bulk table. Of a GCT file only these samples are read, since all of GTEx would take 8 GB."""
    if samples is None or not plain_name(path).lower().endswith(".gct"):
        return read_bulk(path, units=keys.units, layer=keys.layer)
    wanted = {"Name", *samples.index}
    with reading(path, "a GCT file", ValueError):
        table = pd.read_csv(path, sep="\t", skiprows=2, usecols=wanted.__contains__, index_col="Name")
    if table.columns.empty:
        raise InputError(f"{path.name} has none of the chosen samples, such as {listing(samples.index, 3)}.")
    return replace(read_bulk(table, units=keys.units), name=path.name)


def shaped_reference(keys: ReferenceKeys, counts: Path, labels: Path | None, genes: Path | None) -> Reference:
    """Read a reference, then label its cells by block, choose among them, and rename their types."""
    table = None if labels is None else read_label_table(labels)
    source: Any = counts
    if genes is not None:
        source = _bare_matrix(counts, genes, table)
        table = None
    needs_columns = keys.block or keys.keep or keys.drop
    if needs_columns:
        source = open_experiment(source, counts.name, () if table is None else names_in(table))
    try:
        options = keys.model_dump(include={"cell_type", "donor", "layer", "units"})
        reference = read_reference(source, labels=table, **options)
    except UnusedOptionError:
        reference = read_reference(source) if counts.suffix == ".npz" else read_reference(source, units=keys.units)
    reference = replace(reference, name=counts.name)
    if needs_columns:
        reference = _with_cell_columns(reference, source.observations, table, keys)
    return reference.relabel(_renamed(reference.cell_types, keys.rename)) if keys.rename else reference


def _bare_matrix(counts: Path, genes: Path, cells: pd.DataFrame | None) -> Any:
    """Join a MatrixMarket file of genes × cells to a list of its genes and a table of its cells, both in its order."""
    from anndata import AnnData
    from scipy.io import mmread

    if cells is None:
        raise InputError("'genes' goes with a MatrixMarket file and 'labels'.")
    with reading(counts, "MatrixMarket", ValueError):
        values = mmread(counts, spmatrix=False).T.tocsr()
    with reading(genes, "a list of genes", ValueError):
        names = pd.read_csv(genes, sep="\t", header=None, dtype=str, na_filter=False)[0].tolist()
    if values.shape != (len(cells), len(names)):
        found = f"{len(names):,} genes and {len(cells):,} cells"
        raise InputError(f"{counts.name} is {values.shape[1]:,} × {values.shape[0]:,}, but its lists have {found}.")
    atlas = AnnData(values, cells.set_axis(cells.index.astype(str)))
    atlas.var_names = names
    return atlas


def _with_cell_columns(
    reference: Reference, observations: pd.DataFrame, table: pd.DataFrame | None, keys: ReferenceKeys
) -> Reference:
    labels = reference.cell_labels

    def column_of(column: str) -> pd.Series:
        if column == keys.donor:
            return labels["donor"]
        every = cell_labels(observations, table, reference.name, cell_type=keys.cell_type, donor=column)[0]
        return every["donor"].reindex(labels.index)

    if keys.block:
        reference = replace(reference, labels=labels.assign(block=column_of(keys.block).to_numpy()))
    return reference.on_cells(chosen_rows(keys, column_of, labels.index))


def _renamed(cell_types: pd.Index, changes: dict[str, str]) -> dict[str, str]:
    """Give each type its new name. ``*`` in an old name matches any text, and an empty new name drops the type."""
    names = {
        name: changes.get(name, next((new for old, new in changes.items() if fnmatchcase(name, old)), name))
        for name in cell_types
    }
    if unused := [old for old in changes if old not in names and not any(fnmatchcase(name, old) for name in names)]:
        raise InputError(f"It renames {listing(unused)}, but its cell types are {listing(cell_types, 30)}.")
    return {old: new for old, new in names.items() if new}
