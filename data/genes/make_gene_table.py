"""Write genes.tsv.gz and aliases.tsv.gz from Bioconductor's org.Hs.eg.db.

apt install r-bioc-org.hs.eg.db
python data/genes/make_gene_table.py /usr/lib/R/site-library/org.Hs.eg.db/extdata/org.Hs.eg.sqlite
"""

import sqlite3
import sys
from pathlib import Path

import pandas as pd

GENES = """
    SELECT _id, ensembl_id AS ensembl, symbol, gene_type AS biotype, MIN(chromosome) AS chromosome, gene_id AS entrez,
        (SELECT MAX(ABS(end_location) - ABS(start_location)) FROM chromosome_locations WHERE _id = genes._id) AS span
    FROM genes JOIN gene_info USING (_id) JOIN genetype USING (_id)
    LEFT JOIN chromosomes USING (_id) LEFT JOIN ensembl USING (_id)
    WHERE gene_type NOT IN ('biological-region', 'unknown') OR ensembl_id IS NOT NULL
    GROUP BY _id, ensembl_id
"""
# The package gives no Ensembl ids for the mitochondrial rRNAs and tRNAs. These are GENCODE's.
MITOCHONDRIAL_RNAS = {
    "MT-RNR1": "ENSG00000211459",
    "MT-RNR2": "ENSG00000210082",
    "MT-TA": "ENSG00000210127",
    "MT-TC": "ENSG00000210140",
    "MT-TD": "ENSG00000210154",
    "MT-TE": "ENSG00000210194",
    "MT-TF": "ENSG00000210049",
    "MT-TG": "ENSG00000210164",
    "MT-TH": "ENSG00000210176",
    "MT-TI": "ENSG00000210100",
    "MT-TK": "ENSG00000210156",
    "MT-TL1": "ENSG00000209082",
    "MT-TL2": "ENSG00000210191",
    "MT-TM": "ENSG00000210112",
    "MT-TN": "ENSG00000210135",
    "MT-TP": "ENSG00000210196",
    "MT-TQ": "ENSG00000210107",
    "MT-TR": "ENSG00000210174",
    "MT-TS1": "ENSG00000210151",
    "MT-TS2": "ENSG00000210184",
    "MT-TT": "ENSG00000210195",
    "MT-TV": "ENSG00000210077",
    "MT-TW": "ENSG00000210117",
    "MT-TY": "ENSG00000210144",
}


def gene_table(database: sqlite3.Connection) -> pd.DataFrame:
    """List the genes, so that the first row with an Ensembl id or a symbol is the one to believe."""
    genes = pd.read_sql(GENES, database)
    mitochondrial = genes["chromosome"] == "MT"
    # NCBI calls these COX1, CYTB, TRNA…; expression tables use the HGNC names MT-CO1, MT-CYB, MT-TA…
    hgnc = genes.loc[mitochondrial, "symbol"].replace({"^COX": "CO", "^CYTB": "CYB", "^TRN": "T"}, regex=True)
    genes.loc[mitochondrial, "symbol"] = "MT-" + hgnc
    genes["ensembl"] = genes["ensembl"].fillna(genes["symbol"].map(MITOCHONDRIAL_RNAS))
    genes["span"] = genes["span"].map(lambda bases: f"{float(f'{bases:.2g}'):.0f}", na_action="ignore")
    genes["unnamed"] = genes["symbol"].str.match(r"LOC\d")
    genes["noncoding"] = genes["biotype"] != "protein-coding"
    genes["age"] = genes["entrez"].astype(int)
    return genes.sort_values(["unnamed", "noncoding", "age", "ensembl"])


def alias_table(database: sqlite3.Connection, genes: pd.DataFrame) -> pd.DataFrame:
    """List the other names that belong to one gene only and are no gene's current symbol."""
    aliases = pd.read_sql("SELECT _id, UPPER(alias_symbol) AS alias FROM alias", database).drop_duplicates()
    aliases = aliases.drop_duplicates("alias", keep=False)
    aliases = aliases[~aliases["alias"].isin(genes["symbol"].str.upper()) & aliases["alias"].str.match(r"[A-Z][\w-]+$")]
    return aliases.merge(genes.dropna(subset="ensembl")[["_id", "symbol"]].drop_duplicates())


if __name__ == "__main__":
    source = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True)
    table = gene_table(source)
    for name, rows in {
        "genes": table[["ensembl", "symbol", "biotype", "chromosome", "span", "entrez"]],
        "aliases": alias_table(source, table)[["alias", "symbol"]],
    }.items():
        path = Path(__file__).with_name(f"{name}.tsv.gz")
        rows.to_csv(path, sep="\t", index=False, compression={"method": "gzip", "mtime": 0})
