"""References by name, or from the user's own files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from deconbook.core.errors import InputError, listing, unknown
from deconbook.core.reference import Reference
from deconbook.io import reference as files
from deconbook.studies.public.files import with_lengths
from deconbook.studies.public.references import reference_entries, reference_facts

BUILT_IN = {name: facts["description"] for name, facts in reference_facts().items()}


def read_reference(source: Any, **options: Any) -> Reference:
    """Read a reference from a file or a table, or a built-in one, which is downloaded on first use.

    Parameters
    ----------
    source
        A name from `BUILT_IN`, or whatever `deconbook.io.reference.read_reference` takes.
        Write ``./zhang`` for a file that has a built-in name.
    **options
        For that function, such as ``cell_type``, ``donor``, ``labels``, ``layer`` and ``units``.
    """
    if not isinstance(source, str) or (source not in BUILT_IN and _is_path(source)):
        return files.read_reference(source, **options)
    if source not in BUILT_IN:
        raise InputError(f"There is no file '{source}'. {unknown('built-in reference', source, BUILT_IN)}")
    if given := [option for option, value in options.items() if value is not None]:
        raise InputError(f"The built-in reference '{source}' is read one way only, so {listing(given)} cannot be set.")
    reference = with_lengths(reference_entries()[source].data.value)
    return replace(reference, notes=(*reference.notes, f"The built-in reference '{source}': {BUILT_IN[source]}."))


def _is_path(source: str) -> bool:
    path = Path(source)
    return path.exists() or bool(path.suffix) or path.name != source
