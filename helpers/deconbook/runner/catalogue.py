"""The text of ``deconbook list``."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

from deconbook.markers.sets import GENE_SETS
from deconbook.methods.registry import all_methods
from deconbook.runner.sources import chapter_names, default_parameters
from deconbook.studies.builtin import FACTS
from deconbook.studies.public.references import Facts
from deconbook.studies.study import load_study, study_names

_WIDTH = 110


def catalogue() -> str:
    """List the methods, gene sets, references, studies and chapters, with their options and parameters."""
    sections = {
        "Methods": {
            name: f"{method.idea or method.title}." + (f"\nOptions: {_settings(method.options)}" * bool(method.options))
            for name, method in all_methods().items()
        },
        "Gene sets": GENE_SETS,
        "References (take multibrain for cortex, and cerebellum or hippocampus for those regions)": {
            name: _reference(facts) for name, facts in FACTS.items()
        },
        "Studies": {name: load_study(name).description for name in study_names()},
        "Chapters": {name: _settings(default_parameters(name)) for name in chapter_names()},
    }
    return "\n\n".join(_section(title, entries) for title, entries in sections.items())


def _settings(defaults: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in defaults.items())


def _reference(facts: Facts) -> str:
    kind = f"Region: {facts.region or 'not stated'}. Species: {facts.species}. Platform: {facts.platform}."
    types = f"Types: {', '.join(facts.types)}." + (f" Lacks {facts.lacks}." if facts.lacks else "")
    return f"{facts.description}.\n{kind}\n{types}\nSource: {facts.source}."


def _section(title: str, entries: Mapping[str, str]) -> str:
    margin = " " * (max(map(len, entries), default=0) + 4)
    lines = [title]
    for name, about in entries.items():
        indent = f"  {name}".ljust(len(margin))
        for paragraph in about.split("\n"):
            lines.append(
                fill(paragraph, _WIDTH, initial_indent=indent, subsequent_indent=margin, break_on_hyphens=False)
            )
            indent = margin
    return "\n".join(lines)
