"""The manual's pages on the methods, written from their records."""

import inspect
import re
from collections.abc import Iterable, Sequence
from typing import Any

from deconbook.markers.mean_ratio import mean_ratio
from deconbook.markers.one_vs_all import one_vs_all
from deconbook.markers.sets import GENE_SETS
from deconbook.methods.record import Method
from deconbook.methods.registry import DEFAULT_METHODS, all_methods

_NEEDS = {
    "nothing": "no reference",
    "signature": "a signature, or more",
    "summary": "single cells, or their summary",
    "cells": "single cells",
}


def generated_pages() -> dict[str, str]:
    """Give the Markdown of each page by its path under ``book``."""
    pages = {f"methods/{name}.md": _method_page(name, record) for name, record in all_methods().items()}
    return pages | {"methods.md": _methods_page()}


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a table in Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _blocks(*blocks: str) -> str:
    return "\n\n".join(block for block in blocks if block) + "\n"


def _docstring(documented: Any) -> str:
    """Turn a NumPy docstring, whose prose is Markdown already, into Markdown."""
    text = re.sub(r"^(.+)\n-{4,}\n", r"**\1**\n\n", inspect.getdoc(documented) or "", flags=re.MULTILINE)
    names = r"\n?^([*\w]+(?:, [*\w]+)*)\n    (?=\S)"
    return re.sub(names, r"\n\n`\1`\n:   ", text, flags=re.MULTILINE)


def _needs(record: Method) -> str:
    least = [f"{count} {what}" for count, what in ((record.donors, "donors"), (record.samples, "samples")) if count > 1]
    return "; ".join([_NEEDS[record.needs], *least])


def _gives(record: Method) -> str:
    return f"share of {record.share_of}" if record.share_of else "scores"


def _methods_page() -> str:
    methods = all_methods()
    rows = (
        (
            f"[{record.title}](methods/{name}.md){' ★' if name in DEFAULT_METHODS else ''}",
            record.idea,
            _needs(record),
            _gives(record),
            "yes" if record.cohort_dependent else "no",
        )
        for name, record in methods.items()
    )
    return _blocks(
        "# Methods",
        "`deconbook run` applies the methods marked ★, and converts each one's own numbers to share of RNA.\n"
        "Each method's page gives its equations and options.",
        markdown_table(("Method", "Idea", "Needs", "Own numbers", "Depends on the cohort"), rows),
        "\n".join(f"- {record.caveat}" for record in methods.values() if record.caveat),
        "## Gene sets",
        markdown_table(("Name", "Genes"), ((f"`{name}`", about) for name, about in GENE_SETS.items())),
        "## Mean Ratio",
        _docstring(mean_ratio),
        "## 1vALL",
        _docstring(one_vs_all),
    )


def _method_page(name: str, record: Method) -> str:
    facts = {
        "Name": f"`{name}`",
        "Needs": _needs(record),
        "Bulk units": ", ".join(record.units),
        "Default genes": f"`{record.markers}`",
        "Own numbers": _gives(record),
        "A sample's answer depends on the cohort": "yes" if record.cohort_dependent else "no",
        "The answer can depend on the order of": ", ".join(record.order_dependent) or "nothing",
        "Options and defaults": ", ".join(f"`{key}={value!r}`" for key, value in record.options.items()) or "none",
    }
    return _blocks(
        f"# {record.title}",
        f"{record.idea}{f' {{cite:p}}`{record.citation}`' if record.citation else ''}.",
        f"```{{warning}}\n{record.caveat}\n```" if record.caveat else "",
        "## How it works",
        _docstring(record.solve),
        "## Record",
        markdown_table(("Property", "Value"), facts.items()),
    )
