import re
import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest

from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.paths import PROJECT
from deconbook.studies.study import load_study

FILES = {
    "bulk.csv": "gene,007,b,c\nGFAP,50,10,30\nSNAP25,10,90,30\nMBP,40,40,90\nAQP4,70,20,10\n",
    "samples.csv": "sample,person,group,age\nc,2,ill,40\nb,1,well,50\n007,1,well,50\nextra,3,ill,60\n",
    "short.csv": "sample,group\nb,well\nc,ill\n",
    "signature.csv": "gene,A,B1,B2\nGFAP,900,10,20\nSNAP25,10,800,600\nMBP,50,50,50\nAQP4,400,5,5\n",
    "truth.csv": "sample,A,B\nc,0.5,0.5\nb,0.1,0.9\n",
    "percent.csv": "sample,A,B\nc,50,50\nb,10,90\n",
    "imaging.csv": "tissue,cell_type,proportion\nx,A,0.2\nx,B,NA\ny,A,0.4\n",
    "sizes.csv": "cell_type,area,copies\nA,30,3\nB,35,10\n",
    "markers.csv": "gene,cell_type\nGFAP,A\n",
    "sets.gmt": "glia\t\tGFAP\tAQP4\r\n",
}


@pytest.fixture
def study_of(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def load(text):
        (tmp_path / "mine.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        return load_study(str(tmp_path / "mine.toml"))

    return load


def test_every_role_is_filled_from_beside_the_file(study_of):
    study = study_of("""
        description = "Café data."
        bulk = { file = "bulk.csv", units = "tpm" }
        samples = { file = "samples.csv", rename = { person = "donor" } }
        reference = "signature.csv"
        truth = "truth.csv"
        cell_truth = "truth.csv"
        stains = "percent.csv"
        pseudobulk = "bulk.csv"
        nuclei_proportions = "truth.csv"
        measured = { file = "imaging.csv", rename = { tissue = "block" } }
        cell_sizes = "sizes.csv"
        markers = "markers.csv"
        gene_sets = "sets.gmt"
        labels = { B1 = "B", B2 = "B" }
    """)
    assert (study.name, study.description, study.simulated, study.at_hand()) == ("mine", "Café data.", False, True)
    assert study.bulk.units == "tpm" and study.pseudobulk.units == "counts"
    assert study.samples["donor"].to_dict() == {"007": "1", "b": "1", "c": "2"}
    assert list(study.truth.index) == list(study.stains.index) == ["b", "c"]
    assert study.measured[["block", "proportion", "confidence"]].to_numpy().tolist() == [
        ["x", 0.2, "OK"],
        ["y", 0.4, "OK"],
    ]
    assert study.cell_sizes.loc["B", "copies"] == 10 and study.nuclei_proportions.loc["b", "B"] == 0.9
    assert study.gene_sets == {"glia": ["GFAP", "AQP4"]} and study.markers["gene"].tolist() == ["GFAP"]
    assert study.genes.loc["GFAP", "chromosome"] == "17"
    assert study.common_labels(study.reference.cell_types, study.truth.columns)["B2"] == "B"
    assert study.references["reference"] is study.references.get("reference") is study.reference
    assert study.references.get("absent") is None


def test_missing_roles_are_named(study_of):
    study = study_of('bulk = "bulk.csv"\nsamples = "samples.csv"')
    asked = "bulk", "reference", "samples.age", "samples.block", "cohorts.regions", "references.atlas"
    assert study.missing(*asked) == ["reference", "samples.block", "cohorts.regions", "references.atlas"]
    with pytest.raises(NotApplicableError, match="'mine' has no measured"):
        _ = study.measured
    with pytest.raises(InputError, match="Did you mean 'samples'"):
        study.has("sample")


def test_a_cohort_is_chosen_and_recoded(study_of):
    study = study_of("""
        [cohorts.trial]
        kind = "case_control"
        bulk = "bulk.csv"
        [cohorts.trial.samples]
        file = "samples.csv"
        keep = { age = [40, 50] }
        rename = { group = "diagnosis" }
        values.diagnosis = { well = "Control" }
    """)
    assert study.cohorts_of("case_control")["trial"].samples["diagnosis"].tolist() == ["Control", "Control", "ill"]


def test_a_new_bulk_does_not_inherit_what_was_known_of_the_old_one(study_of):
    study = study_of('extends = "demo"\nbulk = "bulk.csv"')
    assert study.simulated and list(study.genes.index) == list(study.bulk.genes)
    assert study.missing("samples", "truth", "reference", "cell_sizes") == ["samples", "truth"]


def test_the_manuals_examples_use_known_keys(study_of, tmp_path):
    examples = re.findall(
        r"```toml\n(.*?)```", (PROJECT / "book" / "studies.md").read_text(encoding="utf-8"), re.DOTALL
    )
    for name in re.findall(r'"(\w+\.[\w.]+)"', "".join(examples)):
        (tmp_path / name).touch()
    assert [list(study_of(example).references) for example in examples] == [
        ["reference"],
        ["reference", "darmanis"],
        ["paired", "tran", "mathys", "cmc"],
    ]


def test_dropped_samples_leave_the_bulk(study_of):
    study = study_of('bulk = "bulk.csv"\nsamples = { file = "samples.csv", drop = { person = 2 } }')
    assert list(study.bulk.samples) == list(study.samples.index) == ["007", "b"]


def test_cells_are_chosen_renamed_and_summed_by_block(study_of, tmp_path):
    cells = {"label": ["L2/3", "L4", "Ast", "Ast", "T", "Ast"], "who": list("aaabbb"), "piece": list("xxyzzz")}
    cells["state"] = ["well"] * 5 + ["ill"]
    atlas = anndata.AnnData(np.arange(1.0, 13).reshape(6, 2), pd.DataFrame(cells, list("uvwxyz")))
    atlas.var_names = ["GFAP", "MBP"]
    atlas.write_h5ad(tmp_path / "atlas.h5ad")
    study = study_of("""
        [reference]
        file = "atlas.h5ad"
        cell_type = "label"
        donor = "who"
        block = "piece"
        keep = { state = "well" }
        rename = { "L*" = "Excit", T = "" }
    """)
    assert study.reference.cell_labels["cell_type"].tolist() == ["Excit", "Excit", "Ast", "Ast"]
    assert study.pseudobulk.values.loc["GFAP"].to_dict() == {"x": 4, "y": 5, "z": 7}
    assert study.nuclei_proportions["Excit"].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no data"),
        ("bulk = bulk.csv", "mine.toml cannot be read as a study file"),
        ('bluk = "bulk.csv"', "Unknown key 'bluk'. Did you mean 'bulk'"),
        ('bulk = { file = "bulk.csv", unit = "tpm" }', r"\[bulk\] of mine.toml: Unknown key 'unit'"),
        ("bulk = 3", "'bulk' must be text in quotes or a table"),
        ('bulk = "bulk.csv"\nsimulated = "yes"', "'simulated' must be true or false, not 'yes'"),
        ("bulk = { file = 3 }", r"\[bulk\] of mine.toml, 'file' must be text in quotes"),
        ('reference = { file = "signature.csv", rename = { A = 1 } }', r"\[reference.rename\] of mine.toml, 'A' must"),
        ('reference = { built_in = "darmanis", donor = "who" }', "'donor' cannot be set"),
        ('bulk = "absent.csv"', "absent.csv', which is no file"),
        ('bulk = { units = "tpm" }', "either 'file' or 'download'"),
        ('samples = "samples.csv"', "also needs 'bulk'"),
        ('[cohorts.a]\nbulk = "bulk.csv"', "needs a 'kind'"),
        ('[cohorts.a]\nkind = "region"', "Did you mean 'regions'"),
        ('[references.a]\nbuilt_in = "darmanus"', "Did you mean 'darmanis'"),
        ('bulk = "bulk.csv"\nlabels = { A = "B", B = "A" }', "circle"),
        ('extends = "mine.toml"', "from itself"),
        ('bulk = { study = "demo" }', "simulated = true"),
        ('bulk = "bulk.csv"\ntruth = { study = "public" }', "'public' has no truth"),
    ],
)
def test_a_faulty_file_is_refused_when_opened(study_of, text, message):
    with pytest.raises(InputError, match=message):
        study_of(text)


@pytest.mark.parametrize(
    ("text", "role", "message"),
    [
        ('samples = "short.csv"', "samples", "no row for '007'"),
        ('samples = { file = "short.csv", drop = { group = "ill" } }', "bulk", "no row for '007'"),
        ('samples = { file = "samples.csv", keep = { grup = "ill" } }', "samples", "Did you mean 'group'"),
        ('samples = { file = "samples.csv", keep = { group = "Ill" } }', "bulk", "leave nothing"),
        ('samples = { file = "samples.csv", from_name = { donor = "[" } }', "samples", "regular expression"),
        ('kind = "regions"\nsamples = "samples.csv"', "samples", "needs the column 'region'"),
        (
            'kind = "case_control"\nsamples = { file = "samples.csv", rename = { group = "diagnosis" } }',
            "samples",
            "Control",
        ),
        ('truth = "percent.csv"', "truth", "percentages"),
        ('stains = "sizes.csv"', "stains", "the samples are '007'"),
        ('measured = "imaging.csv"', "measured", "needs the column 'block'"),
        ('gene_sets = "sizes.csv"', "gene_sets", "not a GMT file"),
        ('reference = { file = "signature.csv", rename = { C = "D" } }', "reference", "renames 'C'"),
        ('reference = { file = "signature.csv", member = "a" }', "reference", "zip file"),
    ],
)
def test_faulty_data_is_refused_when_read(study_of, text, role, message):
    study = study_of(f'bulk = "bulk.csv"\n{text}')
    with pytest.raises(InputError, match=message):
        getattr(study, role)


def test_keys_that_a_summary_or_signature_has_no_use_for_are_let_pass(study_of, fixtures):
    summary = (fixtures / "summary" / "version1.npz").as_posix()
    study = study_of(f"""
        reference = {{ file = "{summary}", cell_type = "label", units = "counts" }}
        references.other = {{ file = "signature.csv", donor = "who", units = "tpm" }}
    """)
    assert study.reference.has("summary") and study.references["other"].units == "tpm"


def test_only_a_study_file_loads_pydantic():
    code = "import sys, deconbook as db; db.load_study('public'); db.deconvolve; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_unknown_study_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'public'"):
        load_study("publik")
