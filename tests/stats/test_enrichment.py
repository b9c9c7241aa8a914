import numpy as np
import pytest
from scipy.stats import false_discovery_control, fisher_exact

from deconbook.stats.enrichment import over_representation, overlap_test

GENES = [f"g{i}" for i in range(200)]


def test_overlap_is_fishers_exact_test():
    table = overlap_test({"query": GENES[:30]}, {"near": GENES[20:45], "far": GENES[100:120]}, GENES)
    near = fisher_exact([[10, 20], [15, 155]], alternative="greater")
    assert table["overlap"].tolist() == [10, 0]
    assert table["p"].tolist() == pytest.approx([near.pvalue, 1])
    assert table.loc[0, ["odds_ratio", "expected"]].tolist() == pytest.approx([near.statistic, 30 * 25 / 200])


def test_repeats_and_genes_outside_the_universe_count_for_nothing():
    plain = overlap_test({"query": GENES[:30]}, {"set": GENES[20:45]}, GENES)
    messy = overlap_test({"query": [*GENES[:30], "g25", "x"]}, {"set": [*GENES[20:45], "g25", "x"]}, GENES * 2)
    assert messy.equals(plain)


def test_only_touched_terms_of_middling_size_share_a_querys_fdr():
    terms = {"hit": GENES[:12], "grazed": GENES[9:40], "missed": GENES[50:70], "tiny": GENES[:3], "huge": GENES[:100]}
    table = over_representation({"z": GENES[:10], "a": GENES[60:62]}, terms, GENES, largest=50)
    assert table[["query", "gene_set"]].to_numpy().tolist() == [["z", "hit"], ["z", "grazed"], ["a", "missed"]]
    # The hundred genes without annotation are not in the background.
    assert table["p"][0] == pytest.approx(fisher_exact([[10, 0], [2, 88]], alternative="greater").pvalue)
    np.testing.assert_allclose(table["fdr"], [*false_discovery_control(table["p"][:2]), table["p"][2]])


@pytest.mark.parametrize(("queries", "terms"), [({"none": []}, {"a": GENES}), ({}, {"a": GENES}), ({"q": GENES}, {})])
def test_nothing_to_test_gives_an_empty_table(queries, terms):
    table = over_representation(queries, terms, GENES)
    assert table.empty and "fdr" in table
