import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from deconbook.benchmark.scoring import accuracy_table
from deconbook.benchmark.truth import Truth
from deconbook.plots.accuracy import plot_against_truth, plot_scores

KNOWN = pd.DataFrame(np.random.default_rng(0).dirichlet([4, 2], 12), columns=["a", "b"])


@pytest.fixture
def table():
    runs = {
        (method, size): KNOWN + 0.01 * size + shift
        for method, shift in [("music", 0), ("hspe", 0.1)]
        for size in (9, 3)
    }
    yield accuracy_table(runs, KNOWN, names=("method", "size"), draws=20)
    plt.close("all")


def test_the_truth_is_on_the_x_axis_and_the_scores_in_the_title():
    figure = plot_against_truth({"music": KNOWN + 0.25}, Truth(KNOWN, title="Counted"))
    (ax,) = figure.axes
    assert (ax.get_title(), figure.get_supxlabel()) == ("MuSiC\nr 1.00, RMSE 0.250", "Counted")
    np.testing.assert_allclose(ax.lines[0].get_xdata(), KNOWN["a"])
    plt.close(figure)


def test_each_score_is_drawn_in_its_own_row_with_the_baseline_as_a_line(table):
    (ax,) = plot_scores(table, ["rmse"]).axes
    x, y = np.asarray(ax.collections[1].get_offsets()).T
    np.testing.assert_allclose(x, [0.09, 0.03, 0.19, 0.13])
    assert [ax.get_yticklabels()[round(height)].get_text() for height in y] == ["9", "3", "9", "3"]
    assert ax.lines[0].get_xdata()[0] == table["rmse"].iloc[-1]
