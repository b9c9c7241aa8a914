"""Write a chapter's prose so that JupyterLab shows it as the page does, and keeps its numbers current.

MyST's roles and boxes become plain Markdown. A paragraph that pastes a value becomes a folded call of `show_text`.
"""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from deconbook.core.paths import NOTEBOOKS
from deconbook.plots.display import VALUE
from deconbook.runner.citations import cite, reference_list

GLOSSARY = "../book/glossary.md#term-"
_ROLE = re.compile(r"\{(glue:text|glue|cite:t|cite:p|cite|term|doc)\}`([^`]+)`")
_BOX = re.compile(r"^(```|:::)\{(\w+)\} ?([^\n]*)\n(?::\w+:[^\n]*\n)*(.*?)^\1$", re.MULTILINE | re.DOTALL)
_IMPORT = "from deconbook.plots.display import show_text"
_REFERENCES = "## References"


def tags(cell: NotebookNode) -> list[str]:
    """Give a cell's tags."""
    return cell.metadata.get("tags", [])


def in_plain_markdown(notebook: NotebookNode) -> NotebookNode:
    """Give a copy with no MyST, a cell for each heading, and a current list of references."""
    notebook = deepcopy(notebook)
    cells = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            pieces = list(_split(_BOX.sub(_quotation, _ROLE.sub(_link, cell.source))))
            if pieces and tags(cell):
                pieces[0].metadata["tags"] = tags(pieces[0]) + tags(cell)
            cells += pieces
        else:
            cell.source = _ROLE.sub(_link, cell.source) if "prose" in tags(cell) else cell.source
            cells.append(cell)
    first = next((cell for cell in cells if "prose" in tags(cell)), None)
    if first and _IMPORT not in first.source:
        first.source = f"{_IMPORT}\n\n{first.source}"
    if cells[-1].source.startswith(_REFERENCES):
        cells[-1].source = f"{_REFERENCES}\n\n" + reference_list("\n".join(cell.source for cell in cells[:-1]))
    notebook.cells = cells
    return notebook


def _link(role: re.Match[str]) -> str:
    kind, content = role.groups()
    text, _, target = content.removesuffix(">").partition(" <")
    match kind:
        case "glue:text" | "glue":
            return "{{" + content.partition(":")[0] + "}}"
        case "cite:t":
            return cite(content, "{authors} ({year})")
        case "cite:p" | "cite":
            return f"({cite(content, '{authors}, {year}')})"
        case "term":
            return f"[{text}]({GLOSSARY}{quote(target or text)})"
    page = re.sub("^/", "../", target or text)
    path = page + (".md" if "book/" in page else ".ipynb")
    return f"[{text if target else _title(path)}]({path})"


def _title(path: str) -> str:
    file = NOTEBOOKS / path
    if not file.exists():
        return file.stem
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".ipynb":
        text = "".join(json.loads(text)["cells"][0]["source"])
    return text.splitlines()[0].removeprefix("# ")


def _quotation(box: re.Match[str]) -> str:
    _, kind, title, body = box.groups()
    if kind == "bibliography":
        return ""
    lines = [f"**{title or kind.capitalize()}**", "", *body.strip().splitlines()]
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _split(markdown: str) -> Iterator[NotebookNode]:
    for part in re.split(r"^(?=#{2,} )", markdown, flags=re.MULTILINE):
        for has_values, paragraphs in groupby(part.strip().split("\n\n"), lambda text: bool(VALUE.search(text))):
            text = "\n\n".join(paragraphs)
            if has_values:
                source = f'show_text(r"""\n{text}\n""")  # noqa: E501'
                # nbval compares the values where they are glued: at this cell, some may be still to come.
                yield new_code_cell(source, metadata={"tags": ["prose", "nbval-ignore-output"]})
            elif text:
                yield new_markdown_cell(text)
