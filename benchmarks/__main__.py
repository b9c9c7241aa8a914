"""Run the benchmarks, and update their rows of ``data/benchmarks.tsv``, from which the book takes every timing."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from benchmarks.inputs import prepare
from benchmarks.suites import SUITES, Job
from deconbook.core.paths import DATA, PROJECT

_KEY = ["task", "size", "interface"]
_REPEATS = 3
_QUICK_SECONDS = 7


class Timing(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_gb: float
    baseline_seconds: float = float("nan")


def _folder(size: str, work: Path) -> Path | None:
    """Give an input's folder. ``cortex`` is real data, which lies beside ``$DECONBOOK_DATA`` if it is at hand."""
    if size != "cortex":
        return prepare(work, size)
    cortex = Path(os.environ.get("DECONBOOK_DATA", work)).resolve().parent / "parity" / "cortex"
    return cortex if cortex.is_dir() else None


def _run(job: Job, folder: Path) -> Timing:
    command = [part.replace("{}", str(folder)) for part in job.command]
    with TemporaryDirectory() as scratch:
        caches = {"NUMBA_CACHE_DIR": scratch, "MPLCONFIGDIR": scratch} if job.first_run else {}
        measured = [sys.executable, Path(__file__).resolve().with_name("measure.py"), str(job.cap), *command]
        output = subprocess.check_output(measured, cwd=scratch, env=os.environ | caches, text=True).split()
    code, seconds, processor_seconds, peak = map(float, output[-4:])
    if code != job.exit_code:
        raise SystemExit(f"{job.task} on {job.size} ended with {code:.0f}, not {job.exit_code}.")
    return Timing(float(output[-5]) if job.interface == "peer" else seconds, processor_seconds, peak)


def _time_command(job: Job, folder: Path) -> Timing:
    """Time a command on files that the system has cached. A quick one with a baseline takes a median of each."""
    for path in folder.glob("reference.*"):
        with path.open("rb", 0) as file:
            while file.read(1 << 20):
                pass
    if not job.baseline:
        return _run(job, folder)
    runs: list[Timing] = []
    baselines = []
    while not runs or (len(runs) < _REPEATS and runs[0].seconds < _QUICK_SECONDS):
        baselines.append(_run(job._replace(command=job.baseline, first_run=False), folder).seconds)
        runs.append(_run(job, folder))
    return sorted(runs)[len(runs) // 2]._replace(baseline_seconds=median_low(baselines))


def _time_calls(jobs: list[Job], folder: Path) -> Iterator[Timing]:
    prepare(folder.parent, "small")
    command = [sys.executable, "-m", "benchmarks.calls", str(folder), *(job.task for job in jobs)]
    for figures in re.findall(r"^timed (.*)", subprocess.check_output(command, text=True), re.MULTILINE):
        yield Timing(*map(float, figures.split()))


def _save(job: Job, timing: Timing, path: Path) -> None:
    figures = [float(f"{figure:.3g}") for figure in timing]
    print(f"{job.task:<24}{job.size:<15}{job.interface:<9}", *(f"{figure:>9}" for figure in figures), flush=True)
    row = pd.DataFrame([[*job[:3], *figures]], columns=[*_KEY, *Timing._fields])
    table = pd.concat([pd.read_csv(path, sep="\t"), row]) if path.exists() else row
    table.drop_duplicates(_KEY, keep="last").sort_values(_KEY).to_csv(path, sep="\t", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--suite", action="append", choices=SUITES, help="repeatable; default: all but peers")
    parser.add_argument("--only", default="", help="a regular expression for the rows' 'TASK SIZE INTERFACE'")
    parser.add_argument("--work", type=Path, default=PROJECT / "_build/benchmarks", help="keeps 40 GB of inputs")
    parser.add_argument("--table", type=Path, default=DATA / "benchmarks.tsv", help="the table to update")
    parser.add_argument("--prepare", action="store_true", help="only write the inputs")
    arguments = parser.parse_args()
    jobs = [job for name in arguments.suite or list(SUITES)[:-1] for job in SUITES[name]()]
    jobs = [job for job in jobs if re.search(arguments.only, " ".join(job[:3]))]
    folders = {job.size: _folder(job.size, arguments.work.resolve()) for job in jobs}
    if arguments.prepare:
        return
    # The first run after a change compiles the loops.
    _run(next(job for job in SUITES["default_run"]()), prepare(arguments.work.resolve(), "small"))
    print(*_KEY, *Timing._fields, sep=", ")
    for (size, interface), grouped in groupby(jobs, lambda job: (job.size, job.interface)):
        if (folder := folders[size]) is None:
            continue
        group = list(grouped)
        timings = _time_calls(group, folder) if interface == "python" else (_time_command(job, folder) for job in group)
        for job, timing in zip(group, timings, strict=True):
            _save(job, timing, arguments.table)


main()
