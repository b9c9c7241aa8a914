import pandas as pd

from deconbook.core.paths import DATA
from deconbook.io.genes import annotate


def test_every_mitochondrial_gene_is_known_by_its_ensembl_id():
    genes = pd.read_csv(DATA / "genes" / "genes.tsv.gz", sep="\t", dtype=str).query("chromosome == 'MT'")
    assert len(genes) == genes["ensembl"].nunique() == 37
    assert annotate(["ENSG00000210082.2"])[["symbol", "chromosome"]].iloc[0].tolist() == ["MT-RNR2", "MT"]
