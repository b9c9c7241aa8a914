"""Solve many samples in batches that fit the processor's cache, in parallel."""

from collections.abc import Callable

import numpy as np

from deconbook.core.parallel import parallel_map

_BATCH_ENTRIES = 60_000


def in_batches(
    solve: Callable[[np.ndarray], tuple[np.ndarray, ...]], samples: np.ndarray, label: str, *, cost: int = 1
) -> list[np.ndarray]:
    """Call ``solve`` on runs of rows of samples × genes, and join each of its results along the first axis.

    ``cost`` is how many rows of work ``solve`` makes of one sample.
    """
    size = max(1, _BATCH_ENTRIES // (samples.shape[1] * cost))
    batches = (np.ascontiguousarray(samples[start : start + size]) for start in range(0, len(samples), size))
    return [np.concatenate(parts) for parts in zip(*parallel_map(solve, batches, progress=label), strict=True)]
