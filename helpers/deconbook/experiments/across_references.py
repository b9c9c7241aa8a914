"""One bulk table, deconvolved with references from several studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import pandas as pd

from deconbook.benchmark.consistency import correlation
from deconbook.benchmark.grid import Grid, run_grid
from deconbook.benchmark.measured import composition, known_truths, scored_fractions
from deconbook.benchmark.truth import Truth
from deconbook.studies.labels import pool
from deconbook.studies.roles import Study


def independent_references(study: Study, most: int) -> list[str]:
    """Name the main reference and further whole atlases, no two from one experiment."""
    chosen = list(study.references)[:1]
    for name in study.references_of("atlas", "many_donors"):
        if len(chosen) < most and not any(study.same_source(name, other) for other in chosen):
            chosen.append(name)
    return chosen


def has_truth(study: Study) -> bool:
    """Say whether anything is known of the composition of the study's bulk samples."""
    return study.has("truth") or study.has("cell_truth") or study.has("measured", "samples.block")


@dataclass(frozen=True, eq=False)
class Comparison:
    """References of one study, compared on its bulk. Each is used with its own labels, and the estimates then pooled.

    Attributes
    ----------
    study, names, methods
        The study, the names of its references, and the methods to run with each.
    scored
        Whether to give the kind of share that the study's truth is scored on. Otherwise all are shares of RNA.
    """

    study: Study
    names: Sequence[str]
    methods: Sequence[str]
    scored: bool = False
    seed: int = 0

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each reference's labels, mapped to the finest that all of them can express."""
        return self.study.common_labels(*(self.study.references[name].cell_types for name in self.names))

    @cached_property
    def shared_types(self) -> list[str]:
        """The common labels that every reference has."""
        held = [{self.labels[label] for label in self.study.references[name].cell_types} for name in self.names]
        return sorted(set.intersection(*held))

    @cached_property
    def truth(self) -> Truth | None:
        """The study's first known composition, on the shared types, with the first reference as its baseline."""
        truths = known_truths(self.study, self.study.references[self.names[0]].relabel(self.labels))
        for truth in truths.values():
            expressed = {truth.labels.get(name, name) for name in self.shared_types}
            if types := [name for name in truth.proportions if name in expressed]:
                return truth.on_types(types)
        return None

    @cached_property
    def grid(self) -> Grid:
        """Every method with every reference, in the common labels."""
        references = {name: self.study.references[name] for name in self.names}
        fractions = scored_fractions(self.truth) if self.scored else "rna"
        grid = run_grid(self.study.bulk, references, self.methods, fractions=fractions, seed=self.seed)
        pooled = {run: replace(found, values=pool(found.values, self.labels)) for run, found in grid.estimates.items()}
        return replace(grid, estimates=pooled)

    def description(self) -> pd.DataFrame:
        """Give what each reference is and holds. A signature has no count of donors or cells."""
        rows = {}
        for name in self.names:
            reference, facts = self.study.references[name], self.study.reference_facts.loc[name]
            counts = reference.cell_counts if reference.has("summary") else None
            rows[name] = {
                "material": facts["material"] or None,
                "platform": facts["platform"] or None,
                "donors": None if counts is None else len(counts),
                "cells": None if counts is None else int(counts.to_numpy().sum()),
                "types": len(reference.cell_types),
                "genes": len(reference.genes),
            }
        return pd.DataFrame(rows, dtype=object).T.rename_axis("reference")

    def label_table(self) -> pd.DataFrame:
        """Give common labels × references: the reference's own labels that each stands for."""
        own = {name: self.study.references[name].cell_types.to_series() for name in self.names}
        joined = {name: labels.groupby(self.labels).agg(" + ".join) for name, labels in own.items()}
        return pd.DataFrame(joined).rename_axis("common label")

    def reference_compositions(self) -> pd.DataFrame:
        """Give references × common labels: the shares of cells, for the references that have cells."""
        found = {name: composition(self.study.references[name], "cells") for name in self.names}
        table = pd.DataFrame({name: shares for name, shares in found.items() if shares is not None}).T
        return pool(table, self.labels).fillna(0)

    def mean_estimates(self) -> dict[str, pd.DataFrame]:
        """Give each method's references × common labels: the mean over the samples. A lacking type counts as zero."""
        means: dict[str, dict[str, pd.Series]] = {}
        for run, estimate in self.grid.estimates.items():
            means.setdefault(run.method, {})[run.reference] = estimate.values.mean()
        return {method: pd.DataFrame(means[method]).T.fillna(0) for method in self.methods if method in means}

    def stability(self) -> pd.DataFrame:
        """Compare each method with itself, on the shared types, averaging over all pairs of references.

        ``shift`` is the mean absolute difference between the two estimates, and ``within`` their correlation across
        samples, averaged over types. Methods that could use only one reference are left out.
        """
        rows = {}
        for method in self.methods:
            tables = [e.values[self.shared_types] for run, e in self.grid.estimates.items() if run.method == method]
            pairs = [((a - b).abs().mean(axis=None), correlation(a, b, "within")) for a, b in combinations(tables, 2)]
            if pairs:
                rows[method] = pd.DataFrame(pairs, columns=["shift", "within"]).mean()
        return pd.DataFrame(rows, ["shift", "within"], dtype=float).T.rename_axis("method")

    def pull(self) -> pd.Series:
        """Give each method's slope of its mean estimate on the reference's composition, across references.

        Both are centred within each type. A method that ignores the reference's composition has 0, and one that
        returns it has 1. It needs two references with cells.
        """
        given = self.reference_compositions()
        slopes = {}
        for method, means in self.mean_estimates().items():
            x, y = (table - table.mean() for table in given.align(means, join="inner"))
            if (spread := (x**2).to_numpy().sum()) > 0:
                slopes[method] = (x * y).to_numpy().sum() / spread
        return pd.Series(slopes, dtype=float, name="slope").rename_axis("method")


def widest_range(means: Mapping[str, pd.DataFrame]) -> dict[str, str | float]:
    """Find the method and type whose mean estimate differs most between rows, and its lowest and highest row."""
    ranges = pd.concat({method: table.max() - table.min() for method, table in means.items()})
    method, cell_type = ranges.idxmax()
    column = means[method][cell_type]
    ends = {"low": column.min(), "high": column.max(), "low_name": column.idxmin(), "high_name": column.idxmax()}
    return {"method": method, "cell_type": cell_type, **ends}
