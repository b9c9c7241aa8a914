"""Execute a notebook with papermill, in a kernel of this interpreter."""

import sys
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode
from traitlets import default

from deconbook.core import errors
from deconbook.runner.chapters import chapter_path

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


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


def execute(notebook: NotebookNode, parameters: Mapping[str, Any]) -> NotebookNode:
    """Run a notebook in the current folder, and give it back with its outputs and no paths or times.

    An `InputError` in a cell is raised here as one.
    """
    notebook = deepcopy(notebook)
    notebook.metadata.kernelspec = nbformat.from_dict(_KERNEL)
    notebook.metadata.papermill = nbformat.from_dict({"parameters": {}, "environment_variables": {}})
    for cell in notebook.cells:
        cell.metadata.setdefault("tags", [])
        cell.metadata.papermill = nbformat.from_dict({})
    if parameters:
        notebook = papermill.parameterize.parameterize_notebook(notebook, dict(parameters))
    engine = papermill.engines.NBClientEngine
    notebook = engine.execute_notebook(
        notebook, "python3", progress_bar=False, kernel_manager_class=_Kernels, shutdown_kernel="immediate"
    )
    try:
        papermill.execute.raise_for_execution_errors(notebook, None)
    except papermill.PapermillExecutionError as error:
        if error.ename in (errors.InputError.__name__, errors.NotApplicableError.__name__):
            raise errors.InputError(error.evalue) from None
        raise RuntimeError(f"A notebook failed: {notebook.cells[0].source.splitlines()[0]}{error}") from None
    return _cleaned(notebook)


def _cleaned(notebook: NotebookNode) -> NotebookNode:
    notebook.metadata = nbformat.from_dict({"kernelspec": _KERNEL, "language_info": {"name": "python"}})
    notebook.nbformat_minor = 5
    for position, cell in enumerate(notebook.cells):
        cell.id = f"cell-{position}"
        cell.metadata = nbformat.from_dict(
            {key: value for key, value in cell.metadata.items() if key not in ("papermill", "execution") and value}
        )
    return notebook
