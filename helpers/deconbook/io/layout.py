"""Where the header and the numbers are in a text table of expression, judged from its first lines."""

import re
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.columns import ENTREZ_NAMES, is_id_name, position_columns
from deconbook.io.genes import id_type
from deconbook.io.numbers import NUMBER_LIKE
from deconbook.io.text import MISSING, Sheet, column_key, filled_width

_ROWS_JUDGED = 12
_STAR_COLUMNS = ["gene", "unstranded", "forward", "reverse"]


@dataclass(frozen=True)
class Layout:
    """A table's columns.

    Attributes
    ----------
    names, numeric
        Each column's name, and whether it holds numbers. The first that is not empty is always read as text.
    skip
        The number of lines, not counting blank ones, above the first row of numbers.
    """

    names: list[str]
    numeric: list[bool]
    skip: int


def _is_number(cell: str) -> bool:
    return cell.isdigit() or bool(NUMBER_LIKE.fullmatch(cell)) or cell.lower().lstrip("+-") == "inf"


def _is_numeric(cells: tuple[str, ...]) -> bool | None:
    """Say whether most of a column's cells are numbers, or give None if all are missing."""
    if "".join(cells).isdigit():
        return True
    known = [_is_number(cell) for cell in cells if cell.lower() not in MISSING]
    return 2 * sum(known) >= len(known) if known else None


def find_layout(sheet: Sheet) -> Layout:
    """Find the header below any title or comments, and tell columns of numbers from columns of text."""
    rows = [row for row in sheet.head if not row[0].startswith("#")]
    rows = rows[len(rows) // 2 :]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    rows = [row for row in rows if len(row) == width][-_ROWS_JUDGED:]
    margin = next((position for position, cells in enumerate(zip(*rows, strict=True)) if any(cells)), 0)
    head, rows = ([row[margin:] or [""] for row in part] for part in (sheet.head, rows))
    kinds = [_is_numeric(cells) for cells in zip(*rows, strict=True)]
    numbers = [position for position, kind in enumerate(kinds) if kind and position]
    if not numbers:
        raise InputError(f"{sheet.name} has no column of numbers beside its ids. It has {listing(head[-1], 4)}.")
    start, skip = _header_position(head, numbers, rows)
    used = min(max(map(filled_width, head[skip:]), default=width), width - margin)
    names = _names(sheet, None if start is None else head[start], width - margin, used, kinds)
    positions = position_columns(names)
    numeric = [
        bool(position and name not in positions and (kind or (kind is None and _is_sample(name))))
        for position, (name, kind) in enumerate(zip(names, kinds, strict=True))
    ]
    return Layout([""] * margin + names, [False] * margin + numeric, skip)


def _is_sample(name: str) -> bool:
    return bool(name) and not is_id_name(name) and column_key(name) != "description"


def _header_position(head: list[list[str]], numbers: list[int], rows: list[list[str]]) -> tuple[int | None, int]:
    """Give the position of the header, if there is one, and of the first row of numbers."""
    if head[0][0] in ("#1.2", "#1.3") and len(head) > 3:
        described = head[1][3] if head[0][0] == "#1.3" and len(head[1]) > 3 else ""
        return 2, 3 + (int(described) if described.isdigit() else 0)
    shapes = {re.sub(r"\d", "0", row[0]) for row in rows if row[0] and not is_id_name(row[0])}

    def is_wide(row: list[str]) -> bool:
        return sum(map(bool, row)) >= 0.7 * len(numbers) and len(row) >= numbers[-1]

    def is_data(row: list[str]) -> bool:
        """Tell a gene's row from a header, whose sample names may also be numbers."""
        if not row[0] or is_id_name(row[0]) or len(row) <= numbers[-1]:
            return False
        cells = [row[position] for position in numbers]
        if not any(cells):
            return False
        return 2 * sum(_is_number(cell) or cell.lower() in MISSING for cell in cells) > len(cells)

    wide = [position for position, row in enumerate(head) if is_wide(row)]
    first = next((i for i in wide if not head[i][0].startswith("#") and is_data(head[i])), len(head))
    above = [position for position in wide if position < first]
    # Several lines may qualify: titles, or a row of groups. The header names the ids, or else has the most names.
    named = [position for position in above if is_id_name(head[position][0])]
    plain = [position for position in above if not head[position][0].startswith("#")]
    commented = [position for position in above if filled_width(head[position]) == filled_width(rows[-1])]
    if named:
        return named[-1], named[-1] + 1
    if candidates := plain or commented:
        start = max(candidates, key=lambda i: (len({*head[i][1:], ""}), not head[i][0], len(head[i]) < len(rows[0]), i))
        return start, start + 1
    if first == len(head):
        return 0, 1
    gene = head[first][0]
    is_gene = re.sub(r"\d", "0", gene) in shapes or gene == "N_unmapped" or id_type(pd.Index([gene]))
    return (None, first) if is_gene or len(numbers) == 1 else (first, first + 1)


def _names(sheet: Sheet, header: list[str] | None, width: int, used: int, kinds: list[bool | None]) -> list[str]:
    if header is None:
        if used == 4 and any(row[0] == "N_unmapped" for row in sheet.head):
            header = _STAR_COLUMNS
        elif sum(map(bool, kinds[1:])) == 1:
            header = ["gene", *(sheet.name.partition(".")[0] if kind else "gene name" for kind in kinds[1:used])]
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
