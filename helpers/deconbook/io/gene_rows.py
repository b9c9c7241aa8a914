"""The genes of an assay: which rows are genes at all, which are repeats, and what else the file says of them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.columns import ENSEMBL_NAMES, LENGTH_NAMES, SYMBOL_NAMES, named_like
from deconbook.io.genes import spreadsheet_dates
from deconbook.io.limits import check_size
from deconbook.io.text import as_text

# What HTSeq and STAR append, and a spreadsheet's own totals.
_NOT_A_GENE = re.compile(
    r"(?:X?__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)|(?i:(?:grand )?totals?:?|sum)|"
)


@dataclass(frozen=True, eq=False)
class GeneRows:
    """An assay's genes.

    Attributes
    ----------
    ids
        The distinct ids.
    targets
        Each of the assay's genes' position in ``ids``, or -1 if it is left out.
    other_ids, lengths
        A second id and the exonic length of each gene, where the file has them.
    """

    ids: pd.Index
    targets: np.ndarray
    other_ids: pd.Series | None
    lengths: pd.Series | None
    notes: tuple[str, ...]


def gene_rows(table: pd.DataFrame, name: str) -> GeneRows:
    """Sort out an assay's table of genes."""
    check_size(name, "genes", len(table))
    table = table.loc[:, ~table.columns.duplicated()]
    id_columns = named_like(table.columns, (*SYMBOL_NAMES, *ENSEMBL_NAMES, "gene", "description"))
    given = pd.Index(as_text(table.index))
    if id_columns and _are_row_numbers(given):
        given = pd.Index(as_text(table[id_columns.pop(0)]))
    notes = []
    kept = np.array([not _NOT_A_GENE.fullmatch(gene) for gene in given.tolist()], bool)
    if not kept.all():
        left_out = listing(gene or "(no id)" for gene in given[~kept])
        notes.append(f"Left out {(~kept).sum():,} rows of {name} that are not genes: {left_out}.")
    for column in named_like(table.columns, ("featuretype", "featuretypes"))[:1]:
        expression = (table[column] == "Gene Expression").to_numpy(bool)
        if expression.any() and not expression.all():
            kept &= expression
            notes.append(f"Left out {(~expression).sum():,} features of {name} that are not gene expression.")
    if not kept.any():
        raise InputError(f"{name} has no gene ids.")
    targets = np.full(len(given), -1)
    targets[kept], ids = pd.factorize(given[kept])
    ids, repeats = ids.rename("gene"), given[kept][given[kept].duplicated()]
    if len(repeats):
        notes.append(f"Summed {len(repeats):,} rows of {name} that repeat an id: {listing(repeats.unique(), 3)}.")
    if dates := spreadsheet_dates(ids):
        notes.append(
            f"{len(dates):,} ids in {name} are dates, probably symbols changed by a spreadsheet: {listing(dates, 30)}."
        )
    first = table.iloc[first_rows(targets)]
    return GeneRows(ids, targets, _other_ids(first[id_columns], ids), _lengths(first, ids), tuple(notes))


def _are_row_numbers(ids: pd.Index) -> bool:
    return len(ids) > 0 and ids[0] in ("0", "1") and ids[-1] == str(int(ids[0]) + len(ids) - 1)


def _other_ids(table: pd.DataFrame, ids: pd.Index) -> pd.Series | None:
    for column in table.columns:
        others = pd.Series(as_text(table[column]), ids)
        others = others[~others.isin(("", "NA", "na", "nan", "-"))]
        if others.nunique() > len(others) / 2 and (others.to_numpy() != others.index.to_numpy()).any():
            return others
    return None


def _lengths(table: pd.DataFrame, ids: pd.Index) -> pd.Series | None:
    for column in named_like(table.columns, LENGTH_NAMES):
        lengths = pd.Series(pd.to_numeric(table[column].to_numpy(), errors="coerce"), ids, float)
        if (lengths > 0).any():
            return lengths[lengths > 0]
    return None


def first_rows(targets: np.ndarray) -> np.ndarray:
    """Give the first row that goes to each target."""
    found, first = np.unique(targets, return_index=True)
    return first[found >= 0]


def sum_rows(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Sum the rows that share a target, and leave out those whose target is -1. This copies only if it must."""
    first = first_rows(targets)
    repeats = np.setdiff1d(np.flatnonzero(targets >= 0), first, assume_unique=True)
    if not len(repeats) and (np.diff(first) == 1).all():
        return values[first[0] : first[-1] + 1]
    sums = values[first]
    for row in repeats:
        sums[targets[row]] += values[row]
    return sums
