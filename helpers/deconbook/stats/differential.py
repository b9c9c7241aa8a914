"""Differential expression with composition as a covariate."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import NotApplicableError, unknown
from deconbook.core.estimate import Estimate
from deconbook.io.bulk import BulkLike, read_bulk
from deconbook.io.samples import Table
from deconbook.stats.design import Contrast, Design, read_design
from deconbook.stats.groups import composition_table
from deconbook.stats.normalisation import tmm_factors
from deconbook.stats.testing import benjamini_hochberg

FORMS = ("linear", "quadratic", "spline")
MODELS = ("linear", "pydeseq2")
_REPORTED = ["log_fold_change", "p", "fdr"]


def differential_expression(
    bulk: BulkLike,
    samples: Table,
    contrast: Contrast,
    *,
    composition: Estimate | pd.DataFrame | None = None,
    covariates: Sequence[str] | str = (),
    form: str = "linear",
    model: str = "linear",
    donor: str | None = "donor",
) -> pd.DataFrame:
    r"""Compare two groups gene by gene, at equal composition if that is given (Sutton et al. 2022).

    With $x_j = 1$ in the group of interest, $z_j$ the covariates and $p_j$ the composition of sample $j$,

    $$\log_2 \mu_{gj} = \alpha_g + \beta_g x_j + \gamma_g^T z_j + \sum_k f_{gk}(p_{jk}),$$

    and the test is of $\beta_g = 0$. A gene must be above 1 CPM in as many samples as the smaller group has.

    Parameters
    ----------
    samples, contrast, covariates
        As for `compare_groups`.
    composition
        An estimate, or samples × the cell types to adjust for.
    form
        Of each $f$: ``linear``, ``quadratic`` or ``spline``. The last is cubic, with knots at the quartiles.
    model
        ``linear`` is least squares on log2(CPM + 0.5), scaled by TMM.
        ``pydeseq2`` is a negative binomial model with a Wald test.
    donor
        As for `compare_groups`. If a donor repeats, the linear model gains a random intercept per donor,
        which on counts is dream, and PyDESeq2 is refused.

    Returns
    -------
    One row per gene: ``log_fold_change`` (base 2), ``t`` (or the Wald statistic), ``p`` and ``fdr``.
    """
    bulk = read_bulk(bulk)
    design = read_design(samples, contrast, bulk.samples, covariates=covariates, donor=donor)
    group = design.only_group()
    bulk = bulk.on_samples(design.samples)
    genes = testable_genes(bulk, design.labels)
    if composition is not None:
        design = _with_composition(design, composition, form)
    return _tables(bulk, genes, design, model)[group][["log_fold_change", "t", "p", "fdr"]]


def compare_genes(
    bulk: BulkLike,
    samples: Table,
    contrast: Contrast,
    composition: Estimate | pd.DataFrame,
    *,
    covariates: Sequence[str] | str = (),
    donor: str | None = "donor",
    batch: str | None = None,
    form: str = "linear",
    model: str = "linear",
) -> pd.DataFrame:
    """Test each gene between two or more groups, with and without composition.

    The model and arguments are those of `differential_expression`, fitted to all groups at once. Give the bulk as it
    was read, and any batch as ``batch``: a test on batch-corrected values would overstate its evidence.

    Returns
    -------
    One row per ``gene`` and ``group``, the most significant first within a group. ``log_fold_change``, ``p`` and
    ``fdr`` are adjusted for composition, and come again without that as ``…_unadjusted``. The FDR is within a group.
    """
    bulk = read_bulk(bulk)
    design = read_design(samples, contrast, bulk.samples, covariates=covariates, donor=donor, batch=batch)
    bulk = bulk.on_samples(design.samples)
    genes = testable_genes(bulk, design.labels)
    adjusted = _tables(bulk, genes, _with_composition(design, composition, form), model)
    plain = _tables(bulk, genes, design, model)
    tables = {
        group: table[_REPORTED].join(plain[group][_REPORTED].add_suffix("_unadjusted")).sort_values("p", kind="stable")
        for group, table in adjusted.items()
    }
    table = pd.concat(tables, names=["group", "gene"]).swaplevel().reset_index()
    table.attrs = {"notes": design.notes}
    return table


def explained_by_composition(genes: pd.DataFrame, fdr: float = 0.05) -> pd.Series:
    """Mark the rows of `compare_genes` that differ without adjustment, and lose that and half their change with it.

    A gene that loses only its significance is not marked, since adjusting also costs power.
    """
    kept = genes["log_fold_change"] / genes["log_fold_change_unadjusted"]
    return ((genes["fdr_unadjusted"] < fdr) & (genes["fdr"] >= fdr) & (kept < 0.5)).rename("explained")


def _with_composition(design: Design, composition: Estimate | pd.DataFrame, form: str) -> Design:
    # Expression mixes by share of RNA, whatever the estimate is shown as.
    rna = composition.as_rna() if isinstance(composition, Estimate) else composition
    shares = composition_table(rna, design.samples)
    adjusted = replace(design, covariates=design.covariates.join(composition_terms(shares, form)))
    try:
        adjusted.donor_codes(adjusted.matrix())
    except NotApplicableError as error:
        raise NotApplicableError(
            f"{len(shares)} samples are too few to adjust for {shares.shape[1]} cell types, or else the groups cannot "
            "be told from their composition. Pool the types into fewer, as --merge does."
        ) from error
    return adjusted


def _tables(bulk: Bulk, genes: pd.Index, design: Design, model: str) -> dict[str, pd.DataFrame]:
    """Give a table of genes for each group."""
    if model not in MODELS:
        raise unknown("model", model, MODELS)
    if model == "pydeseq2":
        return _pydeseq2(bulk, genes, design)
    if design.donors is None:
        values = log_expression(bulk, genes)
        matrix = design.matrix()
        return {group: linear_model(values, matrix, column) for column, group in enumerate(design.groups, 1)}
    from deconbook.stats.dream import dream_tables, mixed_tables

    if bulk.units == "counts":
        return dream_tables(bulk.values.loc[genes], design)
    values = log_expression(bulk, genes)
    return mixed_tables(values, np.ones(values.shape), design)


def testable_genes(bulk: Bulk, groups: pd.Series) -> pd.Index:
    """Give the genes above 1 CPM in at least as many samples as the smallest group has."""
    enough = (bulk.cpm().to_numpy() > 1).sum(axis=1) >= groups.value_counts().min()
    if not enough.any():
        raise NotApplicableError(f"No gene of {bulk.name} is expressed in enough samples to test.")
    return bulk.genes[enough]


def composition_terms(composition: pd.DataFrame, form: str = "linear") -> pd.DataFrame:
    """Turn samples × cell types into columns for a design matrix.

    ``quadratic`` adds each share's square, and ``spline`` is a cubic B-spline with knots at its quartiles.
    Types that never vary are left out, and so is the largest where the shares sum to one: the rest imply it.
    """
    if form not in FORMS:
        raise unknown("form", form, FORMS)
    if np.allclose(composition.sum(axis=1), 1, atol=0.01):
        composition = composition.drop(columns=composition.mean().idxmax())
    terms = {
        f"{name} term {i + 1}": column
        for name, share in composition.items()
        if np.ptp(share) > 1e-8
        for i, column in enumerate(_basis(share.to_numpy(float), form).T)
    }
    return pd.DataFrame(terms, composition.index)


def _basis(share: np.ndarray, form: str) -> np.ndarray:
    if form != "spline":
        return share[:, None] ** ([1] if form == "linear" else [1, 2])
    from scipy.interpolate import BSpline

    knots = np.pad(np.unique(np.quantile(share, [0, 0.25, 0.5, 0.75, 1])), 3, "edge")
    return BSpline.design_matrix(share, knots, 3).toarray()[:, 1:]


def log_expression(bulk: Bulk, genes: pd.Index) -> pd.DataFrame:
    """Give log2(CPM + 0.5) on TMM's library sizes, so that a few large changes do not shift all other genes."""
    return np.log2(bulk.cpm(genes) / tmm_factors(bulk.values.loc[genes].to_numpy()) + 0.5)


def linear_model(values: pd.DataFrame, design: np.ndarray, column: int = 1) -> pd.DataFrame:
    """Fit each row of genes × samples by least squares, and t-test one column of the design."""
    from scipy.special import stdtr

    inverse = np.linalg.pinv(design)
    df = len(design) - design.shape[1]
    coefficients = values.to_numpy() @ inverse.T
    variance = ((values.to_numpy() - coefficients @ design.T) ** 2).sum(axis=1) / df
    t = coefficients[:, column] / np.sqrt(np.maximum(variance, 1e-16) * (inverse[column] @ inverse[column]))
    p = 2 * stdtr(df, -np.abs(t))
    columns = {"log_fold_change": coefficients[:, column], "t": t, "p": p, "fdr": benjamini_hochberg(p)}
    return pd.DataFrame(columns, values.index)


def _pydeseq2(bulk: Bulk, genes: pd.Index, design: Design) -> dict[str, pd.DataFrame]:
    if bulk.units != "counts":
        raise NotApplicableError(f"PyDESeq2 needs counts, and {bulk.name} is in {bulk.units} units.")
    if design.donors is not None:
        raise NotApplicableError("Some donors gave several samples, which PyDESeq2 cannot model. Use the linear model.")
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    counts = bulk.values.loc[genes].T.round()
    columns = pd.DataFrame(design.matrix(), counts.index).add_prefix("term")
    names = {"log2FoldChange": "log_fold_change", "stat": "t", "pvalue": "p", "padj": "fdr"}
    tables = {}
    with warnings.catch_warnings():
        # It announces which dispersion trend it fell back on, and its optimisers' trial steps overflow.
        warnings.simplefilter("ignore")
        data = DeseqDataSet(counts=counts, metadata=columns, design=columns, quiet=True, n_cpus=1)
        data.deseq2()
        for column, group in enumerate(design.groups, 1):
            tests = DeseqStats(data, np.eye(columns.shape[1])[column], quiet=True, n_cpus=1)
            tests.summary()
            tables[group] = tests.results_df[list(names)].rename(columns=names).set_axis(genes)
    return tables
