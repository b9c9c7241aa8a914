"""What a study knows of its samples' composition, in the form that estimates are scored against."""

from dataclasses import replace

import pandas as pd

from deconbook.benchmark.truth import Truth
from deconbook.core.estimate import shares
from deconbook.core.reference import Reference
from deconbook.studies.labels import pool, pool_known
from deconbook.studies.roles import Cohort, Study

_IMAGED = "Imaged share of nuclei"


def scored_rows(measured: pd.DataFrame) -> pd.DataFrame:
    """Keep the imaging counts that the DLPFC benchmark scored: no low-confidence section, and no ``Other``."""
    return measured.query("confidence != 'Low' and cell_type != 'Other'")


def imaged_proportions(measured: pd.DataFrame) -> pd.DataFrame:
    """Give `scored_rows` as blocks × cell types, with gaps."""
    return scored_rows(measured).pivot_table("proportion", "block", "cell_type")


def imaging_truth(study: Study) -> Truth:
    """Give the imaged proportions per block. The baseline is the mean share of those blocks' sequenced nuclei.

    Where the study does not give that for every type, it is `Truth`'s default.
    """
    nuclei = scored_rows(study.measured).groupby("cell_type")["nuclei_proportion"].mean()
    baseline = nuclei if nuclei.notna().all() else None
    donors = study.measured.groupby("block")["donor"].first()
    return Truth(imaged_proportions(study.measured), baseline, donors, share_of="cells", title=_IMAGED)


def known_truths(study: Study, reference: Reference | None = None, cohort: Cohort | None = None) -> dict[str, Truth]:
    """Give those of ``imaging``, ``cells`` and ``rna`` that are known for a cohort's samples, in that order.

    Each is in the cell types that it shares with the reference, whose composition is the baseline. A signature has
    none, so for the images the mean of the study's sequenced nuclei stands in.
    Every library of an imaged block repeats that block's measurement.

    Parameters
    ----------
    reference, cohort
        By default the study's own samples, and the cohort's own reference.
    """
    cohort = study if cohort is None else cohort
    reference = cohort.reference if reference is None else reference
    donors = next((cohort.samples[name] for name in ("donor", "block") if cohort.has(f"samples.{name}")), None)
    truths = {}
    if study.has("measured") and cohort.has("samples.block"):
        imaged = imaged_proportions(study.measured)
        truths["imaging"] = Truth(per_sample(imaged, cohort), share_of="cells", title=_IMAGED)
    if cohort.has("cell_truth"):
        truths["cells"] = Truth(cohort.cell_truth, share_of="cells", title="True share of cells")
    if cohort.has("truth"):
        truths["rna"] = Truth(cohort.truth)

    usable = {}
    for name, whole in truths.items():
        truth = _in_terms_of(whole.on_samples(cohort.bulk.samples), reference.cell_types, study)
        baseline = composition(reference, truth.share_of)
        if baseline is None and name == "imaging":
            baseline = _mean_nuclei(study, truth)
        if not truth.proportions.empty:
            usable[name] = replace(truth, baseline=baseline, donors=donors)
    return usable


def first_truth(study: Study, reference: Reference | None = None, cohort: Cohort | None = None) -> Truth | None:
    """Give the first of the `known_truths`, if there is any."""
    return next(iter(known_truths(study, reference, cohort).values()), None)


def _mean_nuclei(study: Study, truth: Truth) -> pd.Series | None:
    if not study.has("nuclei_proportions"):
        return None
    mean = pool(study.nuclei_proportions, truth.labels).mean()
    return mean if truth.proportions.columns.isin(mean.index).all() else None


def scored_fractions(truth: Truth | None) -> str:
    """Choose ``native`` as the DLPFC benchmark did, unless the truth is a share of RNA, which every method can give."""
    return "rna" if truth is not None and truth.share_of == "rna" else "native"


def composition(reference: Reference, share_of: str) -> pd.Series | None:
    """Give each type's share of the reference's ``cells`` or ``rna``; a signature has no composition."""
    if not reference.has("summary"):
        return None
    amounts = reference.cell_counts.sum() if share_of == "cells" else reference.pseudobulk.by_type().sum()
    return shares(amounts.to_frame().T).iloc[0]


def per_sample(by_block: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Repeat each block's row for each of its bulk samples."""
    return by_block.reindex(cohort.samples["block"]).set_axis(cohort.samples.index)


def _in_terms_of(truth: Truth, cell_types: pd.Index, study: Study) -> Truth:
    labels = study.common_labels(cell_types, truth.proportions.columns)
    pooled = pool_known(truth.proportions, labels)
    pooled = pooled.loc[:, pooled.columns.isin([labels[name] for name in cell_types])]
    return replace(truth, proportions=pooled.dropna(how="all").dropna(axis=1, how="all"), labels=labels)
