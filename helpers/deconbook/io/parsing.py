"""Parse a text table of expression: find its header and its columns of numbers, and read them block by block."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from itertools import chain, compress, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError, listing
from deconbook.io.columns import ENTREZ_NAMES, is_id_name, position_columns
from deconbook.io.genes import id_type
from deconbook.io.limits import check_size
from deconbook.io.text import (
    MISSING,
    NUMBER_LIKE,
    Sheet,
    column_key,
    decimal_mark,
    filled_width,
    open_sheet,
    parse_number,
    split_fields,
)

UNNAMED = "(no name)"
_STAR_COLUMNS = ["gene", "unstranded", "stranded_first", "stranded_second"]
_ROWS_JUDGED = 12
_CELLS_JUDGED = 50_000


class Table(NamedTuple):
    """A table as it was written: its numbers, the names of their columns, and its columns of text.

    Text among numbers is NaN. ``unreadable`` has the first such row and cell of each column, which is a fault only if
    the column turns out to be expression.
    """

    values: Any
    columns: list[str]
    text: pd.DataFrame
    unreadable: dict[str, tuple[str, str]]
    notes: tuple[str, ...] = ()


def parse_table(path: Path, *, keep_sparse: bool = False) -> Table:
    """Read a text or xlsx table. A missing number is NaN. With ``keep_sparse``, only one block at a time is dense."""
    # A bytearray grows in place, so the numbers are never in memory twice.
    dense = bytearray()
    sparse_blocks = []
    texts = []
    held = 0
    with open_sheet(path) as sheet:
        names, numeric, skip = _layout(sheet)
        parser = _Parser(sheet, names, numeric, sheet.head[:skip])
        for lines in chain([sheet.first[skip:] + next(sheet.rest, [])], sheet.rest):
            values, text = parser.quickly(lines) or parser.carefully(lines)
            if keep_sparse:
                sparse_blocks.append(sparse.csr_array(values))
            else:
                dense += values.ravel().data
            texts.append(text)
            held += sparse_blocks[-1].nnz if keep_sparse else values.size
            check_size(sheet.name, "values held in memory", held)
    if not any(map(len, texts)):
        raise InputError(f"{sheet.name} has a header and no rows.")
    matrix = sparse.vstack(sparse_blocks, "csr") if keep_sparse else np.frombuffer(dense).reshape(-1, sum(numeric))
    text = pd.DataFrame(np.concatenate(texts), columns=list(compress(names, parser.textual)), dtype=object)
    return Table(matrix, list(compress(names, numeric)), text, parser.unreadable, sheet.notes)


def _is_number(cell: str) -> bool:
    return cell.isdigit() or bool(NUMBER_LIKE.fullmatch(cell)) or cell.lower().lstrip("+-") == "inf"


def _is_numeric(cells: tuple[str, ...]) -> bool | None:
    """Say whether most of a column's cells are numbers, or give None if all are missing."""
    if "".join(cells).isdigit():
        return True
    known = [_is_number(cell) for cell in cells if cell.lower() not in MISSING]
    return 2 * sum(known) >= len(known) if known else None


def _layout(sheet: Sheet) -> tuple[list[str], list[bool], int]:
    """Give each column's name, whether it holds numbers, and how many lines are above the first row of numbers."""
    rows = [row for row in sheet.head if not row[0].startswith("#")]
    rows = rows[len(rows) // 2 :]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    rows = [row for row in rows if len(row) == width][-_ROWS_JUDGED:]
    margin = next((position for position, cells in enumerate(zip(*rows, strict=True)) if any(cells)), 0)
    head = [row[margin:] or [""] for row in sheet.head]
    rows = [row[margin:] for row in rows]
    kinds = [_is_numeric(cells) for cells in zip(*rows, strict=True)]
    numbers = [position for position, kind in enumerate(kinds) if kind and position]
    if head[-1][0] == "ID_REF":
        raise InputError(
            f"{sheet.name} is a GEO series matrix with no values, as is usual for RNA-seq. "
            "The counts are among the supplementary files of the series on GEO."
        )
    if not numbers:
        raise InputError(f"{sheet.name} has no column of numbers beside its ids. It has {listing(head[-1], 4)}.")
    header, skip, described = _gct_header(head) or (*_header(head, numbers, rows), 0)
    used = min(max(map(filled_width, head[skip:]), default=width), width - margin)
    names = _names(sheet, header, width - margin, used, kinds)
    positions = position_columns(names)
    numeric = [
        bool(position > described and name not in positions and (kind or (kind is None and _is_sample(name))))
        for position, (name, kind) in enumerate(zip(names, kinds, strict=True))
    ]
    if not any(numeric):
        raise InputError(f"{sheet.name} has no samples: its only numbers describe the genes.")
    return [""] * margin + names, [False] * margin + numeric, skip


def _is_sample(name: str) -> bool:
    return bool(name) and not is_id_name(name) and column_key(name) != "description"


def _gct_header(head: list[list[str]]) -> tuple[list[str], int, int] | None:
    """Give a GCT file's header, its first row of numbers, and how many columns describe the genes."""
    if head[0][0] not in ("#1.2", "#1.3") or len(head) < 4:
        return None
    sizes = [int(size) for size in head[1][2:4] if size.isdigit()]
    columns, rows = sizes if len(sizes) == 2 else (1, 0)
    return head[2], 3 + rows, columns


def _header(head: list[list[str]], numbers: list[int], rows: list[list[str]]) -> tuple[list[str] | None, int]:
    """Give the header, if there is one, and the position of the first row of numbers."""

    shapes = {re.sub(r"\d", "0", row[0]) for row in rows}

    def is_data(row: list[str]) -> bool:
        """Tell a gene's row from a header, whose sample names may also be numbers."""
        if not row[0] or row[0].startswith("#") or is_id_name(row[0]) or len(row) <= numbers[-1]:
            return False
        cells = [row[position] for position in numbers]
        is_numbered_gene = "0" in (shape := re.sub(r"\d", "0", row[0])) and shape[0].isalpha() and shape in shapes
        numeric = sum(_is_number(cell) or cell.lower() in MISSING for cell in cells)
        return any(cells) and (is_numbered_gene or 2 * numeric > len(cells))

    wide = [i for i, row in enumerate(head) if sum(map(bool, row)) >= 0.7 * len(numbers) and len(row) >= numbers[-1]]
    first = next((i for i in wide if is_data(head[i])), len(head))
    above = [i for i in wide if i < first]
    # Several lines may qualify: titles, or a row of groups. The header names the ids, or else has the most names.
    named = [i for i in above if is_id_name(head[i][0])]
    plain = [i for i in above if not head[i][0].startswith("#")]
    commented = [i for i in above if filled_width(head[i]) == filled_width(rows[-1])]
    if candidates := named[-1:] or plain or commented:
        start = max(candidates, key=lambda i: (len({*head[i][1:], ""}), not head[i][0], len(head[i]) < len(rows[0]), i))
        return head[start], start + 1
    if first == len(head):
        return head[0], 1
    gene = head[first][0]
    is_gene = re.sub(r"\d", "0", gene) in shapes or gene == "N_unmapped"
    return (None, first) if is_gene or len(numbers) == 1 or id_type(pd.Index([gene])) else (head[first], first + 1)


def _names(sheet: Sheet, header: list[str] | None, width: int, used: int, kinds: list[bool | None]) -> list[str]:
    if header is None:
        if used == 4 and any(row[0] == "N_unmapped" for row in sheet.head):
            header = _STAR_COLUMNS
        elif sum(map(bool, kinds[1:])) == 1:
            header = ["gene", *(UNNAMED if kind else "gene name" for kind in kinds[1:used])]
        else:
            raise InputError(f"{sheet.name} has no header: its first row, '{sheet.head[0][0]}', already holds numbers.")
    names = header[: max(1, filled_width(header))]
    names[0] = names[0].lstrip("# ") if is_id_name(names[0]) else names[0]
    if len(names) == used - 1 and names[0]:
        shifted_id = is_id_name(names[0]) and kinds[1] and column_key(names[0]) not in ENTREZ_NAMES
        if not shifted_id and (len(header) == len(names) or not is_id_name(names[0])):
            names = ["", *names]
    if len(names) > width or (len(names) < used and len(header) < used):
        raise InputError(f"In {sheet.name}, the header has {len(names):,} fields, and the rows have {used:,}.")
    return names + [""] * (width - len(names))


class _Parser:
    """Reads plain numbers at C speed, and falls back to one cell at a time for the rest."""

    def __init__(self, sheet: Sheet, names: list[str], numeric: list[bool], headers: list[list[str]]) -> None:
        self.sheet = sheet
        self.names = names
        self.numeric = numeric
        self.textual = [not kind for kind in numeric]
        self.headers = headers
        self.whole = True
        self.mark: str | None = None
        self.unreadable: dict[str, tuple[str, str]] = {}

    def quickly(self, lines: list[str]) -> tuple[np.ndarray, np.ndarray] | None:
        if self.whole and (parsed := self._load(lines, np.int64)):
            return parsed
        self.whole = False
        if self.mark is None:
            spread = lines[:: 1 + len(lines) * len(self.names) // _CELLS_JUDGED]
            whole_rows = (line for line in spread if not line.count('"') % 2)
            self._find_mark(row for line in whole_rows for row in split_fields([line], self.sheet.separator))
        return self._load(lines, np.float64) if self.mark == "." else None

    def _find_mark(self, rows: Iterable[list[str]]) -> None:
        cells = (cell for row in rows for cell in compress(row, self.numeric))
        self.mark = self.mark or decimal_mark(cells, self.sheet.separator, self.sheet.name)

    def _load(self, lines: list[str], kind: type) -> tuple[np.ndarray, np.ndarray] | None:
        runs = enumerate(groupby(self.numeric))
        fields = [(str(i), kind if numeric else object, (len(list(run)),)) for i, (numeric, run) in runs]
        try:
            # NumPy only warns of a block with no rows.
            with warnings.catch_warnings(action="error"):
                table = np.loadtxt(lines, fields, None, self.sheet.separator, ndmin=1, quotechar='"')
        except ValueError, Warning:
            return None
        numbers = np.hstack([table[name] for name, of, _ in fields if of is kind], dtype=float)
        text = np.hstack([table[name] for name, of, _ in fields if of is object])
        # A header that comes again may be all numbers too.
        repeats_header = any(row[0] and row[0] in text[:, 0] for row in self.headers[-1:])
        return None if repeats_header else (numbers, text)

    def carefully(self, lines: list[str]) -> tuple[np.ndarray, np.ndarray]:
        rows = split_fields(lines, self.sheet.separator)
        self._find_mark(rows)
        last = max((position for position, row in enumerate(rows) if any(row[1:])), default=-1)
        numbers = []
        text = []
        for position, row in enumerate(rows):
            remark = not any(row[1:]) and (position > last and " " in row[0] or row[0].startswith("#"))
            if remark or not any(row) or row in self.headers:
                continue
            if filled_width(row) > len(self.names) or any(self.numeric[len(row) :]):
                sizes = f"has {len(row):,} fields, and the header {len(self.names):,}"
                raise InputError(f"In {self.sheet.name}, the row '{row[0][:40]}' {sizes}. Is the file cut short?")
            cells = compress(zip(row, self.names, strict=False), self.numeric)
            numbers.append(np.array([self._number(cell, row[0], column) for cell, column in cells]))
            text.append(list(compress(row + [""] * len(self.names), self.textual)))
        return np.reshape(numbers, (-1, sum(self.numeric))), np.array(text, object).reshape(-1, sum(self.textual))

    def _number(self, cell: str, row: str, column: str) -> float:
        value = parse_number(cell, self.mark or ".")
        if value is None and cell.lower() not in MISSING:
            self.unreadable.setdefault(column, (row, cell))
        return np.nan if value is None else value
