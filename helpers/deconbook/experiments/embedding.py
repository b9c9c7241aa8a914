"""A two-dimensional map of a reference's cells, made with scanpy."""

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError, NotApplicableError, unknown
from deconbook.core.reference import Reference
from deconbook.markers.variable import variable_genes

LAYOUTS = {"tsne": "t-SNE", "umap": "UMAP", "pca": "PC"}
_MOST_GENES, _MOST_COMPONENTS, _NEIGHBOURS = 2000, 20, 10


def embed_cells(reference: Reference, *, layout: str = "tsne", cells: int = 600, seed: int = 0) -> pd.DataFrame:
    """Lay out a random draw of cells, from the principal components of their variable genes.

    Parameters
    ----------
    layout
        ``tsne``, ``umap`` (which first compiles for about a minute) or ``pca``.
    cells
        The most cells to draw.

    Returns
    -------
    One row per cell: ``x``, ``y``, ``cell_type``, ``donor``, and ``alike``, the share of its ten nearest cells that
    have its type. Nearness is measured on the components, so it does not depend on the layout.
    """
    import scanpy as sc
    from scipy.spatial import KDTree

    if layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    if cells <= 2 * _NEIGHBOURS:
        raise InputError(f"A map needs more than {2 * _NEIGHBOURS} cells, not {cells}.")
    chosen = np.sort(np.random.default_rng(seed).permutation(len(reference.cell_labels))[:cells])
    drawn = reference.on_cells(chosen).in_memory()
    drawn = drawn.on_cells(drawn.cells.totals > 0)
    totals = drawn.cells.totals
    if len(totals) <= 2 * _NEIGHBOURS:
        raise NotApplicableError(f"A map needs more than {2 * _NEIGHBOURS} cells; {reference.name} has {len(totals)}.")
    genes = variable_genes(drawn, drawn.genes, 1)[:_MOST_GENES]
    counts = sparse.diags_array(totals.mean() / totals) @ drawn.on_genes(genes).cells.matrix()
    data = sc.AnnData(np.log1p(counts.toarray()))
    sc.pp.pca(data, min(_MOST_COMPONENTS, len(genes) - 1), random_state=seed)
    if layout == "tsne":
        # scanpy's fixed learning rate scatters a few hundred cells at random.
        rate, perplexity = max(50, len(totals) / 48), min(30, len(totals) / 4)
        sc.tl.tsne(data, perplexity=perplexity, learning_rate=rate, random_state=seed, n_jobs=1)
    elif layout == "umap":
        sc.pp.neighbors(data, random_state=seed)
        sc.tl.umap(data, random_state=seed)
    nearest = KDTree(data.obsm["X_pca"]).query(data.obsm["X_pca"], _NEIGHBOURS + 1)[1][:, 1:]
    alike = (drawn.type_codes[nearest] == drawn.type_codes[:, None]).mean(axis=1)
    x, y = data.obsm[f"X_{layout}"][:, :2].T
    return drawn.cell_labels[["cell_type", "donor"]].astype(str).assign(x=x, y=y, alike=alike)
