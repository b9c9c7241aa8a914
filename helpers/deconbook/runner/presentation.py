"""Arrange an executed notebook for reading, in the book or on its own."""

from itertools import pairwise

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from deconbook.runner.execution import numbered, without_skipped
from deconbook.runner.prose import tags


def glued_outputs(notebook: NotebookNode) -> dict[str, NotebookNode]:
    """Give each glued output by its name."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return {output.metadata.scrapbook.name: output for output in outputs if "scrapbook" in output.get("metadata", {})}


def arranged(notebook: NotebookNode) -> NotebookNode:
    """Give a copy with no skipped parts, glued values or logs, and with computed prose as Markdown cells.

    Each output gets a cell of its own, because MyST-NB takes an image's alt text from its cell.
    """
    notebook = without_skipped(notebook)
    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        outputs = cell.get("outputs", [])
        if cell.cell_type == "code":
            cell.outputs = []
            cell.metadata.pop("jupyter", None)
        if "hide-input" in tags(cell) and "hide-input" in tags(cells[-1]):
            cells[-1].source += f"\n\n{cell.source}"
        elif "prose" not in tags(cell):
            cells.append(cell)
        for output in outputs:
            data = output.get("data", {})
            if "text/markdown" in data:
                cells.append(new_markdown_cell(data["text/markdown"]))
            elif "text/plain" in data or output.get("name") == "stdout":
                cells.append(_bare(output))
    notebook.cells = _data_lines_first([cell for cell in cells if cell.source])
    return numbered(notebook)


def _data_lines_first(cells: list[NotebookNode]) -> list[NotebookNode]:
    """Move the line on a section's data up under its opening prose, if the section has only one."""
    starts = [
        position for position, cell in enumerate(cells) if cell.cell_type == "markdown" and cell.source[:2] == "##"
    ]
    for start, end in pairwise([*starts, len(cells)]):
        lines = [position for position in range(start, end) if _is_data_line(cells[position])]
        if len(lines) == 1:
            cells.insert(start + 1, cells.pop(lines[0]))
    return cells


def _is_data_line(cell: NotebookNode) -> bool:
    texts = (output.get("data", {}).get("text/plain", "") for output in cell.get("outputs", ()))
    return any(text.startswith(("Real data: ", "Simulated data: ")) for text in texts)


def _bare(output: NotebookNode) -> NotebookNode:
    # MyST-NB passes over a cell with no source.
    cell = new_code_cell("pass", outputs=[output], metadata={"tags": ["remove-input"]})
    if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
        cell.metadata["mystnb"] = {"image": {"alt": alt}}
    return cell
