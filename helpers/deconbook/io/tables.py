"""A table of expression as an assay: which column has the ids, which are annotation, and which way round it is."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError, listing
from deconbook.io import columns as names
from deconbook.io.columns import is_id_name, position_columns
from deconbook.io.experiment import Assay
from deconbook.io.genes import id_type
from deconbook.io.text import as_text, column_key
from deconbook.io.text_matrix import TextMatrix, read_text_matrix

_ANNOTATION = {*names.LENGTH_NAMES, *names.ENTREZ_NAMES, *names.SUMMARY_NAMES, "geneid"}
_ROW_NUMBER_NAMES = ("", "x", "unnamed0", "index", "row", "no", "v1")
# What RSEM, salmon, kallisto and STAR call the counts, in a file of one sample.
_ONE_SAMPLE_COUNTS = ("expectedcount", "numreads", "estcounts", "unstranded")
_MANY = 50


def file_assay(path: Path, cells: Collection[str] = ()) -> Assay:
    """Read a text or xlsx table. The names of single ``cells`` settle its orientation, and keep it sparse."""
    return _assay(read_text_matrix(path, keep_sparse=bool(cells)), path.name, cells)


def frame_assay(frame: pd.DataFrame, name: str, cells: Collection[str] = ()) -> Assay:
    """Take a DataFrame, whose ids are its index or one of its columns."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{name} has several levels of column names, and needs one.")
    numeric = np.array([kind.kind in "iuf" for kind in frame.dtypes], bool)
    positions = frame.columns.isin(position_columns(frame.columns))
    for position in np.flatnonzero(~numeric & ~positions):
        numeric[position] = _holds_numbers(frame.iloc[:, position], name)
    numeric &= ~positions
    if not numeric.any() or frame.empty:
        raise InputError(f"{name} has no column of numbers.")
    ids = frame.index.to_frame(index=False).set_axis([level or "" for level in frame.index.names], axis=1)
    text = pd.concat([ids, frame.iloc[:, ~numeric].reset_index(drop=True)], axis=1)
    values = (frame if numeric.all() else frame.iloc[:, numeric].apply(pd.to_numeric)).to_numpy(float, na_value=np.nan)
    corner = () if frame.index.name or column_key(frame.columns.name) not in names.GENE_NAMES else ("sample",)
    text.columns = [*corner, *as_text(text.columns)[len(corner) :]]
    return _assay(TextMatrix(values, as_text(frame.columns[numeric]), text, ()), name, cells)


def _holds_numbers(column: pd.Series, name: str) -> bool:
    if column.dtype.kind == "b" or is_id_name(str(column.name)):
        return False
    bad = pd.to_numeric(column.astype(object), errors="coerce").isna() & column.notna()
    if 0 < bad.mean() < 0.5:
        where = f"row '{column.index[bad][0]}', column '{column.name}'"
        raise InputError(f"In {name}, the value in {where} is '{column[bad].iloc[0]}', not a number.")
    return not bad.any()


def _assay(table: TextMatrix, name: str, cells: Collection[str]) -> Assay:
    values, columns, text, notes = _with_ids_first(table, name)
    rows, corner = pd.Index(as_text(text.iloc[:, 0])), str(text.columns[0])
    text = text.iloc[:, 1:].set_axis(rows)
    text = text.loc[:, (text.columns != "") & ~text.columns.duplicated()]
    keys = [column_key(column) for column in columns]
    kept = np.array([key not in _ANNOTATION for key in keys])
    for position in np.flatnonzero(~kept):
        text[columns[position]] = values[:, [position]].sum(axis=1)
    if len(text.columns):
        notes += (f"Set aside the columns {listing(text.columns, 8)} of {name}, which are not expression.",)
    if (counts := _one_sample(values, keys)) is not None:
        notes += (f"{name} is one sample: took its column '{columns[counts]}'.",)
        kept, columns = np.arange(len(keys)) == counts, [name.partition(".")[0]] * len(keys)
    if not kept.any():
        raise InputError(f"{name} has no column of expression.")
    first, last = np.flatnonzero(kept)[[0, -1]]
    if not kept.all():
        values = values[:, first : last + 1] if kept[first : last + 1].all() else values[:, kept]
    across = pd.DataFrame(index=pd.Index(columns)[kept])
    if _genes_in_columns(values, rows, across.index, corner, cells):
        return Assay(values, across, text, True, (*notes, f"{name} has genes in columns."))
    return Assay(values.T, text, across, True, (*notes, f"{name} has genes in rows."))


def _with_ids_first(table: TextMatrix, name: str) -> TextMatrix:
    """Look past a first column that is empty, numbers the rows, or is already a sample or a chromosome."""
    values, columns, text, notes = table
    if text.shape[1] > 1 and not text.columns[0] and (text.iloc[:, 0] == "").all():
        return _with_ids_first(table._replace(text=text.iloc[:, 1:]), name)
    corner = text.columns[0]
    positions = position_columns(text.columns)
    numbers = pd.to_numeric(text.iloc[:, 0], errors="coerce")
    if is_id_name(corner) or (corner not in positions and numbers.isna().any()):
        return table
    usable = [at for at, column in enumerate(text.columns) if at and column and column not in positions]
    named = [at for at in usable if is_id_name(text.columns[at])]
    if corner not in positions and column_key(corner) not in _ROW_NUMBER_NAMES:
        if not named and numbers.is_unique and (numbers % 1 == 0).all():
            return table
        if not named or sparse.issparse(values):
            raise InputError(f"{name} should start with a column of ids, but its column '{corner}' holds numbers.")
        values, columns = np.column_stack([numbers, values]), [corner, *columns]
    candidates = named or [at for at in usable if 2 * text.iloc[:, at].nunique() > len(text)]
    if not candidates:
        return table
    order = [candidates[0], *(at for at in range(1, text.shape[1]) if at != candidates[0])]
    return TextMatrix(values, columns, text.iloc[:, order], notes)


def _one_sample(values: Any, keys: list[str]) -> int | None:
    if keys == ["unstranded", "forward", "reverse"]:
        # Below STAR's four summary rows, a stranded library has nearly all its reads in one of the last two columns.
        totals = values[4:].sum(axis=0)
        return 1 + int(totals[1:].argmax()) if totals[1:].max() > 0.8 * totals[1:].sum() else 0
    counts = [position for position, key in enumerate(keys) if key in _ONE_SAMPLE_COUNTS]
    return counts[0] if counts and any(key.startswith("tpm") for key in keys) else None


def _genes_in_columns(values: Any, rows: pd.Index, columns: pd.Index, corner: str, cells: Collection[str]) -> bool:
    if cells:
        in_rows, in_columns = (sum(name in cells for name in side) for side in (rows, columns))
        if in_rows != in_columns:
            return in_rows > in_columns
    if len(columns) < min(len(rows), _MANY):
        return False
    down, across = id_type(rows), id_type(columns)
    if down or across:
        return across is not None and (down is None or len(columns) > len(rows))
    if len(columns) < _MANY:
        return column_key(corner) in names.SAMPLE_NAMES
    # The ids are unknown. Totals differ far more between genes than between samples.
    with np.errstate(all="ignore"):
        row_spread, column_spread = (sums.std() / abs(sums.mean()) for sums in (values.sum(1), values.sum(0)))
    if np.isnan(row_spread + column_spread):
        return len(columns) > len(rows)
    return bool(column_spread > (1 if column_key(corner) in names.SAMPLE_NAMES else 2) * row_spread)
