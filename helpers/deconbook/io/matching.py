"""Put a bulk table and a reference on common gene ids and common units."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing
from deconbook.core.reference import Reference
from deconbook.io.bulk import bulk_of, table_assay
from deconbook.io.gene_rows import sum_rows
from deconbook.io.genes import id_type
from deconbook.io.lengths import reconcile_lengths
from deconbook.io.translation import find_targets

# Of the shorter list. Unrelated lists of ids share fewer than this, and a panel of markers shares more.
_LEAST_SHARED = 0.1

# None stands for an input that came back unchanged: a value that held its own key would never be freed.
_Matched = tuple[Bulk | None, Reference | None]
_matched: WeakKeyDictionary[Bulk, WeakKeyDictionary[Reference, _Matched]] = WeakKeyDictionary()


def translate_genes(genes: pd.Index, targets: pd.Index, other_targets: pd.Series | None = None) -> pd.Index:
    """Give each gene its id among the targets; a gene with no match keeps its own.

    ``other_targets`` are the targets' second ids, such as a reference's ``other_ids``.
    """
    return _renamed(genes, find_targets(genes, targets, None, other_targets))


def match_inputs(bulk: Bulk, reference: Reference) -> tuple[Bulk, Reference]:
    """Rename the bulk's genes to the reference's ids, and put both on one footing as to gene length.

    No gene is dropped, genes that become one are summed, and the bulk's ``notes`` say what matched. A second call
    changes nothing. The reference comes back as the same object unless it is a signature that had to be rescaled.
    """
    known = _matched.setdefault(bulk, WeakKeyDictionary())
    if reference not in known:
        new_bulk, new_reference = reconcile_lengths(_on_reference_ids(bulk, reference), reference)
        known[reference] = None if new_bulk is bulk else new_bulk, None if new_reference is reference else new_reference
        _matched.setdefault(new_bulk, WeakKeyDictionary()).setdefault(new_reference, (None, None))
    changed_bulk, changed_reference = known[reference]
    return changed_bulk or bulk, changed_reference or reference


def _renamed(genes: pd.Index, found: list[str | None]) -> pd.Index:
    return pd.Index([new or old for old, new in zip(genes.tolist(), found, strict=True)], name=genes.name)


def _enough(found: list[str | None], reference: Reference) -> bool:
    return len(set(found) - {None}) >= max(1, _LEAST_SHARED * min(len(found), len(reference.genes)))


def _on_reference_ids(bulk: Bulk, reference: Reference) -> Bulk:
    found = find_targets(bulk.genes, reference.genes, bulk.other_ids, reference.other_ids)
    shared = len(set(found) - {None})
    if not _enough(found, reference):
        if _enough(find_targets(bulk.samples, reference.genes, None, reference.other_ids), reference):
            return _on_reference_ids(_transposed(bulk), reference)
        raise InputError(
            f"Too few genes are shared: {shared:,} of the {len(bulk.genes):,} in {bulk.name} and the "
            f"{len(reference.genes):,} in {reference.name}. The first has {_described(bulk.genes)}. "
            f"The second has {_described(reference.genes)}."
        )
    genes = _renamed(bulk.genes, found)
    summary = f"{shared:,} genes are in both {bulk.name} and {reference.name}"
    if genes.equals(bulk.genes) and any(note.startswith(summary) for note in bulk.notes):
        return bulk
    targets, unique = pd.factorize(genes)
    lost = [gene for gene, target in zip(bulk.genes.tolist(), found, strict=True) if target is None]
    notes = [
        f"{summary}, whose ids are {_kind(bulk.genes)} and {_kind(reference.genes)}. Without a match are "
        f"{len(lost):,} genes of the bulk{f' (such as {listing(lost[:3])})' if lost else ''} "
        f"and {len(reference.genes) - shared:,} of the reference."
    ]
    if genes.equals(bulk.genes):
        return replace(bulk, notes=(*bulk.notes, *notes))
    changed = [(old, new) for old, new in zip(bulk.genes.tolist(), genes.tolist(), strict=True) if old != new]
    notes.append(
        f"{len(changed):,} genes of the bulk took the reference's id, as '{changed[0][0]}' → '{changed[0][1]}'."
    )
    if 2 * sum(old.upper() == new.upper() for old, new in changed) > shared:
        notes.append("The symbols differ in letter case. If one side is mouse, genes matched by name, not orthology.")
    if len(unique) < len(genes):
        repeats = listing(genes[genes.duplicated()].unique(), 3)
        notes.append(f"Summed {len(genes) - len(unique):,} genes of the bulk that then repeated an id: {repeats}.")
    values = pd.DataFrame(sum_rows(bulk.values.to_numpy(), targets), unique.rename("gene"), bulk.samples, copy=False)
    lengths, other_ids = (_on_ids(known, bulk.genes, genes) for known in (bulk.gene_lengths, bulk.other_ids))
    return replace(bulk, values=values, notes=(*bulk.notes, *notes), gene_lengths=lengths, other_ids=other_ids)


def _on_ids(known: pd.Series | None, old: pd.Index, new: pd.Index) -> pd.Series | None:
    return None if known is None else known.reindex(old).set_axis(new)[~new.duplicated()].dropna()


def _transposed(bulk: Bulk) -> Bulk:
    declared = any(note.endswith("(as declared).") for note in bulk.notes) or not bulk.notes
    turned = bulk_of(table_assay(bulk.values.T), bulk.name, bulk.units if declared else None)
    return replace(
        turned, notes=(f"{bulk.name} was transposed: the reference's ids show which are genes.", *turned.notes)
    )


def _kind(genes: pd.Index) -> str:
    return id_type(genes) or "of no known kind"


def _described(genes: pd.Index) -> str:
    return f"{id_type(genes) or 'ids'} such as {listing(genes[:: max(1, len(genes) // 3)][:3])}"
