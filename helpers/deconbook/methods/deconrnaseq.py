"""DeconRNASeq: least squares on the simplex."""

import pandas as pd

from deconbook.core.errors import NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.methods.bulk_views import shared_cpm
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import simplex_least_squares


def _standardised(table: pd.DataFrame) -> pd.DataFrame:
    values = table.to_numpy()
    if len(flat := table.columns[values.min(axis=0) == values.max(axis=0)]):
        raise NotApplicableError(f"DeconRNASeq cannot scale {listing(flat)}, which is the same on every chosen gene.")
    return (table - values.mean(axis=0)) / values.std(axis=0, ddof=1)


def deconrnaseq(problem: Problem, *, scale: bool = True) -> Estimate:
    r"""Fit the bulk by least squares with proportions that sum to one (Gong and Szustakowski 2013).

    With $S$ the signature and $y$ a sample, both in CPM,

    $$\hat p = \arg\min_p \lVert Sp - y \rVert^2, \quad p \ge 0, \quad \textstyle\sum_k p_k = 1.$$

    Parameters
    ----------
    scale
        First standardise each column of $S$, and $y$, across the genes, as the original does.
        The scaling is never undone, so even a mixture without noise is not recovered exactly.
    """
    signature = problem.reference.signature(problem.shared_genes).loc[problem.genes]
    bulk = shared_cpm(problem, problem.genes)
    if scale:
        signature = _standardised(signature)
        bulk = _standardised(bulk)
    return Estimate(problem.table(simplex_least_squares(signature.to_numpy(), bulk.to_numpy().T)), "rna")


METHOD = Method(
    title="DeconRNASeq",
    idea="Least squares on standardised profiles",
    citation="gong2013",
    solve=deconrnaseq,
    needs="signature",
    share_of="RNA",
    cohort_dependent=False,
)
