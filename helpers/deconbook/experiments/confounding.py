"""What a gap in composition does to a comparison of two groups, and how much of it adjustment undoes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import Mixtures, split_reference, two_group_mixtures
from deconbook.core.bulk import Bulk
from deconbook.core.errors import unknown
from deconbook.core.parallel import parallel_map
from deconbook.core.reference import Reference
from deconbook.experiments.pools import leading_markers
from deconbook.methods.apply import deconvolve
from deconbook.stats.design import design_matrix
from deconbook.stats.differential import (
    FORMS,
    composition_terms,
    differential_expression,
    linear_model,
    log_expression,
    testable_genes,
)
from deconbook.stats.enrichment import overlap_test

CONTRAST = ("group", "B", "A")
ALPHA = 0.05
ADJUSTMENTS = ("none", *FORMS, "estimated")


@dataclass(frozen=True, eq=False)
class Experiment:
    """Two groups of mixtures that differ in one type's share of cells.

    Attributes
    ----------
    pool, reference
        The cells that are mixed, and the other cells, from which ``method`` estimates composition.
    samples, cells
        Mixtures per group, and cells per mixture.
    """

    name: str
    pool: Reference
    reference: Reference
    cell_type: str
    method: str = "ballast"
    samples: int = 50
    cells: int = 500

    @property
    def title(self) -> str:
        """The varied type and its pool."""
        return f"{self.cell_type} in {self.name}"

    @cached_property
    def expressed(self) -> pd.Index:
        """The genes above 10 CPM in the pool."""
        totals = self.pool.pseudobulk.counts.sum(axis=1)
        return self.pool.genes[totals > totals.sum() / 1e5]

    @cached_property
    def markers(self) -> dict[str, pd.Index]:
        """Each type's 100 best markers."""
        return leading_markers(self.reference, self.expressed)

    def mix(self, gap: float, rng: np.random.Generator) -> Mixtures:
        """Draw both groups."""
        return two_group_mixtures(self.pool, self.cell_type, gap=gap, samples=self.samples, cells=self.cells, seed=rng)

    def changes(self, fold: float, rng: np.random.Generator) -> pd.Series:
        """Choose the type's markers and as many genes that mark no type, half of each to go up and half down."""
        markers = self.markers[self.cell_type]
        others = self.expressed.difference([gene for genes in self.markers.values() for gene in genes])
        genes = [*rng.permutation(markers), *rng.permutation(others)[: len(markers)]]
        return pd.Series(np.resize([fold, 1 / fold], len(genes)), genes)

    def estimate(self, bulk: Bulk) -> pd.DataFrame:
        """Estimate the shares of RNA."""
        return deconvolve(bulk, self.reference, method=self.method).proportions

    def compare(self, mixed: Mixtures, adjustments: Sequence[str] = ADJUSTMENTS) -> Iterator[tuple[str, pd.DataFrame]]:
        """Fit the linear model of `differential_expression` under each adjustment, normalising only once.

        A form of `FORMS` takes the varied type's true share of cells, and ``estimated`` all estimated shares, linearly.
        """
        assert mixed.groups is not None and mixed.cells is not None
        tested = mixed.groups == CONTRAST[1]
        values = log_expression(mixed.bulk, testable_genes(mixed.bulk, tested))
        for name in adjustments:
            if name == "estimated":
                terms = composition_terms(self.estimate(mixed.bulk))
            else:
                terms = mixed.cells[[]] if name == "none" else composition_terms(mixed.cells[[self.cell_type]], name)
            yield name, linear_model(values, design_matrix(tested, terms))


def experiments_on(
    pools: Mapping[str, Reference], cell_type: str = "", *, method: str = "ballast", seed: int = 0
) -> list[Experiment]:
    """Halve each pool that has ``cell_type``. Without one, each pool's commonest type is varied."""
    chosen = {name: pool for name, pool in pools.items() if not cell_type or cell_type in pool.cell_types}
    if not chosen:
        raise unknown("cell type", cell_type, sorted({name for pool in pools.values() for name in pool.cell_types}))
    return [
        Experiment(name, *split_reference(pool, seed=seed), cell_type or pool.cell_counts.sum().idxmax(), method)
        for name, pool in chosen.items()
    ]


def null_rates(result: pd.DataFrame) -> dict[str, float]:
    """Count the ``genes`` and the ``false_positives`` at an FDR of 0.05, and give the ``rate`` of p below 0.05."""
    calls, rate = int((result["fdr"] < ALPHA).sum()), (result["p"].dropna() < ALPHA).mean()
    return {"genes": len(result), "false_positives": calls, "rate": rate}


def mean_rates(table: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Average rows of `null_rates` by these columns, for display."""
    means = table.groupby(list(by), sort=False)[["false_positives", "rate"]].mean()
    return pd.DataFrame({"Genes called": means["false_positives"].round().astype(int), "p < 0.05": means["rate"]})


def rates_by_gap(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Average the rates in tables of `false_positives`, as absolute gaps × adjustments."""
    table = pd.concat(tables.values(), ignore_index=True)
    return table.assign(gap=table["gap"].abs()).pivot_table("rate", "gap", "adjustment")[list(ADJUSTMENTS)]


def share_called(tables: Mapping[str, pd.DataFrame]) -> float:
    """Give the share of genes called without adjustment at the widest gap, over tables of `false_positives`."""
    table = pd.concat(tables.values(), ignore_index=True)
    widest = table[(table["adjustment"] == "none") & (table["gap"].abs() == table["gap"].abs().max())]
    return widest["false_positives"].sum() / widest["genes"].sum()


def false_positives(
    experiment: Experiment, gaps: Sequence[float], *, replicates: int = 1, seed: int = 0
) -> pd.DataFrame:
    """Compare groups in which no gene differs within any cell type, so that every call is false.

    Returns
    -------
    One row per data set and adjustment: ``gap``, ``adjustment``, the columns of `null_rates`, and ``up`` and ``down``,
    the p-values for the varied type's markers among the genes called higher and lower in group B.
    """
    runs = parallel_map(partial(_null_run, experiment), np.repeat(gaps, replicates), seed=seed, progress="Simulating")
    return pd.DataFrame([row for rows in runs for row in rows])


def _null_run(experiment: Experiment, gap: float, rng: np.random.Generator) -> list[dict[str, object]]:
    rows = []
    for name, result in experiment.compare(experiment.mix(gap, rng)):
        markers = {"markers": experiment.markers[experiment.cell_type]}
        tests = overlap_test(called_genes(result), markers, result.index).set_index("query")["p"]
        rows.append({"gap": gap, "adjustment": name, **null_rates(result), **tests})
    return rows


def called_genes(result: pd.DataFrame) -> dict[str, pd.Index]:
    """Give the genes that are ``up`` and ``down`` at an FDR of 0.05."""
    called = result[result["fdr"] < ALPHA]
    return {"up": called.index[called["t"] > 0], "down": called.index[called["t"] < 0]}


def compare_models(experiment: Experiment, gaps: Sequence[float], *, genes: int, seed: int = 0) -> pd.DataFrame:
    """Give gaps × (model, adjustment): the share of ``genes`` random genes with p below 0.05, with none changed."""
    rng, rates = np.random.default_rng(seed), {}
    chosen = rng.permutation(experiment.expressed)[:genes]
    for gap in gaps:
        mixed = experiment.mix(gap, rng)
        assert mixed.groups is not None and mixed.cells is not None
        bulk = replace(mixed.bulk, values=mixed.bulk.values.loc[chosen])
        test = partial(differential_expression, bulk, mixed.groups.to_frame(), CONTRAST)
        rates[gap] = {
            (title, name): null_rates(test(composition=composition, model=model))["rate"]
            for model, title in [("linear", "Linear model"), ("pydeseq2", "PyDESeq2")]
            for name, composition in [("unadjusted", None), ("adjusted", mixed.cells[[experiment.cell_type]])]
        }
    return pd.DataFrame(rates).T.rename_axis("Gap")
