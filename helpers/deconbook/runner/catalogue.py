"""The text of ``deconbook list``."""

from collections.abc import Mapping
from textwrap import fill
from typing import Any

from deconbook.markers.sets import GENE_SETS
from deconbook.methods.registry import all_methods
from deconbook.runner.sources import chapter_names, default_parameters
from deconbook.studies.builtin import BUILT_IN
from deconbook.studies.study import load_study, study_names


def catalogue() -> str:
    """List the methods, gene sets, references, studies and chapters, with their options and parameters."""
    sections = {
        "Methods": {
            name: f"{method.idea}." + (f" Options: {_settings(method.options)}" if method.options else "")
            for name, method in all_methods().items()
        },
        "Gene sets": GENE_SETS,
        "References": BUILT_IN,
        "Studies": {name: load_study(name).description for name in study_names()},
        "Chapters": {name: _settings(default_parameters(name)) for name in chapter_names()},
    }
    return "\n\n".join("\n".join([title, *map(_entry, entries.items())]) for title, entries in sections.items())


def _settings(defaults: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in defaults.items())


def _entry(entry: tuple[str, str]) -> str:
    return fill(entry[1], 110, initial_indent=f"  {entry[0]:<18}", subsequent_indent=" " * 20, break_on_hyphens=False)
