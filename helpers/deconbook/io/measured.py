"""Shares of cell types that were measured in some samples, by staining or sorting."""

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing, unknown
from deconbook.io.columns import CELL_TYPE_NAMES, SUMMARY_NAMES, named_like
from deconbook.io.samples import Table, checked_path, index_by_sample
from deconbook.io.side_tables import read_text_table
from deconbook.io.text import MISSING, NUMBER_LIKE, as_text, column_key, decimal_mark, parse_number

_VALUE_NAMES = ("proportion", "share", "fraction", "prop", "percent", "percentage", "value", "measured")
_REST_NAMES = ("other", "others", "rest", "unknown", "unclassified", *SUMMARY_NAMES)
# Rounded or separately stained shares may add up to a little over the whole.
_MOST_TOTAL = 1.1


def read_measured(source: Table, samples: pd.Index, cell_types: pd.Index) -> pd.DataFrame:
    """Read measured composition, as shares or percentages, for some of these samples and cell types.

    The table has a row per sample and a column per type, or the reverse, or the columns ``sample``, ``cell_type`` and
    ``proportion``. A stain that covers several types is named as their sum, such as ``Excit+Inhib``.

    Returns
    -------
    Samples × what was measured, as shares, with gaps where nothing was. ``attrs["parts"]`` gives each column's cell
    types, ``attrs["percent"]`` says whether it held percentages, and ``attrs["notes"]`` what was set aside.
    """
    table = source if isinstance(source, pd.DataFrame) else read_text_table(checked_path(source, "measured table"))
    title = table.attrs.get("name", "The measured table")
    separator = table.attrs.get("separator", ",")
    table = _wide(table.set_axis(as_text(table.columns), axis=1), samples, cell_types, title)
    text = pd.DataFrame({name: as_text(values) for name, values in table.items()}, table.index)
    parts = {name: found for name in text if (found := _parts(name, cell_types))}
    for name in text.columns.difference(list(parts), sort=False):
        cells = [cell for cell in text[name] if cell.lower() not in MISSING]
        if cells and all(map(NUMBER_LIKE.fullmatch, cells)) and column_key(name) not in _REST_NAMES:
            raise InputError(
                f"{title}: {unknown('cell type', name, cell_types)} "
                "Name a stain of several types as their sum, such as 'A+B', and remove any other column of numbers."
            )
    if not parts:
        raise InputError(f"{title} names none of the cell types {listing(cell_types, 12)}.")
    named = pd.Index([name for found in parts.values() for name in found])
    if named.has_duplicates:
        raise InputError(f"{title} measures {listing(named[named.duplicated()])} in two columns. Keep one.")
    notes = []
    if len(spare := text.columns.difference(list(parts), sort=False)):
        notes.append(f"Set aside {listing(spare)} of {title}: they are not cell types of the estimate.")
    values = _numbers(text[list(parts)], separator, title).dropna(how="all").dropna(how="all", axis=1)
    if len(absent := values.index.difference(samples, sort=False)):
        raise InputError(f"{title} names {listing(absent)}, but the bulk has {listing(samples)}.")
    marked = text.map(lambda cell: cell.endswith("%")).any(axis=None) or any("%" in name for name in parts)
    percent = marked or values.max(axis=None) > 1
    if percent:
        values /= 100
        notes.append(f"Read {title} as percentages.")
    totals = values.sum(axis=1)
    if len(over := totals.index[totals > _MOST_TOTAL]):
        raise InputError(
            f"In {title}, the types of '{over[0]}' add up to {totals[over[0]]:.0%}. "
            "Give shares or percentages of the whole sample, and not counts of cells."
        )
    _check_one_scale(values, title)
    values.attrs = {"parts": {name: parts[name] for name in values}, "percent": percent, "notes": tuple(notes)}
    return values


def _parts(name: str, cell_types: pd.Index) -> list[str]:
    """Give the cell types that a column's name stands for, or none."""
    if name in cell_types:
        return [name]
    for pieces in ([name], name.split("+")):
        found = [named_like(cell_types, [column_key(piece)]) for piece in pieces]
        if all(len(matches) == 1 for matches in found):
            return [matches[0] for matches in found]
    return []


def _wide(table: pd.DataFrame, samples: pd.Index, cell_types: pd.Index, title: str) -> pd.DataFrame:
    """Turn any of the three layouts into samples × columns."""
    if any(_parts(name, cell_types) for name in table.columns):
        return index_by_sample(table, samples, title)
    types = named_like(table.columns, CELL_TYPE_NAMES)
    values = named_like(table.columns, _VALUE_NAMES)
    if types and values:
        by_type = table.groupby(types[0], sort=False, observed=True)
        return pd.DataFrame({name: index_by_sample(rows, samples, title)[values[0]] for name, rows in by_type})
    if table.columns.isin(samples).any():
        return index_by_sample(index_by_sample(table, cell_types, title).T, samples, title)
    return index_by_sample(table, samples, title)


def _numbers(text: pd.DataFrame, separator: str, title: str) -> pd.DataFrame:
    text = text.map(lambda cell: cell.removesuffix("%").strip())
    mark = decimal_mark(text.to_numpy().ravel(), separator, title) or "."
    values = text.map(lambda cell: parse_number(cell, mark)).astype(float)
    bad = ~(values.ge(0) & np.isfinite(values)) & ~text.map(lambda cell: cell.lower() in MISSING)
    if bad.any(axis=None):
        sample, column = bad.stack().idxmax()
        raise InputError(f"In {title}, '{column}' of '{sample}' is '{text.loc[sample, column]}', which is not a share.")
    return values


def _check_one_scale(values: pd.DataFrame, title: str) -> None:
    """Refuse a table in which some samples are percentages and others shares."""
    totals = values.dropna().sum(axis=1)
    if values.shape[1] > 1 and totals.max() > 0.5 and totals.min() <= _MOST_TOTAL / 100:
        raise InputError(
            f"In {title}, the types of '{totals.idxmin()}' add up to {totals.min():.1%}, and those of "
            f"'{totals.idxmax()}' to {totals.max():.0%}. Give all as shares, or all as percentages."
        )
