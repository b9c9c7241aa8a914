"""Named gene sets, and users' own marker lists."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing, unknown
from deconbook.core.reference import Reference
from deconbook.io.matching import translate_genes
from deconbook.io.reference import ReferenceLike
from deconbook.markers.mean_ratio import mean_ratio
from deconbook.markers.one_vs_all import one_vs_all
from deconbook.studies.builtin import read_reference

type MarkersLike = pd.DataFrame | Mapping[str, Collection[str]] | Collection[str] | str | Path

GENE_SETS = {
    "mean-ratio-top25": "The 25 (or any number of) genes with the highest Mean Ratio in each cell type",
    "mean-ratio-over2": "Genes with a Mean Ratio above 2",
    "mean-ratio-mad3": "Genes whose Mean Ratio is 3 MADs above the median of their type's ratios over 1",
    "1vall-top25": "The 25 (or any number of) genes most significantly higher in each type than in the rest",
    "hvg10": "The top 10% (or up to hvg100) of the highly variable genes",
    "full": "All genes that the bulk and the reference share",
}
_NAME = re.compile(r"(mean-ratio|1vall)-top[1-9]\d*|mean-ratio-(over2|mad3)|hvg([1-9]\d?|100)|full")
_ratios: WeakKeyDictionary[Reference, pd.DataFrame] = WeakKeyDictionary()


def find_markers(
    reference: ReferenceLike,
    gene_set: str = "mean-ratio-top25",
    *,
    among: Collection[str] | None = None,
    cell_type: str | None = None,
    donor: str | None = None,
) -> pd.DataFrame:
    """Find a named set of marker genes.

    Parameters
    ----------
    reference
        A `Reference`, or what `read_reference` takes: an AnnData, a signature table, a path or a built-in name.
    gene_set
        ``mean-ratio-top25`` or ``1vall-top25`` (with any number), ``mean-ratio-over2``, ``mean-ratio-mad3``,
        ``hvg10`` to ``hvg100``, or ``full``.
    among
        The bulk's genes. Markers are ranked over all of the reference's genes and then cut to these;
        variable genes are modelled on these alone.
    cell_type, donor
        The atlas's columns of cell types and donors, if they are not clear.

    Returns
    -------
    One row per marker: ``gene``, ``cell_type`` (missing for ``full`` and variable genes), and its statistics.

    Examples
    --------
    >>> import deconbook as db
    >>> markers = db.find_markers(db.load_study("demo").reference, "mean-ratio-top10")
    >>> len(markers.query("cell_type == 'Astro'"))
    10
    """
    check_gene_set(gene_set)
    reference = read_reference(reference, cell_type=cell_type, donor=donor)
    genes = reference.genes if among is None else reference.genes[reference.genes.isin(among)]
    if gene_set == "full":
        return pd.DataFrame({"gene": genes, "cell_type": None})
    if gene_set.startswith("hvg"):
        from deconbook.markers.variable import variable_genes

        return pd.DataFrame({"gene": variable_genes(reference, genes, int(gene_set[3:]) / 100), "cell_type": None})
    table = _ranked_set(reference, gene_set)
    return table[table["gene"].isin(genes)].reset_index(drop=True)


def check_gene_set(name: str) -> None:
    """Refuse a name that is no gene set's."""
    if not _NAME.fullmatch(str(name)):
        raise unknown("marker set", str(name)[:60], GENE_SETS)


def _ranked_set(reference: Reference, gene_set: str) -> pd.DataFrame:
    if reference not in _ratios:
        _ratios[reference] = mean_ratio(reference)
    table = _ratios[reference]
    if gene_set.startswith("1vall"):
        table = one_vs_all(reference).merge(table[["gene", "cell_type", "ratio"]])
    if "-top" in gene_set:
        return table[table["rank"] <= int(gene_set.split("-top")[1])]
    if gene_set.endswith("over2"):
        return table[table["ratio"] > 2]
    table = table[table["ratio"] > 1]
    median = table.groupby("cell_type")["ratio"].transform("median")
    deviation = (table["ratio"] - median).abs().groupby(table["cell_type"]).transform("median")
    return table[table["ratio"] > median + 3 * 1.4826 * deviation]


def choose_markers(markers: MarkersLike, reference: Reference, among: pd.Index) -> pd.DataFrame:
    """Resolve a set's name, or a file, table, list or dictionary, to the markers that both inputs have."""
    if isinstance(markers, str) and (
        _NAME.fullmatch(markers) or not (re.search(r"[./\\]", markers) or Path(markers).is_file())
    ):
        chosen = find_markers(reference, markers, among=among)
    else:
        chosen = _own_markers(_marker_table(markers), reference, among)
        if not isinstance(markers, pd.DataFrame | str | Path) and chosen["cell_type"].isna().all():
            chosen = _typed_by_highest(chosen, reference)
    found = chosen["gene"].nunique()
    types = len(reference.cell_types)
    if found < types:
        raise NotApplicableError(f"Only {found} of the markers are in both inputs: too few for {types} cell types.")
    return chosen


def _marker_table(markers: MarkersLike) -> pd.DataFrame:
    if isinstance(markers, pd.DataFrame):
        return markers
    if isinstance(markers, str | Path):
        from deconbook.io.side_tables import read_markers

        return read_markers(markers)
    is_grouped = isinstance(markers, pd.Series) and markers.map(pd.api.types.is_list_like).any()
    by_type = dict(markers).items() if isinstance(markers, Mapping) or is_grouped else [(None, markers)]  # type: ignore[arg-type]
    rows = [(gene, cell_type) for cell_type, genes in by_type for gene in _gene_list(genes)]
    return pd.DataFrame(rows, columns=["gene", "cell_type"])


def _typed_by_highest(markers: pd.DataFrame, reference: Reference) -> pd.DataFrame:
    """Give each listed gene to its highest type. Left untyped, a list would be thinned by dtangle and hspe."""
    levels = reference.signature().loc[markers["gene"]]
    typed = markers.assign(cell_type=levels.idxmax(axis=1).to_numpy())
    return typed[levels.any(axis=1).to_numpy()].reset_index(drop=True)


def _gene_list(genes: Collection[str]) -> list[str]:
    if isinstance(genes, str):
        return [genes]
    # A set's order changes from one session to the next, and some methods depend on the order of genes.
    return sorted(map(str, genes)) if isinstance(genes, set | frozenset) else list(map(str, genes))


def _own_markers(markers: pd.DataFrame, reference: Reference, among: pd.Index) -> pd.DataFrame:
    if not {"gene", "cell_type"} <= set(markers.columns):
        raise InputError(f"A marker table needs the columns 'gene' and 'cell_type', not {listing(markers.columns)}.")
    strangers = pd.Index(markers["cell_type"].dropna().unique()).difference(reference.cell_types)
    if len(strangers):
        known = listing(reference.cell_types, 30)
        raise InputError(f"The markers name the cell type {listing(strangers)}, but {reference.name} has {known}.")
    markers = markers.assign(gene=translate_genes(pd.Index(markers["gene"]), reference.genes, reference.other_ids))
    shared = markers["gene"].isin(reference.genes) & markers["gene"].isin(among)
    return markers[shared].drop_duplicates(["gene", "cell_type"], ignore_index=True)
