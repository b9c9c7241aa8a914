"""Bulk expression of a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

BULK_UNITS = ("counts", "cpm", "tpm", "rpkm", "linear")


@dataclass(frozen=True, eq=False, repr=False)
class Bulk:
    """Bulk expression on a linear scale. `read_bulk` makes one from a file or table, and checks it.

    Attributes
    ----------
    values
        Genes × samples, finite and non-negative, with unique text labels.
    units
        One of ``counts``, ``cpm``, ``tpm``, ``rpkm``, or ``linear`` when only the scale is known.
    name
        What messages call it, such as its file name.
    notes
        Sentences on what was read, chosen and changed.
    gene_lengths
        Exonic length in bases, where the file gave it.
    other_ids
        A second id for each gene, such as its symbol, where the file gave one.
    obs
        One row per sample, where the source described its samples, as an AnnData does.
    unit_choices
        Where the units could not be told, those to choose from. Matching asks if they would change the answer.
    """

    values: pd.DataFrame
    units: str = "counts"
    name: str = "the bulk table"
    notes: tuple[str, ...] = ()
    gene_lengths: pd.Series | None = None
    other_ids: pd.Series | None = None
    obs: pd.DataFrame | None = None
    unit_choices: tuple[str, ...] = ()

    @property
    def genes(self) -> pd.Index:
        """Gene ids."""
        return self.values.index

    @property
    def samples(self) -> pd.Index:
        """Sample names."""
        return self.values.columns

    @cached_property
    def totals(self) -> pd.Series:
        """Each sample's total over all genes."""
        return pd.Series(self.values.to_numpy().sum(axis=0), self.samples)

    def on_samples(self, samples: Sequence[str] | pd.Index) -> Bulk:
        """Keep these samples, in this order."""
        obs = None if self.obs is None else self.obs.loc[list(samples)]
        return replace(self, values=self.values[list(samples)], obs=obs)

    def cpm(self, genes: pd.Index | None = None) -> pd.DataFrame:
        """Scale each sample to one million over these genes (default: all)."""
        values = self.values if genes is None else self.values.loc[genes]
        return values * (1e6 / values.sum())

    def __repr__(self) -> str:
        return f"Bulk({len(self.genes):,} genes × {len(self.samples):,} samples, {self.units})"
