"""The sums over a reference's cells that most methods need."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Pseudobulk:
    """Counts summed over the cells of each cell type in each donor.

    Attributes
    ----------
    counts
        Genes × groups. The columns are the ``(cell_type, donor)`` pairs that have cells.
    cells
        The number of cells in each group.
    """

    counts: pd.DataFrame
    cells: pd.Series

    def by_type(self) -> pd.DataFrame:
        """Sum over donors, giving genes × cell types."""
        return self.by_level("cell_type")

    def by_level(self, level: str) -> pd.DataFrame:
        """Sum the groups that share a ``cell_type`` or a ``donor``, in the order in which those first appear."""
        codes, names = pd.factorize(self.cells.index.get_level_values(level))
        groups = self.counts.to_numpy().T
        sums = np.array([groups[codes == code].sum(axis=0) for code in range(len(names))])
        return pd.DataFrame(sums.T, self.counts.index, names, copy=False)

    def on_genes(self, genes: pd.Index) -> Pseudobulk:
        """Keep these genes."""
        return Pseudobulk(self.counts.loc[genes], self.cells)


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over the cells of each type, each genes × cell types, of terms in a cell's count x and total t.

    Attributes
    ----------
    detected
        The number of cells with x > 0.
    log_normalised
        The sum of log2(x · mean(t) / t + 1).
    squares
        The sum of x².
    log_count, log_count_squares
        The sums of log2(x + 0.1) and of its square, over the cells with x > 0.
    share
        The sum of x / t.
    """

    detected: pd.DataFrame
    log_normalised: pd.DataFrame
    squares: pd.DataFrame
    log_count: pd.DataFrame
    log_count_squares: pd.DataFrame
    share: pd.DataFrame

    def on_genes(self, genes: pd.Index) -> Moments:
        """Keep these genes. The totals t stay those of all genes."""
        return Moments(*(getattr(self, term.name).loc[genes] for term in fields(self)))


@dataclass(frozen=True, eq=False)
class Summary:
    """All that the methods without need of single cells read from an atlas."""

    pseudobulk: Pseudobulk
    moments: Moments
    types_as_met: pd.Index
