"""The small tables beside the expression data: any of them as text, and markers and cell sizes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.columns import CELL_TYPE_NAMES, GENE_NAMES, SUMMARY_NAMES, is_id_name, named_like
from deconbook.io.text import (
    NUMBER_LIKE,
    check_spelling,
    column_key,
    decimal_mark,
    filled_width,
    open_sheet,
    parse_number,
)

_SIZE_NAMES = ("cellsize", "size", "rnapercell", "rnacontent", "rna", "sizes", "cellsizes")


def read_text_table(path: str | Path) -> pd.DataFrame:
    """Read a table with every field as text, skipping titles, comments and empty rows and columns.

    ``attrs`` holds the file's ``name`` and ``separator``.
    """
    with open_sheet(path) as sheet:
        rows = sheet.rows()
    start = _header_position(rows)
    header = rows[start]
    body = [row for row in rows[start + 1 :] if any(row) and not (row[0].startswith("#") and not any(row[1:]))]
    if (
        len({row[0] for row in body}) > len(body) / 2
        or any(map(is_id_name, header))
        or named_like(header, CELL_TYPE_NAMES)
    ):
        # The header may come again. In a list of labels with no header, it is the first label that does.
        body = [row for row in body if row != header]
    if body and column_key(body[-1][0]) in SUMMARY_NAMES:
        body.pop()
    if not body:
        raise InputError(f"{sheet.name} has a header and no rows.")
    if all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
        header = ["", *header]
    if long := next((row for row in body if filled_width(row) > len(header)), None):
        raise InputError(f"In {sheet.name}, the row '{long[0]}' has {len(long)} fields, and the header {len(header)}.")
    table = pd.DataFrame([(row + [""] * len(header))[: len(header)] for row in body], columns=header, dtype=object)
    table = table.loc[:, (table.columns != "") | (table != "").any().to_numpy()]
    if table.columns.has_duplicates:
        raise InputError(f"{sheet.name} has two columns named {listing(table.columns[table.columns.duplicated()])}.")
    table.attrs = {"name": sheet.name, "separator": sheet.separator}
    return table


def _header_position(rows: list[list[str]]) -> int:
    usual = Counter(sum(map(bool, row)) for row in rows if not row[0].startswith("#")).most_common(1)
    least = max(2, (usual[0][0] + 1) // 2) if usual else 2
    width = Counter(len(row) for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    full = (i for i, row in enumerate(rows) if sum(map(bool, row)) >= least and not row[0].startswith(("# ", "##")))
    start = next((i for i in full if len(rows[i]) >= width - 1), 0)
    # Above row names, a header has an empty corner or none, so that of a single column looks like a title.
    if start and filled_width(rows[start - 1]) == filled_width(rows[start]) and not rows[start - 1][0]:
        return start - 1
    # A line that is not the header, such as a row of groups, has gaps or repeats.
    gaps = len({*rows[start], ""}) <= len(rows[start])
    for position, row in enumerate(rows[start : start + 5], start):
        if (any(map(is_id_name, row)) and (gaps or position == start)) or named_like(row, CELL_TYPE_NAMES[:2]):
            return position
    return start


def _column(table: pd.DataFrame, names: Sequence[str], title: str) -> pd.Series:
    found = named_like(table.columns, names)
    if not found:
        raise InputError(
            f"{table.attrs['name']} needs a column '{title}'. Its columns are {listing(table.columns, 12)}."
        )
    return table[found[0]]


def _unique(names: pd.Series, what: str, source: str) -> pd.Index:
    if (names == "").any():
        raise InputError(f"{source} has a row with no {what.replace('_', ' ')}.")
    if names.duplicated().any():
        raise InputError(f"{source} lists {listing(names[names.duplicated()].unique())} more than once.")
    return pd.Index(names.tolist(), name=what)


def read_markers(path: str | Path) -> pd.DataFrame:
    """Read a marker file, giving its columns ``gene`` and ``cell_type`` in the file's order."""
    table = read_text_table(path)
    name = table.attrs["name"]
    genes = _column(table, GENE_NAMES, "gene")
    types = _column(table, (*CELL_TYPE_NAMES, "cluster"), "cell_type")
    untyped = types == ""
    if (genes == "").any():
        raise InputError(f"{name} has a row with no gene, for {listing(types[genes == ''].unique())}.")
    if untyped.any() and not untyped.all():
        raise InputError(f"{name} gives no cell type for {listing(genes[untyped])}.")
    check_spelling(types.unique(), name)
    markers = pd.DataFrame({"gene": genes.tolist(), "cell_type": None if untyped.all() else types.tolist()})
    return markers.drop_duplicates(ignore_index=True)


def read_cell_sizes(path: str | Path) -> pd.Series:
    """Read each cell type's RNA content from a table of cell types and one column of positive numbers."""
    table = read_text_table(path)
    name = table.attrs["name"]
    if table.shape[1] == 2 and NUMBER_LIKE.fullmatch(table.columns[1]) and table.columns[0]:
        table.loc[-1] = table.columns
        table = table.sort_index()
    types = (named_like(table.columns, CELL_TYPE_NAMES) or table.columns)[0]
    others = table.columns.drop(types)
    candidates = named_like(others, _SIZE_NAMES)[:1] or list(others)
    if len(candidates) != 1:
        raise InputError(f"{name} needs the columns 'cell_type' and 'size'. It has {listing(table.columns, 12)}.")
    index = _unique(table[types], "cell_type", name)
    text = table[candidates[0]]
    mark = decimal_mark(text, table.attrs["separator"], name) or "."
    sizes = pd.Series([parse_number(cell, mark) for cell in text], index, float, "size")
    bad = np.flatnonzero(~((sizes > 0) & np.isfinite(sizes)))
    if len(bad):
        raise InputError(f"In {name}, the size of '{index[bad[0]]}' is '{text.iloc[bad[0]]}', not a positive number.")
    return sizes
