"""The random halves of the genes that DWLS draws in R."""

from functools import lru_cache
from itertools import chain, count

import numpy as np

# R fills the generator's state by iterating v -> 69069 v + 1; these are the coefficients after each step.
_MULTIPLIERS = np.cumprod(np.full(675, 69069, np.uint32), dtype=np.uint32)
_OFFSETS = np.cumsum(np.insert(_MULTIPLIERS[:-1], 0, 1), dtype=np.uint32)


def r_sample(seed: int, population: int, size: int) -> list[int]:
    """Give the positions, from zero, that R 3.6 or later draws by ``set.seed(seed); sample(population, size)``."""
    generator = np.random.MT19937(0)
    key = (_MULTIPLIERS * np.uint32(seed) + _OFFSETS)[51:]
    generator.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
    outputs = chain.from_iterable((generator.random_raw(size + 1) >> 16).tolist() for _ in count())
    pool = list(range(population))
    drawn: list[int] = []
    for left in range(population, population - size, -1):
        bits = (left - 1).bit_length()
        index = left
        while index >= left:
            index = next(outputs) if bits < 16 else next(outputs) << 16 | next(outputs)
            index &= (1 << bits) - 1
        drawn.append(pool[index])
        pool[index] = pool[left - 1]
    return drawn


@lru_cache(maxsize=8)
def half_subsets(genes: int) -> np.ndarray:
    """Mark the genes of each of the 100 halves, as genes × halves of zeros and ones."""
    masks = np.zeros((genes, 100), np.float32)
    for half in range(100):
        masks[r_sample(half + 1, genes, genes // 2), half] = 1
    return masks
