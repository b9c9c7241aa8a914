"""The public files by short name, and the readings that several data sets share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.reference import Reference
from deconbook.io.genes import annotate
from deconbook.io.r_objects import read_r
from deconbook.studies.downloads import fetch_file, registry
from deconbook.studies.roles import Lazy

Value = TypeVar("Value")
Expression = TypeVar("Expression", Bulk, Reference)

LENGTHS = "exonicLength.rda"
# The sources' own spellings of the cell types.
TYPE_NAMES = {
    "Astro": ("astrocytes", "Astrocytes", "Human mature astrocytes", "ast"),
    "Endo": ("endothelial", "Endothelia", "Endothelial", "Human Endothelial", "EndoMural", "end"),
    "Excit": ("Exc",),
    "Inhib": ("Inh",),
    "Micro": ("microglia", "Microglia", "Human Microglia/Macrophage", "mic"),
    "Neuron": ("neurons", "Neurons", "Human Neurons", "neu"),
    "OPC": ("opc",),
    "Oligo": ("oligodendrocytes", "Oligodendrocytes", "Human Oligodendrocytes", "oli"),
}
COMMON_NAMES = {spelling: name for name, spellings in TYPE_NAMES.items() for spelling in (name, *spellings)}


def registered(ending: str) -> str:
    """Give the one name in the download registry that ends so."""
    (name,) = (name for name in registry() if name.endswith(ending))
    return name


def lazy(read: Callable[[], Value], *endings: str) -> Lazy[Value]:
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


def gene_lengths(genes: pd.Index) -> pd.Series:
    """Give the exonic length in GENCODE 19 of those of these genes that it has."""
    lengths = r_object(LENGTHS).iloc[:, 0].astype(float)
    ensembl = genes.where(genes.isin(lengths.index), annotate(genes)["ensembl"].to_numpy())
    return lengths.reindex(ensembl).set_axis(genes).dropna().rename("length")


def with_lengths(data: Expression) -> Expression:
    """Add gene lengths, so that counts and RPKM can be put on one scale."""
    return data if data.gene_lengths is not None else replace(data, gene_lengths=gene_lengths(data.genes))


def as_bulk(values: pd.DataFrame, name: str, units: str = "counts") -> Bulk:
    """Wrap genes × samples."""
    bulk = Bulk(values.astype(float).rename_axis(index="gene", columns="sample"), units, name)
    return with_lengths(bulk) if units == "rpkm" else bulk
