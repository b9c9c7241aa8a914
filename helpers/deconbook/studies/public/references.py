"""The built-in brain references."""

import gzip
import tomllib
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.estimate import shares
from deconbook.core.paths import DATA
from deconbook.core.reference import Reference
from deconbook.io.matching import translate_genes
from deconbook.stats.blend import blend_signatures
from deconbook.studies.downloads import fetch_file
from deconbook.studies.labels import pool
from deconbook.studies.public.files import (
    COMMON_NAMES,
    LENGTHS,
    gene_lengths,
    lazy,
    r_object,
    r_objects,
    registered,
    text_table,
    with_lengths,
)
from deconbook.studies.roles import ReferenceEntry

ZHANG = "Ben_Barres_HumanOnly.txt"
CLUSTER_TYPES = (
    dict.fromkeys(["AST-FB", "AST-PP"], "Astro")
    | dict.fromkeys(["L2_3", "L4", "L5_6", "L5_6-CC"], "Excit")
    | dict.fromkeys(["IN-PV", "IN-SST", "IN-SV2C", "IN-VIP"], "Inhib")
)
NUCLEI_FILES = {"Astro": "PFC_AST-FB.rds", "Endo": "PFC_Endothelial.rds", "Micro": "PFC_Microglia.rds"}
_CLUSTER_FILES = {
    COMMON_NAMES.get(cluster, cluster): f"PFC_{cluster}_no_covariates.tsv"
    for cluster in (*CLUSTER_TYPES, "Endothelial", "Microglia", "OPC", "Oligodendrocytes")
}
_DARMANIS = "Darmanis/b_prepared/data.csv.gz", "Darmanis/b_prepared/meta.csv.gz"
_ALLEN_M1 = "M1/b_reduced/data.csv.gz", "M1/b_reduced/meta.csv.gz"
_ALLEN_MTG, _SUTTON = "ct_matrix_human_MTG.rds", "extdata/signatures.rda"
# LK sums to a million, and F5 counts one tag per transcript: neither is per kilobase.
_SUTTON_UNITS = {"CA": "rpkm", "IP": "rpkm", "SC": "rpkm", "MM": "rpkm", "LK": "cpm", "F5": "tpm", "IH": "rpkm"}


def _signature(table: pd.DataFrame, name: str, units: str) -> Reference:
    reference = Reference.from_signature(table.rename(columns=COMMON_NAMES).sort_index(axis=1), units=units, name=name)
    return with_lengths(reference) if units in ("rpkm", "tpm") else reference


def _per_million(table: pd.DataFrame) -> pd.DataFrame:
    return shares(table.T).T * 1e6


def _wide_counts(ending: str) -> tuple[np.ndarray, pd.Index]:
    """Read a table of genes × cells, as cells × genes. pandas is slow on so many columns."""
    with gzip.open(fetch_file(registered(ending)), "rt") as text:
        genes, _, rows = zip(*(line.partition("\t") for line in text.readlines()[1:]), strict=True)
    return np.loadtxt(rows, np.int32, delimiter="\t").T, pd.Index([gene.strip() for gene in genes])


def _darmanis() -> Reference:
    (counts, genes), cells = _wide_counts(_DARMANIS[0]), text_table(_DARMANIS[1], index_col=0)
    labels = pd.DataFrame({"cell_type": cells["cell type"].map(COMMON_NAMES), "donor": cells["experiment_sample_name"]})
    adult = labels["cell_type"].notna().to_numpy()
    real = ~genes.isin(["no_feature", "ambiguous", "alignment_not_unique"])
    counts = counts[adult][:, real].astype(np.float32)
    return Reference.from_cells(counts, genes[real], labels[adult], units="counts", name="darmanis")


def _allen_m1() -> Reference:
    (counts, genes), cells = _wide_counts(_ALLEN_M1[0]), text_table(_ALLEN_M1[1], index_col=0)
    types = cells["celltype"].map(COMMON_NAMES)
    subtypes = cells["celltype"] + " " + cells["layer"] + " " + cells["markers"]
    labels = pd.DataFrame({"cell_type": types, "donor": cells["donor"], "subtype": subtypes, "total": cells["libsize"]})
    known = types.notna().to_numpy()
    # These are UMIs, but totals over 141 marker genes do not measure a cell's RNA.
    return Reference.from_cells(counts[known].astype(np.float32), genes, labels[known], units="counts", name="allen-m1")


def _allen_mtg() -> Reference:
    return _signature(_per_million(r_object(_ALLEN_MTG)), "allen-mtg", "counts")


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


def _velmeshev_clusters() -> Reference:
    return _signature(_per_million(_cluster_sums()), "velmeshev-clusters", "cpm")


def _velmeshev() -> Reference:
    return _signature(_per_million(pool(_cluster_sums(), CLUSTER_TYPES)), "velmeshev", "cpm")


def zhang_samples() -> tuple[pd.DataFrame, pd.Series]:
    """Read the adult purified samples, and the type of each. The file names only their groups."""
    values = text_table(ZHANG, index_col=0, keep_default_na=False)
    types = values.columns.str.replace(r"\.\d+$", "", regex=True).to_series().map(COMMON_NAMES)
    values, types = values.loc[:, types.notna().to_numpy()], types.dropna().reset_index(drop=True)
    names = pd.Index(types + "_" + (types.groupby(types).cumcount() + 1).astype(str), name="sample")
    return values.set_axis(names, axis=1).groupby(level=0, sort=False).sum(), types.set_axis(names)


def _zhang() -> Reference:
    values, types = zhang_samples()
    return _signature(values.T.groupby(types).mean().T, "zhang", "rpkm")


def _sutton_table(code: str) -> pd.DataFrame:
    sets = r_objects(_SUTTON)
    return (sets["sigsRME"] | sets["sigsBrain"])[code].rename(columns=COMMON_NAMES)


def _sutton(code: str) -> Reference:
    return _signature(_sutton_table(code), f"sutton-{code.lower()}", _SUTTON_UNITS[code])


def _multibrain() -> Reference:
    """Quantile-normalise CA, IP, SC and Velmeshev together, in RPKM on their common genes, and average by type."""
    members = [_sutton_table(code) for code in ("CA", "IP", "SC")]
    neurons = dict.fromkeys(["Excit", "Inhib"], "Neuron")
    cpm = _per_million(pool(pool(_cluster_sums(), CLUSTER_TYPES), neurons)[members[0].columns])
    cpm = cpm.groupby(translate_genes(cpm.index, members[0].index)).sum()
    rpkm = cpm.div(gene_lengths(cpm.index.intersection(members[0].index)) / 1e3, axis=0).dropna()
    return _signature(blend_signatures([*members, rpkm[rpkm.max(axis=1) > 1]]), "multibrain", "rpkm")


def reference_facts() -> dict[str, dict[str, str]]:
    """Read what each built-in reference is."""
    return tomllib.loads((DATA / "references.toml").read_text(encoding="utf-8"))


def reference_entries() -> dict[str, ReferenceEntry]:
    """Give every built-in reference, unread."""
    clusters = NUCLEI_FILES["Micro"], *_CLUSTER_FILES.values()
    data = {
        "darmanis": lazy(_darmanis, *_DARMANIS),
        "allen-mtg": lazy(_allen_mtg, _ALLEN_MTG),
        "velmeshev": lazy(_velmeshev, *clusters),
        "zhang": lazy(_zhang, ZHANG, LENGTHS),
        "multibrain": lazy(_multibrain, _SUTTON, LENGTHS, *clusters),
        "velmeshev-clusters": lazy(_velmeshev_clusters, *clusters),
        "velmeshev-nuclei": lazy(velmeshev_nuclei, *NUCLEI_FILES.values()),
        "allen-m1": lazy(_allen_m1, *_ALLEN_M1),
    } | {f"sutton-{code.lower()}": lazy(partial(_sutton, code), _SUTTON, LENGTHS) for code in _SUTTON_UNITS}
    return {name: ReferenceEntry(data[name], **facts) for name, facts in reference_facts().items()}
