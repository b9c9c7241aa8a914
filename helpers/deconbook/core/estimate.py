"""The result of one method on one cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from anndata import AnnData


def shares(table: pd.DataFrame) -> pd.DataFrame:
    """Scale each row to sum to one."""
    return table.div(table.sum(axis=1), axis=0)


def rescale(proportions: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
    """Multiply each cell type by its weight and renormalise: with RNA per cell, share of cells to share of RNA."""
    return shares(proportions * weights[proportions.columns])


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """What a method found.

    Attributes
    ----------
    values
        Samples × cell types. Read it as `proportions` or as `scores`.
    fraction_of
        ``rna``, ``cells``, or ``measured`` after `calibrate`; None for scores, which are shares of nothing.
    rna_per_unit
        Where the values are not yet shares of the sample's RNA, the weight per type that makes them so.
    lower, upper
        The 90% interval, where the method gives one.
    fit
        One row per sample: ``status``, and the method's own measures of fit.
    notes
        Sentences on what the method did that its user should know.
    details
        The method's intermediate tables.
    method
        The method's name.
    obs
        The bulk's table of samples, if it had one.
    profiles
        Genes × cell types: the reference's mean expression, if there was a reference.
    """

    values: pd.DataFrame
    fraction_of: str | None
    rna_per_unit: pd.Series | None = None
    lower: pd.DataFrame | None = None
    upper: pd.DataFrame | None = None
    fit: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()
    details: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    method: str = ""
    obs: pd.DataFrame | None = None
    profiles: pd.DataFrame | None = None

    @property
    def proportions(self) -> pd.DataFrame:
        """Samples × cell types; each row sums to one."""
        if self.fraction_of is None:
            raise ValueError(f"{self.method} gives scores, not proportions: use .scores.")
        return self.values

    @property
    def scores(self) -> pd.DataFrame:
        """Samples × cell types, comparable between samples but not between types."""
        if self.fraction_of is not None:
            raise ValueError(f"{self.method} gives proportions, not scores: use .proportions.")
        return self.values

    def as_rna(self) -> Estimate:
        """Convert to share of the sample's RNA."""
        return self if self.rna_per_unit is None else self._weighted(self.rna_per_unit, "rna", None)

    def as_cells(self, rna_per_cell: pd.Series) -> Estimate:
        """Convert to share of cells, given each type's RNA per cell on any common scale."""
        return self.as_rna()._weighted(1 / rna_per_cell, "cells", rna_per_cell)

    def to_anndata(self) -> "AnnData":  # noqa: UP037 (imported late, and inspect.signature would evaluate it)
        """Give samples × cell types as an AnnData with the bulk's ``obs``.

        The bounds are the layers ``lower`` and ``upper``, and the fit is ``obsm["fit"]``.
        ``uns`` holds the ``method``, its ``notes``, and ``fraction_of``, which is empty for scores.
        """
        from anndata import AnnData

        samples = self.values.index
        obs = pd.DataFrame(index=samples) if self.obs is None else self.obs.loc[samples].copy()
        if obs.index.name in obs:
            obs = obs.rename_axis(None)  # An h5ad file cannot give one name to both the index and a column.
        bounds = {"lower": self.lower, "upper": self.upper}
        return AnnData(
            self.values.to_numpy(copy=True),
            obs=obs,
            var=pd.DataFrame(index=self.values.columns),
            layers={name: bound.to_numpy(copy=True) for name, bound in bounds.items() if bound is not None},
            obsm={"fit": self.fit.reindex(obs.index)},
            uns={"method": self.method, "fraction_of": self.fraction_of or "", "notes": list(self.notes)},
        )

    def _weighted(self, weights: pd.Series, fraction_of: str, rna_per_unit: pd.Series | None) -> Estimate:
        weights = weights[self.proportions.columns]
        weighted = self.values * weights
        # A bound moves with the mean weight of the other types held as estimated.
        others = weighted.rsub(weighted.sum(axis=1), axis=0) / (1 - self.values)
        others = others.where(self.values < 1 - 1e-9, weights.mean())

        def converted(bound: pd.DataFrame | None) -> pd.DataFrame | None:
            return None if bound is None else bound * weights / (bound * weights + (1 - bound) * others)

        return replace(
            self,
            values=shares(weighted),
            lower=converted(self.lower),
            upper=converted(self.upper),
            fraction_of=fraction_of,
            rna_per_unit=rna_per_unit,
        )

    def __repr__(self) -> str:
        kind = f"share of {self.fraction_of}" if self.fraction_of else "scores"
        return f"Estimate({self.method}, {len(self.values):,} samples × {self.values.shape[1]} types, {kind})"
