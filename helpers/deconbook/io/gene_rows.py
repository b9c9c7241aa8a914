"""A table's rows of genes: which are genes, which repeat an id, and their second ids and lengths."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.columns import LENGTH_NAMES, SECOND_ID_NAMES, named_like
from deconbook.io.genes import TRANSCRIPTS, are_row_numbers, id_type, spreadsheet_dates
from deconbook.io.limits import check_size
from deconbook.io.text import as_text, column_key

# What HTSeq and STAR append, a spreadsheet's totals, and what is known of a sample.
_NOT_A_GENE = re.compile(
    r"(?:X?__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)"
    r"|(?i:(?:grand )?totals?:?|total[ ._].*|sum|mean|average|median|lib(?:rary)?[ ._]?size|age|sex|rin|pmi|batch)|"
)


class GeneRows(NamedTuple):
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
    """Sort out a table of genes by their ids alone."""
    table, notes = gene_table(table, name)
    return kept_rows(table, named_as_genes(table), name, notes)


def gene_table(table: pd.DataFrame, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Index a table of genes by their ids as text, taken from a column if the rows are numbers or transcripts."""
    check_size(name, "genes", len(table))
    table = table.loc[:, ~table.columns.duplicated()].set_axis(pd.Index(as_text(table.index)))
    ids = [column for column in named_like(table.columns, SECOND_ID_NAMES) if column_key(column) != "description"]
    if ids and (are_row_numbers(table.index) or id_type(table.index) == TRANSCRIPTS):
        return table.set_axis(pd.Index(as_text(table[ids[0]]))), [f"The ids of {name} are from its column '{ids[0]}'."]
    return table, []


def named_as_genes(table: pd.DataFrame) -> np.ndarray:
    """Mark the rows that neither their id nor their kind of feature rules out."""
    kept = np.array([not _NOT_A_GENE.fullmatch(gene) for gene in table.index.tolist()], bool)
    for column in named_like(table.columns, ("featuretype", "featuretypes"))[:1]:
        expression = (table[column] == "Gene Expression").to_numpy(bool)
        kept &= expression | ~expression.any()
    return kept


def kept_rows(table: pd.DataFrame, kept: np.ndarray, name: str, notes: list[str]) -> GeneRows:
    """Sort out the ``kept`` rows of a `gene_table`."""
    if not kept.any():
        raise InputError(f"{name} has no gene ids.")
    if not kept.all():
        left_out = listing(gene or "(no id)" for gene in table.index[~kept])
        notes.append(f"Left out {(~kept).sum():,} rows of {name} that are not genes: {left_out}.")
    given = table.index[kept]
    targets = np.full(len(table), -1)
    targets[kept], ids = pd.factorize(given)
    if len(repeats := given[given.duplicated()]):
        notes.append(f"Summed {len(repeats):,} rows of {name} that repeat an id: {listing(repeats.unique(), 3)}.")
    if dates := spreadsheet_dates(ids):
        notes.append(
            f"{len(dates):,} ids in {name} are dates, probably symbols changed by a spreadsheet: {listing(dates, 30)}."
        )
    first = table.iloc[_first_rows(targets)].rename_axis("gene")
    return GeneRows(first.index, targets, _other_ids(first), _lengths(first), tuple(notes))


def _other_ids(table: pd.DataFrame) -> pd.Series | None:
    for column in named_like(table.columns, SECOND_ID_NAMES):
        others = pd.Series(as_text(table[column]), table.index)
        others = others[~others.isin(("", "NA", "na", "nan", "-"))]
        if others.nunique() > len(others) / 2 and (others.to_numpy() != others.index.to_numpy()).any():
            return others
    return None


def _lengths(table: pd.DataFrame) -> pd.Series | None:
    for column in named_like(table.columns, LENGTH_NAMES):
        lengths = pd.Series(pd.to_numeric(table[column].to_numpy(), errors="coerce"), table.index, float)
        if (lengths > 0).any():
            return lengths[lengths > 0]
    return None


def _first_rows(targets: np.ndarray) -> np.ndarray:
    found, first = np.unique(targets, return_index=True)
    return first[found >= 0]


def sum_rows(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Sum the rows that share a target, and leave out those whose target is -1. This copies only if it must."""
    first = _first_rows(targets)
    repeats = np.setdiff1d(np.flatnonzero(targets >= 0), first, assume_unique=True)
    sums = values[first] if len(repeats) else take_rows(values, first)
    for row in repeats:
        sums[targets[row]] += values[row]
    return sums


def take_rows(values: Any, rows: np.ndarray) -> Any:
    """Take these rows, without a copy if they are a run."""
    return values[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else values[rows]
