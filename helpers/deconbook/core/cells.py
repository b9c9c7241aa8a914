"""A view of chosen cells and genes of a count source, and the streaming passes over it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from scipy import sparse

from deconbook.core import kernels
from deconbook.core.errors import InputError
from deconbook.core.parallel import parallel_map
from deconbook.core.sources import CountSource, MemorySource, Span, WidenedSource

Result = TypeVar("Result")


def _positions(chosen: np.ndarray, size: int) -> np.ndarray:
    positions = np.full(size, -1)
    positions[chosen] = np.arange(len(chosen))
    return positions


@dataclass(frozen=True, eq=False)
class Cells:
    """Counts of cells × genes that are read when needed and never made dense.

    Attributes
    ----------
    source
        Where the counts are.
    rows, columns
        The source's cells and genes that this view shows, each at most once.
    """

    source: CountSource
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, source: CountSource | np.ndarray | sparse.sparray | sparse.spmatrix) -> "Cells":
        """View the whole of a source, or of a cells × genes matrix."""
        if isinstance(source, np.ndarray) or sparse.issparse(source):
            matrix = sparse.csr_array(source)
            if not matrix.has_canonical_format:
                matrix = matrix.copy()
                matrix.sum_duplicates()
            source = MemorySource(matrix)
        return cls(source, np.arange(source.shape[0]), np.arange(source.shape[1]))

    def on_cells(self, chosen: np.ndarray) -> "Cells":
        """View these cells, given as distinct positions or as a mask."""
        view = Cells(self.source, self.rows[chosen], self.columns)
        if "totals" in self.__dict__:
            view.__dict__["totals"] = self.totals[chosen]
        return view

    def on_genes(self, chosen: np.ndarray) -> "Cells":
        """View these genes, given as distinct positions or as a mask."""
        return Cells(self.source, self.rows, self.columns[chosen])

    def merge_genes(self, targets: np.ndarray) -> "Cells":
        """Sum the genes that share a target. Targets are 0, 1, 2, … and give the new order."""
        repeated = np.bincount(targets)[targets] > 1
        columns = np.empty(targets.max() + 1, int)
        columns[targets] = self.columns
        if not repeated.any():
            return Cells(self.source, self.rows, columns)
        merged, slots = np.unique(targets[repeated], return_inverse=True)
        parts = Cells(self.source, np.arange(self.source.shape[0]), self.columns[repeated]).matrix()
        sums = parts @ sparse.csr_array((np.ones(len(slots)), (np.arange(len(slots)), slots)))
        columns[merged] = self.source.shape[1] + np.arange(len(merged))
        return Cells(WidenedSource(self.source, MemorySource(sums)), self.rows, columns)

    @cached_property
    def totals(self) -> np.ndarray:
        """Each cell's total over the genes in view."""
        totals = np.zeros(self.source.shape[0])
        for span, (part, negative) in self._each_block(self._block_totals, "Totalling cells"):
            if negative or not np.isfinite(part).all():
                raise InputError(f"The reference has {'negative' if negative else 'missing or infinite'} values.")
            totals[span.cells] += part
        return totals[self.rows]

    def detected(self) -> np.ndarray:
        """Count the genes in view that each cell detects."""
        return self._row_lengths(self._each_block(self._block_entries, "Reading cells"))

    def matrix(self) -> sparse.csr_array:
        """Read the view into memory, as cells × genes."""
        parts = list(self._each_block(self._block_entries, "Reading cells"))
        indptr = np.insert(np.cumsum(self._row_lengths(parts)), 0, 0)
        indptr = indptr.astype(sparse.get_index_dtype(maxval=indptr[-1]))
        data = np.empty(indptr[-1], np.result_type(np.int8, *{values.dtype for _, (values, _, _) in parts}))
        indices, starts = np.empty_like(indptr, shape=len(data)), self._spread(indptr[:-1], 0)
        while parts:
            span, (values, columns, lengths) = parts.pop(0)
            lengths = lengths.astype(int)
            kernels.place_rows(values, lengths, starts[span.cells], data)
            kernels.place_rows(columns, lengths, starts[span.cells], indices)
            starts[span.cells] += lengths
        return sparse.csr_array((data, indices, indptr), (len(self.rows), len(self.columns)))

    def in_memory(self) -> "Cells":
        """Read the view, so that later passes need no disk."""
        return Cells.of(MemorySource(self.matrix()))

    def weighted_sums(self, weights: sparse.csr_array) -> np.ndarray:
        """Multiply a sparse matrix of mixtures × cells by the counts, giving mixtures × genes."""
        sums = np.zeros((weights.shape[0], self.source.shape[1]))
        for span, part in self._each_block(partial(self._block_product, sparse.csc_array(weights)), "Mixing cells"):
            sums[:, span.genes] += part
        return sums[:, self.columns]

    def group_sums(self, groups: np.ndarray, count: int) -> np.ndarray:
        """Sum the cells of each of ``count`` groups, giving groups × genes."""
        sums = np.zeros((count, self.source.shape[1]))
        task = partial(self._block_group_sums, self._spread(np.where(self.totals > 0, groups, -1), -1))
        for span, (present, part) in self._each_block(task, "Summing cells"):
            sums[present, span.genes] += part
        return sums.take(self.columns, axis=1)

    def type_sums(self, types: np.ndarray, count: int) -> np.ndarray:
        """Gather `kernels.TYPE_SUMS` for each of ``count`` types, giving types × genes × terms."""
        sums = np.zeros((count, self.source.shape[1], len(kernels.TYPE_SUMS)))
        totals = self._spread(self.totals, 0.0)
        task = partial(self._block_type_sums, self._spread(types, -1), count, totals, self.totals.mean())
        for span, part in self._each_block(task, "Summarising cells"):
            sums[:, span.genes] += part
        return sums.take(self.columns, axis=1)

    @cached_property
    def _row_positions(self) -> np.ndarray:
        return _positions(self.rows, self.source.shape[0])

    @cached_property
    def _column_positions(self) -> np.ndarray:
        return _positions(self.columns, self.source.shape[1])

    def _spread(self, values: np.ndarray, fill: float) -> np.ndarray:
        spread = np.full(self.source.shape[0], fill)
        spread[self.rows] = values
        return spread

    def _row_lengths(self, parts: Iterable[tuple[Span, tuple[np.ndarray, ...]]]) -> np.ndarray:
        lengths = np.zeros(self.source.shape[0], int)
        for span, (_, _, part) in parts:
            lengths[span.cells] += part
        return lengths[self.rows]

    def _wanted(self, span: Span) -> tuple[np.ndarray, np.ndarray]:
        return self._row_positions[span.cells], self._column_positions[span.genes]

    def _each_block(self, task: Callable[[Span], Result], label: str) -> Iterator[tuple[Span, Result]]:
        spans = [span for span in self.source.spans() if all((side >= 0).any() for side in self._wanted(span))]
        return zip(spans, parallel_map(task, spans, progress=label), strict=True)

    def _block_totals(self, span: Span) -> tuple[np.ndarray, bool]:
        return kernels.row_totals(*self.source.read(span), *self._wanted(span))

    def _block_entries(self, span: Span) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values, columns, lengths = kernels.pick_entries(*self.source.read(span), *self._wanted(span))
        # Stored by gene, every block has a length for every cell, and all blocks are held at once.
        return values, columns, lengths.astype(np.min_scalar_type(lengths.max()))

    def _block_product(self, weights: sparse.csc_array, span: Span) -> np.ndarray:
        rows, columns = self._wanted(span)
        counts = sparse.csr_array(tuple(self.source.read(span)), (len(rows), len(columns)))
        return (weights[:, rows[rows >= 0]].tocsr() @ counts[rows >= 0]).toarray()

    def _block_group_sums(self, groups: np.ndarray, span: Span) -> tuple[np.ndarray, np.ndarray]:
        groups = groups[span.cells]
        present = np.unique(groups[groups >= 0])
        sums = np.zeros((len(present), span.genes.stop - span.genes.start))
        kernels.group_sums(*self.source.read(span), np.where(groups < 0, -1, np.searchsorted(present, groups)), sums)
        return present, sums

    def _block_type_sums(
        self, types: np.ndarray, count: int, totals: np.ndarray, mean_total: float, span: Span
    ) -> np.ndarray:
        sums = np.zeros((count, span.genes.stop - span.genes.start, len(kernels.TYPE_SUMS)))
        kernels.type_sums(*self.source.read(span), types[span.cells], totals[span.cells], mean_total, sums)
        return sums
