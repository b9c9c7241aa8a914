"""The report of a run, with its figures and methods paragraph."""

import re
from os.path import commonprefix
from pathlib import Path
from typing import Any

import pandas as pd

from deconbook.methods.registry import get_method
from deconbook.pipeline import answer, checks
from deconbook.pipeline.analysis import Analysis
from deconbook.pipeline.figures import write_figures
from deconbook.pipeline.methods_text import as_markdown, gene_set_in_words, methods_text
from deconbook.pipeline.pages import render
from deconbook.pipeline.references import on_types_of
from deconbook.pipeline.results import FDR, Comparison, Results, unit

_LONG_NAME = 24
_MOST_CELLS = 25_000
_MOST_GENES = 20


def write_report(results: Results, record: dict[str, Any], folder: Path) -> None:
    """Write ``report.html``, ``methods.md`` and ``figures/``. ``record`` is the content of ``run.json``."""
    analysis = results.analysis
    leading = analysis.leading
    comparison = results.comparison
    names = short_names(leading.values.index)
    if leading.fraction_of:
        _draw(results, names, folder / "figures")
    paragraph, references = methods_text(results, record)
    (folder / "methods.md").write_text(as_markdown(paragraph, references), encoding="utf-8")
    page = render(
        "report.html",
        results=results,
        answer=answer,
        unit_of=unit,
        title=get_method(leading.method).title,
        caveat=get_method(leading.method).caveat,
        fdr=FDR,
        figures={path.stem: path.read_bytes() for path in folder.glob("figures/*.svg")},
        one_unit=len({unit(own) for own in analysis.estimates.values() if own.fraction_of}) == 1,
        cautions=checks.cautions(analysis),
        not_run=list(checks.checks_not_run(analysis)),
        composition=_composition(results),
        tests=_tests(comparison) if comparison else None,
        explained=_explained(comparison) if comparison else None,
        samples=_samples(results, names),
        shortened=next(((name, label) for name, label in names.items() if name != label), None),
        means=_by_title(pd.DataFrame({name: own.mean() for name, own in checks.comparable_shares(analysis).items()})),
        agreement=_by_title(checks.agreement(analysis)),
        moves=_moves(results),
        outcomes=_outcomes(analysis),
        method_notes=_method_notes(analysis),
        paragraph=paragraph,
        references=references,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def short_names(names: pd.Index) -> pd.Series:
    """Drop the start and the end that long names share, as far as a separator."""
    labels = pd.Series(names, names)
    if len(names) < 2 or names.str.len().max() <= _LONG_NAME:
        return labels
    start = len(re.sub(r"[^\W_]*$", "", commonprefix(list(names))))
    end = len(re.sub(r"[^\W_]*$", "", commonprefix([name[start:][::-1] for name in names])))
    shortened = labels.str[start : -end or None]
    return shortened if shortened.str.len().min() else labels


def _draw(results: Results, names: pd.Series, folder: Path) -> None:
    leading = results.analysis.leading
    groups = None
    found = []
    if comparison := results.comparison:
        design = comparison.design
        order = [design.baseline, *design.groups]
        groups = design.labels.sort_values(key=lambda labels: labels.map(order.index), kind="stable").rename(names)
        found = list(comparison.findings["cell_type"])
    label = unit(leading)
    write_figures(folder, leading.values.rename(index=names), label[0].upper() + label[1:], groups, found)


def _by_title(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: get_method(name).title).rename_axis("Cell type")


def _composition(results: Results) -> pd.DataFrame:
    leading = results.analysis.leading
    values = leading.values
    columns = {"Mean": values.mean()}
    if results.calibrated:
        columns["Calibrated"] = results.calibrated.values.mean()
    if len(values) > 1:
        columns["Range of the samples"] = _ranges(values.min(), values.max())
    others = checks.levels(results.analysis).drop(columns=leading.method, errors="ignore")
    if not others.empty and get_method(leading.method).names_types:
        columns["Other methods' means"] = _ranges(others.min(axis=1), others.max(axis=1))
    return pd.DataFrame(columns).sort_values("Mean", ascending=False).rename_axis("Cell type")


def _ranges(low: pd.Series, high: pd.Series) -> pd.Series:
    start, end = (side.map("{:z.1%}".format) for side in (low, high))
    return start.where(start == end, start + " to " + end)


def _tests(comparison: Comparison) -> pd.DataFrame:
    shares = comparison.shares.sort_values("p", kind="stable")
    points = 100 * shares[["difference", "lower", "upper"]]
    columns = {
        "Difference": points["difference"],
        "Lower": points["lower"],
        "Upper": points["upper"],
        "FDR": shares["fdr"].map("{:.2g}".format),
    }
    for kind in comparison.replications["kind"].unique():
        for sign, heading in {1: f"Other {kind}s that agree", -1: f"Other {kind}s opposed"}.items():
            votes = {row: answer.support(comparison, own, kind, sign) for row, own in comparison.findings.iterrows()}
            if any(votes.values()):
                columns[heading] = pd.Series(votes).replace("", None)
    labels = shares["cell_type"].astype(str) + " in " + shares["group"]
    return pd.DataFrame(columns, shares.index).set_axis(pd.Index(labels, name="Cell type and group"))


def _explained(comparison: Comparison) -> pd.DataFrame:
    if comparison.explained_genes.empty:
        return pd.DataFrame()
    columns = {"group": "Group", "log_fold_change_unadjusted": "Unadjusted", "log_fold_change": "Adjusted"}
    genes = comparison.explained_genes.head(_MOST_GENES).set_index("gene").rename_axis("Gene")
    return genes[list(columns)].rename(columns=columns)


def _samples(results: Results, names: pd.Series) -> pd.DataFrame:
    """Give each sample's estimates with their intervals, the flagged samples first, as far as a page can hold them."""
    analysis = results.analysis
    estimate = results.calibrated or analysis.leading
    reasons = pd.Series("", estimate.values.index)
    for reason, samples in checks.flagged_samples(analysis).items():
        reasons[samples] += f"\n{reason}"
    shown = reasons.eq("").sort_values(kind="stable").index[: _MOST_CELLS // estimate.values.shape[1]]
    if estimate.fraction_of:
        table = estimate.values.loc[shown].map("{:z.1%}".format)
        if estimate.lower is not None and estimate.upper is not None:
            lower, upper = (
                (100 * bound.loc[shown]).map("{:z.1f}".format) for bound in (estimate.lower, estimate.upper)
            )
            table += "\n(" + lower + "–" + upper + ")"
    else:
        table = estimate.values.loc[shown]
    extra = pd.DataFrame({"Flags": reasons.str[1:].replace("", None), "Fit r": checks.leading_fit(analysis)["r"]})
    if results.comparison:
        extra["Group"] = results.comparison.design.labels
    table = pd.concat([table, extra.dropna(axis=1, how="all").loc[shown]], axis=1)
    return table.rename(index=names).rename_axis("Sample")


def _moves(results: Results) -> dict[str, pd.DataFrame]:
    """Give cell types × references: the mean share, and the correlation across samples with the first's shares."""
    if len(results.references) < 2:
        return {}
    leading = results.analysis.leading
    names = short_names(pd.Index(results.references))
    tables = {names[name]: on_types_of(leading, estimate) for name, estimate in results.references.items()}
    further = list(tables)[1:] if len(leading.values) > 2 else []
    moves = {
        "means": pd.DataFrame({name: table.mean() for name, table in tables.items()}),
        "correlations": pd.DataFrame({name: checks.correlations(leading.values, tables[name]) for name in further}),
    }
    return {kind: table.rename_axis("Cell type") for kind, table in moves.items()}


def _outcomes(analysis: Analysis) -> list[str]:
    genes = analysis.markers.groupby("method")["gene"].nunique()
    ran = [
        f"{get_method(name).title} was given {gene_set_in_words(label)} ({genes[name]:,} genes)."
        for name, label in analysis.marker_sets.items()
    ]
    return [*ran, *(f"Skipped: {reason}" for reason in analysis.skipped.values())]


def _method_notes(analysis: Analysis) -> list[str]:
    """Give each other method's caveat and notes, leaving out what the leading method has said."""
    notes = {}
    for name, estimate in list(analysis.estimates.items())[1:]:
        record = get_method(name)
        for note in (record.caveat, *estimate.notes):
            if note and note not in analysis.leading.notes:
                notes[note] = note if note.startswith(record.title) else f"{record.title}: {note}"
    return list(notes.values())
