"""What the differentially quantified genes are: their numbers, overlaps, biotypes and enrichments."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError
from deconbook.core.reference import Reference
from deconbook.experiments.libraries import protocols
from deconbook.experiments.quantification import Comparisons, Rule
from deconbook.io.matching import translate_genes
from deconbook.markers.sets import choose_markers
from deconbook.stats.enrichment import over_representation, overlap_test
from deconbook.studies.published import published_table
from deconbook.studies.roles import Cohort

COUNT_DECIMALS = {"%": 1, "% on FDR alone": 1, "Paper's DQGs": 0, "Paper's %": 1}
_BIOTYPES_SHOWN = 4


def count_table(comparisons: Comparisons, rule: Rule, *, with_paper: bool = False) -> pd.DataFrame:
    """Count each list of DQGs, and give it as a percentage of the genes tested, with and without the fold-change rule.

    ``with_paper`` adds the counts of Huuki-Myers et al. (2025) for the comparisons that they made.
    """
    paper = {
        (row.within, row.higher_in, *set(row.comparison.split("_")) - {row.higher_in}): (row.genes, row.tested)
        for row in published_table("dqg_counts").itertuples()
    }
    rows = []
    for comparison in comparisons.made:
        percent = 100 / len(comparison.result.table)
        on_fdr = comparison.called(Rule(rule.fdr, 0))
        for groups, genes in comparison.called(rule).items():
            row = {"DQGs": len(genes), "%": percent * len(genes), "% on FDR alone": percent * len(on_fdr[groups])}
            if with_paper:
                count, tested = paper.get((comparison.within, *groups), (np.nan, np.nan))
                row |= {"Paper's DQGs": count, "Paper's %": 100 * count / tested}
            rows.append(row)
    return pd.DataFrame(rows, list(comparisons.gene_lists(rule)))


def share_range(comparisons: Comparisons, rule: Rule) -> str:
    """Write the lowest and the highest share of DQGs among the comparisons, as in ``9% to 55%``."""
    shares = [sum(map(len, each.called(rule).values())) / len(each.result.table) for each in comparisons.made]
    return " to ".join(dict.fromkeys([f"{min(shares):.1%}", f"{max(shares):.1%}"]))


def any_dqg(comparisons: Comparisons, rule: Rule) -> pd.Index:
    """Give the genes that are DQGs in at least one comparison."""
    return pd.Index(sorted(set().union(*comparisons.gene_lists(rule).values())))


def largest_overlaps(comparisons: Comparisons, rule: Rule, *, most: int = 5) -> pd.DataFrame:
    """Give the pairs of DQG lists that share the most genes, and that number as a percentage of the shorter list."""
    lists, rows = comparisons.gene_lists(rule), []
    for first, second in combinations(lists, 2):
        if shared := lists[first].isin(lists[second]).sum():
            rows.append((first, second, shared, round(100 * shared / min(len(lists[first]), len(lists[second])))))
    table = pd.DataFrame(rows, columns=["List", "Other list", "Shared", "% of the shorter"])
    return table.sort_values("Shared", ascending=False, kind="stable").head(most)


def shared_by_strata(comparisons: Comparisons, rule: Rule) -> pd.DataFrame:
    """Count, for each direction of change, the DQGs found in any of the strata and those found in all of them."""
    found: dict[str, list[set[str]]] = {}
    for comparison in comparisons.made:
        for (higher, lower), genes in comparison.called(rule).items():
            found.setdefault(f"{higher} > {lower}", []).append(set(genes))
    rows = {name: (len(sets), len(set.union(*sets)), len(set.intersection(*sets))) for name, sets in found.items()}
    return pd.DataFrame(rows, ["Comparisons", "DQGs in any", "DQGs in all"]).T


def biotype_percentages(lists: Mapping[str, pd.Index], biotypes: pd.Series) -> pd.DataFrame:
    """Give each list's size and its percentage of each common biotype, as lists × biotypes."""
    biotypes = biotypes.astype(object).fillna("unknown")
    common = list(biotypes.value_counts().sort_index().nlargest(_BIOTYPES_SHOWN).index)
    biotypes = biotypes.where(biotypes.isin(common), "the rest")
    columns = [*common, "the rest"][: biotypes.nunique()]
    rows = {name: 100 * biotypes.loc[genes].value_counts(normalize=True) for name, genes in lists.items()}
    table = pd.DataFrame(rows, columns).fillna(0).T
    table.insert(0, "Genes", [len(genes) for genes in lists.values()])
    return table


def detected_genes(cohort: Cohort) -> dict[str, pd.Index]:
    """Give, for each protocol, the genes that have reads in every one of its libraries."""
    everywhere = (cohort.bulk.values > 0).T.groupby(protocols(cohort)).all()
    return {f"Detected: {name}": cohort.bulk.genes[row.to_numpy()] for name, row in everywhere.iterrows()}


def sets_on_ids(gene_sets: Mapping[str, Collection[str]], targets: pd.Index) -> dict[str, list[str]]:
    """Give each set's genes their ids among the targets."""
    genes = pd.Index(sorted({gene for members in gene_sets.values() for gene in members}))
    ids = dict(zip(genes, translate_genes(genes, targets), strict=True))
    return {name: [ids[gene] for gene in members] for name, members in gene_sets.items()}


def enriched_terms(comparisons: Comparisons, rule: Rule, gene_sets: Mapping[str, Collection[str]]) -> pd.DataFrame:
    """Give the rows of `over_representation` that pass the rule's FDR, with the tested genes as the background."""
    genes = comparisons.genes
    table = over_representation(comparisons.gene_lists(rule), sets_on_ids(gene_sets, genes), genes)
    return table[table["fdr"] < rule.fdr]


def top_terms(terms: pd.DataFrame) -> pd.DataFrame:
    """Give the first of each list's `enriched_terms`, for display."""
    titles = {"gene_set": "Top set", "overlap": "In the list", "set_size": "Of", "expected": "Expected"}
    lists = terms.groupby("query", sort=False)
    return lists[list(titles)].first().rename(columns=titles).assign(Sets=lists.size()).rename_axis(None)


def markers_among(reference: Reference, markers: str, genes: pd.Index) -> pd.DataFrame:
    """Give the markers of a named set or a file that are among these genes, under those genes' ids."""
    chosen = choose_markers(markers, reference, translate_genes(genes, reference.genes))
    if chosen["cell_type"].isna().all():
        raise InputError(f"The genes of '{markers}' belong to no cell type, so they cannot be tested as markers.")
    return chosen.assign(gene=translate_genes(pd.Index(chosen["gene"]), genes))


def marker_enrichment(comparisons: Comparisons, rule: Rule, markers: pd.DataFrame) -> pd.DataFrame:
    """Test each cell type's markers for overlap with each list of DQGs; the columns are those of `overlap_test`."""
    by_type = {str(name): part["gene"] for name, part in markers.groupby("cell_type", observed=True)}
    return overlap_test(comparisons.gene_lists(rule), by_type, comparisons.genes)


def fold_changes(comparisons: Comparisons) -> pd.DataFrame:
    """Give genes × comparisons of log2 fold changes, missing where a gene was not tested."""
    return pd.DataFrame({each.within: each.result.table["log_fold_change"] for each in comparisons.made})
