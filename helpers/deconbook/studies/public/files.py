"""The public files by short name, and the readings that several data sets share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.reference import Reference
from deconbook.io.genes import annotate
from deconbook.io.r_objects import read_r
from deconbook.studies.downloads import cache_folder, fetch_file, registry
from deconbook.studies.public.prepared import prepared
from deconbook.studies.roles import Lazy

LENGTHS = "exonicLength.rda"
# The sources' own spellings of the cell types.
TYPE_NAMES = {
    "Astro": ("astrocytes", "Astrocytes", "Human mature astrocytes", "ast", "astrocyte", "ASC"),
    "Basket": ("basket",),
    "Dentate": ("exDG",),
    "Endo": ("endothelial", "Endothelia", "Endothelial", "Human Endothelial", "EndoMural", "end", "END"),
    # Habib et al. call this cluster stem cells. It has the genes of motile cilia, such as FOXJ1 and SPAG17.
    "Ependymal": ("NSC",),
    "Excit": ("Exc",),
    "Granule": ("granule",),
    "Inhib": ("Inh", "GABA"),
    "Micro": ("microglia", "Microglia", "Human Microglia/Macrophage", "mic", "MG"),
    "Neuron": ("neurons", "Neurons", "Human Neurons", "neu"),
    "OPC": ("opc",),
    "Oligo": ("oligodendrocytes", "Oligodendrocytes", "Human Oligodendrocytes", "oli", "oligo", "ODC"),
}
COMMON_NAMES = {spelling: name for name, spellings in TYPE_NAMES.items() for spelling in (name, *spellings)}


def registered(ending: str) -> str:
    """Give the one name in the download registry that ends so."""
    (name,) = (name for name in registry() if name.endswith(ending))
    return name


def lazy[Value](read: Callable[[], Value], *endings: str) -> Lazy[Value]:
    """Put off a reading of these files."""
    return Lazy(read, tuple(map(registered, endings)))


def text_table(ending: str, **options: Any) -> pd.DataFrame:
    """Read a public text file, tab-separated unless told otherwise."""
    return pd.read_csv(fetch_file(registered(ending)), **{"sep": "\t"} | options)


@cache
def r_objects(ending: str) -> dict[str, Any]:
    """Read a public R file once. Callers leave its objects unchanged."""
    return read_r(fetch_file(registered(ending)))


def r_object(ending: str) -> Any:
    """Read a public R file that holds one object."""
    (content,) = r_objects(ending).values()
    return content


def derived(name: str, derive: Callable[[], pd.DataFrame], *endings: str) -> pd.DataFrame:
    """Derive a table of numbers from these files, or take it from an earlier run."""
    return prepared(name, derive, [cache_folder() / registered(ending) for ending in endings])


def gene_lengths(genes: pd.Index) -> pd.Series:
    """Give the exonic length in GENCODE 19 of those of these genes that it has."""
    lengths = derived("gene-lengths", lambda: r_object(LENGTHS), LENGTHS).iloc[:, 0]
    known = genes.isin(lengths.index)
    ensembl = genes if known.all() else genes.where(known, annotate(genes)["ensembl"].to_numpy())
    return lengths.reindex(ensembl).set_axis(genes).dropna().rename("length")


def with_lengths[Expression: (Bulk, Reference)](data: Expression) -> Expression:
    """Add gene lengths, so that counts and RPKM can be put on one scale."""
    return data if data.gene_lengths is not None else replace(data, gene_lengths=gene_lengths(data.genes))


def as_bulk(values: pd.DataFrame, name: str, units: str = "counts") -> Bulk:
    """Wrap genes × samples."""
    bulk = Bulk(values.astype(float).rename_axis(index="gene", columns="sample"), units, name)
    return with_lengths(bulk) if units == "rpkm" else bulk
