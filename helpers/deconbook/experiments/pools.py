"""Choose the single cells that a chapter mixes, and the marker genes that it tracks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deconbook.core.reference import Reference
from deconbook.markers.lead import marker_leads
from deconbook.studies.roles import Study

_MOST_CELLS = 10_000


def cell_pools(study: Study, further: Sequence[str] = (), *, genes: int = 0, seed: int = 0) -> dict[str, Reference]:
    """Give the main reference and those of ``further`` that the study has, if they hold single cells.

    A large one is cut to about 10,000 cells in the same composition. With ``genes``, only that many are kept, drawn at
    random from those above 1 CPM.
    """
    names = [*list(study.references)[: study.has("reference")], *further]
    references = {name: study.references[name] for name in names if name in study.references}
    return {name: _cut(pool, genes, seed) for name, pool in references.items() if pool.has("cells")}


def _cut(reference: Reference, genes: int, seed: int) -> Reference:
    rng, codes = np.random.default_rng(seed), reference.type_codes
    if len(codes) > _MOST_CELLS:
        wanted = np.maximum(np.bincount(codes) * _MOST_CELLS / len(codes), 20)
        order = pd.Series(rng.random(len(codes))).groupby(codes).rank().to_numpy()
        reference = reference.on_cells(order <= wanted[codes]).in_memory()
    if not genes:
        return reference
    totals = reference.pseudobulk.counts.sum(axis=1)
    expressed = reference.genes[totals > totals.sum() / 1e6]
    return reference.on_genes(expressed[rng.permutation(len(expressed)) < genes])


def pool_table(pools: dict[str, Reference]) -> pd.DataFrame:
    """Count each pool's cells, donors and genes, and name its types."""
    rows = {
        name: (len(pool.type_codes), len(pool.cell_counts), len(pool.genes), ", ".join(pool.cell_types))
        for name, pool in pools.items()
    }
    return pd.DataFrame(rows.values(), pd.Index(rows, name="Pool"), ["Cells", "Donors", "Genes", "Types"])


def leading_markers(reference: Reference, among: pd.Index, *, top: int = 100) -> dict[str, pd.Index]:
    """Give each type's ``top`` genes by lead over the second type, which is how Sutton et al. (2022) define markers."""
    leads = marker_leads(np.log2(reference.signature() + 1))
    best = leads[leads["gene"].isin(among)].groupby("cell_type").head(top)
    return {name: pd.Index(best.loc[best["cell_type"] == name, "gene"]) for name in reference.cell_types}
