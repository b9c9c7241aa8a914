"""Roles that follow from other roles."""

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.estimate import shares
from deconbook.core.reference import Reference
from deconbook.io.genes import annotate


def summed_by_block(nuclei: Reference) -> Bulk:
    """Sum all the nuclei of each tissue block."""
    codes, blocks = pd.factorize(nuclei.cell_labels["block"].astype(str), sort=True)
    sums = pd.DataFrame(nuclei.cells.group_sums(codes, len(blocks)).T, nuclei.genes, blocks.rename("sample"))
    return Bulk(sums, name=f"the summed nuclei of {nuclei.name}")


def annotated_genes(bulk: Bulk) -> pd.DataFrame:
    """Look up the bulk's genes in the bundled gene table."""
    return annotate(bulk.genes)


def nuclei_proportions(nuclei: Reference) -> pd.DataFrame:
    """Give each block's shares of the sequenced nuclei."""
    labels = nuclei.cell_labels[["block", "cell_type"]].astype(str)
    return shares(labels.value_counts().unstack(fill_value=0).sort_index().sort_index(axis=1))
