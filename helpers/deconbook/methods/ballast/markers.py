"""The marker genes that Ballast fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from deconbook.io.genes import annotate
from deconbook.methods.ballast.constants import Constants

# The fit's cost grows as markers × types², so fine atlases share out this many markers.
_MOST_MARKERS = 4000
_FEWEST_PER_TYPE = 10
# Keeps the variance inflation of identical types finite.
_RIDGE = 1e-6
# In bases. The curve in length is not extended beyond the lengths that most genes have.
_SHORTEST = 3e3
_TYPICAL = 3.6e4
_LONGEST = 1.2e6


@dataclass(frozen=True)
class Markers:
    """Marker genes, and what is known of them before any sample is seen.

    Attributes
    ----------
    rows
        Their positions among all genes.
    types
        The cell type in which each is highest.
    signature
        Markers × cell types, in CPM.
    weights
        Larger for the more specific; their mean is 1.
    lengths
        Markers × 2: log length relative to a typical gene, and its square.
    """

    rows: np.ndarray
    types: np.ndarray
    signature: np.ndarray
    weights: np.ndarray
    lengths: np.ndarray

    @cached_property
    def own_cpm(self) -> np.ndarray:
        """Each marker's level in its own type."""
        return self.signature.max(axis=1)

    @cached_property
    def membership(self) -> np.ndarray:
        """Markers × cell types: 1 where the gene marks the type."""
        return np.eye(self.signature.shape[1])[self.types]

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of markers of each type."""
        return self.membership.sum(axis=0)

    @cached_property
    def relative(self) -> np.ndarray:
        """Markers × cell types: the signature, as a part of each marker's level in its own type."""
        return self.signature / self.own_cpm[:, None]

    @cached_property
    def collinearity(self) -> np.ndarray:
        """Each type's variance inflation factor: 1 if no mixture of the other types resembles it on the markers."""
        gram = self.relative.T @ self.relative + _RIDGE * np.eye(len(self.counts))
        return np.diag(np.linalg.inv(gram)) * np.diag(gram)

    def mean_by_type(self, values: np.ndarray) -> np.ndarray:
        """Average samples × markers over each type's markers. A type with none gets 0."""
        return values @ self.membership / np.maximum(self.counts, 1)


def choose_markers(
    signature: np.ndarray, candidates: np.ndarray, genes: pd.Index | None, constants: Constants
) -> Markers:
    """Keep the candidate rows that stand furthest above their second-highest type.

    Parameters
    ----------
    signature
        Genes × cell types in CPM.
    genes
        Their ids, by which the markers' lengths with introns are looked up. With None, length plays no part.
    """
    n_types = signature.shape[1]
    second, highest = np.partition(signature[candidates], -2, axis=1)[:, -2:].T
    specificity = highest / (second + constants.noise_cpm)
    types = signature[candidates].argmax(axis=1)
    ranked = np.argsort(-specificity, kind="stable")
    per_type = min(constants.per_type, max(_MOST_MARKERS // n_types, _FEWEST_PER_TYPE))
    kept = np.concatenate([ranked[types[ranked] == k][:per_type] for k in range(n_types)])
    rows = candidates[kept]
    weights = np.log1p(specificity[kept]) ** constants.specificity_power
    lengths = np.full(len(rows), np.nan) if genes is None else annotate(genes[rows])["span"].to_numpy()
    log_length = np.nan_to_num(np.log(lengths.clip(_SHORTEST, _LONGEST) / _TYPICAL))
    terms = np.column_stack([log_length, log_length**2])
    return Markers(rows, types[kept], signature[rows], weights / weights.mean(), terms)
