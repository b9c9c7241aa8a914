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
from deconbook.io.matching import match_inputs
from deconbook.markers.sets import choose_markers
from deconbook.methods.apply import check_options, deconvolve, sizes_for
from deconbook.methods.record import Method
from deconbook.methods.registry import DEFAULT_METHODS, MethodLike, get_method
from deconbook.stats.goodness import goodness_of_fits

log = logging.getLogger("deconbook")


@dataclass(eq=False)
class Analysis:
    """What the methods found with one reference. It holds no counts.

    Attributes
    ----------
    inputs
        Facts about the bulk and the reference, as text.
    notes
        Sentences on what was read, chosen and matched.
    cell_counts
        The reference's cells, as donors × cell types; None without cells.
    estimates
        The result of each method that ran, the leading one first.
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

    @property
    def leading(self) -> Estimate:
        """The estimate of the first method that ran."""
        return next(iter(self.estimates.values()))


def analyse(
    bulk: Bulk,
    reference: Reference | None,
    *,
    methods: Sequence[MethodLike] = (),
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
        By default Ballast, dtangle and the DLPFC paper's six, as far as the inputs allow.
        A method asked for by name that the inputs do not allow counts as failed.
    options
        Each method's own options, by its name.
    """
    options = options or {}
    records = check_request(methods, options)
    sizes_for(fractions, reference, cell_sizes)
    if reference is not None:
        bulk, reference = match_inputs(bulk, reference)
    analysis = _describe(bulk, reference)
    unable = analysis.failed if methods else analysis.skipped
    chosen: dict[str, pd.DataFrame] = {}
    for name, record in records.items():
        wanted = record.markers if markers is None else markers
        label = wanted if isinstance(wanted, str) else "given"
        try:
            if not methods and reference is not None and len(reference.cell_types) > (record.most_types or np.inf):
                raise NotApplicableError(
                    f"{record.title} is slow with over {record.most_types} cell types, so it runs only if it is named."
                )
            if obstacle := record.obstacle(bulk, reference):
                raise NotApplicableError(obstacle)
            if reference is not None and label not in chosen:
                chosen[label] = choose_markers(wanted, reference, bulk.genes)
            analysis.estimates[name] = deconvolve(
                bulk,
                reference,
                method=record,
                markers=wanted,
                fractions=fractions,
                cell_sizes=cell_sizes,
                seed=seed,
                **options.get(name, {}),
            )
        except NotApplicableError as error:
            unable[name] = str(error)
        except InputError:
            raise
        except Exception as error:
            log.debug("%s failed", record.title, exc_info=True)
            analysis.failed[name] = f"{record.title} failed: {type(error).__name__}: {error}"
        else:
            log.info("%s is done.", record.title)
            if label in chosen and record.needs != "nothing":
                analysis.marker_sets[name] = label
    if not analysis.estimates:
        if reference is None and all(record.needs != "nothing" for record in records.values()):
            raise InputError(
                "No method could run: each needs a reference. Give --reference an atlas, a signature or a built-in "
                "name, such as multibrain for cortex. 'deconbook list' shows them all."
            )
        why = " ".join(dict.fromkeys((analysis.skipped | analysis.failed).values()))
        raise InputError(f"No method could run. {why}")
    for reason in analysis.skipped.values():
        log.info("Skipped: %s", reason)
    used = [chosen[label].assign(method=name) for name, label in analysis.marker_sets.items()]
    analysis.markers = pd.concat(used or [pd.DataFrame(columns=["gene", "cell_type", "method"])], ignore_index=True)
    typed = [table for table in chosen.values() if table["cell_type"].notna().all()]
    if reference is not None and typed:
        analysis.marker_evidence = _marker_evidence(bulk, reference, min(typed, key=len))
    analysis.fit = _fit(bulk, reference, analysis.estimates)
    return analysis


def check_request(methods: Sequence[MethodLike], options: Mapping[str, Mapping[str, Any]]) -> dict[str, Method]:
    """Give the methods to apply by name, refusing unknown ones, and options for a method that is not among them."""
    records: dict[str, Method] = {}
    for record in map(get_method, methods or DEFAULT_METHODS):
        if records.setdefault(record.name, record) != record:
            raise InputError(f"Two methods have the name '{record.name}'. Rename one.")
    for name, own in options.items():
        check_options(name, own)
        if name not in records:
            raise InputError(f"There is an option for {name}, which is not among the methods to run.")
    return records


def _describe(bulk: Bulk, reference: Reference | None) -> Analysis:
    units = "an unknown linear scale" if bulk.units == "linear" else bulk.units
    samples = f"{len(bulk.samples):,} samples" if len(bulk.samples) > 1 else "one sample"
    inputs = {"Bulk": f"{bulk.name}, {len(bulk.genes):,} genes × {samples}, in {units}"}
    notes = bulk.notes
    cells = None
    if reference is not None:
        notes += reference.notes
        inputs["Reference"] = f"{reference.name}, {len(reference.genes):,} genes × {len(reference.cell_types)} types"
        if reference.has("summary"):
            cells = reference.cell_counts
            donors = f"{len(cells)} donors" if len(cells) > 1 else "one donor, or donors that it does not name"
            inputs["Reference"] += f", from {cells.to_numpy().sum():,} cells of {donors}"
    for note in notes:
        log.info("%s", note)
    return Analysis(inputs, notes, cells)


def _marker_evidence(bulk: Bulk, reference: Reference, markers: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for cell_type, own in markers.groupby("cell_type"):
        logs = np.log1p(bulk.values.loc[own["gene"]].to_numpy() * 1e6 / bulk.totals.to_numpy())
        rows[cell_type] = {
            "markers": len(own),
            "median_ratio": own["ratio"].median() if "ratio" in own else np.nan,
            "detected": (logs > 0).mean(),
            "coherence": _coherence(logs),
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    return table.reindex(reference.cell_types).fillna({"markers": 0}).astype({"markers": int})


def _coherence(logs: np.ndarray) -> float:
    """Give the median correlation of a marker with the sum of the others, from markers × samples."""
    own = logs[np.ptp(logs, axis=1) > 0]
    if len(own) < 2 or logs.shape[1] < 3:
        return np.nan
    own = own - own.mean(axis=1, keepdims=True)
    others = own.sum(axis=0) - own
    return float(np.median((own * others).sum(axis=1) / np.linalg.norm(own, axis=1) / np.linalg.norm(others, axis=1)))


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
