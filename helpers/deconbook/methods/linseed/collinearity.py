"""Find the genes that rise and fall in proportion with many others."""

import numpy as np

from deconbook.stats.ranks import twice_ranks, unit_rows

_BLOCK = 128
_DRAWS = 1000
# The original keeps a gene that 100 redraws never reach. Above this quantile, that happens more often than not.
_QUANTILE = 0.5 ** (1 / 100)


def network(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Link genes whose mutual R² and Spearman's ρ are both positive, with the weight R²ρ.

    Parameters
    ----------
    points
        Genes × samples. Each row sums to one and varies.

    Returns
    -------
    Each gene's number of links, each gene's sum of weights (its power), and all weights.
    """
    centred = points - 1 / points.shape[1]
    squares = np.vecdot(centred, centred)
    ranks = unit_rows(twice_ranks(points))
    degree = np.zeros(len(points), int)
    power = np.zeros(len(points))
    weights = []
    for start in range(0, len(points), _BLOCK):
        rows = slice(start, start + _BLOCK)
        later = slice(start, None)
        distances = squares[rows, None] + squares[later] - 2 * centred[rows] @ centred[later].T
        fit = 1 - distances * (0.5 / squares[rows, None] + 0.5 / squares[later])
        links = np.triu(np.maximum(fit, 0) * np.maximum(ranks[rows] @ ranks[later].T, 0), 1)
        linked = links > 0
        for axis, genes in ((1, rows), (0, later)):
            degree[genes] += linked.sum(axis=axis)
            power[genes] += links.sum(axis=axis)
        weights.append(links[linked].astype(np.float32))
    return degree, power, np.concatenate(weights)


def collinear_genes(points: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Mark the genes whose power exceeds what as many links of random weight would give."""
    degree, power, weights = network(points)
    # Genes with equally many links share a null distribution, so running sums of one set of draws serve them all.
    sums = generator.choice(weights, (degree.max(), _DRAWS)).cumsum(axis=0, dtype=float)
    limits = np.append(np.inf, np.quantile(sums, _QUANTILE, axis=1))
    return power > limits[degree]
