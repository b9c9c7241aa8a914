"""Cite the works of ``book/references.bib`` in plain Markdown, as links."""

from urllib.parse import quote

from deconbook.core.errors import unknown
from deconbook.core.works import Work, works


def _target(work: Work) -> str:
    return f"({quote(work.address, safe=':/?=&#%')})"


def cite(keys: str, form: str) -> str:
    """Link each of these comma-separated works, under a text such as ``{authors} ({year})``."""
    links = []
    for key in map(str.strip, keys.split(",")):
        if key not in works():
            raise unknown("citation", key, works())
        work = works()[key]
        links.append(f"[{form.format(authors=work.authors, year=work.year)}]{_target(work)}")
    return "; ".join(links)


def reference_list(prose: str) -> str:
    """List the works that this prose links to."""
    cited = (work for work in works().values() if _target(work) in prose)
    items = (f"- {work.authors} ({work.year}). [{work.title}]{_target(work)}. {work.venue}" for work in cited)
    return "\n".join(sorted(item.rstrip() for item in items))
