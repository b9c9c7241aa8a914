"""What a study knows of its samples' composition, in the form that estimates are scored against."""

from dataclasses import replace

import pandas as pd

from deconbook.benchmark.truth import Truth
from deconbook.core.estimate import shares
from deconbook.core.reference import Reference
from deconbook.studies.labels import pool
from deconbook.studies.roles import Study

_IMAGED = "Imaged share of nuclei"


def confident_rows(measured: pd.DataFrame) -> pd.DataFrame:
    """Drop the imaging counts of low-confidence sections."""
    return measured[measured["confidence"] != "Low"]


def scored_rows(measured: pd.DataFrame) -> pd.DataFrame:
    """Keep the imaging counts that the DLPFC benchmark scored: no low-confidence section, and no ``Other``."""
    return confident_rows(measured).query("cell_type != 'Other'")


def imaged_proportions(measured: pd.DataFrame) -> pd.DataFrame:
    """Give `scored_rows` as blocks × cell types, with gaps."""
    return scored_rows(measured).pivot_table("proportion", "block", "cell_type")


def imaging_truth(study: Study) -> Truth:
    """Give the imaged proportions per block. The baseline is the mean share of those blocks' sequenced nuclei.

    Where the study does not give that for every type, it is `Truth`'s default.
    """
    nuclei = scored_rows(study.measured).groupby("cell_type")["nuclei_proportion"].mean()
    baseline, donors = nuclei if nuclei.notna().all() else None, study.measured.groupby("block")["donor"].first()
    return Truth(imaged_proportions(study.measured), baseline, donors, share_of="cells", title=_IMAGED)


def known_truths(study: Study, reference: Reference | None = None) -> dict[str, Truth]:
    """Give those of ``imaging``, ``cells`` and ``rna`` that the study knows for its bulk samples, in that order.

    Each is in the cell types that it shares with the reference (default: the study's), whose composition is the
    baseline. Every library of an imaged block repeats that block's measurement.
    """
    reference = study.reference if reference is None else reference
    donors = next((study.samples[name] for name in ("donor", "block") if study.has(f"samples.{name}")), None)
    truths = {}
    if study.has("measured", "samples.block"):
        truths["imaging"] = Truth(
            per_sample(imaged_proportions(study.measured), study), share_of="cells", title=_IMAGED
        )
    if study.has("cell_truth"):
        truths["cells"] = Truth(study.cell_truth, share_of="cells", title="True share of cells")
    if study.has("truth"):
        truths["rna"] = Truth(study.truth)
    usable = {
        name: _in_terms_of(truth.on_samples(study.bulk.samples), reference.cell_types, study)
        for name, truth in truths.items()
    }
    return {
        name: replace(truth, baseline=composition(reference, truth.share_of), donors=donors)
        for name, truth in usable.items()
        if not truth.proportions.empty
    }


def scored_fractions(truth: Truth | None) -> str:
    """Choose ``native`` as the DLPFC benchmark did, unless the truth is a share of RNA, which every method can give."""
    return "rna" if truth is not None and truth.share_of == "rna" else "native"


def composition(reference: Reference, share_of: str) -> pd.Series | None:
    """Give each type's share of the reference's ``cells`` or ``rna``; a signature has no composition."""
    if not reference.has("summary"):
        return None
    amounts = reference.cell_counts.sum() if share_of == "cells" else reference.pseudobulk.by_type().sum()
    return shares(amounts.to_frame().T).iloc[0]


def per_sample(by_block: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Repeat each block's row for each of its bulk samples."""
    return by_block.reindex(study.samples["block"]).set_axis(study.samples.index)


def _in_terms_of(truth: Truth, cell_types: pd.Index, study: Study) -> Truth:
    labels = study.common_labels(cell_types, truth.proportions.columns)
    # A pooled type is known only where all its parts were measured.
    pooled = pool(truth.proportions, labels).mask(pool(truth.proportions.isna().astype(int), labels) > 0)
    pooled = pooled.loc[:, pooled.columns.isin([labels[name] for name in cell_types])]
    return replace(truth, proportions=pooled.dropna(how="all").dropna(axis=1, how="all"), labels=labels)
