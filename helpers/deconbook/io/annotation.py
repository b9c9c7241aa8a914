"""Set aside what is not expression: columns of annotation, and rows of totals. Names speak first, and then values."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.assays import Assay
from deconbook.io.column_values import COLUMNS_JUDGED, judge_columns, name_stem, some
from deconbook.io.columns import LENGTH_NAMES, SUMMARY_NAMES, named_like
from deconbook.io.gene_rows import GeneRows, gene_table, kept_rows, named_as_genes, take_rows
from deconbook.io.text import as_text, column_key
from deconbook.io.units import LARGEST_LOG, UNIT_IN_NAME, are_compact, split_units, unit_in


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_NOT_A_SAMPLE = re.compile(
    rf"{'|'.join(SUMMARY_NAMES)}|.*length(bp|kb)?|.*entrez.*|.*geneid|basemean.*|aveexpr|logcpm|lfcse|(test)?stat"
    r"|fdr|qvalue|value[12]|median|min|max|stdev|std|variance"
    r"|.*(log2?fc|foldchange).*|.*p(val|value|adj)|p(value|adj).*"
)
_CENTRE = _word("means?|avg|average|medians?")
# These are also names of samples, so they count only beside a centre of the same group.
_SPREAD = _word("sd|std?[ ._]?dev|std|sem?|var|cv")
_LOGGED = _word(r"r?log\d*(?:cpm|tpm|[rf]pkm)?|vst")
_DERIVED = _word("norm(?:ali[sz]ed)?|cov|conf[ ._](?:lo|hi)")
_PLAIN = _word("reads?|raw|total|expected|est")
# The columns of RSEM, salmon, kallisto, STAR and StringTie, in a file of one sample.
ONE_SAMPLE = dict.fromkeys(["expectedcount", "numreads", "estcounts", "unstranded", "count", "counts"], "counts") | {
    unit + suffix: unit_in(unit) for unit in ("tpm", "fpkm", "rpkm", "cpm") for suffix in ("", "unstranded")
}
_STRANDS = ("unstranded", "strandedfirst", "strandedsecond")
_FEWEST_JUDGED = 20
_VALUES_JUDGED = 2_000_000


def named_samples(assay: Assay, name: str, units: str | None) -> Assay:
    """Set aside a table's columns whose names say that they describe genes, or hold the samples in other units."""
    if not assay.is_table:
        return assay
    columns = as_text(assay.observations.index)
    keys = [column_key(column) for column in columns]
    kept = np.array([not _NOT_A_SAMPLE.fullmatch(key) for key in keys])
    kept &= ~_describe_groups(columns)
    if "padj" in keys:
        # Among DESeq2's results, Ctrl beside Ctrl1 and Ctrl2 is their mean.
        series = Counter(re.sub(r"[_ -]?\d+$", "", column) for column in columns if column[-1:].isdigit())
        kept &= np.array([series[column] < 2 or not column for column in columns])
    if not kept.any():
        raise InputError(f"{name} has no column of expression, only {listing(columns)}.")
    _refuse_samples_of_text(assay.genes, columns, name)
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


def _refuse_samples_of_text(texts: pd.DataFrame, samples: list[str], name: str) -> None:
    """Refuse a column that continues the samples' names, but holds one text throughout, such as ``#REF!``."""
    stems = {name_stem(sample) for sample in samples} - {""}
    for column, cells in texts.items():
        if name_stem(str(column)) in stems and cells.nunique() <= 1:
            raise InputError(f"In {name}, the sample '{column}' holds '{cells.iloc[0]}', not numbers.")


def _describe_groups(columns: list[str]) -> np.ndarray:
    """Mark groups' means and their standard deviations. Means stay where they are the table, as in a signature."""
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower() for column in columns]
    centres = np.array([bool(_CENTRE.search(name)) for name in words])
    groups = {column_key(_CENTRE.sub("", name)) for name in words if _CENTRE.search(name)}
    spreads = np.array([bool(_SPREAD.search(name)) and column_key(_SPREAD.sub("", name)) in groups for name in words])
    return spreads | (centres & (2 * centres.sum() < (~spreads).sum()))


def _measure(column: str) -> tuple[str, str | None]:
    """Split a column's name into its sample, and what is measured of it."""
    name = column.lower()
    measure = "logged" if _LOGGED.search(name) else "derived" if _DERIVED.search(name) else unit_in(name)
    for words in (_LOGGED, _DERIVED, UNIT_IN_NAME, _PLAIN):
        name = words.sub("", name)
    return column_key(name), measure


def _in_one_unit(columns: list[str], declared: str | None) -> tuple[list[bool], str | None]:
    """Choose among a sample's several measures, as ``NumReads`` and ``TPM``, or ``S1_count`` and ``S1_fpkm``."""
    bare = [ONE_SAMPLE.get(column_key(column)) for column in columns]
    units = [own or unit_in(column) for own, column in zip(bare, columns, strict=True)]
    log, unit = split_units(declared)
    order = ["logged" if log else "", unit or "counts", "counts", None, "tpm", "rpkm", "cpm", "derived", "logged"]
    is_star = "unstranded" in map(column_key, columns)
    if any(bare) and (is_star or units.count(None) < 2 or len(set(bare) - {None}) > 1):
        named = next(unit for unit in order if unit and unit in bare)
        return [unit == named for unit in bare], named
    measures = [_measure(column) for column in columns]
    forms = Counter(sample for sample, _ in set(measures))
    kept = [own is None for own in bare]
    if repeated := {measure for sample, measure in measures if forms[sample] > 1}:
        chosen = next(measure for measure in order if measure in repeated)
        kept = [
            measure == chosen or (unit is None and forms[sample] == 1)
            for (sample, measure), unit in zip(measures, units, strict=True)
        ]
        units = [unit for (_, measure), unit in zip(measures, units, strict=True) if measure == chosen]
    return kept, Counter(units).most_common(1)[0][0]


def _strand(values: np.ndarray, positions: list[int]) -> int:
    """Choose among STAR's columns. Below four summary rows, a stranded library has nearly all reads on one strand."""
    totals = np.nansum(values[positions[1:], 4:], axis=1)
    return positions[1 + totals.argmax()] if totals.max() > 0.8 * totals.sum() else positions[0]


def _on_columns(assay: Assay, kept: np.ndarray, notes: list[str]) -> Assay:
    values = assay.values if kept.all() else take_rows(assay.values, np.flatnonzero(kept))
    return replace(assay, values=values, observations=assay.observations[kept], notes=(*assay.notes, *notes))


def set_aside(assay: Assay, name: str, column: str, units: str | None) -> tuple[Assay, GeneRows]:
    """Set aside what is plainly not expression in a dense assay, going by its values, and sort out its genes."""
    table, notes = gene_table(assay.genes, name)
    are_genes = named_as_genes(table)
    if are_genes.sum() >= _FEWEST_JUDGED:
        are_genes[are_genes] = ~_is_total(some(assay.values, COLUMNS_JUDGED)[:, are_genes])
        if assay.is_table and len(assay.values) > 1:
            assay = _valued_as_samples(assay, np.flatnonzero(are_genes), name, column, units)
        if units not in ("linear", "umi"):
            are_genes &= ~_are_beyond_logs(assay.values, are_genes)
    return assay, kept_rows(table, are_genes, name, notes)


def _valued_as_samples(assay: Assay, genes: np.ndarray, name: str, column: str, units: str | None) -> Assay:
    columns = pd.Index(as_text(assay.observations.index))
    genes = some(genes, min(4000, max(200, _VALUES_JUDGED // len(columns))))
    verdicts = judge_columns(assay.values[:, genes].T, columns, prefer_counts=units in (None, "counts"))
    if column != "sample":
        # A lost cell type would move every estimate, so an empty one stays, to be refused.
        verdicts[verdicts == "empty"] = "sample"
    kept = np.isin(verdicts, ("sample", "doubtful"))
    odd = columns[verdicts == "odd"]
    if len(odd) >= kept.sum():
        raise InputError(
            f"In {name}, {listing(odd, 12)} and {listing(columns[kept])} are unlike numbers. "
            f"Keep only the ids and the {column}s."
        )
    reasons = {
        "empty": "they hold no numbers",
        "summary": f"they are sums, means or spreads of the {column}s",
        "copy": f"they hold the {column}s again, in other units",
        "odd": "their values are not expression",
    }
    notes = [
        f"Set aside the columns {listing(columns[verdicts == verdict], 30)} of {name}: {reason}."
        for verdict, reason in reasons.items()
        if verdict in verdicts
    ]
    if column == "sample" and len(doubtful := columns[verdicts == "doubtful"]):
        notes.append(f"Kept {listing(doubtful, 30)} of {name}, unlike the other samples: check what they are.")
    return _on_columns(assay, kept, notes)


def _is_total(values: np.ndarray) -> np.ndarray:
    """Mark the gene, in samples × genes, that is the sum of all the others."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    totals = values.sum(axis=1, keepdims=True)
    return (np.abs(2 * values - totals) < 1e-4 * totals).mean(axis=0) > 0.5


def _are_beyond_logs(values: np.ndarray, are_genes: np.ndarray) -> np.ndarray:
    """Mark the few rows, such as ages, that are too large in a table whose other rows are as compact as logarithms."""
    judged = some(values, COLUMNS_JUDGED)
    large = (judged > LARGEST_LOG).any(axis=0) & are_genes
    if 0 < large.sum() <= min(20, 1 + are_genes.sum() / 50) and are_compact(judged[:, are_genes & ~large]):
        return values.max(axis=0) > LARGEST_LOG
    return np.zeros(len(are_genes), bool)
