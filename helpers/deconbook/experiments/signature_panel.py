"""A study's signatures on one footing, and how alike they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from deconbook.benchmark.mixtures import Mixtures
from deconbook.core.bulk import Bulk
from deconbook.core.errors import NotApplicableError
from deconbook.core.reference import Reference
from deconbook.experiments.reference_ranking import as_signature_for, common_genes
from deconbook.experiments.study_mixtures import mix_reference
from deconbook.io.matching import match_inputs, reconcile_lengths
from deconbook.markers.lead import marker_leads
from deconbook.studies.roles import Study

_FEWEST_GENES = 1000


def study_signatures(study: Study, names: Sequence[str] = ()) -> dict[str, Reference]:
    """Give these references as signatures on the bulk's genes.

    By default they are the first atlas or partial reference of each source, unless it is a small panel: under 1,000
    genes, and under half as many as the bulk has.
    """
    if not names:
        sources = study.reference_facts.loc[study.references_of("atlas", "partial"), "source"]
        firsts = sources.index[(sources == "") | ~sources.duplicated()]
        fewest = min(_FEWEST_GENES, len(study.bulk.genes) // 2)
        names = [name for name in firsts if len(study.references[name].genes) >= fewest]
    return {name: as_signature_for(study.bulk, study.references[name]) for name in names}


@dataclass(frozen=True, eq=False)
class Panel:
    """Signatures cut to the types and genes that all have, so that only their values differ.

    Attributes
    ----------
    references
        The signatures by name; none if they share too few genes.
    labels
        Each kept label's pooled name.
    """

    references: dict[str, Reference]
    labels: dict[str, str]

    @classmethod
    def of(cls, study: Study, signatures: Mapping[str, Reference]) -> "Panel":
        """Pool and cut signatures from `study_signatures`."""
        labels = study.common_labels(*(signature.cell_types for signature in signatures.values()))
        held = [{labels[label] for label in signature.cell_types} for signature in signatures.values()]
        kept = {label: pooled for label, pooled in labels.items() if all(pooled in types for types in held)}
        try:
            genes = common_genes(signatures)
        except NotApplicableError:
            return cls({}, kept)
        return cls({name: signature.relabel(kept).on_genes(genes) for name, signature in signatures.items()}, kept)

    @property
    def is_usable(self) -> bool:
        """Whether the signatures have genes and at least two types in common."""
        return bool(self.references) and len(self.cell_types) > 1

    @property
    def cell_types(self) -> list[str]:
        """The types that all have."""
        return sorted(set(self.labels.values()))

    def mixtures(self, study: Study, sources: Sequence[str], *, samples: int, seed: int = 0) -> dict[str, Mixtures]:
        """Mix a wide range of the panel's types from each of these references of the study."""
        first, mixtures = next(iter(self.references.values())), {}
        for name in sources:
            mixed = mix_reference(study.references[name].relabel(self.labels), "wide", samples=samples, seed=seed)
            mixtures[name] = replace(mixed, bulk=match_inputs(mixed.bulk, first)[0])
        return mixtures


def signature_similarity(bulk: Bulk, references: Mapping[str, Reference]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compare the signatures of a `Panel`, corrected for gene length as the bulk is.

    Returns
    -------
    Two tables of references × references, each a mean over the types: Spearman's correlation of their profiles,
    and the share of their 100 best markers that they have in common.
    """
    signatures = {name: reconcile_lengths(bulk, reference)[1].signature() for name, reference in references.items()}
    profiles = pd.concat(signatures, axis=1).rank()
    types = profiles.columns.unique(1)
    correlations = sum(profiles.xs(name, axis=1, level=1).corr() for name in types) / len(types)
    leads = pd.concat({name: marker_leads(np.log2(table + 1)) for name, table in signatures.items()}, names=["of"])
    best = leads[leads["rank"] <= 100].groupby(["gene", "cell_type", "of"]).size().unstack(fill_value=0)
    overlaps = best[list(signatures)].T @ best[list(signatures)]
    return correlations, overlaps / np.maximum.outer(np.diag(overlaps), np.diag(overlaps))
