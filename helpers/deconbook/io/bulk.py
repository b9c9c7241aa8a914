"""Read bulk expression in five steps: parse, orient, set aside what is not expression, establish the units, check."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from deconbook.core.bulk import BULK_UNITS, Bulk
from deconbook.core.errors import InputError, listing
from deconbook.io.annotation import ONE_SAMPLE, named_samples, set_aside, sum_rows
from deconbook.io.assays import Assay, choose_assay
from deconbook.io.disk_sources import as_dense, sample_of
from deconbook.io.formats import is_container, open_experiment, source_name
from deconbook.io.limits import check_size, existing
from deconbook.io.parsing import UNNAMED
from deconbook.io.text import as_text, column_key, plain_name
from deconbook.io.units import (
    TITLES,
    check_logged,
    log_error,
    split_units,
    table_is_logged,
    table_units,
    unit_word,
    unlog,
)

if TYPE_CHECKING:
    from anndata import AnnData

# A folder's samples are the files of the first of these kinds that it has.
_SAMPLE_FILES = (
    r".*quant\.genes\.sf|.*genes\.results",
    r".*ReadsPerGene\.out\.tab",
    r".*quant\.sf|.*abundance\.tsv",
    r"(?i)(?!readme|md5|.*\.summary).*[._](txt|tsv|csv|tab|tabular|xlsx?|sf|results|counts?|htseq|out)",
)
_PIPELINE_ENDING = re.compile(
    r"(?i)(?:(?:^|[._-])(?:quant|genes?|results|abundance|(?:htseq|feature|raw|read)?counts?|htseq"
    r"|sf|tsv|csv|txt|tabular|xlsx?|out|tab)|[._-]?ReadsPerGene)+$"
)
_COVERAGE = 1e9


def read_bulk(
    source: "str | Path | Sequence[str | Path] | pd.DataFrame | AnnData | Bulk",
    *,
    units: str | None = None,
    layer: str | None = None,
) -> Bulk:
    """Read and check bulk expression.

    Parameters
    ----------
    source
        A text table or xlsx file with genes in rows or columns, an h5ad file, an R file, a DataFrame or an AnnData.
        Or several tables with the same genes, such as a pipeline's file of each sample, as a list or as their folder.
    units
        ``counts``, ``cpm``, ``tpm``, ``rpkm``, ``fpkm`` or ``linear``; or the logarithm to undo: ``log2``, ``ln``,
        ``log10``, or, of x + 1, ``log2p1``, ``log1p``, ``log10p1``; or both, as in ``log2p1:tpm``. By default they are
        told from the content, and values that look like logarithms are refused.
    layer
        The matrix to take from a file that holds several. By default, the counts.

    Returns
    -------
    The table as genes × samples, with repeated genes summed. Its ``notes`` say what was found and changed.
    """
    units = unit_word(units, BULK_UNITS)
    if isinstance(source, Bulk):
        return source if units is None else _declared(source, units)
    if isinstance(source, str | Path | list | tuple):
        assay, name = _read_files([source] if isinstance(source, str | Path) else source, units, layer)
    else:
        name = Bulk.name
        assay = _samples_of(source, name, units, layer)
    return checked_table(assay, name, units)


def _declared(bulk: Bulk, units: str) -> Bulk:
    if units == bulk.units and not bulk.unit_choices:
        return bulk
    assay = Assay(bulk.values.to_numpy().T, pd.DataFrame(index=bulk.genes), pd.DataFrame(index=bulk.samples))
    again = checked_table(assay, bulk.name, units)
    return replace(
        again, notes=bulk.notes + again.notes, gene_lengths=bulk.gene_lengths, other_ids=bulk.other_ids, obs=bulk.obs
    )


def _samples_of(source: object, name: str, units: str | None, layer: str | None) -> Assay:
    _, assay = choose_assay(open_experiment(source, name), name, layer, units, "--bulk-layer")
    return named_samples(assay, name, units)


def _read_files(sources: Sequence[str | Path], units: str | None, layer: str | None) -> tuple[Assay, str]:
    """Read one file, or join the samples of several. Give also what messages call them."""
    paths = [path for source in sources for path in _sample_files(existing(source))]
    if not paths:
        raise InputError("No bulk file was given.")
    check_size("The bulk", "samples", len(paths))
    titles = _sample_names(paths)
    name = source_name(sources[0], Bulk.name) if len(sources) == 1 else f"the set of {len(paths):,} files"
    first = _samples_of(paths[0], source_name(paths[0], name), units, layer)
    if len(paths) == 1:
        column = str(first.observations.index[0]) if len(first.observations) == 1 else ""
        return replace(first, observations=pd.DataFrame(index=titles)) if _is_generic(column) else first, name
    # A bytearray grows in place, so the numbers are never in memory twice.
    joined = bytearray()
    samples = []
    for path in paths:
        try:
            assay = first if path is paths[0] else _samples_of(path, path.name, units, layer)
            joined += _on_genes_of(first, assay, paths[0]).tobytes()
        except InputError as error:
            raise InputError(f"In '{path}': {error}") from error
        check_size(name, "values held in memory", len(joined) // 8)
        samples.append(assay.observations)
    tables = [path.name for path, table in zip(paths, samples, strict=True) if len(table) > 1]
    if len(sources) == 1 and 0 < len(tables) < len(paths):
        raise InputError(f"{name} holds {listing(tables)} beside files of one sample. Name the files to read.")
    headers = pd.Index([str(table.index[0]) for table in samples])
    if headers.has_duplicates or any(map(_is_generic, headers)) or headers.str.endswith(".bam").any():
        samples = [own if len(own) > 1 else own.set_axis([title]) for own, title in zip(samples, titles, strict=True)]
    taken = f", taking {listing(headers.unique())}" if headers[0] != UNNAMED and _is_generic(headers[0]) else ""
    notes = (*first.notes, f"Joined {len(paths):,} files like {paths[0].name}{taken}.")
    values = np.frombuffer(joined).reshape(-1, len(first.genes))
    # Each file's own column was chosen by name, so a file of one sample is a sample whatever its values.
    return replace(first, values=values, observations=pd.concat(samples), notes=notes, is_table=bool(tables)), name


def _is_generic(column: str) -> bool:
    return column == UNNAMED or column_key(column) in ONE_SAMPLE or column_key(column).startswith("stranded")


def _sample_files(path: Path) -> list[Path]:
    if not path.is_dir() or is_container(path):
        return [path]
    # Hidden folders, and those of earlier results, hold no samples.
    passed = {manifest.parent for manifest in path.glob("*/**/.deconbook.json")} | set(path.rglob(".*"))
    files = [file for file in sorted(path.rglob("*")) if passed.isdisjoint([file, *file.parents])]
    for kind in _SAMPLE_FILES:
        if found := [file for file in files if re.fullmatch(kind, plain_name(file)) and file.is_file()]:
            return found
    raise InputError(f"The folder '{path}' holds no table of counts. Give the files themselves.")


def _sample_names(paths: list[Path]) -> list[str]:
    """Name each file's sample by the file, or else by the folders in which the paths differ."""
    parts = [(*path.absolute().parent.parts, _PIPELINE_ENDING.sub("", plain_name(path))) for path in paths]
    parts = [tuple(filter(None, own)) for own in parts]
    if len({own[-1] for own in parts}) == len(parts):
        return [own[-1] for own in parts]
    shared = set(parts[0]).intersection(*parts)
    return ["/".join(part for part in own if part not in shared) or own[-1] for own in parts]


def _on_genes_of(first: Assay, assay: Assay, first_path: Path) -> np.ndarray:
    genes = first.genes.index
    own = assay.genes.index
    if assay.named_units != first.named_units and {assay.named_units, first.named_units} != {None, "counts"}:
        raise InputError(f"its columns name other units than those of '{first_path}'.")
    if own.equals(genes):
        return as_dense(assay.values)
    if len(odd := own.symmetric_difference(genes)) or not (own.is_unique and genes.is_unique):
        raise InputError(
            f"its {len(own):,} rows are not the {len(genes):,} of '{first_path}': they differ in "
            f"{listing(odd, 3) or 'order'}. Give only files of counts, made with one annotation."
        )
    return as_dense(assay.values)[:, own.get_indexer(genes)]


def checked_table(assay: Assay, name: str, units: str | None, column: str = "sample", option: str = "--units") -> Bulk:
    """Take an assay through the last three steps. Messages call its columns ``column``; ``option`` sets units."""
    check_size(name, f"{column}s", len(assay.observations))
    check_size(name, "values held in memory", len(assay.observations) * len(assay.genes))
    if assay.values.shape != (len(assay.observations), len(assay.genes)) or 0 in assay.values.shape:
        raise InputError(f"{name} is empty, or its matrix does not fit its lists of {column}s and genes.")
    assay, genes = set_aside(replace(assay, values=as_dense(assay.values)), name, column, units)
    columns = _column_names(assay, name, column)
    notes = [*assay.notes, *genes.notes]
    values = assay.values.T
    ids = assay.genes.index
    if (genes.targets < 0).any():
        kept = genes.targets >= 0
        values = sum_rows(values, np.where(kept, kept.cumsum() - 1, -1))
        ids = ids[kept]

    def refuse(fault: str, faulty: np.ndarray) -> InputError:
        row, position = np.unravel_index(faulty.argmax(), faulty.shape)
        place = f"the first for gene '{ids[row]}' in {column} '{columns[position]}'"
        return InputError(f"{name} has {fault} values: {faulty.sum():,} in all, {place}.")

    log, units = split_units(units)
    low = values.min()
    high = values.max()
    if np.isnan(low) or high == np.inf or (low == -np.inf and not log and high > 60):
        raise refuse("missing or infinite", ~np.isfinite(values))
    if log:
        check_logged(name, log, low, high)
        values = _rounded_if_counts(unlog(values, log))
        notes.append(f"Undid the {log} transform of {name}.")
    elif units not in ("linear", "umi") and table_is_logged(values, sample_of(values)):
        raise log_error(name, option, low, high)
    elif low < 0:
        raise refuse("negative", values < 0)
    table = pd.DataFrame(sum_rows(values, genes.targets[genes.targets >= 0]), genes.ids, columns, copy=False)
    totals = table.to_numpy().sum(axis=0)
    if len(empty := columns[totals == 0]):
        raise InputError(f"In {name}, the {column} {listing(empty)} is empty: all its values are zero.")
    reason = "as declared"
    if units is None:
        units, reason = table_units(table, sample_of(table.to_numpy()), totals, assay.named_units, name)
    choices = () if units else tuple(f"{log}:{unit}" if log else unit for unit in BULK_UNITS)
    size = f"{len(table):,} genes × {len(columns):,} {column}{'s' * (len(columns) > 1)}"
    notes.append(f"{name} holds {size} in {TITLES[units or 'linear']} ({reason or 'as the values do not show which'}).")
    if units == "counts" and column == "sample" and np.median(totals) > _COVERAGE:
        notes.append(
            f"The totals of {name} are like recount3's sums of coverage. Those are proportional to reads, but "
            "intervals and tests take them for far more reads: convert them with recount3::compute_read_counts."
        )
    obs = assay.observations.set_axis(columns) if len(assay.observations.columns) else None
    return Bulk(table, units or "linear", name, tuple(notes), genes.lengths, genes.other_ids, obs, choices)


def _column_names(assay: Assay, name: str, column: str) -> pd.Index:
    columns = pd.Index(as_text(assay.observations.index))
    if (columns == "").any():
        raise InputError(f"In {name}, {column} number {np.argmax(columns == '') + 1} has no name.")
    if columns.has_duplicates:
        raise InputError(f"{name} has more than one {column} named {listing(columns[columns.duplicated()].unique())}.")
    return columns


def _rounded_if_counts(values: np.ndarray) -> np.ndarray:
    sample = sample_of(values)
    if np.allclose(sample, np.rint(sample), rtol=1e-4, atol=0) and (sample < 100).any():
        np.rint(values, out=values)
    return values
