"""dtangle: proportions from the mean log ratio of each type's markers."""

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.estimate import Estimate, shares
from deconbook.markers.lead import marker_leads
from deconbook.methods.bulk_views import shared_cpm
from deconbook.methods.record import Method, Problem

_OFFSET = 0.5


def _top_percent(log_signature: pd.DataFrame) -> pd.DataFrame:
    leads = marker_leads(log_signature)
    by_type = leads.groupby("cell_type")["lead"]
    # The best gene always stays: with one gene, or a tie at the top, nothing is strictly above the percentile.
    return leads[(leads["lead"] > by_type.transform("quantile", 0.99)) | (leads["rank"] == 1)]


def _typed_markers(problem: Problem, signature: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Use the set's own assignments, and dtangle's rule for the types that it gives no gene."""
    given = problem.markers.dropna(subset="cell_type")[["gene", "cell_type"]]
    lacking = signature.columns.difference(given["cell_type"])
    if lacking.empty:
        return given, ()
    own = _top_percent(np.log2((signature if len(given) else signature.loc[problem.genes]) + _OFFSET))
    if len(unmarked := lacking.difference(own["cell_type"])):
        raise NotApplicableError(
            f"dtangle needs a marker for every type, and no gene is highest in {listing(unmarked)}."
        )
    own = own.loc[own["cell_type"].isin(lacking), ["gene", "cell_type"]]
    if given.empty:
        return own.reset_index(drop=True), ()
    note = f"The gene set has no marker for {listing(lacking)}, so dtangle chose its own there."
    return pd.concat([given, own], ignore_index=True), (note,)


def dtangle(problem: Problem, *, gamma: float = 0.9433902) -> Estimate:
    r"""Compare each type's markers in the bulk with their level in the pure type (Hunt et al. 2019).

    With $Y$ and $R$ the bulk and the signature as $\log_2(\mathrm{CPM} + 0.5)$, and $M_k$ the markers of type $k$,

    $$p_k \propto 2^{\operatorname{mean}_{g \in M_k}(Y_g - R_{gk}) / \gamma}.$$

    No proportion is ever zero.
    Where the gene set assigns no types, a gene marks its highest type and is scored by its lead over the second;
    each type keeps the top 1% of its genes, as in Sutton et al. (2022).

    Parameters
    ----------
    gamma
        The slope of measured on true log expression. The default is dtangle's value for RNA-seq.
    """
    if not 0 < gamma < np.inf:
        raise InputError(f"The option dtangle.gamma must be positive, not {gamma}.")
    signature = problem.reference.signature(problem.shared_genes)
    markers, notes = _typed_markers(problem, signature)
    genes = pd.Index(markers["gene"])
    owners = signature.columns.get_indexer(markers["cell_type"])
    gene_codes, distinct = pd.factorize(genes)
    averaging = sparse.csr_array((1 / np.bincount(owners)[owners], (owners, gene_codes)))
    bulk = averaging @ np.log2(shared_cpm(problem, distinct).to_numpy() + _OFFSET)
    levels = np.log2(signature.to_numpy()[signature.index.get_indexer(genes), owners] + _OFFSET)
    pure = np.bincount(owners, levels) / np.bincount(owners)
    exponents = (bulk.T - pure) / gamma
    amounts = problem.table(np.exp2(exponents - exponents.max(axis=1, keepdims=True)))
    return Estimate(shares(amounts), "rna", notes=notes, details={"markers": markers})


METHOD = Method(
    title="dtangle",
    idea="Mean log ratio of each type's markers",
    citation="hunt2019",
    solve=dtangle,
    needs="signature",
    share_of="RNA",
    cohort_dependent=False,
    markers="full",
)
