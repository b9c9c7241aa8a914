"""Find one list's genes in another list that may use another kind of id."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter

import pandas as pd

from deconbook.io.genes import GeneId, current_symbol, is_current, split_ids, table_symbol

_STRAY_SHARE = 0.001

Ids = tuple[str, ...]


def _parts(genes: Ids, other_ids: Ids) -> list[GeneId]:
    parts = split_ids(pd.Index(genes))
    if not other_ids:
        return parts
    others = split_ids(pd.Index(other_ids))
    return [
        GeneId(own.ensembl or other.ensembl, own.symbol or other.symbol)
        for own, other in zip(parts, others, strict=True)
    ]


def find_targets(
    genes: pd.Index, targets: pd.Index, other_ids: pd.Series | None = None, other_targets: pd.Series | None = None
) -> list[str | None]:
    """Give each gene its id among the targets, or None.

    The first rule that fits wins: the same text; the same text in a file's second id column; the same Ensembl id;
    the same symbol; the same symbol by the gene table; a former symbol of an Ensembl id, if both are still
    unmatched. Two different Ensembl ids are never the same gene.
    """
    names, wanted = tuple(genes.tolist()), tuple(targets.tolist())
    return _targets(names, wanted, _second_ids(genes, other_ids), _second_ids(targets, other_targets)).copy()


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
    as_written, parts = found.copy(), _parts(names, other_ids)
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
    if None not in found:
        return
    by_key = {key(part): (name, part) for name, part in candidates}
    by_key.pop("", None)
    for position, part in enumerate(parts):
        if found[position] is None and (match := by_key.get(key(part))):
            name, target = match
            if not (part.ensembl and target.ensembl and part.ensembl != target.ensembl):
                found[position] = name
