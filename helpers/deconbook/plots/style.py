"""The book's look: one colour per cell type and per method, and figures that read on a phone."""

import math
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from deconbook.core.errors import InputError

WIDTH = 6.0
GREY = "#8a8a8a"
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"

# Okabe and Ito's colour-blind-safe set, then Paul Tol's muted one.
BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PINK = "#cc79a7"
SKY = "#56b4e9"
YELLOW = "#f0e442"
BLACK = "#222222"
INDIGO = "#332288"
WINE = "#882255"
OLIVE = "#999933"
TEAL = "#44aa99"
PURPLE = "#aa4499"
SAND = "#ddcc77"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, INDIGO, WINE, OLIVE, TEAL, PURPLE, SAND, YELLOW, BLACK)
_TINTS = tuple(to_hex(((red + 1) / 2, (green + 1) / 2, (blue + 1) / 2)) for red, green, blue in map(to_rgb, PALETTE))

_CELL_TYPES = {
    r"opc|oligodendrocyte.?pr[eo]": WINE,
    r"astro|ast\b": GREEN,
    r"endo|vascul": PINK,
    r"inh|gaba|interneuron|basket": SKY,
    r"exc|glut|neuron|granule|ca[13]": BLUE,
    r"dentate": INDIGO,
    r"ependym": OLIVE,
    r"micro|mg\b": VERMILION,
    r"olig": ORANGE,
    r"other|unknown": GREY,
}
_METHODS = {
    "ballast": BLACK,
    "bisque": BLUE,
    "music": ORANGE,
    "hspe": GREEN,
    "dwls": PINK,
    "bayesprism": VERMILION,
    "cibersortx": SKY,
    "cibersort": INDIGO,
    "dtangle": TEAL,
    "deconrnaseq": OLIVE,
    "xcell": WINE,
    "blender": SAND,
    "linseed": PURPLE,
    "coex": YELLOW,
    "no data": GREY,
    "true mean": GREY,
}


def use_style() -> None:
    """Set Matplotlib's defaults to the book's. Text between dollar signs stays text."""
    plt.style.use(
        {
            "figure.figsize": (WIDTH, 3.4),
            "figure.constrained_layout.use": True,
            "font.size": 10,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.prop_cycle": plt.cycler(color=PALETTE),
            "axes.axisbelow": True,
            "legend.frameon": False,
            "legend.handlelength": 1.0,
            "legend.handletextpad": 0.4,
            "legend.columnspacing": 1.2,
            "image.cmap": SEQUENTIAL,
            "text.parse_math": False,
        }
    )


def _colours(names: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """Give known names their colour and the others one picked by name, passing over colours already in use."""
    names = list(dict.fromkeys(names))
    owners = {known[name]: name for name in sorted(names, key=str, reverse=True) if name in known}
    chosen = {name: colour for colour, name in owners.items()}
    for name in sorted(set(names) - set(chosen), key=str):
        start = zlib.crc32(str(name).encode()) % len(PALETTE)
        # Yellow barely shows on white, so it is taken last.
        order = sorted(PALETTE[start:] + PALETTE[:start], key=YELLOW.__eq__)
        chosen[name] = min([*order, *_TINTS], key=list(chosen.values()).count)
    return {name: chosen[name] for name in names}


def cell_type_colours(names: Iterable[str]) -> dict[str, str]:
    """Give each cell type its colour, as seaborn's ``palette``. The brain's major types are known by usual names."""
    names = list(names)
    known = {
        name: colour
        for name in names
        for start, colour in reversed(_CELL_TYPES.items())
        if re.match(start, str(name), re.IGNORECASE)
    }
    return _colours(names, known)


def method_colours(names: Iterable[str]) -> dict[str, str]:
    """Give each method its colour, by its name or its title."""
    titles = {method_title(name): colour for name, colour in _METHODS.items()}
    return _colours(names, _METHODS | titles)


def method_title(name: str) -> str:
    """Give a method's name in print, such as MuSiC for ``music``. Other names pass unchanged."""
    # The methods load numba, which a figure of cell types should not wait for.
    from deconbook.methods.registry import get_method

    try:
        return get_method(name).title
    except InputError:
        return name


def short(name: object, most: int = 24) -> str:
    """Cut a long name in the middle, so that it cannot crowd out a figure."""
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def panels(
    count: int, *, columns: int = 3, height: float = 1.9, sharex: bool = False, sharey: bool = False
) -> tuple[Figure, Sequence[Axes]]:
    """Make a page-wide figure with this many panels, in rows of ``height`` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure, grid = plt.subplots(
        rows, columns, figsize=(WIDTH, rows * height + 0.6), sharex=sharex, sharey=sharey, squeeze=False
    )
    axes = list(grid.flat)
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def legend_above(figure: Figure, colours: Mapping[str, str]) -> None:
    """Put one legend of coloured squares above all panels, in as many columns as fit."""
    labels = [short(name) for name in colours]
    most = max(1, int(72 // (max(map(len, labels)) + 5)))
    rows = math.ceil(len(labels) / most)
    handles = [Patch(color=colour) for colour in colours.values()]
    figure.legend(handles, labels, loc="outside upper center", ncols=math.ceil(len(labels) / rows))
    figure.set_figheight(figure.get_figheight() + 0.2 * (rows - 1))
