"""The study ``real``: ten cohorts of real bulk whose composition was designed or measured. None is human brain."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.bulk import Bulk
from deconbook.core.estimate import shares
from deconbook.core.reference import Reference
from deconbook.studies.downloads import fetch_file
from deconbook.studies.public.cohorts import public_cohorts
from deconbook.studies.public.files import lazy, r_object, registered, text_table
from deconbook.studies.roles import Cohort, Study

DESCRIPTION = "It holds ten public cohorts of real bulk with a designed or measured composition; none is human brain."

Groups = Mapping[str, Sequence[str]]

_KUHN = "RatBrain.zip", "GSE19380/sig.txt", "GSE19380/coef.txt", "GSE19380/feature_annotations.txt"
_SEQC = "GSE47774_SEQC_LIF_LIV.txt.gz"
_MIXOLOGY_BULK = "RNAmix_celseq2.count.csv.gz", "RNAmix_celseq2.metadata.csv.gz"
_MIXOLOGY_CELLS = "sc_dropseq.count.csv.gz", "sc_dropseq.metadata.csv.gz"
_BECHT = "mix-64385.csv", "prop-64385.csv"
_FINOTELLO = "GSE107572.RData"
_HOEK = "omnideconv/data/bulk.RData", "RefData.RData"
_MONACO = "TPMPBMC.txt", "groundTruth_ABIS.RData"
_NEWMAN = "Mysort.zip", "GSE65133/facs.csv"
_PETITPREZ = "dataset_petitprez.rda", "ref_mouse.rnaseq.rda"
_SORTED_BLOOD = "HPCA-Blood.rda"
_HAO_CELLS = "hao1_counts_small.zip", "hao1_annotations_small.zip"
_BLOOD_CELLS = "newman_pbmcs.zip"


class _Tables(NamedTuple):
    bulk: pd.DataFrame
    units: str
    reference: Reference
    truth: pd.DataFrame


def _csv(ending: str) -> pd.DataFrame:
    return text_table(ending, sep=",", index_col=0)


def _zipped(ending: str, member: str, **options: Any) -> pd.DataFrame:
    with zipfile.ZipFile(fetch_file(registered(ending))) as archive:
        return pd.read_csv(archive.open(member), **options)


def _summed(table: pd.DataFrame, groups: Groups) -> pd.DataFrame:
    return pd.DataFrame({name: table[list(columns)].astype(float).sum(axis=1) for name, columns in groups.items()})


def _by_gene(table: pd.DataFrame) -> pd.DataFrame:
    """Average the rows of each gene, as suits the probes of an array."""
    return table.astype(float).groupby(level=0).mean().dropna().rename_axis("gene")


def _signature(table: pd.DataFrame, name: str, units: str = "linear") -> Reference:
    return Reference.from_signature(_by_gene(table), units=units, name=name)


def _cells(counts: pd.DataFrame, cell_types: pd.Series, name: str) -> Reference:
    """Wrap the labelled cells of genes × cells. No source here names its donors."""
    labels = cell_types.dropna().to_frame("cell_type")
    return Reference.from_cells(
        sparse.csr_array(counts[labels.index].to_numpy("float32").T), counts.index, labels, name=name
    )


def _sorted_blood() -> pd.DataFrame:
    names = {
        "B_cells": "B",
        "T_cells_.CD4..": "CD4_T",
        "T_cells_.CD8..": "CD8_T",
        "NK_cells": "NK",
        "Monocytes_CD16.CD14.": "Monocyte",
        "Neutrophils": "Neutrophil",
    }
    return r_object(_SORTED_BLOOD).set_index("Symbol")[list(names)].rename(columns=names)


@cache
def _blood_cells() -> Reference:
    # pandas takes three times as long over a table this wide.
    with zipfile.ZipFile(fetch_file(registered(_BLOOD_CELLS))) as archive:
        header, *rows = archive.read("newman_counts.txt").decode().splitlines()
    genes = header.split("\t")[1:]
    counts = pd.DataFrame(np.loadtxt(rows, delimiter="\t", usecols=range(1, len(genes) + 1)), columns=genes)
    cell_types = _zipped(_BLOOD_CELLS, "newman_celltypes.txt", sep="\t")["Celltype"]
    return _cells(counts.T, cell_types.replace({"CD4T": "CD4_T", "CD8T": "CD8_T"}), "the RNA-Sieve blood cells")


def _kuhn_brain() -> _Tables:
    mixtures, cultures, design, probes = _KUHN
    symbols = text_table(probes, index_col=0)["Gene symbol"].dropna()
    symbols = symbols[~symbols.str.contains("///")]
    bulk = 2 ** _zipped(mixtures, "RatBrain/mix.csv", index_col=0)
    signature = 2 ** text_table(cultures, index_col=0)
    reference = _signature(signature.set_axis(signature.index.map(symbols)), "Kuhn's pure cultures")
    return _Tables(bulk.set_axis(bulk.index.map(symbols)), "linear", reference, text_table(design, index_col=0).T)


def _seqc() -> _Tables:
    lanes = text_table(_SEQC, index_col=0)
    lanes = lanes[~lanes.index.str.startswith("ERCC_")]
    libraries = lanes.T.groupby(lambda lane: "".join(lane.split("_")[3:5])).sum().T
    pure = _summed(libraries, {"UHRR": ["A1", "A5"], "Brain": ["B1", "B5"]})
    universal = pd.Series({"C1": 0.75, "C5": 0.75, "D1": 0.25, "D5": 0.25})
    truth = pd.DataFrame({"UHRR": universal, "Brain": 1 - universal})
    return _Tables(libraries, "counts", _signature(pure, "SEQC's pure samples", "counts"), truth)


def _mixology_rna() -> _Tables:
    counts, wells = map(_csv, _MIXOLOGY_BULK)
    # The source swaps two lines: the wells marked as pure H2228 carry the amplified EGFR and CDK4 of HCC827.
    design = _summed(wells, {"H1975": ["H1975_prop"], "H2228": ["HCC827_prop"], "HCC827": ["H2228_prop"]})
    percents = (100 * design).map("{:.0f}".format).agg("_".join, axis=1)
    samples = "mix_" + percents + wells["mRNA_amount"].map("_{:g}pg".format)
    bulk = counts[counts.index.str.startswith("ENSG")].T.groupby(samples).sum().T
    cell_counts, cells = map(_csv, _MIXOLOGY_CELLS)
    lines = cells.loc[cells["demuxlet_cls"] == "SNG", "cell_line_demuxlet"]
    return _Tables(bulk, "counts", _cells(cell_counts, lines, "the CellBench cells"), design.groupby(samples).first())


def _becht() -> _Tables:
    logs, design = map(_csv, _BECHT)
    groups = {
        "B": ["B.cell"],
        "T": ["CD8.T.cell"],
        "NK": ["NK.cells"],
        "Monocyte": ["monocytic.lineage"],
        "Neutrophil": ["neutrophils"],
    }
    signature = _sorted_blood()
    signature["T"] = signature[["CD4_T", "CD8_T"]].mean(axis=1)
    reference = _signature(signature[list(groups)], "the sorted blood cells")
    return _Tables(2**logs, "linear", reference, _summed(design.T, groups))


def _finotello() -> _Tables:
    content = r_object(_FINOTELLO)
    groups = {
        "B": ["B.cells"],
        "CD4_T": ["T.cells.CD4", "Tregs"],
        "CD8_T": ["T.cells.CD8"],
        "NK": ["NK.cells"],
        "Monocyte": ["Monocytes"],
        "Neutrophil": ["Neutrophils"],
    }
    bulk = content["gene_expression"].set_index("GENE")
    truth = _summed(content["ground_truth"], groups)
    bulk.columns = bulk.columns.str.removesuffix("_merged_1.fastq")
    truth.index = truth.index.str.removesuffix("_merged_1.fastq")
    return _Tables(bulk, "tpm", _blood_cells(), truth)


def _hoek() -> _Tables:
    bulk, flow = map(r_object, _HOEK)
    counts, cells = (_zipped(file, file.removesuffix(".zip"), index_col=0) for file in _HAO_CELLS)
    names = {
        "B cells": "B",
        "T cells CD4 conv": "T",
        "T cells CD8": "T",
        "NK cells": "NK",
        "Monocytes": "Monocyte",
        "mDC": "DC",
    }
    reference = _cells(counts, cells["0"].map(names), "Hao's blood cells")
    return _Tables(bulk, "tpm", reference, flow.rename(columns={"Mono": "Monocyte"}))


def _monaco() -> _Tables:
    bulk, flow = _MONACO
    groups = {
        "B": ["B.Naive", "B.Memory"],
        "CD4_T": ["T.CD4.Naive", "T.CD4.Memory"],
        "CD8_T": ["T.CD8.Naive", "T.CD8.Memory"],
        "NK": ["NK"],
        "Monocyte": ["Monocytes.C", "Monocytes.NC.I"],
        "Neutrophil": ["Neutrophils.LD"],
    }
    return _Tables(text_table(bulk, index_col=0), "tpm", _blood_cells(), _summed(r_object(flow), groups))


def _newman_pbmc() -> _Tables:
    bulk, flow = _NEWMAN
    groups = {
        "B": ["Naive B", "Memory B"],
        "CD4_T": ["Naive CD4 T", "Resting memory CD4 T", "Activated memory CD4 T"],
        "CD8_T": ["CD8 T"],
        "NK": ["NK"],
        "Monocyte": ["Monocytes"],
    }
    truth = _summed(_csv(flow), groups)
    truth.index = truth.index.str.removeprefix("PBMCs, ")
    reference = _signature(_sorted_blood()[list(groups)], "the sorted blood cells")
    return _Tables(_zipped(bulk, "Mysort/mix.csv", index_col=0), "linear", reference, truth)


def _petitprez() -> _Tables:
    content, logs = map(r_object, _PETITPREZ)
    names = {"B cell": "B", "T cell": "T", "NK cell": "NK", "Monocyte": "Monocyte", "Granulocyte": "Granulocyte"}
    truth = content["ref"].set_index("Sample Name")[list(names)].rename(columns=names)
    signature = 2 ** _summed(logs, {new: [f"{old}s"] for old, new in names.items()})
    return _Tables(content["expr_mat"], "tpm", _signature(signature, "the sorted mouse cells"), truth)


def _cohort(read: Callable[[], _Tables], files: Sequence[str], truth_role: str, source: str, about: str) -> Cohort:
    """Keep the samples that have a truth, and scale that to the reference's types."""
    name = read.__name__.removeprefix("_")
    tables = lazy(read, *files)

    def truth(found: _Tables) -> pd.DataFrame:
        table = found.truth[found.reference.cell_types].astype(float)
        return shares(table).rename_axis(index="sample", columns="cell_type")

    def bulk(found: _Tables) -> Bulk:
        values = _by_gene(found.bulk[found.truth.index]).rename_axis(columns="sample")
        return Bulk(values, found.units, f"the {name} samples")

    roles = {
        "bulk": tables.then(bulk),
        "reference": tables.then(lambda found: found.reference),
        truth_role: tables.then(truth),
    }
    return Cohort(name, roles, about, "tissue", source)


def real_study() -> Study:
    """Give the ten cohorts, unread."""
    cohorts = [
        _cohort(_kuhn_brain, _KUHN, "truth", "Kuhn 2011", "RNA of rat brain cultures, mixed by design, on arrays"),
        _cohort(_seqc, [_SEQC], "truth", "SEQC 2014", "Universal and brain reference RNA, mixed by design"),
        _cohort(
            _mixology_rna,
            [*_MIXOLOGY_BULK, *_MIXOLOGY_CELLS],
            "truth",
            "Tian 2019",
            "Picograms of RNA of three lung cancer lines, mixed by design",
        ),
        _cohort(
            _becht,
            [*_BECHT, _SORTED_BLOOD],
            "truth",
            "Becht 2016",
            "RNA of sorted blood cells, mixed by design into tumour RNA that the reference lacks, on arrays",
        ),
        replace(
            public_cohorts()["retina-2"],
            name="retina",
            description="Human retina, with sequenced nuclei",
            source="DeMixSC",
        ),
        _cohort(
            _finotello,
            [_FINOTELLO, _BLOOD_CELLS],
            "cell_truth",
            "Finotello 2019",
            "Blood cells with added neutrophils, counted by flow cytometry",
        ),
        _cohort(_hoek, [*_HOEK, *_HAO_CELLS], "cell_truth", "Hoek 2015", "Blood cells, counted by flow cytometry"),
        _cohort(
            _monaco, [*_MONACO, _BLOOD_CELLS], "cell_truth", "Monaco 2019", "Blood cells, counted by flow cytometry"
        ),
        _cohort(
            _newman_pbmc,
            [*_NEWMAN, _SORTED_BLOOD],
            "cell_truth",
            "Newman 2015",
            "Blood cells, counted by flow cytometry, on arrays",
        ),
        _cohort(
            _petitprez, _PETITPREZ, "cell_truth", "Petitprez 2020", "Mouse blood and spleen, counted by flow cytometry"
        ),
    ]
    return Study("real", {}, DESCRIPTION, cohorts={cohort.name: cohort for cohort in cohorts})
