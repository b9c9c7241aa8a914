import re
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape

from deconbook import Bulk, Estimate
from deconbook.cli import build_parser
from deconbook.methods import missing_types
from deconbook.methods.registry import get_method
from deconbook.pipeline import answer, checks
from deconbook.pipeline.analysis import Analysis, analyse
from deconbook.pipeline.report import short_names, write_report
from deconbook.pipeline.results import Results

AWKWARD = ["<b>bold</b>", r"$\frac$", "{{ 1 + 1 }}", 'it\'s "so"', "[a](b)", "=1+1", "…"]


def report(analysis, folder):
    given = vars(build_parser().parse_args(["run", "--bulk", "b", "--reference", "r", "--out", "o"]))
    methods = {name: {"options": {}} for name in analysis.estimates}
    record = {"parameters": given, "versions": {"deconbook": "1"}, "seed": 0, "methods": methods}
    write_report(Results(analysis), record, folder)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_awkward_names_stay_text_in_a_self_contained_report_of_one_sample(sim7, tmp_path):
    reference = sim7.reference.relabel(dict(zip(sim7.reference.cell_types, AWKWARD, strict=True)))
    bulk = Bulk(sim7.bulk.values.iloc[:, :1].set_axis(["<script>alert(1)</script>"], axis=1), name="<i>.tsv")
    analysis = analyse(bulk, reference, methods=["hspe", "cibersortx", "bisque"])
    page = report(analysis, tmp_path)
    expected = [*AWKWARD, *bulk.samples, bulk.name, get_method("cibersortx").caveat, analysis.failed["bisque"]]
    assert [text for text in expected if escape(text) not in page] == []
    assert not re.search(r'<b>|<i>|<script>alert|src="(?!data:)|<link rel="stylesheet', page)
    assert '<meta charset="utf-8">' in page
    assert "could not be compared" in page
    assert set(AWKWARD) <= set(ElementTree.parse(tmp_path / "figures/composition.svg").getroot().itertext())
    assert not re.search(r"(?<!\\)[<\[$]", (tmp_path / "methods.md").read_text(encoding="utf-8"))


def made_up(samples, **shifts):
    """An analysis in which each method's answer is one gradient, moved by its shift or, if that is None, reversed."""
    names = pd.Index([f"s{number}" for number in range(samples)])
    share = np.linspace(0.3, 0.5, samples)
    estimates = {}
    for method, shift in shifts.items():
        own = share[::-1] if shift is None else share + shift
        estimates[method] = Estimate(pd.DataFrame({"A": own, "B": 1 - own}, names), "rna", method=method)
    fit = pd.concat(pd.DataFrame({"sample": names, "method": method, "status": "ok", "r": 0.8}) for method in shifts)
    markers = pd.DataFrame(columns=["gene", "method"])
    return Analysis({}, (), None, estimates, markers=markers, fit=fit.reset_index(drop=True))


def test_a_report_of_twenty_thousand_samples_names_each_flagged_one_and_stays_small(tmp_path):
    analysis = made_up(20_000, hspe=0, music=0.1)
    analysis.fit.loc[19_900:19_999, "status"] = "missing neurons"
    page = report(analysis, tmp_path)
    opening = page[page.index('id="answer"') : page.index("</section>")]
    assert "averaged over 20,000 samples is: B 60%, A 40%" in opening
    assert re.findall(r"s(\d{5})", opening) == [str(number) for number in range(19_900, 20_000)]
    assert '<th scope="row">s19999</th><td class="text">50.0%</td>' in page
    assert len(page) < 2_000_000


@pytest.mark.parametrize(
    ("analysis", "caution"),
    [
        (made_up(20, hspe=0, music=0.2), "'A', 'B': the methods' means differ by more than 15 points"),
        (made_up(1, hspe=-0.29, music=-0.2, dwls=-0.2), "'A': the methods' means differ more than 5-fold"),
        (made_up(20, hspe=0, music=None), "'A', 'B': the other methods order the samples differently"),
        (made_up(4, bisque=0), "'Bisque': the answer depends on the whole cohort"),
        (replace(made_up(20, hspe=0), cell_counts=pd.DataFrame({"A": [30, 30], "B": [30, 0]})), "'B': the reference's"),
    ],
)
def test_each_fault_raises_its_own_caution_alone(analysis, caution):
    (found,) = checks.cautions(analysis)
    assert caution in found


def test_bisques_mean_raises_no_caution():
    assert checks.cautions(made_up(20, hspe=0, music=0.1, bisque=0.4)) == []


def test_shares_of_different_things_are_not_compared_in_level():
    analysis = made_up(20, hspe=0, music=0.2)
    analysis.estimates["music"] = replace(analysis.estimates["music"], fraction_of="cells")
    assert checks.cautions(analysis) == []


def test_a_missing_class_is_said_once_with_its_samples():
    analysis = made_up(3, hspe=0)
    note = missing_types._note("neurons", pd.DataFrame({"s1": [9.0]}, ["SYT1"]), 3, SimpleNamespace(name="atlas"))
    analysis.estimates["hspe"] = replace(analysis.leading, notes=(note,))
    analysis.fit.loc[1, "status"] = "missing neurons"
    assert [line for line in answer.summary(Results(analysis)) if "neurons" in line] == [f"Be wary of 's1'. {note}"]


def test_a_sample_from_another_tissue_is_named(sim7):
    values = sim7.bulk.values.copy()
    values["stranger"] = np.random.default_rng(0).permutation(values.iloc[:, 0])
    flagged = checks.flagged_samples(analyse(Bulk(values), sim7.reference, methods=["hspe"]))
    assert list(flagged["poor fit (r under 0.5)"]) == ["stranger"]


def test_a_method_that_is_slow_on_fine_atlases_runs_only_by_name(sim7, monkeypatch):
    slow = replace(get_method("dtangle"), name="slow", most_types=6)
    monkeypatch.setattr("deconbook.pipeline.analysis.DEFAULT_METHODS", ("dtangle", slow))
    assert "over 6 cell types" in analyse(sim7.bulk, sim7.reference).skipped["slow"]
    assert list(analyse(sim7.bulk, sim7.reference, methods=[slow]).estimates) == ["slow"]


def test_long_names_lose_what_they_share():
    names = pd.Index([f"/data/run_2024/star/S{number}_Aligned.sortedByCoord.out.bam" for number in (101, 111, 121)])
    assert list(short_names(names)) == ["S101", "S111", "S121"]
    assert list(short_names(pd.Index(["brain_1", "brain_2"]))) == ["brain_1", "brain_2"]
