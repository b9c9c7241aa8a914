"""``deconbook run`` with a sample table, measured samples and several references."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from anndata import AnnData

import deconbook as db
from deconbook.cli import main


@pytest.fixture
def study(sim7, tmp_path, monkeypatch):
    """Write 12 subjects with two libraries each. Cases have 15 points more Astro, and one batch has a gene bias."""
    rng = np.random.default_rng(0)
    signature = sim7.reference.signature()
    samples = pd.DataFrame({"person": np.arange(24) // 2, "kit": ["a", "b"] * 12}, [f"s{n}" for n in range(24)])
    samples["state"] = np.where(samples["person"] % 2, "=case", "Control")
    samples["age"] = rng.integers(40, 90, 12)[samples["person"]]
    truth = pd.DataFrame(rng.dirichlet(np.full(7, 60), 12)[samples["person"]], samples.index, signature.columns)
    truth *= 0.85
    truth["Astro"] += 0.15 * (samples["state"] == "=case")
    truth["Oligo"] += 0.15 * (samples["state"] == "Control")
    bias = np.where(samples["kit"] == "b", rng.lognormal(0, 0.7, (len(signature), 1)), 1)
    pd.DataFrame(rng.poisson(signature @ truth.T * bias), signature.index, samples.index).to_csv(tmp_path / "bulk.csv")
    samples.to_csv(tmp_path / "samples.csv")
    truth.iloc[[0, 2, 4, 6]].to_csv(tmp_path / "measured.csv")
    signature.to_csv(tmp_path / "signature.csv")
    (tmp_path / "atlas.h5ad").write_bytes((sim7.folder / "reference.h5ad").read_bytes())
    monkeypatch.chdir(tmp_path)
    return truth


def run(options):
    return main(f"run --bulk bulk.csv --out out --method hspe {options}".split())


def read(name, **options):
    return pd.read_csv(f"out/{name}.tsv", sep="\t", **options)


def test_one_command_goes_from_counts_to_a_paper(study, tmp_path):
    design = "--samples samples.csv --group state=Control --covariate age --subject person --batch kit --genes"
    assert run(f"--method dwls --reference atlas.h5ad --reference signature.csv {design} --measured measured.csv") == 0
    groups = read("groups", index_col="cell_type")
    assert list(groups) == ["group", "baseline", "difference", "lower", "upper", "p", "fdr"]
    assert set(groups.index[groups["fdr"] < 0.05]) == {"Astro", "Oligo"}
    assert groups.loc["Astro", "lower"] < 0.15 < groups.loc["Astro", "upper"]
    shares = read("hspe", index_col="sample")
    assert np.abs(shares.iloc[::2].to_numpy() - shares.iloc[1::2].to_numpy()).mean() < 0.003
    genes = read("genes")
    tested = ["log_fold_change", "p", "fdr"]
    assert list(genes) == ["gene", "group", *tested, *(f"{name}_unadjusted" for name in tested)]
    assert (genes["fdr"] < 0.05).sum() < 0.05 * len(read("genes_explained"))
    references = read("references")
    assert list(references) == ["reference", "sample", "cell_type", "proportion"]
    assert list(references["reference"].unique()) == ["atlas.h5ad", "signature.csv"]
    assert np.abs(read("calibrated", index_col="sample") - study).to_numpy().mean() < 0.01
    assert read("proportions").query("method == 'calibrated'")[["lower", "upper"]].notna().all(axis=None)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "It is also found by 1 of 1 other methods and 1 of 1 other references." in page
    text = (tmp_path / "out/methods.md").read_text("utf-8")
    assert all(part in text for part in (db.__version__, "age and kit", "the 12 subjects", "Phipson et al. (2022)"))
    assert "compared in share of RNA, before calibration" in page
    assert text.index("propeller") < text.index("Separately, the estimates were calibrated")
    figures = {path.name for path in (tmp_path / "out/figures").iterdir()}
    assert figures == {"composition.svg", "composition.pdf", "groups.svg", "groups.pdf"}
    cell = openpyxl.load_workbook("out/estimates.xlsx")["groups"]["B2"]
    assert (cell.value, cell.data_type) == ("=case", "s")


def test_an_atlas_is_shaped_as_in_python(study, sim7):
    donors = list(sim7.reference.cell_counts.index[:2])
    shaping = f"--merge Neuron=Excit,Inhib --drop OPC --where donor={donors[0]} --where donor={donors[1]}"
    assert run(f"--no-report --reference atlas.h5ad {shaping}") == 0
    kept = sim7.reference.on_cells(sim7.reference.labels["donor"].isin(donors))
    names = {name: name for name in kept.cell_types.drop("OPC")} | {"Excit": "Neuron", "Inhib": "Neuron"}
    expected = db.deconvolve("bulk.csv", kept.relabel(names), method="hspe").proportions
    pd.testing.assert_frame_equal(read("hspe", index_col="sample"), expected, check_names=False, atol=1e-8)


def test_a_reference_that_the_method_cannot_use_keeps_the_other_results(study, capsys):
    command = "run --bulk bulk.csv --out out --method music --reference atlas.h5ad --reference signature.csv"
    assert main(command.split()) == 1
    assert "signature.csv gave no result" in capsys.readouterr().err
    assert len(read("music")) == 24


def test_python_takes_the_bulk_in_every_form_that_deconvolve_does(study):
    bulk = db.read_bulk("bulk.csv")
    estimate = db.deconvolve(bulk, "signature.csv")
    contrast = ("state", "=case", "Control")
    calls = [
        lambda source: db.remove_batch_effect(source, "samples.csv", "kit").values,
        lambda source: db.differential_expression(source, "samples.csv", contrast, donor=None),
        lambda source: db.compare_genes(source, "samples.csv", contrast, estimate, donor=None),
        lambda source: db.interaction_test(source, "samples.csv", contrast, estimate, donor=None),
        lambda source: db.cell_type_expression(source, estimate),
        lambda source: db.sample_expression(source, estimate, genes=bulk.genes[:3]),
    ]
    for call, source in zip(calls, ["bulk.csv", bulk.values, AnnData(bulk.values.T)] * 2, strict=True):
        pd.testing.assert_frame_equal(call(source), call(bulk), check_names=False)
    tests = [db.compare_groups(shares, "samples.csv", contrast) for shares in (estimate, estimate.to_anndata())]
    pd.testing.assert_frame_equal(*tests)


def test_genes_do_not_depend_on_the_kind_of_share(study):
    tables = []
    for fractions in ("rna", "cells"):
        design = "--samples samples.csv --group state --subject none --genes"
        assert run(f"--no-report --reference atlas.h5ad {design} --fractions {fractions}") == 0
        tables.append(read("genes", index_col="gene").sort_index())
    pd.testing.assert_frame_equal(*tables, atol=1e-6)


def test_a_sample_in_no_group_may_have_gaps_and_its_batch_is_still_removed(study):
    samples = pd.read_csv("samples.csv", index_col=0)
    samples.loc["s1", ["state", "age", "person"]] = None
    samples.assign(site="here").to_csv("samples.csv")
    design = "--samples samples.csv --group state --covariate age --covariate site --subject person --batch kit"
    assert run(f"--reference signature.csv {design}") == 0
    shares = read("hspe", index_col="sample")
    assert np.abs(shares.loc["s0"] - shares.loc["s1"]).max() < 0.02
    assert "terms for age and kit," in Path("out/methods.md").read_text("utf-8")


def test_too_few_samples_for_the_genes_is_said_in_the_answer_with_sound_advice(study):
    samples = pd.read_csv("samples.csv", index_col=0)
    samples.assign(state=samples["state"].head(8)).to_csv("samples.csv")
    assert run("--reference signature.csv --samples samples.csv --group state --genes") == 1
    answer, _ = Path("out/report.html").read_text("utf-8").split("</section>")
    assert "8 samples are too few to adjust for 7 cell types" in answer
    assert "--subject none" not in answer


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "such as multibrain"),
        ("--reference signature.csv --method music --method other.py --measured measured.csv", "needs single cells"),
        ("--reference signature.csv --reference atlas.h5ad --method free.py", "without a reference"),
    ],
)
def test_a_run_with_no_fit_leading_method_says_why(study, capsys, options, cause):
    source = "import deconbook as db\nsolve = lambda p: db.Estimate(p.table(1 / 7), {})\nMETHOD = db.Method({})"
    Path("other.py").write_text(source.format(None, "title='Other', solve=solve, share_of=None"))
    Path("free.py").write_text(source.format("'rna'", "title='Free', solve=solve, needs='nothing'"))
    assert main(f"run --bulk bulk.csv --out out --no-report {options}".split()) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--group state", "--samples"),
        ("--samples samples.csv --genes", "--genes has no effect without --group"),
        ("--samples samples.csv --group status", "Did you mean 'state'"),
        ("--samples samples.csv --group state=control_", "Did you mean 'Control'"),
        ("--samples samples.csv --group kit", "baseline"),
        ("--samples samples.csv --group state --batch state", "'state'"),
        ("--samples samples.csv --group state --subject donor", "Unknown sample column 'donor'"),
        ("--merge Neuron=Excit,Inhb", "Did you mean 'Inhib'"),
        ("--merge Neuron", "NEW=OLD,OLD"),
        ("--drop Microglia", "Did you mean 'Micro'"),
        ("--where donor=nobody", "nobody"),
    ],
)
def test_a_bad_design_gets_one_message_and_writes_nothing(study, tmp_path, capsys, options, cause):
    assert run(f"--reference atlas.h5ad {options}") == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not (tmp_path / "out").exists()
