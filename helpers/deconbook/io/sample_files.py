"""Find the samples of a bulk source: one table, or a pipeline's file of each sample, joined."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, listing
from deconbook.io.annotation import ONE_SAMPLE, named_samples
from deconbook.io.assays import Assay, choose_assay
from deconbook.io.disk_sources import as_dense
from deconbook.io.formats import is_container, open_experiment, source_name
from deconbook.io.genes import id_type
from deconbook.io.limits import check_size, existing
from deconbook.io.parsing import UNNAMED
from deconbook.io.text import NUMBER_LIKE, column_key, open_sheet, plain_name

# A folder's samples are the files of the first of these kinds that it has, or else its tables of genes.
_PIPELINE_FILES = (
    r".*(quant\.genes\.sf|genes\.results)(\.txt)?",
    r".*ReadsPerGene\.out\.tab(\.txt)?",
    r".*(quant\.sf|abundance\.tsv)(\.txt)?",
)
_TABLE = re.compile(r"(?i)(?!readme|md5|.*\.summary).*[._](txt|tsv|csv|tab|tabular|xlsx?|sf|results|counts?|htseq|out)")
# What shows that a program was run on a sample, even if it never wrote the counts.
_RUN = re.compile(
    "|".join([*_PIPELINE_FILES, r"(cmd|run)_info\.json|.*Log\.(final|progress)\.out|.*isoforms\.results"])
)
_PIPELINE_ENDING = re.compile(
    r"(?i)(?:(?:^|[._-])(?:quant|genes?|isoforms|results|abundance|(?:htseq|feature|raw|read)?counts?|htseq"
    r"|sf|tsv|csv|txt|tabular|xlsx?|out|tab)|[._-]?ReadsPerGene)+$"
)


def samples_of(source: object, name: str, units: str | None, layer: str | None) -> Assay:
    """Open one source, and keep the columns whose names allow them to be samples."""
    _, assay = choose_assay(open_experiment(source, name), name, layer, units, "--bulk-layer")
    assay = named_samples(assay, name, units)
    if len(assay.observations) == 1:
        assay.check_readable(assay.observations.index, name)
    return assay


def read_files(sources: Sequence[str | Path], units: str | None, layer: str | None) -> tuple[Assay, str]:
    """Read one file, or join the samples of several. Give also what messages call them."""
    found = [_sample_files(existing(source)) for source in sources]
    paths = [path for files, _ in found for path in files]
    if not paths:
        raise InputError("No bulk file was given.")
    check_size("The bulk", "samples", len(paths))
    titles = _sample_names(paths)
    name = source_name(sources[0], Bulk.name) if len(sources) == 1 else f"the set of {len(paths):,} files"
    first = samples_of(paths[0], source_name(paths[0], name), units, layer)
    if passed := [file for _, others in found for file in others]:
        first = replace(first, notes=(*first.notes, f"Passed over other files in {name}: {listing(passed, 8)}."))
    if len(paths) == 1:
        column = str(first.observations.index[0]) if len(first.observations) == 1 else ""
        return replace(first, observations=pd.DataFrame(index=titles)) if _is_generic(column) else first, name
    # A bytearray grows in place, so the numbers are never in memory twice.
    joined = bytearray()
    samples = []
    for path in paths:
        try:
            assay = first if path is paths[0] else samples_of(path, path.name, units, layer)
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


def _sample_files(path: Path) -> tuple[list[Path], list[str]]:
    """Give a folder's files of samples, and the names of the other files that belong to none of those samples."""
    if not path.is_dir() or is_container(path):
        return [path], []
    # Hidden folders, and those of earlier results, hold no samples.
    hidden = {manifest.parent for manifest in path.glob("*/**/.deconbook.json")} | set(path.rglob(".*"))
    files = [file for file in sorted(path.rglob("*")) if file.is_file() and hidden.isdisjoint([file, *file.parents])]
    kinds = ([file for file in files if re.fullmatch(kind, plain_name(file))] for kind in _PIPELINE_FILES)
    tables = [file for file in files if _TABLE.fullmatch(plain_name(file))]
    found = next(filter(None, kinds), []) or [file for file in tables if _gene_table_width(file) != 0] or tables
    if not found:
        raise InputError(f"The folder '{path}' holds no table of counts. Give the files themselves.")
    titles = _sample_names(found)
    if path.absolute().name in titles:
        return found, []
    of_a_sample = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, titles))})(?![a-z\d])")
    others = {file.relative_to(path).as_posix(): file for file in sorted(set(files).difference(found))}
    others = {name: file for name, file in others.items() if not of_a_sample.search(name)}
    if strays := [name for name, file in others.items() if _shows_a_sample(file)]:
        raise InputError(
            f"The folder '{path}' holds {listing(strays)}, but those samples have no file like '{found[0].name}'. "
            "Did a run fail, or use another program? To go on without them, name the files to read."
        )
    return found, list(others)


def _shows_a_sample(file: Path) -> bool:
    name = plain_name(file)
    return bool(_RUN.fullmatch(name) or (_TABLE.fullmatch(name) and _gene_table_width(file) == 2))


def _gene_table_width(file: Path) -> int | None:
    """Count the columns of a table of genes and numbers. A log or a sample sheet gives 0, and a damaged file None."""
    try:
        with open_sheet(file) as sheet:
            rows = [row for row in sheet.head if any(map(NUMBER_LIKE.fullmatch, row[1:]))]
    except InputError:
        return None
    ids = pd.Index([row[0] for row in rows]).unique()
    return len(rows[-1]) if len(ids) > 50 or id_type(ids) else 0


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
