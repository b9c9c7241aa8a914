"""Simulated inputs, each written once: ``python -m benchmarks.inputs FOLDER`` writes the one of that name."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from isal import igzip
from scipy import sparse

_HERE = Path(__file__).parent
_SMALL = ["--nuclei", "3000", "--genes", "4000", "--samples", "24", "--donors", "5", "--seed", "11"]
_SWAPPED_GENES = 0.02


def prepare(work: Path, name: str) -> Path:
    """Give the folder of this input, writing it first if need be."""
    folder = work / name
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "benchmarks.inputs", folder], check=True)
    return folder


def _simulated(options: list[str], out: Path) -> None:
    subprocess.run([sys.executable, _HERE / "simulate.py", out, *options], check=True)
    _describe_samples(out)


def _study(out: Path, *shared: str) -> Path:
    """Give the study's folder, and link to the files that this input shares with it."""
    study = prepare(out.parent, "study")
    for name in shared:
        (out / name).symlink_to(Path("..") / "study" / name)
    return study


def _gzipped(out: Path) -> None:
    atlas = anndata.read_h5ad(_study(out, "bulk.tsv.gz") / "reference.h5ad")
    atlas.write_h5ad(out / "reference.h5ad", compression="gzip")


def _seurat(out: Path) -> None:
    atlas = anndata.read_h5ad(_study(out, "bulk.tsv.gz") / "reference.h5ad")
    for part in ("data", "indices", "indptr"):
        getattr(atlas.X, part).astype(np.int32).tofile(out / f"{part}.part")
    atlas.obs.to_csv(out / "cells.part")
    atlas.var.to_csv(out / "genes.part", header=False)
    del atlas
    subprocess.run(["Rscript", _HERE.resolve() / "seurat.R"], cwd=out, check=True)
    for part in out.glob("*.part"):
        part.unlink()


def _repeated(copies: int, layout: str, out: Path) -> None:
    atlas = anndata.read_h5ad(_study(out, "bulk.tsv.gz") / "reference.h5ad")
    labels = pd.concat([atlas.obs] * copies, ignore_index=True).rename(index=str)
    anndata.AnnData(obs=labels, var=atlas.var).write_h5ad(out / "reference.h5ad")
    if layout == "csr":
        parts = iter([atlas.X] * copies)
    else:
        columns = atlas.X.tocsc()
        slabs = (columns[:, start : start + 500] for start in range(0, atlas.n_vars, 500))
        parts = (sparse.vstack([slab] * copies, format="csr").tocsc() for slab in slabs)
    with h5py.File(out / "reference.h5ad", "a") as file:
        anndata.io.write_elem(file, "X", next(parts), dataset_kwargs={"indptr_dtype": "int64"})
        for part in parts:
            anndata.io.sparse_dataset(file["X"]).append(part)


def _fine(types: int, out: Path) -> None:
    """Split the study's types into clusters of uneven size, each with 2% of its genes shuffled, and mix new bulk."""
    rng = np.random.default_rng(types)
    atlas = anndata.read_h5ad(_study(out) / "reference.h5ad")
    broad = atlas.obs["cell_type"].cat.codes.to_numpy(int)
    parents = np.sort(np.append(np.unique(broad), rng.choice(broad, types - broad.max() - 1)))
    clusters = np.empty(len(broad), int)
    for parent in np.unique(broad):
        children = np.flatnonzero(parents == parent)
        sizes = rng.dirichlet(np.full(len(children), 4))
        clusters[broad == parent] = rng.choice(children, (broad == parent).sum(), p=sizes)
    orders = np.tile(np.arange(atlas.n_vars, dtype=np.int32), (types, 1))
    for order in orders:
        swapped = np.flatnonzero(rng.random(atlas.n_vars) < _SWAPPED_GENES)
        order[swapped] = rng.permutation(swapped)
    counts = atlas.X
    indices = orders[np.repeat(clusters.astype(np.int16), np.diff(counts.indptr)), counts.indices]
    atlas.X = sparse.csr_matrix((counts.data, indices, counts.indptr), counts.shape).sorted_indices()
    atlas.obs["cell_type"] = pd.Categorical([f"cluster {cluster:04d}" for cluster in clusters])
    atlas.write_h5ad(out / "reference.h5ad")

    profiles = (sparse.eye_array(types, dtype=np.float32, format="csr")[clusters].T @ atlas.X).toarray()
    rates = rng.gamma(2, size=(110, types)) @ profiles
    rates *= rng.lognormal(0, 0.5, atlas.n_vars) * rng.lognormal(0, 0.25, rates.shape)
    bulk = rng.poisson(1500 * rates / rates.mean(axis=1, keepdims=True))
    pd.DataFrame(bulk.T, atlas.var_names.rename("gene")).add_prefix("S").to_csv(out / "bulk.tsv.gz", sep="\t")


def _cohort(samples: int, out: Path) -> None:
    """Draw samples as random blends of the study's, on 20,000 genes."""
    rng = np.random.default_rng(samples)
    bulk = pd.read_csv(_study(out, "reference.h5ad") / "bulk.tsv.gz", sep="\t", index_col=0)
    bulk = pd.concat([bulk, bulk.iloc[: 20_000 - len(bulk)].rename(index="X{}".format)])
    blends = rng.dirichlet(np.full(bulk.shape[1], 0.02), samples).T
    names = pd.Index([f"S{sample:05d}" for sample in range(samples)], name="sample")
    numerals = np.arange(2 * bulk.max(axis=None)).astype(str).astype(object)
    with igzip.open(out / "bulk.tsv.gz", "wt") as file:
        print("gene", *names, sep="\t", file=file)
        for gene, counts in zip(bulk.index, bulk.to_numpy(), strict=True):
            print(gene, "\t".join(numerals[rng.poisson(counts @ blends)].tolist()), sep="\t", file=file)
    truth = pd.read_csv(out.parent / "study" / "truth.tsv", sep="\t", index_col=0)
    pd.DataFrame(blends.T @ truth.to_numpy(), names, truth.columns).to_csv(out / "truth.tsv", sep="\t")
    _describe_samples(out)


def _describe_samples(out: Path) -> None:
    """Write sample tables with and without two samples per person, some measured compositions, and a study file."""
    rng = np.random.default_rng(0)
    truth = pd.read_csv(out / "truth.tsv", sep="\t", index_col=0)
    people = np.arange(len(truth)) // 2
    columns = {
        "diagnosis": np.where(people % 2, "Case", "Control"),
        "subject": [f"person {person}" for person in people],
        "age": rng.integers(20, 90, len(truth))[people],
        "batch": rng.choice(["first", "second"], len(truth)),
    }
    samples = pd.DataFrame(columns, truth.index)
    samples.to_csv(out / "samples.tsv", sep="\t")
    samples.drop(columns="subject").to_csv(out / "unpaired.tsv", sep="\t")
    truth.iloc[: len(truth) // 4].to_csv(out / "measured.tsv", sep="\t")
    (out / "study.toml").write_text('bulk = "bulk.tsv.gz"\nreference = "reference.h5ad"\ncell_truth = "truth.tsv"\n')


def _per_sample(samples: int, out: Path) -> None:
    """Write a folder of HTSeq's two-column files."""
    _study(out, "reference.h5ad")
    bulk = pd.read_csv(prepare(out.parent, "samples-1000") / "bulk.tsv.gz", sep="\t", index_col=0)
    (out / "bulk").mkdir()
    for sample in bulk.columns[:samples]:
        lines = map("{}\t{}\n".format, bulk.index.tolist(), bulk[sample].tolist(), strict=True)
        (out / "bulk" / f"{sample}.txt").write_text("".join(lines) + "__no_feature\t1000\n")


def _writer(name: str) -> Callable[[Path], None]:
    match name.split("-"):
        case ["small"]:
            return partial(_simulated, _SMALL)
        case ["study"]:
            return partial(_simulated, [])
        case ["gzip"]:
            return _gzipped
        case ["seurat"]:
            return _seurat
        case ["csr" | "csc" as layout, copies]:
            return partial(_repeated, int(copies), layout)
        case ["types", count]:
            return partial(_fine, int(count))
        case ["samples", count]:
            return partial(_cohort, int(count))
        case ["files", count]:
            return partial(_per_sample, int(count))
    raise SystemExit(f"There is no input called '{name}'.")


if __name__ == "__main__":
    target = Path(sys.argv[1])
    unfinished = target.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    _writer(target.name)(unfinished)
    unfinished.rename(target)
