"""What a chapter shows: numbers for its prose, tables, figures and notes, all as text that nbval can compare."""

import re
import warnings
from collections.abc import Iterable, Mapping
from html import escape
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import DisplayHandle, display
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogFormatter, NullFormatter
from PIL import Image

_GLUE_PREFIX = "application/papermill.record/"
_HEADINGS = {"cell_type": "cell type"}
_LONG_TEXT = 50
_DOTS_PER_INCH = 160
_PIXELS_PER_INCH = 112
VALUE = re.compile(r"\{\{ ?(\w+) ?\}\}")

_values: dict[str, str] = {}
_passages: list[tuple[str, DisplayHandle]] = []


def as_text(value: Any, decimals: int = 2) -> str:
    """Write a value as the book does: rounded, with thousands marked, lists joined, and a dash for what is missing."""
    if isinstance(value, list | tuple | pd.Index | np.ndarray):
        *first, last = [as_text(item, decimals) for item in value] or ["none"]
        return f"{', '.join(first)} and {last}" if first else last
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return f"{float(value):z,.{decimals}f}"
    return str(value)


def glue(**values: Any) -> None:
    """Keep values for the prose, where ``{{name}}`` pastes one. They are written by `as_text`."""
    for name, value in values.items():
        _values[name] = as_text(value)
        metadata = {"scrapbook": {"name": name, "mime_prefix": _GLUE_PREFIX}}
        display({f"{_GLUE_PREFIX}text/plain": repr(_values[name])}, raw=True, metadata=metadata)
    _refresh(values)


def forget_values() -> None:
    """Take the values of an earlier run out of the prose."""
    names = list(_values)
    _values.clear()
    _refresh(names)


def show_text(markdown: str) -> None:
    """Show prose in which each ``{{name}}`` is a value of `glue`, even one that a later cell gives.

    A line is left out until all its values are known, and the whole passage until one is.
    """
    handle = DisplayHandle()
    handle.display(_filled(markdown), raw=True)
    _passages.append((markdown, handle))


def escape_markdown(text: str) -> str:
    """Write text so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|$&{}#~]", r"\\\g<0>", " ".join(text.split()))


def _refresh(names: Iterable[str]) -> None:
    for markdown, handle in _passages:
        if set(names) & set(VALUE.findall(markdown)):
            handle.update(_filled(markdown), raw=True)


def _filled(markdown: str) -> dict[str, str]:
    lines = [line for line in markdown.strip().splitlines() if _values.keys() >= set(VALUE.findall(line))]
    text, pasted = VALUE.subn(lambda value: escape_markdown(_values[value[1]]), "\n".join(lines))
    return {"text/markdown": text if pasted or not VALUE.search(markdown) else ""}


def _show(plain: str, html: str) -> None:
    display({"text/plain": plain, "text/html": html}, raw=True)


def show_note(text: str, *, kind: str = "note") -> None:
    """Show a sentence in a box. ``kind`` is ``note`` or ``simulated``."""
    _show(text, f'<p class="page-note {kind}"><em>{escape(text)}</em></p>')


def show_list(sentences: Iterable[str]) -> None:
    """Show sentences as a list, or nothing if there are none."""
    if items := list(dict.fromkeys(sentences)):
        _show("\n".join(items), f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>")


def _caption(text: str) -> str:
    return f'<p class="page-caption">{escape(text)}</p>' if text else ""


def show_table(
    table: pd.DataFrame | pd.Series,
    caption: str = "",
    *,
    decimals: int | Mapping[str, int] = 2,
    index: bool = True,
    rows: int = 40,
) -> None:
    """Show a table as rounded text that is the same under every version of pandas, or nothing if it is empty.

    Parameters
    ----------
    decimals
        For all columns of floats, or by column (the others get 2).
    index
        Whether to show the row labels.
    rows
        The most rows shown; the caption counts the rest.
    """
    frame = pd.DataFrame(table)
    if frame.empty:
        return
    if len(frame) > rows:
        caption = f"{caption} The first {rows} of {len(frame):,} rows are shown.".strip()
    frame = frame.head(rows)
    levels = range(frame.index.nlevels if index else 0)
    columns = [(frame.index.names[i], frame.index.get_level_values(i)) for i in levels] + list(frame.items())
    cells = []
    sides = []
    for name, values in columns:
        places = decimals if isinstance(decimals, int) else decimals.get(name, 2)
        parts = name if isinstance(name, tuple) else () if name is None else (name,)
        cells.append(
            [_HEADINGS.get(name, " ".join(map(str, parts)).strip()), *(as_text(value, places) for value in values)]
        )
        kind = "text long" if max(map(len, cells[-1][1:])) > _LONG_TEXT else "text"
        sides.append("number" if pd.api.types.is_numeric_dtype(values) else kind)
    lines = list(zip(*cells, strict=True))
    widths = [max(map(len, column)) for column in cells]
    plain = ["  ".join(map(str.rjust, line, widths, strict=True)) for line in lines]

    def row(line: tuple[str, ...], tag: str) -> str:
        fields = (f'<{tag} class="{side}">{escape(text)}</{tag}>' for text, side in zip(line, sides, strict=True))
        return f"<tr>{''.join(fields)}</tr>"

    grid = f"<thead>{row(lines[0], 'th')}</thead><tbody>{''.join(row(line, 'td') for line in lines[1:])}</tbody>"
    _show("\n".join([*plain, caption]), f'<div class="page-table"><table>{grid}</table></div>{_caption(caption)}')


def show_figure(caption: str, *, name: str = "") -> None:
    """Show the current figure with its caption, which is also its text for screen readers.

    With a ``name``, the front page can paste it with ``{glue:figure}``.
    """
    figure = plt.gcf()
    image = _image(figure)
    png = BytesIO()
    image.save(png, "png")
    size = {"width": round(image.width * _PIXELS_PER_INCH / _DOTS_PER_INCH), "alt": caption}
    metadata = {"image/png": size} | ({"scrapbook": {"name": name, "mime_prefix": ""}} if name else {})
    display({"image/png": png.getvalue(), "text/plain": "Figure"}, raw=True, metadata=metadata)
    plt.close(figure)
    _show(caption, _caption(caption))


def _image(figure: Figure) -> Image.Image:
    # Logarithmic axes write their ticks as mathtext, which the book's style switches off.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            axis.set_minor_formatter(NullFormatter())
    # Grids of seaborn and scanpy place their own axes, and may leave labels outside the figure.
    bounds = None if figure.get_constrained_layout() else "tight"
    drawn = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(drawn, format="tiff", dpi=_DOTS_PER_INCH, facecolor="white", bbox_inches=bounds)
    # Without a round of k-means, pale greys take the tint of a nearby colour.
    return Image.open(drawn).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=100_000)
