from dataclasses import replace

import pytest

from deconbook.experiments.regions import OWN_GENE, Regional, regional_results
from deconbook.studies.roles import Lazy
from deconbook.studies.study import load_study


@pytest.fixture(scope="module")
def result():
    demo = load_study("demo")
    study = replace(demo, roles={**demo.roles, "reference": demo.reference_entries["purified"].data})
    return regional_results(study, ["hspe", "bisque"])["regions"]


def with_stains(result, stains):
    cohort = replace(result.cohort, roles={**result.cohort.roles, "stains": Lazy(lambda: stains)})
    return Regional(result.study, cohort, ["hspe"])


def test_regional_means_follow_the_truth(result):
    assert list(result.tables) == ["hspe"]
    true_means = result.truth.proportions.groupby(result.region).mean()
    assert result.means()["hspe"].corrwith(true_means).mean() > 0.85
    assert 0.3 < result.variation().loc["hspe", "explained"] < 1


def test_a_stain_that_only_tells_regions_apart_has_no_correlation_within_them(result):
    astro = result.tables["hspe"][["Astro"]]
    shuffled = astro.groupby(result.region).transform(lambda values: values.sample(frac=1, random_state=0).to_numpy())
    overall, within = with_stains(result, shuffled).against_stains().loc[("Astro", "hspe")].iloc[1:]
    assert overall > 0.4 and abs(within) < 0.2


def test_gaps_are_left_out_and_a_gene_is_its_own_perfect_stain(result):
    stains = result.cohort.bulk.cpm().loc["SIM0001"].to_frame("Neuron")
    stains.iloc[:7] = None
    table = with_stains(result, stains).against_stains(["Neuron=SIM0001", "Micro=AIF1"])
    assert list(table.index) == [("Neuron", "hspe"), ("Neuron", OWN_GENE)]
    assert table.loc[("Neuron", OWN_GENE)].tolist() == pytest.approx([123, 1, 1])
