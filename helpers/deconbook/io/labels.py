"""Each cell's type and donor, from the file's own columns or from a label table."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deconbook.core.errors import ChoiceError, InputError, listing, unknown
from deconbook.core.reference import ONE_DONOR
from deconbook.io.genes import symbol_key
from deconbook.io.limits import check_size
from deconbook.io.side_tables import read_text_table
from deconbook.io.text import as_text, check_spelling, column_key

# Columns are sought by name, tier by tier.
_CELL_TYPE_TIERS = (
    r"celltypes?",
    r"(?!.*(ontology|colou?r|score|prob|order)).*celltype.*",
    r"(cell|broad|major|sub)?(type|class|label|annotation|cluster|ident|identity)(s|name|label)?",
)
_DONOR_TIERS = (
    r"donor(id)?",
    r"(external)?(donor|individual|subject|patient|participant)(id|name|label|namelabel)?|brnum",
    r"sample(id|name)?|origident",
)

Where = Mapping[str, Any]


def read_label_table(labels: str | Path | pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Read a label table. The column with the cells' names is found later, from the counts."""
    if isinstance(labels, pd.Series):
        labels = labels.to_frame("cell_type")
    if isinstance(labels, pd.DataFrame):
        table = labels if isinstance(labels.index, pd.RangeIndex) else labels.reset_index(allow_duplicates=True)
        table = table.loc[:, ~table.columns.duplicated()].rename(columns=str)
        table.attrs = {"name": labels.attrs.get("name", "the label table")}
        return table
    return read_text_table(labels)


def names_in(table: pd.DataFrame) -> set[str]:
    """Give every text in a label table that could be a cell's name."""
    return {name for column in table for name in as_text(table[column].drop_duplicates())}


def _aligned(table: pd.DataFrame, cells: pd.Index, name: str, notes: list[str]) -> pd.DataFrame:
    """Give the label table's row for each cell, without the column of names."""
    source = table.attrs["name"]
    wanted = pd.Index(as_text(cells))
    if wanted.has_duplicates:
        raise InputError(f"{name} has more than one cell named {listing(wanted[wanted.duplicated()].unique())}.")
    first_label_recurs = len(table) == len(cells) - 1 and (table.iloc[:, 0] == table.columns[0]).any()
    if first_label_recurs or (table.columns[0] in wanted and len(table.columns) > 1):
        # There is no header: what was taken for one is the first cell's row.
        rows = [table.columns.tolist(), *table.to_numpy().tolist()]
        table = pd.DataFrame(rows, columns=[f"column {number}" for number in range(1, table.shape[1] + 1)])
    distinct = [column for column in table if 2 * table[column].nunique() > len(table)]
    if not distinct and len(table) == len(cells):
        notes.append(f"{source} has no names of cells, so its rows were taken in the order of the cells.")
        return table
    if not distinct and table.shape[1] == 1:
        raise InputError(
            f"{source} has {len(table):,} labels below its first line and no names; {name} has {len(cells):,} cells."
        )
    ids = {column: pd.Index(as_text(table[column])) for column in distinct or table.columns[:1]}
    key = max(ids, key=lambda column: wanted.isin(ids[column]).sum())
    examples = f"{name} has {listing(wanted[:3])}, and {source} has {listing(ids[key][:3])}"
    if not wanted.isin(ids[key]).all():
        # R turns the cell AAAC-1 into AAAC.1 when it is a column's name.
        respelt = pd.Index([symbol_key(cell) for cell in wanted])
        if respelt.is_unique:
            wanted = respelt
            ids = {column: pd.Index([symbol_key(cell) for cell in ids[column]]) for column in ids}
            key = max(ids, key=lambda column: wanted.isin(ids[column]).sum())
    found = wanted.isin(ids[key]).sum()
    if not found:
        raise InputError(f"No cell of the counts is in the label table: {examples}.")
    rows_kept = ~table.duplicated().to_numpy() & (ids[key] != "")
    named = ids[key][rows_kept]
    table = table[rows_kept]
    if named.has_duplicates:
        raise InputError(f"{source} labels {listing(table[key][named.duplicated()].unique())} in more than one way.")
    if found < len(named):
        notes.append(f"{len(named) - found:,} cells of {source} are not in {name}.")
    return table.drop(columns=key).set_axis(named).reindex(wanted)


def _texts(column: pd.Series) -> np.ndarray:
    codes, names = pd.factorize(column)
    return np.array([*as_text(names), ""], object)[codes]


def _find(table: pd.DataFrame, tiers: tuple[str, ...], what: str, option: str, name: str) -> str | None:
    for position, tier in enumerate(tiers):
        found: dict[bytes, str] = {}
        for column in table.columns:
            if re.fullmatch(tier, column_key(column)):
                codes, values = pd.factorize(table[column])
                numbered = what == "cell type" and all(value.isdigit() for value in as_text(values))
                if position == 0 or (1 < len(values) < len(table) and not numbered):
                    # Columns that group the cells alike are one candidate.
                    found.setdefault(codes.tobytes(), column)
        if len(found) > 1:
            choices = listing(found.values(), 20)
            advice = f"Name one with {option} ({what.replace(' ', '_')}= in Python)."
            message = f"Several columns of {name} could be the {what}: {choices}. {advice}"
            raise ChoiceError(message, option, found.values())
        if found:
            return next(iter(found.values()))
    return None


def _chosen(columns: pd.DataFrame, where: Where, name: str, notes: list[str]) -> np.ndarray:
    """Mark the cells that have one of the wanted values in each of these columns."""
    chosen = np.ones(len(columns), bool)
    for column, wanted in where.items():
        values = _texts(columns[_named(column, columns, name)])
        wanted = as_text(np.array([wanted] if np.isscalar(wanted) else list(wanted), object))
        for value in wanted:
            if value not in values:
                raise unknown(f"value of '{column}' in {name},", value, pd.unique(values))
        chosen &= pd.Index(values).isin(wanted)
        notes.append(f"Kept the {chosen.sum():,} of {len(chosen):,} cells whose '{column}' is {listing(wanted)}.")
    if not chosen.any():
        raise InputError(f"No cell of {name} has the wanted values of {listing(where)} at once.")
    return chosen


def _named(column: str, table: pd.DataFrame, name: str) -> str:
    if column not in table:
        raise unknown(f"column of {name},", column, map(str, table.columns))
    return column


def cell_labels(
    observations: pd.DataFrame,
    table: pd.DataFrame | None,
    name: str,
    *,
    cell_type: str | None,
    donor: str | None,
    where: Where | None = None,
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """Give the ``cell_type`` and ``donor`` of the cells that have them, a mask of those cells, and notes."""
    notes: list[str] = []
    cells = observations.index
    columns = observations.loc[:, ~observations.columns.duplicated()].reset_index(drop=True)
    if table is not None:
        given = _aligned(table, cells, name, notes).reset_index(drop=True)
        name = table.attrs["name"]
        cell_type = cell_type or _find(given, _CELL_TYPE_TIERS, "cell type", "--cell-type", name)
        donor = donor or _find(given, _DONOR_TIERS, "donor", "--donor", name)
        if cell_type is None and len(rest := given.columns.drop([donor], errors="ignore")) == 1:
            cell_type = rest[0]
        columns = pd.concat([given, columns.drop(columns=given.columns, errors="ignore")], axis=1)
    cell_type = cell_type or _find(columns, _CELL_TYPE_TIERS, "cell type", "--cell-type", name)
    if cell_type is None:
        if columns.columns.empty:
            raise InputError(f"{name} has no cell types. Give a table of cells and their types with --labels.")
        raise ChoiceError(
            f"No column of {name} is clearly the cell type. Name one of {listing(columns.columns, 30)} "
            "with --cell-type (cell_type= in Python), or give a table with --labels.",
            "--cell-type",
            map(str, columns.columns),
        )
    types = _texts(columns[_named(cell_type, columns, name)])
    donor = donor or _find(columns, _DONOR_TIERS, "donor", "--donor", name)
    if donor is None or (donor == "none" and donor not in columns):
        donors = np.full(len(types), ONE_DONOR, object)
        notes.append(f"Cell types are from the column '{cell_type}'. With no donor column, all cells are one donor.")
    else:
        donors = _texts(columns[_named(donor, columns, name)])
        notes.append(f"Cell types are from the column '{cell_type}', and donors from '{donor}'.")
    chosen = _chosen(columns, where or {}, name, notes)
    typed = chosen & (types != "")
    kept = typed & (donors != "")
    for what, lacking in (("cell type", chosen & ~typed), ("donor", typed & ~kept)):
        if lacking.any():
            notes.append(f"Left out {lacking.sum():,} of {len(kept):,} cells, which have no {what}.")
    found = pd.unique(types[kept])
    check_size(f"The column '{cell_type}' of {name}", "cell types", len(found))
    if table is not None:
        check_spelling(found, name)
        check_spelling(pd.unique(donors[kept]), name)
    if not len(found):
        raise InputError(f"No cell of {name} has both a cell type ('{cell_type}') and a donor.")
    if doubtful := [label for label in found if column_key(label) in ("na", "nan", "unknown", "unassigned", "doublet")]:
        notes.append(f"{listing(doubtful)} was kept as a cell type. To leave those cells out, empty their label.")
    return pd.DataFrame({"cell_type": types[kept], "donor": donors[kept]}, cells[kept]), kept, notes
