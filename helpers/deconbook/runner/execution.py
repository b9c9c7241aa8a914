"""Execute a chapter in a kernel of this interpreter, passing over the sections that its study cannot carry."""

import re
import shlex
import sys
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell
from papermill.parameterize import parameterize_notebook
from traitlets import default

from deconbook.core.errors import InputError
from deconbook.plots.display import escape_markdown
from deconbook.plots.page import ChapterSkipped, SectionSkipped
from deconbook.runner.prose import in_plain_markdown, tags
from deconbook.runner.sources import chapter_path, default_parameters

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_INPUT_ERRORS = {InputError.__name__, *(error.__name__ for error in InputError.__subclasses__())}


class _ThisInterpreter(KernelSpecManager):
    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        quiet = ["--log-level=CRITICAL", "--HistoryManager.enabled=False"]
        command = [sys.executable, "-Xfrozen_modules=off", "-P", "-m", "ipykernel_launcher", *quiet]
        backend = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
        return KernelSpec(argv=[*command, "-f", "{connection_file}"], language="python", env=backend)


class _Kernels(AsyncKernelManager):
    @default("kernel_spec_manager")
    def _this_interpreter(self) -> KernelSpecManager:
        return _ThisInterpreter()


def read_chapter(name: str) -> NotebookNode:
    """Read a chapter's notebook, with its stored outputs."""
    return nbformat.read(chapter_path(name), as_version=4)


def execute_chapter(name: str, parameters: Mapping[str, Any]) -> NotebookNode:
    """Execute a chapter, with the command that reruns it below its parameters."""
    notebook = read_chapter(name)
    notebook.cells = [cell for cell in notebook.cells if "rerun" not in tags(cell)]
    command = ["deconbook", "chapter", name]
    for key, value in (parameters or {"study": default_parameters(name)["study"]}).items():
        command += ["-p", key, ",".join(map(str, value)) if isinstance(value, list) else str(value)]
    line = " ".join(shlex.join([*command, "--out", "out"]).splitlines())
    about = "To [rerun this chapter](../book/chapters.md), set any of these parameters with `-p`:"
    notebook = execute(notebook, parameters)
    position = max(position for position, cell in enumerate(notebook.cells) if "parameters" in " ".join(tags(cell)))
    hint = new_markdown_cell(f"{about}\n\n```sh\n{line}\n```", metadata={"tags": ["rerun"]})
    notebook.cells.insert(position + 1, hint)
    return numbered(notebook)


def execute(notebook: NotebookNode, parameters: Mapping[str, Any]) -> NotebookNode:
    """Run a notebook in the current folder, and give it back with its outputs and no paths or times.

    An `InputError` in a cell is raised here as one. A cell that was passed over has the reason in ``metadata.skipped``.
    """
    notebook = in_plain_markdown(notebook)
    notebook.metadata = nbformat.from_dict({"kernelspec": _KERNEL, "papermill": {}})
    for cell in notebook.cells:
        cell.metadata = nbformat.from_dict({"tags": [tag for tag in tags(cell) if tag != "nbval-skip"]})
        if cell.cell_type == "code":
            cell.outputs = []
    if parameters:
        notebook = parameterize_notebook(notebook, dict(parameters))
    client = NotebookClient(notebook, kernel_manager_class=_Kernels, shutdown_kernel="immediate", allow_errors=True)
    with client.setup_kernel():
        _run_sections(client)
    notebook.metadata = nbformat.from_dict({"kernelspec": _KERNEL, "language_info": {"name": "python"}})
    for cell in notebook.cells:
        kept = {key: cell.metadata[key] for key in ("tags", "skipped") if cell.metadata.get(key)}
        folded = {"jupyter": {"source_hidden": True}} if {"hide-input", "prose"} & set(tags(cell)) else {}
        cell.metadata = nbformat.from_dict(kept | folded)
    return numbered(notebook)


def _run_sections(client: NotebookClient) -> None:
    """Run each cell. A skip lasts until the next heading that is not below the one under which it began."""
    level = 1
    reason = ""
    for position, cell in enumerate(client.nb.cells):
        heading = re.match("#+(?= )", cell.source) if cell.cell_type == "markdown" else None
        if heading and (not reason or len(heading[0]) <= level):
            level = len(heading[0])
            reason = ""
        if not reason and (error := _unmet_need(client, cell) or _error_in(client, position)):
            if error["ename"] in _INPUT_ERRORS:
                raise InputError(error["evalue"])
            if error["ename"] not in (SectionSkipped.__name__, ChapterSkipped.__name__):
                raise RuntimeError("\n".join(["A notebook failed.", *error["traceback"]]))
            level = 1 if error["ename"] == ChapterSkipped.__name__ else level
            reason = f"The rest of this {'chapter' if level == 1 else 'section'} is skipped: {error['evalue']}."
        if reason:
            cell.metadata.skipped = reason
            if cell.cell_type == "code":
                cell.metadata.tags.append("nbval-skip")
                cell.outputs = []


def _unmet_need(client: Any, cell: NotebookNode) -> dict[str, Any] | None:
    roles = [tag.removeprefix("needs:") for tag in tags(cell) if tag.startswith("needs:")]
    if not roles:
        return None
    reply = client.wait_for_reply(client.kc.execute(f"page.section(*{roles!r})", silent=True, stop_on_error=False))
    return reply["content"] if reply["content"]["status"] == "error" else None


def _error_in(client: NotebookClient, position: int) -> dict[str, Any] | None:
    cell = client.execute_cell(client.nb.cells[position], position)
    return next((output for output in cell.get("outputs", ()) if output.output_type == "error"), None)


def without_skipped(notebook: NotebookNode) -> NotebookNode:
    """Give a copy in which each part that was passed over is one line, under its heading if it began with one."""
    notebook = deepcopy(notebook)
    cells = []
    previous = ""
    for cell in notebook.cells:
        reason = cell.metadata.get("skipped", "")
        heading = cell.source.partition("\n")[0] if cell.cell_type == "markdown" and cell.source[0] == "#" else ""
        if not reason:
            cells.append(cell)
        elif reason != previous or (heading.startswith("## ") and "this section" in reason):
            cells.append(new_markdown_cell(f"{heading}\n\n*{escape_markdown(reason)}*".strip()))
        previous = reason
    notebook.cells = cells
    return numbered(notebook)


def numbered(notebook: NotebookNode) -> NotebookNode:
    """Give the cells ids and execution counts that follow their order, so that a stored notebook changes little."""
    notebook.nbformat_minor = 5
    for position, cell in enumerate(notebook.cells):
        cell.id = f"cell-{position}"
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), start=1):
        for numbered_part in (cell, *(output for output in cell.outputs if "execution_count" in output)):
            numbered_part.execution_count = count
    return notebook
