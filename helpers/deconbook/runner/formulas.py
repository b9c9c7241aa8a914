"""Write formulas as MathML, which browsers show with no script and no network. Also a Sphinx extension."""

import re
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert


def _respelt(latex: str) -> str:
    # latex2mathml does not know \arg, sets no space after \ln and its like, and shrinks \rVert under a power.
    latex = re.sub(r"\\(arg|ln|log|exp)(?![a-zA-Z])", r"\\operatorname{\1}", latex)
    return re.sub(r"\\[lr]Vert", r"\\|", latex)


def mathml(latex: str, displayed: bool) -> str:
    """Give the HTML of an inline or displayed formula."""
    if not displayed:
        return convert(_respelt(latex))
    return f'<div class="formula">{convert(_respelt(latex), display="block")}</div>'


def _write(translator: Any, formula: nodes.Element) -> None:
    translator.body.append(mathml(formula.astext(), isinstance(formula, nodes.math_block)))
    raise nodes.SkipNode


def _dollars_to_rst(app: Any, what: str, name: str, documented: Any, options: Any, lines: list[str]) -> None:
    text = re.sub(r"\$\$(.+?)\$\$", lambda math: f".. math:: {' '.join(math[1].split())}", "\n".join(lines), flags=re.S)
    lines[:] = re.sub(r"\$([^$]+)\$", r":math:`\1`", text).split("\n")


def setup(app: Any) -> dict[str, bool]:
    """Take the place of MathJax in Sphinx, and read the dollar signs of docstrings as formulas."""
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-docstring", _dollars_to_rst)
    app.add_html_math_renderer("mathml", (_write, None), (_write, None))
    return {"parallel_read_safe": True, "parallel_write_safe": True}
