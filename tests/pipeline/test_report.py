import re
from dataclasses import replace
from html import escape

import numpy as np
import pandas as pd
import pytest

from deconbook import Bulk, Estimate
from deconbook.methods.registry import get_method
from deconbook.pipeline import findings
from deconbook.pipeline.analysis import Analysis, analyse
from deconbook.pipeline.report import write_report

AWKWARD = ["<b>bold</b>", r"$\frac$", "{{ 1 + 1 }}", 'it\'s "so"', "{glue:text}`x`", "=1+1", "…"]


def test_awkward_names_stay_text_in_a_self_contained_report_of_one_sample(sim7, tmp_path):
    reference = sim7.reference.relabel(dict(zip(sim7.reference.cell_types, AWKWARD, strict=True)))
    bulk = Bulk(sim7.bulk.values.iloc[:, :1].set_axis(["<script>alert(1)</script>"], axis=1), name="<i>.tsv")
    analysis = analyse(bulk, reference, methods=["hspe", "cibersortx", "bisque"])
    write_report(analysis, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    expected = [*AWKWARD, *bulk.samples, bulk.name, get_method("cibersortx").caveat, analysis.failed["bisque"]]
    assert [text for text in expected if escape(text) not in page] == []
    assert not re.search(r'<b>|<i>|<script|<pre|src="(?!data:)|<link rel="stylesheet', page)


def made_up(samples, **shifts):
    """An analysis in which each method's answer is one gradient, moved by its shift or, if that is None, reversed."""
    names, share = pd.Index([f"s{number}" for number in range(samples)]), np.linspace(0.3, 0.5, samples)
    estimates = {}
    for method, shift in shifts.items():
        own = share[::-1] if shift is None else share + shift
        estimates[method] = Estimate(pd.DataFrame({"A": own, "B": 1 - own}, names), "rna", method=method)
    fit = pd.concat(pd.DataFrame({"sample": names, "method": method, "status": "ok", "r": 0.8}) for method in shifts)
    markers = pd.DataFrame(columns=["gene", "method"])
    return Analysis({}, (), None, estimates, markers=markers, fit=fit.reset_index(drop=True))


def test_a_report_of_twenty_thousand_samples_stays_small(tmp_path):
    write_report(made_up(20_000, hspe=0, music=0.1), tmp_path / "report.html")
    assert "ran on 20,000 samples" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "report.html").stat().st_size < 300_000


@pytest.mark.parametrize(
    ("analysis", "caution"),
    [
        (made_up(20, hspe=0, music=0.1), "None of the checks"),
        (made_up(20, hspe=0, music=0.2), "differ by more than 15 points for 'A', 'B'"),
        (made_up(1, hspe=-0.29, music=-0.2, dwls=-0.2), "more than 5-fold for 'A'"),
        (made_up(20, hspe=0, music=None), "order the samples differently for 'A', 'B'"),
        (made_up(4, bisque=0), "fewer than 10 samples, and the answer of 'Bisque'"),
        (replace(made_up(20, hspe=0), cell_counts=pd.DataFrame({"A": [30, 30], "B": [30, 0]})), "'B' come from one"),
    ],
)
def test_each_fault_raises_its_own_caution_alone(analysis, caution):
    (found,) = findings.cautions(analysis)
    assert caution in found


def test_a_sample_from_another_tissue_is_named(sim7):
    values = sim7.bulk.values.copy()
    values["stranger"] = np.random.default_rng(0).permutation(values.iloc[:, 0])
    analysis = analyse(Bulk(values), sim7.reference, methods=["hspe"])
    assert findings.fits(analysis).index[0] == "stranger"
    assert any("rebuilds 'stranger' poorly" in caution for caution in findings.cautions(analysis))
