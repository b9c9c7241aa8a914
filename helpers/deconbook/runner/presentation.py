"""Arrange an executed notebook for reading, in the book or on its own."""

import re
from copy import deepcopy

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from deconbook.core.paths import PROJECT

GLUED = re.compile(r"\{glue(?::text|:any|:)?\}`([^`:]+)(?::[^`:]*)?`")
STYLE_SHEET = PROJECT / "book" / "static" / "page.css"


def glued_outputs(notebook: NotebookNode) -> dict[str, NotebookNode]:
    """Give each glued output by its name."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return {output.metadata.scrapbook.name: output for output in outputs if "scrapbook" in output.get("metadata", {})}


def _mark(output: NotebookNode) -> str:
    return output.get("metadata", {}).get("deconbook", "")


def _has_mark(cell: NotebookNode, mark: str) -> bool:
    return any(_mark(output) == mark for output in cell.get("outputs", ()))


def _without_skipped(notebook: NotebookNode) -> list[NotebookNode]:
    """Drop skipped cells and the prose about them: up to a heading that opens a part which ran, or has no code."""
    known, kept, skipping = glued_outputs(notebook), [], False
    for position, cell in enumerate(notebook.cells):
        if cell.cell_type == "code":
            skipped = _has_mark(cell, "skipped-cell")
            skipping = skipped or _has_mark(cell, "skipped")
            kept += [] if skipped else [cell]
            continue
        if skipping:
            heading = re.search(r"^## ", cell.source, re.MULTILINE)
            following = next((later for later in notebook.cells[position:] if later.cell_type == "code"), None)
            if not heading or (following and _has_mark(following, "skipped-cell")):
                continue
            cell.source, skipping = cell.source[heading.start() :], False
        cell.source = _without_unknown_values(cell.source, set(known))
        kept += [cell] if cell.source.strip() else []
    return kept


def _without_unknown_values(prose: str, known: set[str]) -> str:
    """Drop each paragraph or list item that pastes a value which was never computed, and boxes left empty."""
    parts = re.split(r"^(?=\s*$|\s*[-*|#]|\d+\. |```|:::)", prose, flags=re.MULTILINE)
    kept = []
    for part in parts:
        opening = re.match(r"(?:(?:```|:::|#).*\n?(?::\w+:.*\n)*)?", part)[0]  # type: ignore[index]
        kept.append(part if known.issuperset(GLUED.findall(part)) else opening)
    return re.sub(r"(```|:::)\{admonition\}.*\n(:\w+:.*\n)*\s*\1", "", "".join(kept))


def _is_hidden(output: NotebookNode) -> bool:
    return bool(output.get("metadata", {}).get("scrapbook", {}).get("mime_prefix"))


def hidden_cell(outputs: list[NotebookNode]) -> NotebookNode:
    """Make a cell that shows nothing, and holds glued outputs for the prose to paste."""
    return new_code_cell(outputs=outputs, metadata={"tags": ["remove-cell"]})


def _bare(outputs: list[NotebookNode]) -> NotebookNode:
    # MyST-NB passes over a cell with no source.
    cell = new_code_cell("pass", outputs=outputs, metadata={"tags": ["remove-input"]})
    if alt := outputs[0].get("metadata", {}).get("image/png", {}).get("alt"):
        cell.metadata["mystnb"] = {"image": {"alt": alt}}
    return cell


def arranged(notebook: NotebookNode, notice: NotebookNode | None = None) -> NotebookNode:
    """Give a copy with skipped parts left out, code folded, and the line on its data, and any notice, at the top.

    Each output gets a cell of its own, because MyST-NB takes an image's alt text from its cell.
    """
    notebook = deepcopy(notebook)
    title, *cells = _without_skipped(notebook)
    top = [] if notice is None else [notice]
    body: list[NotebookNode] = []
    glued: list[NotebookNode] = []
    for cell in cells:
        if cell.cell_type != "code":
            body.append(cell)
            continue
        outputs, cell.outputs = cell.outputs, []
        if not {"parameters", "injected-parameters"} & set(cell.metadata.get("tags", ())):
            cell.metadata["tags"] = ["hide-input"]
        if body and body[-1].metadata.get("tags") == cell.metadata["tags"] == ["hide-input"]:
            body[-1].source += f"\n\n{cell.source}"
        else:
            body.append(cell)
        if "open_page(" in cell.source:
            top = [output for output in outputs if _mark(output)] + top
            outputs = [output for output in outputs if not _mark(output)]
        glued += [output for output in outputs if _is_hidden(output)]
        body += [_bare([output]) for output in outputs if output.get("name") != "stderr" and not _is_hidden(output)]
    opening = deepcopy(title)
    title.source, _, opening.source = title.source.partition("\n")
    notebook.cells = [title, *([_bare(top)] if top else []), opening, *body, hidden_cell(glued)]
    for position, cell in enumerate(notebook.cells):
        cell.id = f"cell-{position}"
    return notebook
