"""Gene ids: what kind they are, and what the bundled human gene table knows about them."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import pandas as pd

from deconbook.core.paths import DATA

_ENSEMBL = re.compile(r"(ENS[A-Z]{0,4}G\d{11})(?:\.\d+(?:_\d+)?(?![A-Z\d]))?(?:[_.-]PAR[_.-]Y)?")
_TRANSCRIPT = re.compile(r"ENS[A-Z]{0,4}T\d{11}|[NX][MR]_\d+")
TRANSCRIPTS = "transcript ids"
_MANGLED_BY_R = re.compile(r"[^A-Z0-9.]")
_MONTH = "(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
_DATE = re.compile(
    rf"X?\d\d?[-. /]+{_MONTH}(?:[-. /]+\d+)?|{_MONTH}[-/ ]\d\d|\d+([-/.])\d\d?\1\d+(?:[ T][\d:]+)?|[34]\d{{4}}", re.I
)
_SAMPLED = 500
_REMEMBERED = 1 << 18


class GeneId(NamedTuple):
    """The parts of an id. A part that it lacks is empty."""

    ensembl: str
    symbol: str


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(DATA / "genes" / f"{name}.tsv.gz", sep="\t", dtype=object, na_filter=False)


@cache
def _table() -> pd.DataFrame:
    return _read("genes")


@lru_cache(_REMEMBERED)
def symbol_key(symbol: str) -> str:
    """Spell a symbol so that letter case and R's changes (``HLA.DRA``, ``X7SK``) do not matter."""
    key = symbol.upper()
    if not key.isalnum():
        key = _MANGLED_BY_R.sub(".", key)
    return "X" + key if key[:1].isdigit() else key


@cache
def _rows_by(column: str) -> dict[str, int]:
    ids = _table()[column].tolist()
    if column == "symbol":
        ids = [symbol_key(symbol) for symbol in ids]
    rows = dict(zip(reversed(ids), reversed(range(len(ids))), strict=True))
    rows.pop("", None)
    return rows


@cache
def _symbols() -> list[str]:
    return _table()["symbol"].tolist()


@cache
def _current_symbols() -> dict[str, str]:
    aliases = _read("aliases")
    return dict(zip([symbol_key(alias) for alias in aliases["alias"]], aliases["symbol"].tolist(), strict=True))


def _sample(genes: pd.Index) -> list[str]:
    return [str(gene) for gene in genes[:: 1 + len(genes) // _SAMPLED]]


def are_row_numbers(ids: pd.Index) -> bool:
    """Say whether these ids run from 0 or 1 to the number of rows."""
    return len(ids) > 0 and str(ids[0]) in ("0", "1") and str(ids[-1]) == str(int(ids[0]) + len(ids) - 1)


def _are_entrez(genes: pd.Index) -> bool:
    # Row numbers are numbers too, but most of them are not Entrez ids.
    sample = _sample(genes)
    if not sample or sum(gene.isdigit() for gene in sample) < 0.8 * len(sample):
        return False
    return not are_row_numbers(genes) and sum(gene in _rows_by("entrez") for gene in sample) >= 0.8 * len(sample)


@lru_cache(_REMEMBERED)
def _split(gene: str) -> GeneId:
    gene = gene.strip().upper()
    found = _ENSEMBL.search(gene)
    if found is None:
        return GeneId("", symbol_key(gene.partition("|")[0]))
    rest = gene[: found.start()] + gene[found.end() :]
    return GeneId(found[1], symbol_key(rest.removeprefix("GENE:").strip("_|-.:,;() ")))


def split_ids(genes: pd.Index) -> list[GeneId]:
    """Split each id into an Ensembl id without its version, and a `symbol_key`. Entrez ids give their symbol."""
    names = [str(gene) for gene in genes.tolist()]
    if _are_entrez(genes):
        rows = _rows_by("entrez")
        names = [_symbols()[rows[name]] if name in rows else name for name in names]
    return [_split(name) for name in names]


def table_symbol(gene: GeneId) -> str:
    """Give the key of the symbol that the table has for an Ensembl id, or else the id's own symbol."""
    row = _rows_by("ensembl").get(gene.ensembl) if gene.ensembl else None
    return gene.symbol if row is None else symbol_key(_symbols()[row])


def is_current(gene: GeneId) -> bool:
    """Say whether the table has this symbol as a gene's current one."""
    return gene.symbol in _rows_by("symbol")


def current_symbol(gene: GeneId) -> str:
    """Give `table_symbol`, with a former symbol such as ``SEPT4`` brought up to date."""
    symbol = table_symbol(gene)
    return symbol_key(_current_symbols().get(symbol, symbol))


def annotate(genes: Iterable[str]) -> pd.DataFrame:
    """Look up genes, given as Ensembl ids, symbols or Entrez ids, in the bundled human gene table.

    Returns
    -------
    One row per gene, indexed by the ids as given: ``ensembl``, ``symbol``, ``biotype`` (NCBI's gene type, such as
    ``protein-coding``, ``ncRNA`` or ``pseudo``), ``chromosome`` (``1`` to ``22``, ``X``, ``Y``, ``MT``) and
    ``span`` (bases, introns included). They are missing where the table does not know them.
    """
    index = genes if isinstance(genes, pd.Index) else pd.Index(list(genes))
    return _annotations(tuple(index.tolist())).set_axis(index).copy()


@lru_cache(64)
def _annotations(genes: tuple[str, ...]) -> pd.DataFrame:
    by_ensembl = _rows_by("ensembl")
    by_symbol = _rows_by("symbol")
    rows = [
        by_ensembl[gene.ensembl]
        if gene.ensembl in by_ensembl
        else by_symbol.get(gene.symbol if is_current(gene) else current_symbol(gene), -1)
        for gene in split_ids(pd.Index(genes))
    ]
    found = _table()[["ensembl", "symbol", "biotype", "chromosome", "span"]].reindex(rows)
    return found.where(found != "").astype({"span": float})


def id_type(genes: pd.Index) -> str | None:
    """Name the kind of id that most of these are, or give None if they are not known as genes."""
    sample = [_split(gene) for gene in _sample(genes)]
    ensembl = [gene for gene in sample if gene.ensembl]
    if 2 * len(ensembl) > len(sample):
        paired = 2 * sum(bool(gene.symbol) for gene in ensembl) > len(ensembl)
        return "Ensembl ids joined to symbols" if paired else "Ensembl ids"
    if 2 * sum(bool(_TRANSCRIPT.match(gene)) for gene in _sample(genes)) > len(sample):
        return TRANSCRIPTS
    if _are_entrez(genes):
        return "Entrez ids"
    # Names made of one stem and a serial number (S1, S2…, or C1, C2…) are not symbols, though some genes have them.
    stems = {gene.symbol.rstrip("0123456789") for gene in sample}
    if len(stems) < min(4, len(sample)):
        return None
    return "symbols" if 3 * sum(map(is_current, sample)) > len(sample) else None


def species(genes: pd.Index) -> str | None:
    """Name the species that the form of these ids shows, if it does."""
    sample = _sample(genes)
    prefixes = Counter(_split(gene).ensembl[:-12] for gene in sample)
    if prefix := max(prefixes, key=prefixes.__getitem__, default=""):
        return {"ENS": "human", "ENSMUS": "mouse", "ENSRNO": "rat"}.get(prefix, f"not human ({prefix}G ids)")
    if id_type(genes) != "symbols":
        return None
    return "mouse or rat" if 2 * sum(gene == gene.capitalize() for gene in sample) > len(sample) else "human"


def spreadsheet_dates(genes: pd.Index) -> list[str]:
    """Find the ids that are dates, as a spreadsheet makes of the symbols ``MARCH1`` and ``SEPT2``."""
    dates = [gene for gene in genes.tolist() if _DATE.fullmatch(gene)]
    return [] if dates and 2 * sum(gene.isdigit() for gene in _sample(genes)) > len(_sample(genes)) else dates
