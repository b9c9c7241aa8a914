"""Put several references on one footing, and measure how well each rebuilds a bulk table."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.io.matching import match_inputs, translate_genes
from deconbook.stats.goodness import fit_between_samples, goodness_of_fits
from deconbook.studies.labels import common_labels

_FEWEST_GENES = 100


def as_signature_for(bulk: Bulk, reference: Reference) -> Reference:
    """Reduce a reference to its signature on the bulk's genes and ids, corrected for gene length as the bulk is."""
    ids = translate_genes(reference.genes, bulk.genes, bulk.other_ids)
    table = reference.signature().groupby(ids, sort=False).sum()
    units = "cpm" if reference.units == "umi" else reference.units
    signature = Reference.from_signature(table[table.index.isin(bulk.genes)], units=units, name=reference.name)
    if reference.gene_lengths is not None:
        lengths = reference.gene_lengths.reindex(reference.genes).groupby(ids).max().dropna()
        signature = replace(signature, gene_lengths=lengths)
    return match_inputs(bulk, signature)[1]


def common_genes(signatures: Mapping[str, Reference]) -> pd.Index:
    """Give the genes that all these signatures have, under the same ids."""
    genes = reduce(pd.Index.intersection, (signature.genes for signature in signatures.values()))
    if len(genes) < _FEWEST_GENES:
        narrowest = min(signatures, key=lambda name: len(signatures[name].genes))
        raise NotApplicableError(f"The references share only {len(genes)} genes; '{narrowest}' has the fewest.")
    return genes


def on_common_types(references: Mapping[str, Reference], broader: Mapping[str, str]) -> dict[str, Reference]:
    """Pool each reference's cell types as far as needed, and keep those that all have.

    ``broader`` maps each label to the next broader one, as a study's ``labels`` does.
    """
    labels = common_labels([reference.cell_types for reference in references.values()], broader)
    held = [{labels[label] for label in reference.cell_types} for reference in references.values()]
    shared = set.intersection(*held)
    if len(shared) < 2:
        raise NotApplicableError("The references have fewer than two cell types in common.")
    return {
        name: reference.relabel({label: labels[label] for label in reference.cell_types if labels[label] in shared})
        for name, reference in references.items()
    }


def reference_fits(bulk: Bulk, signatures: Mapping[str, Reference], estimates: Mapping[str, Estimate]) -> pd.DataFrame:
    """Measure how well each signature, mixed as its estimate says, rebuilds each sample (Sutton et al. 2022).

    Parameters
    ----------
    signatures, estimates
        By the name of the reference: the result of `as_signature_for`, and that of `deconvolve`.

    Returns
    -------
    One row per ``reference`` and ``sample``. ``own genes`` is the paper's `goodness_of_fit`, which rises for a
    signature that keeps unexpressed genes. ``shared genes`` is the same on the genes that all signatures have.
    Both mostly show whether two libraries were made alike. ``between samples`` is `fit_between_samples`, which does
    not, but needs a cohort whose composition varies. None shows that the proportions are right.
    """
    genes = common_genes(signatures)
    tables = {}
    for name, estimate in estimates.items():
        shared = signatures[name].signature(genes)
        fits = {
            "between samples": fit_between_samples(bulk.values, shared, estimate.proportions),
            "shared genes": _goodness(bulk, shared, estimate),
            "own genes": _goodness(bulk, signatures[name].profiles, estimate),
        }
        tables[name] = pd.DataFrame(fits)
    return pd.concat(tables, names=["reference"])


def _goodness(bulk: Bulk, signature: pd.DataFrame, estimate: Estimate) -> pd.Series:
    fits = goodness_of_fits(bulk.values, signature, {"": estimate.proportions}, measures=["r"], per_million=True)
    return fits[""]["r"]
