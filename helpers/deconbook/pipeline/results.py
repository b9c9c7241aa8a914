"""All that one run found, from which its tables, report and methods paragraph are written."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from deconbook.core.estimate import Estimate
from deconbook.methods.registry import get_method
from deconbook.pipeline.analysis import Analysis
from deconbook.stats.design import Design
from deconbook.stats.differential import explained_by_composition

FDR = 0.05


def unit(estimate: Estimate) -> str:
    """Say what an estimate's numbers are."""
    if estimate.fraction_of is None:
        return "score"
    if estimate.fraction_of == "rna" and estimate.rna_per_unit is not None:
        return f"share of {get_method(estimate.method).share_of}"
    return {"rna": "share of RNA", "cells": "share of cells", "measured": "calibrated share"}[estimate.fraction_of]


@dataclass(frozen=True, eq=False)
class Comparison:
    """The tests between groups.

    Attributes
    ----------
    design
        Who is compared with whom, and what is adjusted for.
    shares
        The tests of the leading method's shares: the table ``groups.tsv``.
    replications
        The same tests with each other method and reference, which the columns ``kind`` and ``source`` name.
    genes
        The table ``genes.tsv``, if it was asked for.
    """

    design: Design
    shares: pd.DataFrame
    replications: pd.DataFrame
    genes: pd.DataFrame | None = None

    @property
    def findings(self) -> pd.DataFrame:
        """The rows of `shares` that pass the FDR, the strongest first."""
        return self.shares[self.shares["fdr"] < FDR].sort_values("p", kind="stable")

    @cached_property
    def explained_genes(self) -> pd.DataFrame:
        """The rows of `genes` whose difference composition explains, the strongest first."""
        if self.genes is None:
            return pd.DataFrame()
        return self.genes[explained_by_composition(self.genes, FDR)].sort_values("p_unadjusted", kind="stable")


@dataclass(eq=False)
class Results:
    """One run.

    Attributes
    ----------
    analysis
        Every method, with the first reference.
    references
        The leading method's estimate with each reference, the first included, by the name that the user gave.
    batch_note
        How a batch's effect was removed from the bulk, if it was.
    comparison, calibrated
        The tests between groups, and the estimate in the terms of the measured samples.
    notes
        Sentences on the sample table and on the further references.
    """

    analysis: Analysis
    references: dict[str, Estimate] = field(default_factory=dict)
    batch_note: str = ""
    comparison: Comparison | None = None
    calibrated: Estimate | None = None
    notes: list[str] = field(default_factory=list)
