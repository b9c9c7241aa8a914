"""The expression in an R file: Bioconductor's containers, Seurat objects, matrices, and lists of these."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError
from deconbook.io.assays import Assay, Experiment, frame_table, orient
from deconbook.io.disk_sources import DenseOnDisk, open_store
from deconbook.io.limits import reading
from deconbook.io.r_objects import S4, SparseMatrix, read_r


def read_experiment(path: str | Path) -> Experiment:
    """Find every expression matrix in an ``.rds``, ``.rda`` or ``.RData`` file.

    An assay's ``observations`` are the object's ``colData`` or ``meta.data``, and its ``genes`` the ``rowData``.
    A Seurat assay's counts go by its name (``RNA``), and its normalised values by ``RNA/data``.
    """
    path = Path(path)
    objects = read_r(path)
    with reading(path, "an R object with expression", KeyError, ValueError, TypeError, AttributeError):
        return Experiment(_assays(objects if len(objects) > 1 else next(iter(objects.values())), path))


def _assays(item: Any, path: Path, depth: int = 0) -> dict[str, Assay]:
    if isinstance(item, pd.DataFrame):
        return {"": orient(frame_table(item, path.name), path.name)}
    if isinstance(item, SparseMatrix):
        return {"": Assay(item.values.T, pd.DataFrame(index=item.rows), pd.DataFrame(index=item.columns))}
    if isinstance(item, dict):
        is_fitted_model = "call" in item and "counts" not in item
        return {} if is_fitted_model or depth >= 3 else _members(item, path, depth)
    if not isinstance(item, S4):
        return {}
    if "raw.data" in item.slots:
        raise InputError(f"{path.name} is a Seurat 2 object. In R, save what Seurat::UpdateSeuratObject makes of it.")
    if "meta.data" in item.slots:
        return _seurat(item.slots, path)
    if "colData" in item.slots:
        return _summarized(item.slots, path)
    if "assayData" in item.slots:
        genes = item.slots["featureData"].slots["data"]
        samples = item.slots["phenoData"].slots["data"]
        matrices = item.slots["assayData"]
        return {key: Assay(_values(matrices[key], path), genes, samples) for key in matrices if key != "se.exprs"}
    return _assays(item.slots.get(".Data", item.slots.get("listData")), path, depth)


def _members(items: dict[str, Any], path: Path, depth: int) -> dict[str, Assay]:
    assays: dict[str, Assay] = {}
    for name, item in items.items():
        try:
            assays |= {f"{name}/{key}".rstrip("/"): assay for key, assay in _assays(item, path, depth + 1).items()}
        except InputError:
            if not isinstance(item, pd.DataFrame) or name == "counts":
                raise
    if "counts" not in assays:
        return assays
    # The lists of edgeR, Rsubread and tximport, whose other members describe the counts.
    for name in ("genes", "annotation"):
        if isinstance(genes := items.get(name), pd.DataFrame) and len(genes) == len(assays["counts"].genes):
            assays.pop(name, None)
            assays["counts"] = replace(assays["counts"], genes=genes.set_axis(assays["counts"].genes.index))
    if "countsFromAbundance" in items and "abundance" in assays:
        assays["abundance"] = replace(assays["abundance"], named_units="tpm")
        if items["countsFromAbundance"][0] == "scaledTPM":
            # These are TPM times the library's size, so they do not grow with a gene's length.
            assays["counts"] = replace(assays["counts"], named_units="rpkm")
    return assays


def _values(matrix: Any, path: Path) -> Any:
    """Give one of R's genes × cells matrices as cells × genes."""
    if isinstance(matrix, pd.DataFrame):
        return matrix.to_numpy().T
    if isinstance(matrix, SparseMatrix):
        return matrix.values.T
    kind = matrix.kind if isinstance(matrix, S4) else type(matrix).__name__
    if kind in ("DelayedMatrix", "HDF5Matrix", "DelayedArray", "HDF5Array", "DelayedSetDimnames"):
        return _values(matrix.slots["seed"], path)
    if kind == "HDF5ArraySeed":
        stored = path.resolve().with_name(PureWindowsPath(matrix.slots["filepath"][0]).name)
        if not stored.is_file():
            raise InputError(f"{path.name} keeps its counts in {stored.name}, which must be in the same folder.")
        with reading(stored, "HDF5"), open_store(stored) as root:
            return DenseOnDisk.of(stored, root[matrix.slots["name"][0]])
    raise InputError(
        f"{path.name} holds its values as a {kind}, which only R can read. In R, turn them into a dgCMatrix, "
        "or save the object with HDF5Array::saveHDF5SummarizedExperiment."
    )


def _summarized(slots: dict[str, Any], path: Path) -> dict[str, Assay]:
    genes = slots["elementMetadata"]
    names = slots["NAMES"]
    if "rowRanges" in slots:
        ranges = slots["rowRanges"].slots
        genes = ranges["elementMetadata"]
        names = ranges.get("partitioning", ranges.get("ranges")).slots["NAMES"]
    holder = slots["assays"].slots
    # Before Bioconductor 3.10 the assays were a field of a reference class.
    fields = holder.get(".xData", holder)
    matrices = (fields.get("data") or fields[".->data"]).slots["listData"]
    if not isinstance(matrices, dict):
        matrices = {f"assay {position}": matrix for position, matrix in enumerate(matrices, 1)}
    genes = genes if names is None else genes.set_axis(pd.Index(names))
    return _readable({key: (matrix, genes, slots["colData"]) for key, matrix in matrices.items()}, path)


def _readable(parts: dict[str, tuple[Any, pd.DataFrame, pd.DataFrame]], path: Path) -> dict[str, Assay]:
    """Make assays of these matrices. Only the first, and the counts, have to be readable."""
    assays: dict[str, Assay] = {}
    for key, (matrix, genes, observations) in parts.items():
        try:
            assays[key] = Assay(_values(matrix, path), genes, observations)
        except InputError:
            if not assays or key in ("counts", "RNA"):
                raise
    return assays


def _seurat(slots: dict[str, Any], path: Path) -> dict[str, Assay]:
    cells = slots["meta.data"]
    identities = slots.get("active.ident")
    if isinstance(identities, pd.Categorical) and len(identities) == len(cells) and "ident" not in cells:
        cells = cells.assign(ident=identities)
    parts = {}
    for name, assay in slots["assays"].items():
        for layer, key in (("counts", name), ("data", f"{name}/data")):
            matrix = _joined_layers(assay.slots, layer, path) if "layers" in assay.slots else assay.slots[layer]
            if isinstance(matrix, SparseMatrix):
                genes, names = matrix.rows, matrix.columns
            elif isinstance(matrix, pd.DataFrame):
                genes, names = matrix.index, matrix.columns
            else:
                continue
            if len(genes):
                parts[key] = (matrix, pd.DataFrame(index=genes), cells.loc[names])
    return _readable(parts, path)


def _joined_layers(assay: dict[str, Any], kind: str, path: Path) -> SparseMatrix | None:
    """Join a Seurat v5 assay's layers (``counts.1``, ``counts.2``…), each of which has its own genes and cells."""
    names = [kind] if kind in assay["layers"] else [name for name in assay["layers"] if name.startswith(f"{kind}.")]
    if not names:
        return None
    cells = assay["cells"][names]
    genes = assay["features"][names]
    genes = genes[genes.any(axis=1)]
    if (cells.sum(axis=1) > 1).any():
        raise InputError(f"In {path.name}, the layers {', '.join(names)} share cells. In R, keep one of them.")
    blocks = []
    order = []
    for name in names:
        block = sparse.csr_array(_values(assay["layers"][name], path))
        positions = np.flatnonzero(genes[name])
        indices = block.indices if len(positions) == len(genes) else positions.astype(np.int32)[block.indices]
        blocks.append(sparse.csr_array((block.data, indices, block.indptr), (block.shape[0], len(genes))))
        order += cells.index[cells[name].to_numpy()].tolist()
    joined = blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")
    return SparseMatrix(joined.T, genes.index, pd.Index(order))
