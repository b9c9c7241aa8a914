"""The works of ``book/references.bib``, as plain text."""

from dataclasses import dataclass
from functools import cache

from pybtex.database import Entry
from pybtex.database.input.bibtex import Parser
from pybtex.richtext import Text

from deconbook.core.paths import PROJECT


@dataclass(frozen=True)
class Work:
    """One work. ``authors`` is as a citation gives them, and ``venue`` has the journal, volume and pages."""

    authors: str
    year: str
    title: str
    venue: str
    address: str


@cache
def works() -> dict[str, Work]:
    """Give every work by its key."""
    entries = Parser(encoding="utf-8").parse_file(PROJECT / "book" / "references.bib").entries
    return {key: _work(entry) for key, entry in entries.items()}


def _work(entry: Entry) -> Work:
    fields = entry.fields
    names = [_text(" ".join(person.prelast_names + person.last_names)) for person in entry.persons["author"][:3]]
    authors = " and ".join(names) if len(names) < 3 and "others" not in names else f"{names[0]} et al."
    place = ":".join(fields[name] for name in ("volume", "pages") if name in fields)
    venue = _text(f"{fields.get('journal', '')} {place}".strip()).replace("--", "–")
    address = f"https://doi.org/{fields['doi']}" if "doi" in fields else fields["url"]
    return Work(authors, fields["year"], _text(fields["title"]), venue, address)


def _text(latex: str) -> str:
    return str(Text.from_latex(latex))
