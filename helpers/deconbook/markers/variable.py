"""Highly variable genes of a single-cell reference."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from deconbook.core.cells import Cells
from deconbook.core.errors import InputError
from deconbook.core.reference import Reference
from deconbook.core.sources import Block, CountSource, Span
from deconbook.stats.variance_model import model_gene_variance

_models: WeakKeyDictionary[Reference, dict[tuple[str, ...], pd.DataFrame]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _SquaredLogs:
    """A source's counts x, read as log2(x · scale + 1)², with one scale per cell."""

    counts: CountSource
    scales: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.shape

    def spans(self) -> list[Span]:
        return self.counts.spans()

    def read(self, span: Span) -> Block:
        block = self.counts.read(span)
        scales = self.scales[span.cells]
        values = np.repeat(scales, np.diff(block.indptr)) if block.by_cell else scales[block.indices]
        values *= block.data
        values += 1
        return block._replace(data=np.square(np.log2(values, out=values), out=values))


def _log_moments(reference: Reference) -> tuple[pd.Series, pd.Series]:
    cells = reference.cells
    count = len(cells.rows)
    totals = cells.totals
    scales = np.zeros(cells.source.shape[0])
    scales[cells.rows] = totals.mean() / np.where(totals > 0, totals, np.inf)
    squares = Cells(_SquaredLogs(cells.source, scales), cells.rows, cells.columns).group_sums(np.zeros(count, int), 1)
    means = reference.moments.log_normalised.sum(axis=1) / count
    return means, (squares[0] - count * means**2) / (count - 1)


def gene_variances(reference: Reference, genes: pd.Index) -> pd.DataFrame:
    """Fit `model_gene_variance` to these genes. Cells are scaled by their totals over all of the reference's genes."""
    models = _models.setdefault(reference, {})
    key = tuple(genes)
    if key not in models:
        means, variances = _log_moments(reference)
        models[key] = model_gene_variance(means.loc[genes], variances.loc[genes])
    return models[key].copy()


def variable_genes(reference: Reference, genes: pd.Index, proportion: float) -> pd.Index:
    """Give the genes with the most biological variance, highest first, as scran's ``getTopHVGs`` does.

    Parameters
    ----------
    genes
        The genes to fit the trend to, and to choose from.
    proportion
        The share to keep of the genes that lie above the trend, which are about half of all.
    """
    if not 0 < proportion <= 1:
        raise InputError(f"The proportion of variable genes must be above 0 and at most 1, not {proportion}.")
    model = gene_variances(reference, genes)
    # The trend passes through the median gene, which rounding must not put above it.
    above = model["biological"] > 1e-12 * model["total"]
    ranked = model.loc[above, "biological"].sort_values(ascending=False, kind="stable")
    return ranked.index[: round(proportion * len(ranked))]
