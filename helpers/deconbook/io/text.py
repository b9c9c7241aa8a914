"""A delimited text file or a spreadsheet as lines of fields, and numbers as people write them."""

import csv
import io
import re
import tarfile
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from compression import bz2, lzma, zstd
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple
from zipfile import ZipFile

import pandas as pd
from isal import igzip

from deconbook.core.errors import InputError, listing
from deconbook.io.limits import LIMITS, check_size, existing, reading

MISSING = frozenset({"", "na", "n/a", "nan", "null", "none", "<na>", "#n/a", "-"})
_OPENERS: dict[str, Callable[..., Any]] = {".gz": igzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
_SEPARATORS = "\t;, "
_HEAD = 60
_BLOCK_CHARACTERS = 4_000_000
# Empty rows, code fences, a spreadsheet's hint, and the descriptions in a GEO series matrix.
_BLANK = re.compile(r'[\s,;"]*|```\w*\s*|"?sep=.?"?\s*|![Ss](?:eries|ample)_.*\s*')
_OPEN_QUOTE = re.compile(r'(?:^|[\t;, ])"(?:[^"]|"")*$')
_INVISIBLE = " \t\r\n\xa0\u200b\ufeff"
_SPACERS = " '’\xa0\u202f\u2009"
NUMBER_LIKE = re.compile(rf"[(+\-−<>~$€£' ]*[.,]?\d[\d.,{_SPACERS}]*(?:[eE][+-]?\d+)?[ %)$€£*]*")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{2,3}})*[{other}{_SPACERS}]\d{{3}}(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_UNGROUP = {mark: str.maketrans("", "", other + _SPACERS) for mark, other in (".,", ",.")}
_ENOUGH = 30


class Sheet(NamedTuple):
    """An open table: its ``first`` lines that are not blank, their fields as ``head``, and the ``rest`` in blocks."""

    name: str
    separator: str
    first: list[str]
    head: list[list[str]]
    rest: Iterator[list[str]]
    notes: tuple[str, ...]

    def rows(self) -> list[list[str]]:
        """Read the fields of all lines that are not blank."""
        return self.head + split_fields(chain.from_iterable(self.rest), self.separator)


def _tidy(text: str) -> str:
    """Drop the differences that cannot be seen: outer spaces, no-break spaces, and how accents are encoded."""
    text = text.strip(_INVISIBLE)
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _tidied(texts: list[str]) -> list[str]:
    return list(map(str.strip if "".join(texts).isascii() else _tidy, texts))


def split_fields(lines: Iterable[str], separator: str) -> list[list[str]]:
    """Split the lines that are not blank into fields, without their quotes and surrounding spaces."""
    rows = csv.reader(_filled(iter(lines)), delimiter=separator, skipinitialspace=True)
    return [_tidied(row) for row in rows]


def _filled(lines: Iterator[str]) -> Iterator[str]:
    """Give the lines that are not blank. A line break within quotes becomes a space."""
    for line in lines:
        while line.count('"') % 2 and not line.startswith("#") and _OPEN_QUOTE.search(line):
            for more in islice(lines, _HEAD):
                line = f"{line.rstrip()} {more}"
                if '"' in more:
                    break
            else:
                raise csv.Error(f"a quote is never closed in the line '{line[:30]}'")
        if not _BLANK.fullmatch(line):
            yield line


def column_key(name: object) -> str:
    """Spell a column's name so that ``Cell type``, ``cell_type`` and ``cell.type`` are the same."""
    return re.sub(r"[\W_]", "", str(name).lower())


def as_text(names: Any) -> list[str]:
    """Give names as text: a missing one is empty, and the number 7.0 is ``7``."""
    return _tidied([name if isinstance(name, str) else _spelt(name) for name in names.tolist()])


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
    """Open a text table, which may be compressed or alone in an archive, or the fullest sheet of an xlsx file."""
    path = existing(path)
    with reading(path, "a table", csv.Error), ExitStack() as stack:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            text: IO[str] = stack.enter_context(TemporaryFile("w+", encoding="utf-8"))
            notes = _copy_spreadsheet(path, text)
        else:
            text = stack.enter_context(io.TextIOWrapper(_unpacked(path, stack), "utf-8-sig"))
            notes = ()
        try:
            lines = iter(partial(text.readline, LIMITS["characters in a line"] + 1), "")
            first = _within_limit(list(islice(_filled(lines), _HEAD)), path)
            if not first:
                raise InputError(f"{path.name} is empty.")
            rest = (_within_limit(block, path) for block in iter(partial(text.readlines, _BLOCK_CHARACTERS), []))
            separator = _separator(first)
            yield Sheet(path.name, separator, first, split_fields(first, separator), rest, notes)
        except UnicodeDecodeError:
            raise InputError(f"{path.name} is not UTF-8 text. Save the table as 'CSV UTF-8' or .xlsx.") from None


def _within_limit(lines: list[str], path: Path) -> list[str]:
    check_size(path.name, "characters in a line", max(map(len, lines), default=0))
    return lines


def _unpacked(path: Path, stack: ExitStack) -> Any:
    check_size(path.name, "bytes of text", path.stat().st_size)
    extract: Callable[[str], Any]
    if path.suffix.lower() == ".zip":
        zipped = stack.enter_context(ZipFile(path))
        names = [member.filename for member in zipped.infolist() if not member.is_dir()]
        extract = zipped.open
    elif plain_name(path).lower().endswith((".tar", ".tgz")):
        tarred = stack.enter_context(tarfile.open(path))  # noqa: SIM115
        names = [member.name for member in tarred if member.isfile()]
        extract = tarred.extractfile
    else:
        return _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    names = [name for name in names if not PurePosixPath(name).name.lower().startswith((".", "readme"))]
    if len(names) != 1 or names[0].endswith((".xlsx", ".h5ad", ".rds", *_OPENERS)):
        raise InputError(f"{path.name} holds {listing(names) or 'nothing'}, not one text table. Unpack it first.")
    with reading(path, "an archive", RuntimeError):
        return extract(names[0])


def _copy_spreadsheet(path: Path, text: IO[str]) -> tuple[str, ...]:
    from openpyxl import load_workbook

    check_size(path.name, "bytes of spreadsheet", path.stat().st_size)
    with (
        reading(path, "a spreadsheet", Exception),
        warnings.catch_warnings(action="ignore"),
        closing(load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            # Some programs record a wrong size, which would cut the table short.
            sheet.reset_dimensions()
        sheet = max(book.worksheets, key=_filled_cells)
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(sheet.iter_rows(values_only=True))
    text.seek(0)
    count = len(book.worksheets)
    return (f"Read the sheet '{sheet.title}', the fullest of {count} in {path.name}.",) if count > 1 else ()


def _filled_cells(sheet: Any) -> int:
    return sum(cell is not None for row in islice(sheet.iter_rows(values_only=True), _HEAD) for cell in row)


def _separator(lines: list[str]) -> str:
    """Choose the separator that gives the most lines one number of fields. R's header may be one short."""
    lines = [line for line in lines if not line.startswith("#")] or lines
    agreement: dict[str, int] = {}
    for separator in _SEPARATORS:
        # Titles and names hold spaces, so a space parts fields only where nothing else does.
        if (separator == " " and agreement) or not any(separator in line for line in lines):
            continue
        try:
            widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            continue
        width = max(widths, key=lambda width: (widths[width], width))
        is_list_of_labels = len(set(lines)) < len(lines) and (len(widths) > 1 or lines[0] in lines[1:])
        if width > 1 and not (separator == " " and is_list_of_labels and not any(map(_ends_in_number, lines))):
            agreement[separator] = widths[width] + (widths[width - 1] if width > 2 else 0)
    return max(agreement, key=agreement.__getitem__, default="\t")


def _ends_in_number(line: str) -> bool:
    return all(map(NUMBER_LIKE.fullmatch, line.split()[-2:]))


def parse_number(text: str, mark: str) -> float | None:
    """Read a number whose decimal mark is ``mark``, or give None if the text is not one."""
    if not text.isdigit():
        text = text.replace("−", "-").removeprefix("'")
        if _GROUPED[mark].fullmatch(text):
            text = text.translate(_UNGROUP[mark])
        elif "_" in text or (mark == "," and "." in text):
            return None
    try:
        return float(text.replace(mark, "."))
    except ValueError:
        return None


def decimal_mark(cells: Iterable[str], separator: str, name: str) -> str | None:
    """Tell a table's decimal mark from its numbers, or give None if they have no mark.

    ``1,234`` alone could be either. Many such numbers beside plain ones below 1,000 are grouped digits.
    """
    undecided = []
    plain = set()
    for cell in cells:
        if cell.isdigit():
            plain.add(len(cell.lstrip("0")))
        elif _EITHER.fullmatch(cell):
            undecided.append(cell)
        elif len(marks := [mark for mark in ".," if parse_number(cell, mark) is not None]) == 1:
            return marks[0]
    if not undecided:
        return None
    mark = undecided[0][-4]
    if all(cell[-4] == mark for cell in undecided):
        if max(plain, default=0) > 3:
            return mark
        if len(undecided) >= _ENOUGH:
            return ".,".replace(mark, "") if max(plain, default=0) else mark
        if (mark == ",") == (separator == ";"):
            return mark
    raise InputError(
        f"In {name}, '{undecided[0]}' could be a decimal or a number of thousands. Save it without thousands "
        "separators, and with a point as the decimal mark."
    )
