"""See whether brain tissue holds a class of cells that the reference lacks, whatever the reference calls its types.

The markers are in ``data/brain_classes.tsv``. They are textbook genes, and the table is model-labelled.
"""

from dataclasses import replace
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import listing
from deconbook.core.estimate import Estimate
from deconbook.core.paths import DATA
from deconbook.core.reference import Reference
from deconbook.io.genes import annotate
from deconbook.io.matching import match_inputs

MISSING = "missing"

# A table with fewer genes is a panel: its CPM are on another scale, and a gene's absence from it says nothing.
_WHOLE_GENOME = 5000
_FEWEST_MARKERS = 3
# What any gene may reach by noise in a reference.
_NOISE_CPM = 10.0
# A sample is brain tissue if three quarters of the markers of each main class reach this level.
_BRAIN_CPM = 2.0
_MAIN_CLASSES = ["neurons", "astrocytes", "oligodendrocytes"]

_Comparison = tuple[pd.DataFrame, dict[str, pd.DataFrame]]
_compared: WeakKeyDictionary[Bulk, WeakKeyDictionary[Reference, _Comparison]] = WeakKeyDictionary()


@cache
def brain_classes() -> pd.DataFrame:
    """Give the table of classes.

    Returns
    -------
    One row per class: its ``markers``, as a list of symbols; ``present_cpm``, their median level in a reference type
    above which the reference has the class; the ``limit`` on `marker_excess`; and a built-in ``reference`` with it.
    The limit is low for astrocytes and oligodendrocytes, which all brain holds and whose RNA leaks into other types.
    """
    table = pd.read_csv(DATA / "brain_classes.tsv", sep="\t", index_col="class", keep_default_na=False)
    return table.assign(markers=table["markers"].str.split())


def marker_excess(bulk: Bulk, reference: Reference) -> pd.DataFrame:
    """Give samples × classes: the median, over a class's markers, of bulk CPM / (highest CPM in any type + 10).

    No mixture of the reference's types gives more than 1. A class that the reference plainly has gets 0, since an
    excess there is only the platform's. It is missing where the sample is not brain, or too few genes are known.
    """
    return _comparison(bulk, reference)[0].copy()


def flag_missing(estimate: Estimate, bulk: Bulk, reference: Reference) -> Estimate:
    """Mark the samples whose `marker_excess` is over the limit, in ``fit["status"]``, and add a note for each class.

    ``fit["types_checked"]`` is False for the samples on which the check could not run.
    """
    excess, ratios = _comparison(bulk, reference)
    fit = estimate.fit.reindex(excess.index)
    status = fit["status"] if "status" in fit else pd.Series("ok", fit.index)
    notes = list(estimate.notes)
    for name, flagged in (excess > brain_classes()["limit"]).items():
        if flagged.any():
            status = status.mask(flagged, (status + f"; {MISSING} {name}").str.removeprefix("ok; "))
            notes.append(_note(str(name), ratios[str(name)].loc[:, flagged], len(flagged), reference))
    return replace(
        estimate, fit=fit.assign(status=status, types_checked=excess.notna().any(axis=1)), notes=tuple(notes)
    )


def _comparison(bulk: Bulk, reference: Reference) -> _Comparison:
    """Compare once for all the methods of a run."""
    known = _compared.setdefault(bulk, WeakKeyDictionary())
    if reference not in known:
        known[reference] = _compare(bulk, reference)
    return known[reference]


def _compare(bulk: Bulk, reference: Reference) -> _Comparison:
    """Give `marker_excess`, and for each class that was compared its ratios as markers × samples."""
    classes = brain_classes()["markers"]
    excess = pd.DataFrame(np.nan, bulk.samples, classes.index)
    ratios: dict[str, pd.DataFrame] = {}
    if min(len(bulk.genes), len(reference.genes)) < _WHOLE_GENOME:
        return excess, ratios
    bulk, reference = match_inputs(bulk, reference)
    observed = _marker_cpm(bulk.values, bulk.totals, bulk.other_ids)
    is_brain = _is_brain(observed)
    if not is_brain.any():
        return excess, ratios
    expected = _marker_cpm(reference.profiles, reference.profiles.sum(), reference.other_ids)
    # Ids that the gene table does not know would make every class look absent from the reference.
    if len(expected) < _FEWEST_MARKERS:
        return excess, ratios
    for name, markers in classes.items():
        measured = observed.index.intersection(markers)
        shared = measured.intersection(expected.index)
        # Signatures are often cut to expressed genes, so a class whose markers are nearly all gone was not there.
        genes = shared if len(shared) >= _FEWEST_MARKERS else measured
        if len(genes) >= _FEWEST_MARKERS:
            in_types = expected.reindex(genes, fill_value=0.0)
            ratios[name] = observed.loc[genes].div(in_types.max(axis=1) + _NOISE_CPM, axis=0)
            present = in_types.median().max() > brain_classes()["present_cpm"][name]
            excess[name] = 0.0 if present else np.median(ratios[name], axis=0)
    excess.loc[~is_brain] = np.nan
    return excess, ratios


def _is_brain(observed: pd.DataFrame) -> pd.Series:
    """Say whether each sample shows all three main classes, above the level that an array gives any gene."""
    classes = brain_classes()["markers"]
    background = observed.quantile(0.25)
    levels = [observed.reindex(classes[name], fill_value=0.0).quantile(0.25) for name in _MAIN_CLASSES]
    return pd.concat(levels, axis=1).min(axis=1) > background + _BRAIN_CPM


def _marker_cpm(table: pd.DataFrame, totals: pd.Series, other_ids: pd.Series | None) -> pd.DataFrame:
    """Give the CPM of the markers that a table has, by symbol."""
    symbols = annotate(table.index)["symbol"]
    if other_ids is not None:
        symbols = symbols.fillna(other_ids.str.upper())
    wanted = symbols.isin(brain_classes()["markers"].sum()).to_numpy()
    return table[wanted].groupby(symbols[wanted].to_numpy()).sum() * (1e6 / totals)


def _note(name: str, ratios: pd.DataFrame, samples: int, reference: Reference) -> str:
    genes = ratios.median(axis=1).nlargest(_FEWEST_MARKERS).index
    verb = "holds" if ratios.shape[1] == 1 else "hold"
    note = (
        f"{ratios.shape[1]:,} of {samples:,} sample{'s' * (samples > 1)} {verb} {name}, "
        f"which {reference.name} seems to lack: "
        f"{listing(genes)} are too high for its types to explain. Their RNA is counted under the other types."
    )
    better = brain_classes().loc[name, "reference"]
    if better == reference.name:
        return f"{note} They were left out of it: keep them in."
    return f"{note} The built-in reference '{better}' has them." if better else note
