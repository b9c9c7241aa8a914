"""Expression within cell types: for a cohort, for each sample, and between groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError, listing, unknown
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.io.bulk import BulkLike, read_bulk
from deconbook.io.matching import find_targets
from deconbook.io.samples import Table
from deconbook.stats.design import Contrast, between_df, joint_rank, read_design
from deconbook.stats.differential import testable_genes
from deconbook.stats.groups import composition_table
from deconbook.stats.least_squares import nnls, nnls_grams, weighted_grams
from deconbook.stats.mixed_model import MixedModel
from deconbook.stats.sample_columns import as_list
from deconbook.stats.testing import benjamini_hochberg

_GENES_AT_ONCE = 500
_MOST_VALUES = 250_000_000
# The prior's standard deviation over its mean: for a gene that the reference has, and for any other.
_PRIOR_SPREAD = 1 / 3
_FLAT_SPREAD = 2.0
# Added to the reference, in CPM, since a zero there may be a gene that was missed.
_PSEUDOCOUNT = 0.5
# The noise over the mean, where samples are too few to measure it.
_USUAL_NOISE = 0.3
# The variance of a sample's deviation that all types share, over that which is each type's own.
_SHARED_VARIANCE = 1.0


def cell_type_expression(
    bulk: BulkLike, composition: Estimate | pd.DataFrame, *, reference: Reference | None = None
) -> pd.DataFrame:
    r"""Estimate each cell type's mean expression in a cohort, as genes × cell types in CPM.

    With $p_{jk}$ the share of type $k$ in the RNA of sample $j$, each gene's CPM is fitted as
    $y_j = \sum_k p_{jk} \mu_k$ with $\mu_k \ge 0$, and with the prior $\mu_k \sim N(m_k, (m_k / 3)^2)$.
    $m$ is the gene's profile in the reference, scaled to its mean in the bulk. So the reference says which types
    express a gene, and the cohort corrects that as far as its composition varies.
    A gene that the reference lacks has a wide prior, the same for every type.

    Parameters
    ----------
    composition
        An estimate, or every type's share of RNA as samples × cell types.
    reference
        The prior. By default it is the reference that the estimate was made with.
    """
    bulk = read_bulk(bulk)
    shares = _rna_shares(composition, bulk.samples)
    profiles = _profiles(bulk, bulk.cpm(), shares, _reference_profiles(composition, reference, shares))
    return pd.DataFrame(profiles, bulk.genes, shares.columns)


def sample_expression(
    bulk: BulkLike,
    composition: Estimate | pd.DataFrame,
    *,
    genes: Sequence[str] | str | None = None,
    cell_types: Sequence[str] | str | None = None,
    reference: Reference | None = None,
) -> pd.DataFrame:
    r"""Estimate expression in each cell type of each sample, in CPM, after bMIND (Wang et al. 2021).

    A sample's level in type $k$ is $\mu_k (1 + e + e_k)$, with $\mu$ from `cell_type_expression`, a deviation $e$ that
    all types share, and one of the type's own. Given the sample's relative residual $r$, and the part $f_k$ of the
    gene's reads that each type gives, its expectation is $\mu_k (1 + r (1 + f_k) / (1 + \sum_l f_l^2))$.
    A gene has one residual per sample, so its types rise and fall together: this cannot say in which type a gene
    changed. `interaction_test` can.

    Parameters
    ----------
    genes, cell_types
        Those to return; by default all. A gene's result does not depend on which others are chosen, so a large
        cohort can be taken in batches of genes.
    composition, reference
        As for `cell_type_expression`.

    Returns
    -------
    Genes × (cell type, sample), so that ``result["Astro"]`` is a table of genes × samples.
    """
    bulk = read_bulk(bulk)
    shares = _rna_shares(composition, bulk.samples)
    chosen = _chosen("gene", genes, bulk.genes)
    types = _chosen("cell type", cell_types, shares.columns)
    columns = pd.MultiIndex.from_product([types, bulk.samples], names=["cell_type", "sample"])
    if len(chosen) * len(columns) > _MOST_VALUES:
        raise InputError(f"The result would take over 2 GB. Choose at most {_MOST_VALUES // len(columns):,} genes.")
    cpm = bulk.values.loc[chosen] * (1e6 / bulk.totals)
    profiles = _profiles(bulk, cpm, shares, _reference_profiles(composition, reference, shares))
    result = np.empty((len(chosen), len(types), len(shares)))
    for block in _blocks(len(chosen)):
        parts = profiles[block, :, None] * shares.to_numpy().T
        fitted = np.maximum(parts.sum(axis=1, keepdims=True), 1e-12)
        parts /= fitted
        gain = (_SHARED_VARIANCE + parts) / (_SHARED_VARIANCE + (parts**2).sum(axis=1, keepdims=True))
        levels = profiles[block, :, None] * (1 + gain * (cpm.to_numpy()[block, None] / fitted - 1))
        result[block] = np.maximum(levels[:, shares.columns.get_indexer(types)], 0)
    return pd.DataFrame(result.reshape(len(chosen), -1), chosen, columns, copy=False)


def interaction_test(
    bulk: BulkLike,
    samples: Table,
    contrast: Contrast,
    composition: Estimate | pd.DataFrame,
    *,
    covariates: Sequence[str] | str = (),
    donor: str | None = "donor",
) -> pd.DataFrame:
    r"""Test in which cell type each gene differs between two groups, by the interaction of group and composition.

    With $x_j = 1$ in the group of interest and $z_j$ the covariates, each gene's CPM is fitted as

    $$y_j = \sum_k p_{jk} (\mu_k + \delta_k x_j) + \gamma^T z_j$$

    by least squares, weighted by the inverse square of the expected value, and with a random intercept per donor if
    donors repeat. All $\delta_k$ are fitted together, so a change in one type is not credited to another that varies
    with it. The standard error of $\delta_k$ is the larger of the model's and that from leaving out each donor in turn
    (the HC3 sandwich, if no donor repeats). The test has power only where composition varies widely within each group.

    The arguments are those of `differential_expression`.

    Returns
    -------
    One row per gene and cell type: ``difference`` ($\delta_k$, in CPM), ``t``, ``p``, and ``fdr`` over all rows.
    """
    from scipy.special import stdtr

    bulk = read_bulk(bulk)
    design = read_design(samples, contrast, bulk.samples, covariates=covariates, donor=donor)
    tested = design.labels == design.only_group()
    bulk = bulk.on_samples(design.samples)
    shares = _rna_shares(composition, design.samples)
    values = bulk.cpm().loc[testable_genes(bulk, tested)]
    main = shares.to_numpy()
    # A type that one group lacks has no difference to test.
    testable = (shares > 1e-8).groupby(tested).sum().min().to_numpy() > 2
    matrix = np.c_[main[:, testable] * tested.to_numpy()[:, None], main, design.matrix()[:, 2:]]
    df = len(matrix) - matrix.shape[1]
    if df < main.shape[1] or not testable.any() or joint_rank(matrix) < matrix.shape[1]:
        raise NotApplicableError(
            f"{len(matrix)} samples of this composition cannot separate {main.shape[1]} types by group."
        )
    donors = None if design.donors is None else design.donor_codes(matrix)
    if donors is not None:
        df = min(df, between_df(matrix, donors))
    blocks = (values.to_numpy()[block] for block in _blocks(len(values)))
    fits = np.concatenate([_fit(matrix, block, _weights(main, block), donors) for block in blocks], axis=1)
    difference, error = fits[:, :, : testable.sum()].reshape(2, -1)
    t = difference / error
    p = 2 * stdtr(df, -np.abs(t))
    index = pd.MultiIndex.from_product([values.index, shares.columns[testable]], names=["gene", "cell_type"])
    return pd.DataFrame({"difference": difference, "t": t, "p": p, "fdr": benjamini_hochberg(p)}, index)


def _blocks(genes: int) -> list[slice]:
    return [slice(first, first + _GENES_AT_ONCE) for first in range(0, genes, _GENES_AT_ONCE)]


def _chosen(kind: str, names: Sequence[str] | str | None, known: pd.Index) -> pd.Index:
    if names is None:
        return known
    chosen = pd.Index(as_list(names), name=known.name)
    if len(absent := chosen.difference(known, sort=False)):
        raise unknown(kind, str(absent[0]), known)
    if chosen.empty:
        raise InputError(f"No {kind} was chosen.")
    return chosen


def _rna_shares(composition: Estimate | pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    if isinstance(composition, Estimate) and composition.fraction_of == "measured":
        raise InputError("Expression within cell types needs shares of RNA. Give the estimate from before calibration.")
    shares = composition_table(composition.as_rna() if isinstance(composition, Estimate) else composition, samples)
    if shares.min(axis=None) < 0 or not np.allclose(shares.sum(axis=1), 1, atol=0.01):
        raise InputError(
            "Expression within cell types needs every type's share of RNA, so each sample must sum to one."
        )
    return shares.loc[:, shares.max() > 1e-8]


def _reference_profiles(
    composition: Estimate | pd.DataFrame, reference: Reference | None, shares: pd.DataFrame
) -> pd.DataFrame | None:
    own = composition.profiles if isinstance(composition, Estimate) else None
    profiles = own if reference is None else reference.profiles
    if profiles is None:
        if joint_rank(shares.to_numpy()) < shares.shape[1]:
            raise NotApplicableError(
                f"Composition varies too little among {len(shares)} samples to separate the types without a reference."
            )
        return None
    if len(absent := shares.columns.difference(profiles.columns)):
        raise InputError(f"The reference has no cell type {listing(absent)}. It has {listing(profiles.columns, 12)}.")
    return profiles[shares.columns]


def _profiles(bulk: Bulk, cpm: pd.DataFrame, shares: pd.DataFrame, reference: pd.DataFrame | None) -> np.ndarray:
    """Give the posterior mode of genes × cell types, for the genes of ``cpm``."""
    design = shares.to_numpy()
    values = cpm.to_numpy()
    shape = np.full((len(cpm), design.shape[1]), np.nan)
    if reference is not None:
        matched = reference.reindex(find_targets(bulk.genes, reference.index, bulk.other_ids)).set_axis(bulk.genes)
        shape = (matched * (1e6 / matched.sum()) + _PSEUDOCOUNT).loc[cpm.index].to_numpy()
    spread = np.where(np.isnan(shape), _FLAT_SPREAD, _PRIOR_SPREAD)
    shape = np.nan_to_num(shape, nan=1)
    prior = shape * (values.mean(axis=1) / (shape @ design.mean(axis=0)))[:, None]
    weights = _weights(design, values)
    df = len(design) - joint_rank(design)
    noise = np.full(len(values), _USUAL_NOISE**2)
    if df > 2:
        noise = (weights * (values - nnls(design, values, weights) @ design.T) ** 2).sum(axis=1) / df
    # The unknowns are the ratios to the prior, which puts every gene and type on one scale.
    penalty = noise[:, None] / spread**2 + 1e-12
    grams = weighted_grams(design, weights) * prior[:, :, None] * prior[:, None, :]
    grams += penalty[:, :, None] * np.eye(design.shape[1])
    return prior * nnls_grams(grams, (weights * values) @ design * prior + penalty)


def _weights(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    fitted = nnls(shares, values) @ shares.T
    # The added mean keeps samples whose fitted value is near zero from taking all the weight.
    return (fitted + 0.25 * values.mean(axis=1, keepdims=True) + 1e-6) ** -2


def _fit(design: np.ndarray, values: np.ndarray, weights: np.ndarray, donors: np.ndarray | None) -> np.ndarray:
    """Give the coefficients and their standard errors, each genes × terms."""
    weights = weights / weights.mean(axis=1, keepdims=True)
    roots = np.sqrt(weights)
    rows = np.dstack([roots[:, :, None] * design, roots * values])
    if donors is None:
        by_donor = [np.arange(len(design))[:, None]]
    else:
        theta = MixedModel(values, weights, design, donors).fit(restricted=True).theta
        members = pd.Series(np.arange(len(donors))).groupby(donors).agg(list)
        by_donor = [np.array(list(alike)) for _, alike in members.groupby(members.map(len))]
        for positions in by_donor:
            # Taking this part of each donor's mean from its rows makes them independent.
            sizes = weights[:, positions].sum(axis=2)
            part = (1 - (1 + theta[:, None] ** 2 * sizes) ** -0.5) / sizes
            own = roots[:, positions, None]
            rows[:, positions] -= own * part[:, :, None, None] * (own * rows[:, positions]).sum(axis=2, keepdims=True)
    terms = rows[:, :, :-1]
    inverse = np.linalg.inv(terms.mT @ terms)
    influence = terms @ inverse
    coefficients = np.einsum("gst,gs->gt", influence, rows[:, :, -1])
    residuals = rows[:, :, -1] - np.einsum("gst,gt->gs", terms, coefficients)
    sandwich = np.zeros(coefficients.shape)
    for positions in by_donor:
        leverage = influence[:, positions] @ terms[:, positions].mT
        left_out = np.linalg.solve((1 + 1e-6) * np.eye(positions.shape[1]) - leverage, residuals[:, positions, None])
        sandwich += ((influence[:, positions] * left_out).sum(axis=2) ** 2).sum(axis=1)
    variance = (residuals**2).sum(axis=1, keepdims=True) / (len(design) - design.shape[1])
    usual = np.einsum("gtt->gt", inverse) * np.maximum(variance, 1e-16)
    return np.stack([coefficients, np.sqrt(np.maximum(sandwich, usual))])
