"""The command line, as a user's script calls it."""

import json
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest

import deconbook as db
from deconbook.cli import main
from deconbook.core.outputs import checksum
from deconbook.methods import music
from deconbook.methods.registry import DEFAULT_METHODS


@pytest.fixture
def run(sim7, tmp_path):
    def call(*options, bulk=sim7.folder / "bulk.tsv.gz", reference=sim7.folder / "reference.h5ad"):
        if isinstance(bulk, pd.DataFrame):
            bulk.to_csv(tmp_path / "bulk.csv")
            bulk = tmp_path / "bulk.csv"
        arguments = [
            "run",
            "--bulk",
            bulk,
            "--reference",
            reference,
            "--out",
            tmp_path / "out",
            "--no-report",
            *options,
        ]
        return main([str(argument) for argument in arguments])

    return call


def read(path, **options):
    return pd.read_csv(path, sep="\t", **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_default_run_writes_what_python_gives(run, sim7, tmp_path):
    assert run() == 0
    long = read(tmp_path / "out/proportions.tsv")
    assert list(long.columns) == ["sample", "cell_type", "method", "proportion", "lower", "upper", "fraction_of"]
    assert tuple(long["method"].unique()) == DEFAULT_METHODS
    assert set(long["fraction_of"]) == {"rna"}
    for method, rows in long.groupby("method"):
        expected = db.deconvolve(sim7.bulk, sim7.reference, method=method).proportions
        assert np.allclose(read(tmp_path / f"out/{method}.tsv", index_col="sample"), expected, atol=1e-8)
        assert np.allclose(rows.pivot(index="sample", columns="cell_type", values="proportion"), expected, atol=1e-8)
    assert read(tmp_path / "out/fit.tsv")["r"].between(0.5, 1).all()
    record = json.loads((tmp_path / "out/run.json").read_text("utf-8"))
    assert checksum(sim7.folder / "reference.h5ad") in record["checksums"].values()
    assert sum(record["cells_by_type_and_donor"]["Astro"].values()) == sim7.reference.cell_counts["Astro"].sum()


def test_one_sample_runs_the_methods_that_can(run, sim7, tmp_path, capsys):
    assert run(bulk=sim7.bulk.values.iloc[:, :1]) == 0
    assert "Bisque needs at least 2 bulk samples" in capsys.readouterr().out
    assert set(read(tmp_path / "out/proportions.tsv")["method"]) == set(DEFAULT_METHODS) - {"bisque"}


BAD = {
    "nope.tsv": {"bulk": "nope.tsv"},
    "celltypes": {"options": ["--cell-type", "celltypes"]},
    "Did you mean 'music'": {"options": ["--method", "musik"]},
    "Unknown bisque option": {"options": ["--option", "bisque.overlaps=true"]},
    "METHOD.KEY=VALUE": {"options": ["--option", "overlap"]},
    "not among the methods": {"options": ["--method", "hspe", "--option", "bisque.overlap=true"]},
    "marker set": {"options": ["--markers", "top25"]},
    "negative": {"edit": lambda table: table.assign(S003=-table["S003"])},
    "S004": {"edit": lambda table: table.assign(S004=0)},
    "S005": {"edit": lambda table: table.assign(S005=table["S005"].mask(table.index == "G00007"))},
    "G00000": {"edit": lambda table: table.rename(index="other{}".format)},
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_gets_one_message_and_writes_nothing(run, sim7, tmp_path, capsys, cause):
    case = BAD[cause]
    bulk = case.get("bulk") or case.get("edit", lambda table: table)(sim7.bulk.values)
    assert run(*case.get("options", ()), bulk=bulk) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert {path.name for path in tmp_path.iterdir()} <= {"bulk.csv"}


def fail_with(monkeypatch, error):
    def broken(problem):
        raise error

    monkeypatch.setattr(music, "METHOD", replace(music.METHOD, solve=broken))


def test_one_failing_method_keeps_the_others(run, tmp_path, capsys, monkeypatch):
    fail_with(monkeypatch, ZeroDivisionError("on purpose"))
    assert run("--method", "music", "--method", "hspe") == 1
    assert "MuSiC failed" in capsys.readouterr().err
    assert set(read(tmp_path / "out/proportions.tsv")["method"]) == {"hspe"}


def test_an_interrupted_run_leaves_earlier_results(run, tmp_path, monkeypatch):
    run("--method", "dwls")
    before = contents(tmp_path / "out")
    fail_with(monkeypatch, KeyboardInterrupt())
    assert run("--method", "hspe", "--method", "music") == 130
    assert contents(tmp_path / "out") == before


def test_a_rerun_removes_only_its_own_stale_files(run, tmp_path):
    run("--method", "dwls", "--method", "music")
    (tmp_path / "out/notes.txt").write_text("mine")
    (tmp_path / "out/music.tsv").write_text("edited")
    assert run("--method", "hspe") == 0
    left = contents(tmp_path / "out")
    assert (left["notes.txt"], left["music.tsv"]) == (b"mine", b"edited")
    assert "dwls.tsv" not in left


def test_a_users_file_is_never_replaced(run, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/markers.tsv").write_text("mine")
    assert run("--method", "hspe") == 2
    assert "markers.tsv" in capsys.readouterr().err
    assert contents(tmp_path / "out") == {"markers.tsv": b"mine"}


def test_names_come_out_as_they_went_in(run, sim7, tmp_path):
    names = ["007", "NA", "=1+1", 'a "b"', "é/x y", "<b>$x$ {{ y }}"]
    assert run("--method", "hspe", bulk=sim7.bulk.values.iloc[:, :6].set_axis(names, axis=1)) == 0
    assert list(read(tmp_path / "out/hspe.tsv", dtype=str, keep_default_na=False)["sample"]) == names
    cells = openpyxl.load_workbook(tmp_path / "out/estimates.xlsx")["hspe"]["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]


def test_a_control_character_in_a_name_breaks_no_file(sim7, tmp_path):
    names = ["=a\x07b", "c"]
    sim7.bulk.values.iloc[:, :2].set_axis(names, axis=1).to_csv(tmp_path / "bulk.csv")
    files = ["--bulk", tmp_path / "bulk.csv", "--reference", sim7.folder / "reference.h5ad", "--out", tmp_path]
    assert main(["run", "--method", "hspe", *map(str, files)]) == 0
    assert list(read(tmp_path / "hspe.tsv")["sample"]) == names
    assert openpyxl.load_workbook(tmp_path / "estimates.xlsx")["hspe"]["A2"].value == r"=a\x07b"
    assert r"=a\x07b" in ElementTree.parse(tmp_path / "figures/composition.svg").getroot().itertext()


def test_a_reader_that_leaves_early_does_not_stop_the_run(sim7, tmp_path):
    files = ["--bulk", sim7.folder / "bulk.tsv.gz", "--reference", sim7.folder / "reference.h5ad", "--out", tmp_path]
    command = [sys.executable, "-m", "deconbook", "run", "--method", "hspe", "--no-report", *files]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0
    assert len(read(tmp_path / "hspe.tsv")) == len(sim7.bulk.samples)


def test_a_rerun_keeps_an_edited_output_and_its_own_input(run, tmp_path, capsys):
    assert run("--method", "hspe") == 0
    assert run("--method", "hspe", "--markers", tmp_path / "out/markers.tsv") == 2
    assert "is an input" in capsys.readouterr().err
    (tmp_path / "out/hspe.tsv").write_text("edited")
    before = contents(tmp_path / "out")
    assert run("--method", "hspe") == 2
    assert contents(tmp_path / "out") == before


def test_a_marker_file_from_the_markers_command_gives_the_same_result(run, sim7, tmp_path):
    assert main(["markers", "--reference", str(sim7.folder / "reference.h5ad"), "--out", str(tmp_path / "m.tsv")]) == 0
    assert run("--method", "hspe", "--markers", tmp_path / "m.tsv") == 0
    expected = db.deconvolve(sim7.bulk, sim7.reference, method="hspe", markers="mean-ratio-top25").proportions
    assert np.allclose(read(tmp_path / "out/hspe.tsv", index_col=0), expected, atol=1e-8)


def test_a_saved_summary_serves_the_methods_that_need_no_cells(run, sim7, tmp_path):
    summary = tmp_path / "atlas.npz"
    assert main(["summarise", "--reference", str(sim7.folder / "reference.h5ad"), "--out", str(summary)]) == 0
    assert run(reference=summary) == 0
    assert set(json.loads((tmp_path / "out/run.json").read_text("utf-8"))["skipped"]) == {"bisque", "cibersortx"}
    for method in set(DEFAULT_METHODS) - {"bisque", "cibersortx"}:
        expected = db.deconvolve(sim7.bulk, sim7.reference, method=method).proportions
        assert np.allclose(read(tmp_path / f"out/{method}.tsv", index_col=0), expected, atol=1e-8)


def test_list_names_everything(capsys):
    assert main(["list"]) == 0
    text = capsys.readouterr().out
    assert all(word in text for word in ("ballast", "overlap=False", "multibrain", "demo", "deconvolve"))


def test_help_loads_no_numerical_library():
    code = "import sys, deconbook.cli as cli; cli.build_parser().format_help(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
