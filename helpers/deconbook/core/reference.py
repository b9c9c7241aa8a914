"""What each cell type expresses: single cells, their summary, or only a signature."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.cells import Cells
from deconbook.core.errors import InputError, NotApplicableError, listing, unknown
from deconbook.core.kernels import TYPE_SUMS
from deconbook.core.sources import CountSource
from deconbook.core.summary import Moments, Pseudobulk, Summary

REFERENCE_UNITS = ("umi", "counts", "cpm", "tpm", "rpkm", "linear")
LEVELS = ("signature", "summary", "cells")
ONE_DONOR = "all"
_ENTRIES_IN_MEMORY = 60_000_000
# How alike two names are, from 0 to 1, when one is taken for a slip of the other.
_SLIP = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """A reference. `read_reference` makes one from a file, and checks it.

    Attributes
    ----------
    genes
        Unique gene ids.
    content
        Single cells, their stored summary, or a signature of genes × cell types.
    labels
        With single cells, one row per cell, with the columns ``cell_type`` and ``donor``.
    units
        ``umi`` (molecules: a cell's total measures its RNA), ``counts`` (reads), ``cpm``, ``tpm``, ``rpkm``,
        or ``linear`` when only the scale is known. A signature in ``umi`` holds mean counts per cell.
    name
        What messages call it.
    notes
        Sentences on what was read, chosen and changed.
    gene_lengths
        Exonic length in bases, where known.
    other_ids
        A second id for each gene, such as its symbol, where the file gave one.
    cell_sizes
        RNA per cell of each type as measured elsewhere, on any common scale. Built-in references carry it.
    """

    genes: pd.Index
    content: Cells | Summary | pd.DataFrame
    labels: pd.DataFrame | None = None
    units: str = "counts"
    name: str = "the reference"
    notes: tuple[str, ...] = ()
    gene_lengths: pd.Series | None = None
    other_ids: pd.Series | None = None
    cell_sizes: pd.Series | None = None
    _subsets: dict[tuple[str, ...], Reference] = field(default_factory=dict, init=False)

    @classmethod
    def from_cells(
        cls,
        counts: CountSource | np.ndarray | sparse.sparray | sparse.spmatrix,
        genes: Sequence[str] | pd.Index,
        labels: pd.DataFrame,
        *,
        units: str = "umi",
        name: str = "the reference",
    ) -> Reference:
        """Wrap cells × genes counts and their labels. Genes that share an id are summed."""
        targets, unique = pd.factorize(pd.Index(genes))
        labels = labels if "donor" in labels else labels.assign(donor=ONE_DONOR)
        return cls(unique.rename("gene"), Cells.of(counts).merge_genes(targets), labels, units, name)

    @classmethod
    def from_signature(cls, table: pd.DataFrame, *, units: str = "cpm", name: str = "the signature") -> Reference:
        """Wrap a table of genes × cell types."""
        table = table.astype(float).rename_axis(index="gene", columns="cell_type")
        return cls(table.index, table, None, units, name)

    def has(self, level: str) -> bool:
        """Say whether this holds at least a ``signature``, a ``summary`` or ``cells``."""
        return LEVELS.index(level) <= isinstance(self.content, Cells | Summary) + isinstance(self.content, Cells)

    @property
    def cells(self) -> Cells:
        """The counts of single cells, in the order of `labels` and `genes`."""
        if not isinstance(self.content, Cells):
            raise NotApplicableError(f"This needs single cells, and {self.name} has none.")
        return self.content

    @property
    def cell_labels(self) -> pd.DataFrame:
        """`labels`, for callers that need single cells."""
        if self.labels is None:
            raise NotApplicableError(f"This needs single cells, and {self.name} has none.")
        return self.labels

    @cached_property
    def _groups(self) -> tuple[np.ndarray, pd.Series]:
        grouped = self.cell_labels[["cell_type", "donor"]].astype(str).groupby(["cell_type", "donor"])
        return grouped.ngroup().to_numpy(), grouped.size()

    @cached_property
    def cell_counts(self) -> pd.DataFrame:
        """The number of cells, as donors × cell types."""
        cells = self.content.pseudobulk.cells if isinstance(self.content, Summary) else self._groups[1]
        return cells.unstack("cell_type", fill_value=0)

    @property
    def cell_types(self) -> pd.Index:
        """The cell types: sorted, or in the order of a signature's columns."""
        return self.content.columns if isinstance(self.content, pd.DataFrame) else self.cell_counts.columns

    @cached_property
    def type_codes(self) -> np.ndarray:
        """Each cell's position in `cell_types`."""
        groups, cells = self._groups
        return self.cell_types.get_indexer(cells.index.get_level_values("cell_type"))[groups]

    @property
    def types_as_met(self) -> pd.Index:
        """The cell types in the order in which they first appear among the cells."""
        if isinstance(self.content, Summary):
            return self.content.types_as_met
        return self.cell_types[pd.unique(self.type_codes)]

    @cached_property
    def pseudobulk(self) -> Pseudobulk:
        """Counts summed per cell type and donor."""
        if isinstance(self.content, Summary):
            return self.content.pseudobulk
        groups, cells = self._groups
        return Pseudobulk(
            pd.DataFrame(self.cells.group_sums(groups, len(cells)).T, self.genes, cells.index, copy=False), cells
        )

    @cached_property
    def moments(self) -> Moments:
        """Per-type sums of functions of the counts."""
        if isinstance(self.content, Summary):
            return self.content.moments
        _ = self.pseudobulk  # Its pass also gives the totals that the moments need.
        sums = self.cells.type_sums(self.type_codes, len(self.cell_types))
        return Moments(
            **{
                t: pd.DataFrame(sums[..., i].T, self.genes, self.cell_types, copy=False)
                for i, t in enumerate(TYPE_SUMS)
            }
        )

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """Genes × cell types: the mean counts per cell, or the signature as given."""
        if isinstance(self.content, pd.DataFrame):
            return self.content
        return self.pseudobulk.by_type() / self.cell_counts.sum()

    @property
    def rna_per_cell(self) -> pd.Series | None:
        """Each type's mean total per cell, which measures RNA content only in UMI counts; else `cell_sizes`."""
        if self.units == "umi":
            return self.profiles.sum()
        return None if self.cell_sizes is None else self.cell_sizes[self.cell_types]

    def signature(self, genes: pd.Index | None = None) -> pd.DataFrame:
        """Give genes × cell types in CPM over these genes (default: all): with cells, the mean of per-cell CPM."""
        genes = self.genes if genes is None else genes
        if isinstance(self.content, pd.DataFrame):
            table = self.content.loc[genes]
        elif self.has("cells") and len(genes) < len(self.genes):
            table = self._shares_on(genes)
        else:
            table = self.moments.share.loc[genes]
        return table * (1e6 / table.sum().replace(0, 1))

    def _shares_on(self, genes: pd.Index) -> pd.DataFrame:
        """Sum each cell's shares of these genes by type. The last result is kept, since methods ask in turn."""
        table = self.__dict__.get("_last_shares")
        if table is None or not table.index.equals(genes):
            sums = self.cells.on_genes(self._positions(genes)).share_sums(self.type_codes, len(self.cell_types))
            table = self.__dict__["_last_shares"] = pd.DataFrame(sums.T, genes, self.cell_types, copy=False)
        return table

    def _positions(self, genes: pd.Index) -> np.ndarray:
        positions = self.genes.get_indexer(genes)
        if (positions < 0).any():
            raise InputError(f"{self.name} has no gene '{genes[positions < 0][0]}'.")
        return positions

    def on_genes(self, genes: pd.Index) -> Reference:
        """Keep these genes, in this order. A small set is read once and then held in memory."""
        if genes.equals(self.genes):
            return self
        key = tuple(genes)
        subset = self._subsets.get(key)
        if subset is None:
            subset = replace(self, genes=genes, content=self._content_on(genes))
            if len(self._subsets) >= 3:
                self._subsets.clear()
            self._subsets[key] = subset
        return subset

    def _content_on(self, genes: pd.Index) -> Cells | Summary | pd.DataFrame:
        if isinstance(self.content, pd.DataFrame):
            return self.content.loc[genes]
        if isinstance(self.content, Summary):
            return Summary(self.pseudobulk.on_genes(genes), self.moments.on_genes(genes), self.types_as_met)
        positions = self._positions(genes)
        view = self.cells.on_genes(positions)
        if "moments" in self.__dict__:
            entries = self.moments.detected.to_numpy()[positions].sum()
        else:
            entries = len(genes) * len(view.rows)
        return view.in_memory() if entries <= _ENTRIES_IN_MEMORY else view

    def on_cells(self, chosen: np.ndarray | pd.Series) -> Reference:
        """Keep these cells, given as distinct positions or as a mask. No counts are copied."""
        chosen = np.asarray(chosen)
        subset = replace(self, content=self.cells.on_cells(chosen), labels=self.cell_labels.iloc[chosen])
        subset._subsets.update({genes: held.on_cells(chosen) for genes, held in list(self._subsets.items())})
        return subset

    def on_types(self, cell_types: Sequence[str] | pd.Index) -> Reference:
        """Keep these cell types."""
        self._check_types(cell_types)
        return self.relabel({name: name for name in cell_types})

    def drop(self, cell_types: str | Iterable[str]) -> Reference:
        """Leave out these cell types. At least two must remain."""
        dropped = _names(cell_types)
        self._check_types(dropped)
        return self._reshaped({name: name for name in self.cell_types if name not in dropped})

    def merge(self, groups: Mapping[str, str | Iterable[str]]) -> Reference:
        """Pool cell types under new names, as in ``{"Neuron": ["Excit", "Inhib"]}``, and keep the others."""
        names: dict[str, str] = {}
        for new, members in groups.items():
            if not new.strip() or not (members := _names(members)):
                raise InputError("A merged cell type needs a name, and the cell types to pool.")
            self._check_types(members)
            if twice := [old for old in members if old in names]:
                raise InputError(f"{listing(twice)} cannot be merged into both '{names[twice[0]]}' and '{new}'.")
            names |= dict.fromkeys(members, new)
        if taken := [new for new in groups if new in self.cell_types and new not in names]:
            raise InputError(f"{self.name} already has {listing(taken)}. List it among the types to pool, or rename.")
        return self._reshaped({name: names.get(name, name) for name in self.cell_types})

    def relabel(self, names: Mapping[str, str]) -> Reference:
        """Rename cell types. Types given one name are pooled (averaged, in a signature); types left out are dropped.

        A key that is no cell type is refused, unless every type has a key and it is not a slip for one of them:
        so one mapping can serve several references.
        """
        known = {old: new for old, new in names.items() if old in self.cell_types}
        dropped = [name for name in self.cell_types if name not in known]
        strays = [old for old in names if old not in known]
        for stray in strays:
            meant = get_close_matches(str(stray), list(known), 1, _SLIP)
            if dropped or (meant and names[stray] not in (stray, known[meant[0]])):
                self._check_types([stray])
        if not known:
            raise InputError(f"No cell type of {self.name} would be left.")
        notes = [f"Left out {listing(dropped, 30)} from {self.name}."] if dropped else []
        for new in dict.fromkeys(known.values()):
            if (members := [old for old in known if known[old] == new]) != [new]:
                verb = "Renamed" if len(members) == 1 else "Pooled" if self.has("summary") else "Averaged"
                notes.append(f"{verb} {listing(members, 30)} of {self.name} as '{new}'.")
        if strays:
            notes.append(f"{self.name} has no {listing(strays)} to rename.")
        # Profiles are averaged as shares of RNA, so the pool's RNA per cell is the harmonic mean.
        sizes = None if self.cell_sizes is None else 1 / (1 / self.cell_sizes).groupby(known).mean()
        return replace(self._renamed(known), notes=(*self.notes, *notes), cell_sizes=sizes)

    def _reshaped(self, names: dict[str, str]) -> Reference:
        if len(set(names.values())) < 2:
            raise InputError(f"That would leave {self.name} with fewer than two cell types.")
        return self.relabel(names)

    def _check_types(self, cell_types: Iterable[str]) -> None:
        for name in cell_types:
            if name not in self.cell_types:
                raise unknown(f"cell type of {self.name},", str(name), self.cell_types)

    def _renamed(self, names: dict[str, str]) -> Reference:
        if isinstance(self.content, pd.DataFrame):
            return replace(self, content=_by_new_name(self.content, names).mean().T)
        if isinstance(self.content, Summary):
            return replace(self, content=_renamed_summary(self.content, names))
        renamed = self.cell_labels["cell_type"].astype(str).map(names)
        return replace(self, labels=self.cell_labels.assign(cell_type=renamed)).on_cells(renamed.notna())

    def in_memory(self) -> Reference:
        """Read all counts, still sparse, for work that passes over them many times."""
        return replace(self, content=self.cells.in_memory())

    def __repr__(self) -> str:
        size = ""
        if self.has("summary"):
            size = f", {self.cell_counts.to_numpy().sum():,} cells, {len(self.cell_counts)} donors"
        return f"Reference({len(self.genes):,} genes, {len(self.cell_types)} cell types{size}, {self.units})"


def _names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _by_new_name(table: pd.DataFrame, names: dict[str, str]) -> Any:
    return table[list(names)].rename(columns=names).T.groupby(level=0, sort=False)


def _renamed_summary(summary: Summary, names: dict[str, str]) -> Summary:
    def pooled(rows: Any) -> Any:
        return rows.loc[list(names)].rename(index=names, level="cell_type").groupby(["cell_type", "donor"]).sum()

    pseudobulk = Pseudobulk(pooled(summary.pseudobulk.counts.T).T, pooled(summary.pseudobulk.cells))
    moments = {term: _by_new_name(getattr(summary.moments, term), names).sum().sort_index().T for term in TYPE_SUMS}
    return Summary(pseudobulk, Moments(**moments), summary.types_as_met.map(names).dropna().unique())
