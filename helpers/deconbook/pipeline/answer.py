"""A run's answer in sentences, with which the report opens and the terminal's output ends."""

import re
from collections.abc import Iterator

import pandas as pd

from deconbook.core.errors import listing
from deconbook.core.estimate import Estimate
from deconbook.methods.registry import get_method
from deconbook.pipeline.analysis import Analysis
from deconbook.pipeline.checks import flagged_samples, leading_fit
from deconbook.pipeline.results import FDR, Comparison, Results, unit

_MOST_TYPES = 8
_MOST_FINDINGS = 6


def composition(estimate: Estimate) -> str:
    """Give the mean shares, the largest first."""
    if estimate.fraction_of == "measured":
        opening = "After calibration, the share"
    else:
        title = get_method(estimate.method).title
        if estimate.fraction_of is None:
            return f"The scores of {title} order the samples within a cell type. They cannot be compared between types."
        opening = f"By {title}, the {unit(estimate)}"
    means = estimate.values.mean().sort_values(ascending=False)
    parts = [f"{name} {_percent(share)}" for name, share in means.head(_MOST_TYPES).items()]
    if len(means) > _MOST_TYPES:
        parts.append(f"and {_percent(means.iloc[_MOST_TYPES:].sum())} for the other {len(means) - _MOST_TYPES}")
    samples = f"averaged over {len(estimate.values):,} samples" if len(estimate.values) > 1 else "in the one sample"
    return f"{opening} {samples} is: {', '.join(parts)}."


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{share:z.1%}"


def group_findings(comparison: Comparison) -> Iterator[str]:
    """State the strongest differences between the groups, or that there are none."""
    findings = comparison.findings
    if findings.empty:
        design = comparison.design
        yield f"No cell type's share in {listing(design.groups)} differs from that in '{design.baseline}' (FDR {FDR})."
        bound = comparison.shares[["lower", "upper"]].abs().max(axis=None)
        yield f"The 95% intervals leave room for differences of up to {100 * bound:.1f} percentage points."
    for _, row in findings.head(_MOST_FINDINGS).iterrows():
        low, high = sorted(100 * row[["lower", "upper"]].abs())
        places = 1 if low >= 0.1 else 2
        sentence = (
            f"{row['cell_type']} is {100 * abs(row['difference']):.{places}f} percentage points "
            f"{'higher' if row['difference'] > 0 else 'lower'} in '{row['group']}' than in '{row['baseline']}' "
            f"(95% interval {low:.{places}f} to {high:.{places}f}; FDR {row['fdr']:.2g})."
        )
        votes = {kind: support(comparison, row, kind) for kind in ("method", "reference")}
        if agreeing := [f"{count} other {kind}s" for kind, count in votes.items() if count]:
            sentence += f" It is also found by {' and '.join(agreeing)}."
        for kind in votes:
            if opposed := support(comparison, row, kind, sign=-1):
                sentence += f" The opposite is found by {opposed} other {kind}s."
        yield sentence
    if len(findings) > _MOST_FINDINGS:
        yield f"These are the strongest {_MOST_FINDINGS} of {len(findings)} differences at FDR {FDR}."


def group_caveats(results: Results) -> Iterator[str]:
    """Say that the tests are not calibrated, and name the groups that mostly hold cells which the reference lacks."""
    if results.comparison:
        if results.calibrated:
            yield f"The groups are compared in {unit(results.analysis.leading)}, before calibration."
        groups = results.comparison.design.labels
        lacking = leading_fit(results.analysis)["status"].str.contains("missing")[groups.index].groupby(groups).mean()
        if len(doubtful := lacking.index[lacking > 0.5]):
            yield (
                f"Most samples of {listing(doubtful)} hold cells that the reference lacks. "
                "Those are counted as other types, so the differences here may be wrong in size and in sign."
            )


def support(comparison: Comparison, finding: pd.Series, kind: str, sign: int = 1) -> str:
    """Count the other methods or references that find the same difference at p < 0.05, or with -1 the opposite one.

    It is empty if none has the cell type, or if none finds the opposite.
    """
    keys = {"kind": kind, "cell_type": finding["cell_type"], "group": finding["group"]}
    tests = comparison.replications
    tests = tests[tests[list(keys)].eq(pd.Series(keys)).all(axis=1)]
    count = ((tests["p"] < 0.05) & (sign * tests["difference"] * finding["difference"] > 0)).sum()
    return f"{count} of {len(tests)}" if count or (sign > 0 and len(tests)) else ""


def gene_counts(comparison: Comparison) -> pd.DataFrame:
    """Count each group's genes that pass the FDR, without and with composition, and those that it explains."""
    if comparison.genes is None:
        return pd.DataFrame()
    groups = comparison.genes["group"]
    counts = {
        "Tested": groups.value_counts(),
        "Differ, unadjusted": (comparison.genes["fdr_unadjusted"] < FDR).groupby(groups).sum(),
        "Differ, adjusted": (comparison.genes["fdr"] < FDR).groupby(groups).sum(),
        "Explained": comparison.explained_genes["group"].value_counts(),
    }
    return pd.DataFrame(counts, pd.Index(comparison.design.groups, name="Group")).fillna(0).astype(int)


def gene_findings(comparison: Comparison) -> Iterator[str]:
    """Say how many genes differ, and of how many composition is the cause."""
    counts = gene_counts(comparison)
    for group, _, unadjusted, adjusted, explained in counts.itertuples(name=None):
        if unadjusted or adjusted:
            yield (
                f"Genes that differ in '{group}': {unadjusted:,}, of which composition explains {explained:,}. "
                f"At equal composition: {adjusted:,}."
            )
        else:
            yield f"No gene differs in '{group}' at FDR {FDR}, with or without adjustment for composition."


def flags(analysis: Analysis) -> dict[str, pd.Index]:
    """Give a sentence for each flag, with its samples. For a missing class of cells it is the check's own note."""
    total = len(analysis.leading.values)
    sentences = {}
    for reason, samples in flagged_samples(analysis).items():
        about = f" {reason.removeprefix('missing ')}, which"
        notes = [note for note in analysis.leading.notes if re.search(f"holds?{re.escape(about)}", note)]
        sentences[notes[0] if notes else f"Flagged in {len(samples):,} of {total:,} samples: {reason}."] = samples
    return sentences


def other_notes(analysis: Analysis) -> list[str]:
    """Give the leading method's notes that `flags` does not."""
    said = flags(analysis)
    return [note for note in analysis.leading.notes if note not in said]


def summary(results: Results) -> Iterator[str]:
    """Give the answer for the terminal."""
    analysis = results.analysis
    yield from other_notes(analysis)
    if results.comparison:
        yield from results.comparison.design.notes
    yield ""
    yield composition(analysis.leading)
    if caveat := get_method(analysis.leading.method).caveat:
        yield caveat
    if results.calibrated:
        yield composition(results.calibrated)
        yield from results.calibrated.notes
    if results.comparison:
        yield from group_caveats(results)
        yield from group_findings(results.comparison)
        yield from gene_findings(results.comparison)
    for sentence, samples in flags(analysis).items():
        yield f"Be wary of {listing(samples)}. {sentence}"
