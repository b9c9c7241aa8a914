"""Time one Python call in this process: ``python -m benchmarks.calls TASK FOLDER`` prints its seconds.

Each task reads its input and returns the call. That is first made on small input, so no import is timed.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import deconbook as db

Call = Callable[[], object]


def _open(folder: Path) -> tuple[db.Bulk, db.Reference]:
    return db.read_bulk(folder / "bulk.tsv.gz"), db.read_reference(folder / "reference.h5ad")


def _method(name: str, markers: str | None, folder: Path) -> Call:
    bulk, reference = _open(folder)
    db.find_markers(reference), reference.profiles
    return partial(db.deconvolve, bulk, reference, method=name, markers=markers)


def _bisque_in_memory(folder: Path) -> Call:
    bulk, reference = _open(folder)
    reference = reference.in_memory()
    _ = reference.profiles
    return partial(db.deconvolve, bulk, reference, method="bisque", markers=db.find_markers(reference))


def _gene_set(name: str, folder: Path) -> Call:
    return partial(db.find_markers, db.read_reference(folder / "reference.h5ad"), name)


def design(samples: pd.Index) -> pd.DataFrame:
    """Give made-up groups, donors and covariates for the first 38 samples, as in one DLPFC extraction."""
    rng, size = np.random.default_rng(0), min(38, len(samples))
    table = pd.DataFrame(rng.random((size, 3)), samples[:size], ["a", "b", "c"])
    return table.assign(group=np.resize(["x", "y"], size), donor=[f"d{i // 4}" for i in range(size)])


def _dream(folder: Path) -> Call:
    from deconbook.stats.dream import dream

    counts = db.read_bulk(folder / "bulk.tsv.gz").values
    return partial(dream, counts, design(counts.columns), ("group", "x", "y"), covariates=["a", "b", "c"])


def _simulations(folder: Path) -> Call:
    from deconbook.benchmark.resampling import equal_proportions

    return partial(equal_proportions, *_open(folder), replicates=1000 if folder.name == "study" else 20)


def _svr(genes: int, peer: bool, folder: Path) -> Call:
    from sklearn.svm import NuSVR

    from deconbook.stats.svr import nu_svr

    rng = np.random.default_rng(0)
    signature = rng.normal(size=(genes if folder.name == "study" else 50, 7))
    samples = rng.dirichlet(np.ones(7), 3) @ signature.T + rng.standard_t(3, (3, len(signature)))
    if peer:
        return lambda: [NuSVR(kernel="linear", nu=0.5).fit(signature, sample) for sample in samples]
    return partial(nu_svr, signature, samples, np.full(3, 0.5))


def _scanpy(folder: Path) -> Call:
    import scanpy

    atlas = scanpy.read_h5ad(folder / "reference.h5ad")
    return partial(scanpy.tl.rank_genes_groups, atlas, "cell_type", method="t-test")


def _read_atlas(folder: Path) -> Call:
    return lambda: db.read_reference(folder / "reference.h5ad").pseudobulk


SVR_GENES = (1000, 4000, 16000)
TASKS: dict[str, Callable[[Path], Call]] = {
    "read-bulk": lambda folder: partial(db.read_bulk, folder / "bulk.tsv.gz"),
    "read-atlas": _read_atlas,
    "mean-ratio": partial(_gene_set, "mean-ratio-top25"),
    "1vall": partial(_gene_set, "1vall-top25"),
    "hvg": partial(_gene_set, "hvg10"),
    "bisque-in-memory": _bisque_in_memory,
    "dream": _dream,
    "simulations": _simulations,
    "scanpy-t-test": _scanpy,
    **{f"svr-{genes}": partial(_svr, genes, False) for genes in SVR_GENES},
    **{f"scikit-learn-svr-{genes}": partial(_svr, genes, True) for genes in SVR_GENES},
}

if __name__ == "__main__":
    task, folder = sys.argv[1], Path(sys.argv[2])
    method, _, markers = task.partition(":")
    prepare = TASKS.get(task, partial(_method, method, markers or None))
    prepare(folder.with_name("small"))()
    call = prepare(folder)
    start = time.perf_counter()
    call()
    print(time.perf_counter() - start)
