"""The tables that a run writes."""

from pathlib import Path

import numpy as np
import pandas as pd

from deconbook.core.estimate import Estimate
from deconbook.pipeline.analysis import Analysis

_COLUMNS = ["sample", "cell_type", "method", "proportion", "lower", "upper", "fraction_of"]


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a table without its index: with commas if the name has ``.csv``, and otherwise with tabs."""
    table.to_csv(path, sep="," if ".csv" in path.suffixes else "\t", index=False, float_format="%.10g")


def write_results(analysis: Analysis, folder: Path) -> None:
    """Write the long and wide tables of estimates, the fit and the markers."""
    estimates = analysis.estimates.values()
    shares = [_long(estimate) for estimate in estimates if estimate.fraction_of]
    scores = [_long(estimate) for estimate in estimates if not estimate.fraction_of]
    tables = {"proportions": pd.concat(shares) if shares else pd.DataFrame(columns=_COLUMNS)}
    if scores:
        tables["scores"] = pd.concat(scores)[_COLUMNS[:4]].rename(columns={"proportion": "score"})
    wide = {estimate.method: estimate.values.reset_index(allow_duplicates=True) for estimate in estimates}
    for name, table in (tables | wide | {"fit": analysis.fit, "markers": analysis.markers}).items():
        write_table(table, folder / f"{name}.tsv")
    labels = {label for estimate in estimates for axis in estimate.values.axes for label in axis}
    if any(str(label).startswith(("=", "+", "-", "@")) for label in labels):
        _write_workbook(wide, folder / "estimates.xlsx")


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


def _write_workbook(tables: dict[str, pd.DataFrame], path: Path) -> None:
    """Write sheets in which every name is typed as text: from a TSV, a spreadsheet would run it as a formula."""
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        for name, table in tables.items():
            table.to_excel(writer, sheet_name=name, index=False)
            for cell in (*writer.sheets[name]["A"], *writer.sheets[name][1]):
                cell.data_type = "s"
