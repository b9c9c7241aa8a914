"""One tab's temporary folder, and the command that runs in it."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from shutil import copyfile
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from deconbook.core.errors import InputError
from deconbook.io.summary_file import write_summary
from deconbook.studies.study import load_study

MOST_BYTES = 2 * 10**9
TOO_LARGE = f"The app takes files of up to {MOST_BYTES // 10**9} GB. Use the command line for larger ones."
OUT = "deconbook_results"

Uploads = Iterable[Mapping[str, Any]]


def place(uploads: Uploads, folder: Path) -> list[str]:
    """Copy uploaded files into a folder under their own names, and give their paths from there.

    Shiny vouches for each ``datapath``: it ends a session that names one which it did not write.
    """
    paths = []
    for upload in uploads:
        name = PureWindowsPath(upload["name"]).name
        if name.lower().endswith(".py") or not name.strip(". ") or not name.isprintable():
            raise InputError(f"The app takes data files only, and '{upload['name']}' is not one.")
        if (folder / name).exists():
            raise InputError(f"Two uploads are called '{name}'. Rename one.")
        copyfile(upload["datapath"], folder / name)
        paths.append(f"./{name}")
    return paths


@dataclass(frozen=True)
class Outcome:
    """How a run ended. ``question`` has the ``option`` that would settle an ambiguous input, and its ``choices``."""

    message: str
    question: dict[str, Any] | None = None
    command: str = ""
    has_results: bool = False
    is_example: bool = False


class Workspace:
    """A folder for one run at a time, which `close` removes. The run is a process of its own, so it can be stopped."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._temporary = TemporaryDirectory()
        self._arguments: list[str] = []
        self._examples: list[Path] = []

    @property
    def _root(self) -> Path:
        return Path(self._temporary.name)

    @property
    def _folder(self) -> Path:
        return self._root / "files"

    @property
    def report(self) -> Path:
        """The report of the last run."""
        return self._folder / OUT / "report.html"

    def reset(self) -> None:
        """Stop any run, and begin with an empty folder."""
        self.close()
        self._temporary = TemporaryDirectory()
        self._folder.mkdir()
        self._examples = []

    def close(self) -> None:
        """Stop any run, and remove its files."""
        if self._process:
            self._process.kill()
            self._process.wait()
        self._temporary.cleanup()

    def add(self, uploads: Uploads) -> list[str]:
        """Put uploaded files in the folder, and give their paths from there."""
        return place(uploads, self._folder)

    def add_example(self) -> list[str]:
        """Write a simulated cohort and its reference, and give the arguments that compare its groups."""
        study = load_study("demo")
        cohort = study.cohorts["case-control"]
        self._examples = [self._folder / f"simulated_{name}" for name in ("counts.tsv", "samples.tsv", "atlas.npz")]
        counts, samples, atlas = self._examples
        cohort.bulk.values.to_csv(counts, sep="\t", float_format="%.0f")
        cohort.samples.to_csv(samples, sep="\t")
        write_summary(study.reference, atlas)
        files = ["--bulk", counts.name, "--samples", samples.name, "--reference", atlas.name]
        return [*files, "--group", "diagnosis", "--covariate", "age", "--covariate", "sex"]

    def start(self, arguments: list[str]) -> None:
        """Start ``deconbook run`` in the folder."""
        self._arguments = ["run", *arguments, "--out", OUT]
        question = str(self._root / "question.json")
        environment = os.environ | {"DECONBOOK_QUESTION": question, "TMPDIR": str(self._root), "PYTHONUTF8": "1"}
        if data := environment.get("DECONBOOK_DATA"):
            environment["DECONBOOK_DATA"] = str(Path(data).expanduser().resolve())
        # With -P, nothing in the folder can be imported.
        command = [sys.executable, "-P", "-m", "deconbook", *self._arguments]
        with (self._root / "log").open("wb") as log, (self._root / "errors").open("wb") as errors:
            self._process = subprocess.Popen(command, cwd=self._folder, env=environment, stdout=log, stderr=errors)

    def progress(self) -> list[str]:
        """Give the lines that the run has printed so far."""
        return (self._root / "log").read_text("utf-8", errors="replace").splitlines()

    def outcome(self) -> Outcome | None:
        """Say how the run ended, or give None while it goes on."""
        code = self._process.poll() if self._process else None
        if code is None:
            return None
        errors = (self._root / "errors").read_text("utf-8", errors="replace")
        message = (errors.strip() or "The run was stopped, perhaps for lack of memory.") if code else ""
        path = self._root / "question.json"
        question = json.loads(path.read_bytes()) if path.exists() else None
        has_results = (self._folder / OUT / "run.json").exists()
        return Outcome(message, question, self._command, has_results, is_example=bool(self._examples))

    @property
    def _command(self) -> str:
        return shlex.join(["deconbook", *self._arguments])

    def archive(self) -> Path:
        """Pack the results, and the command that repeats the run in a folder with the uploaded files."""
        out = self._folder / OUT
        path = self._root / f"{OUT}.zip"
        with ZipFile(path, "w", ZIP_DEFLATED) as archive:
            archive.writestr("command.txt", self._command + "\n")
            for file in sorted(out.rglob("[!.]*")):
                archive.write(file, file.relative_to(out))
            for file in self._examples:
                archive.write(file, file.name)
        return path
