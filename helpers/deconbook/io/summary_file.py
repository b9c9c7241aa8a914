"""A reference's summary on disk, for reuse by the methods that need no single cells."""

from pathlib import Path

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError
from deconbook.core.kernels import TYPE_SUMS
from deconbook.core.reference import Reference
from deconbook.core.summary import Moments, Pseudobulk, Summary

FORMAT_VERSION = 1
_PER_GENE = {"gene_lengths": float, "other_ids": str}


def write_summary(reference: Reference, path: str | Path) -> None:
    """Save the sums over a reference's cells as a NumPy ``.npz`` archive, which `read_reference` opens."""
    groups = reference.pseudobulk.cells
    text = {
        "genes": reference.genes,
        "cell_type": groups.index.get_level_values("cell_type"),
        "donor": groups.index.get_level_values("donor"),
        "types_as_met": reference.types_as_met,
        "notes": reference.notes,
        "units": [reference.units],
    }
    arrays = {name: np.array(list(values), str) for name, values in text.items()}
    arrays |= {"format_version": np.array(FORMAT_VERSION), "cells": groups.to_numpy()}
    arrays |= {"counts": reference.pseudobulk.counts.to_numpy()}
    arrays |= {term: getattr(reference.moments, term).to_numpy() for term in TYPE_SUMS}
    for name, kind in _PER_GENE.items():
        if (series := getattr(reference, name)) is not None:
            series = series.dropna()
            arrays |= {name: np.array(list(series), kind), f"{name}_genes": np.array(list(series.index), str)}
    with Path(path).open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def read_summary(path: str | Path) -> Reference:
    """Open a summary that `write_summary` saved."""
    name = Path(path).name
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
        version = int(arrays["format_version"])
    except Exception as error:
        raise InputError(f"{name} is not a summary written by 'deconbook summarise', or is damaged.") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{name} has format version {version}, and this deconbook reads {FORMAT_VERSION}: upgrade it.")
    genes = pd.Index(arrays["genes"].tolist(), name="gene")
    groups = pd.MultiIndex.from_frame(pd.DataFrame({key: arrays[key].tolist() for key in ("cell_type", "donor")}))
    types = groups.unique("cell_type")
    summary = Summary(
        Pseudobulk(pd.DataFrame(arrays["counts"], genes, groups), pd.Series(arrays["cells"], groups)),
        Moments(**{term: pd.DataFrame(arrays[term], genes, types) for term in TYPE_SUMS}),
        pd.Index(arrays["types_as_met"].tolist(), name="cell_type"),
    )
    extra = {
        key: pd.Series(arrays[key].tolist(), arrays[f"{key}_genes"].tolist()) for key in _PER_GENE if key in arrays
    }
    return Reference(genes, summary, None, str(arrays["units"][0]), name, tuple(arrays["notes"].tolist()), **extra)
