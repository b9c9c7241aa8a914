"""The work of ``deconbook run`` and ``deconbook markers``: from files to files."""

import json
import logging
import platform
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from deconbook.core.errors import InputError
from deconbook.core.outputs import check_folder, checksum, staged
from deconbook.core.parameters import convert
from deconbook.core.reference import Reference
from deconbook.io.bulk import read_bulk
from deconbook.io.side_tables import read_cell_sizes
from deconbook.io.summary_file import write_summary
from deconbook.markers.sets import find_markers
from deconbook.methods.registry import get_method
from deconbook.pipeline.analysis import Analysis, analyse, check_request
from deconbook.pipeline.tables import write_results, write_table
from deconbook.studies.builtin import read_reference

log = logging.getLogger("deconbook")
_INPUTS = ("bulk", "reference", "labels", "markers", "cell_sizes")


def run(arguments: Namespace) -> Analysis:
    """Read the inputs, apply the methods, and write the tables, ``run.json`` and the report."""
    options = _method_options(arguments.option)
    check_request(arguments.method, options)
    check_folder(arguments.out)
    with ThreadPoolExecutor(1) as background:
        checksums = background.submit(_checksums, arguments)
        bulk = read_bulk(arguments.bulk, units=arguments.units, layer=arguments.bulk_layer)
        reference = _reference(arguments) if arguments.reference else None
        analysis = analyse(
            bulk,
            reference,
            methods=arguments.method,
            markers=arguments.markers,
            fractions=arguments.fractions,
            cell_sizes=read_cell_sizes(arguments.cell_sizes) if arguments.cell_sizes else None,
            options=options,
            seed=arguments.seed,
        )
    with staged(arguments.out, "run") as stage:
        write_results(analysis, stage)
        if not arguments.no_report:
            _report(analysis, stage / "report.html")
        record = _record(arguments, analysis, options) | {"checksums": checksums.result()}
        (stage / "run.json").write_text(json.dumps(record, indent=2, ensure_ascii=False, default=str) + "\n", "utf-8")
    return analysis


def save_from_reference(arguments: Namespace) -> None:
    """Write a reference's markers, or its summary, to one file."""
    out = arguments.out
    if out.is_dir():
        raise InputError(f"'{out}' is a folder; --out names the file to write.")
    if out.resolve() in [Path(name).resolve() for name in (arguments.reference, arguments.labels) if name]:
        raise InputError(f"'{out}' is one of the inputs; choose another --out.")
    if arguments.command == "summarise" and out.suffix != ".npz":
        raise InputError(f"A summary's name must end in .npz, and '{out}' does not.")
    with TemporaryDirectory(prefix=".deconbook-", dir=check_folder(out.parent)) as folder:
        reference, partial = _reference(arguments), Path(folder) / out.name
        log.info("%s", "\n".join([repr(reference), *reference.notes]))
        if arguments.command == "summarise":
            write_summary(reference, partial)
        else:
            write_table(find_markers(reference, arguments.markers), partial)
        out.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(out)


def _reference(arguments: Namespace) -> Reference:
    options = {key: getattr(arguments, key) for key in ("cell_type", "donor", "labels", "layer")}
    options["units"] = arguments.reference_units
    return read_reference(arguments.reference, **{key: value for key, value in options.items() if value is not None})


def _method_options(settings: list[str]) -> dict[str, dict[str, Any]]:
    options: dict[str, dict[str, Any]] = {}
    for setting in settings:
        target, equals, text = setting.partition("=")
        method, dot, key = target.partition(".")
        if not (equals and dot):
            raise InputError(f"An option has the form METHOD.KEY=VALUE, and '{setting}' does not.")
        default = get_method(method).options.get(key, "")
        options.setdefault(method, {})[key] = convert(target, text, default)
    return options


def _report(analysis: Analysis, path: Path) -> None:
    from deconbook.pipeline.report import write_report

    log.info("Writing the report.")
    try:
        write_report(analysis, path)
    except Exception as error:
        analysis.failed["report"] = f"The report failed: {type(error).__name__}: {error}"


def _checksums(arguments: Namespace) -> dict[str, str]:
    paths = [Path(name) for key in _INPUTS if (name := getattr(arguments, key))]
    files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    return {str(file): checksum(file) for file in files if file.is_file()}


def _record(arguments: Namespace, analysis: Analysis, options: dict[str, dict[str, Any]]) -> dict[str, Any]:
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
        "notes": analysis.notes,
        "cells_by_type_and_donor": None if analysis.cell_counts is None else analysis.cell_counts.to_dict(),
        "methods": methods,
        "skipped": analysis.skipped,
        "failed": analysis.failed,
    }
