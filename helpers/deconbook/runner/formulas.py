"""Write formulas as MathML, which browsers show with no script and no network. Also a Sphinx extension."""

from typing import Any

from docutils import nodes
from latex2mathml.converter import convert


def to_mathml(document: nodes.document) -> None:
    """Replace every formula in a document."""
    for node in list(document.findall(lambda node: isinstance(node, nodes.math | nodes.math_block))):
        block = isinstance(node, nodes.math_block)
        markup = convert(node.astext(), display="block" if block else "inline")
        markup = f'<div class="formula">{markup}</div>' if block else markup
        node.parent.replace(node, nodes.raw("", markup, format="html"))


def setup(app: Any) -> dict[str, bool]:
    """Register with Sphinx."""
    app.connect("doctree-read", lambda _, document: to_mathml(document), priority=100)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
