"""An assay as a checked table of genes × samples or cell types, on a linear scale."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.disk_sources import as_dense, sample_of
from deconbook.io.experiment import Assay
from deconbook.io.gene_rows import GeneRows, gene_rows, sum_rows
from deconbook.io.limits import check_size
from deconbook.io.text import as_text
from deconbook.io.units import LOGS, TITLES, check_logged, log_error, look_logged, table_units, unlog


class Expression(NamedTuple):
    """A table of finite, non-negative values with unique labels and no empty column."""

    values: pd.DataFrame
    units: str
    genes: GeneRows
    notes: tuple[str, ...]


def checked_table(assay: Assay, name: str, units: str | None, *, column: str, option: str) -> Expression:
    """Check an assay and settle its units. Messages call its columns ``column``, and name ``option`` for units."""
    columns = _column_names(assay, name, column)
    genes = gene_rows(assay.genes, name)
    check_size(name, "values held in memory", len(columns) * len(genes.targets))
    values = as_dense(assay.values).T
    notes = list(genes.notes)

    def first_where(faulty: np.ndarray) -> str:
        row, position = np.unravel_index(faulty.argmax(), faulty.shape)
        return (
            f"{faulty.sum():,} in all, the first for gene '{assay.genes.index[row]}' in {column} '{columns[position]}'"
        )

    low, high = values.min(), values.max()
    if np.isnan(low) or high == np.inf or (low == -np.inf and units not in LOGS and high > 60):
        raise InputError(f"{name} has missing or infinite values: {first_where(~np.isfinite(values))}.")
    if units in LOGS:
        check_logged(name, units, low, high)
        values = _rounded_if_counts(unlog(values, units))
        notes.append(f"Undid the {units} transform of {name}.")
    elif units not in ("linear", "umi") and _is_logged(values, low, high):
        raise log_error(name, option, low, high)
    elif low < 0:
        raise InputError(f"{name} has negative values: {first_where(values < 0)}.")
    values = sum_rows(values, genes.targets)
    totals = values.sum(axis=0)
    if not totals.all():
        raise InputError(f"In {name}, the {column} {listing(columns[totals == 0])} is empty: all its values are zero.")
    reason = "as declared"
    if units is None or units in LOGS:
        units, reason = table_units(sample_of(values), totals, values[:, 0], name)
    size = f"{len(genes.ids):,} genes × {len(columns):,} {column}{'s' * (len(columns) > 1)}"
    notes.append(f"{name} holds {size} in {TITLES[units]} ({reason}).")
    return Expression(pd.DataFrame(values, genes.ids, columns, copy=False), units, genes, tuple(notes))


def _column_names(assay: Assay, name: str, column: str) -> pd.Index:
    check_size(name, f"{column}s", len(assay.observations))
    columns = pd.Index(as_text(assay.observations.index))
    if columns.empty or assay.genes.index.empty:
        raise InputError(f"{name} is empty.")
    if (columns == "").any():
        raise InputError(f"In {name}, {column} number {np.argmax(columns == '') + 1} has no name.")
    if columns.has_duplicates:
        raise InputError(f"{name} has more than one {column} named {listing(columns[columns.duplicated()].unique())}.")
    return columns


def _is_logged(values: np.ndarray, low: float, high: float) -> bool:
    if not look_logged(np.array([0.5, high])) or (low >= 0 and high <= 1):
        return False
    # Shares and percentages are small too, and whole numbers are logarithms only if thousands of genes stay so low.
    if low >= 0 and np.allclose(values.sum(axis=0), 100, rtol=0.005):
        return False
    sample = sample_of(values)
    return look_logged(sample) or (len(values) > 1000 and np.median(sample) > high / 5)


def _rounded_if_counts(values: np.ndarray) -> np.ndarray:
    sample = sample_of(values)
    if np.allclose(sample, np.rint(sample), rtol=1e-4, atol=0) and (sample < 100).any():
        np.rint(values, out=values)
    return values
