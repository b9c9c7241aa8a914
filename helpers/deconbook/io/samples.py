"""A table with a row for each sample, matched to the samples of the bulk."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.columns import SAMPLE_NAMES, named_like
from deconbook.io.side_tables import read_text_table
from deconbook.io.text import MISSING, NUMBER_LIKE, as_text, column_key, decimal_mark, parse_number

type Table = pd.DataFrame | str | Path

_SUBJECT_WORDS = "donor|subject|subj|individual|patient|participant|person|animal|mouse|rat|brain|br"
_SUBJECT_NAME = re.compile(rf"({_SUBJECT_WORDS})(s|id|name|no|num|number|code)?")
# As labels these mean something: no treatment, and a negative test.
_NO_LABEL = MISSING - {"none", "-"}


def read_samples(source: Table, names: Sequence[str] | pd.Index | None = None) -> pd.DataFrame:
    """Read a sample table from a file or a DataFrame, and index it by sample name, as text.

    A file's column becomes numbers if it holds only numbers, none with a leading zero. A DataFrame's columns keep
    their types. Labels lose their outer spaces, and empty ones become missing.

    Parameters
    ----------
    names
        The bulk's samples. Each must have a row, and the result has those rows in that order. Whichever column holds
        these names is the index. Without them it is the column ``sample``, or else the first.

    Returns
    -------
    One row per sample. ``attrs["notes"]`` has sentences on the rows that were set aside.
    """
    if isinstance(source, pd.DataFrame):
        title = "The sample table"
        table = index_by_sample(source, names, title).infer_objects()
        columns = {name: _tidy_labels(values) for name, values in table.items()}
    else:
        text = read_text_table(checked_path(source, "sample table"))
        title = text.attrs["name"]
        table = index_by_sample(text, names, title)
        columns = {name: _typed(values, text.attrs["separator"], title) for name, values in table.items()}
    table = pd.DataFrame(columns, table.index)
    notes = []
    if names is not None:
        wanted = pd.Index(as_text(pd.Index(names)), name="sample")
        spare = table.index.difference(wanted, sort=False)
        if len(absent := wanted.difference(table.index, sort=False)):
            others = f" It names {listing(spare)}, which the bulk lacks." if len(spare) else ""
            raise InputError(
                f"{title} has no row for {listing(absent)}.{others} "
                "Give every sample a row. To keep one out of a comparison, leave its group empty."
            )
        if len(spare):
            notes.append(f"{title} also lists {listing(spare)}, which the bulk lacks.")
        table = table.loc[wanted]
    table.attrs = {"notes": tuple(notes)}
    return table


def checked_path(source: object, what: str) -> Path:
    """Refuse what is neither a DataFrame nor the name of a file."""
    if not isinstance(source, str | Path):
        raise InputError(f"The {what} must be a file or a DataFrame, not {type(source).__name__}.")
    return Path(source)


def is_subject_name(column: object) -> bool:
    """Say whether a column's name announces the people or animals that gave the samples."""
    return bool(_SUBJECT_NAME.fullmatch(column_key(column)))


def index_by_sample(table: pd.DataFrame, names: Sequence[str] | pd.Index | None, title: str) -> pd.DataFrame:
    """Index a table by the column that names its samples, spelt as in ``names``. Rows that repeat whole count once."""
    if table.columns.has_duplicates:
        raise InputError(f"{title} has two columns named {listing(table.columns[table.columns.duplicated()])}.")
    candidates = _key_candidates(table)
    key = next(iter(candidates))
    if names is not None:
        wanted = as_text(pd.Index(names))
        candidates = {column: respelt(labels, wanted) for column, labels in candidates.items()}
        key = max(candidates, key=lambda column: len(set(candidates[column]) & set(wanted)))
    index = pd.Index(candidates[key], name="sample")
    if (index == "").any():
        raise InputError(f"{title} has a row with no sample name.")
    table = table.drop(columns=[column for column in table if column in (key, "")]).set_axis(index)
    if index.has_duplicates:
        table = table[~table.astype(str).reset_index(allow_duplicates=True).duplicated().to_numpy()]
    if table.index.has_duplicates:
        repeated = listing(table.index[table.index.duplicated()].unique())
        raise InputError(f"{title} lists {repeated} more than once, with different values.")
    return table


def _key_candidates(table: pd.DataFrame) -> dict[object, list[str]]:
    """Give the labels of each column, the likeliest to name the samples first. The key None is the index."""
    order = [*named_like(table.columns, SAMPLE_NAMES), *table.columns]
    order.insert(len(order) if isinstance(table.index, pd.RangeIndex) else 0, None)
    labels = {column: as_text(table.index if column is None else table[column]) for column in order}
    # R and pandas save row numbers under an empty heading, and samples may be named by numbers too.
    numbered = [[str(row + first) for row in range(len(table))] for first in (0, 1)]
    unnamed = [column for column in labels if column_key(column) in ("", "unnamed0", "none")]
    for column in unnamed:
        if labels[column] in numbered:
            labels[column] = labels.pop(column)
    return labels


def respelt(labels: list[str], names: list[str]) -> list[str]:
    """Undo what R and spreadsheets do to names, as ``X01.a`` for ``01-a``, where only one name can be meant."""
    spare = pd.Series(sorted(set(labels) - set(names)), dtype=object)
    absent = pd.Series(sorted(set(names) - set(labels)), dtype=object)
    old, new = (side.set_axis(side.map(_plain)) for side in (spare, absent))
    old, new = (side[~side.index.duplicated(keep=False)] for side in (old, new))
    spelling = {label: new[key] for key, label in old.items() if key in new.index}
    return [spelling.get(label, label) for label in labels]


def _plain(name: str) -> str:
    return re.sub(r"^x?0*(?=\d)", "", re.sub(r"[\W_]", ".", name.lower()))


def _tidy_labels(values: pd.Series) -> pd.Series:
    if values.dtype.kind in "iufb":
        return values
    labels = pd.Series([label or None for label in as_text(values)], values.index, object)
    return labels.astype("category") if isinstance(values.dtype, pd.CategoricalDtype) else labels


def _typed(text: pd.Series, separator: str, title: str) -> pd.Series:
    cells = [cell for cell in text.unique() if cell.lower() not in MISSING]
    coded = is_subject_name(text.name) or any(re.fullmatch(r"0\d+", cell) for cell in cells)
    if cells and not coded and all(NUMBER_LIKE.fullmatch(cell) for cell in cells):
        mark = decimal_mark(cells, separator, title) or "."
        numbers = {cell: parse_number(cell, mark) for cell in cells}
        if None not in numbers.values():
            values = text.map(numbers).astype(float)
            return values.astype(int) if ((values % 1 == 0) & (values.abs() < 2**53)).all() else values
    return text.mask(text.str.lower().isin(_NO_LABEL), None)
