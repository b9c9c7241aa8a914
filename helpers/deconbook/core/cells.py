"""A view of chosen cells and genes of a count source, and the streaming passes over it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from deconbook.core import kernels, sources
from deconbook.core.errors import InputError
from deconbook.core.parallel import inside_task, parallel_map
from deconbook.core.sources import Block, CountSource, HeldSource, Span, SparseSource, WidenedSource

# A task has an array of sums to itself, and reads at least this many counts for each of them.
_COUNTS_PER_SUM = 4


class _Sum(NamedTuple):
    """A loop of `kernels`, the shape of the array that it adds to, and its further arguments."""

    loop: Callable[..., None]
    shape: tuple[int, ...]
    arguments: tuple[Any, ...] = ()


def _positions(chosen: np.ndarray, size: int) -> np.ndarray:
    positions = np.full(size, -1, np.int32)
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
    def of(cls, source: CountSource | np.ndarray | sparse.sparray | sparse.spmatrix) -> Cells:
        """View the whole of a source, or of a cells × genes matrix."""
        if isinstance(source, np.ndarray) or sparse.issparse(source):
            source = SparseSource.of_matrix(source)
        return cls(source, np.arange(source.shape[0]), np.arange(source.shape[1]))

    def on_cells(self, chosen: np.ndarray) -> Cells:
        """View these cells, given as distinct positions or as a mask."""
        view = Cells(self.source, self.rows[chosen], self.columns)
        if "_per_cell" in self.__dict__:
            view.__dict__["_per_cell"] = self._per_cell[chosen]
        return view

    def on_genes(self, chosen: np.ndarray) -> Cells:
        """View these genes, given as distinct positions or as a mask."""
        return Cells(self.source, self.rows, self.columns[chosen])

    def merge_genes(self, targets: np.ndarray) -> Cells:
        """Sum the genes that share a target. Targets are 0, 1, 2, … and give the new order."""
        repeated = np.bincount(targets)[targets] > 1
        columns = np.empty(targets.max() + 1, int)
        columns[targets] = self.columns
        if not repeated.any():
            return Cells(self.source, self.rows, columns)
        merged, slots = np.unique(targets[repeated], return_inverse=True)
        parts = Cells.of(self.source).on_genes(self.columns[repeated]).matrix()
        sums = parts @ sparse.eye_array(len(merged), dtype=parts.dtype, format="csr")[slots]
        columns[merged] = self.source.shape[1] + np.arange(len(merged))
        return Cells(WidenedSource(self.source, SparseSource.of_matrix(sums)), self.rows, columns)

    @property
    def totals(self) -> np.ndarray:
        """Each cell's total over the genes in view."""
        return self._per_cell[:, 0]

    def detected(self) -> np.ndarray:
        """Count the genes in view that each cell detects."""
        return self._per_cell[:, 1].astype(int)

    def in_memory(self) -> Cells:
        """Read the view, so that later passes need no disk."""
        spans = self._spans()
        blocks = zip(spans, parallel_map(self._picked, spans, progress="Reading cells"), strict=True)
        held = {(span.cells.start, span.genes.start): (span, block) for span, block in blocks}
        return Cells(HeldSource(self.source.shape, held), self.rows, self.columns)

    def matrix(self) -> sparse.csr_array:
        """Read the view into memory, as cells × genes."""
        parts = parallel_map(self._coordinates, self._spans(), progress="Reading cells")
        empty = np.empty(0, np.int32)
        data, rows, columns = map(np.concatenate, zip((empty.astype(np.float32), empty, empty), *parts, strict=True))
        return sparse.csr_array((data, (rows, columns)), (len(self.rows), len(self.columns)))

    def weighted_sums(self, weights: sparse.sparray) -> np.ndarray:
        """Multiply a sparse matrix of mixtures × cells by the counts, giving mixtures × genes."""
        by_cell = sparse.csc_array(weights, dtype=float)
        arguments = by_cell.data, by_cell.indices.astype(np.int32), by_cell.indptr.astype(np.int32)
        product = _Sum(kernels.add_mixtures, (weights.shape[0], len(self.columns)), arguments)
        if "_per_cell" in self.__dict__:
            return self._add_up([product])[0]
        # Most callers go on to need the totals, which cost little beside another pass.
        sums, per_cell = self._add_up([product, self._totalling])
        self.__dict__["_per_cell"] = per_cell
        return sums

    def group_sums(self, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
        """Sum the cells of each of ``count`` groups, giving groups × genes. A cell of group -1 is left out."""
        cells = np.flatnonzero(groups >= 0)
        weights = np.ones(len(cells)) if weights is None else weights[cells]
        return self.weighted_sums(sparse.coo_array((weights, (groups[cells], cells)), (count, len(groups))))

    def share_sums(self, types: np.ndarray, count: int) -> np.ndarray:
        """Sum each gene's share of a cell's total over the cells of each of ``count`` types, giving types × genes."""
        return self.group_sums(types, count, self._inverse_totals)

    def type_sums(self, types: np.ndarray, count: int) -> np.ndarray:
        """Gather `kernels.TYPE_SUMS` for each of ``count`` types, giving types × genes × terms."""
        shape = count, len(self.columns), len(kernels.TYPE_SUMS)
        arguments = types.astype(np.int32), self._inverse_totals, self.totals.mean()
        return self._add_up([_Sum(kernels.add_type_sums, shape, arguments)])[0]

    @property
    def _totalling(self) -> _Sum:
        return _Sum(kernels.add_totals, (len(self.rows), 2))

    @cached_property
    def _per_cell(self) -> np.ndarray:
        return self._add_up([self._totalling])[0]

    @property
    def _inverse_totals(self) -> np.ndarray:
        return 1 / np.where(self.totals > 0, self.totals, np.inf)

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        return _positions(self.rows, self.source.shape[0]), _positions(self.columns, self.source.shape[1])

    def _spans(self) -> list[Span]:
        cells, genes = (places >= 0 for places in self._places)
        return [span for span in self.source.spans() if cells[span.cells].any() and genes[span.genes].any()]

    def _wanted(self, span: Span, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the ``lines``, ``cells`` and ``genes`` that the loops take."""
        cells = self._places[0][span.cells]
        genes = self._places[1][span.genes]
        return np.flatnonzero((cells if block.by_cell else genes) >= 0), cells, genes

    def _picked(self, span: Span) -> Block:
        block = self.source.read(span)
        data = np.empty_like(block.data)
        indices = np.empty_like(block.indices)
        ends = np.zeros_like(block.indptr)
        kernels.pick_entries(*block, *self._wanted(span, block), data, indices, ends)
        found = ends.max()
        return Block(data[:found].copy(), indices[:found].copy(), np.maximum.accumulate(ends), block.by_cell)

    def _coordinates(self, span: Span) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        part = self._picked(span).matrix(span).tocoo()
        return part.data, self._places[0][span.cells][part.row], self._places[1][span.genes][part.col]

    def _add_up(self, wanted: list[_Sum]) -> list[np.ndarray]:
        """Make one pass. It is cut into tasks by its size alone, so that rounding does not depend on the workers."""
        spans = self._spans()
        size = sum(np.prod(each.shape) for each in wanted)
        affordable = min(len(spans), len(spans) * sources.BLOCK_ENTRIES // (_COUNTS_PER_SUM * size + 1))
        tasks = 1 if inside_task() else 2 ** int(np.log2(max(affordable, 1)))
        runs = [spans[task * len(spans) // tasks : (task + 1) * len(spans) // tasks] for task in range(tasks)]
        parts = parallel_map(partial(self._add_run, wanted), runs, progress="Summing cells")
        totals = next(parts)
        for part in parts:
            for total, more in zip(totals, part, strict=True):
                total += more
        return totals

    def _add_run(self, wanted: list[_Sum], spans: list[Span]) -> list[np.ndarray]:
        totals = [np.zeros(each.shape) for each in wanted]
        for span in spans:
            block = self.source.read(span)
            if "_per_cell" not in self.__dict__:
                _check(block.data)
            places = self._wanted(span, block)
            for each, total in zip(wanted, totals, strict=True):
                each.loop(*block, *places, total, *each.arguments)
        return totals


def _check(counts: np.ndarray) -> None:
    if counts.min(initial=0) < 0:
        raise InputError("The reference has negative values.")
    if not np.isfinite(counts.max(initial=0)):
        raise InputError("The reference has missing or infinite values.")
