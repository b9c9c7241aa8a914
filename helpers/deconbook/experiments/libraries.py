"""The design of a cohort, and the libraries that its quality checks single out."""

import numpy as np
import pandas as pd

from deconbook.stats.components import Components, principal_components
from deconbook.stats.expression import as_rates, expressed_genes
from deconbook.studies.roles import Cohort, Study

FACTORS = {"library_type": "library type", "library_prep": "extraction", "round": "sequencing round"} | {
    name: name for name in ("region", "diagnosis", "donor", "block")
}
_PROTOCOL = ("library_type", "library_prep")


def design_factors(cohort: Cohort) -> pd.DataFrame:
    """Give the known sample columns that divide the samples into groups: more than one, and fewer than the samples."""
    samples = cohort.samples if cohort.has("samples") else pd.DataFrame(index=cohort.bulk.samples)
    known = samples[[name for name in FACTORS if name in samples]]
    return known[[name for name, labels in known.items() if 1 < labels.nunique() < labels.count()]]


def protocols(cohort: Cohort) -> pd.Series:
    """Name each sample's library type and extraction, as far as they vary."""
    factors = design_factors(cohort)
    columns = factors[[name for name in _PROTOCOL if name in factors]].astype(object).fillna("unknown")
    return pd.Series([" ".join(map(str, row)) or "all samples" for row in columns.to_numpy()], factors.index)


def design_summary(cohort: Cohort) -> pd.DataFrame:
    """Give, for each of the `design_factors`, its number of groups and the sizes of the smallest and the largest."""
    sizes = {name: labels.astype(object).value_counts() for name, labels in design_factors(cohort).items()}
    rows = {FACTORS[name]: (len(counts), counts.min(), counts.max()) for name, counts in sizes.items()}
    return pd.DataFrame(rows, ["Groups", "Fewest samples", "Most samples"]).T


def as_sequenced(study: Study) -> Cohort:
    """Give the cohort that still has the failing libraries, or else the study itself."""
    return next(iter(study.cohorts_of("before_qc").values()), study)


def expression_components(cohort: Cohort, *, lowest_mean: float = 0.1, without: pd.Index | None = None) -> Components:
    """Find the principal components of log2(rate + 1) over the expressed genes, ``without`` some samples."""
    bulk = cohort.bulk if without is None else cohort.bulk.on_samples(cohort.bulk.samples.drop(without))
    rates = as_rates(bulk).values.loc[expressed_genes(bulk, lowest_mean=lowest_mean)]
    return principal_components(np.log2(rates + 1))
