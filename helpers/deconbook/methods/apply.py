"""Apply a method: match the inputs, check them, solve, and convert the answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError, listing, unknown
from deconbook.core.estimate import Estimate
from deconbook.core.parallel import blas_threads
from deconbook.core.reference import Reference
from deconbook.io.matching import match_inputs
from deconbook.markers.sets import choose_markers
from deconbook.methods.record import Method, Problem
from deconbook.methods.registry import get_method

FRACTIONS = ("rna", "cells", "native")


def deconvolve(
    bulk: Bulk,
    reference: Reference | None = None,
    *,
    method: str = "ballast",
    markers: pd.DataFrame | str | None = None,
    fractions: str = "rna",
    cell_sizes: pd.Series | Mapping[str, float] | None = None,
    seed: int = 0,
    **options: Any,
) -> Estimate:
    """Estimate each sample's composition with one method.

    Parameters
    ----------
    bulk, reference
        From `read_bulk` and `read_reference`. Their gene ids are matched here.
    method
        A name from ``deconbook list``.
    markers
        A table from `find_markers`, the name of a gene set, or a marker file. By default, the method's own set.
    fractions
        ``rna`` for share of the sample's RNA, ``cells`` for share of its cells, ``native`` for the method's own.
    cell_sizes
        RNA per cell of each type, on any common scale. ``cells`` needs it unless the reference holds UMI counts.
    seed
        For methods that draw at random.
    **options
        The method's own options.
    """
    record = get_method(method)
    check_options(method, options)
    if not isinstance(bulk, Bulk) or not isinstance(reference, Reference | None):
        raise InputError("Pass the bulk through read_bulk and the reference through read_reference first.")
    if obstacle := record.obstacle(bulk, reference):
        raise NotApplicableError(obstacle)
    given_sizes = None if cell_sizes is None else _checked_sizes(pd.Series(cell_sizes, dtype=float), reference)
    sizes = sizes_for(fractions, reference, given_sizes) if record.share_of else None
    if reference is None:
        chosen = pd.DataFrame({"gene": bulk.genes, "cell_type": None})
    else:
        bulk, reference = match_inputs(bulk, reference)
        chosen = choose_markers(record.markers if markers is None else markers, reference, bulk.genes)
    problem = Problem(bulk, reference, chosen, seed, given_sizes)
    with blas_threads(1):
        _check_signal(problem)
        estimate = _finished(record.solve(problem, **options), method, record)
    if estimate.fraction_of is None or fractions == "native":
        return estimate
    if sizes is None:
        return estimate.as_rna()
    if not estimate.values.columns.isin(sizes.index).all():
        raise NotApplicableError(f"{record.title} finds components of its own, whose cell sizes are unknown.")
    return estimate.as_cells(sizes)


def check_options(method: str, options: Mapping[str, Any]) -> None:
    """Refuse an option that the method lacks, or a value of another kind than its default."""
    defaults = get_method(method).options
    for key, value in options.items():
        if key not in defaults:
            raise unknown(f"{method} option", key, defaults)
        kind = type(defaults[key])
        allowed = {bool: bool | np.bool_, int: int | np.integer, float: int | float, str: str}.get(kind, object)
        if not isinstance(value, allowed) or (isinstance(value, bool) and kind in (int, float)):
            raise InputError(f"The option {method}.{key} takes a value like {defaults[key]!r}, not {value!r}.")


def sizes_for(fractions: str, reference: Reference | None, cell_sizes: pd.Series | None) -> pd.Series | None:
    """Give the RNA per cell that ``fractions`` calls for: None, unless it is ``cells``."""
    if fractions not in FRACTIONS:
        raise unknown("kind of fraction", fractions, FRACTIONS)
    if fractions != "cells":
        return None
    if cell_sizes is not None:
        return _checked_sizes(cell_sizes, reference)
    if reference is None or reference.rna_per_cell is None:
        raise InputError(
            "Shares of cells need each type's RNA content, which only a reference of UMI counts measures. "
            "Give --cell-sizes (cell_sizes= in Python), or ask for shares of RNA."
        )
    return reference.rna_per_cell


def _checked_sizes(sizes: pd.Series, reference: Reference | None) -> pd.Series:
    sizes = sizes if reference is None else sizes.reindex(reference.cell_types)
    bad = sizes.index[~((sizes > 0) & np.isfinite(sizes))]
    if len(bad):
        raise InputError(f"The cell sizes give no positive number for {listing(bad)}.")
    return sizes


def _check_signal(problem: Problem) -> None:
    bulk = problem.bulk
    empty = bulk.samples[bulk.genes.isin(problem.genes).astype(float) @ bulk.values.to_numpy() == 0]
    if len(empty):
        genes = len(problem.genes)
        raise InputError(f"In {bulk.name}, {listing(empty)} has nothing on any of the {genes:,} chosen genes.")


def _finished(estimate: Estimate, method: str, record: Method) -> Estimate:
    values = estimate.values.rename_axis(index="sample", columns="cell_type")
    failed = values.index[~np.isfinite(values).all(axis=1)]
    if len(failed):
        raise ArithmeticError(f"{record.title} found no solution for {listing(failed)}.")
    fit = estimate.fit.reindex(values.index)
    notes = estimate.notes
    absent = values.columns[values.max() < 1e-6]
    if estimate.fraction_of and len(absent):
        notes += (f"{listing(absent)} came out as zero in every sample: look at the marker evidence.",)
    fit = fit if "status" in fit else fit.assign(status="ok")
    return replace(estimate, values=values, fit=fit, notes=notes, method=method)
