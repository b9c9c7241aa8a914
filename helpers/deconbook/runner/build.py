"""Build the book: execute what can be executed, stage the sources, and run Jupyter Book on them."""

import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Semaphore
from urllib.parse import unquote

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from deconbook.core.errors import InputError
from deconbook.core.outputs import staged
from deconbook.core.parallel import parallel_map
from deconbook.core.paths import PROJECT
from deconbook.plots.page import local_study
from deconbook.runner.execution import execute_chapter, numbered, read_chapter, without_skipped
from deconbook.runner.generated import generated_pages
from deconbook.runner.performance import write_performance
from deconbook.runner.presentation import arranged, glued_outputs
from deconbook.runner.prose import GLOSSARY, tags
from deconbook.runner.sources import absent_studies, chapter_names

_KERNELS_AT_ONCE = 2
_TERM_LINK = re.compile(rf"\[([^][]+)\]\({re.escape(GLOSSARY)}([^)]+)\)")


def build_book(study: str | None, out: Path) -> None:
    """Write the site into ``out``, and print what was done with each chapter. Nothing is downloaded.

    Parameters
    ----------
    study
        Run every chapter on this study. By default each runs on its own, or keeps its stored outputs
        if that study's files are not here.
    """
    if study:
        local_study(study)
    with staged(out, "build") as site, TemporaryDirectory() as temporary:
        source = Path(temporary)
        _stage_pages(source)
        chapters = parallel_map(partial(_chapter, study, Semaphore(_KERNELS_AT_ONCE)), chapter_names())
        for name, (notebook, done) in zip(chapter_names(), chapters, strict=True):
            nbformat.write(without_skipped(notebook), source / "downloads" / f"{name}.ipynb")
            nbformat.write(_site_page(name, notebook, done), source / "notebooks" / f"{name}.ipynb")
            print(f"{name}: {done}", flush=True)
        _run_jupyter_book(source)
        shutil.copytree(source / "_build" / "html", site, dirs_exist_ok=True)


def _chapter(study: str | None, kernels: Semaphore, name: str) -> tuple[NotebookNode, str]:
    if not study and (absent := absent_studies(name)):
        commands = "; ".join(f"deconbook fetch {study}" for study in absent)
        return read_chapter(
            name
        ), f"rendered from stored outputs, because its data is not here. Get it with: {commands}"
    try:
        with kernels:
            return execute_chapter(name, {"study": study} if study else {}), "executed"
    except InputError as error:
        raise InputError(f"In the chapter {name}: {error}") from None


def _site_page(name: str, notebook: NotebookNode, done: str) -> NotebookNode:
    page = arranged(notebook)
    for cell in page.cells:
        if cell.cell_type == "markdown":
            cell.source = _TERM_LINK.sub(lambda link: f"{{term}}`{link[1]} <{unquote(link[2])}>`", cell.source)
        if "rerun" in tags(cell):
            cell.source += f"\n\n{{download}}`Download the notebook <../downloads/{name}.ipynb>` for JupyterLab."
            cell.source += "" if done == "executed" else f"\nThis page was {done}."
    return page


def _stage_pages(source: Path) -> None:
    shutil.copytree(PROJECT / "book", source / "book", copy_function=shutil.copyfile)
    for name in ("_config.yml", "_toc.yml"):
        shutil.copyfile(PROJECT / name, source / name)
    for folder in ("notebooks", "downloads", "book/methods"):
        (source / folder).mkdir()
    for name, text in generated_pages().items():
        (source / "book" / name).write_text(text, encoding="utf-8")
    write_performance(source / "book" / "performance")
    # The front page's advice rests on the stored leaderboard, whichever study this build runs on.
    front = read_chapter("leaderboard")
    prose = source / "book" / "index.md"
    values = new_code_cell(outputs=list(glued_outputs(front).values()), metadata={"tags": ["remove-cell"]})
    front.cells = [new_markdown_cell(prose.read_text(encoding="utf-8")), values]
    nbformat.write(numbered(front), prose.with_suffix(".ipynb"))
    prose.unlink()


def _run_jupyter_book(source: Path) -> None:
    command = [sys.executable, "-P", "-c", "from jupyter_book.cli.main import main; main()", "build", str(source)]
    result = subprocess.run([*command, "-q", "-W", "--keep-going"], capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"Jupyter Book failed, or warned:\n{result.stderr}")
