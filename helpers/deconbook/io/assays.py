"""What every format gives: matrices with their genes, and their samples or cells. A table is oriented to become one."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import ChoiceError, InputError, listing, unknown
from deconbook.io.columns import GENE_NAMES, SAMPLE_NAMES, is_id_name, position_columns
from deconbook.io.disk_sources import sample_of
from deconbook.io.genes import id_type
from deconbook.io.parsing import Table
from deconbook.io.text import as_text, column_key
from deconbook.io.units import are_whole, look_logged, split_units, unit_in

_COUNTS = ("counts", "RNA", "originalexp", "raw_counts", "count")
_MAIN = ("raw.X", "X")
_NEVER = ("spliced", "unspliced", "ambiguous", "length", "scale.data")
_ROW_NUMBER_NAMES = ("", "x", "unnamed0", "index", "row", "no", "v1")
_MANY = 50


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
    named_units
        The units that the name of the matrix, or of its columns, states.
    unreadable
        The first row and cell that is not a number, in each of a table's columns that has one.
    """

    values: Any
    genes: pd.DataFrame
    observations: pd.DataFrame
    is_table: bool = False
    notes: tuple[str, ...] = ()
    named_units: str | None = None
    unreadable: dict[str, tuple[str, str]] = field(default_factory=dict)

    @cached_property
    def sample(self) -> np.ndarray:
        """Some of the values that are not zero, from all over the matrix."""
        if isinstance(self.values, np.ndarray) or sparse.issparse(self.values):
            return sample_of(self.values)
        return self.values.sample()

    def check_readable(self, lines: Iterable[str], name: str) -> None:
        """Refuse the text that a table has in place of a number, in the column of one of these genes or samples."""
        for column in filter(self.unreadable.__contains__, lines):
            row, cell = self.unreadable[column]
            raise InputError(f"In {name}, the value in row '{row}', column '{column}' is '{cell[:40]}', not a number.")


@dataclass(frozen=True, eq=False)
class Experiment:
    """The assays of one file, by name."""

    assays: dict[str, Assay]

    @property
    def observations(self) -> pd.DataFrame:
        """The samples or cells of the first assay."""
        return next(iter(self.assays.values())).observations


def choose_assay(
    experiment: Experiment, name: str, layer: str | None, units: str | None, option: str
) -> tuple[str, Assay]:
    """Take the named assay, or else the one that holds raw counts or the declared units. ``option`` names one."""
    assays = experiment.assays
    if not assays:
        raise InputError(f"{name} holds no matrix of expression.")
    if layer is not None and layer not in assays:
        within = {key: assay for key, assay in assays.items() if key.startswith(f"{layer}/")}
        if not within:
            raise unknown(f"layer of {name},", layer, filter(None, assays))
        return choose_assay(Experiment(within), name, None, units, option)
    if layer is None:
        found = list(assays) if len(assays) == 1 else _likeliest(assays, units)
        if len(found) != 1:
            choices = found or list(assays)
            message = f"{name} holds several matrices that could be the one to use: {listing(choices, 12)}."
            raise ChoiceError(f"{message} Name one with {option} (layer= in Python).", option, choices)
        layer = found[0]
    assay = assays[layer]
    chosen = [f"Took '{layer}' from {name}, which holds {listing(assays, 8)}."] if len(assays) > 1 else []
    return layer, replace(assay, notes=(*chosen, *assay.notes), named_units=_named_units(layer, assay))


def _own_name(key: str) -> str:
    return key.rpartition("/")[2]


def _named_units(key: str, assay: Assay) -> str | None:
    return assay.named_units or unit_in(_own_name(key))


def _has_samples_of(assay: Assay, other: Assay) -> bool:
    """Say whether two assays hold the same samples, or some cells of one object, as a Seurat sketch does."""
    own = assay.observations
    described_alike = len(own.columns) > 0 and own.columns.equals(other.observations.columns)
    return own.index.equals(other.observations.index) or (
        described_alike and own.index.isin(other.observations.index).all()
    )


def _likeliest(assays: dict[str, Assay], units: str | None) -> list[str]:
    """Give the assays that could be meant. Names and values decide only among forms of the same samples."""
    largest = max(assays.values(), key=lambda assay: np.prod(assay.values.shape))
    # Beside a matrix there is often a table of its samples, with a few numbers in it.
    assays = {
        key: assay
        for key, assay in assays.items()
        if _own_name(key) not in _NEVER
        and (not assay.is_table or assay.genes.index.isin(largest.genes.index).any() or id_type(assay.genes.index))
    }
    if not split_units(units)[0]:
        # Test results and components, which a saved workspace has beside its counts, are often negative.
        assays = {
            key: assay
            for key, assay in assays.items()
            if _has_samples_of(assay, largest) or not (assay.sample < 0).any()
        }
    if not all(_has_samples_of(assay, largest) for assay in assays.values()):
        return list(assays)
    if units not in (None, "counts") and (named := [key for key in assays if _named_units(key, assays[key]) == units]):
        return named
    samples = {key: assay.sample for key, assay in assays.items() if len(assay.sample)}
    positive = [key for key in samples if samples[key].min() > 0]
    whole = [key for key in positive if are_whole(samples[key])]
    logged = [key for key in samples if look_logged(samples[key])]
    logged = [key for key in logged if key in positive] or logged
    linear = [key for key in positive if key not in whole + logged]
    if split_units(units)[0]:
        found = logged
    elif units in ("cpm", "tpm", "rpkm"):
        found = linear
    else:
        # Estimated counts, as from salmon or after removing ambient RNA, are not whole.
        by_name = ([key for key in whole + linear if _own_name(key) == usual] for usual in _COUNTS)
        named = next(filter(None, by_name), [])
        main = [key for key in _MAIN if key in whole]
        if len(named) == 1 or (main and main == sorted(whole, reverse=True)):
            return [max(named + main, key=lambda key: len(assays[key].genes))]
        found = named or whole or linear or logged[:1]
    return found[:1] if all(np.array_equal(samples[key], samples[found[0]]) for key in found) else found


def frame_table(frame: pd.DataFrame, name: str) -> Table:
    """Take a DataFrame, whose ids are its index or one of its columns."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{name} has several levels of column names, and needs one.")
    numeric = np.array([kind.kind in "iuf" for kind in frame.dtypes], bool)
    unreadable = {}
    for position in np.flatnonzero(~numeric):
        column = frame.iloc[:, position]
        if column.dtype.kind != "b" and not is_id_name(str(column.name)):
            texts = column[pd.to_numeric(column.astype(object), errors="coerce").isna() & column.notna()]
            numeric[position] = 2 * len(texts) < len(column)
            if len(texts):
                unreadable[str(column.name)] = str(texts.index[0]), str(texts.iloc[0])
    numeric &= ~frame.columns.isin(position_columns(frame.columns))
    if not numeric.any() or frame.empty:
        raise InputError(f"{name} has no column of numbers.")
    corner = "sample" if column_key(frame.columns.name) in GENE_NAMES else ""
    ids = frame.index.to_frame(index=False).set_axis([level or corner for level in frame.index.names], axis=1)
    text = pd.concat([ids, frame.iloc[:, ~numeric].reset_index(drop=True)], axis=1)
    numbers = frame.iloc[:, numeric].apply(pd.to_numeric, errors="coerce") if unreadable or not numeric.all() else frame
    values = numbers.to_numpy(float, na_value=np.nan)
    return Table(values, as_text(numbers.columns), text.set_axis(as_text(text.columns), axis=1), unreadable)


def orient(table: Table, name: str, cells: Collection[str] = ()) -> Assay:
    """Find a table's ids, and which way round it is. The names of single ``cells`` settle that."""
    values, columns, text, unreadable, notes = _with_ids_first(table, name)
    down = text.iloc[:, 1:].set_axis(pd.Index(text.iloc[:, 0].to_numpy()))
    down = down.loc[:, (down.columns != "") & ~down.columns.duplicated()]
    across = pd.DataFrame(index=pd.Index(columns))
    if _genes_in_columns(values, down.index, across.index, text.columns[0], cells):
        return Assay(values, across, down, True, (*notes, f"{name} has genes in columns."), unreadable=unreadable)
    return Assay(values.T, down, across, True, (*notes, f"{name} has genes in rows."), unreadable=unreadable)


def _with_ids_first(table: Table, name: str) -> Table:
    """Look past a first column that is empty, numbers the rows, or is already a sample, a gene or a chromosome."""
    values, columns, text, unreadable, notes = table
    corner = text.columns[0]
    if text.shape[1] > 1 and not corner and (text.iloc[:, 0] == "").all():
        return _with_ids_first(table._replace(text=text.iloc[:, 1:]), name)
    positions = position_columns(text.columns)
    if any(map(is_id_name, text.columns[1:])) and 2 * text.iloc[:, 0].nunique() <= len(text):
        # A column of few values, such as a biotype, describes the rows as a chromosome does.
        positions.add(corner)
    if is_id_name(corner) or (corner not in positions and pd.to_numeric(text.iloc[:_MANY, 0], "coerce").isna().any()):
        return table
    usable = [at for at, column in enumerate(text.columns) if at and column and column not in positions]
    named = [at for at in usable if is_id_name(text.columns[at])]
    if corner not in positions and column_key(corner) not in _ROW_NUMBER_NAMES:
        numbers = pd.to_numeric(text.iloc[:, 0], "coerce")
        is_like_next = re.sub(r"\d", "0", corner) == re.sub(r"\d", "0", columns[0]) or id_type(pd.Index([corner]))
        if not named and not is_like_next and numbers.is_unique and (numbers.dropna() % 1 == 0).all():
            return table
        if not named and len(columns) < _MANY and not id_type(pd.Index(columns)):
            raise InputError(f"{name} should start with a column of ids, but its column '{corner}' holds numbers.")
        parts = [numbers.to_numpy(float)[:, None], values]
        values = sparse.hstack(parts, "csr") if sparse.issparse(values) else np.hstack(parts)
        columns = [corner, *columns]
        if not named:
            numbered = text.iloc[:, 1:].copy()
            numbered.insert(0, "sample", range(1, len(text) + 1), allow_duplicates=True)
            note = f"The rows of {name} have no names, and were numbered."
            return Table(values, columns, numbered, unreadable, (*notes, note))
    candidates = named or [at for at in usable if 2 * text.iloc[:, at].nunique() > len(text)]
    if not candidates:
        return table
    order = [candidates[0], *(at for at in range(1, text.shape[1]) if at != candidates[0])]
    return Table(values, columns, text.iloc[:, order], unreadable, notes)


def _genes_in_columns(values: Any, rows: pd.Index, columns: pd.Index, corner: str, cells: Collection[str]) -> bool:
    if cells:
        in_rows = sum(name in cells for name in as_text(rows))
        in_columns = sum(name in cells for name in columns)
        if in_rows != in_columns:
            return in_rows > in_columns
    names_samples = column_key(corner) in SAMPLE_NAMES
    if len(columns) < min(len(rows), _MANY):
        return names_samples and not id_type(rows) and bool(id_type(columns))
    down = id_type(rows)
    across = id_type(columns)
    if down or across:
        return across is not None and (down is None or len(columns) > len(rows))
    if 2 * columns.nunique() <= len(columns):
        return False
    if len(columns) < _MANY:
        return names_samples
    # The ids are unknown. Totals differ far more between genes than between samples.
    by_row = _spread(values.sum(axis=1))
    by_column = _spread(values.sum(axis=0))
    if np.isnan(by_row + by_column):
        return len(columns) > len(rows)
    return bool(by_column > (1 if names_samples else 2) * by_row)


def _spread(totals: np.ndarray) -> float:
    """Give a relative spread that a few totals or lines of annotation do not move."""
    low, middle, high = np.quantile(np.nan_to_num(totals), [0.1, 0.5, 0.9])
    with np.errstate(all="ignore"):
        return (high - low) / abs(middle + high)
