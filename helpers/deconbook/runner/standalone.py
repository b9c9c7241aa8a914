"""Render an executed notebook as one HTML file that needs nothing else: no Sphinx, scripts or network."""

import re
from collections.abc import Iterator
from html import escape

from markdown_it import MarkdownIt
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode

from deconbook.core.paths import PROJECT
from deconbook.runner.formulas import mathml
from deconbook.runner.presentation import arranged
from deconbook.runner.prose import tags

_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
{body}
</html>
"""
_LINK_INTO_THE_BOOK = re.compile(r'<a href="(?!https?:)[^>]*>(.*?)</a>', re.DOTALL)


def render(notebook: NotebookNode) -> str:
    """Give the page's HTML."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table").use(deflist_plugin)
    markdown.use(dollarmath_plugin, double_inline=True, renderer=lambda latex, how: mathml(latex, how["display_mode"]))
    parts = []
    for cell in arranged(notebook).cells:
        if cell.cell_type == "markdown":
            prose = _LINK_INTO_THE_BOOK.sub(r"\1", markdown.render(cell.source))
            parts.append(
                prose.replace("<table>", '<div class="page-table"><table>').replace("</table>", "</table></div>")
            )
        else:
            parts += _code_cell(cell)
    sheets = (PROJECT / "book" / "static" / name for name in ("page.css", "standalone.css"))
    style = "".join(sheet.read_text(encoding="utf-8") for sheet in sheets)
    title = notebook.cells[0].source.partition("\n")[0].removeprefix("# ")
    return _PAGE.format(title=escape(title), style=style, body="\n".join(parts))


def _code_cell(cell: NotebookNode) -> Iterator[str]:
    if "remove-input" not in tags(cell):
        listing = f"<pre>{escape(cell.source)}</pre>"
        yield f"<details><summary>Show code</summary>{listing}</details>" if "hide-input" in tags(cell) else listing
    for output in cell.outputs:
        data = output.get("data", {"text/plain": output.get("text")})
        if "image/png" in data:
            about = output.metadata.get("image/png", {})
            size = f' width="{about["width"]}"' if "width" in about else ""
            alt = escape(about.get("alt", "Figure"))
            yield f'<img src="data:image/png;base64,{data["image/png"]}" alt="{alt}"{size}>'
        elif "text/html" in data:
            yield data["text/html"]
        else:
            yield f'<pre class="output">{escape(data["text/plain"])}</pre>'
