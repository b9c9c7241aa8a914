"""Goodness of fit: how well a signature and proportions rebuild the bulk (Sutton et al. 2022)."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing, unknown
from deconbook.core.parallel import parallel_map
from deconbook.stats.normalisation import to_quantiles
from deconbook.stats.ranks import row_correlations, twice_ranks, unit_rows

MEASURES = ("r", "rho", "mae", "rmse", "nmae")
_VALUES_PER_BLOCK = 120_000


def goodness_of_fit(bulk: pd.DataFrame, signature: pd.DataFrame, proportions: pd.DataFrame) -> pd.DataFrame:
    r"""Compare each sample with its reconstruction $\hat y = Sp$.

    The bulk and the signature are first quantile-normalised together on their shared genes,
    so a sample's fit depends on the rest of the cohort.

    Parameters
    ----------
    bulk, signature
        Genes × samples and genes × cell types, on a linear scale and in like units.
    proportions
        Samples × cell types, as shares of RNA.

    Returns
    -------
    One row per sample. ``r`` is Pearson's correlation of $\log_2(y + 0.5)$ with $\log_2(\hat y + 0.5)$.
    On the linear scale, ``rho`` is Spearman's correlation, ``mae`` and ``rmse`` are the mean absolute and
    root mean square errors, and ``nmae`` is ``mae`` over the sample's mean.
    """
    return goodness_of_fits(bulk, signature, {"": proportions})[""]


def goodness_of_fits(
    bulk: pd.DataFrame,
    signature: pd.DataFrame,
    estimates: Mapping[str, pd.DataFrame],
    *,
    measures: Sequence[str] = MEASURES,
    per_million: bool = False,
) -> dict[str, pd.DataFrame]:
    """Give `goodness_of_fit` for several named tables of proportions, normalising once, a few samples at a time.

    Parameters
    ----------
    measures
        Those to compute; ``r`` alone is much the fastest.
    per_million
        First scale each sample and each cell type to one million over the shared genes, so that counts may be passed.
    """
    if strangers := set(measures) - set(MEASURES):
        raise unknown("measure", min(strangers), MEASURES)
    signature = signature[signature.index.isin(bulk.index)]
    if len(signature) < 2:
        raise InputError("Goodness of fit needs at least two genes that the bulk and the signature share.")
    weights = {name: _aligned(table, bulk.columns, signature.columns) for name, table in estimates.items()}
    values = bulk.to_numpy(float).T
    rows = bulk.index.get_indexer(signature.index)
    profiles = signature.to_numpy(float).T
    step = max(1, _VALUES_PER_BLOCK // len(rows))
    spans = [slice(start, start + step) for start in range(0, len(values), step)]
    total = sum(parallel_map(partial(_sorted_sum, per_million, rows), [values[span] for span in spans]))
    target = (total + _sorted_sum(per_million, np.arange(len(rows)), profiles)) / (len(values) + len(profiles))
    blocks = [(values[span], [table[span] for table in weights.values()]) for span in spans]
    measure = partial(_block_fits, measures, rows, target, to_quantiles(profiles, target))
    fits = np.concatenate(list(parallel_map(measure, blocks)))
    return {name: pd.DataFrame(fits[:, i], bulk.columns.rename("sample"), measures) for i, name in enumerate(weights)}


def _aligned(proportions: pd.DataFrame, samples: pd.Index, cell_types: pd.Index) -> np.ndarray:
    if len(strangers := proportions.columns.difference(cell_types)):
        raise InputError(f"The signature has no profile for {listing(strangers)}.")
    if len(missing := samples.difference(proportions.index)):
        raise InputError(f"There are no proportions for the sample {listing(missing)}.")
    return proportions.loc[samples].reindex(columns=cell_types, fill_value=0).to_numpy(float)


def _sorted_sum(per_million: bool, rows: np.ndarray, block: np.ndarray) -> np.ndarray:
    ordered = np.sort(np.ascontiguousarray(block[:, rows]))
    return 1e6 / np.maximum(ordered.sum(axis=1), 1e-200) @ ordered if per_million else ordered.sum(axis=0)


def _block_fits(
    measures: Sequence[str],
    rows: np.ndarray,
    target: np.ndarray,
    profiles: np.ndarray,
    block: tuple[np.ndarray, list[np.ndarray]],
) -> np.ndarray:
    """Give samples × estimates × measures."""
    observed = to_quantiles(block[0][:, rows], target)
    logs = unit_rows(np.log2(observed + 0.5))
    formulas: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "r": partial(_log_correlation, logs),
        "rho": lambda rebuilt: row_correlations(twice_ranks(observed), twice_ranks(rebuilt)),
        "mae": lambda rebuilt: np.abs(observed - rebuilt).mean(axis=1),
        "rmse": lambda rebuilt: np.sqrt(np.square(observed - rebuilt).mean(axis=1)),
        "nmae": lambda rebuilt: np.abs(observed - rebuilt).sum(axis=1) / observed.sum(axis=1),
    }
    fits = np.empty((len(observed), len(block[1]), len(measures)))
    for i, proportions in enumerate(block[1]):
        rebuilt = proportions @ profiles
        fits[:, i] = np.column_stack([formulas[name](rebuilt) for name in measures])
    return fits


def _log_correlation(unit_logs: np.ndarray, rebuilt: np.ndarray) -> np.ndarray:
    logs = rebuilt + 0.5
    np.log2(logs, out=logs)
    logs -= logs.mean(axis=1, keepdims=True)
    return np.vecdot(unit_logs, logs) / np.maximum(np.sqrt(np.vecdot(logs, logs)), 1e-150)


def fit_between_samples(bulk: pd.DataFrame, signature: pd.DataFrame, proportions: pd.DataFrame) -> pd.Series:
    r"""Correlate how each sample departs from the cohort's mean with how its reconstruction does.

    Both are in $\log_2(\mathrm{CPM} + 0.5)$ over the shared genes, and each gene's mean over the samples is removed.
    A gene that one protocol always counts high thus has no effect, whereas such genes dominate `goodness_of_fit`.
    Only a cohort whose composition varies can score well.
    """
    signature = signature[signature.index.isin(bulk.index)]
    profiles = (signature / signature.sum()).to_numpy().T
    observed = bulk.loc[signature.index].to_numpy(float).T
    rebuilt = _aligned(proportions, bulk.columns, signature.columns) @ profiles
    logs = (np.log2(side * (1e6 / side.sum(axis=1, keepdims=True)) + 0.5) for side in (observed, rebuilt))
    return pd.Series(row_correlations(*(side - side.mean(axis=0) for side in logs)), bulk.columns.rename("sample"))
