"""Expression within cell types, and its differences between groups, by regression on composition."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.stats.design import design_matrix, joint_rank
from deconbook.stats.differential import Contrast, aligned_composition, compared_bulk, has_repeats, testable_genes
from deconbook.stats.least_squares import nnls, weighted_grams
from deconbook.stats.testing import benjamini_hochberg

_GENES_AT_ONCE = 1000


def cell_type_expression(bulk: Bulk, composition: Estimate | pd.DataFrame) -> pd.DataFrame:
    r"""Estimate each cell type's mean expression in a cohort, as genes × cell types in CPM.

    With $p_{jk}$ the share of type $k$ in the RNA of sample $j$, each gene's CPM is fitted as
    $y_j = \sum_k p_{jk} \mu_k$ with $\mu_k \ge 0$. A second pass weights samples by their inverse squared fitted value.
    This is one profile per type, not one per sample: a single sample cannot determine several unknowns per gene.
    """
    shares = _rna_shares(composition, bulk.samples)
    design, values = shares.to_numpy(), bulk.cpm().to_numpy()
    if joint_rank(design) < design.shape[1]:
        raise NotApplicableError(f"Composition varies too little among {len(design)} samples to separate the types.")
    return pd.DataFrame(nnls(design, values, _weights(design, values)), bulk.genes, shares.columns)


def interaction_test(
    bulk: Bulk,
    samples: pd.DataFrame,
    contrast: Contrast,
    composition: Estimate | pd.DataFrame,
    *,
    covariates: Sequence[str] = (),
    donor: str | None = "donor",
) -> pd.DataFrame:
    r"""Test in which cell type each gene differs between two groups, by the interaction of group and composition.

    With $x_j = 1$ in the group of interest and $z_j$ the covariates, each gene's CPM is fitted as

    $$y_j = \sum_k p_{jk} (\mu_k + \delta_k x_j) + \gamma^T z_j$$

    by least squares, weighted as in `cell_type_expression`. All $\delta_k$ are fitted together, so a change in one type
    is not credited to another that varies with it. The standard error of $\delta_k$ is the larger of the usual one and
    the HC3 sandwich. The test has power only where composition varies widely within each group.

    The arguments are those of `differential_expression`. Samples must come from distinct donors.

    Returns
    -------
    One row per gene and cell type: ``difference`` ($\delta_k$, in CPM), ``t``, ``p``, and ``fdr`` over all rows.
    """
    from scipy.special import stdtr

    bulk, samples = compared_bulk(bulk, samples, contrast, covariates)
    if has_repeats(samples, donor):
        raise NotApplicableError("Some donors gave several samples, and the interaction test needs one from each.")
    tested, shares = samples[contrast[0]] == contrast[1], _rna_shares(composition, samples.index)
    values = bulk.cpm().loc[testable_genes(bulk, tested)]
    main, types = shares.to_numpy(), shares.shape[1]
    # A type that one group lacks has no difference to test.
    testable = (shares > 1e-8).groupby(tested).sum().min().to_numpy() > 2
    interactions = main[:, testable] * tested.to_numpy()[:, None]
    design = np.c_[interactions, main, design_matrix(tested, samples[list(covariates)])[:, 2:]]
    df = len(design) - design.shape[1]
    if df < types or not testable.any() or joint_rank(design) < design.shape[1]:
        raise NotApplicableError(f"{len(design)} samples of this composition cannot separate {types} types by group.")
    blocks = np.split(values.to_numpy(), range(_GENES_AT_ONCE, len(values), _GENES_AT_ONCE))
    fits = np.concatenate([_fit(design, block, _weights(main, block)) for block in blocks], axis=1)
    difference, error = fits[:, :, : testable.sum()].reshape(2, -1)
    p = 2 * stdtr(df, -np.abs(difference / error))
    index = pd.MultiIndex.from_product([values.index, shares.columns[testable]], names=["gene", "cell_type"])
    return pd.DataFrame(
        {"difference": difference, "t": difference / error, "p": p, "fdr": benjamini_hochberg(p)}, index
    )


def _rna_shares(composition: Estimate | pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    shares = aligned_composition(composition.as_rna() if isinstance(composition, Estimate) else composition, samples)
    if shares.min(axis=None) < 0 or not np.allclose(shares.sum(axis=1), 1, atol=0.01):
        raise InputError(
            "Expression within cell types needs every type's share of RNA, so each sample must sum to one."
        )
    return shares.loc[:, shares.max() > 1e-8]


def _weights(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    fitted = nnls(shares, values) @ shares.T
    # The added mean keeps samples whose fitted value is near zero from taking all the weight.
    return (fitted + 0.25 * values.mean(axis=1, keepdims=True) + 1e-6) ** -2


def _fit(design: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the coefficients and their standard errors, each genes × terms."""
    inverse = np.linalg.inv(weighted_grams(design, weights))
    influence = inverse @ design.T * weights[:, None, :]
    coefficients = np.einsum("gts,gs->gt", influence, values)
    residuals = values - coefficients @ design.T
    leverage = np.einsum("gts,st->gs", influence, design)
    sandwich = np.einsum("gts,gs->gt", influence**2, (residuals / np.maximum(1 - leverage, 1e-6)) ** 2)
    variance = (weights * residuals**2).sum(axis=1, keepdims=True) / (len(design) - design.shape[1])
    usual = np.einsum("gtt->gt", inverse) * np.maximum(variance, 1e-16)
    return np.stack([coefficients, np.sqrt(np.maximum(sandwich, usual))])
