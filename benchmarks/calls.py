"""Time Python calls: ``python -m benchmarks.calls FOLDER TASK...`` prints each one's seconds and peak memory.

A task takes the inputs and returns the call. Each runs in a fork of its own, after a trial on small input,
so that no import is timed and no call profits from another.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import deconbook as db
from benchmarks.measure import peak_gb
from deconbook.benchmark.resampling import equal_proportions
from deconbook.stats.dream import dream
from deconbook.stats.svr import nu_svr

Call = Callable[[], object]
SVR_GENES = (1000, 4000, 16000)
_MODEL = {"covariates": ["age"], "donor": "subject"}


class Inputs:
    """One folder's files, read as far as every task needs them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.is_trial = folder.name == "small"
        self.bulk = db.read_bulk(folder / "bulk.tsv.gz")
        self.reference = db.read_reference(folder / "reference.h5ad")
        self.samples = folder / "samples.tsv"
        self.estimate = db.deconvolve(self.bulk, self.reference)
        db.find_markers(self.reference)


def _method(name: str, inputs: Inputs) -> Call:
    # The R programs were timed on the top 25 markers. Ballast and Coex choose their own genes.
    markers = None if name in ("ballast", "coex") or inputs.folder.name.startswith("types") else "mean-ratio-top25"
    return partial(db.deconvolve, inputs.bulk, inputs.reference, method=name, markers=markers)


def _gene_set(name: str, inputs: Inputs) -> Call:
    return partial(db.find_markers, db.read_reference(inputs.folder / "reference.h5ad"), name)


def _dream(inputs: Inputs) -> Call:
    """Test made-up groups, donors and covariates in the first 38 samples, as in one DLPFC extraction."""
    counts = inputs.bulk.values.iloc[:, :38]
    size = counts.shape[1]
    table = pd.DataFrame(np.random.default_rng(0).random((size, 3)), counts.columns, ["a", "b", "c"])
    table = table.assign(group=np.resize(["x", "y"], size), donor=[f"d{i // 4}" for i in range(size)])
    return partial(dream, counts, table, ("group", "x", "y"), covariates=["a", "b", "c"])


def _svr(genes: int, peer: bool, inputs: Inputs) -> Call:
    rng = np.random.default_rng(0)
    signature = rng.normal(size=(50 if inputs.is_trial else genes, 7))
    samples = rng.dirichlet(np.ones(7), 3) @ signature.T + rng.standard_t(3, (3, len(signature)))
    if not peer:
        return partial(nu_svr, signature, samples, np.full(3, 0.5))
    from sklearn.svm import NuSVR

    return lambda: [NuSVR(kernel="linear", nu=0.5).fit(signature, sample) for sample in samples]


def _scanpy(inputs: Inputs) -> Call:
    import scanpy

    atlas = scanpy.io.read_h5ad(inputs.folder / "reference.h5ad")
    return partial(scanpy.tl.rank_genes_groups, atlas, "cell_type", method="t-test")


def _genes(inputs: Inputs, donor: str | None) -> Call:
    options = _MODEL | {"donor": donor}
    return partial(db.compare_genes, inputs.bulk, inputs.samples, "diagnosis", inputs.estimate, **options)


def _pydeseq2(inputs: Inputs) -> Call:
    bulk = db.Bulk(inputs.bulk.values.iloc[: 20 if inputs.is_trial else 200])
    return partial(db.compare_genes, bulk, inputs.samples, "diagnosis", inputs.estimate, donor=None, model="pydeseq2")


TASKS: dict[str, Callable[[Inputs], Call]] = {
    "mean-ratio": partial(_gene_set, "mean-ratio-top25"),
    "1vall": partial(_gene_set, "1vall-top25"),
    "hvg": partial(_gene_set, "hvg10"),
    "dream": _dream,
    "replicates": lambda x: partial(equal_proportions, x.bulk, x.reference, replicates=2 if x.is_trial else 1000),
    "groups": lambda x: partial(db.compare_groups, x.estimate, x.samples, "diagnosis", **_MODEL),
    "batch": lambda x: partial(db.remove_batch_effect, x.bulk, x.samples, "batch", group="diagnosis", **_MODEL),
    "calibration": lambda x: partial(db.calibrate, x.estimate, x.folder / "measured.tsv"),
    "genes-linear": partial(_genes, donor=None),
    "genes-mixed": partial(_genes, donor="subject"),
    "genes-pydeseq2": _pydeseq2,
    "type-expression": lambda x: partial(db.cell_type_expression, x.bulk, x.estimate),
    "sample-expression": lambda x: partial(db.sample_expression, x.bulk, x.estimate),
    "benchmark": lambda x: partial(db.benchmark, ["ballast"], study=x.folder / "study.toml"),
    "scanpy-t-test": _scanpy,
    **{f"svr-{genes}": partial(_svr, genes, False) for genes in SVR_GENES},
    **{f"scikit-learn-svr-{genes}": partial(_svr, genes, True) for genes in SVR_GENES},
}


def _time(task: str, trial: Inputs, inputs: Inputs) -> None:
    prepare = TASKS.get(task, partial(_method, task))
    prepare(trial)()
    call = prepare(inputs)
    start = time.perf_counter()
    processor_start = time.process_time()
    call()
    seconds = time.perf_counter() - start
    print("timed", seconds, time.process_time() - processor_start, peak_gb(resource.getrusage(resource.RUSAGE_SELF)))


if __name__ == "__main__":
    both = Inputs(Path(sys.argv[1]).with_name("small")), Inputs(Path(sys.argv[1]))
    for name in sys.argv[2:]:
        fork = multiprocessing.get_context("fork").Process(target=_time, args=(name, *both))
        fork.start()
        fork.join()
        if fork.exitcode:
            raise SystemExit(f"The call '{name}' failed.")
