"""Differentially quantified genes (DQGs): what a protocol changes in the counts from one piece of tissue."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.parallel import parallel_map
from deconbook.io.matching import translate_genes
from deconbook.stats.dream import DreamResult, dream
from deconbook.stats.expression import expressed_genes
from deconbook.studies.roles import Cohort

BULK, NUCLEI = "bulk", "nuclei"
_USUAL_ORDER = ("polyA", "RiboZeroGold", "Total", "Cyto", "Nuc")


@dataclass(frozen=True)
class Rule:
    """A DQG has an FDR below ``fdr`` and an absolute log2 fold change above ``log_fold_change``."""

    fdr: float = 0.05
    log_fold_change: float = 1.0

    def __post_init__(self) -> None:
        if not (0 < self.fdr < 1 and self.log_fold_change >= 0):
            raise InputError("The FDR must lie between 0 and 1, and the log fold change must not be negative.")


@dataclass(frozen=True, eq=False)
class Comparison:
    """One group of samples against a baseline, ``within`` one stratum. Positive changes are higher in the group."""

    within: str
    group: str
    baseline: str
    result: DreamResult

    @property
    def title(self) -> str:
        """The stratum and the two groups."""
        return f"{self.within}: {self.group} against {self.baseline}"

    def called(self, rule: Rule) -> dict[tuple[str, str], pd.Index]:
        """Give the DQGs of each direction, by the names of the higher and the lower group."""
        table = self.result.table
        change = table.loc[table["fdr"] < rule.fdr, "log_fold_change"]
        return {
            (self.baseline, self.group): change.index[change < -rule.log_fold_change],
            (self.group, self.baseline): change.index[change > rule.log_fold_change],
        }


@dataclass(frozen=True, eq=False)
class Comparisons:
    """The comparisons that were ``made``, and sentences on those left out or fitted otherwise."""

    made: list[Comparison] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __add__(self, other: "Comparisons") -> "Comparisons":
        return Comparisons(self.made + other.made, self.notes + other.notes)

    def __bool__(self) -> bool:
        return bool(self.made)

    @property
    def genes(self) -> pd.Index:
        """The genes that were tested in any of them."""
        return pd.concat([comparison.result.table for comparison in self.made]).index.unique()

    def gene_lists(self, rule: Rule) -> dict[str, pd.Index]:
        """Give every list of DQGs, under a name such as ``Cyto: polyA > RiboZeroGold``."""
        return {
            f"{comparison.within}: {higher} > {lower}": genes
            for comparison in self.made
            for (higher, lower), genes in comparison.called(rule).items()
        }


@dataclass(frozen=True, eq=False)
class _Plan:
    within: str
    counts: pd.DataFrame
    samples: pd.DataFrame
    contrast: tuple[str, str, str]


def _fit(covariates: Sequence[str], plan: _Plan) -> Comparisons:
    _, group, baseline = plan.contrast
    try:
        result = dream(plan.counts, plan.samples, plan.contrast, covariates=covariates)
    except NotApplicableError as error:
        return Comparisons([], [f"{plan.within}: {group} was not compared with {baseline}. {error}"])
    comparison = Comparison(plan.within, group, baseline, result)
    return Comparisons([comparison], [f"{comparison.title}. {note}" for note in result.notes])


def _fit_all(plans: list[_Plan], covariates: Sequence[str] = ()) -> Comparisons:
    return sum(parallel_map(partial(_fit, covariates), plans, progress="Comparing"), Comparisons())


def _levels(labels: pd.Series) -> list[str]:
    present = sorted(labels.dropna().unique())
    return [name for name in _USUAL_ORDER if name in present] + [name for name in present if name not in _USUAL_ORDER]


def _strata(samples: pd.DataFrame, column: str, default: str) -> dict[str, pd.DataFrame]:
    if column not in samples:
        return {default: samples}
    return {str(level): samples[samples[column] == level] for level in _levels(samples[column])}


def _not_counts(*tables: Bulk) -> list[str]:
    return [f"dream needs counts, and {bulk.name} is in {bulk.units}." for bulk in tables if bulk.units != "counts"]


def compare_protocols(
    cohort: Cohort, column: str, *, within: str, covariates: Sequence[str] = (), lowest_mean: float = 0.1
) -> Comparisons:
    """Compare each pair of a sample column's values by `dream`, apart for each value of the column ``within``.

    Parameters
    ----------
    covariates
        Columns to adjust for. Those that the sample table lacks are left out, with a note.
    lowest_mean
        As for `expressed_genes`, which is applied to all samples together.
    """
    if reasons := _not_counts(cohort.bulk):
        return Comparisons([], reasons)
    counts = cohort.bulk.values.loc[expressed_genes(cohort.bulk, lowest_mean=lowest_mean)]
    plans = [
        _Plan(name, counts, samples, (column, group, baseline))
        for name, samples in _strata(cohort.samples, within, "all samples").items()
        for baseline, group in combinations(_levels(samples[column]), 2)
    ]
    present = [name for name in covariates if name in cohort.samples]
    notes = [f"The samples have no '{name}' to adjust for." for name in covariates if name not in present]
    return Comparisons([], notes) + _fit_all(plans, present)


def compare_with_nuclei(cohort: Cohort, *, lowest_mean: float = 0.1) -> Comparisons:
    """Compare bulk samples with the summed nuclei of the same tissue by `dream`, apart for each library type.

    Where there are several extractions, only ``Total`` is used. Without donors, each piece of tissue counts as one.
    """
    if reasons := _not_counts(cohort.bulk, cohort.pseudobulk):
        return Comparisons([], reasons)
    samples = cohort.samples if cohort.has("samples") else pd.DataFrame(index=cohort.bulk.samples)
    samples = samples.assign(block=samples.get("block", samples.index))
    samples = samples.assign(donor=samples.get("donor", samples["block"]))
    samples = _strata(samples, "library_prep", "Total").get("Total", samples)
    samples = samples[samples["block"].isin(cohort.pseudobulk.samples)]
    genes = expressed_genes(cohort.bulk, lowest_mean=lowest_mean)
    nuclei = cohort.pseudobulk.values.groupby(translate_genes(cohort.pseudobulk.genes, genes)).sum()
    genes = genes[genes.isin(nuclei.index)]
    if samples.empty or genes.empty:
        return Comparisons([], [f"The bulk and the nuclei of '{cohort.name}' share no blocks, or no genes."])
    plans = []
    for name, libraries in _strata(samples, "library_type", cohort.name).items():
        blocks = libraries.drop_duplicates("block")
        parts = [cohort.bulk.values.loc[genes, libraries.index], nuclei.loc[genes, blocks["block"]]]
        both = pd.concat([libraries.assign(assay=BULK), blocks.assign(assay=NUCLEI)], ignore_index=True)
        plans.append(_Plan(name, pd.concat(parts, axis=1, ignore_index=True), both, ("assay", NUCLEI, BULK)))
    return _fit_all(plans)
