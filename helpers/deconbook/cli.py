"""The ``deconbook`` command. Each subcommand imports what it needs, so that help is instant."""

import atexit
import gc
import json
import logging
import os
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NoReturn

from deconbook.core.errors import ChoiceError, InputError, printable

log = logging.getLogger("deconbook")
PARTLY_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"Error: {message}. See '{self.prog} --help'.\n")


class _Once(Action):
    """Store a value, and refuse a second one, which would silently replace it."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, option: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{option} can be given only once")
        setattr(namespace, self.dest, value)


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not a whole number of zero or more")
    return int(text)


def _add_reference(parser: ArgumentParser, *, required: bool) -> None:
    add = parser.add_argument_group("the reference").add_argument
    repeat = partial(add, action="append", default=[])
    further = "" if required else "; repeatable: the first leads, and the others show how far the answer moves"
    about = f"an atlas, a signature, or a built-in name{further}"
    repeat("--reference", required=required, metavar="FILE_OR_NAME", help=about)
    add("--cell-type", metavar="COLUMN", help="the atlas's column of cell types, if it is not clear")
    add("--donor", metavar="COLUMN", help="the atlas's column of donors, if it is not clear")
    add("--labels", metavar="FILE", help="a table of each cell's type and donor")
    add("--layer", metavar="NAME", help="where the atlas keeps its raw counts, if it is not clear")
    add("--reference-units", metavar="UNIT", help="umi, counts, cpm, tpm, rpkm, or a log scale such as log2")
    repeat("--where", metavar="COLUMN=VALUE", help="keep only the atlas's cells with this value; repeatable")
    repeat("--merge", metavar="NEW=OLD,OLD", help="pool cell types; repeatable")
    repeat("--drop", metavar="TYPE", help="leave a cell type out; repeatable")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler for the parallel work")


def _add_run(parser: ArgumentParser) -> None:
    add = parser.add_argument
    about = "one table, several per-sample files, or their folder"
    add("--bulk", required=True, nargs="+", action="extend", metavar="PATH", help=about)
    add("--units", metavar="UNIT", help="the bulk's units: counts, cpm, tpm, rpkm, or a log scale such as log2")
    add("--bulk-layer", metavar="NAME", help="the assay, layer or column of the bulk, if its file holds several")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the results")
    add("--no-report", action="store_true", help="write the tables only")
    _add_reference(parser, required=False)

    add = parser.add_argument_group("the samples").add_argument
    once = partial(add, action=_Once)
    once("--samples", metavar="FILE", help="a table with a row for each sample")
    once("--group", metavar="COLUMN[=BASELINE]", help="compare each group of this column with the baseline")
    add("--covariate", action="append", default=[], metavar="COLUMN", help="adjust for this column; repeatable")
    once("--subject", metavar="COLUMN", help="the column of people or tissue blocks that give several samples")
    once("--batch", metavar="COLUMN", help="remove this batch's or library type's effect on the genes")
    add("--genes", action="store_true", help="also compare each gene, with and without composition")
    once("--measured", metavar="FILE", help="calibrate to these samples of measured composition")

    add = parser.add_argument_group("the methods").add_argument
    repeat = partial(add, action="append", default=[])
    repeat(
        "--method", metavar="NAME_OR_FILE", help="repeatable, and the first leads; default: Ballast and seven others"
    )
    add("--markers", metavar="SET_OR_FILE", help="a gene set or a marker file; default: each method's own set")
    repeat("--option", metavar="METHOD.KEY=VALUE", help="a method's option; repeatable")
    add("--seed", type=_whole_number, default=0, metavar="N", help="for methods that draw at random; default: 0")
    add("--fractions", choices=("rna", "cells", "native"), default="rna", help="what to give shares of; default: rna")
    add("--cell-sizes", metavar="FILE", help="a table of each cell type's RNA per cell")


def build_parser() -> ArgumentParser:
    """Describe the command line."""
    parser = _Parser(prog="deconbook", description="Estimate the cell types in bulk RNA-seq samples of human brain.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    _add_run(command("run", "estimate each sample's composition, compare groups, and write tables and a report"))

    markers = command("markers", "find a reference's marker genes")
    _add_reference(markers, required=True)
    markers.add_argument("--out", required=True, type=Path, metavar="FILE", help="the table to write")
    markers.add_argument("--markers", default="mean-ratio-top25", metavar="SET", help="default: mean-ratio-top25")

    summarise = command("summarise", "save an atlas's sums, to use as a reference without reading it again")
    _add_reference(summarise, required=True)
    summarise.add_argument("--out", required=True, type=Path, metavar="FILE", help="the .npz file to write")

    app = command("app", "open a page in the browser that does what run does")
    app.add_argument("--port", type=_whole_number, default=0, metavar="N", help="default: any free port")

    add = command("benchmark", "score methods on cases with a known composition").add_argument
    repeat = partial(add, action="append", default=[])
    repeat("--method", metavar="NAME_OR_FILE", help="repeatable; default: every method that can be ranked")
    repeat("--estimates", metavar="NAME=DIR", help="another program's tables for the exported cases; repeatable")
    add("--study", metavar="NAME_OR_FILE", help="default: the built-in cases at hand, or else demo")
    add("--markers", metavar="SET", help="default: each method's own set")
    add("--seed", type=_whole_number, default=0, metavar="N", help="for the mixtures and the methods; default: 0")
    add("--export", type=Path, metavar="DIR", help="also write the cases as plain files")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the scores and the report")

    add = command("chapter", "rerun one chapter and render it").add_argument
    add("name", metavar="NAME", help="the chapter")
    add("-p", "--parameter", nargs=2, action="append", default=[], metavar=("KEY", "VALUE"), help="repeatable")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the notebook and its page")

    add = command("build", "build the book, executing every chapter whose data is at hand").add_argument
    add("--study", metavar="NAME_OR_FILE", help="run every chapter on this study")
    add("--out", type=Path, default=Path("_build/html"), metavar="DIR", help="default: _build/html")

    command("fetch", "download a study's data").add_argument("study", metavar="STUDY", help="a name or a study file")
    command("list", "list the methods, gene sets, references, studies and chapters")
    return parser


def _dispatch(arguments: Namespace) -> int:
    failures: list[str] = []
    match arguments.command:
        case "run" | "markers" | "summarise":
            from deconbook.core.parallel import use_scheduler
            from deconbook.pipeline.run import run, save_from_reference

            with use_scheduler(arguments.scheduler):
                if arguments.command == "run":
                    failures = list(run(arguments).analysis.failed.values())
                else:
                    save_from_reference(arguments)
        case "app":
            if find_spec("shiny") is None:
                raise InputError("The app needs Shiny. In the clone, install it with: pip install '.[app]'")
            from deconbook.app.server import serve

            serve(arguments.port)
        case "benchmark":
            from deconbook.pipeline.benchmark import benchmark, estimate_folders

            settings = {key: getattr(arguments, key) for key in ("study", "markers", "seed", "export", "out")}
            scores = benchmark(arguments.method, estimates=estimate_folders(arguments.estimates), **settings)
            failures = list(scores.attrs["failed"])
        case "chapter":
            from deconbook.runner.chapters import run_chapter

            run_chapter(arguments.name, dict(arguments.parameter), arguments.out)
        case "build":
            from deconbook.runner.build import build_book

            build_book(arguments.study, arguments.out)
        case "fetch":
            from deconbook.studies.study import load_study

            load_study(arguments.study).fetch()
            log.info("The data of %s is at hand.", arguments.study)
        case "list":
            from deconbook.runner.catalogue import catalogue

            log.info("%s", catalogue())
    if failures:
        _complain(*failures, f"The other results are in {arguments.out}.")
        return PARTLY_FAILED
    if "out" in arguments:
        log.info("Wrote %s", arguments.out)
    return 0


class _Terminal(logging.Handler):
    """Print messages as text. A reader that leaves early, as ``head`` does, does not stop the work."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(printable(record.getMessage()), flush=True)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _complain(*lines: object) -> None:
    with suppress(BrokenPipeError):
        print(*map(printable, lines), sep="\n", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit code."""
    arguments = build_parser().parse_args(argv)
    # Work is shared out by threads of our own, here and in the notebooks' kernels.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make millions of lasting objects, which the collector would search again and again, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    log.handlers = [_Terminal()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        return _dispatch(arguments)
    except (InputError, OSError) as error:
        # The app names a file here, from which it learns what to ask its user.
        if isinstance(error, ChoiceError) and (path := os.environ.get("DECONBOOK_QUESTION")):
            Path(path).write_text(json.dumps({"option": error.option, "choices": error.choices}), "utf-8")
        _complain(f"Error: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        _complain("Interrupted. Earlier results are as they were.")
        return INTERRUPTED
