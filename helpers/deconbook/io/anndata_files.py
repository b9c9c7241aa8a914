"""AnnData in memory, in an h5ad file or in a zarr store, and 10x Genomics' HDF5 files."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError
from deconbook.io.disk_sources import DenseOnDisk, SparseOnDisk, open_store
from deconbook.io.experiment import Assay, Experiment
from deconbook.io.limits import check_size, reading


def from_anndata(data: Any) -> Experiment:
    """Take the matrices of an AnnData: ``X``, ``raw.X`` and the layers. A backed one is read from its file."""
    if data.isbacked:
        if data.is_view:
            raise InputError("This AnnData is a view of a file. Call .to_memory() on it, or pass the file's path.")
        stored = read_store(Path(data.filename)).assays
        matrices = {key: assay.values for key, assay in stored.items() if key in ("X", "raw.X")}
    else:
        matrices = {"X": data.X, "raw.X": None if data.raw is None else data.raw.X}
    assays = {}
    for key, values in (matrices | {key: values for key, values in data.layers.items() if key}).items():
        if values is not None:
            if not sparse.issparse(values) and not hasattr(values, "spans"):
                values = np.asarray(values, np.result_type(values.dtype, np.float32))
            assays[key] = Assay(values, data.raw.var if key == "raw.X" else data.var, data.obs)
    return Experiment(assays)


def read_store(path: Path) -> Experiment:
    """Describe the matrices of an h5ad file, a zarr store or a 10x file, leaving them on disk."""
    path = path.resolve()
    with reading(path, "AnnData or 10x counts", KeyError, ValueError), open_store(path) as root:
        if "obs" not in root:
            return _ten_x(path, root)
        layers = {key: f"layers/{key}" for key in (root["layers"] if "layers" in root else ())}  # noqa: SIM401
        places = {"X": "X", "raw.X": "raw/X" if "raw/X" in root else "raw.X"} | layers
        matrices = {key: _matrix(path, root[place]) for key, place in places.items() if place in root}
        observations, genes = _frame(root["obs"]), _frame(root["var"])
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
    if not cells or not genes:
        raise InputError(f"{path.name} is empty.")
    if hasattr(node, "shape"):
        return DenseOnDisk.of(path, node)
    layout = attributes.get("encoding-type", attributes.get("h5sparse_format"))
    return SparseOnDisk.of(path, node, (int(cells), int(genes)), "csr" in str(layout))


def _frame(node: Any) -> pd.DataFrame:
    # Importing anndata takes longer than all the rest of opening an atlas, so it is kept for the rarer encodings.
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
