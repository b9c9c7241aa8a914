"""The roles of a study file that are tables: samples, known proportions, imaging counts and cell sizes."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from deconbook.core.errors import InputError, listing, unknown
from deconbook.io.formats import open_experiment
from deconbook.io.r_objects import R_SUFFIXES, read_r
from deconbook.io.samples import read_samples
from deconbook.io.side_tables import read_text_table
from deconbook.io.text import MISSING
from deconbook.studies.entries import Entry
from deconbook.studies.imaging import check_shares, complete_measured

TABLE_KEYS = {"object": str, "keep": dict, "drop": dict, "rename": dict, "values": dict, "columns": list}
SAMPLE_KEYS = TABLE_KEYS | {"from_name": dict}
_LABELS = (
    "donor",
    "block",
    "library_type",
    "library_prep",
    "library_combo",
    "round",
    "region",
    "diagnosis",
    "cell_type",
)


def _spelt(value: object) -> str:
    """Spell a value so that 1 equals 1.0, and R's TRUE equals TOML's true."""
    text = str(value).removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def chosen_rows(entry: Entry, column_of: Callable[[str], pd.Series], rows: pd.Index) -> pd.Series:
    """Mark the rows that ``keep`` and ``drop`` leave. Each maps a column to a value or a list of values."""
    chosen = pd.Series(True, rows)
    for key in ("keep", "drop"):
        for column, values in entry.get(key, {}).items():
            wanted = [_spelt(value) for value in (values if isinstance(values, list) else [values])]
            chosen &= column_of(column).astype(object).map(_spelt).isin(wanted).to_numpy() == (key == "keep")
    if not chosen.any():
        raise InputError(f"In {entry}, 'keep' and 'drop' leave nothing.")
    return chosen


def _column(table: pd.DataFrame, name: str, entry: Entry) -> pd.Series:
    if name not in table:
        raise InputError(f"In {entry}: {unknown('column', name, map(str, table.columns))}")
    return table[name]


def shaped(table: pd.DataFrame, entry: Entry) -> pd.DataFrame:
    """Apply a table's options, in the order ``keep`` and ``drop``, ``rename``, ``values``, ``columns``."""
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
    table = table[chosen_rows(entry, lambda name: _column(table, name, entry), table.index).to_numpy()]
    names = entry.texts("rename")
    renamed = {new: _column(table, old, entry) for old, new in names.items()}
    table = table.drop(columns=list(names)).assign(**renamed)
    for column in entry.get("values", {}):
        changes = {_spelt(old): new for old, new in entry.child("values").texts(column).items()}
        table[column] = [changes.get(_spelt(value), value) for value in _column(table, column, entry)]
    return pd.DataFrame({name: _column(table, name, entry) for name in entry.get("columns", table)}, table.index)


def indexed_table(path: Path, entry: Entry) -> pd.DataFrame:
    """Read a table with named rows: text, a data frame in an R file, or what an experiment says of its samples."""
    if "object" in entry:
        frames = {name: item for name, item in read_r(path).items() if isinstance(item, pd.DataFrame)}
        if entry.get("object") not in frames:
            raise InputError(f"In {entry}: {unknown('data frame', entry.get('object'), frames)}")
        return frames[entry.get("object")]
    if path.suffix.lower() in (*R_SUFFIXES, ".h5ad"):
        return open_experiment(path, path.name).observations
    return read_samples(path)


def sample_table(table: pd.DataFrame, entry: Entry) -> pd.DataFrame:
    """Shape a sample table, and fill in the columns that follow from others."""
    table = shaped(table, entry).rename_axis("sample")
    for column, pattern in entry.texts("from_name").items():
        try:
            table[column] = table.index.str.extract(pattern).iloc[:, 0].to_numpy()
        except (re.error, ValueError) as error:
            raise InputError(
                f"In {entry}, '{pattern}' is not a regular expression with a group in brackets."
            ) from error
    for column in table.columns.intersection(_LABELS):
        table[column] = table[column].convert_dtypes().astype(str).where(table[column].notna())
    if "library_type" in table and "library_prep" in table and "library_combo" not in table:
        table["library_combo"] = table["library_type"] + "_" + table["library_prep"]
    return table


def _numbers(table: pd.DataFrame, entry: Entry) -> pd.DataFrame:
    if text := [column for column in table if not pd.api.types.is_numeric_dtype(table[column])]:
        raise InputError(f"In {entry}, the column {listing(text)} must hold numbers. Choose others with 'columns'.")
    return table.astype(float).rename_axis(columns="cell_type")


def numeric_table(path: Path, entry: Entry) -> pd.DataFrame:
    """Read named rows × cell types."""
    return _numbers(shaped(indexed_table(path, entry), entry), entry)


def proportions(path: Path, entry: Entry) -> pd.DataFrame:
    """Read samples or blocks × cell types, as fractions."""
    table = check_shares(numeric_table(path, entry), str(entry))
    if len(over := table.index[table.sum(axis=1) > 1.02]):
        raise InputError(f"In {entry}, the fractions of {listing(over)} sum to more than 1. Cell types go in columns.")
    return table


def cell_sizes(path: Path, entry: Entry) -> pd.DataFrame:
    """Read cell types × measures of size."""
    table = numeric_table(path, entry).rename_axis(index="cell_type", columns=None)
    if len(bad := table.index[~(table > 0).all(axis=1)]):
        raise InputError(f"In {entry}, the sizes of {listing(bad)} are not all positive numbers.")
    return table


def changed_genes(path: Path, entry: Entry) -> pd.DataFrame:
    """Read the genes that truly differ between cases and controls."""
    table = shaped(indexed_table(path, entry), entry).rename_axis("gene")
    return pd.DataFrame({name: _column(table, name, entry) for name in ("cell_type", "log2_fold_change")})


def measured(path: Path, entry: Entry) -> pd.DataFrame:
    """Read imaging counts, with one row per section and cell type."""
    table = shaped(read_text_table(path), entry)
    for column in table.columns.intersection(["cells", "proportion", "nuclei_proportion"]):
        try:
            table[column] = pd.to_numeric(table[column].mask(table[column].str.lower().isin(MISSING)))
        except ValueError as error:
            raise InputError(f"In {entry}, '{column}' must hold numbers, with a point as the decimal mark.") from error
    return complete_measured(table, str(entry))
