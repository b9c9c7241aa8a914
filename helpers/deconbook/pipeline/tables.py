"""The tables that a run writes."""

import re
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from deconbook.core.errors import printable
from deconbook.core.estimate import Estimate
from deconbook.pipeline.results import Results

_COLUMNS = ["sample", "cell_type", "method", "proportion", "lower", "upper", "fraction_of"]
_SHEET_NAME = 31


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a table without its index: with commas if the name has ``.csv``, and otherwise with tabs."""
    table.to_csv(path, sep="," if ".csv" in path.suffixes else "\t", index=False, float_format="%.10g")


def write_results(results: Results, folder: Path) -> None:
    """Write the long and wide tables of estimates, the fit, the markers and the tests."""
    analysis = results.analysis
    estimates = [*analysis.estimates.values(), *filter(None, [results.calibrated])]
    shares = [_long(estimate) for estimate in estimates if estimate.fraction_of]
    scores = [_long(estimate) for estimate in estimates if not estimate.fraction_of]
    long = {"proportions": pd.concat(shares or [pd.DataFrame(columns=_COLUMNS)])}
    if scores:
        long["scores"] = pd.concat(scores)[_COLUMNS[:4]].rename(columns={"proportion": "score"})
    if results.references:
        parts = [_long(estimate).assign(reference=name) for name, estimate in results.references.items()]
        long["references"] = pd.concat(parts)[["reference", "sample", "cell_type", "proportion"]]
    tables = {estimate.method: _wide(estimate) for estimate in estimates}
    tables |= {"fit": analysis.fit, "markers": analysis.markers}
    if comparison := results.comparison:
        tables |= {"groups": comparison.shares, "groups_agreement": comparison.replications}
        if comparison.genes is not None:
            tables["genes"] = comparison.genes
            tables["genes_explained"] = comparison.explained_genes
    for name, table in (long | tables).items():
        write_table(table, folder / f"{name}.tsv")
    if any(map(_has_formula, tables.values())):
        _write_workbook(tables, folder / "estimates.xlsx")


def _wide(estimate: Estimate) -> pd.DataFrame:
    return estimate.values.rename_axis("sample").reset_index(allow_duplicates=True)


def _long(estimate: Estimate) -> pd.DataFrame:
    values = estimate.values
    numbers = {"proportion": values, "lower": estimate.lower, "upper": estimate.upper}
    columns = {
        "sample": values.index.repeat(values.shape[1]),
        "cell_type": np.tile(values.columns, len(values)),
        "method": estimate.method,
        **{name: np.nan if table is None else table.to_numpy().ravel() for name, table in numbers.items()},
        "fraction_of": estimate.fraction_of,
    }
    return pd.DataFrame(columns)


def _has_formula(table: pd.DataFrame) -> bool:
    texts = [table.columns, *(column.unique() for _, column in table.select_dtypes(exclude="number").items())]
    return any(str(text).startswith(("=", "+", "-", "@")) for column in texts for text in column)


def _write_workbook(tables: dict[str, pd.DataFrame], path: Path) -> None:
    """Write sheets in which every name is typed as text: from a TSV, a spreadsheet would run it as a formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, printable(value))
        text.data_type = "s"
        return text

    for name, table in tables.items():
        sheet = workbook.create_sheet(re.sub(r"\W", "_", name)[:_SHEET_NAME])
        for row in chain([table.columns], table.itertuples(index=False)):
            sheet.append([cell(value) for value in row])
    workbook.save(path)
