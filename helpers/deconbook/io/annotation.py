"""Set aside what is not expression: columns of annotation, and rows of totals. Names speak first, and then values."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.assays import Assay
from deconbook.io.columns import LENGTH_NAMES, SECOND_ID_NAMES, SUMMARY_NAMES, named_like
from deconbook.io.genes import TRANSCRIPTS, are_row_numbers, id_type, spreadsheet_dates
from deconbook.io.limits import check_size
from deconbook.io.text import as_text, column_key
from deconbook.io.units import LARGEST_LOG, UNIT_IN_NAME, split_units, unit_in

# What HTSeq and STAR append, a spreadsheet's totals, and what is known of a sample.
_NOT_A_GENE = re.compile(
    r"(?:X?__)?(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(?:unmapped|multimapping|noFeature|ambiguous)"
    r"|(?i:(?:grand )?totals?:?|total[ ._].*|sum|mean|average|median|lib(?:rary)?[ ._]?size|age|sex|rin|pmi|batch)|"
)
_NOT_A_SAMPLE = re.compile(
    rf"{'|'.join(SUMMARY_NAMES)}|.*length(bp|kb)?|.*entrez.*|.*geneid|basemean.*|aveexpr|lfcse|stat|fdr|qvalue"
    r"|median|min|max|stdev|std|variance"
    r"|.*(log2?fc|foldchange).*|.*p(val|value|adj)|p(value|adj).*"
)
_GROUP_MEAN = re.compile(r"(?<![a-z])(mean|avg|average)(?![a-z])")
# The columns of RSEM, salmon, kallisto, STAR and StringTie, in a file of one sample.
ONE_SAMPLE = dict.fromkeys(["expectedcount", "numreads", "estcounts", "unstranded", "count", "counts"], "counts") | {
    unit + suffix: unit_in(unit) for unit in ("tpm", "fpkm", "rpkm", "cpm") for suffix in ("", "unstranded")
}
_STRANDS = ("unstranded", "strandedfirst", "strandedsecond")
_FEWEST_JUDGED = 20
_COLUMNS_JUDGED = 60
# More samples than this, all named alike, are not compared: none could be set aside.
_COHORT = 500
_VALUES_JUDGED = 2_000_000
# Gini's index of expression on a linear scale is above this, and that of GC content, positions and p values below.
_UNEVEN = 0.45


def named_samples(assay: Assay, name: str, units: str | None) -> Assay:
    """Set aside a table's columns whose names say that they describe genes, or hold the samples in other units."""
    if not assay.is_table:
        return assay
    columns = as_text(assay.observations.index)
    keys = [column_key(column) for column in columns]
    kept = np.array([not _NOT_A_SAMPLE.fullmatch(key) for key in keys])
    means = np.array([bool(_GROUP_MEAN.search(column.lower())) for column in columns])
    if 2 * means.sum() < len(columns):
        kept &= ~means
    if not kept.any():
        raise InputError(f"{name} has no column of expression, only {listing(columns)}.")
    kept[kept], named_units = _in_one_unit([column for column, keep in zip(columns, kept, strict=True) if keep], units)
    if named_units == "counts" and set(_STRANDS) <= set(keys):
        kept = np.arange(len(keys)) == _strand(assay.values, [keys.index(key) for key in _STRANDS])
    lengths = {
        column: assay.values[[columns.index(column)]].sum(axis=0) for column in named_like(columns, LENGTH_NAMES)
    }
    aside = [*assay.genes.columns, *assay.observations.index[~kept]]
    notes = [f"Set aside the columns {listing(aside, 8)} of {name}, which are not its samples."] if aside else []
    return replace(
        _on_columns(assay, kept, notes),
        genes=assay.genes.assign(**lengths),
        named_units=assay.named_units or named_units,
    )


def _in_one_unit(columns: list[str], declared: str | None) -> tuple[list[bool], str | None]:
    """Choose among a sample's several measures, as ``NumReads`` and ``TPM``, or ``S1_count`` and ``S1_fpkm``."""
    bare = [ONE_SAMPLE.get(column_key(column)) for column in columns]
    units = [own or unit_in(column) for own, column in zip(bare, columns, strict=True)]
    chosen: str | None
    order = [split_units(declared)[1] or "counts", "counts", None, "tpm", "rpkm", "cpm"]
    is_star = "unstranded" in map(column_key, columns)
    if any(bare) and (is_star or units.count(None) < 2 or len(set(bare) - {None}) > 1):
        chosen = next(unit for unit in order if unit and unit in bare)
        return [unit == chosen for unit in bare], chosen
    if not any(units):
        return [True] * len(columns), None
    samples = [column_key(UNIT_IN_NAME.sub("", column.lower())) for column in columns]
    measures = Counter(sample for sample, _ in set(zip(samples, units, strict=True)))
    repeated = [unit for sample, unit in zip(samples, units, strict=True) if measures[sample] > 1]
    if not repeated:
        return [own is None for own in bare], Counter(units).most_common(1)[0][0]
    chosen = next(unit for unit in order if unit in repeated)
    alone = [unit is None and measures[sample] == 1 for sample, unit in zip(samples, units, strict=True)]
    return [unit == chosen or is_alone for unit, is_alone in zip(units, alone, strict=True)], chosen


def _strand(values: np.ndarray, positions: list[int]) -> int:
    """Choose among STAR's columns. Below four summary rows, a stranded library has nearly all reads on one strand."""
    totals = np.nansum(values[positions[1:], 4:], axis=1)
    return positions[1 + totals.argmax()] if totals.max() > 0.8 * totals.sum() else positions[0]


def _on_columns(assay: Assay, kept: np.ndarray, notes: list[str]) -> Assay:
    values = assay.values if kept.all() else _selected(assay.values, np.flatnonzero(kept))
    return replace(assay, values=values, observations=assay.observations[kept], notes=(*assay.notes, *notes))


def _selected(values: Any, rows: np.ndarray) -> Any:
    """Take these rows, without a copy if they are a run."""
    return values[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else values[rows]


def set_aside(assay: Assay, name: str, column: str, units: str | None) -> tuple[Assay, "GeneRows"]:
    """Set aside what is plainly not expression in a dense assay, going by its values, and sort out its genes."""
    table, notes = _gene_table(assay.genes, name)
    are_genes = _are_genes(table)
    judged = are_genes.sum() >= _FEWEST_JUDGED
    if judged:
        are_genes[are_genes] = ~_is_total(_some(assay.values, _COLUMNS_JUDGED)[:, are_genes])
    if judged and assay.is_table and len(assay.values) > 1:
        columns = pd.Index(as_text(assay.observations.index))
        rows = _some(np.flatnonzero(are_genes), min(4000, max(200, _VALUES_JUDGED // len(columns))))
        aside, doubtful = _odd_columns(assay.values[:, rows].T, columns)
        if 2 * aside.sum() >= len(columns):
            raise InputError(
                f"In {name}, {listing(columns[aside], 12)} and {listing(columns[~aside])} are unlike numbers. "
                f"Keep only the ids and the {column}s."
            )
        if aside.any():
            notes.append(
                f"Set aside the columns {listing(columns[aside], 30)} of {name}: their values are not expression."
            )
        if doubtful.any() and column == "sample":
            notes.append(
                f"Kept {listing(columns[doubtful], 30)} of {name}, unlike the other samples: check what they are."
            )
        assay = _on_columns(assay, ~aside, [])
    if judged and units not in ("linear", "umi"):
        are_genes &= ~_are_beyond_logs(assay.values, are_genes)
    return assay, _gene_rows(table, are_genes, name, notes)


def _some(values: np.ndarray, most: int) -> np.ndarray:
    return values[:: -(-len(values) // most)]


def _is_total(values: np.ndarray) -> np.ndarray:
    """Mark the gene, in samples × genes, that is the sum of all the others."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    totals = values.sum(axis=1, keepdims=True)
    return (np.abs(2 * values - totals) < 1e-4 * totals).mean(axis=0) > 0.5


def _are_beyond_logs(values: np.ndarray, are_genes: np.ndarray) -> np.ndarray:
    """Mark the few rows, such as ages, that are too large in a table whose other rows are as compact as logarithms."""
    some = _some(values, _COLUMNS_JUDGED)
    large = (some > LARGEST_LOG).any(axis=0) & are_genes
    if 0 < large.sum() <= min(20, 1 + are_genes.sum() / 50):
        rest = some[:, are_genes & ~large]
        rest = rest[rest > 0]
        if (rest % 1 > 0).sum() > len(rest) / 2 and rest.max() < min(0.8 * LARGEST_LOG, 4 * np.quantile(rest, 0.9)):
            return values.max(axis=0) > LARGEST_LOG
    return np.zeros(len(are_genes), bool)


@np.errstate(all="ignore")
def _odd_columns(values: np.ndarray, names: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Mark the columns of genes × columns that are plainly not expression, and those that are only unlike the others.

    Samples rank the genes alike, and the largest group of such columns is the standard. Gini's correlation with it does
    not fall with a sample's depth, so a poor sample still follows it. A column named like the group's is always kept.
    """
    patterns = [re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name)) for name in names.tolist()]
    if len(names) > _COHORT and len(set(patterns)) == 1 and "0" in patterns[0]:
        return np.zeros(len(names), bool), np.zeros(len(names), bool)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    ranks = _centred_ranks(values)
    spread = (values * ranks).sum(axis=0)
    gini = 2 * spread / (len(values) * np.abs(values).sum(axis=0))
    judges = _some(np.arange(len(names)), _COLUMNS_JUDGED)
    agree = (np.corrcoef(ranks[:, judges].T) > 0.5) | np.eye(len(judges), dtype=bool)
    group = judges[agree[np.argmax(agree.sum(axis=0) * np.where(gini[judges] > _UNEVEN, 2.5, 1))]]
    follows = _centred_ranks(ranks[:, group].mean(axis=1))[:, 0] @ values / spread
    measures = {
        "gini": gini,
        "top": values.max(axis=0),
        "zeros": (values == 0).mean(axis=0),
        "negative": (values < 0).mean(axis=0),
        "fractional": (values % 1 > 0).mean(axis=0),
    }
    own = pd.DataFrame(measures)
    usual = own.iloc[group].median()
    evenness = own["gini"] / usual["gini"]
    is_unrelated = np.abs(follows) < 0.2
    never_zero = (own["zeros"] == 0) & (usual["zeros"] > 0.05) & (len(values) > 1000)
    # Signs that count only in a column that does not follow the samples.
    shapes = [
        (evenness < 0.75) & (own["gini"] < _UNEVEN),
        (evenness < 0.85) & is_unrelated & (len(values) >= 200),
        (own["top"] <= 1) & (own["fractional"] > 0) & (usual["top"] > 2),
        (own["top"] > LARGEST_LOG) & (usual["top"] <= LARGEST_LOG) & (usual["gini"] < _UNEVEN),
        np.median(values, axis=0) > usual["top"],
        (own["negative"] > 0.05) & (usual["negative"] == 0),
        never_zero,
    ]
    # Signs that count anyway: lengths, logarithms and averages follow the samples too.
    kinds = [
        evenness < 0.35,
        (evenness < 0.7) & never_zero,
        (evenness < 0.7) & (own["top"] <= LARGEST_LOG) & (usual["top"] > 10 * LARGEST_LOG),
        (own["fractional"] > 0.6) & (usual["fractional"] == 0),
    ]
    plain = ((follows < 0.5) & np.any(shapes, axis=0)) | np.any(kinds, axis=0)
    plain[~plain] = _is_summary(values[:, ~plain])
    usual_patterns = Counter(patterns[position] for position in group if "0" in patterns[position])
    named_alike = np.array([usual_patterns[pattern] > (position in group) for position, pattern in enumerate(patterns)])
    aside = plain & ~named_alike
    return aside, (plain | (is_unrelated & (2 * len(group) > len(judges)))) & ~aside


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).rank().to_numpy() - (len(values) + 1) / 2


def _is_summary(values: np.ndarray) -> np.ndarray:
    """Mark the one column that is the sum of the others, or the mean of three or more, to within its rounding."""
    others = values.sum(axis=1, keepdims=True) - values
    rounding = np.where((values % 1 == 0).all(axis=0), 0.5, 0.005) + 1e-3 * np.abs(values)
    is_sum = (np.abs(values - others) <= rounding).all(axis=0)
    is_mean = (np.abs(values - others / (values.shape[1] - 1)) <= rounding).all(axis=0)
    found = is_sum | (is_mean & (values.shape[1] > 3))
    return found & (found.sum() == 1)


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
    table, notes = _gene_table(table, name)
    return _gene_rows(table, _are_genes(table), name, notes)


def _gene_table(table: pd.DataFrame, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Index a table of genes by their ids as text, taken from a column if the rows are numbers or transcripts."""
    check_size(name, "genes", len(table))
    table = table.loc[:, ~table.columns.duplicated()].set_axis(pd.Index(as_text(table.index)))
    ids = [column for column in named_like(table.columns, SECOND_ID_NAMES) if column_key(column) != "description"]
    if ids and (are_row_numbers(table.index) or id_type(table.index) == TRANSCRIPTS):
        return table.set_axis(pd.Index(as_text(table[ids[0]]))), [f"The ids of {name} are from its column '{ids[0]}'."]
    return table, []


def _are_genes(table: pd.DataFrame) -> np.ndarray:
    kept = np.array([not _NOT_A_GENE.fullmatch(gene) for gene in table.index.tolist()], bool)
    for column in named_like(table.columns, ("featuretype", "featuretypes"))[:1]:
        expression = (table[column] == "Gene Expression").to_numpy(bool)
        kept &= expression | ~expression.any()
    return kept


def _gene_rows(table: pd.DataFrame, kept: np.ndarray, name: str, notes: list[str]) -> GeneRows:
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
    sums = values[first] if len(repeats) else _selected(values, first)
    for row in repeats:
        sums[targets[row]] += values[row]
    return sums
