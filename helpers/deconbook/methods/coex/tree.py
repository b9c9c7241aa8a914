"""Cut a gene tree into its tight, well-separated branches."""

import numpy as np

_HIGHEST_CUT = 0.9999
# The most sensitive setting of the dynamic cut (deepSplit 4), as shares of the range of merge heights.
_MOST_SCATTER = 0.95
_LEAST_GAP = 0.0375


def _scatter(genes: list[int], distances: np.ndarray, size: int, smallest: int) -> float:
    """Give the mean distance within a branch's core, the genes that joined it first."""
    base = smallest / 2 + 1
    core = np.sort(genes[: int(base + np.sqrt(max(len(genes) - base, 0)))])
    low, high = (core[side] for side in np.triu_indices(len(core), 1))
    return float(distances[size * low - low * (low + 1) // 2 + high - low - 1].mean())


def cut_tree(tree: np.ndarray, distances: np.ndarray, smallest: int) -> np.ndarray:
    """Label each gene with its branch, from 1, or with 0 if it is in none.

    Parameters
    ----------
    tree, distances
        SciPy's linkage matrix, and the condensed distances that it came from.
    smallest
        The fewest genes in a branch.
    """
    size = len(tree) + 1
    heights = tree[:, 2]
    floor = heights[max(round(0.05 * len(tree)), 1) - 1]
    top = min(_HIGHEST_CUT, heights[-1])

    def stands(genes: list[int], height: float) -> bool:
        if len(genes) < smallest or height < floor:
            return False
        scatter = _scatter(genes, distances, size, smallest)
        return scatter <= floor + _MOST_SCATTER * (top - floor) and height - scatter >= _LEAST_GAP * (top - floor)

    # A simple branch lists its genes in joining order. A node that is not here is a composite of closed branches.
    simple = {gene: [gene] for gene in range(size)}
    sizes = np.append(np.ones(size), tree[:, 3])
    closed = []
    for node, (first, second, height, _) in enumerate(tree[heights <= top], size):
        smaller, larger = (simple.pop(child, None) for child in sorted((int(first), int(second)), key=sizes.item))
        for failing, other in ((smaller, larger), (larger, smaller)):
            if failing is not None and not stands(failing, height):
                if other is not None:
                    other.extend(failing)
                    simple[node] = other
                break
        else:
            closed += [branch for branch in (smaller, larger) if branch is not None]
    labels = np.zeros(size, int)
    for label, genes in enumerate(closed + [branch for branch in simple.values() if stands(branch, top)], 1):
        labels[genes] = label
    return labels
