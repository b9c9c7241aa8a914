"""The roles of a study file that are tables: samples, known proportions, imaging counts and cell sizes."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing, unknown
from deconbook.io.formats import open_experiment
from deconbook.io.r_objects import R_SUFFIXES, read_r
from deconbook.io.samples import read_samples
from deconbook.io.side_tables import read_text_table
from deconbook.io.text import MISSING
from deconbook.studies.imaging import check_shares, complete_measured
from deconbook.studies.schema import SampleKeys, Selection, TableKeys

_KIND_COLUMNS = {"purified": "cell_type", "regions": "region", "case_control": "diagnosis"}
_LABELS = ("donor", "block", "library_type", "library_prep", "library_combo", "round", *_KIND_COLUMNS.values())


def _spelt(value: object) -> str:
    """Spell a value so that 1 equals 1.0, and R's TRUE equals TOML's true."""
    text = str(value).removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def chosen_rows(keys: Selection, column_of: Callable[[str], pd.Series], rows: pd.Index) -> pd.Series:
    """Mark the rows that ``keep`` and ``drop`` leave. Each maps a column to a value or a list of values."""
    chosen = pd.Series(True, rows)
    for rules, stays in (keys.keep, True), (keys.drop, False):
        for column, values in rules.items():
            listed = [_spelt(value) for value in (values if isinstance(values, list) else [values])]
            chosen &= column_of(column).astype(object).map(_spelt).isin(listed).to_numpy() == stays
    if not chosen.any():
        raise InputError("'keep' and 'drop' leave nothing.")
    return chosen


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table:
        raise unknown("column", name, map(str, table.columns))
    return table[name]


def _shaped(keys: TableKeys, table: pd.DataFrame) -> pd.DataFrame:
    """Apply a table's options, in the order ``keep`` and ``drop``, ``rename``, ``values``, ``columns``."""
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
    table = table[chosen_rows(keys, lambda name: _column(table, name), table.index).to_numpy()]
    renamed = {new: _column(table, old) for old, new in keys.rename.items()}
    table = table.drop(columns=list(keys.rename)).assign(**renamed)
    for column, changes in keys.values.items():
        by_spelling = {_spelt(old): new for old, new in changes.items()}
        table[column] = [by_spelling.get(_spelt(value), value) for value in _column(table, column)]
    names = table.columns if keys.columns is None else keys.columns
    return pd.DataFrame({name: _column(table, name) for name in names}, table.index)


def indexed_table(keys: TableKeys, path: Path) -> pd.DataFrame:
    """Read a table with named rows: text, a data frame in an R file, or what an experiment says of its samples."""
    if keys.object:
        frames = {name: item for name, item in read_r(path).items() if isinstance(item, pd.DataFrame)}
        if keys.object not in frames:
            raise unknown("data frame", keys.object, frames)
        return frames[keys.object]
    if path.suffix.lower() in (*R_SUFFIXES, ".h5ad"):
        return open_experiment(path, path.name).observations
    return read_samples(path)


def sample_table(keys: SampleKeys, table: pd.DataFrame) -> pd.DataFrame:
    """Shape a sample table, and fill in the columns that follow from others."""
    table = _shaped(keys, table).rename_axis("sample")
    for column, pattern in keys.from_name.items():
        try:
            table[column] = table.index.str.extract(pattern).iloc[:, 0].to_numpy()
        except (re.error, ValueError) as error:
            raise InputError(f"'{pattern}' is not a regular expression with a group in brackets.") from error
    for column in table.columns.intersection(_LABELS):
        table[column] = table[column].convert_dtypes().astype(str).where(table[column].notna())
    if "library_type" in table and "library_prep" in table and "library_combo" not in table:
        table["library_combo"] = table["library_type"] + "_" + table["library_prep"]
    return table


def _rows_for(bulk: Bulk, table: pd.DataFrame) -> pd.DataFrame:
    if len(absent := bulk.samples.difference(table.index)):
        raise InputError(f"There is no row for {listing(absent)} of {bulk.name}. The rows are {listing(table.index)}.")
    return table.loc[bulk.samples].rename_axis("sample")


def without_dropped(bulk: Bulk, listed: pd.DataFrame, chosen: pd.DataFrame) -> Bulk:
    """Keep the chosen samples of a bulk, all of whose samples must be listed."""
    kept = _rows_for(bulk, listed).index.intersection(chosen.index, sort=False)
    if kept.empty:
        raise InputError(f"'keep' and 'drop' leave no sample of {bulk.name}.")
    return bulk.on_samples(kept)


def described(kind: str, table: pd.DataFrame, bulk: Bulk) -> pd.DataFrame:
    """Put a sample table in the bulk's order, and check that it has what its kind of cohort needs."""
    table = _rows_for(bulk, table)
    if column := _KIND_COLUMNS.get(kind):
        if column not in table:
            raise InputError(f"It needs the column '{column}', and has {listing(table.columns, 12)}; see 'rename'.")
        if len(blank := table.index[table[column].isna()]):
            raise InputError(f"{listing(blank)} has no {column}.")
        groups = table[column].unique()
        if kind == "case_control" and (len(groups) < 2 or "Control" not in groups):
            raise InputError(f"The diagnoses are {listing(groups)}. Give 'Control' and another; see 'values'.")
    return table


def in_bulk_order(table: pd.DataFrame, bulk: Bulk) -> pd.DataFrame:
    """Keep the rows of those samples that have one."""
    shared = bulk.samples[bulk.samples.isin(table.index)]
    if shared.empty:
        raise InputError(f"The rows are {listing(table.index, 3)}, and the samples are {listing(bulk.samples, 3)}.")
    return table.loc[shared].rename_axis("sample")


def numeric_table(keys: TableKeys, path: Path) -> pd.DataFrame:
    """Read named rows × cell types."""
    table = _shaped(keys, indexed_table(keys, path))
    if text := [column for column in table if not pd.api.types.is_numeric_dtype(table[column])]:
        raise InputError(f"The column {listing(text)} must hold numbers. Choose others with 'columns'.")
    return table.astype(float).rename_axis(columns="cell_type")


def proportions(keys: TableKeys, path: Path) -> pd.DataFrame:
    """Read samples or blocks × cell types, as fractions."""
    table = check_shares(numeric_table(keys, path), path.name)
    if len(over := table.index[table.sum(axis=1) > 1.02]):
        raise InputError(f"The fractions of {listing(over)} sum to more than 1. Cell types go in columns.")
    return table


def cell_sizes(keys: TableKeys, path: Path) -> pd.DataFrame:
    """Read cell types × measures of size."""
    table = numeric_table(keys, path).rename_axis(index="cell_type", columns=None)
    if len(bad := table.index[~(table > 0).all(axis=1)]):
        raise InputError(f"The sizes of {listing(bad)} are not all positive numbers.")
    return table


def changed_genes(keys: TableKeys, path: Path) -> pd.DataFrame:
    """Read the genes that truly differ between cases and controls."""
    table = _shaped(keys, indexed_table(keys, path)).rename_axis("gene")
    return pd.DataFrame({name: _column(table, name) for name in ("cell_type", "log2_fold_change")})


def measured(keys: TableKeys, path: Path) -> pd.DataFrame:
    """Read imaging counts, with one row per section and cell type."""
    table = _shaped(keys, indexed_table(keys, path) if keys.object else read_text_table(path))
    for column in table.columns.intersection(["cells", "proportion", "nuclei_proportion"]):
        try:
            table[column] = pd.to_numeric(table[column].mask(table[column].astype(str).str.lower().isin(MISSING)))
        except ValueError as error:
            raise InputError(f"'{column}' must hold numbers, with a point as the decimal mark.") from error
    return complete_measured(table, path.name)
