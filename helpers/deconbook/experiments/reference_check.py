"""Judge an atlas by itself: can each of its types be told from the others, in donors that it has not seen?"""

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import Mixtures, wide_mixtures
from deconbook.core.errors import NotApplicableError, listing
from deconbook.core.reference import Reference
from deconbook.markers.sets import find_markers

TRUSTED, DOUBTFUL, UNRELIABLE = "trusted", "doubtful", "unreliable"
# Rules of thumb. The limit on collinearity is that of Sutton et al. (2022).
LEAST_CELLS, LEAST_MARKERS, LEAST_R, MOST_FOLD, MOST_COLLINEARITY = 30, 10, 0.8, 1.5, 0.95


def hold_out_donors(reference: Reference, *, samples: int = 50, seed: int = 0) -> tuple[Mixtures, Reference]:
    """Mix the cells of half of the donors, and give the rest of the reference to read the mixtures with.

    A type that falls wholly in one half is halved by its own donors, or by cell if it has only one donor.
    """
    rng, codes = np.random.default_rng(seed), reference.type_codes
    if len(single := reference.cell_types[np.bincount(codes) < 2]):
        raise NotApplicableError(f"{reference.name} has one cell of {listing(single)}, so none can be held out.")
    donors = pd.factorize(reference.cell_labels["donor"], sort=True)[0]
    donors = rng.permutation(donors.max() + 1)[donors]
    mixed = donors % 2 == 0
    for code in range(len(reference.cell_types)):
        own = codes == code
        if mixed[own].all() or not mixed[own].any():
            units = np.unique(donors[own], return_inverse=True)[1]
            mixed[own] = (units if units.any() else rng.permutation(own.sum())) % 2 == 0
    return wide_mixtures(reference.on_cells(mixed), samples=samples, seed=rng), reference.on_cells(~mixed)


def type_correlations(reference: Reference) -> pd.DataFrame:
    """Give the Spearman correlations between the types' profiles, over genes above 1 CPM in some type."""
    signature = reference.signature()
    return signature[signature.max(axis=1) > 1].rank().corr()


def closest_types(reference: Reference) -> pd.DataFrame:
    """Give each type's ``closest`` other type in `type_correlations`, and its ``collinearity`` with that one."""
    others = type_correlations(reference) - 2 * np.eye(len(reference.cell_types))
    return pd.DataFrame({"closest": others.idxmax(), "collinearity": others.max()})


def describe_types(reference: Reference) -> pd.DataFrame:
    """Give each type's ``markers`` of Mean Ratio above 2, ``closest`` type and ``collinearity`` with it.

    A reference that holds more than a signature also gives ``cells`` and ``donors``.
    """
    markers = find_markers(reference, "mean-ratio-over2")["cell_type"].value_counts()
    table = pd.DataFrame(index=reference.cell_types)
    if reference.has("summary"):
        table = table.assign(cells=reference.cell_counts.sum(), donors=(reference.cell_counts > 0).sum())
    return table.assign(markers=markers.reindex(table.index, fill_value=0)).join(closest_types(reference))


def recovery(estimate: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Give each type's correlation ``r`` with the truth, and its ``level``: the mean estimate over the true mean."""
    return pd.DataFrame({"r": estimate.corrwith(truth).fillna(0), "level": estimate.mean() / truth.mean()})


def verdicts(types: pd.DataFrame) -> pd.DataFrame:
    """Give each type of `describe_types`, joined to its `recovery` if that is known, a ``verdict`` and ``reasons``.

    A type is `UNRELIABLE` if it fails on held-out mixtures, and `DOUBTFUL` if anything else speaks against it.
    """
    facts = types.reindex(columns=["r", "level", "cells", "donors", "markers", "collinearity"]).astype(float)
    faults = pd.DataFrame(
        {
            f"held-out r under {LEAST_R}": facts["r"] < LEAST_R,
            f"level off over {MOST_FOLD}-fold": (facts["level"] > MOST_FOLD) | (facts["level"] < 1 / MOST_FOLD),
            "not tested on mixtures": facts["r"].isna(),
            f"under {LEAST_CELLS} cells": facts["cells"] < LEAST_CELLS,
            "one donor": facts["donors"] == 1,
            f"under {LEAST_MARKERS} markers": facts["markers"] < LEAST_MARKERS,
            "collinear": facts["collinearity"] > MOST_COLLINEARITY,
        }
    )
    verdict = np.select([faults.iloc[:, 0], faults.any(axis=1)], [UNRELIABLE, DOUBTFUL], TRUSTED)
    reasons = ["; ".join(faults.columns[row]) for row in faults.to_numpy()]
    return pd.DataFrame({"verdict": verdict, "reasons": reasons}, types.index)
