"""Compartment-specific genes: those that nuclei hold more or less of than whole cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deconbook.benchmark.grid import SUTTON_SETS, run_grid
from deconbook.benchmark.scoring import accuracy_table
from deconbook.benchmark.truth import Truth
from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.reference import Reference
from deconbook.experiments.signatures import purity
from deconbook.io.matching import translate_genes
from deconbook.io.units import PER_LENGTH
from deconbook.stats.differential import linear_model, log_expression, testable_genes
from deconbook.studies.roles import Cohort, Study


def compartment_genes(nuclear: Bulk, whole: Bulk, *, fold: float = 1.3, fdr: float = 0.05) -> pd.DataFrame:
    """Find the genes that differ between nuclear and whole-cell RNA of the same tissue (Sutton et al. 2022).

    The test is a paired t-test on `log_expression`; the paper's is unpaired.

    Parameters
    ----------
    nuclear, whole
        Samples of one name are a pair. ``nuclear`` may be sequenced nuclear RNA or summed single nuclei.
    fold, fdr
        A gene is specific if it differs by more than this factor, below this false discovery rate.

    Returns
    -------
    One row per expressed gene, under the ids of ``whole``: ``log_fold_change`` (base 2, nuclear over whole),
    ``t``, ``p``, ``fdr``, and ``compartment``, which is ``nucleus``, ``cytoplasm`` or ``neither``.
    """
    if fold < 1 or not 0 < fdr <= 1:
        raise InputError(f"The fold must be at least 1 and the fdr from 0 to 1, not {fold} and {fdr}.")
    pairs = whole.samples.intersection(nuclear.samples)
    if len(pairs) < 3:
        names = f"{listing(nuclear.samples, 3)} against {listing(whole.samples, 3)}"
        raise NotApplicableError(f"Compartment-specific genes need three pairs of samples with one name: {names}.")
    if (nuclear.units in PER_LENGTH) != (whole.units in PER_LENGTH):
        raise NotApplicableError(f"Only one of {nuclear.name} and {whole.name} is corrected for gene length.")
    renamed = nuclear.values[pairs].groupby(translate_genes(nuclear.genes, whole.genes)).sum()
    both = Bulk(pd.concat([whole.values[pairs], renamed], axis=1, join="inner", ignore_index=True))
    if both.genes.empty:
        raise InputError(f"No genes are shared: {listing(nuclear.genes, 3)} against {listing(whole.genes, 3)}.")
    is_nuclear = pd.Series(np.repeat([False, True], len(pairs)))
    logs = log_expression(both, testable_genes(both, is_nuclear))
    design = np.insert(np.tile(np.eye(len(pairs)), (2, 1)), 1, is_nuclear, axis=1)
    table = linear_model(logs, design)
    specific = (table["fdr"] < fdr) & (table["log_fold_change"].abs() > np.log2(fold))
    side = np.where(table["log_fold_change"] > 0, "nucleus", "cytoplasm")
    return table.assign(compartment=np.where(specific, side, "neither"))


def _blocks(cohort: Cohort) -> pd.Series:
    """Give the block of each whole-cell library that has summed nuclei."""
    samples = cohort.samples if cohort.has("samples") else pd.DataFrame(index=cohort.bulk.samples)
    if "library_prep" in samples:
        samples = samples[~samples["library_prep"].isin(["Nuc", "Cyto"])]
    blocks = samples.get("block", samples.index.to_series())
    return blocks[blocks.isin(cohort.pseudobulk.samples)]


def paired_cohort(study: Study) -> Cohort | None:
    """Give the first cohort with a reference, a truth, and both bulk and summed nuclei of at least six blocks."""
    cohorts = (c for c in (study, *study.cohorts.values()) if c.has("bulk", "pseudobulk", "reference", "truth"))
    return next((cohort for cohort in cohorts if _blocks(cohort).nunique() >= 6), None)


def filter_trial(cohort: Cohort, methods: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Find the genes in every other block of a `paired_cohort`, and deconvolve the rest with and without them.

    Returns
    -------
    The table of `compartment_genes`, and an `accuracy_table` by ``genes`` and ``method``.
    """
    blocks = _blocks(cohort)
    finding = blocks.isin(blocks.unique()[::2])
    summed = cohort.bulk.values[blocks.index[finding]].T.groupby(blocks, observed=True).sum().T
    genes = compartment_genes(cohort.pseudobulk, replace(cohort.bulk, values=summed))
    references = {"all": cohort.reference, "filtered": without_compartment_genes(cohort.reference, genes)}
    estimates = run_grid(cohort.bulk.on_samples(blocks.index[~finding]), references, methods, SUTTON_SETS).by(
        "reference", "method"
    )
    truth = Truth(cohort.truth, donors=blocks).on_samples(blocks.index[~finding])
    return genes, accuracy_table(estimates, truth, names=("genes", "method"))


def without_compartment_genes(reference: Reference, compartments: pd.DataFrame) -> Reference:
    """Drop from a reference the genes that `compartment_genes` found specific. Genes that it did not test stay."""
    specific = translate_genes(compartments.index[compartments["compartment"] != "neither"], reference.genes)
    return reference.on_genes(reference.genes[~reference.genes.isin(specific)])


def purity_trial(
    study: Study, cohort: Cohort, references: Mapping[str, Reference], compartments: pd.DataFrame, method: str
) -> pd.DataFrame:
    """Summarise `purity` for each reference, with and without the specific genes, marking a flattered one."""
    filtered = {name: without_compartment_genes(reference, compartments) for name, reference in references.items()}
    columns: dict[str, pd.Series] = {}
    for genes, chosen in {"all genes": references, "filtered": filtered}.items():
        own = purity(study, cohort, chosen, method)
        columns |= {f"mean, {genes}": own.mean(), f"above 0.8, {genes}": (own > 0.8).sum() / own.count()}
    flattered = {name: f"{name} † (same source)" for name in references if study.same_source(name, cohort.name)}
    return pd.DataFrame(columns).rename(index=flattered)
