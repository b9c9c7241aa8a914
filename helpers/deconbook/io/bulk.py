"""Read a bulk table."""

from pathlib import Path

import pandas as pd

from deconbook.core.bulk import Bulk


def read_bulk(source: str | Path | pd.DataFrame, *, units: str | None = None) -> Bulk:
    """Read genes × samples from a tab-separated file or a table."""
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source, sep="\t", index_col=0)
    return Bulk(table.astype(float), units or "counts")
