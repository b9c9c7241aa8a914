"""Run the benchmarks, and update ``data/benchmarks.tsv``, from which the book takes every timing."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.suites import SUITES, Job
from deconbook.core.paths import DATA, PROJECT

KEY = ["task", "size", "interface"]


def measure(job: Job) -> tuple[float, float]:
    """Give one run's seconds and peak resident memory in GB."""
    command = [sys.executable, "-m", "benchmarks.measure", *job.command]
    output = subprocess.check_output(command, env={**os.environ, **job.environment}, text=True).split()
    return float(output[-2 if job.interface == "command" else -3]), float(output[-1])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--suite", action="append", choices=SUITES, help="repeatable; default: all")
    parser.add_argument("--only", default="", help="run the jobs whose task and size contain this text")
    parser.add_argument("--work", type=Path, default=PROJECT / "_build/benchmarks", help="needs 45 GB for all suites")
    parser.add_argument("--repeats", type=int, default=3, help="a command under 10 s takes the median of this many")
    arguments = parser.parse_args()
    path = DATA / "benchmarks.tsv"
    for job in (job for name in arguments.suite or SUITES for job in SUITES[name](arguments.work)):
        if arguments.only not in f"{job.task} {job.size}":
            continue
        runs = [measure(job)]
        if runs[0][0] < 10 and job.interface == "command" and job.size != "stored" and not job.environment:
            runs += [measure(job) for _ in range(arguments.repeats - 1)]
        seconds, peak = sorted(runs)[len(runs) // 2]
        print(f"{job.task:<28}{job.size:<13}{job.interface:<9}{seconds:9.3f} s{peak:7.2f} GB", flush=True)
        table = pd.read_csv(path, sep="\t", index_col=KEY).sort_index()
        table.loc[job[:3], :] = float(f"{seconds:.3g}"), round(peak, 2)
        table.sort_index().to_csv(path, sep="\t")


main()
