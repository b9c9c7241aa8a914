"""Split an atlas so that it can be tested on donors that it has not seen."""

import numpy as np
import pandas as pd

from deconbook.core.errors import NotApplicableError, listing
from deconbook.core.reference import Reference


def hold_out_donors(reference: Reference, *, seed: int = 0) -> tuple[Reference, Reference]:
    """Give the cells of a random half of the donors, and the rest. Both hold every cell type.

    A type that falls wholly in one half is halved by its own donors, or by cell if it has only one donor.
    """
    rng = np.random.default_rng(seed)
    codes = reference.type_codes
    if len(single := reference.cell_types[np.bincount(codes) < 2]):
        raise NotApplicableError(f"{reference.name} has one cell of {listing(single)}, so none can be held out.")
    donors = pd.factorize(reference.cell_labels["donor"], sort=True)[0]
    donors = rng.permutation(donors.max() + 1)[donors]
    held_out = donors % 2 == 0
    for code in range(len(reference.cell_types)):
        own = codes == code
        if held_out[own].all() or not held_out[own].any():
            units = np.unique(donors[own], return_inverse=True)[1]
            held_out[own] = (units if units.any() else rng.permutation(own.sum())) % 2 == 0
    return reference.on_cells(held_out), reference.on_cells(~held_out)
