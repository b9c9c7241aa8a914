"""The body of a text table of expression, parsed block by block."""

import warnings
from collections.abc import Iterator
from itertools import compress, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError
from deconbook.io.layout import Layout, find_layout
from deconbook.io.limits import check_size
from deconbook.io.numbers import decimal_mark, parse_number
from deconbook.io.text import MISSING, Sheet, filled_width, open_sheet, split_fields

_BLOCK_VALUES = 2_000_000
_CELLS_JUDGED = 50_000


class TextMatrix(NamedTuple):
    """A table as it was written: its numbers, the names of their columns, and its columns of text."""

    values: Any
    columns: list[str]
    text: pd.DataFrame
    notes: tuple[str, ...]


def read_text_matrix(path: Path, *, keep_sparse: bool = False) -> TextMatrix:
    """Read a text or xlsx table of numbers. With ``keep_sparse``, only one block at a time is dense."""
    # A bytearray grows in place, so the numbers are never in memory twice.
    dense, parts, texts, held = bytearray(), [], [], 0
    with open_sheet(path) as sheet:
        layout = find_layout(sheet)
        for values, text in _Parser(sheet, layout).blocks():
            if keep_sparse:
                parts.append(sparse.csr_array(values))
            else:
                dense += values.data
            texts.append(text)
            held += parts[-1].nnz if keep_sparse else values.size
            check_size(sheet.name, "values held in memory", held)
    if not texts:
        raise InputError(f"{sheet.name} has a header and no rows.")
    columns = list(compress(layout.names, layout.numeric))
    text_names = [name for name, numeric in zip(layout.names, layout.numeric, strict=True) if not numeric]
    matrix = sparse.vstack(parts, format="csr") if keep_sparse else np.frombuffer(dense).reshape(-1, len(columns))
    return TextMatrix(matrix, columns, pd.DataFrame(np.concatenate(texts), columns=text_names), sheet.notes)


class _Parser:
    """Reads plain numbers at C speed, and falls back to one cell at a time for the rest and for messages."""

    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self.sheet, self.layout = sheet, layout
        self.runs = [(numeric, len(list(run))) for numeric, run in groupby(layout.numeric)]
        self.whole = True
        self.mark: str | None = None
        if not any(layout.numeric):
            raise InputError(f"{sheet.name} has no samples: its only numbers are the positions of genes.")

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        lines = islice(self.sheet.lines, self.layout.skip, None)
        while block := list(islice(lines, max(1, _BLOCK_VALUES // len(self.layout.names)))):
            values, text = self._quickly(block) or self._carefully(block)
            if len(values):
                yield values, text

    def _quickly(self, lines: list[str]) -> tuple[np.ndarray, np.ndarray] | None:
        if self.whole:
            if parsed := self._load(lines, np.int64):
                return parsed
            self.whole = False
        self._find_mark(lines[:: 1 + len(lines) * len(self.layout.names) // _CELLS_JUDGED])
        return self._load(lines, np.float64) if self.mark == "." else None

    def _find_mark(self, lines: list[str]) -> None:
        if self.mark is None:
            rows = split_fields(lines, self.sheet.separator)
            cells = (cell for row in rows for cell in compress(row, self.layout.numeric))
            self.mark = decimal_mark(cells, self.sheet.separator, self.sheet.name)

    def _load(self, lines: list[str], kind: type) -> tuple[np.ndarray, np.ndarray] | None:
        fields = [(str(i), kind if numeric else object, (size,)) for i, (numeric, size) in enumerate(self.runs)]
        try:
            # Older NumPy only warns when it cuts 2.5 down to a whole number.
            with warnings.catch_warnings(action="error"):
                table = np.loadtxt(lines, fields, None, self.sheet.separator, ndmin=1, quotechar='"')
        except (ValueError, Warning):
            return None
        numbers, text = ([table[name] for name, of, _ in fields if of is wanted] for wanted in (kind, object))
        return np.ascontiguousarray(np.hstack(numbers, dtype=float)), np.hstack(text)

    def _carefully(self, lines: list[str]) -> tuple[np.ndarray, np.ndarray]:
        self._find_mark(lines)
        names, numeric, mark = self.layout.names, self.layout.numeric, self.mark or "."
        columns, textual = list(compress(names, numeric)), [not kind for kind in numeric]
        numbers, text = [], []
        rows = list(split_fields(lines, self.sheet.separator))
        last = max((position for position, row in enumerate(rows) if any(row[1:])), default=-1)
        for position, row in enumerate(rows):
            remark = not any(row[1:]) and (position > last and " " in row[0] or row[0].startswith("#"))
            if remark or not any(row) or row in self.sheet.head[: self.layout.skip]:
                continue
            if filled_width(row) > len(names) or any(numeric[len(row) :]):
                sizes = f"has {len(row):,} fields, and the header {len(names):,}"
                raise InputError(f"In {self.sheet.name}, the row '{row[0][:40]}' {sizes}. Is the file cut short?")
            cells = list(compress(row, numeric))
            values = [parse_number(cell, mark) for cell in cells]
            if None in values:
                cell, column = cells[values.index(None)], columns[values.index(None)]
                fault = "is missing" if cell.lower() in MISSING else f"is '{cell[:40]}', not a number"
                raise InputError(f"In {self.sheet.name}, the value in row '{row[0]}', column '{column}' {fault}.")
            numbers.append(np.array(values, float))
            text.append(list(compress(row + [""] * len(names), textual)))
        return np.array(numbers), np.array(text, object)
