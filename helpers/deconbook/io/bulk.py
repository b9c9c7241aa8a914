"""Read bulk expression in five steps: parse, orient, set aside what is not expression, establish the units, check."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deconbook.core.bulk import BULK_UNITS, Bulk
from deconbook.core.errors import InputError, listing
from deconbook.io.annotation import set_aside
from deconbook.io.assays import Assay
from deconbook.io.disk_sources import as_dense, sample_of
from deconbook.io.gene_rows import sum_rows
from deconbook.io.limits import check_size
from deconbook.io.sample_files import read_files, samples_of
from deconbook.io.text import as_text
from deconbook.io.units import (
    LARGEST_LOG,
    TITLES,
    are_compact,
    check_logged,
    log_error,
    split_units,
    table_is_logged,
    table_units,
    unit_word,
    unlog,
)

if TYPE_CHECKING:
    from anndata import AnnData

type BulkLike = Bulk | AnnData | pd.DataFrame | str | Path | Sequence[str | Path]

_COVERAGE = 1e9


def read_bulk(
    source: BulkLike,
    *,
    units: str | None = None,
    layer: str | None = None,
) -> Bulk:
    """Read and check bulk expression.

    Parameters
    ----------
    source
        A text table or xlsx file with genes in rows or columns, an h5ad file, an R file, a DataFrame or an AnnData.
        Or several tables with the same genes, such as a pipeline's file of each sample, as a list or as their folder.
    units
        ``counts``, ``cpm``, ``tpm``, ``rpkm``, ``fpkm`` or ``linear``; or the logarithm to undo: ``log2``, ``ln``,
        ``log10``, or, of x + 1, ``log2p1``, ``log1p``, ``log10p1``; or both, as in ``log2p1:tpm``. By default they are
        told from the content, and values that look like logarithms are refused.
    layer
        The matrix to take from a file that holds several. By default, the counts.

    Returns
    -------
    The table as genes × samples, with repeated genes summed. Its ``notes`` say what was found and changed.
    """
    units = unit_word(units, BULK_UNITS)
    if isinstance(source, Bulk):
        return source if units is None else _declared(source, units)
    if isinstance(source, str | Path | list | tuple):
        assay, name = read_files([source] if isinstance(source, str | Path) else source, units, layer)
    else:
        name = Bulk.name
        assay = samples_of(source, name, units, layer)
    return checked_table(assay, name, units)


def _declared(bulk: Bulk, units: str) -> Bulk:
    if units == bulk.units and not bulk.unit_choices:
        return bulk
    assay = Assay(bulk.values.to_numpy().T, pd.DataFrame(index=bulk.genes), pd.DataFrame(index=bulk.samples))
    again = checked_table(assay, bulk.name, units)
    return replace(
        again, notes=bulk.notes + again.notes, gene_lengths=bulk.gene_lengths, other_ids=bulk.other_ids, obs=bulk.obs
    )


def checked_table(assay: Assay, name: str, units: str | None, column: str = "sample", option: str = "--units") -> Bulk:
    """Take an assay through the last three steps. Messages call its columns ``column``; ``option`` sets units."""
    check_size(name, f"{column}s", len(assay.observations))
    check_size(name, "values held in memory", len(assay.observations) * len(assay.genes))
    if assay.values.shape != (len(assay.observations), len(assay.genes)) or 0 in assay.values.shape:
        raise InputError(f"{name} is empty, or its matrix does not fit its lists of {column}s and genes.")
    assay, genes = set_aside(replace(assay, values=as_dense(assay.values)), name, column, units)
    columns = _column_names(assay, name, column)
    notes = [*assay.notes, *genes.notes]
    values = assay.values.T
    ids = assay.genes.index
    if (genes.targets < 0).any():
        kept = genes.targets >= 0
        values = sum_rows(values, np.where(kept, kept.cumsum() - 1, -1))
        ids = ids[kept]

    def refuse(fault: str, faulty: np.ndarray) -> InputError:
        row, position = np.unravel_index(faulty.argmax(), faulty.shape)
        place = f"the first for gene '{ids[row]}' in {column} '{columns[position]}'"
        return InputError(f"{name} has {fault} values: {faulty.sum():,} in all, {place}.")

    log, units = split_units(units)
    low = values.min()
    tops = values.max(axis=0)
    high = tops.max()
    if np.isnan(low) or high == np.inf or (low == -np.inf and not log and high > 60):
        faulty = ~np.isfinite(values)
        assay.check_readable([*columns[faulty.any(axis=0)], *ids[faulty.any(axis=1)]], name)
        raise refuse("missing or infinite", faulty)
    if log:
        check_logged(name, log, low, high)
        values = _rounded_if_counts(unlog(values, log))
        notes.append(f"Undid the {log} transform of {name}.")
    elif units not in ("linear", "umi") and table_is_logged(values, sample_of(values)):
        raise log_error(name, option, low, high)
    elif units not in ("linear", "umi") and len(logged := columns[_logged_among_linear(values, tops)]):
        raise InputError(f"In {name}, {listing(logged)} look log-transformed, and the other {column}s do not.")
    elif low < 0:
        raise refuse("negative", values < 0)
    table = pd.DataFrame(sum_rows(values, genes.targets[genes.targets >= 0]), genes.ids, columns, copy=False)
    totals = table.to_numpy().sum(axis=0)
    if len(empty := columns[totals == 0]):
        raise InputError(f"In {name}, the {column} {listing(empty)} is empty: all its values are zero.")
    reason = "as declared"
    if units is None:
        units, reason = table_units(table, sample_of(table.to_numpy()), totals, assay.named_units, name)
    choices = () if units else tuple(f"{log}:{unit}" if log else unit for unit in BULK_UNITS)
    size = f"{len(table):,} genes × {len(columns):,} {column}{'s' * (len(columns) > 1)}"
    notes.append(f"{name} holds {size} in {TITLES[units or 'linear']} ({reason or 'as the values do not show which'}).")
    if units == "counts" and column == "sample" and np.median(totals) > _COVERAGE:
        notes.append(
            f"The totals of {name} are like recount3's sums of coverage. Those are proportional to reads, but "
            "intervals and tests take them for far more reads: convert them with recount3::compute_read_counts."
        )
    obs = assay.observations.set_axis(columns) if len(assay.observations.columns) else None
    return Bulk(table, units or "linear", name, tuple(notes), genes.lengths, genes.other_ids, obs, choices)


def _logged_among_linear(values: np.ndarray, tops: np.ndarray) -> list[int]:
    is_low = (tops <= LARGEST_LOG) & (tops.max() > 10 * LARGEST_LOG) & (len(values) >= 200)
    return [position for position in np.flatnonzero(is_low).tolist() if are_compact(values[:, position])]


def _column_names(assay: Assay, name: str, column: str) -> pd.Index:
    columns = pd.Index(as_text(assay.observations.index))
    if (columns == "").any():
        raise InputError(f"In {name}, {column} number {np.argmax(columns == '') + 1} has no name.")
    if columns.has_duplicates:
        raise InputError(f"{name} has more than one {column} named {listing(columns[columns.duplicated()].unique())}.")
    return columns


def _rounded_if_counts(values: np.ndarray) -> np.ndarray:
    sample = sample_of(values)
    if np.allclose(sample, np.rint(sample), rtol=1e-4, atol=0) and (sample < 100).any():
        np.rint(values, out=values)
    return values
