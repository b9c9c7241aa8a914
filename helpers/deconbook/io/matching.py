"""Put a bulk table and a reference on common gene ids and common units."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from weakref import WeakKeyDictionary

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import ChoiceError, InputError, listing
from deconbook.core.reference import Reference
from deconbook.io.gene_rows import sum_rows
from deconbook.io.genes import (
    TRANSCRIPTS,
    GeneId,
    current_symbol,
    id_type,
    is_current,
    species,
    split_ids,
    table_symbol,
)
from deconbook.io.units import PER_LENGTH, TITLES

# Of the shorter list. Unrelated lists of ids share fewer than this, and a panel of markers shares more.
_LEAST_SHARED = 0.1
_STRAY_SHARE = 0.001

Ids = tuple[str, ...]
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
            note = f"{bulk.name} was transposed: the reference's ids show which are genes."
            turned = Bulk(bulk.values.T.rename_axis("gene"), bulk.units, bulk.name, (note,))
            return _on_reference_ids(replace(turned, unit_choices=bulk.unit_choices), reference)
        raise InputError(
            f"Too few genes are shared: {shared:,} of the {len(bulk.genes):,} in {bulk.name} and the "
            f"{len(reference.genes):,} in {reference.name}. The first has {_described(bulk.genes)}. "
            f"The second has {_described(reference.genes)}.{_why_unmatched(bulk, reference)}"
        )
    genes = _renamed(bulk.genes, found)
    summary = f"{shared:,} genes are in both {bulk.name} and {reference.name}"
    if genes.equals(bulk.genes) and any(note.startswith(summary) for note in bulk.notes):
        return bulk
    targets, unique = pd.factorize(genes)
    lost = [gene for gene, target in zip(bulk.genes.tolist(), found, strict=True) if target is None]
    kinds = dict.fromkeys(id_type(side.genes) or "of no known kind" for side in (bulk, reference))
    notes = [
        f"{summary}, whose ids are {' and '.join(kinds)}. Without a match are "
        f"{len(lost):,} genes of the bulk{f' (such as {listing(lost[:3])})' if lost else ''} "
        f"and {len(reference.genes) - shared:,} of the reference."
    ]
    if genes.equals(bulk.genes):
        return replace(bulk, notes=(*bulk.notes, *notes))
    changed = [(old, new) for old, new in zip(bulk.genes.tolist(), genes.tolist(), strict=True) if old != new]
    notes.append(
        f"{len(changed):,} genes of the bulk took the reference's id, as '{changed[0][0]}' → '{changed[0][1]}'."
    )
    if differ := _species_differ(bulk, reference):
        notes.append(f"{differ} Genes were matched by name, which is not orthology.")
    if len(unique) < len(genes):
        repeats = listing(genes[genes.duplicated()].unique(), 3)
        notes.append(f"Summed {len(genes) - len(unique):,} genes of the bulk that then repeated an id: {repeats}.")
    values = pd.DataFrame(sum_rows(bulk.values.to_numpy(), targets), unique.rename("gene"), bulk.samples, copy=False)
    lengths = _on_ids(bulk.gene_lengths, bulk.genes, genes)
    other_ids = _on_ids(bulk.other_ids, bulk.genes, genes)
    return replace(bulk, values=values, notes=(*bulk.notes, *notes), gene_lengths=lengths, other_ids=other_ids)


def _on_ids(known: pd.Series | None, old: pd.Index, new: pd.Index) -> pd.Series | None:
    return None if known is None else known.reindex(old).set_axis(new)[~new.duplicated()].dropna()


def _species_differ(bulk: Bulk, reference: Reference) -> str:
    ours = species(bulk.genes)
    theirs = species(reference.genes)
    differ = ours and theirs and ours not in theirs and theirs not in ours
    return f"The species differ: {bulk.name} seems {ours}, and {reference.name} {theirs}." if differ else ""


def _why_unmatched(bulk: Bulk, reference: Reference) -> str:
    if TRANSCRIPTS in (id_type(bulk.genes), id_type(reference.genes)):
        return " Transcripts must be summed to genes: give salmon's quant.genes.sf, or what tximport makes."
    differ = _species_differ(bulk, reference)
    return differ and f" {differ} Use a reference of the same species, or turn the ids into their orthologues."


def _described(genes: pd.Index) -> str:
    return f"{id_type(genes) or 'ids'} such as {listing(genes[:: max(1, len(genes) // 3)][:3])}"


def reconcile_lengths(bulk: Bulk, reference: Reference) -> tuple[Bulk, Reference]:
    """Rescale one side where only one is per gene length. Both must already use the same gene ids.

    Read counts grow with a gene's length, and RPKM and TPM do not. A signature is rescaled, so that the bulk stays as
    it was counted. Against single cells the bulk is. UMI counts have no length bias, and a signature in CPM may be
    made of them, so neither is ever rescaled.
    """
    if bulk.unit_choices and reference.units in ("counts", *PER_LENGTH) and _lengths(bulk, reference) is not None:
        raise ChoiceError(
            f"The values of {bulk.name} do not show whether they are corrected for gene length, which changes the "
            f"estimates with {reference.name}. Say what they are with --units (units= in Python): "
            f"{listing(bulk.unit_choices)}.",
            "--units",
            bulk.unit_choices,
        )
    if bulk.units in ("counts", "cpm") and reference.units in PER_LENGTH:
        to_reference = -1
    elif bulk.units in PER_LENGTH and reference.units == "counts":
        to_reference = 1
    else:
        return bulk, reference
    mismatch = f"{bulk.name} is in {TITLES[bulk.units]} and {reference.name} in {TITLES[reference.units]}"
    lengths = _lengths(bulk, reference)
    if lengths is None:
        note = (
            f"{mismatch}, and neither gives gene lengths. Only one is corrected for length, which biases the "
            "estimates: give both in the same units, or add a Length column to the bulk."
        )
        return _noted(bulk, note), reference
    if isinstance(reference.content, pd.DataFrame):
        units = "cpm" if to_reference < 0 else "tpm"
        note = f"{mismatch}, so the signature was turned into {TITLES[units]} by gene length."
        signature = _rescaled(reference.content, lengths**-to_reference)
        reference = replace(reference, content=signature, units=units)
    else:
        units = "tpm" if to_reference < 0 else "cpm"
        note = f"{mismatch}, so the bulk was turned into {TITLES[units]} by gene length."
        bulk = replace(bulk, values=_rescaled(bulk.values, lengths**to_reference), units=units)
    unknown = (bulk.genes.isin(reference.genes) & ~bulk.genes.isin(lengths.index)).sum()
    note += f" {unknown:,} shared genes of unknown length were given the median." if unknown else ""
    return _noted(bulk, note), reference


def _noted(bulk: Bulk, note: str) -> Bulk:
    return bulk if note in bulk.notes else replace(bulk, notes=(*bulk.notes, note))


def _lengths(bulk: Bulk, reference: Reference) -> pd.Series | None:
    """Give the lengths that either side has, if they cover most shared genes. A side in TPM or RPKM knows best."""
    sides = (reference, bulk) if reference.units in PER_LENGTH else (bulk, reference)
    known = [side.gene_lengths for side in sides if side.gene_lengths is not None]
    if not known:
        return None
    lengths = known[0].combine_first(known[-1])
    lengths = lengths[lengths > 0].astype(float)
    shared = bulk.genes[bulk.genes.isin(reference.genes)]
    return lengths if shared.isin(lengths.index).mean() >= 0.5 else None


def _rescaled(table: pd.DataFrame, factors: pd.Series) -> pd.DataFrame:
    values = table.to_numpy() * factors.reindex(table.index, fill_value=factors.median()).to_numpy()[:, None]
    values *= 1e6 / values.sum(axis=0)
    return pd.DataFrame(values, table.index, table.columns, copy=False)


def find_targets(
    genes: pd.Index, targets: pd.Index, other_ids: pd.Series | None = None, other_targets: pd.Series | None = None
) -> list[str | None]:
    """Give each gene its id among the targets, or None.

    The first rule that fits wins: the same text; the same text in a file's second id column; the same Ensembl id;
    the same symbol; the same symbol by the gene table; a former symbol of an Ensembl id, if both are still
    unmatched. Two different Ensembl ids are never the same gene.
    """
    names = tuple(genes.tolist())
    wanted = tuple(targets.tolist())
    return _targets(names, wanted, _second_ids(genes, other_ids), _second_ids(targets, other_targets)).copy()


def _parts(genes: Ids, other_ids: Ids) -> list[GeneId]:
    parts = split_ids(pd.Index(genes))
    if not other_ids:
        return parts
    others = split_ids(pd.Index(other_ids))
    return [
        GeneId(own.ensembl or other.ensembl, own.symbol or other.symbol)
        for own, other in zip(parts, others, strict=True)
    ]


def _second_ids(genes: pd.Index, other_ids: pd.Series | None) -> Ids:
    return () if other_ids is None else tuple(other_ids.reindex(genes).fillna("").tolist())


@lru_cache(32)
def _targets(names: Ids, wanted: Ids, other_ids: Ids, other_targets: Ids) -> list[str | None]:
    exact = {name: name for name in wanted}
    found: list[str | None] = [exact.get(name) for name in names]
    if None not in found:
        return found
    if other_targets:
        exact = {other: name for other, name in zip(other_targets[::-1], wanted[::-1], strict=True) if other} | exact
    found = [exact.get(name, exact.get(other)) for name, other in zip(names, other_ids or names, strict=True)]
    if None not in found or set(found) >= set(wanted):
        return found
    as_written = found.copy()
    parts = _parts(names, other_ids)
    # Of targets with one key the lowest id wins: the X copy before _PAR_Y, the chromosome before a patch.
    candidates = sorted(zip(wanted, _parts(wanted, other_targets), strict=True), reverse=True)
    for key in (attrgetter("ensembl"), attrgetter("symbol"), table_symbol):
        _pair(found, parts, candidates, key)
    # Former symbols only bridge the gene table's age: two lists of symbols are compared as written.
    if not any(part.ensembl for part in parts) and not any(part.ensembl for _, part in candidates):
        return _without_strays(found, as_written, parts)
    taken = set(found)
    free = [(name, part) for name, part in candidates if name not in taken]
    uses = Counter(current_symbol(part) for part, target in zip(parts, found, strict=True) if target is None)
    _pair(found, parts, free, lambda part: symbol if uses[symbol := current_symbol(part)] == 1 else "")
    return found


def _without_strays(found: list[str | None], as_written: list[str | None], parts: list[GeneId]) -> list[str | None]:
    """Where two lists all but agree as written, they are spelt alike: keep a loose match only for a known symbol."""
    exact = len(found) - as_written.count(None)
    if as_written.count(None) - found.count(None) >= _STRAY_SHARE * exact:
        return found
    return [
        loose if loose and is_current(part) else same
        for loose, same, part in zip(found, as_written, parts, strict=True)
    ]


def _pair(
    found: list[str | None], parts: list[GeneId], candidates: list[tuple[str, GeneId]], key: Callable[[GeneId], str]
) -> None:
    spellings = {position: key(part) for position, part in enumerate(parts) if found[position] is None}
    if not any(spellings.values()):
        return
    by_key = {key(candidate[1]): candidate for candidate in candidates}
    for position, spelling in spellings.items():
        if spelling and spelling in by_key:
            name, target = by_key[spelling]
            own = parts[position].ensembl
            if not (own and target.ensembl and own != target.ensembl):
                found[position] = name
