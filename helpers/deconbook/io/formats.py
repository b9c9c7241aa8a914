"""Open a source in any format: tables, AnnData, 10x Genomics' HDF5 and MatrixMarket files, and R's containers."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError, listing
from deconbook.core.sources import Block, Span
from deconbook.io.assays import Assay, Experiment, frame_table, orient
from deconbook.io.columns import CELL_NAMES, GENE_NAMES
from deconbook.io.disk_sources import DenseOnDisk, SparseOnDisk, open_store, sample_of
from deconbook.io.limits import check_size, existing, reading
from deconbook.io.parsing import parse_table
from deconbook.io.r_experiments import read_experiment
from deconbook.io.r_objects import R_SUFFIXES
from deconbook.io.text import column_key, open_sheet, plain_name

# What to do with the formats that are not read.
_ADVICE = dict.fromkeys([".ods", ".numbers", ".parquet"], "Save the table as .csv, .tsv or .xlsx") | {
    ".loom": "Save its single cells as h5ad: anndata.io.read_loom(path).write_h5ad('atlas.h5ad')",
    ".h5seurat": "In R, save the Seurat object with saveRDS",
    ".qs": "In R, save the object with saveRDS",
}


def source_name(source: Any, default: str) -> str:
    """Give what messages call a source: a file's name, or else the default."""
    return Path(source).absolute().name or default if isinstance(source, str | Path) else default


def is_container(folder: Path) -> bool:
    """Say whether a folder is one object: a zarr store, a saved SummarizedExperiment or a MatrixMarket matrix."""
    return any(any(folder.glob(pattern)) for pattern in (".zgroup", "zarr.json", "*se.rds", "*.mtx*"))


def open_experiment(source: Any, name: str, cells: Collection[str] = ()) -> Experiment:
    """Open a path, a DataFrame or an AnnData. ``cells`` are the names in its label table, if it has one."""
    if isinstance(source, Experiment):
        return source
    if isinstance(source, pd.DataFrame):
        return Experiment({"": orient(frame_table(source, name), name, cells)})
    if hasattr(source, "obs") and hasattr(source, "layers"):
        return _from_anndata(source)
    path = existing(source)
    if path.is_dir():
        if any((path / marker).exists() for marker in (".zgroup", "zarr.json")):
            return _read_store(path)
        saved = sorted(path.glob("*se.rds"))
        return read_experiment(saved[0]) if len(saved) == 1 else _read_matrix_market(path)
    suffix = Path(plain_name(path)).suffix.lower()
    if suffix in _ADVICE:
        raise InputError(f"{path.name}: {suffix} files are not read. {_ADVICE[suffix]}.")
    if suffix in (".h5ad", ".h5", ".hdf5"):
        if suffix != path.suffix.lower():
            raise InputError(f"{path.name} is compressed as a whole. Unpack it first.")
        return _read_store(path)
    if suffix in R_SUFFIXES:
        return read_experiment(path)
    if suffix == ".mtx":
        return _read_matrix_market(path)
    return Experiment({"": orient(parse_table(path, keep_sparse=bool(cells)), path.name, cells)})


def _from_anndata(data: Any) -> Experiment:
    """Take ``X``, ``raw.X`` and the layers. Those of a backed or lazy AnnData stay on disk."""
    if data.isbacked and data.is_view:
        data = data.to_memory()
    if data.isbacked:
        stored = _read_store(Path(data.filename)).assays
        matrices = {key: assay.values for key, assay in stored.items() if key in ("X", "raw.X")}
    else:
        matrices = {"X": data.X, "raw.X": None if data.raw is None else data.raw.X}
    observations = _in_memory(data.obs)
    assays = {}
    for key, values in (matrices | {key: values for key, values in data.layers.items() if key}).items():
        if hasattr(values, "compute"):
            values = _DaskSource(values, values.shape)
        elif values is not None and not sparse.issparse(values) and not hasattr(values, "spans"):
            values = np.asarray(values, np.result_type(values.dtype, np.float32))
        if values is not None:
            assays[key] = Assay(values, _in_memory(data.raw.var if key == "raw.X" else data.var), observations)
    return Experiment(assays)


def _in_memory(table: Any) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


@dataclass(frozen=True, eq=False)
class _DaskSource:
    """The matrix of a lazy AnnData, read chunk by chunk."""

    array: Any
    shape: tuple[int, int]

    def spans(self) -> list[Span]:
        rows, columns = (list(pairwise(np.cumsum([0, *sizes]).tolist())) for sizes in self.array.chunks)
        return [Span(slice(*cells), slice(*genes)) for cells in rows for genes in columns]

    def read(self, span: Span) -> Block:
        rows = sparse.csr_array(self.array[span.cells, span.genes].compute(scheduler="synchronous"))
        return Block.of(rows.data, rows.indices, rows.indptr, by_cell=True)

    def sample(self) -> np.ndarray:
        spans = self.spans()
        return np.concatenate([sample_of(self.read(span).data) for span in spans[:: 1 + len(spans) // 4]])


def _read_store(path: Path) -> Experiment:
    """Describe the matrices of an h5ad file, a zarr store or a 10x file, leaving them on disk."""
    path = path.resolve()
    with reading(path, "AnnData or 10x counts", Exception), open_store(path) as root:
        if "obs" not in root:
            return _ten_x(path, root)
        layers = {key: f"layers/{key}" for key in (root["layers"] if "layers" in root else ())}  # noqa: SIM401
        places = {"X": "X", "raw.X": "raw/X" if "raw/X" in root else "raw.X"} | layers
        matrices = {key: _matrix(path, root[place]) for key, place in places.items() if place in root}
        observations = _frame(root["obs"])
        genes = _frame(root["var"])
        assays = {}
        for key, values in matrices.items():
            own = _frame(root[places[key].replace("X", "var")]) if key == "raw.X" else genes
            assays[key] = Assay(values, own, observations)
        return Experiment(assays)


def _matrix(path: Path, node: Any) -> SparseOnDisk | DenseOnDisk:
    attributes = node.attrs
    cells, genes = node.shape if hasattr(node, "shape") else attributes.get("shape", attributes.get("h5sparse_shape"))
    check_size(path.name, "cells", cells)
    check_size(path.name, "genes", genes)
    if not (cells and genes):
        raise InputError(f"{path.name} is empty.")
    if hasattr(node, "shape"):
        return DenseOnDisk.of(path, node)
    layout = attributes.get("encoding-type", attributes.get("h5sparse_format"))
    return SparseOnDisk.of(path, node, (int(cells), int(genes)), "csr" in str(layout))


def _frame(node: Any) -> pd.DataFrame:
    # Importing anndata takes half a second, far longer than opening an atlas, so it reads only rarer encodings.
    if node.attrs.get("encoding-version") != "0.2.0":
        return _element(node)
    columns = {name: _column(node[name]) for name in node.attrs["column-order"]}
    return pd.DataFrame(columns, pd.Index(_column(node[node.attrs["_index"]])))


def _column(node: Any) -> Any:
    kind = node.attrs.get("encoding-type")
    if kind == "categorical":
        return pd.Categorical.from_codes(node["codes"][...], _column(node["categories"]))
    if kind == "string-array" and hasattr(node, "asstr"):
        return _strings(node)
    if kind == "nullable-string-array" and hasattr(node["values"], "asstr"):
        return np.where(node["mask"][...], np.array(None), _strings(node["values"]))
    return node[...] if kind == "array" else _element(node)


def _element(node: Any) -> Any:
    from anndata.io import read_elem

    with warnings.catch_warnings(action="ignore"):
        content = read_elem(node)
    if isinstance(content, np.ndarray) and content.dtype.names:
        table = pd.DataFrame(content).map(lambda value: value.decode() if isinstance(value, bytes) else value)
        content = table.set_index(table.columns[0])
        for column in content.columns:
            if (categories := node.file.get(f"uns/{column}_categories")) is not None:
                content[column] = pd.Categorical.from_codes(content[column], _element(categories))
    return content


def _strings(node: Any) -> np.ndarray:
    return node.asstr("utf-8")[...]


def _ten_x(path: Path, root: Any) -> Experiment:
    groups = {key: root[key] for key in root if hasattr(root[key], "keys") and "barcodes" in root[key]}
    if not groups:
        raise InputError(
            f"{path.name} is neither AnnData nor 10x counts. For an HDF5-backed SingleCellExperiment, give its se.rds."
        )
    assays = {}
    for key, group in groups.items():
        names = {"gene_id": "genes", "gene_name": "gene_names"}
        if "features" in group:
            names = {"gene_id": "features/id", "gene_name": "features/name", "feature_type": "features/feature_type"}
        genes = pd.DataFrame({column: _strings(group[place]) for column, place in names.items()}).set_index("gene_id")
        check_size(path.name, "cells", len(group["barcodes"]))
        values = SparseOnDisk.of(path, group, (len(group["barcodes"]), len(genes)), by_cell=True)
        assays[key] = Assay(values, genes, pd.DataFrame(index=_strings(group["barcodes"])))
    return Experiment(assays)


def _only(paths: list[Path], what: str, folder: Path) -> Path:
    if len({plain_name(path) for path in paths}) != 1:
        found = f"several: {listing(path.name for path in paths)}" if paths else "none"
        raise InputError(f"The folder '{folder}' should hold one {what}, and it has {found}.")
    return paths[0]


def _listed(matrix: Path, stems: str, what: str) -> pd.DataFrame:
    files = [path for path in sorted(matrix.parent.iterdir()) if re.search(rf"({stems})\.(tsv|csv|txt)", path.name)]
    prefix = re.sub(r"(matrix)?\.mtx$", "", plain_name(matrix))
    own = [path for path in files if re.match(rf"{re.escape(prefix)}[._-]?({stems})\.", path.name)]
    with open_sheet(_only(own or files, what, matrix.parent)) as sheet:
        rows = sheet.rows()
    header = rows.pop(0) if column_key(rows[0][0]) in (*GENE_NAMES, *CELL_NAMES, "x", "") else None
    table = pd.DataFrame(rows, columns=header)
    return table.set_index(table.columns[0])


def _read_matrix_market(path: Path) -> Experiment:
    """Read an ``.mtx`` file, or the one in a folder. It is held in memory, sparse."""
    from scipy.io import mminfo, mmread

    if path.is_dir():
        path = _only([file for file in sorted(path.iterdir()) if plain_name(file).endswith(".mtx")], ".mtx file", path)
    genes = _listed(path, "features|genes", "features.tsv or genes.tsv").rename(
        columns={1: "gene_name", 2: "feature_type"}
    )
    cells = _listed(path, "barcodes|cells", "barcodes.tsv")
    with reading(path, "MatrixMarket", ValueError):
        rows, columns, entries, *_ = mminfo(path)
        check_size(path.name, "values held in memory", entries)
        if (rows, columns) not in ((len(genes), len(cells)), (len(cells), len(genes))):
            sizes = f"{len(genes):,} genes and {len(cells):,} cells"
            raise InputError(f"{path.name} is {rows:,} × {columns:,}, but the lists beside it have {sizes}.")
        values = mmread(path, spmatrix=False)
    values = values.T if rows == len(genes) else values
    return Experiment({"counts": Assay(values.tocsr() if hasattr(values, "tocsr") else values, genes, cells)})
