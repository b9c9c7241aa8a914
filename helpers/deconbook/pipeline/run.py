"""The work of ``deconbook run``, ``markers`` and ``summarise``: from files to files."""

import json
import logging
import platform
import warnings
from argparse import Namespace
from concurrent.futures import Future
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from threading import Thread
from typing import Any

from deconbook.core.errors import InputError
from deconbook.core.outputs import check_outputs, checksum, staged, staged_file
from deconbook.core.parameters import convert
from deconbook.io.summary_file import write_summary
from deconbook.markers.sets import find_markers
from deconbook.methods.record import Method
from deconbook.methods.registry import get_method
from deconbook.pipeline.analysis import check_request
from deconbook.pipeline.answer import summary
from deconbook.pipeline.figures import drawing_process
from deconbook.pipeline.references import read_references
from deconbook.pipeline.results import Results
from deconbook.pipeline.steps import compute
from deconbook.pipeline.tables import write_results, write_table

log = logging.getLogger("deconbook")
_TABLES = "proportions scores references calibrated fit markers groups groups_agreement genes genes_explained"
# An option that has no effect without one of some others.
_NEEDS = {"covariate": ("group", "batch"), "subject": ("group", "batch"), "genes": ("group",)}


def run(arguments: Namespace) -> Results:
    """Do one analysis, and write its tables, ``run.json`` and the report."""
    options = _method_options(arguments)
    methods = check_request(arguments.method, options)
    _check_combination(arguments, methods)
    inputs = _inputs(arguments)
    check_outputs(arguments.out, _certain_outputs(arguments, methods), inputs)
    with nullcontext() if arguments.no_report else drawing_process():
        with warnings.catch_warnings():
            # The notes say the same, and they are printed.
            warnings.filterwarnings("ignore", "Left out ")
            checksums = _start_checksums(inputs, arguments.out)
            results = compute(arguments, options)
        record = _record(arguments, results, options) | {"checksums": checksums.result()}
        with staged(arguments.out, "run", inputs) as stage:
            write_results(results, stage)
            if not arguments.no_report:
                _report(results, record, stage)
            text = json.dumps(record, indent=2, ensure_ascii=False, default=str)
            (stage / "run.json").write_text(text + "\n", "utf-8")
    log.info("%s", "\n".join(summary(results)))
    return results


def save_from_reference(arguments: Namespace) -> None:
    """Write a reference's markers, or its summary, to one file."""
    if len(arguments.reference) > 1:
        raise InputError(f"'{arguments.command}' takes one --reference.")
    if arguments.command == "summarise" and arguments.out.suffix != ".npz":
        raise InputError(f"A summary's name must end in .npz, and '{arguments.out}' does not.")
    with staged_file(arguments.out, _inputs(arguments)) as path:
        (reference,) = read_references(arguments).values()
        log.info("%s", "\n".join([repr(reference), *reference.notes]))
        if arguments.command == "summarise":
            write_summary(reference, path)
        else:
            write_table(find_markers(reference, arguments.markers), path)


def _method_options(arguments: Namespace) -> dict[str, dict[str, Any]]:
    # A method in a file answers to its name once the file has been loaded.
    check_request(arguments.method, {})
    options: dict[str, dict[str, Any]] = {}
    for setting in arguments.option:
        target, equals, text = setting.partition("=")
        method, dot, key = target.rpartition(".")
        if not (equals and dot):
            raise InputError(f"An option has the form METHOD.KEY=VALUE, and '{setting}' does not.")
        record = get_method(method)
        options.setdefault(record.name, {})[key] = convert(target, text, record.options.get(key, ""))
    return options


def _check_combination(arguments: Namespace, methods: dict[str, Method]) -> None:
    for option, needed in _NEEDS.items():
        if getattr(arguments, option) and not any(getattr(arguments, other) for other in needed):
            raise InputError(f"--{option} has no effect without {' or '.join(f'--{other}' for other in needed)}.")
    for name in methods:
        if name.lower() in _TABLES.split():
            raise InputError(f"A method cannot be called '{name}', like one of the tables that a run writes.")
    first = next(iter(methods.values()))
    if first.share_of is None and (arguments.group or arguments.measured or len(arguments.reference) > 1):
        raise InputError(f"{first.title} gives scores, and this needs proportions. Name another --method first.")


def _inputs(arguments: Namespace) -> list[Path]:
    """Give each file or folder that the command reads."""
    given = vars(arguments)
    names = [given.get(key) for key in ("labels", "markers", "cell_sizes", "samples", "measured")]
    names += [name for key in ("bulk", "reference", "method") for name in given.get(key, ())]
    return [Path(name).expanduser() for name in names if name]


def _certain_outputs(arguments: Namespace, methods: dict[str, Method]) -> list[str]:
    """Name the files that are known before the work. All are checked again before any is moved into place."""
    tables = ["proportions", "fit", "markers", *methods]
    tables += [name for name, wanted in (("groups", arguments.group), ("genes", arguments.genes)) if wanted]
    report = [] if arguments.no_report else ["report.html", "methods.md"]
    return [*(f"{name}.tsv" for name in tables), "run.json", *report]


def _report(results: Results, record: dict[str, Any], folder: Path) -> None:
    from deconbook.pipeline.report import write_report

    log.info("Writing the report.")
    try:
        write_report(results, record, folder)
    except Exception as error:
        log.debug("The report failed", exc_info=True)
        results.analysis.failed["report"] = f"The report failed: {type(error).__name__}: {error}"


def _start_checksums(inputs: list[Path], out: Path) -> Future[dict[str, str]]:
    """Work out the checksums in a daemon thread, so that a refusal need not wait for a large atlas to be read."""
    future: Future[dict[str, str]] = Future()

    def work() -> None:
        try:
            future.set_result(_checksums(inputs, out))
        except Exception as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future


def _checksums(inputs: list[Path], out: Path) -> dict[str, str]:
    files = [file for path in inputs for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    return {str(file): checksum(file) for file in files if file.is_file() and (file in inputs or file.parent != out)}


def _record(arguments: Namespace, results: Results, options: dict[str, dict[str, Any]]) -> dict[str, Any]:
    analysis = results.analysis
    packages = ("deconbook", "numpy", "scipy", "pandas", "numba")
    methods = {
        name: {
            "markers": analysis.marker_sets.get(name),
            "options": get_method(name).options | options.get(name, {}),
            "fraction_of": estimate.fraction_of,
            "notes": [note for note in (*estimate.notes, get_method(name).caveat) if note],
        }
        for name, estimate in analysis.estimates.items()
    }
    return {
        "versions": {"python": platform.python_version()} | {name: version(name) for name in packages},
        "parameters": vars(arguments),
        "seed": arguments.seed,
        "inputs": analysis.inputs,
        "notes": [*analysis.notes, *results.notes, *(results.calibrated.notes if results.calibrated else ())],
        "cells_by_type_and_donor": None if analysis.cell_counts is None else analysis.cell_counts.to_dict(),
        "leading_method": analysis.leading.method,
        "methods": methods,
        "skipped": analysis.skipped,
        "failed": analysis.failed,
    }
