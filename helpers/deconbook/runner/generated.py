"""The manual's pages that are written from the code: methods, commands and the Python API."""

import argparse
import inspect
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import deconbook
from deconbook.io.reference import read_reference
from deconbook.markers.mean_ratio import mean_ratio
from deconbook.markers.one_vs_all import one_vs_all
from deconbook.markers.sets import GENE_SETS
from deconbook.methods.record import Method
from deconbook.methods.registry import DEFAULT_METHODS, all_methods
from deconbook.runner.sources import chapter_names, default_parameters
from deconbook.studies.study import Study

_NEEDS = {
    "nothing": "no reference",
    "signature": "a signature, or more",
    "summary": "single cells, or their summary",
    "cells": "single cells",
}


def generated_pages(parser: argparse.ArgumentParser) -> dict[str, str]:
    """Give the Markdown of each page by its path under ``book``. ``parser`` is the command line's."""
    pages = {f"methods/{name}.md": _method_page(name, record) for name, record in all_methods().items()}
    return pages | {"methods.md": _methods_page(), "commands.md": _commands_page(parser), "api.md": _api_page()}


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


def _commands_page(parser: argparse.ArgumentParser) -> str:
    (commands,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    blocks = ["# Commands", "Bad input ends with exit code 2 and one message that names the cause."]
    for entry in commands._choices_actions:
        command = commands.choices[entry.dest]
        formatter = command._get_formatter()
        options = [
            (f"`{formatter._format_action_invocation(action)}`", formatter._expand_help(action) if action.help else "")
            for action in command._actions
            if action.dest != "help"
        ]
        usage = " ".join(command.format_usage().split()[1:])
        blocks += [f"## `{entry.dest}`", command.description or entry.help or "", f"`{usage}`"]
        blocks += [markdown_table(("Argument", "Meaning"), options)] if options else []
    rows = (
        (f"[`{name}`](../notebooks/{name}.ipynb)", ", ".join(f"`{key}={value!r}`" for key, value in defaults.items()))
        for name, defaults in ((name, default_parameters(name)) for name in chapter_names())
    )
    about = "Set one with `deconbook chapter NAME -p KEY VALUE`. Write a list with commas."
    return _blocks(*blocks, "## Chapter parameters", about, markdown_table(("Chapter", "Defaults"), rows))


def _signature(name: str, function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def _members(owner: type) -> Iterable[str]:
    for name, member in inspect.getmembers(owner):
        called = inspect.isfunction(member) or inspect.ismethod(member)
        if not name.startswith("_") and (called or isinstance(member, property | cached_property)):
            summary = (inspect.getdoc(member) or "").split("\n\n")[0].replace("\n", " ")
            yield f"`{_signature(name, member) if called else name}`\n:   {summary}"


def _api_page() -> str:
    blocks = ["# Python API", "Every name but `Study` is at the top of the package: `import deconbook as db`."]
    public = {name: getattr(deconbook, name) for name in deconbook.__all__} | {"Study": Study}
    for name, item in sorted(public.items(), key=lambda pair: (inspect.isclass(pair[1]), pair[0])):
        if not inspect.isclass(item):
            blocks += [f"## `{name}`", f"`db.{_signature(name, item)}`", _docstring(item)]
            # The public function only adds the built-in names to the reader of files.
            blocks += [_docstring(read_reference)] if name == read_reference.__name__ else []
        else:
            members = [] if issubclass(item, Exception) else ["**Members**", *_members(item)]
            blocks += [f"## `{name}`", _docstring(item), *members]
    return _blocks(*blocks)
