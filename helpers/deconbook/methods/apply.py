"""Apply a method: read and match the inputs, check them, solve, and convert the answer."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError, listing, unknown
from deconbook.core.estimate import Estimate
from deconbook.core.parallel import blas_threads
from deconbook.core.reference import Reference
from deconbook.io.bulk import BulkLike, read_bulk
from deconbook.io.matching import match_inputs
from deconbook.io.reference import ReferenceLike
from deconbook.markers.sets import MarkersLike, choose_markers
from deconbook.methods.missing_types import flag_missing
from deconbook.methods.record import Method, Problem
from deconbook.methods.registry import MethodLike, get_method
from deconbook.studies.builtin import read_reference
from deconbook.studies.imaging import ROUGH_SIZES

FRACTIONS = ("rna", "cells", "native")
_READER_OPTIONS = ("units", "layer", "labels", "where")
_ROUNDING = 1e-6


def deconvolve(
    bulk: BulkLike,
    reference: ReferenceLike | None = None,
    *,
    method: MethodLike = "ballast",
    markers: MarkersLike | None = None,
    fractions: str = "rna",
    cell_sizes: pd.Series | Mapping[str, float] | None = None,
    cell_type: str | None = None,
    donor: str | None = None,
    seed: int = 0,
    **options: bool | int | float | str,
) -> Estimate:
    """Estimate each sample's composition with one method.

    Parameters
    ----------
    bulk
        A `Bulk`, or what `read_bulk` takes: a DataFrame, an AnnData or paths.
    reference
        A `Reference`, or what `read_reference` takes: an AnnData, a signature table, a path or a built-in name.
        To use an atlas several times, read it once. The two sides' gene ids are matched here.
    method
        A name from ``deconbook list``, a Python file that defines ``METHOD``, or a `Method`.
    markers
        A table from `find_markers`, a list of genes, a dictionary of each cell type's genes, the name of a gene set,
        or a marker file. By default, the method's own set. A listed gene marks the type in which it is highest.
    fractions
        ``rna`` for share of the sample's RNA, ``cells`` for share of its cells, ``native`` for the method's own.
    cell_sizes
        RNA per cell of each type, on any common scale. ``cells`` needs it unless the reference holds UMI counts
        or is built in with measured sizes.
    cell_type, donor
        The atlas's columns of cell types and donors, if they are not clear.
    seed
        For methods that draw at random.
    **options
        The method's own options.

    Returns
    -------
    The estimate. If an input was read here, its ``notes`` begin with what was read, chosen and matched.

    Examples
    --------
    >>> import deconbook as db
    >>> study = db.load_study("demo")
    >>> estimate = db.deconvolve(study.bulk.values, study.reference, method="dtangle", markers="mean-ratio-top25")
    >>> estimate.to_anndata().shape
    (110, 7)
    """
    record = get_method(method)
    check_options(record, options)
    read_here = not isinstance(bulk, Bulk) or not isinstance(reference, Reference | None)
    bulk = read_bulk(bulk)
    if reference is not None:
        reference = read_reference(reference, cell_type=cell_type, donor=donor)
        bulk, reference = match_inputs(bulk, reference)
    if obstacle := record.obstacle(bulk, reference):
        raise NotApplicableError(obstacle)
    given_sizes = None if cell_sizes is None else _checked_sizes(pd.Series(cell_sizes, dtype=float), reference)
    sizes = sizes_for(fractions, reference, given_sizes) if record.share_of else None
    if reference is None:
        chosen = pd.DataFrame({"gene": bulk.genes, "cell_type": None})
    else:
        chosen = choose_markers(record.markers if markers is None else markers, reference, bulk.genes)
    estimate = solve_checked(record, Problem(bulk, reference, chosen, seed, given_sizes), options)
    if reference is not None and record.needs != "nothing":
        estimate = flag_missing(estimate, bulk, reference)
    if read_here:
        reference_notes = () if reference is None else reference.notes
        estimate = replace(estimate, notes=(*bulk.notes, *reference_notes, *estimate.notes))
    if estimate.fraction_of is None or fractions == "native":
        return estimate
    if sizes is None:
        return estimate.as_rna()
    if not estimate.values.columns.isin(sizes.index).all():
        raise NotApplicableError(f"{record.title} finds components of its own, whose cell sizes are unknown.")
    if given_sizes is None and reference is not None and reference.units != "umi":
        estimate = replace(estimate, notes=(*estimate.notes, ROUGH_SIZES))
    return estimate.as_cells(sizes)


def check_options(method: MethodLike, options: Mapping[str, Any]) -> None:
    """Refuse an option that the method lacks, or a value of another kind than its default."""
    record = get_method(method)
    defaults = record.options
    for key, value in options.items():
        if key not in defaults and key in _READER_OPTIONS:
            raise InputError(f"'{key}' is no option of {record.name}: give it to read_bulk or read_reference.")
        if key not in defaults:
            raise unknown(f"{record.name} option", key, defaults)
        kind = type(defaults[key])
        allowed = {bool: bool | np.bool_, int: Integral, float: Real, str: str}.get(kind, object)
        if not isinstance(value, allowed) or (isinstance(value, bool) and kind in (int, float)):
            raise InputError(f"The option {record.name}.{key} takes a value like {defaults[key]!r}, not {value!r}.")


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
            "Shares of cells need each type's RNA content. Only a reference of UMI counts measures it, "
            "and no measured sizes are built in for these cell types. "
            "Give --cell-sizes (cell_sizes= in Python), or ask for shares of RNA."
        )
    return _checked_sizes(reference.rna_per_cell, reference)


def _checked_sizes(sizes: pd.Series, reference: Reference | None) -> pd.Series:
    sizes = sizes if reference is None else sizes.reindex(reference.cell_types)
    bad = sizes.index[~((sizes > 0) & np.isfinite(sizes))]
    if len(bad):
        raise InputError(f"The cell sizes give no positive number for {listing(bad)}.")
    return sizes


def _check_signal(problem: Problem) -> None:
    bulk = problem.bulk
    values = bulk.values.to_numpy()
    rows = bulk.genes.get_indexer(problem.genes)
    # A few genes settle nearly every sample, which saves a pass over a large table.
    doubtful = np.flatnonzero(~values[rows[:50]].any(axis=0))
    empty = bulk.samples[doubtful[~values[np.ix_(rows, doubtful)].any(axis=0)]]
    if len(empty):
        genes = len(problem.genes)
        raise InputError(f"In {bulk.name}, {listing(empty)} has nothing on any of the {genes:,} chosen genes.")


def solve_checked(record: Method, problem: Problem, options: Mapping[str, Any]) -> Estimate:
    """Apply a method to inputs that are already matched, and check and label its own numbers."""
    with blas_threads(1):
        _check_signal(problem)
        estimate = record.solve(problem if _is_ours(record) else _own_copy(problem), **options)
    _check_answer(estimate, record, problem)
    values = estimate.values.rename_axis(index="sample", columns="cell_type")
    fit = estimate.fit.reindex(values.index)
    notes = tuple(estimate.notes)
    absent = values.columns[values.max() < _ROUNDING]
    if estimate.fraction_of and len(absent):
        notes += (f"{listing(absent)} came out as zero in every sample: look at the marker evidence.",)
    fit = fit if "status" in fit else fit.assign(status="ok")
    profiles = None if problem.given_reference is None else problem.reference.profiles
    return replace(
        estimate, values=values, fit=fit, notes=notes, method=record.name, obs=problem.bulk.obs, profiles=profiles
    )


def _is_ours(record: Method) -> bool:
    return str(getattr(record.solve, "__module__", "")).startswith("deconbook.")


def _own_copy(problem: Problem) -> Problem:
    """Copy the tables that a method may scale in place, since the caller and the next method go on to use them."""
    reference = problem.given_reference
    if reference is not None and reference.has("summary"):
        profiles = reference.profiles
        # A shallow copy keeps the sums that took a pass over the cells.
        reference = copy(reference)
        vars(reference)["profiles"] = profiles.copy()
    elif reference is not None:
        reference = replace(reference, content=reference.profiles.copy())
    bulk = replace(problem.bulk, values=problem.bulk.values.copy())
    return replace(problem, bulk=bulk, given_reference=reference, markers=problem.markers.copy())


def _check_answer(estimate: Estimate, record: Method, problem: Problem) -> None:
    """Hold a method, which may be anyone's, to what tables, tests and scores take for granted."""
    if not isinstance(estimate, Estimate) or not isinstance(estimate.values, pd.DataFrame):
        raise TypeError(f"{record.title} must return an Estimate, such as Estimate(problem.table(shares), 'rna').")
    values = estimate.values
    if not values.index.equals(problem.bulk.samples):
        raise ValueError(f"{record.title} must give a row for each sample, in order, not {listing(values.index)}.")
    bounds = [bound for bound in (estimate.lower, estimate.upper) if bound is not None]
    aligned = all(bound.index.equals(values.index) and bound.columns.equals(values.columns) for bound in bounds)
    if len(bounds) == 1 or not aligned:
        raise ValueError(f"{record.title} must give both bounds or none, with the rows and columns of its estimates.")
    if not estimate.fit.index.isin(values.index).all():
        raise ValueError(f"{record.title} must index its fit by sample, not by {listing(estimate.fit.index)}.")
    if isinstance(estimate.notes, str):
        raise TypeError(f"{record.title} must give its notes as a tuple of sentences.")
    if (estimate.fraction_of is None) != (record.share_of is None):
        raise ValueError(f"{record.title} must give scores if its record says share_of=None, and otherwise shares.")
    if len(failed := values.index[~np.isfinite(values).all(axis=1)]):
        raise ArithmeticError(f"{record.title} found no solution for {listing(failed)}.")
    if estimate.fraction_of is None:
        return
    if estimate.fraction_of not in ("rna", "cells"):
        raise ValueError(f"{record.title} must give shares of 'rna' or 'cells', not of {estimate.fraction_of!r}.")
    if estimate.fraction_of == "cells" and estimate.rna_per_unit is None:
        raise ValueError(f"{record.title} gives shares of cells, so its Estimate needs rna_per_unit: RNA per cell.")
    if values.min(axis=None) < -_ROUNDING or not np.allclose(values.sum(axis=1), 1, atol=_ROUNDING):
        raise ValueError(f"{record.title} must give shares that are not negative and sum to one in each sample.")
    named = record.names_types and problem.given_reference is not None
    if named and set(values.columns) != set(problem.reference.cell_types):
        raise ValueError(f"{record.title} must give a column for each cell type, not {listing(values.columns)}.")
