import numpy as np
import pandas as pd
import pytest

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError
from deconbook.experiments import quantified_genes as dqgs
from deconbook.experiments.libraries import design_factors, protocols
from deconbook.experiments.quantification import Rule, compare_protocols, compare_with_nuclei
from deconbook.plots.quantification import plot_marker_enrichment, plot_volcanoes
from deconbook.studies.roles import Cohort, Lazy

GENES = pd.Index([f"g{i}" for i in range(200)])
RIBOZERO, SLIGHT, NUCLEAR = GENES[:12], GENES[12:20], GENES[20:30]
RULE = Rule()


def cohort_of(**roles):
    return Cohort("mine", {name: Lazy(lambda value=value: value) for name, value in roles.items()})


@pytest.fixture(scope="module")
def roles():
    """Six blocks sequenced four ways and as nuclei, with known genes favoured by RiboZeroGold and by nuclei."""
    rng = np.random.default_rng(0)
    levels = [list("uvwxyz"), ["RiboZeroGold", "polyA"], ["Nuc", "Total"]]
    samples = pd.MultiIndex.from_product(levels, names=["block", "library_type", "library_prep"]).to_frame(index=False)
    samples = samples.assign(donor=samples["block"]).add_prefix("s", axis=0)
    tissue = pd.DataFrame(rng.lognormal(6, 1, (200, 1)) * rng.lognormal(0, 0.2, (200, 6)), GENES, levels[0])
    bulk, nuclei = tissue[samples["block"]].set_axis(samples.index, axis=1), tissue.iloc[::-1, :0:-1].copy()
    bulk.loc[RIBOZERO, samples["library_type"] == "RiboZeroGold"] *= 5
    bulk.loc[SLIGHT, samples["library_type"] == "RiboZeroGold"] *= 1.5
    bulk.loc[NUCLEAR, samples["library_prep"] == "Nuc"] *= 5
    nuclei.loc[NUCLEAR] *= 5
    bulk, nuclei = (Bulk(table.apply(rng.poisson)) for table in (bulk, nuclei))
    return {"bulk": bulk, "samples": samples, "pseudobulk": nuclei}


@pytest.fixture(scope="module")
def by_type(roles):
    return compare_protocols(cohort_of(**roles), "library_type", within="library_prep", covariates=["mitoRate"])


def test_planted_genes_are_found_in_the_right_direction(by_type):
    assert {name: list(genes) for name, genes in by_type.gene_lists(RULE).items()} == {
        "Total: polyA > RiboZeroGold": [],
        "Total: RiboZeroGold > polyA": list(RIBOZERO),
        "Nuc: polyA > RiboZeroGold": [],
        "Nuc: RiboZeroGold > polyA": list(RIBOZERO),
    }
    assert by_type.notes == ["The samples have no 'mitoRate' to adjust for."]


def test_tables_count_the_planted_genes(by_type):
    row = dqgs.count_table(by_type, RULE, with_paper=True).loc["Total: RiboZeroGold > polyA"]
    assert row[["DQGs", "%", "Paper's DQGs"]].tolist() == [12, 6, 996] and row["% on FDR alone"] >= 10
    assert dqgs.share_range(by_type, RULE) == "6.0%"
    assert dqgs.shared_by_strata(by_type, RULE).loc["RiboZeroGold > polyA"].tolist() == [2, 12, 12]
    assert dqgs.largest_overlaps(by_type, RULE)[["Shared", "% of the shorter"]].to_numpy().tolist() == [[12, 100]]


def test_enrichments_name_the_planted_set_and_cell_type(by_type):
    terms = dqgs.enriched_terms(by_type, RULE, {"planted": GENES[:15], "others": GENES[11:]})
    assert dqgs.top_terms(terms)[["Top set", "In the list", "Sets"]].to_numpy().tolist() == [["planted", 12, 1]] * 2
    markers = pd.DataFrame({"gene": GENES[:24], "cell_type": np.repeat(["Oligo", "Astro"], 12)})
    figure = plot_marker_enrichment(dqgs.marker_enrichment(by_type, RULE, markers), RULE.fdr)
    assert [text.get_text() for text in figure.axes[0].texts] == ["0", "12*"] * 2


def test_volcanoes_colour_only_the_dqgs(by_type):
    ax = plot_volcanoes(by_type, RULE).axes[0]
    assert [len(line.get_xdata()) for line in ax.lines[:3]] == [200, 0, 12]


def test_nuclei_are_matched_to_total_libraries_by_block_and_gene(roles):
    comparisons = compare_with_nuclei(cohort_of(**roles))
    lists = comparisons.gene_lists(RULE)
    assert list(lists["polyA: nuclei > bulk"]) == list(NUCLEAR) and lists["polyA: bulk > nuclei"].empty
    assert list(lists["RiboZeroGold: bulk > nuclei"]) == list(RIBOZERO)
    assert len(comparisons.notes) == 2 and "With 10 samples" in comparisons.notes[0]


def test_what_cannot_be_compared_is_noted_and_not_fitted(roles):
    in_tpm = cohort_of(**roles | {"bulk": Bulk(roles["bulk"].values, "tpm")})
    one_block = cohort_of(**roles | {"samples": roles["samples"][:4]})
    elsewhere = cohort_of(**roles | {"samples": roles["samples"].assign(block="other")})
    for found, reason in [
        (compare_protocols(in_tpm, "library_type", within="library_prep"), "needs counts"),
        (compare_protocols(one_block, "library_type", within="library_prep"), "too few"),
        (compare_with_nuclei(elsewhere), "share no blocks"),
    ]:
        assert not found and reason in found.notes[0]
    with pytest.raises(InputError, match="between 0 and 1"):
        Rule(fdr=5)


def test_biotypes_are_percentages_of_each_list():
    biotypes = pd.Series(["coding"] * 3 + ["lnc"] * 2 + [None], GENES[:6])
    table = dqgs.biotype_percentages({"some": GENES[2:6], "none": GENES[:0]}, biotypes)
    assert table.loc["some"].to_dict() == {"Genes": 4, "coding": 25, "lnc": 50, "unknown": 25}
    assert not table.loc["none"].any()


def test_only_columns_that_group_the_samples_are_factors(roles):
    samples = roles["samples"].assign(region="cortex", donor=roles["samples"].index)
    cohort = cohort_of(**roles | {"samples": samples})
    assert list(design_factors(cohort)) == ["library_type", "library_prep", "block"]
    assert protocols(cohort).iloc[0] == "RiboZeroGold Nuc"
    assert set(protocols(cohort_of(bulk=roles["bulk"]))) == {"all samples"}
