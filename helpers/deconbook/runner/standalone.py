"""Render an executed notebook as one HTML file that needs nothing else: no Sphinx, scripts or network."""

import re
from ast import literal_eval
from collections.abc import Callable, Iterator
from html import escape
from io import StringIO
from typing import Any

from docutils import nodes
from docutils.core import publish_doctree, publish_from_doctree
from docutils.parsers.rst import roles
from myst_parser.docutils_ import Parser
from nbformat import NotebookNode
from pybtex.database import BibliographyData, parse_file
from pybtex.richtext import Text
from pybtex.style.formatting.plain import Style

from deconbook.core.paths import PROJECT
from deconbook.runner.formulas import mathml
from deconbook.runner.presentation import STYLE_SHEET, arranged, glued_outputs

_BIBLIOGRAPHY = re.compile(r"(```|:::)\{bibliography\}.*?\1", re.DOTALL)
_CITATION = re.compile(r"\{cite[:\w]*\}`([^`]+)`")
_SETTINGS = {
    "myst_enable_extensions": ["colon_fence", "dollarmath", "deflist"],
    "myst_dmath_double_inline": True,
    "myst_all_links_external": True,
    "doctitle_xform": False,
    "initial_header_level": 1,
    "halt_level": 2,
    "line_length_limit": 10**9,
    "_disable_config": True,
}


def render(notebook: NotebookNode, *, code: bool = True) -> str:
    """Give the page, with its code folded, or left out if ``code`` is false."""
    notebook = arranged(notebook)
    library = parse_file(PROJECT / "book" / "references.bib")
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    cited = {key.strip() for keys in _CITATION.findall(prose) for key in keys.split(",")}
    _register_roles(glued_outputs(notebook), library)
    # What the run printed never passes through Markdown: it is put in place of these slots at the end.
    slots, source = [_reference_list(library, cited)], []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            source.append(_BIBLIOGRAPHY.sub("<!--slot 0-->", cell.source))
        else:
            source.append(f"<!--slot {len(slots)}-->")
            slots.append("".join(_code_cell(cell, code)))
    settings = _SETTINGS | {"warning_stream": StringIO()}
    document = publish_doctree("\n\n".join(source), parser=Parser(), settings_overrides=settings)
    for formula in [*document.findall(nodes.math), *document.findall(nodes.math_block)]:
        formula.parent.replace(formula, nodes.raw("", mathml(formula), format="html"))
    for link in list(document.findall(nodes.reference)):
        if not link.get("refuri", "http").startswith("http"):
            link.replace_self(link.children)
    styles = [STYLE_SHEET, STYLE_SHEET.with_name("standalone.css")]
    settings |= {"stylesheet_path": [str(path) for path in styles], "output_encoding": "unicode"}
    page = publish_from_doctree(document, writer_name="html5", settings_overrides=settings)
    title = escape(next(document.findall(nodes.title)).astext())
    page = re.sub(
        "<title>.*?</title>", lambda _: f'<title>{title}</title><link rel="icon" href="data:,">', page, count=1
    )
    return re.sub(r"<!--slot (\d+)-->", lambda slot: slots[int(slot[1])], page)


def _code_cell(cell: NotebookNode, code: bool) -> Iterator[str]:
    if code and not {"remove-input", "remove-cell"} & set(cell.metadata.tags):
        listing = f"<pre>{escape(cell.source)}</pre>"
        folded = "hide-input" in cell.metadata.tags
        yield f"<details><summary>Code</summary>{listing}</details>" if folded else listing
    for output in cell.outputs:
        data = output.get("data", {"text/plain": output.get("text")})
        if "image/png" in data:
            about = output.metadata.get("image/png", {})
            size = f' width="{about["width"]}"' if "width" in about else ""
            alt = escape(about.get("alt", "Figure"))
            yield f'<img src="data:image/png;base64,{data["image/png"]}" alt="{alt}"{size}>'
        elif "text/html" in data:
            yield data["text/html"]
        elif "text/plain" in data:
            yield f"<pre>{escape(data['text/plain'])}</pre>"


def _reference_list(library: BibliographyData, keys: set[str]) -> str:
    entries = Style().format_entries(library.entries[key] for key in keys)
    return "<ul>" + "".join(f"<li>{entry.text.render_as('html')}</li>" for entry in entries) + "</ul>"


def _register_roles(glued: dict[str, NotebookNode], library: BibliographyData) -> None:
    def paste(text: str) -> str:
        name, _, form = text.partition(":")
        value = literal_eval(next(iter(glued[name].data.values())))
        return format(float(value), form) if form else str(value)

    def cite(keys: str, form: str) -> str:
        return "; ".join(form.format(*_author_and_year(library, key.strip())) for key in keys.split(","))

    texts: dict[str, Callable[[str], str]] = {
        "glue:text": paste,
        "glue": paste,
        "cite": lambda keys: f"({cite(keys, '{}, {}')})",
        "cite:p": lambda keys: f"({cite(keys, '{}, {}')})",
        "cite:t": lambda keys: cite(keys, "{} ({})"),
        "doc": lambda target: target.split(" <")[0] if "<" in target else f"the book's page '{target.split('/')[-1]}'",
        "ref": lambda target: target.split(" <")[0],
        "term": lambda target: target.split(" <")[0],
    }

    def role(name: str, raw: str, text: str, *_: Any, **__: Any) -> tuple[list[nodes.Node], list]:
        return [nodes.Text(texts[name](text))], []

    for name in texts:
        roles.register_local_role(name, role)


def _author_and_year(library: BibliographyData, key: str) -> tuple[str, str]:
    entry = library.entries[key]
    people = entry.persons["author"]
    names = [str(Text.from_latex(" ".join(person.prelast_names + person.last_names))) for person in people]
    return " and ".join(names) if len(names) < 3 and "others" not in names else f"{names[0]} et al.", entry.fields[
        "year"
    ]
