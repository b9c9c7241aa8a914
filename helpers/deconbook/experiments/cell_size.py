"""Turn shares of RNA into shares of cells, with several measures of cell size."""

from collections.abc import Mapping

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.methods.apply import deconvolve
from deconbook.studies.labels import lineage

NATIVE, RNA, FROM_REFERENCE = "native", "share of RNA", "reference UMIs"
OWN_SIZES = "its own sizes"


def size_measures(
    reference: Reference, sizes: pd.DataFrame | None = None, broader: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Give the reference's cell types × measures of size: those of ``sizes``, and its own UMIs per cell if it has them.

    A type without a row in ``sizes`` takes that of a ``broader`` label, or else stays missing.
    """
    table = pd.DataFrame(index=reference.cell_types)
    if sizes is not None:
        rows = [next((n for n in lineage(name, broader or {}) if n in sizes.index), name) for name in table.index]
        table = sizes.astype(float).reindex(rows).set_axis(table.index)
    return table if reference.rna_per_cell is None else table.assign(**{FROM_REFERENCE: reference.rna_per_cell})


def music_with_sizes(bulk: Bulk, reference: Reference, sizes: pd.DataFrame, markers: str) -> dict[str, Estimate]:
    """Run MuSiC with its `OWN_SIZES`, and with each measure of ``sizes`` from outside the reference in their place."""
    measures = {OWN_SIZES: None} | dict(sizes.drop(columns=FROM_REFERENCE, errors="ignore").items())
    return {
        name: deconvolve(bulk, reference, method="music", markers=markers, fractions="native", cell_sizes=size)
        for name, size in measures.items()
    }


def conversions(native: Mapping[str, Estimate], sizes: pd.DataFrame) -> dict[tuple[str, str], Estimate]:
    """Give each method's own numbers, its share of RNA, and its share of cells under each measure of size.

    The keys are (method, form), where the form is `NATIVE`, `RNA` or a column of ``sizes``.
    """
    forms = {}
    for method, estimate in native.items():
        forms[method, NATIVE], forms[method, RNA] = estimate, estimate.as_rna()
        forms |= {(method, measure): estimate.as_cells(size) for measure, size in sizes.items()}
    return forms
