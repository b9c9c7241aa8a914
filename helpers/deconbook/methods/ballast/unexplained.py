"""Look for the markers of a cell type that the reference lacks."""

from dataclasses import dataclass

import numpy as np

from deconbook.methods.ballast.panel import Panel
from deconbook.stats.ranks import row_correlations

_OFFSET = 5.0
_CANDIDATES, _MODULE, _SEEDS = 300, 20, 5
_LEAST_GENES, _LEAST_SAMPLES = 1000, 8
_LEAST_CORRELATION, _LEAST_CONTRAST, _FOLLOWS_A_TYPE = 0.7, 5.5, 0.5
_MATCHED, _LEAST_TAIL, _LEAST_FOLD = 0.45, 5.0, 2.0


@dataclass(frozen=True)
class Unexplained:
    """For each sample: a rough share of RNA that no type explains, and the positions of the genes that show it."""

    shares: np.ndarray
    genes: np.ndarray


def find_unexplained(
    cpm: np.ndarray, shares: np.ndarray, signature: np.ndarray, span: np.ndarray, panel: Panel
) -> Unexplained:
    """Find genes far above their fit that a platform effect would not explain.

    A platform raises a gene in every sample alike. A missing type raises its markers together, by an amount that
    varies between samples, and leaves other genes alone. Genes whose excess follows a known type are that type's.
    Where the reference otherwise matches, one sample is enough: its highest residuals then stand far outside the rest.

    Parameters
    ----------
    cpm, shares, signature
        Samples × genes, samples × cell types, and genes × cell types.
    """
    samples, fitted = np.arange(len(cpm)), shares @ signature.T
    expressed = np.flatnonzero((cpm.mean(axis=0) > 1) | (fitted.mean(axis=0) > 1))
    if len(expressed) < _LEAST_GENES:
        return Unexplained(np.full(len(cpm), np.nan), np.zeros((len(cpm), 0), int))
    cpm, fitted = cpm[:, expressed], fitted[:, expressed]
    residuals = np.log((cpm + _OFFSET) / (fitted + _OFFSET))
    trend = np.vander(span[expressed], 3)
    residuals -= (residuals @ np.linalg.pinv(trend).T) @ trend.T

    highest = np.argpartition(-residuals, _MODULE, axis=1)[:, :_MODULE]
    lowest_of_them = np.take_along_axis(residuals, highest, axis=1).min(axis=1)
    spread = 1.48 * np.median(abs(residuals), axis=1)
    stands_out = (spread < _MATCHED) & (lowest_of_them > _LEAST_TAIL * spread)
    modules = _modules(residuals) if len(cpm) >= _LEAST_SAMPLES else []
    modules = [genes for genes in modules if not _follows(np.median(cpm[:, genes] - fitted[:, genes], axis=1), shares)]
    sets = np.stack([highest, *(np.broadcast_to(module, highest.shape) for module in modules)])
    rows = samples[:, None]
    shown = np.median(residuals[rows, sets], axis=2) > np.log(_LEAST_FOLD)
    shown[0] &= stands_out
    excess = np.median(cpm[rows, sets] - fitted[rows, sets], axis=2).clip(0) * shown
    genes = sets[excess.argmax(axis=0), samples]
    genes = np.take_along_axis(genes, np.argsort(-residuals[rows, genes], axis=1), axis=1)
    return Unexplained(np.minimum(excess.max(axis=0) / _marker_level(panel), 1), expressed[genes])


def _follows(excess: np.ndarray, shares: np.ndarray) -> bool:
    return bool((row_correlations(excess[None], shares.T) > _FOLLOWS_A_TYPE).any())


def _marker_level(panel: Panel) -> float:
    """Give the CPM of a typical type's best markers, by which an excess becomes a share."""
    levels = [np.median(panel.signature[panel.owners == k, k][:_MODULE]) for k in np.unique(panel.owners)]
    return max(float(np.median(levels)), _OFFSET)


def _modules(residuals: np.ndarray) -> list[np.ndarray]:
    """Find sets of genes, among those most above their fit, that vary together while other genes do not."""
    candidates = np.argsort(-np.quantile(residuals, 0.9, axis=0), kind="stable")[:_CANDIDATES]
    centred = residuals - residuals.mean(axis=0)
    chosen = centred[:, candidates]
    components = np.linalg.svd(chosen, full_matrices=False)[0].T[:_SEEDS]
    least = np.tanh(np.arctanh(_LEAST_CORRELATION) + 1 / np.sqrt(len(residuals) - 3))
    modules = []
    for score in (*components, *-components):
        for _ in range(3):
            module = candidates[np.argsort(-score @ chosen, kind="stable")[:_MODULE]]
            score = centred[:, module].mean(axis=1)
            score /= np.linalg.norm(score) + 1e-9
        loadings = score @ centred
        correlation = np.median(loadings[module] / (np.linalg.norm(centred[:, module], axis=0) + 1e-9))
        if correlation > least and np.median(loadings[module]) > _LEAST_CONTRAST * 1.48 * np.median(abs(loadings)):
            modules.append(module)
    return modules
