"""A comparison of cases with controls, with and without composition."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing, unknown
from deconbook.core.reference import Reference
from deconbook.experiments.confounding import ALPHA, called_genes
from deconbook.experiments.pools import leading_markers
from deconbook.experiments.quantified_genes import sets_on_ids
from deconbook.io.matching import translate_genes
from deconbook.io.side_tables import read_sample_table
from deconbook.methods.apply import deconvolve
from deconbook.methods.registry import get_method
from deconbook.stats.differential import Contrast, compared_bulk, differential_expression, has_repeats
from deconbook.stats.enrichment import over_representation, overlap_test
from deconbook.studies.roles import Cohort, Study

USUAL_COVARIATES = ("age", "sex", "rin", "region", "bank", "batch")


def find_cohort(study: Study, group: str = "diagnosis", sample_table: str = "") -> Cohort | None:
    """Find the samples to compare: the study's own, if ``sample_table`` is given or they have the column ``group``.

    Or else its first case-control cohort. None means that it has no groups and that none were asked for.
    """
    if sample_table or study.has(f"samples.{group}"):
        return study
    return next(iter(study.cohorts_of("case_control").values()), None if group == "diagnosis" else study)


@dataclass(frozen=True, eq=False)
class CaseControl:
    """What `compare_groups` found.

    Attributes
    ----------
    composition
        The estimated shares of RNA.
    results
        The tables of `differential_expression`, ``unadjusted`` and ``adjusted`` for composition.
    notes
        Sentences on the model.
    """

    bulk: Bulk
    samples: pd.DataFrame
    reference: Reference
    contrast: Contrast
    composition: pd.DataFrame
    results: dict[str, pd.DataFrame]
    notes: list[str]

    @property
    def genes(self) -> pd.Index:
        """The tested genes."""
        return self.results["adjusted"].index

    def shifts(self) -> pd.DataFrame:
        """Give each type's mean share by group, their difference, and the p-value of Wilcoxon's rank-sum test."""
        from scipy.stats import mannwhitneyu

        column, *levels = self.contrast
        cases, controls = (self.composition[self.samples[column] == level] for level in levels)
        table = pd.DataFrame({levels[1]: controls.mean(), levels[0]: cases.mean()})
        return table.assign(difference=cases.mean() - controls.mean(), p=mannwhitneyu(cases, controls).pvalue)

    @cached_property
    def gene_lists(self) -> dict[str, pd.Index]:
        """The genes called in each direction: only without adjustment, by both analyses, and only with it."""
        without, within = (called_genes(result) for result in self.results.values())
        lists = {}
        for side in without:
            lists[f"{side}, unadjusted only"] = without[side].difference(within[side])
            lists[f"{side}, both"] = without[side].intersection(within[side])
            lists[f"{side}, adjusted only"] = within[side].difference(without[side])
        return lists

    def calls(self, analysis: str) -> pd.Index:
        """Give the genes that the ``unadjusted`` or the ``adjusted`` analysis calls at an FDR of 0.05."""
        return self.genes[self.results[analysis]["fdr"] < ALPHA]

    def overlap(self) -> pd.DataFrame:
        """Count `gene_lists`, as direction × analysis."""
        counts = pd.Series({tuple(name.split(", ")): len(genes) for name, genes in self.gene_lists.items()})
        return counts.unstack()[counts.index.unique(1)]

    def marker_enrichment(self) -> pd.DataFrame:
        """Give `overlap_test` of each list against each type's 100 best markers."""
        own_ids = translate_genes(self.genes, self.reference.genes)
        markers = sets_on_ids(leading_markers(self.reference, own_ids), self.genes)
        return overlap_test(self.gene_lists, markers, self.genes)

    def enriched_terms(self, gene_sets: Mapping[str, Collection[str]]) -> pd.DataFrame:
        """Give each list's significant sets, at most three, by `over_representation` among the tested genes."""
        table = over_representation(self.gene_lists, sets_on_ids(gene_sets, self.genes), self.genes)
        best = table[table["fdr"] < ALPHA].groupby("query").head(3)
        return best.set_index("query")[["gene_set", "overlap", "expected", "fdr"]]

    def against_truth(self, changed: pd.Index) -> pd.DataFrame:
        """Count each analysis's calls, and give the share that is false and the share of changed genes found."""
        rows = {}
        for name in self.results:
            true = self.calls(name).isin(changed)
            rows[name] = len(true), (~true).sum() / max(len(true), 1), true.sum() / self.genes.isin(changed).sum()
        return pd.DataFrame(rows.values(), list(rows), ["called", "false share", "changed genes found"])

    def table(self) -> pd.DataFrame:
        """Put both analyses side by side, ordered by the adjusted p-value."""
        both = pd.concat([table.add_suffix(f"_{name}") for name, table in self.results.items()], axis=1)
        return both.sort_values("p_adjusted", kind="stable")


def compare_groups(
    study: Study,
    cohort: Cohort,
    *,
    sample_table: str = "",
    group: str = "diagnosis",
    levels: Sequence[str] = ("Control",),
    covariates: Sequence[str] = ("usual",),
    adjust_for: Sequence[str] = (),
    method: str = "ballast",
    form: str = "linear",
    model: str = "linear",
    donor: str = "donor",
) -> CaseControl:
    """Estimate a cohort's composition, and test its genes without and with that as a covariate.

    Parameters
    ----------
    sample_table
        A file to use in place of the cohort's own sample table.
    group, levels
        The column that holds the groups; the baseline, and the group of interest if there are more than two.
    covariates
        Further columns. ``usual`` stands for those of `USUAL_COVARIATES` that the table has.
    adjust_for
        The cell types to adjust for; by default all.
    form, model, donor
        As for `differential_expression`. An empty ``donor`` takes all samples as independent.
    """
    samples = read_sample_table(sample_table) if sample_table else cohort.samples
    if group not in samples:
        raise unknown("sample column", group, samples.columns)
    samples = samples.assign(**{group: samples[group].map(_as_label, na_action="ignore")})
    usual = [name for name in USUAL_COVARIATES if name in samples and name != group]
    covariates = list(dict.fromkeys(column for name in covariates for column in (usual if name == "usual" else [name])))
    contrast = _contrast(samples[group], levels)
    bulk, samples = compared_bulk(cohort.bulk, samples, contrast, covariates)
    reference = cohort.reference if cohort.has("reference") else study.reference
    composition = deconvolve(bulk, reference, method=method).proportions
    for name in adjust_for:
        if name not in composition:
            raise unknown("cell type", name, composition.columns)
    test = partial(differential_expression, bulk, samples, contrast, covariates=covariates, form=form, model=model)
    results = {
        name: test(composition=shares, donor=donor or None)
        for name, shares in [("unadjusted", None), ("adjusted", composition[list(adjust_for or composition.columns)])]
    }
    sizes = samples[group].value_counts()
    notes = [
        f"{sizes[contrast[1]]} samples of {contrast[1]} are compared with {sizes[contrast[2]]} of {contrast[2]}.",
        f"Covariates in both analyses: {', '.join(covariates) or 'none'}.",
        f"Composition is estimated by {get_method(method).title} with {reference.name}.",
        f"The second analysis adjusts for {', '.join(adjust_for) or 'all types'} ({form} terms).",
    ]
    if donor not in covariates and has_repeats(samples, donor or None):
        notes.append("Some donors gave several samples, so the model is dream, with an intercept per donor.")
        notes.append("The rank-sum test of composition takes those samples as independent, so read it as a guide.")
    return CaseControl(bulk, samples, reference, contrast, composition, results, notes)


def _as_label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _contrast(groups: pd.Series, levels: Sequence[str]) -> Contrast:
    found = list(groups.dropna().unique())
    if not levels or levels[0] not in found:
        raise unknown("baseline group", ", ".join(levels[:1]), found)
    others = list(levels[1:]) or [name for name in found if name != levels[0]]
    if len(others) != 1:
        raise InputError(f"The column '{groups.name}' holds {listing(found)}: name a baseline and one other group.")
    return str(groups.name), others[0], levels[0]
