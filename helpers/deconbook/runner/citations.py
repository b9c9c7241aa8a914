"""Cite the works of ``book/references.bib`` in plain Markdown, as links."""

from functools import cache

from pybtex.database import Entry, parse_file
from pybtex.richtext import Text

from deconbook.core.errors import unknown
from deconbook.core.paths import PROJECT


@cache
def _library() -> dict[str, Entry]:
    return dict(parse_file(PROJECT / "book" / "references.bib").entries)


def _text(latex: str) -> str:
    return str(Text.from_latex(latex))


def _address(entry: Entry) -> str:
    address = f"https://doi.org/{entry.fields['doi']}" if "doi" in entry.fields else entry.fields["url"]
    return address.replace("(", "%28").replace(")", "%29")


def _authors(entry: Entry) -> str:
    names = [_text(" ".join(person.prelast_names + person.last_names)) for person in entry.persons["author"]]
    return " and ".join(names) if len(names) < 3 and "others" not in names else f"{names[0]} et al."


def cite(keys: str, form: str) -> str:
    """Link each of these comma-separated works, under a text such as ``{authors} ({year})``."""
    links = []
    for key in map(str.strip, keys.split(",")):
        if key not in _library():
            raise unknown("citation", key, _library())
        entry = _library()[key]
        links.append(f"[{form.format(authors=_authors(entry), year=entry.fields['year'])}]({_address(entry)})")
    return "; ".join(links)


def reference_list(prose: str) -> str:
    """List the works that this prose links to."""
    items = []
    for entry in _library().values():
        if f"({_address(entry)})" in prose:
            title = _text(entry.fields["title"])
            journal = f" *{_text(entry.fields['journal'])}*." if "journal" in entry.fields else ""
            items.append(f"- {_authors(entry)} ({entry.fields['year']}). [{title}]({_address(entry)}).{journal}")
    return "\n".join(sorted(items))
