"""The built-in brain references."""

import gzip
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.estimate import shares
from deconbook.core.paths import DATA
from deconbook.core.reference import Reference
from deconbook.io.genes import annotate
from deconbook.io.matching import translate_genes
from deconbook.stats.blend import blend_signatures
from deconbook.studies.downloads import fetch_file
from deconbook.studies.labels import BROADER, pool
from deconbook.studies.public.files import (
    COMMON_NAMES,
    LENGTHS,
    derived,
    gene_lengths,
    lazy,
    r_object,
    r_objects,
    registered,
    text_table,
    with_lengths,
)
from deconbook.studies.roles import REFERENCE_FACTS, Lazy, ReferenceEntry

ZHANG = "Ben_Barres_HumanOnly.txt"
CLUSTER_TYPES = (
    dict.fromkeys(["AST-FB", "AST-PP"], "Astro")
    | dict.fromkeys(["L2_3", "L4", "L5_6", "L5_6-CC"], "Excit")
    | dict.fromkeys(["IN-PV", "IN-SST", "IN-SV2C", "IN-VIP"], "Inhib")
)
HIPPOCAMPAL_TYPES = dict.fromkeys(["CA1-CA3", "Dentate"], "Excit")
LABELS = BROADER | CLUSTER_TYPES | HIPPOCAMPAL_TYPES | {"Granule": "Excit", "Basket": "Inhib"}
NUCLEI_FILES = {"Astro": "PFC_AST-FB.rds", "Endo": "PFC_Endothelial.rds", "Micro": "PFC_Microglia.rds"}
_CLUSTER_FILES = {
    COMMON_NAMES.get(cluster, cluster): f"PFC_{cluster}_no_covariates.tsv"
    for cluster in (*CLUSTER_TYPES, "Endothelial", "Microglia", "OPC", "Oligodendrocytes")
}
_DARMANIS = "Darmanis/b_prepared/data.csv.gz", "Darmanis/b_prepared/meta.csv.gz"
_ALLEN_M1 = "M1/b_reduced/data.csv.gz", "M1/b_reduced/meta.csv.gz"
_ALLEN_MTG = "ct_matrix_human_MTG.rds"
_SUTTON = "extdata/signatures.rda"
_XU = "human_xk_pk_wg_counts.txt"
_HABIB = "ct_matrix_dronc.rds"
# LK sums to a million, and F5 counts one tag per transcript: neither is per kilobase.
_SUTTON_UNITS = {"CA": "rpkm", "IP": "rpkm", "SC": "rpkm", "MM": "rpkm", "LK": "cpm", "F5": "tpm", "IH": "rpkm"}


@dataclass(frozen=True)
class Facts:
    """What a built-in reference is: one table of ``data/references.toml``, which explains the fields."""

    kind: str
    source: str
    cite: list[str]
    species: str
    material: str
    platform: str
    types: list[str]
    description: str
    region: str = ""
    lacks: str = ""


def _signature(name: str, derive: Callable[[], pd.DataFrame], units: str, *files: str) -> Lazy[Reference]:
    def read() -> Reference:
        table = derived(name, derive, *files).rename(columns=COMMON_NAMES).sort_index(axis=1)
        reference = Reference.from_signature(table, units=units, name=name)
        return with_lengths(reference) if units in ("rpkm", "tpm") else reference

    return lazy(read, *files)


def _per_million(table: pd.DataFrame) -> pd.DataFrame:
    return shares(table.T).T * 1e6


def _wide_counts(ending: str) -> tuple[np.ndarray, pd.Index]:
    """Read a table of genes × cells, as cells × genes. pandas is slow on so many columns."""
    with gzip.open(fetch_file(registered(ending)), "rt") as text:
        genes, _, rows = zip(*(line.partition("\t") for line in text.readlines()[1:]), strict=True)
    return np.loadtxt(rows, np.int32, delimiter="\t").T, pd.Index([gene.strip() for gene in genes])


def _darmanis() -> Reference:
    counts, genes = _wide_counts(_DARMANIS[0])
    cells = text_table(_DARMANIS[1], index_col=0)
    labels = pd.DataFrame({"cell_type": cells["cell type"].map(COMMON_NAMES), "donor": cells["experiment_sample_name"]})
    adult = labels["cell_type"].notna().to_numpy()
    real = ~genes.isin(["no_feature", "ambiguous", "alignment_not_unique"])
    counts = counts[adult][:, real].astype(np.float32)
    return Reference.from_cells(counts, genes[real], labels[adult], units="counts", name="darmanis")


def _allen_m1() -> Reference:
    counts, genes = _wide_counts(_ALLEN_M1[0])
    cells = text_table(_ALLEN_M1[1], index_col=0)
    types = cells["celltype"].map(COMMON_NAMES)
    subtypes = cells["celltype"] + " " + cells["layer"] + " " + cells["markers"]
    labels = pd.DataFrame({"cell_type": types, "donor": cells["donor"], "subtype": subtypes, "total": cells["libsize"]})
    known = types.notna().to_numpy()
    # These are UMIs, but totals over 141 marker genes do not measure a cell's RNA.
    return Reference.from_cells(counts[known].astype(np.float32), genes, labels[known], units="counts", name="allen-m1")


def _allen_mtg() -> pd.DataFrame:
    return _per_million(r_object(_ALLEN_MTG))


def velmeshev_nuclei() -> Reference:
    """Read the three clusters whose nuclei are public."""
    parts = {name: r_object(file) for name, file in NUCLEI_FILES.items()}
    cells = [(cell, name, cell.split("_")[1]) for name, part in parts.items() for cell in part.columns]
    labels = pd.DataFrame(cells, columns=["cell", "cell_type", "donor"]).set_index("cell")
    counts = sparse.vstack([part.values.T for part in parts.values()])
    return Reference.from_cells(counts, parts["Micro"].rows, labels, name="velmeshev-nuclei")


def _cluster_sums() -> pd.DataFrame:
    """Give each cluster's counts in the mean donor. The tables' rows follow the genes of the count matrices."""
    sums = {name: text_table(file, usecols=["baseMean"]).iloc[:, 0].to_numpy() for name, file in _CLUSTER_FILES.items()}
    return pd.DataFrame(sums, r_object(NUCLEI_FILES["Micro"]).rows)


def _velmeshev() -> pd.DataFrame:
    return _per_million(pool(_cluster_sums(), CLUSTER_TYPES))


def zhang_samples() -> tuple[pd.DataFrame, pd.Series]:
    """Read the adult purified samples, and the type of each. The file names only their groups."""
    values = text_table(ZHANG, index_col=0, keep_default_na=False)
    types = values.columns.str.replace(r"\.\d+$", "", regex=True).to_series().map(COMMON_NAMES)
    values = values.loc[:, types.notna().to_numpy()]
    types = types.dropna().reset_index(drop=True)
    names = pd.Index(types + "_" + (types.groupby(types).cumcount() + 1).astype(str), name="sample")
    return values.set_axis(names, axis=1).groupby(level=0, sort=False).sum(), types.set_axis(names)


def _zhang() -> pd.DataFrame:
    values, types = zhang_samples()
    return values.T.groupby(types).mean().T


def _sutton(code: str) -> pd.DataFrame:
    sets = r_objects(_SUTTON)
    return (sets["sigsRME"] | sets["sigsBrain"])[code].rename(columns=COMMON_NAMES)


def _multibrain() -> pd.DataFrame:
    """Quantile-normalise CA, IP, SC and Velmeshev together, in RPKM on their common genes, and average by type."""
    members = [_sutton(code) for code in ("CA", "IP", "SC")]
    neurons = dict.fromkeys(["Excit", "Inhib"], "Neuron")
    cpm = _per_million(pool(pool(_cluster_sums(), CLUSTER_TYPES), neurons)[members[0].columns])
    cpm = cpm.groupby(translate_genes(cpm.index, members[0].index)).sum()
    rpkm = cpm.div(gene_lengths(cpm.index.intersection(members[0].index)) / 1e3, axis=0).dropna()
    return blend_signatures([*members, rpkm[rpkm.max(axis=1) > 1]])


def _cerebellum() -> pd.DataFrame:
    """Average Xu's two donors, per base of the whole gene: their reads of nuclear RNA were counted over introns too.

    Only protein-coding genes are kept, since RNAs that never leave the nucleus would be a third of the total.
    """
    counts = text_table(_XU, index_col=0)
    spans = annotate(counts.index).query("biotype == 'protein-coding'")["span"].dropna()
    per_length = _per_million(counts.loc[spans.index].div(spans, axis=0))
    return per_length.T.groupby(lambda sample: sample.rpartition("_")[2]).mean().T


def _hippocampus() -> pd.DataFrame:
    """Take the prefrontal nuclei out of Habib's sums over both regions, and drop the cluster of cortical neurons."""
    sums = r_object(_HABIB)
    own = (sums["all"] - sums["PFC"]).drop(columns="exPFC")
    # The file's two names look swapped: MPPED1 and FNDC1, which mark CA1, are highest in its CA3.
    return _per_million(pool(own, dict.fromkeys(["exCA1", "exCA3"], "CA1-CA3")))


@cache
def reference_facts() -> dict[str, Facts]:
    """Say what each built-in reference is, without reading any."""
    tables = tomllib.loads((DATA / "references.toml").read_text(encoding="utf-8"))
    return {name: Facts(**table) for name, table in tables.items()}


def reference_entries() -> dict[str, ReferenceEntry]:
    """Give every built-in reference, unread."""
    clusters = NUCLEI_FILES["Micro"], *_CLUSTER_FILES.values()
    signatures: dict[str, tuple[Callable[[], pd.DataFrame], str, Sequence[str]]] = {
        "allen-mtg": (_allen_mtg, "counts", [_ALLEN_MTG]),
        "velmeshev": (_velmeshev, "cpm", clusters),
        "velmeshev-clusters": (lambda: _per_million(_cluster_sums()), "cpm", clusters),
        "zhang": (_zhang, "rpkm", [ZHANG, LENGTHS]),
        "multibrain": (_multibrain, "rpkm", [_SUTTON, LENGTHS, *clusters]),
        "cerebellum": (_cerebellum, "tpm", [_XU, LENGTHS]),
        "hippocampus": (_hippocampus, "cpm", [_HABIB]),
    }
    for code, units in _SUTTON_UNITS.items():
        signatures[f"sutton-{code.lower()}"] = partial(_sutton, code), units, [_SUTTON, LENGTHS]
    data = {name: _signature(name, derive, units, *files) for name, (derive, units, files) in signatures.items()}
    data["darmanis"] = lazy(_darmanis, *_DARMANIS)
    data["velmeshev-nuclei"] = lazy(velmeshev_nuclei, *NUCLEI_FILES.values())
    data["allen-m1"] = lazy(_allen_m1, *_ALLEN_M1)
    return {
        name: ReferenceEntry(data[name], **{fact: getattr(facts, fact) for fact in REFERENCE_FACTS})
        for name, facts in reference_facts().items()
    }
