"""BrainInABlender: the mean z-score of published brain markers."""

from functools import cache

import numpy as np
import pandas as pd

from deconbook.core.errors import NotApplicableError, listing, unknown
from deconbook.core.estimate import Estimate
from deconbook.io.r_objects import read_r
from deconbook.methods.bulk_views import comparable_values, on_symbols
from deconbook.methods.record import Method, Problem
from deconbook.stats.ranks import unit_rows
from deconbook.studies.downloads import fetch_file

DATA_FILE = "hagenaue/BrainInABlender/data/CellTypeSpecificGenes_Master3.rda"
_SYMBOL_COLUMNS = {"human": "GeneSymbol_Human", "mouse": "GeneSymbol_Mouse"}


@cache
def _marker_lists(species: str) -> pd.DataFrame:
    (table,) = read_r(fetch_file(DATA_FILE)).values()
    table = table.loc[table["Citation"] != "Doyle_Cell_2008", [_SYMBOL_COLUMNS[species], "CellType_Primary", "Tag"]]
    table = table.dropna().astype(str).set_axis(["gene", "cell_type", "list"], axis=1)
    return table[table.groupby("gene")["cell_type"].transform("nunique") == 1]


def _z_scores(values: pd.DataFrame) -> pd.DataFrame:
    values = values[np.ptp(values.to_numpy(), axis=1) > 0]
    return pd.DataFrame(unit_rows(values.to_numpy()) * np.sqrt(values.shape[1] - 1), values.index, values.columns)


def blender(problem: Problem, *, species: str = "human") -> Estimate:
    r"""Score ten brain cell types by the average z-score of their published markers (Hagenauer et al. 2018).

    With $z_{gi}$ a gene's linear expression standardised across the samples, and $L_k$ the marker lists of type $k$,

    $$s_{ik} = \operatorname{mean}_{\ell \in L_k} \operatorname{mean}_{g \in \ell} z_{gi}.$$

    Genes listed under two types are left out. Counts are first scaled to CPM. The reference is not used.

    Parameters
    ----------
    species
        Whose gene symbols to match: ``human`` or ``mouse``.
    """
    if species not in _SYMBOL_COLUMNS:
        raise unknown("species", species, _SYMBOL_COLUMNS)
    listed = _marker_lists(species)
    values = on_symbols(comparable_values(problem.bulk), problem.bulk.other_ids, pd.Index(listed["gene"].unique()))
    z = _z_scores(_z_scores(values).groupby(level=0).mean())
    markers = listed[listed["gene"].isin(z.index)]
    if markers.empty:
        raise NotApplicableError(f"None of BrainInABlender's {species} markers varies in {problem.bulk.name}.")
    by_list = z.loc[markers["gene"]].set_axis(pd.MultiIndex.from_frame(markers[["cell_type", "list"]]))
    by_list = by_list.groupby(level=["cell_type", "list"]).mean()
    scores = by_list.groupby(level="cell_type").mean().T
    notes: tuple[str, ...] = (f"BrainInABlender found {len(z):,} of its {listed['gene'].nunique():,} markers.",)
    if lost := sorted(set(listed["cell_type"]) - set(scores.columns)):
        notes += (f"It has no score for {listing(lost)}, whose markers are absent or constant.",)
    return Estimate(scores, None, notes=notes, details={"lists": by_list.droplevel("cell_type").T, "markers": markers})


METHOD = Method(
    title="BrainInABlender",
    idea="Mean z-score of published brain markers",
    citation="hagenauer2018",
    solve=blender,
    needs="nothing",
    share_of=None,
    cohort_dependent=True,
    markers="full",
    samples=2,
    names_types=False,
    caveat="BrainInABlender gives scores relative to the cohort's mean, not proportions.",
)
