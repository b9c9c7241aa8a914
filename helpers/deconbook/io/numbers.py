"""Numbers as people write them: with decimal commas, or with their digits in groups."""

import re
from collections.abc import Iterable

from deconbook.core.errors import InputError

_SPACERS = " '’\xa0\u202f\u2009"
NUMBER_LIKE = re.compile(rf"[(+\-−<>~$€£' ]*[.,]?\d[\d.,{_SPACERS}]*(?:[eE][+-]?\d+)?[ %)$€£*]*")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{2,3}})*[{other}{_SPACERS}]\d{{3}}(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_UNGROUP = {mark: str.maketrans("", "", other + _SPACERS) for mark, other in (".,", ",.")}
_ENOUGH = 30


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
    undecided, plain = [], set()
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
    if any(cell[-4] != mark for cell in undecided):
        return _refuse(name, undecided[0])
    if max(plain, default=0) > 3:
        return mark
    if len(undecided) >= _ENOUGH:
        return ".,".replace(mark, "") if max(plain, default=0) else mark
    return mark if (mark == ",") == (separator == ";") else _refuse(name, undecided[0])


def _refuse(name: str, cell: str) -> str:
    raise InputError(
        f"In {name}, '{cell}' could be a decimal or a number of thousands. Save it without thousands separators, "
        "and with a point as the decimal mark."
    )
