"""No file is replaced that deconbook did not write, that has changed since, or that is an input."""

import subprocess
import sys
from pathlib import Path

import pytest

from deconbook.core.errors import InputError
from deconbook.core.outputs import check_outputs, staged, staged_file


def write(out, inputs=(), **files):
    with staged(out, "run", inputs) as stage:
        for name, text in files.items():
            (stage / name).write_text(text)


def content(out):
    return {path.name: path.read_text() for path in out.iterdir() if path.name != ".deconbook.json"}


def test_a_rerun_replaces_and_removes_only_its_own_unchanged_files(tmp_path):
    write(tmp_path, a="1", stale="1", edited="1", used="1")
    (tmp_path / "edited").write_text("mine")
    write(tmp_path, [tmp_path / "used"], a="2")
    assert content(tmp_path) == {"a": "2", "edited": "mine", "used": "1"}


def test_a_rerun_removes_a_folder_that_it_empties(tmp_path):
    with staged(tmp_path, "run") as stage:
        (stage / "figures").mkdir()
        (stage / "figures" / "a.svg").write_text("1")
    write(tmp_path, a="2")
    assert content(tmp_path) == {"a": "2"}


@pytest.mark.parametrize(("name", "message"), [("edited", "has changed"), ("foreign", "no record"), ("used", "input")])
def test_refusals_change_nothing(name, message, tmp_path):
    write(tmp_path, a="1", edited="1", used="1")
    for mine in ("edited", "foreign"):
        (tmp_path / mine).write_text("mine")
    before = content(tmp_path)
    with pytest.raises(InputError, match=f"'{name}'.*{message}"):
        check_outputs(tmp_path, ["a", name], [tmp_path / "used"])
    with pytest.raises(InputError, match=f"'{name}'.*{message}"):
        write(tmp_path, [tmp_path / "used"], a="2", **{name: "2"})
    assert content(tmp_path) == before


def test_one_file(tmp_path):
    for text in ("1", "2"):
        with staged_file(tmp_path / "a") as path:
            path.write_text(text)
    assert content(tmp_path) == {"a": "2"}
    (tmp_path / "a").write_text("mine")
    with pytest.raises(InputError, match="has changed"), staged_file(tmp_path / "a"):
        pytest.fail("The work started.")


@pytest.mark.parametrize("damage", ["", "[]", '{"run": 1}', "\xff{"])
def test_a_damaged_record_vouches_for_nothing(damage, tmp_path):
    write(tmp_path, a="1")
    (tmp_path / ".deconbook.json").write_text(damage, "latin-1")
    with pytest.raises(InputError, match="no record"):
        write(tmp_path, a="2")
    write(tmp_path, a="1", b="1")
    write(tmp_path, a="2")
    assert content(tmp_path) == {"a": "2"}


def test_a_run_cut_off_during_the_moves_can_be_repeated(tmp_path, monkeypatch):
    write(tmp_path, a="1", b="1")
    replace = Path.replace
    moved = []

    def failing(path, target):
        moved.append(path)
        if len(moved) == 3:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, a="2", b="2")
    assert sorted(content(tmp_path).values()) == ["1", "2"]
    write(tmp_path, a="3", b="3")
    assert content(tmp_path) == {"a": "3", "b": "3"}


def test_a_killed_runs_folder_goes_and_a_living_runs_stays(tmp_path):
    killed = (
        "import os, pathlib, sys; from deconbook.core.outputs import staged\n"
        "with staged(pathlib.Path(sys.argv[1])): os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=False)
    (left,) = tmp_path.iterdir()
    with staged(tmp_path) as living:
        write(tmp_path, a="1")
        assert living.is_dir()
        assert not left.exists()
