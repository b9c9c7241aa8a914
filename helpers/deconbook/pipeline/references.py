"""Read the references that a command names, and shape them by ``--where``, ``--merge`` and ``--drop``."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import pandas as pd

from deconbook.core.errors import InputError, unknown
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.studies.builtin import BUILT_IN, read_reference
from deconbook.studies.labels import common_labels, pool
from deconbook.studies.public.references import LABELS


def read_references(arguments: Namespace) -> dict[str, Reference]:
    """Give each reference by the name that the user gave, the leading one first.

    The options on reading describe the first reference that is a file, and a further atlas takes those that name
    columns if it has them. A merge or a drop applies wherever its types are found.
    """
    sources = list(dict.fromkeys(arguments.reference))
    columns = {"cell_type": arguments.cell_type, "donor": arguments.donor, "where": _where(arguments.where)}
    reading = columns | {"labels": arguments.labels, "layer": arguments.layer, "units": arguments.reference_units}
    settings = [_sides(setting, "--merge", "NEW=OLD,OLD") for setting in arguments.merge]
    if not sources:
        if any(reading.values()) or settings or arguments.drop:
            raise InputError("There are options that describe a reference, and no --reference.")
        return {}
    described = next((source for source in sources if source not in BUILT_IN), sources[0])
    references = {
        source: read_reference(source, **reading) if source == described else _read_further(source, columns)
        for source in sources
    }
    merges: dict[str, list[str]] = {}
    for new, members in settings:
        merges.setdefault(new, []).extend(_listed_types(members, _cell_types(references)))
    references = {source: _merged(reference, merges) for source, reference in references.items()}
    dropped = [name for names in arguments.drop for name in _listed_types(names, _cell_types(references))]
    return {source: _without(reference, dropped) for source, reference in references.items()}


def on_types_of(leading: Estimate, other: Estimate) -> pd.DataFrame:
    """Pool another reference's finer types into the leading one's, such as Excit and Inhib into Neuron."""
    names = common_labels([leading.values.columns, other.values.columns], LABELS)
    return pool(other.values, {old: new for old, new in names.items() if new in leading.values})


def _read_further(source: str, columns: dict[str, Any]) -> Reference:
    if source in BUILT_IN or not any(columns.values()):
        return read_reference(source)
    try:
        return read_reference(source, **columns)
    except InputError as error:
        reference = read_reference(source)
        note = f"{reference.name} was read without --cell-type, --donor and --where. {error}"
        return replace(reference, notes=(*reference.notes, note))


def _where(settings: list[str]) -> dict[str, list[str]] | None:
    wanted: dict[str, list[str]] = {}
    for setting in settings:
        column, value = _sides(setting, "--where", "COLUMN=VALUE")
        wanted.setdefault(column, []).append(value)
    return wanted or None


def _sides(setting: str, option: str, form: str) -> tuple[str, str]:
    left, _, right = (part.strip() for part in setting.partition("="))
    if not left or not right:
        raise InputError(f"{option} has the form {form}, and '{setting}' does not.")
    return left, right


def _listed_types(text: str, known: list[str]) -> list[str]:
    """Split a list at its commas, but not at one inside a type's name, as in "CD4-positive, alpha-beta T cell"."""
    parts = text.split(",")
    for count in range(len(parts), 0, -1):
        name = ",".join(parts[:count]).strip()
        if name in known:
            rest = ",".join(parts[count:])
            return [name, *_listed_types(rest, known)] if rest.strip() else [name]
    raise unknown("cell type", parts[0].strip(), known)


def _cell_types(references: dict[str, Reference]) -> list[str]:
    return list(dict.fromkeys(name for reference in references.values() for name in reference.cell_types))


def _merged(reference: Reference, merges: dict[str, list[str]]) -> Reference:
    found = {new: [old for old in members if old in reference.cell_types] for new, members in merges.items()}
    found = {new: members for new, members in found.items() if members}
    return reference.merge(found) if found else reference


def _without(reference: Reference, dropped: list[str]) -> Reference:
    found = [name for name in dropped if name in reference.cell_types]
    return reference.drop(found) if found else reference
