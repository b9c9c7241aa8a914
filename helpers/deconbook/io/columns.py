"""The names that columns go by, as `column_key` spells them, the likeliest first."""

import re
from collections.abc import Iterable, Sequence

from deconbook.io.text import column_key

_ID_NAMES = ("geneid", "geneids", "ensembl", "ensemblid", "ensemblgeneid", "ensemblgene", "ensid", "ensg", "featureid")
_SYMBOL_NAMES = ("symbol", "genesymbol", "genesymbols", "genename", "featurename", "hgncsymbol", "externalgenename")
GENE_NAMES = ("gene", "genes", *_ID_NAMES, *_SYMBOL_NAMES, "feature", "features", "marker", "markergene")
SECOND_ID_NAMES = (*_SYMBOL_NAMES, *_ID_NAMES, "gene", "description")
ENTREZ_NAMES = ("entrez", "entrezid", "entrezgene", "entrezgeneid")
LENGTH_NAMES = ("length", "genelength", "exoniclength", "bplength", "effectivelength", "featurelength")
SUMMARY_NAMES = ("total", "totals", "grandtotal", "sum", "mean", "average")
SAMPLE_NAMES = ("sample", "sampleid", "samplename", "samples", "sampid", "library", "libraryid")
CELL_NAMES = ("cell", "cellid", "cellname", "barcode", "barcodes", "cellbarcode")
CELL_TYPE_NAMES = ("celltype", "celltypes", "celltypetarget", "type", "label")
_CHROMOSOME = re.compile(r"(gene|tx)?(chr|chrom|chromosome|chromosomename|seqnames?|strand)")
_RANGE = re.compile(r"(gene|tx|transcript)?(start|end|stop|width)(pos|position|bp)?")


def named_like(columns: Iterable[str], names: Sequence[str]) -> list[str]:
    """Give the columns that go by one of these names, in the order of the names."""
    keys = {column: column_key(column) for column in columns}
    return sorted((column for column in keys if keys[column] in names), key=lambda column: names.index(keys[column]))


def position_columns(columns: Iterable[str]) -> set[str]:
    """Give the columns that place a gene on the genome. ``End`` alone is not one: it may be endothelial cells."""
    keys = {column: column_key(column) for column in columns}
    chromosomes = {column for column in keys if _CHROMOSOME.fullmatch(keys[column])}
    found = chromosomes | {column for column in keys if _RANGE.fullmatch(keys[column])}
    return found if len(found) > 1 else chromosomes


def is_id_name(name: str) -> bool:
    """Say whether a column's name announces the ids of genes, samples or cells."""
    return column_key(name) in (*GENE_NAMES, *SAMPLE_NAMES, *CELL_NAMES, *ENTREZ_NAMES, "id", "idref", "name", "names")
