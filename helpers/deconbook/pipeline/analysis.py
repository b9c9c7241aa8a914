"""One analysis: several methods on one bulk table and one reference."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.io.genes import id_type
from deconbook.io.matching import match_inputs
from deconbook.markers.sets import choose_markers
from deconbook.methods.apply import check_options, deconvolve, sizes_for
from deconbook.methods.registry import DEFAULT_METHODS, get_method
from deconbook.stats.goodness import goodness_of_fits

log = logging.getLogger("deconbook")


@dataclass(eq=False)
class Analysis:
    """What a run found, and all that its report shows. It holds no counts.

    Attributes
    ----------
    inputs
        Facts about the bulk and the reference, as text.
    notes
        Sentences on what was read, chosen and matched.
    cell_counts
        The reference's cells, as donors × cell types; None without cells.
    estimates
        The result of each method that ran.
    skipped, failed
        Why each other method could not be applied, or what went wrong in it.
    markers
        The genes given to each method: ``gene``, ``cell_type``, ``method``, and their statistics.
    marker_sets
        The name of each method's gene set.
    marker_evidence
        Per cell type, over the smallest set that assigns genes to types: ``markers``, their ``median_ratio``
        (Mean Ratio), the share ``detected`` in the average sample, and their ``coherence``, which is the
        median correlation across samples of one marker's log CPM with the mean of the others.
    fit
        One row per sample and method: ``status``, Sutton's goodness of fit ``r``, and the method's own measures.
    """

    inputs: dict[str, str]
    notes: tuple[str, ...]
    cell_counts: pd.DataFrame | None
    estimates: dict[str, Estimate] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    markers: pd.DataFrame = field(default_factory=pd.DataFrame)
    marker_sets: dict[str, str] = field(default_factory=dict)
    marker_evidence: pd.DataFrame = field(default_factory=pd.DataFrame)
    fit: pd.DataFrame = field(default_factory=pd.DataFrame)


def analyse(
    bulk: Bulk,
    reference: Reference | None,
    *,
    methods: Sequence[str] = (),
    markers: pd.DataFrame | str | None = None,
    fractions: str = "rna",
    cell_sizes: pd.Series | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    seed: int = 0,
) -> Analysis:
    """Apply several methods, as `deconvolve` applies one. One method's failure does not lose the others.

    Parameters
    ----------
    methods
        By default Ballast and the DLPFC paper's six, as far as the inputs allow.
        A method asked for by name that the inputs do not allow counts as failed.
    options
        Each method's own options.
    """
    names, options = check_request(methods, options or {}), options or {}
    sizes_for(fractions, reference, cell_sizes)
    if reference is not None:
        bulk, reference = match_inputs(bulk, reference)
    analysis = _describe(bulk, reference)
    cells = [] if analysis.cell_counts is None else [analysis.cell_counts.to_string(max_rows=30)]
    log.info("%s", "\n".join([*(f"{key}: {text}" for key, text in analysis.inputs.items()), *analysis.notes, *cells]))
    unable = analysis.failed if methods else analysis.skipped
    chosen: dict[str, pd.DataFrame] = {}
    for name in names:
        record = get_method(name)
        wanted = record.markers if markers is None else markers
        label = wanted if isinstance(wanted, str) else "given"
        try:
            if obstacle := record.obstacle(bulk, reference):
                raise NotApplicableError(obstacle)
            if reference is not None and label not in chosen:
                chosen[label] = choose_markers(wanted, reference, bulk.genes)
            settings = {"fractions": fractions, "cell_sizes": cell_sizes, "seed": seed, **options.get(name, {})}
            analysis.estimates[name] = deconvolve(bulk, reference, method=name, markers=wanted, **settings)
        except NotApplicableError as error:
            unable[name] = str(error)
        except InputError:
            raise
        except Exception as error:
            log.debug("%s failed", record.title, exc_info=True)
            analysis.failed[name] = f"{record.title} failed: {type(error).__name__}: {error}"
        else:
            log.info("%s", " ".join([f"{record.title} is done.", *analysis.estimates[name].notes]))
            if label in chosen and record.needs != "nothing":
                analysis.marker_sets[name] = label
    if not analysis.estimates:
        why = " ".join(dict.fromkeys((analysis.skipped | analysis.failed).values()))
        raise InputError(f"No method could run. {why}")
    for name, reason in analysis.skipped.items():
        log.info("Skipped %s: %s", name, reason)
    used = [chosen[label].assign(method=name) for name, label in analysis.marker_sets.items()]
    analysis.markers = (
        pd.concat(used, ignore_index=True) if used else pd.DataFrame(columns=["gene", "cell_type", "method"])
    )
    typed = [table for table in chosen.values() if table["cell_type"].notna().all()]
    if reference is not None and typed:
        analysis.marker_evidence = _marker_evidence(bulk, reference, min(typed, key=len))
    analysis.fit = _fit(bulk, reference, analysis.estimates)
    return analysis


def check_request(methods: Sequence[str], options: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Give the methods to apply, refusing unknown names, and options for a method that is not among them."""
    names = list(dict.fromkeys(methods or DEFAULT_METHODS))
    for name in dict.fromkeys([*names, *options]):
        check_options(name, options.get(name, {}))
        if name not in names:
            raise InputError(f"There is an option for {name}, which is not among the methods to run.")
    return names


def _describe(bulk: Bulk, reference: Reference | None) -> Analysis:
    inputs = {
        "Bulk": bulk.name,
        "Bulk size": f"{len(bulk.genes):,} genes × {len(bulk.samples):,} samples",
        "Bulk units": bulk.units,
    }
    if reference is None:
        return Analysis(inputs, bulk.notes, None)
    cells = reference.cell_counts if reference.has("summary") else None
    held = "signature" if cells is None else f"cells: {cells.to_numpy().sum():,}; donors: {len(cells)}"
    shared = int(bulk.genes.isin(reference.genes).sum())
    inputs |= {
        "Reference": reference.name,
        "Reference size": f"{len(reference.genes):,} genes × {len(reference.cell_types)} cell types ({held})",
        "Reference units": reference.units,
        "Reference gene ids": id_type(reference.genes) or "names that are not in the human gene table",
        "Genes matched": f"{shared:,}",
        "Genes only in the bulk": f"{len(bulk.genes) - shared:,}",
        "Genes only in the reference": f"{len(reference.genes) - shared:,}",
    }
    return Analysis(inputs, bulk.notes + reference.notes, cells)


def _marker_evidence(bulk: Bulk, reference: Reference, markers: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for cell_type, own in markers.groupby("cell_type"):
        logs = np.log1p(bulk.values.loc[own["gene"]] * 1e6 / bulk.totals).T
        varying = logs.loc[:, logs.std() > 0]
        enough = len(logs) > 2 and varying.shape[1] > 1
        coherence = varying.corrwith(varying.rsub(varying.sum(axis=1), axis=0)).median() if enough else np.nan
        ratio = own["ratio"].median() if "ratio" in own else np.nan
        rows[cell_type] = len(own), ratio, (logs > 0).to_numpy().mean(), coherence
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["markers", "median_ratio", "detected", "coherence"])
    return table.reindex(reference.cell_types).fillna({"markers": 0}).astype({"markers": int})


def _fit(bulk: Bulk, reference: Reference | None, estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    shares = {
        name: estimate.as_rna().proportions
        for name, estimate in estimates.items()
        if estimate.fraction_of and get_method(name).names_types
    }
    tables = {name: estimate.fit for name, estimate in estimates.items()}
    if reference is not None and shares:
        fits = goodness_of_fits(bulk.values, reference.signature(), shares, measures=["r"], per_million=True)
        for name, goodness in fits.items():
            tables[name] = tables[name].assign(r=goodness["r"])
    fit = pd.concat(tables, names=["method", "sample"]).reset_index()
    first = ["sample", "method", "status", "r"]
    return fit.reindex(columns=[*first, *fit.columns.difference(first, sort=False)])
