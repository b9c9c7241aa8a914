"""From branches to modules: eigengenes, trimming, merging and membership. Label 0 is unassigned."""

import numpy as np
import pandas as pd

from deconbook.methods.coex.network import biweight_rows
from deconbook.stats.ranks import unit_rows
from deconbook.stats.testing import benjamini_hochberg


def _eigengene(genes: np.ndarray) -> np.ndarray:
    rows = unit_rows(genes)
    if len(rows) < rows.shape[1]:
        vector = np.linalg.eigh(rows @ rows.T).eigenvectors[:, -1] @ rows
    else:
        vector = np.linalg.eigh(rows.T @ rows).eigenvectors[:, -1]
    return vector / np.copysign(np.linalg.norm(vector), vector @ rows.mean(axis=0))


def eigengenes(values: np.ndarray, labels: np.ndarray, modules: np.ndarray) -> np.ndarray:
    """Give modules × samples: the first principal component of each, of length one, rising with its genes."""
    return np.array([_eigengene(values[labels == module]) for module in modules]).reshape(-1, values.shape[1])


def _assigned(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels[labels > 0])


def _without_small(labels: np.ndarray, smallest: int) -> np.ndarray:
    return np.where(np.bincount(labels)[labels] < smallest, 0, labels)


def trim(values: np.ndarray, labels: np.ndarray, smallest: int) -> np.ndarray:
    """Dissolve loose modules, release their loose genes, and move genes that fit another module far better."""
    from scipy.special import log_ndtr

    modules = _assigned(labels)
    genes = np.arange(len(values))
    membership = np.zeros((len(values), labels.max() + 1))
    membership[:, modules] = biweight_rows(values) @ biweight_rows(eigengenes(values, labels, modules)).T
    own = membership[genes, labels]
    has_core = np.bincount(labels, own > 0.5) >= smallest / 3
    labels = _without_small(np.where(has_core[labels] & (own >= 0.3), labels, 0), smallest)
    modules = _assigned(labels)
    if not len(modules):
        return labels
    best = modules[membership[:, modules].argmax(axis=1)]
    strengths = np.abs([own, membership[genes, best]]).clip(max=1 - 1e-15)
    own_log_p, best_log_p = log_ndtr(-np.arctanh(strengths) * np.sqrt(values.shape[1] - 3))
    return np.where((labels > 0) & (best_log_p - own_log_p < np.log(1e-6)), best, labels)


def merge(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Join modules whose eigengenes correlate above 0.8 until none do, and number them by decreasing size."""
    from scipy.cluster.hierarchy import fcluster, linkage

    while len(modules := _assigned(labels)) > 1:
        tree = linkage(biweight_rows(eigengenes(values, labels, modules)), "average", "cosine")
        groups = fcluster(tree, 0.2, "distance")
        if groups.max() == len(modules):
            break
        labels = np.where(labels > 0, groups[np.searchsorted(modules, labels)], 0)
    numbers = np.argsort(np.argsort(-np.bincount(labels)[1:], kind="stable")) + 1
    return np.append(0, numbers)[labels]


def reassign(values: np.ndarray, scores: pd.DataFrame) -> pd.DataFrame:
    """Give each gene the ``module`` whose eigengene it follows best, if that ``membership`` is high and significant."""
    from scipy.special import betainc

    membership = (unit_rows(values) @ unit_rows(scores.to_numpy().T).T).clip(-1, 1)
    p = betainc(values.shape[1] / 2 - 1, 0.5, 1 - membership**2)
    adjusted = np.column_stack([benjamini_hochberg(column) for column in p.T])
    best = np.arange(len(values)), membership.argmax(axis=1)
    module = np.where((membership[best] > 0.5) & (adjusted[best] < 0.05), scores.columns[best[1]], 0)
    return pd.DataFrame({"module": module, "membership": membership[best]})
