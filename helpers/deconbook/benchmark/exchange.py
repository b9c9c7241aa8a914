"""Cases out, and estimates back in, as plain files: how a program in another language enters the benchmark."""

import gzip
from pathlib import Path

import pandas as pd

from deconbook.benchmark.cases import Case, describe_cases
from deconbook.core.errors import InputError, listing
from deconbook.core.estimate import shares
from deconbook.core.reference import Reference
from deconbook.io.matching import match_inputs
from deconbook.io.samples import read_samples, respelt

# With no time stamp, the same case gives the same bytes.
_GZIP = {"method": "gzip", "compresslevel": 1, "mtime": 0}
_ROUNDING = 1e-6


def export_cases(cases: list[Case], folder: Path) -> None:
    """Write ``cases.tsv`` and a folder per case, whose bulk and reference have the same gene ids."""
    descriptions = describe_cases(cases)
    for case in cases:
        bulk, reference = match_inputs(case.bulk, case.reference)
        descriptions.loc[case.name, "units"] = bulk.units
        own = folder / case.name
        own.mkdir()
        for name, table in {"bulk": bulk.values, "signature": reference.signature()}.items():
            table.to_csv(own / f"{name}.tsv.gz", sep="\t", index_label="gene", float_format="%.10g", compression=_GZIP)
        case.truth.to_csv(own / "truth.tsv", sep="\t", index_label="sample", na_rep="NA")
        if reference.has("cells"):
            _export_cells(reference, own / "cells")
    descriptions.to_csv(folder / "cases.tsv", sep="\t")


def _export_cells(reference: Reference, folder: Path) -> None:
    """Write the three files of a 10x Genomics folder, and the cells' labels."""
    from scipy.io import mmwrite

    folder.mkdir()
    with gzip.GzipFile(folder / "matrix.mtx.gz", "wb", compresslevel=1, mtime=0) as file:
        mmwrite(file, reference.cells.matrix().T, symmetry="general")
    labels = reference.cell_labels[["cell_type", "donor"]]
    labels = labels.set_axis([f"cell{number + 1}" for number in range(len(labels))])
    labels.to_csv(folder / "labels.tsv", sep="\t", index_label="cell")
    features = pd.DataFrame({"id": reference.genes, "name": reference.genes, "kind": "Gene Expression"})
    for name, table in {"features": features, "barcodes": labels.index.to_frame()}.items():
        table.to_csv(folder / f"{name}.tsv.gz", sep="\t", header=False, index=False, compression=_GZIP)


def estimate_files(folder: Path, cases: list[Case]) -> dict[str, Path]:
    """Find the table ``CASE.tsv`` or ``CASE.csv`` of each case that has one."""
    found = {}
    for case in cases:
        paths = [path for suffix in (".tsv", ".csv") if (path := folder / f"{case.name}{suffix}").is_file()]
        if len(paths) > 1:
            raise InputError(f"'{folder}' holds both {paths[0].name} and {paths[1].name}. Keep one.")
        if paths:
            found[case.name] = paths[0]
    if not found:
        raise InputError(f"'{folder}' holds no table named after a case, such as {cases[0].name}.tsv.")
    return found


def read_estimates(path: Path, case: Case) -> pd.DataFrame:
    """Read samples × cell types, or its transpose, as shares of the reference's types. Other columns are ignored."""
    samples = case.truth.dropna(how="all").index
    cell_types = case.reference.cell_types
    table = read_samples(path)
    if cell_types.isin(respelt(list(table.index), list(cell_types))).any():
        table = table.T
    table.index = respelt(list(table.index), list(samples))
    table.columns = respelt(list(table.columns), list(cell_types))
    if len(absent := cell_types.difference(table.columns)):
        raise InputError(f"{path} has no cell type {listing(absent)}. It has {listing(table.columns, 12)}.")
    if len(absent := samples.difference(table.index)):
        raise InputError(
            f"{path} has no sample {listing(absent, 3)}; it has {listing(table.index, 3)}. "
            "Score with the study and seed with which the cases were exported."
        )
    values = table.loc[samples, cell_types].apply(pd.to_numeric, errors="coerce")
    totals = values.sum(axis=1)
    usable = values.ge(-_ROUNDING * totals, axis=0).all(axis=1) & totals.between(0, float("inf"), inclusive="neither")
    if not usable.all():
        raise InputError(f"In {path}, {listing(samples[~usable])} has a missing or negative share, or only zeros.")
    return shares(values.clip(lower=0))
