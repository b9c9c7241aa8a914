"""Known or measured proportions, and how estimates are lined up with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.core.estimate import Estimate
from deconbook.studies.labels import pool


@dataclass(frozen=True, eq=False)
class Truth:
    """What estimates are scored against.

    Attributes
    ----------
    proportions
        Samples × cell types, missing where nothing was measured. Rows are never renormalised.
    baseline
        The composition that one would guess for every sample with no bulk data, such as the reference's.
        By default the mean of `proportions`, which is the best that any constant can do.
    donors
        Each sample's donor. Intervals resample donors, or else samples.
    labels
        Estimated types that are measured under another name. Types given one name are summed.
    share_of
        What the proportions are a share of: ``rna`` or ``cells``.
    title
        What tables and axes call them.
    """

    proportions: pd.DataFrame
    baseline: pd.Series | None = None
    donors: pd.Series | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    share_of: str = "rna"
    title: str = "True share of RNA"

    def on_samples(self, samples: Sequence[str] | pd.Index) -> Truth:
        """Keep those of these samples that have a row."""
        return replace(self, proportions=self.proportions[self.proportions.index.isin(samples)])

    def on_types(self, cell_types: Sequence[str] | pd.Index) -> Truth:
        """Keep these cell types. Neither side is renormalised."""
        return replace(self, proportions=self.proportions[list(cell_types)])

    @property
    def guess(self) -> pd.DataFrame:
        """The baseline, as an estimate for every sample."""
        composition = self.proportions.mean() if self.baseline is None else self.baseline
        return pd.DataFrame(composition.to_dict(), self.proportions.index)

    def align(self, estimate: Estimate | pd.DataFrame) -> pd.DataFrame:
        """Give an estimate the rows and columns of `proportions`."""
        values = estimate.values if isinstance(estimate, Estimate) else estimate
        if any(self.labels.get(name, name) != name for name in values.columns):
            values = pool(values, self.labels)
        wanted = self.proportions
        for kind, names, held in ("cell type", wanted.columns, values.columns), ("sample", wanted.index, values.index):
            if len(absent := names.difference(held)):
                raise InputError(f"The {kind} {listing(absent)} was measured, but the estimate has {listing(held)}.")
        return values.loc[wanted.index, wanted.columns]
