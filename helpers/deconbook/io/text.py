"""A delimited text file or a spreadsheet as lines of fields."""

import bz2
import csv
import gzip
import io
import lzma
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from deconbook.core.errors import InputError
from deconbook.io.limits import LIMITS, check_size, existing, reading

MISSING = frozenset({"", "na", "n/a", "nan", "null", "none", "<na>", "#n/a", "-"})
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = "\t;, "
_HEAD = 60
# Empty rows, code fences, and the descriptions in a GEO series matrix.
_BLANK = re.compile(r'[\s,;"]*|```\w*\s*|![Ss](?:eries|ample)_.*\s*')
_INVISIBLE = " \t\r\n\xa0\u200b\ufeff"


@dataclass(frozen=True)
class Sheet:
    """An open table.

    Attributes
    ----------
    name, separator
        The file's name, and what parts its fields.
    head
        The fields of its first lines that are not blank.
    lines
        All lines that are not blank, from the first.
    notes
        Sentences on what was chosen.
    """

    name: str
    separator: str
    head: list[list[str]]
    lines: Iterator[str]
    notes: tuple[str, ...]


def _tidy(text: str) -> str:
    """Drop the differences that cannot be seen: outer spaces, no-break spaces, and how accents are encoded."""
    text = text.strip(_INVISIBLE)
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def split_fields(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Split lines into fields, without their quotes and surrounding spaces."""
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [_tidy(field) for field in row]


def column_key(name: object) -> str:
    """Spell a column's name so that ``Cell type``, ``cell_type`` and ``cell.type`` are the same."""
    return re.sub(r"[\W_]", "", str(name).lower())


def as_text(names: Any) -> list[str]:
    """Give names as text: a missing one is empty, and the number 7.0 is ``7``."""
    return [_tidy(name) if isinstance(name, str) else _spelt(name) for name in names.tolist()]


def _spelt(name: Any) -> str:
    if isinstance(name, bytes):
        return name.decode()
    if pd.isna(name):
        return ""
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def check_spelling(labels: Iterable[str], where: str) -> None:
    """Refuse labels that differ only in letter case or a final stop: typed by hand, they would split a group."""
    seen: dict[str, str] = {}
    for label in labels:
        first = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if first != label:
            raise InputError(f"{where} has both '{first}' and '{label}'. Spell them alike, or tell them further apart.")


def filled_width(row: list[str]) -> int:
    """Count a row's fields up to the last one that is not empty."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


def plain_name(path: Path) -> str:
    """Give a file's name without the suffix of its compression."""
    return path.stem if path.suffix.lower() in _OPENERS else path.name


@contextmanager
def open_sheet(path: str | Path) -> Iterator[Sheet]:
    """Open a text table, compressed or not, or the fullest sheet of an xlsx file."""
    path = existing(path)
    notes: list[str] = []
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".zip", ".parquet", ".loom", ".h5seurat", ".qs"):
        raise InputError(f"{path.name}: {path.suffix} files are not read. Save the table as .csv, .tsv or .xlsx.")
    source = _spreadsheet_lines(path, notes) if path.suffix.lower() in (".xlsx", ".xlsm") else _text_lines(path)
    with closing(source), reading(path, "a table", csv.Error):
        lines = (line for line in source if not _BLANK.fullmatch(line))
        first = list(islice(lines, _HEAD))
        if first and re.fullmatch(r'"?sep=.?"?\s*', first[0]):
            del first[0]
        if not first:
            raise InputError(f"{path.name} is empty.")
        separator = _separator(first)
        yield Sheet(path.name, separator, list(split_fields(first, separator)), chain(first, lines), tuple(notes))


def _text_lines(path: Path) -> Any:
    check_size(path.name, "bytes of text", path.stat().st_size)
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as text:
            for line in iter(partial(text.readline, LIMITS["characters in a line"] + 1), ""):
                check_size(path.name, "characters in a line", len(line))
                yield line
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8' or .xlsx.") from None


def _spreadsheet_lines(path: Path, notes: list[str]) -> Any:
    from openpyxl import load_workbook

    check_size(path.name, "bytes of spreadsheet", path.stat().st_size)
    with reading(path, "a spreadsheet", KeyError, ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        book = load_workbook(path, read_only=True, data_only=True)
    with closing(book):
        for sheet in book.worksheets:
            # Some programs record a wrong size, which would cut the table short.
            sheet.reset_dimensions()
        sheet = max(book.worksheets, key=_filled_cells)
        if len(book.worksheets) > 1:
            notes.append(f"Read the sheet '{sheet.title}', the fullest of {len(book.worksheets)} in {path.name}.")
        for row in sheet.iter_rows(values_only=True):
            line = io.StringIO()
            csv.writer(line, delimiter="\t").writerow(
                cell.replace("\n", " ") if isinstance(cell, str) else cell for cell in row
            )
            yield line.getvalue()


def _filled_cells(sheet: Any) -> int:
    return sum(cell is not None for row in islice(sheet.iter_rows(values_only=True), _HEAD) for cell in row)


def _separator(lines: list[str]) -> str:
    """Choose the separator that gives the most lines one number of fields. R's header may be one short."""
    lines = [line for line in lines if not line.startswith("#")] or lines
    agreement = {}
    for separator in _SEPARATORS:
        if not any(separator in line for line in lines):
            continue
        try:
            widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            continue
        width = max(widths, key=lambda width: (widths[width], width))
        if width > 1:
            agreement[separator] = widths[width] + (widths[width - 1] if width > 2 else 0)
    # Titles and names hold spaces, so a space parts fields only where nothing else does.
    others = {separator: count for separator, count in agreement.items() if separator != " "}
    return max(others or agreement or {"\t": 0}, key=lambda separator: agreement.get(separator, 0))
