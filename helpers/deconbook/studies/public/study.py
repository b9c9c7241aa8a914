"""Put the public data into its roles."""

import pandas as pd

from deconbook.core.estimate import shares
from deconbook.studies.derived import annotated_genes
from deconbook.studies.downloads import fetch_file
from deconbook.studies.gene_sets import read_gene_sets
from deconbook.studies.imaging import complete_measured, measured_cell_sizes
from deconbook.studies.public.cohorts import public_cohorts
from deconbook.studies.public.files import COMMON_NAMES, lazy, r_object, registered, text_table
from deconbook.studies.public.references import LABELS, reference_entries
from deconbook.studies.roles import Lazy, Study

DESCRIPTION = (
    "It holds public brain cohorts, references and imaging counts; "
    "its main cohort is 40 GTEx cortex samples, with Darmanis's cells as their reference."
)
_IMAGING = "HALO_cell_type_proportions.csv"
_NUCLEI = "snRNA_cell_type_proportions.csv"
_GENE_SETS = "c5.cc.v6.2.symbols.gmt"
_MARKERS = "markers_df_human_brain.rda"
_METHOD_DATA = "xCell.data.rda", "CellTypeSpecificGenes_Master3.rda"


def _measured() -> pd.DataFrame:
    names = {"SAMPLE_ID": "section", "Sample": "block", "Combo": "panel", "Confidence": "confidence"}
    names |= {"n_cell": "cells", "prop": "proportion", "prop_sn": "nuclei_proportion"}
    table = text_table(_IMAGING, sep=",").rename(columns=names).replace({"cell_type": COMMON_NAMES})
    return complete_measured(table.assign(donor=table["block"].str.partition("_")[0]), _IMAGING)


def _nuclei_proportions() -> pd.DataFrame:
    table = text_table(_NUCLEI, sep=",").query("cell_type != 'Other'").replace({"cell_type": {"Oligo": "OligoOPC"}})
    counts = table.pivot_table("n_cell_sn", "Sample", "cell_type", "sum", fill_value=0)
    return shares(counts).rename_axis("block")


def _markers() -> pd.DataFrame:
    table = r_object(_MARKERS)
    return pd.DataFrame({"gene": table["markers"].to_list(), "cell_type": table["cell"].map(COMMON_NAMES).to_list()})


def public_study() -> Study:
    """Give the study of real public files. Each role is read on first use."""
    references = reference_entries()
    cohorts = public_cohorts()
    gtex = cohorts["gtex"]
    roles = {
        **gtex.roles,
        "reference": references["darmanis"].data,
        "genes": gtex.roles["bulk"].then(annotated_genes),
        "measured": lazy(_measured, _IMAGING),
        "nuclei_proportions": lazy(_nuclei_proportions, _NUCLEI),
        "cell_sizes": Lazy(measured_cell_sizes),
        "gene_sets": lazy(lambda: read_gene_sets(fetch_file(registered(_GENE_SETS))), _GENE_SETS),
        "markers": lazy(_markers, _MARKERS),
    }
    return Study(
        "public",
        roles,
        DESCRIPTION,
        source=gtex.source,
        reference_entries=references,
        cohorts=cohorts,
        labels=LABELS,
        further_files=tuple(map(registered, _METHOD_DATA)),
    )
