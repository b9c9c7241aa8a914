"""Simulated inputs at each size, written once into a work folder."""

import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

SIMULATED = {
    "small": ["--nuclei", "3000", "--genes", "4000", "--samples", "24", "--donors", "5", "--seed", "11"],
    "study": [],
}
# Copies of the study's nuclei, their layout on disk, and the number of bulk samples.
ENLARGED = {
    "3x": (3, "csr", 330),
    "10x": (10, "csr", 1100),
    "million-csr": (18, "csr", 110),
    "million-csc": (18, "csc", 110),
    "cohort": (1, "csr", 17_500),
}


def prepare(size: str, work: Path) -> Path:
    """Give a folder with ``reference.h5ad`` and ``bulk.tsv.gz`` at this size."""
    folder = work / size
    if not (folder / "bulk.tsv.gz").exists():
        if size in SIMULATED:
            command = [str(Path(__file__).with_name("simulate.py")), str(folder), *SIMULATED[size]]
        else:
            command = ["-m", __name__, str(prepare("study", work)), str(folder)]
        subprocess.run([sys.executable, *command], check=True)
    return folder


def _repeat_atlas(source: Path, target: Path, copies: int, layout: str) -> None:
    atlas = anndata.read_h5ad(source)
    labels = pd.concat([atlas.obs] * copies, ignore_index=True).rename(index=str)
    anndata.AnnData(obs=labels, var=atlas.var).write_h5ad(target)
    if layout == "csr":
        parts = iter([atlas.X] * copies)
    else:
        columns = atlas.X.tocsc()
        slabs = (columns[:, start : start + 500] for start in range(0, atlas.n_vars, 500))
        parts = (sparse.vstack([slab] * copies, format="csc") for slab in slabs)
    with h5py.File(target, "a") as file:
        anndata.io.write_elem(file, "X", next(parts), dataset_kwargs={"indptr_dtype": "int64"})
        for part in parts:
            anndata.io.sparse_dataset(file["X"]).append(part)


def _blend_bulk(source: Path, target: Path, samples: int, genes: int) -> None:
    """Draw new samples as random blends of the study's, adding genes that the reference lacks."""
    rng, bulk = np.random.default_rng(2), pd.read_csv(source, sep="\t", index_col=0)
    bulk = pd.concat([bulk, bulk.iloc[: max(0, genes - len(bulk))].rename(index="X{}".format)])
    blends = rng.dirichlet(np.full(bulk.shape[1], 0.02), samples).T
    table = pd.DataFrame(rng.poisson(bulk.to_numpy() @ blends), bulk.index).add_prefix("S")
    table.to_csv(target, sep="\t", chunksize=500, compression={"method": "gzip", "compresslevel": 1})


if __name__ == "__main__":
    study, out = map(Path, sys.argv[1:])
    copies, layout, samples = ENLARGED[out.name]
    out.mkdir(exist_ok=True)
    _repeat_atlas(study / "reference.h5ad", out / "reference.h5ad", copies, layout)
    _blend_bulk(study / "bulk.tsv.gz", out / "bulk.tsv.gz", samples, 20_000 if out.name == "cohort" else 0)
