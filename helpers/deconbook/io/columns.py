"""The names that columns go by, as `column_key` spells them, the likeliest first."""

from collections.abc import Iterable, Sequence

from deconbook.io.text import column_key

ENSEMBL_NAMES = (
    "geneid",
    "geneids",
    "ensembl",
    "ensemblid",
    "ensemblgeneid",
    "ensemblgene",
    "ensid",
    "ensg",
    "featureid",
)
SYMBOL_NAMES = ("symbol", "genesymbol", "genesymbols", "genename", "featurename", "hgncsymbol", "externalgenename")
GENE_NAMES = ("gene", "genes", *ENSEMBL_NAMES, *SYMBOL_NAMES, "feature", "features", "marker", "markergene")
ENTREZ_NAMES = ("entrez", "entrezid", "entrezgene", "entrezgeneid")
LENGTH_NAMES = ("length", "genelength", "exoniclength", "bplength", "effectivelength", "featurelength")
_CHROMOSOME_NAMES = ("chr", "chrom", "chromosome", "chromosomename", "seqnames", "strand")
_RANGE_NAMES = ("start", "end", "width", "startposition", "endposition")
SUMMARY_NAMES = ("total", "totals", "grandtotal", "sum", "mean", "average")
SAMPLE_NAMES = ("sample", "sampleid", "samplename", "samples", "sampid", "library", "libraryid")
CELL_NAMES = ("cell", "cellid", "cellname", "barcode", "barcodes", "cellbarcode")
CELL_TYPE_NAMES = ("celltype", "celltypes", "celltypetarget", "type", "label")


def named_like(columns: Iterable[str], names: Sequence[str]) -> list[str]:
    """Give the columns that go by one of these names, in the order of the names."""
    keys = {column: column_key(column) for column in columns}
    return sorted((column for column in keys if keys[column] in names), key=lambda column: names.index(keys[column]))


def position_columns(columns: Iterable[str]) -> set[str]:
    """Give the columns that place a gene on the genome. ``End`` alone is not one: it may be endothelial cells."""
    found = named_like(columns, (*_CHROMOSOME_NAMES, *_RANGE_NAMES))
    return set(found if len(found) > 1 else named_like(found, _CHROMOSOME_NAMES))


def is_id_name(name: str) -> bool:
    """Say whether a column's name announces the ids of genes, samples or cells."""
    return column_key(name) in (*GENE_NAMES, *SAMPLE_NAMES, *CELL_NAMES, *ENTREZ_NAMES, "id", "name", "names")
