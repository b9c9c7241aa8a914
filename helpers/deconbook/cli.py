"""The ``deconbook`` command. Each subcommand imports what it needs, so that help is instant."""

import logging
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import NoReturn

from deconbook.core.errors import InputError

log = logging.getLogger("deconbook")
BAD_INPUT, PARTLY_FAILED, INTERRUPTED = 2, 1, 130


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"Error: {message}. See '{self.prog} --help'.\n")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"'{text}' is not a whole number of zero or more")
    return int(text)


def _add_reference(parser: ArgumentParser, *, required: bool) -> None:
    add = parser.add_argument
    add("--reference", required=required, metavar="FILE_OR_NAME", help="an atlas, a signature, or a built-in name")
    add("--cell-type", metavar="COLUMN", help="the atlas's column of cell types, if it is not clear")
    add("--donor", metavar="COLUMN", help="the atlas's column of donors, if it is not clear")
    add("--labels", metavar="FILE", help="a table of each cell's type and donor")
    add("--layer", metavar="NAME", help="where the atlas keeps its raw counts, if it is not clear")
    add("--reference-units", metavar="UNIT", help="umi, counts, cpm, tpm, rpkm, or a log scale such as log2")


def build_parser() -> ArgumentParser:
    """Describe the command line."""
    parser = _Parser(prog="deconbook", description="Estimate the cell types in bulk RNA-seq samples of human brain.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")

    run = command("run", "estimate each sample's composition, and write tables and a report")
    add = run.add_argument
    add("--bulk", required=True, metavar="FILE", help="the bulk table")
    add("--units", metavar="UNIT", help="the bulk's units: counts, cpm, tpm, rpkm, or a log scale such as log2")
    add("--bulk-layer", metavar="NAME", help="the assay or layer of the bulk, if its file holds several")
    _add_reference(run, required=False)
    add("--out", required=True, type=Path, metavar="DIR", help="the folder for the results")
    add("--method", action="append", default=[], metavar="NAME", help="repeatable; default: Ballast and six others")
    add("--markers", metavar="SET_OR_FILE", help="a gene set or a marker file; default: each method's own set")
    add("--option", action="append", default=[], metavar="METHOD.KEY=VALUE", help="a method's option; repeatable")
    add("--seed", type=_seed, default=0, metavar="N", help="for methods that draw at random; default: 0")
    add("--fractions", choices=("rna", "cells", "native"), default="rna", help="what to give shares of; default: rna")
    add("--cell-sizes", metavar="FILE", help="a table of each cell type's RNA per cell")
    add("--no-report", action="store_true", help="write the tables only")

    markers = command("markers", "find a reference's marker genes")
    _add_reference(markers, required=True)
    markers.add_argument("--out", required=True, type=Path, metavar="FILE", help="the table to write")
    markers.add_argument("--markers", default="mean-ratio-top25", metavar="SET", help="default: mean-ratio-top25")

    summarise = command("summarise", "save an atlas's sums, to use as a reference without reading it again")
    _add_reference(summarise, required=True)
    summarise.add_argument("--out", required=True, type=Path, metavar="FILE", help="the .npz file to write")
    for streaming in (run, markers, summarise):
        streaming.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler for the parallel work")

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
    match arguments.command:
        case "run" | "markers" | "summarise":
            from deconbook.core.parallel import use_scheduler
            from deconbook.pipeline.run import run, save_from_reference

            with use_scheduler(arguments.scheduler):
                if arguments.command != "run":
                    save_from_reference(arguments)
                elif failed := run(arguments).failed:
                    print(*failed.values(), f"The other results are in {arguments.out}.", sep="\n", file=sys.stderr)
                    return PARTLY_FAILED
        case "chapter":
            from deconbook.runner.chapters import run_chapter

            run_chapter(arguments.name, dict(arguments.parameter), arguments.out)
        case "build":
            from deconbook.runner.build import build_book

            build_book(arguments.study, arguments.out, build_parser())
        case "fetch":
            from deconbook.studies.study import load_study

            load_study(arguments.study).fetch()
            log.info("The data of %s is at hand.", arguments.study)
        case "list":
            from deconbook.runner.catalogue import catalogue

            print(catalogue())
    if "out" in arguments:
        log.info("Wrote %s", arguments.out)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit code."""
    arguments = build_parser().parse_args(argv)
    # Work is shared out by threads of our own, here and in the notebooks' kernels.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    log.handlers = [logging.StreamHandler(sys.stdout)]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        return _dispatch(arguments)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted. Earlier results are as they were.", file=sys.stderr)
        return INTERRUPTED
