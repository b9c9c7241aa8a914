"""Named gene sets, and users' own marker lists."""

import re
from pathlib import Path
from weakref import WeakKeyDictionary

import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing, unknown
from deconbook.core.reference import Reference
from deconbook.io.matching import translate_genes
from deconbook.markers.mean_ratio import mean_ratio
from deconbook.markers.one_vs_all import one_vs_all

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
    reference: Reference, gene_set: str = "mean-ratio-top25", *, among: pd.Index | None = None
) -> pd.DataFrame:
    """Find a named set of marker genes.

    Parameters
    ----------
    gene_set
        ``mean-ratio-top25`` or ``1vall-top25`` (with any number), ``mean-ratio-over2``, ``mean-ratio-mad3``,
        ``hvg10`` to ``hvg100``, or ``full``.
    among
        The bulk's genes. Markers are ranked over all of the reference's genes and then cut to these;
        variable genes are modelled on these alone.

    Returns
    -------
    One row per marker: ``gene``, ``cell_type`` (missing for ``full`` and variable genes), and its statistics.
    """
    if not _NAME.fullmatch(gene_set):
        raise unknown("marker set", gene_set, GENE_SETS)
    genes = reference.genes if among is None else reference.genes[reference.genes.isin(among)]
    if gene_set == "full":
        return pd.DataFrame({"gene": genes, "cell_type": None})
    if gene_set.startswith("hvg"):
        from deconbook.markers.variable import variable_genes

        return pd.DataFrame({"gene": variable_genes(reference, genes, int(gene_set[3:]) / 100), "cell_type": None})
    table = _ranked_set(reference, gene_set)
    return table[table["gene"].isin(genes)].reset_index(drop=True)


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


def choose_markers(markers: pd.DataFrame | str | Path, reference: Reference, among: pd.Index) -> pd.DataFrame:
    """Resolve a set's name, a marker file or a marker table to the markers that the reference and the bulk share."""
    if isinstance(markers, str) and (
        _NAME.fullmatch(markers) or not (re.search(r"[./\\]", markers) or Path(markers).is_file())
    ):
        chosen = find_markers(reference, markers, among=among)
    else:
        chosen = _own_markers(markers, reference, among)
    if chosen["gene"].nunique() < len(reference.cell_types):
        found, types = chosen["gene"].nunique(), len(reference.cell_types)
        raise NotApplicableError(f"Only {found} of the markers are in both inputs: too few for {types} cell types.")
    return chosen


def _own_markers(markers: pd.DataFrame | str | Path, reference: Reference, among: pd.Index) -> pd.DataFrame:
    if not isinstance(markers, pd.DataFrame):
        from deconbook.io.side_tables import read_markers

        markers = read_markers(markers)
    if not {"gene", "cell_type"} <= set(markers.columns):
        raise InputError(f"A marker table needs the columns 'gene' and 'cell_type', not {listing(markers.columns)}.")
    strangers = pd.Index(markers["cell_type"].dropna().unique()).difference(reference.cell_types)
    if len(strangers):
        known = listing(reference.cell_types, 30)
        raise InputError(f"The markers name the cell type {listing(strangers)}, but {reference.name} has {known}.")
    markers = markers.assign(gene=translate_genes(pd.Index(markers["gene"]), reference.genes, reference.other_ids))
    shared = markers["gene"].isin(reference.genes) & markers["gene"].isin(among)
    return markers[shared].drop_duplicates(["gene", "cell_type"], ignore_index=True)
