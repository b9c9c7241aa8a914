"""What every reader gives: named matrices with their genes and their samples or cells."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError, listing, unknown
from deconbook.io.disk_sources import sample_of
from deconbook.io.units import LOGS, are_whole, look_logged

_COUNTS = ("counts", "RNA", "originalexp", "raw_counts", "count")
_MAIN = ("raw.X", "X")
_NEVER = ("spliced", "unspliced", "ambiguous", "length")


@dataclass(frozen=True, eq=False)
class Assay:
    """One matrix of expression.

    Attributes
    ----------
    values
        Samples or cells × genes: an array, a sparse matrix, or a source on disk.
    genes, observations
        What the file says of each gene and of each sample or cell, indexed by their names.
    is_table
        Whether it was a bare table, which has no place for labels.
    notes
        Sentences on what was chosen.
    """

    values: Any
    genes: pd.DataFrame
    observations: pd.DataFrame
    is_table: bool = False
    notes: tuple[str, ...] = ()

    @cached_property
    def sample(self) -> np.ndarray:
        """Some of the values that are not zero, from all over the matrix."""
        if isinstance(self.values, np.ndarray) or sparse.issparse(self.values):
            return sample_of(self.values)
        return self.values.sample()


@dataclass(frozen=True, eq=False)
class Experiment:
    """The assays of one file, by name."""

    assays: dict[str, Assay]

    @property
    def observations(self) -> pd.DataFrame:
        """The samples or cells of the first assay."""
        return next(iter(self.assays.values())).observations


def choose_assay(experiment: Experiment, name: str, layer: str | None, units: str | None) -> tuple[Assay, list[str]]:
    """Take the named assay, or else the one that holds raw counts or the declared units. Say which."""
    assays = experiment.assays
    if not assays:
        raise InputError(f"{name} holds no matrix of expression.")
    if layer is None:
        layer = _likeliest(assays, name, units) if len(assays) > 1 else next(iter(assays))
    elif layer not in assays:
        raise unknown(f"layer of {name},", layer, assays)
    chosen = [f"Took '{layer}' from {name}, which holds {listing(assays, 8)}."] if len(assays) > 1 else []
    return assays[layer], [*chosen, *assays[layer].notes]


def _likeliest(assays: dict[str, Assay], name: str, units: str | None) -> str:
    if named := [key for key in assays if key.lower().replace("fpkm", "rpkm") == units]:
        return named[0]
    samples = {key: assay.sample for key, assay in assays.items() if key not in _NEVER and len(assay.sample)}
    whole = [key for key, sample in samples.items() if are_whole(sample) and sample.min() > 0]
    logged = [key for key, sample in samples.items() if key not in whole and look_logged(sample)]
    linear = [key for key, sample in samples.items() if key not in whole + logged and sample.min() > 0]
    if units in LOGS:
        found = logged
    elif units in ("cpm", "tpm", "rpkm"):
        found = linear
    else:
        # Estimated counts, as from salmon or after removing ambient RNA, are not whole.
        found = [key for key in _COUNTS if key in whole + linear][:1]
        found += [key for key in _MAIN if key in whole]
        if found and (found[0] in _COUNTS or len(found) == len(whole)):
            return max(found, key=lambda key: len(assays[key].genes))
        found = whole or linear or logged[:1]
    if found and all(np.array_equal(samples[key], samples[found[0]]) for key in found):
        return found[0]
    raise InputError(
        f"{name} holds several matrices that could be the one to use: {listing(found or assays, 12)}. "
        "Name one with --layer for a reference, --bulk-layer for the bulk, or layer= in Python."
    )
