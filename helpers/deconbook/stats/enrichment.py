"""Do two lists of genes overlap more than chance allows?"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.stats.testing import benjamini_hochberg

GeneLists = Mapping[str, Collection[str]]


def _membership(lists: GeneLists, universe: pd.Index) -> sparse.csr_array:
    """Mark, as lists × universe, the genes that each list holds."""
    rows = np.repeat(np.arange(len(lists)), [len(genes) for genes in lists.values()])
    columns = universe.get_indexer([gene for genes in lists.values() for gene in genes])
    found = columns >= 0
    marks = sparse.csr_array((np.ones(found.sum(), int), (rows[found], columns[found])), (len(lists), len(universe)))
    return marks.sign()


def overlap_test(queries: GeneLists, gene_sets: GeneLists, universe: Collection[str]) -> pd.DataFrame:
    r"""Test every query against every gene set by Fisher's exact test, one-sided.

    With $N$ genes in the universe, $M$ of them in the set, $n$ in the query and $k$ in both,
    $p = P(\mathrm{Hypergeometric}(N, M, n) \ge k)$. Genes outside the universe count for nothing.

    Returns
    -------
    One row per pair: ``query``, ``gene_set``, ``overlap``, ``query_size``, ``set_size``, ``expected``,
    ``odds_ratio`` (of the sample), ``p``, and ``fdr`` over all pairs.
    """
    from scipy.stats import hypergeom

    genes = pd.Index(list(universe)).dropna().unique()
    asked = _membership(queries, genes)
    known = _membership(gene_sets, genes)
    overlap = (asked @ known.T).toarray().ravel()
    query_size = np.repeat(asked.sum(axis=1), len(gene_sets))
    set_size = np.tile(known.sum(axis=1), len(queries))
    p = np.ones(len(overlap))
    some = overlap > 0
    p[some] = hypergeom.sf(overlap[some] - 1, len(genes), set_size[some], query_size[some])
    neither = len(genes) - query_size - set_size + overlap
    with np.errstate(divide="ignore", invalid="ignore"):
        odds_ratio = overlap * neither / ((query_size - overlap) * (set_size - overlap))
        expected = query_size * set_size / len(genes)
    columns = {"overlap": overlap, "query_size": query_size, "set_size": set_size, "expected": expected}
    pairs = pd.MultiIndex.from_product([list(queries), list(gene_sets)], names=["query", "gene_set"])
    return pd.DataFrame(columns, pairs).assign(odds_ratio=odds_ratio, p=p, fdr=benjamini_hochberg(p)).reset_index()


def over_representation(
    queries: GeneLists, gene_sets: GeneLists, universe: Collection[str], *, smallest: int = 10, largest: int = 500
) -> pd.DataFrame:
    """Find the annotation terms that each query holds too many genes of, as clusterProfiler does (Wu et al. 2021).

    The universe is cut to the genes that have any annotation. A term is tested if the query touches it and it has from
    ``smallest`` to ``largest`` genes in that universe, and the false discovery rate covers one query's tested terms.
    Unlike clusterProfiler, query genes outside the universe do not count towards the size of the query.

    Returns
    -------
    The columns of `overlap_test` for the tested terms, by query and then by p-value.
    """
    annotated = set(universe) & {gene for genes in gene_sets.values() for gene in genes}
    table = overlap_test(queries, gene_sets, annotated)
    table = table[(table["overlap"] > 0) & table["set_size"].between(smallest, largest)]
    table = table.assign(fdr=table.groupby("query")["p"].transform(benjamini_hochberg))
    order = np.lexsort((table["p"], pd.factorize(table["query"])[0]))
    return table.iloc[order].reset_index(drop=True)
