import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import deconbook as db
from deconbook.core.errors import InputError
from deconbook.core.paths import PROJECT
from deconbook.io.genes import annotate
from deconbook.studies.builtin import BUILT_IN, FACTS, read_reference
from deconbook.studies.study import load_study

KNOWN_MARKERS = {"AQP4": "Astro", "MAG": "Oligo", "SYT1": "Neuron", "CSF1R": "Micro", "FLT1": "Endo"}


@pytest.mark.parametrize("name", [name for name in BUILT_IN if name not in ("allen-m1", "sutton-f5", "sutton-ih")])
def test_textbook_markers_peak_in_their_own_type(public, name):
    reference = public.references[name]
    signature = reference.signature().groupby(annotate(reference.genes)["symbol"].to_numpy()).sum()
    broad = public.common_labels(reference.cell_types, KNOWN_MARKERS.values())
    expected = {gene: kind for gene, kind in KNOWN_MARKERS.items() if kind in map(broad.get, reference.cell_types)}
    assert signature.loc[list(expected)].idxmax(axis=1).map(broad).to_dict() == expected
    assert (reference.gene_lengths is not None) == (reference.units in ("rpkm", "tpm"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_listed_types_are_those_of_the_data(public, name):
    assert list(public.references[name].cell_types) == FACTS[name].types


@pytest.mark.parametrize(
    ("name", "peaks"),
    [
        ("cerebellum", {"GABRA6": "Granule", "SORCS3": "Basket", "PDGFRA": "OPC"}),
        ("hippocampus", {"PROX1": "Dentate", "FNDC1": "CA1-CA3", "GAD1": "Inhib", "FOXJ1": "Ependymal"}),
    ],
)
def test_regional_markers_peak_in_their_own_type(public, name, peaks):
    assert public.references[name].profiles.loc[list(peaks)].idxmax(axis=1).to_dict() == peaks


def test_a_cortical_reference_is_flagged_in_the_cerebellum_and_points_to_its_own(public):
    bulk = public.cohorts["gtex-regions"].bulk.on_samples(["Cerebellum", "Cortex", "Frontal cortex"])
    estimate = db.deconvolve(bulk, "multibrain")
    assert list(estimate.fit["status"].str.contains("missing")) == [True, False, False]
    assert any("built-in reference 'cerebellum'" in note for note in estimate.notes)
    assert "missing" not in db.deconvolve(bulk.on_samples(["Cerebellum"]), "cerebellum").fit["status"].item()


@pytest.mark.parametrize("method", ["ballast", "dtangle", "cibersort"])
def test_the_cerebellum_is_mostly_granule_cells(public, method):
    bulk = public.cohorts["gtex-regions"].bulk.on_samples(["Cerebellum", "Cerebellar hemisphere"])
    assert (db.deconvolve(bulk, "cerebellum", method=method).proportions["Granule"] > 0.6).all()


@pytest.mark.parametrize("name", ["multibrain", "allen-mtg", "velmeshev-clusters", "hippocampus", "darmanis"])
def test_shares_of_cells_have_fewer_neurons_than_shares_of_rna(public, name):
    bulk = public.bulk.on_samples(public.bulk.samples[:3])
    reference = read_reference(name)
    rna = db.deconvolve(bulk, reference, method="dtangle").proportions
    estimate = db.deconvolve(bulk, reference, method="dtangle", fractions="cells")
    assert any("They are rough" in note for note in estimate.notes)
    cells = estimate.proportions
    broad = public.common_labels(reference.cell_types, ["Neuron", "Astro", "Oligo"])
    neurons = [label for label in reference.cell_types if broad[label] == "Neuron"]
    gain = (rna[neurons].sum(axis=1) / rna["Oligo"]) / (cells[neurons].sum(axis=1) / cells["Oligo"])
    assert gain.between(7 / 3, 10 / 3).all()


def test_only_the_cerebellum_has_no_cell_sizes(public):
    assert [name for name in BUILT_IN if read_reference(name).rna_per_cell is None] == ["cerebellum"]
    with pytest.raises(InputError, match="cell-sizes"):
        db.deconvolve(public.bulk, "cerebellum", fractions="cells")


def test_darmanis_is_the_reference_that_r_was_run_on(public, cortex):
    ours, theirs = public.reference.pseudobulk.by_type(), cortex.reference.pseudobulk.by_type()
    assert sorted(public.reference.cell_counts.sum()) == [16, 18, 20, 38, 62, 131]
    assert np.array_equal(
        np.sort(ours.loc[theirs.index.intersection(ours.index)].to_numpy()),
        np.sort(theirs.loc[theirs.index.intersection(ours.index)].to_numpy()),
    )


def test_multibrain_lies_between_its_members(public):
    blend = np.log2(public.references["multibrain"].profiles + 1)
    members = [
        np.log2(public.references[f"sutton-{code}"].profiles.loc[blend.index] + 1) for code in ("ca", "ip", "sc")
    ]
    among_members = members[0].corrwith(members[1])
    assert all((blend.corrwith(member) > among_members).all() for member in members)


def test_cohorts_have_their_published_sizes(public):
    sizes = {name: len(cohort.samples) for name, cohort in public.cohorts.items()}
    assert sizes == {
        **{"gtex": 40, "allen-aging": 377, "zhang": 23, "berto": 49, "berto-gene-body": 49},
        **{"velmeshev-donors": 90, "retina-1": 4, "retina-2": 20, "gtex-regions": 13, "ramaker": 201},
        **{"huuki-myers": 110, "huuki-myers-sequenced": 113},
    }
    for cohort in public.cohorts.values():
        assert cohort.samples.notna().all(axis=None)
        assert not cohort.has("bulk") or cohort.samples.index.equals(cohort.bulk.samples)
    assert public.cohorts["retina-2"].truth.sum(axis=1).to_numpy() == pytest.approx(1)


def test_ramaker_has_its_design_and_the_inferred_donors_look_like_people(public):
    cohort = public.cohorts["ramaker"]
    samples = cohort.samples
    design = pd.crosstab(samples["region"], samples["diagnosis"])
    assert design.loc["DLPFC"].to_dict() == {"Bipolar": 23, "Control": 24, "Depression": 23, "Schizophrenia": 3}
    assert len(cohort.bulk.genes) == 32_159 - 18
    assert "MIR381HG" not in cohort.bulk.genes
    assert samples["donor"].nunique() == 75
    assert not samples.duplicated(["donor", "region"]).any()
    # Many people lack both copies of GSTM1, so it is on or off in all of a person's samples.
    expressed = cohort.bulk.cpm().loc["GSTM1"] > 0.5
    assert 0.2 < expressed.mean() < 0.8
    assert (expressed.groupby(samples["donor"]).nunique() == 1).all()


def test_the_nuclei_shares_agree_with_the_imaging_table(public):
    listed = public.measured.pivot_table("nuclei_proportion", "block", "cell_type")
    assert (public.nuclei_proportions - listed).abs().max(axis=None) < 1e-9


def test_the_manual_lists_every_reference_as_it_is_recorded():
    lines = (PROJECT / "book" / "references.md").read_text(encoding="utf-8").splitlines()
    bibliography = (PROJECT / "book" / "references.bib").read_text(encoding="utf-8")
    for name, facts in FACTS.items():
        (row,) = (line for line in lines if line.startswith(f"| `{name}` |"))
        assert all(fact in row for fact in (facts.region, facts.species, facts.platform, facts.cite[0]))
        assert facts.kind == "subtypes" or f"| {', '.join(facts.types)} |" in row
        assert all(f"{{{key}," in bibliography for key in facts.cite)


def test_signatures_are_known_by_their_source():
    study = load_study("public")
    related = {name for name in study.references if study.same_source(name, "zhang")}
    assert related == {"zhang", "sutton-ip", "multibrain"}
    assert study.same_source("velmeshev", "velmeshev-donors") and not study.same_source("darmanis", "gtex")


def test_a_built_in_reference_has_gene_lengths(public):
    reference = read_reference("allen-mtg", cell_type=None)
    assert reference.gene_lengths["GFAP"] > 1000 and "Hodge" in reference.notes[-1]


@pytest.mark.parametrize("name", ["darmanis", "zhang"])
def test_a_built_in_reference_that_cannot_be_downloaded_says_so(server, name):
    with pytest.raises(InputError, match="could not be downloaded"):
        read_reference(name)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [("darmanus", {}, "Did you mean 'darmanis'"), ("a.h5ad", {}, "no file"), ("zhang", {"donor": "x"}, "'donor'")],
)
def test_a_wrong_name_or_option_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        read_reference(source, **options)


def test_an_ordinary_file_loads_no_download_library(fixtures):
    code = "import sys, deconbook as db; db.read_reference(sys.argv[1]); print({'pooch', 'rdata'} & set(sys.modules))"
    command = [sys.executable, "-c", code, fixtures / "sim7" / "reference.h5ad"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"
