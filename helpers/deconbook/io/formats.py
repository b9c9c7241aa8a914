"""Which reader a source needs."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from deconbook.core.errors import InputError
from deconbook.io.anndata_files import from_anndata, read_store
from deconbook.io.experiment import Experiment
from deconbook.io.limits import existing
from deconbook.io.matrix_market import read_matrix_market
from deconbook.io.r_experiments import read_experiment
from deconbook.io.r_objects import R_SUFFIXES
from deconbook.io.tables import file_assay, frame_assay
from deconbook.io.text import plain_name


def source_name(source: Any, default: str) -> str:
    """Give what messages call a source: a file's name, or else the default."""
    return Path(source).resolve().name if isinstance(source, str | Path) else default


def open_experiment(source: Any, name: str, cells: Collection[str] = ()) -> Experiment:
    """Open a path, a DataFrame or an AnnData. ``cells`` are the names in its label table, if it has one."""
    if isinstance(source, pd.DataFrame):
        return Experiment({"": frame_assay(source, name, cells)})
    if hasattr(source, "obs") and hasattr(source, "layers"):
        return from_anndata(source)
    path = existing(source)
    if path.is_dir():
        if any((path / marker).exists() for marker in (".zgroup", "zarr.json")):
            return read_store(path)
        saved = sorted(path.glob("*se.rds"))
        return read_experiment(saved[0]) if len(saved) == 1 else read_matrix_market(path)
    suffix = Path(plain_name(path)).suffix.lower()
    if suffix in (".h5ad", ".h5", ".hdf5"):
        if suffix != path.suffix.lower():
            raise InputError(f"{path.name} is compressed as a whole. Unpack it first.")
        return read_store(path)
    if suffix in R_SUFFIXES:
        return read_experiment(path)
    return read_matrix_market(path) if suffix == ".mtx" else Experiment({"": file_assay(path, cells)})
