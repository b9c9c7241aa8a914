"""The marker genes that Ballast fits, and what is known of them beforehand."""

from dataclasses import dataclass, replace

import numpy as np

# In CPM. A reference's zeros are sampling, so every level is raised by FLOOR. RIVAL ranks faint genes low.
FLOOR = 1.0
RIVAL = 15.0
_TYPICAL_SPAN = 10.5


@dataclass(frozen=True)
class Panel:
    """Marker genes.

    Attributes
    ----------
    rows
        Their positions among all genes.
    owners
        The cell type in which each is highest.
    signature
        Markers × cell types, in CPM.
    """

    rows: np.ndarray
    owners: np.ndarray
    signature: np.ndarray

    @property
    def owned(self) -> np.ndarray:
        """Markers × cell types: whether the gene marks the type."""
        return self.owners[:, None] == np.arange(self.signature.shape[1])

    def with_background(self, factor: float) -> "Panel":
        """Scale each marker's level in the types that it does not mark."""
        return replace(self, signature=np.where(self.owned, self.signature, factor * self.signature))

    def parts(self, shares: np.ndarray) -> np.ndarray:
        """Give markers × cell types: the part of each gene's reads that comes from each type, at this composition."""
        return unit_sum((self.signature + FLOOR) * shares)

    def false_shares(self, shares: np.ndarray) -> np.ndarray:
        """Give, for each composition, the share of each type that its markers' background in other types is worth."""
        relative = (self.signature + FLOOR) / (self.signature[self.owned] + FLOOR)[:, None] * ~self.owned
        return shares @ relative.T @ (self.owned / np.maximum(self.owned.sum(axis=0), 1))


def unit_sum(values: np.ndarray) -> np.ndarray:
    """Scale the last axis to sum to one."""
    return values / values.sum(axis=-1, keepdims=True)


def choose_panel(signature: np.ndarray, candidates: np.ndarray, per_type: int) -> Panel:
    """Keep, of the candidate rows, those that stand furthest above the second-highest type."""
    levels = np.sort(signature[candidates], axis=1)
    ranked = candidates[np.argsort(-levels[:, -1] / (levels[:, -2] + RIVAL), kind="stable")]
    owners = signature[ranked].argmax(axis=1)
    kept = np.concatenate([np.flatnonzero(owners == k)[:per_type] for k in range(signature.shape[1])])
    return Panel(ranked[kept], owners[kept], signature[ranked[kept]])


def centred_log_span(span: np.ndarray) -> np.ndarray:
    """Give log genomic length, limited to 3 kb to 1.2 Mb. A gene of unknown length counts as typical."""
    logs = np.log(span).clip(8, 14) - _TYPICAL_SPAN
    known = np.isfinite(logs)
    return np.where(known, logs, np.median(logs[known]) if known.any() else 0)


def student_weights(residuals: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """Give the least-squares weights that fit a Student distribution with 4 degrees of freedom."""
    return 5 / (4 * variance + residuals**2)
