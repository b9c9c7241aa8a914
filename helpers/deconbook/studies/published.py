"""The result tables of Huuki-Myers et al. (2025), and the recorded times of the R programs."""

import pandas as pd

from deconbook.core.errors import unknown
from deconbook.core.paths import DATA


def published_table(name: str) -> pd.DataFrame:
    """Read one table of ``data/published``, whose README describes and credits each."""
    paths = {path.stem: path for path in sorted((DATA / "published").glob("*.tsv"))}
    if name not in paths:
        raise unknown("published table", name, paths)
    return pd.read_csv(paths[name], sep="\t")
