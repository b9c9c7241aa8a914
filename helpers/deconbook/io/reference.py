"""Read a reference."""

from pathlib import Path

import pandas as pd

from deconbook.core.reference import Reference


def read_reference(source: str | Path, *, cell_type: str = "cell_type", donor: str = "donor") -> Reference:
    """Read an h5ad atlas or a tab-separated signature."""
    if not str(source).endswith(".h5ad"):
        return Reference.from_signature(pd.read_csv(source, sep="\t", index_col=0))
    import anndata

    atlas = anndata.read_h5ad(source)
    labels = pd.DataFrame({"cell_type": atlas.obs[cell_type], "donor": atlas.obs[donor]})
    return Reference.from_cells(atlas.X, atlas.var_names, labels)
