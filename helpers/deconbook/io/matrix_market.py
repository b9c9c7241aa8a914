"""A MatrixMarket file with its lists of genes and cells, as Cell Ranger and STARsolo write them."""

import re
from pathlib import Path

import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.io.columns import CELL_NAMES, GENE_NAMES
from deconbook.io.experiment import Assay, Experiment
from deconbook.io.limits import check_size, reading
from deconbook.io.text import column_key, open_sheet, plain_name, split_fields


def _only(paths: list[Path], what: str, folder: Path) -> Path:
    if len({plain_name(path) for path in paths}) != 1:
        found = f"several: {listing(path.name for path in paths)}" if paths else "none"
        raise InputError(f"The folder '{folder}' should hold one {what}, and it has {found}.")
    return paths[0]


def _names(matrix: Path, stems: str, what: str) -> pd.DataFrame:
    files = [path for path in sorted(matrix.parent.iterdir()) if re.search(rf"({stems})\.(tsv|csv|txt)", path.name)]
    prefix = re.sub(r"(matrix)?\.mtx$", "", plain_name(matrix))
    own = [path for path in files if re.match(rf"{re.escape(prefix)}[._-]?({stems})\.", path.name)]
    with open_sheet(_only(own or files, what, matrix.parent)) as sheet:
        rows = list(split_fields(sheet.lines, sheet.separator))
    header = rows.pop(0) if column_key(rows[0][0]) in (*GENE_NAMES, *CELL_NAMES, "x", "") else None
    table = pd.DataFrame(rows, columns=header)
    return table.set_index(table.columns[0])


def read_matrix_market(path: Path) -> Experiment:
    """Read an ``.mtx`` file, or the one in a folder. It is held in memory, sparse."""
    from scipy.io import mminfo, mmread

    if path.is_dir():
        path = _only([file for file in sorted(path.iterdir()) if plain_name(file).endswith(".mtx")], ".mtx file", path)
    genes = _names(path, "features|genes", "features.tsv or genes.tsv").rename(
        columns={1: "gene_name", 2: "feature_type"}
    )
    cells = _names(path, "barcodes|cells", "barcodes.tsv")
    with reading(path, "MatrixMarket", ValueError):
        rows, columns, entries, *_ = mminfo(path)
        check_size(path.name, "values held in memory", entries)
        if (rows, columns) not in ((len(genes), len(cells)), (len(cells), len(genes))):
            sizes = f"{len(genes):,} genes and {len(cells):,} cells"
            raise InputError(f"{path.name} is {rows:,} × {columns:,}, but the lists beside it have {sizes}.")
        values = mmread(path, spmatrix=False)
    values = values.T if rows == len(genes) else values
    return Experiment({"counts": Assay(values.tocsr() if hasattr(values, "tocsr") else values, genes, cells)})
