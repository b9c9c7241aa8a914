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
POSITION_NAMES = ("chr", "chrom", "chromosome", "seqnames", "start", "end", "strand", "width")
SUMMARY_NAMES = ("total", "totals", "grandtotal", "sum", "mean", "average")
SAMPLE_NAMES = ("sample", "sampleid", "samplename", "samples", "sampid", "library", "libraryid")
CELL_NAMES = ("cell", "cellid", "cellname", "barcode", "barcodes", "cellbarcode")
CELL_TYPE_NAMES = ("celltype", "celltypes", "celltypetarget", "type", "label")


def named_like(columns: Iterable[str], names: Sequence[str]) -> list[str]:
    """Give the columns that go by one of these names, in the order of the names."""
    keys = {column: column_key(column) for column in columns}
    return sorted((column for column in keys if keys[column] in names), key=lambda column: names.index(keys[column]))


def is_id_name(name: str) -> bool:
    """Say whether a column's name announces the ids of genes, samples or cells."""
    return column_key(name) in (*GENE_NAMES, *SAMPLE_NAMES, *CELL_NAMES, *ENTREZ_NAMES, "id", "name", "names")
