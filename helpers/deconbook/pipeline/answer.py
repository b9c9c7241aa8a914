"""A run's answer in sentences, with which the report opens and the terminal's output ends."""

from collections.abc import Iterator

import pandas as pd

from deconbook.core.errors import listing
from deconbook.core.estimate import Estimate
from deconbook.methods.registry import get_method
from deconbook.pipeline.checks import flagged_samples, leading_fit
from deconbook.pipeline.results import FDR, Comparison, Results

_MOST_TYPES = 8
_MOST_FINDINGS = 6


def unit(estimate: Estimate) -> str:
    """Say what an estimate's numbers are."""
    if estimate.fraction_of is None:
        return "score"
    if estimate.fraction_of == "rna" and estimate.rna_per_unit is not None:
        return f"share of {get_method(estimate.method).share_of}"
    return {"rna": "share of RNA", "cells": "share of cells", "measured": "calibrated share"}[estimate.fraction_of]


def composition(estimate: Estimate) -> str:
    """Give the mean shares, the largest first."""
    title = "calibration" if estimate.fraction_of == "measured" else get_method(estimate.method).title
    if estimate.fraction_of is None:
        return f"{title} gives scores. They order the samples within a cell type, and are shares of nothing."
    means = estimate.values.mean().sort_values(ascending=False)
    parts = [f"{name} {_percent(share)}" for name, share in means.head(_MOST_TYPES).items()]
    if len(means) > _MOST_TYPES:
        parts.append(f"and {_percent(means.iloc[_MOST_TYPES:].sum())} for the other {len(means) - _MOST_TYPES}")
    samples = f"averaged over {len(estimate.values):,} samples" if len(estimate.values) > 1 else "in the one sample"
    return f"By {title}, the {unit(estimate)} {samples} is: {', '.join(parts)}."


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{share:z.1%}"


def group_findings(comparison: Comparison) -> Iterator[str]:
    """State the strongest differences between the groups, or that there are none."""
    findings = comparison.findings
    if findings.empty:
        design = comparison.design
        yield f"No cell type's share differs between '{design.baseline}' and {listing(design.groups)} at FDR {FDR}."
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
        for kind in ("method", "reference"):
            if votes := support(comparison, row, kind):
                sentence += f" Other {kind}s: {votes}."
        yield sentence
    if len(findings) > _MOST_FINDINGS:
        yield f"These are the strongest {_MOST_FINDINGS} of {len(findings)} differences at FDR {FDR}."


def doubtful_groups(results: Results) -> Iterator[str]:
    """Name the groups in which most samples hold cells that the reference lacks."""
    if results.comparison:
        groups = results.comparison.design.labels
        lacking = leading_fit(results.analysis)["status"].str.contains("missing")[groups.index].groupby(groups).mean()
        if len(doubtful := lacking.index[lacking > 0.5]):
            yield (
                f"Most samples of {listing(doubtful)} hold cells that the reference lacks. "
                "Those are counted as other types, so the differences here may be wrong in size and in sign."
            )


def support(comparison: Comparison, finding: pd.Series, kind: str) -> str:
    """Count the other methods or references that find the same difference at p < 0.05, and the opposite one."""
    tests = comparison.replications
    tests = tests[tests["kind"] == kind]
    if tests.empty:
        return ""
    tests = tests[(tests["cell_type"] == finding["cell_type"]) & (tests["group"] == finding["group"])]
    if tests.empty:
        return "none has this type"
    signs = tests.loc[tests["p"] < 0.05, "difference"] * finding["difference"]
    opposite = f", {(signs < 0).sum()} opposite" if (signs < 0).any() else ""
    return f"{(signs > 0).sum()} of {len(tests)} in agreement{opposite}"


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
                f"In '{group}', the number of genes that differ is {unadjusted:,}, and composition explains "
                f"{explained:,} of them. After adjusting for composition it is {adjusted:,}."
            )
        else:
            yield f"No gene differs in '{group}' at FDR {FDR}, with or without adjustment for composition."


def summary(results: Results) -> Iterator[str]:
    """Give the answer for the terminal."""
    leading = results.analysis.leading
    yield from leading.notes
    if results.comparison:
        yield from results.comparison.design.notes
    yield ""
    yield composition(leading)
    if results.calibrated:
        yield composition(results.calibrated)
        yield from results.calibrated.notes
    if results.comparison:
        yield from doubtful_groups(results)
        yield from group_findings(results.comparison)
        yield from gene_findings(results.comparison)
    for reason, samples in flagged_samples(results.analysis).items():
        yield f"Be wary of {listing(samples)}: {reason}."
