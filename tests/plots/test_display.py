from io import BytesIO

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from deconbook.plots import display
from deconbook.plots.composition import MOST_BARS, heat_map, scatter_panels, stacked_bars, strips
from deconbook.plots.style import use_style


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(display, "display", lambda data, **_: outputs.append(data))
    with plt.rc_context():
        plt.switch_backend("agg")
        use_style()
        yield outputs
    plt.close("all")


@pytest.mark.parametrize(
    ("value", "text"),
    [(-0.001, "0.00"), (np.int64(12345), "12,345"), (pd.NA, "–"), (True, "yes"), (["a", "b", 0.5], "a, b and 0.50")],
)
def test_values_as_text(value, text):
    assert display.as_text(value) == text


def test_a_table_is_rounded_escaped_and_cut(shown):
    table = pd.DataFrame({"<b>": [0.12345, np.nan, 3.0], "n": [1, 2000, 3]}, pd.Index(["$x$", "y", "z"], name="who"))
    display.show_table(table, "A & B.", decimals={"<b>": 3}, rows=2)
    (output,) = shown
    assert output["text/plain"].splitlines() == [
        "who    <b>      n",
        "$x$  0.123      1",
        "  y      –  2,000",
        "A & B. The first 2 of 3 rows are shown.",
    ]
    assert "<b>" not in output["text/html"]
    assert "&lt;b&gt;" in output["text/html"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "draw",
    [
        lambda t: stacked_bars({"a": t}),
        heat_map,
        strips,
        lambda t: scatter_panels({"a": (t, t)}, x_label="", y_label=""),
    ],
)
def test_names_are_never_parsed_as_formulas(shown, draw):
    draw(pd.DataFrame([[0.3, 0.7]], [r"$\nonsense{$"], [r"$\frac$", "神経"]))
    display.show_figure("Caption")
    assert Image.open(BytesIO(shown[0]["image/png"])).width == 960
    assert shown[1]["text/plain"] == "Caption"


def test_logarithmic_ticks_are_plain_numbers(shown):
    ax = strips({"a": np.array([1, 1000])})
    ax.set_xscale("log")
    display.show_figure("Caption")
    assert {"1", "1,000"} <= {label.get_text() for label in ax.get_xticklabels()}


def test_many_samples_are_averaged_into_few_bars(shown):
    share = np.repeat([0.2, 0.6], 10_000)
    lower, upper = stacked_bars({"a": pd.DataFrame({"A": share, "B": 1 - share})}).axes[0].patches
    np.testing.assert_allclose(lower.get_data().values, np.repeat([0.2, 0.6], MOST_BARS // 2))
    np.testing.assert_allclose(upper.get_data().values, 1)
