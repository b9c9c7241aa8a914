"""Differential expression with composition as a covariate."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError, listing, unknown
from deconbook.core.estimate import Estimate
from deconbook.stats.design import compared_samples, design_matrix
from deconbook.stats.normalisation import tmm_factors
from deconbook.stats.testing import benjamini_hochberg

FORMS = ("linear", "quadratic", "spline")
MODELS = ("linear", "pydeseq2")
Contrast = tuple[str, str, str]


def differential_expression(
    bulk: Bulk,
    samples: pd.DataFrame,
    contrast: Contrast,
    *,
    composition: Estimate | pd.DataFrame | None = None,
    covariates: Sequence[str] = (),
    form: str = "linear",
    model: str = "linear",
    donor: str | None = "donor",
) -> pd.DataFrame:
    r"""Compare two groups gene by gene, at equal composition if that is given (Sutton et al. 2022).

    With $x_j = 1$ in the group of interest, $z_j$ the covariates and $p_j$ the composition of sample $j$,

    $$\log_2 \mu_{gj} = \alpha_g + \beta_g x_j + \gamma_g^T z_j + \sum_k f_{gk}(p_{jk}),$$

    and the test is of $\beta_g = 0$. Only the genes of `testable_genes` are tested.

    Parameters
    ----------
    samples
        One row per sample. Samples in neither group are left out.
    contrast
        A column of ``samples``, the group of interest, and the baseline group.
    composition
        An estimate, or samples × the cell types to adjust for.
    covariates
        Further columns of ``samples``: numbers, or else categories.
    form
        Of each $f$: ``linear``, ``quadratic`` or ``spline``. See `composition_terms`.
    model
        ``linear`` is least squares on `log_expression`. ``pydeseq2`` is a negative binomial model with a Wald test.
    donor
        If ``samples`` has this column and a donor repeats, the linear model becomes `dream`, with an intercept per
        donor, and PyDESeq2 is refused. None takes all samples as independent.

    Returns
    -------
    One row per gene: ``log_fold_change`` (base 2), ``t`` (or the Wald statistic), ``p`` and ``fdr``.
    """
    if model not in MODELS:
        raise unknown("model", model, MODELS)
    bulk, samples = compared_bulk(bulk, samples, contrast, covariates)
    tested = samples[contrast[0]] == contrast[1]
    genes, terms = testable_genes(bulk, tested), samples[list(covariates)]
    counts = bulk.values.loc[genes]
    if composition is not None:
        terms = terms.join(composition_terms(aligned_composition(composition, samples.index), form))
    repeated = donor not in covariates and has_repeats(samples, donor)
    if bulk.units != "counts" and (repeated or model == "pydeseq2"):
        subject = "A model for repeated donors" if repeated else "PyDESeq2"
        raise NotApplicableError(f"{subject} needs counts, and {bulk.name} is in {bulk.units} units.")
    if not repeated:
        design = design_matrix(tested, terms)
        return linear_model(log_expression(bulk, genes), design) if model == "linear" else _pydeseq2(counts, design)
    if model == "pydeseq2":
        raise NotApplicableError("Some donors gave several samples, which PyDESeq2 cannot model. Use the linear model.")
    from deconbook.stats.dream import dream

    table = terms.join(samples[[contrast[0], donor]])
    result = dream(counts, table, contrast, covariates=list(terms), donor=str(donor))
    return result.table[["log_fold_change", "t", "p", "fdr"]]


def compared_bulk(
    bulk: Bulk, samples: pd.DataFrame, contrast: Contrast, covariates: Sequence[str]
) -> tuple[Bulk, pd.DataFrame]:
    """Cut the bulk and the sample table to the samples of the two groups."""
    if contrast[1] == contrast[2]:
        raise InputError(f"The contrast compares '{contrast[1]}' with itself.")
    samples = compared_samples(samples, contrast, list(covariates))
    if samples.index.has_duplicates:
        raise InputError(f"The sample table has several rows for {listing(samples.index[samples.index.duplicated()])}.")
    if len(absent := samples.index.difference(bulk.samples)):
        raise InputError(f"The sample table names {listing(absent)}, but {bulk.name} has {listing(bulk.samples)}.")
    return bulk.on_samples(samples.index), samples


def has_repeats(samples: pd.DataFrame, donor: str | None) -> bool:
    """Say whether a donor gave several samples. The column ``donor`` may be absent; one of another name may not."""
    if donor is None or (donor == "donor" and donor not in samples):
        return False
    if donor not in samples:
        raise unknown("sample column", donor, samples.columns.astype(str))
    return bool(samples[donor].dropna().duplicated().any())


def aligned_composition(composition: Estimate | pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Give the composition of these samples, in their order."""
    table = pd.DataFrame(composition.values if isinstance(composition, Estimate) else composition).reindex(samples)
    if len(text := table.columns.difference(table.select_dtypes("number").columns)):
        raise InputError(f"The composition needs one column of numbers per cell type, but {listing(text)} holds text.")
    if len(absent := samples[~np.isfinite(table).all(axis=1)]):
        raise InputError(f"The composition has no values for the sample {listing(absent)}.")
    return table


def testable_genes(bulk: Bulk, tested: pd.Series) -> pd.Index:
    """Give the genes above 1 CPM in at least as many samples as the smaller group has."""
    enough = (bulk.cpm().to_numpy() > 1).sum(axis=1) >= min(tested.sum(), (~tested).sum())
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


def linear_model(values: pd.DataFrame, design: np.ndarray) -> pd.DataFrame:
    """Fit each row of genes × samples by least squares, and t-test the design's second column."""
    from scipy.special import stdtr

    inverse, df = np.linalg.pinv(design), len(design) - design.shape[1]
    coefficients = values.to_numpy() @ inverse.T
    variance = ((values.to_numpy() - coefficients @ design.T) ** 2).sum(axis=1) / df
    t = coefficients[:, 1] / np.sqrt(np.maximum(variance, 1e-16) * (inverse[1] @ inverse[1]))
    p = 2 * stdtr(df, -np.abs(t))
    columns = {"log_fold_change": coefficients[:, 1], "t": t, "p": p, "fdr": benjamini_hochberg(p)}
    return pd.DataFrame(columns, values.index)


def _pydeseq2(counts: pd.DataFrame, design: np.ndarray) -> pd.DataFrame:
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    columns = pd.DataFrame(design, counts.columns).add_prefix("term")
    with warnings.catch_warnings():
        # It announces which dispersion trend it fell back on, and its optimisers' trial steps overflow.
        warnings.simplefilter("ignore")
        data = DeseqDataSet(counts=counts.T.round(), metadata=columns, design=columns, quiet=True, n_cpus=1)
        data.deseq2()
        tests = DeseqStats(data, np.eye(design.shape[1])[1], quiet=True, n_cpus=1)
        tests.summary()
    names = {"log2FoldChange": "log_fold_change", "stat": "t", "pvalue": "p", "padj": "fdr"}
    return tests.results_df[list(names)].rename(columns=names).set_axis(counts.index)
