"""Composition by brain region, and its check against staining."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from deconbook.benchmark.grid import Grid, run_grid
from deconbook.benchmark.measured import known_truths
from deconbook.benchmark.truth import Truth
from deconbook.io.matching import translate_genes
from deconbook.studies.labels import pool
from deconbook.studies.roles import Cohort, Study

OWN_GENE = "the stained gene's RNA"


@dataclass(frozen=True, eq=False)
class Regional:
    """A cohort with ``samples.region``, deconvolved as one with the study's reference, into shares of RNA."""

    study: Study
    cohort: Cohort
    methods: Sequence[str]
    seed: int = 0

    @cached_property
    def grid(self) -> Grid:
        """Each method's estimate, on its own marker set."""
        return run_grid(self.cohort.bulk, self.study.reference, self.methods, seed=self.seed)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Samples × cell types, by method."""
        return {method: estimate.values for method, estimate in self.grid.by("method").items()}

    @property
    def region(self) -> pd.Series:
        """Each sample's region."""
        return self.cohort.samples["region"]

    @property
    def stained_estimates(self) -> dict[str, pd.DataFrame]:
        """`tables`, with types pooled where one stain marks several."""
        labels = self.study.common_labels(self.study.reference.cell_types, self.cohort.stains.columns)
        return {method: pool(table, labels) for method, table in self.tables.items()}

    @property
    def truth(self) -> Truth | None:
        """The cohort's known shares of RNA, in the types that the reference has."""
        return known_truths(replace(self.study, roles=self.cohort.roles), self.study.reference).get("rna")

    def means(self) -> dict[str, pd.DataFrame]:
        """Give each method's regions × cell types."""
        return {method: table.groupby(self.region).mean() for method, table in self.tables.items()}

    def variation(self) -> pd.DataFrame:
        """Give, per method, how much its estimates differ between regions.

        ``spread`` is the standard deviation of the regions' means, averaged over types. ``explained`` is the share of
        the variance between samples that lies between regions, with the types pooled.
        """
        rows = {}
        for method, table in self.tables.items():
            by_region = table.groupby(self.region)
            explained = by_region.transform("mean").var().sum() / table.var().sum()
            rows[method] = {"spread": by_region.mean().std().mean(), "explained": explained}
        return pd.DataFrame(rows, ["spread", "explained"]).T.rename_axis("method")

    def against_stains(self, genes: Sequence[str] = ()) -> pd.DataFrame:
        """Give Spearman's correlation of each stain with the estimate of its type, over all samples and within regions.

        Parameters
        ----------
        genes
            The gene of each stained protein, as ``Astro=GFAP``. Its own expression is a row too, where the bulk has it.
        """
        stains, bulk = self.cohort.stains, self.cohort.bulk
        signals = self.stained_estimates
        wanted = pd.Series(dict(pair.partition("=")[::2] for pair in genes), dtype=object)
        ids = pd.Series(translate_genes(pd.Index(wanted), bulk.genes), wanted.index)
        if len(ids := ids[ids.isin(bulk.genes)]):
            values = bulk.cpm() if bulk.units == "counts" else bulk.values
            signals[OWN_GENE] = values.loc[ids].set_axis(ids.index).T
        rows = {
            (name, signal): _rank_correlations(table[name], stains[name], self.region)
            for name in stains
            for signal, table in signals.items()
            if name in table
        }
        index = pd.MultiIndex.from_tuples(rows, names=["cell_type", "signal"])
        return pd.DataFrame(list(rows.values()), index, ["samples", "overall", "within regions"])


def _rank_correlations(signal: pd.Series, stain: pd.Series, region: pd.Series) -> tuple[int, float, float]:
    both = pd.DataFrame({"signal": signal, "stain": stain}).dropna()
    ranks = both.groupby(region).rank(pct=True)
    within = ranks - ranks.groupby(region).transform("mean")
    return len(both), both.corr("spearman").iloc[0, 1], within.corr().iloc[0, 1]


def regional_results(study: Study, methods: Sequence[str], *, seed: int = 0) -> dict[str, Regional]:
    """Give the study's cohorts of regions, or else its own samples if they have a region."""
    cohorts = study.cohorts_of("regions") or ({study.name: study} if study.has("samples.region") else {})
    return {name: Regional(study, cohort, methods, seed) for name, cohort in cohorts.items()}


def cohort_overview(results: Mapping[str, Regional]) -> pd.DataFrame:
    """Give each cohort's size, and the fewest markers that any method had on it."""
    rows = {
        name: {
            "samples": len(result.region),
            "regions": result.region.nunique(),
            "genes": len(result.cohort.bulk.genes),
            "fewest markers": min(result.grid.genes.values(), default=0),
        }
        for name, result in results.items()
    }
    return pd.DataFrame(rows).T.rename_axis("cohort")
