"""Goodness of fit: how well a signature and proportions rebuild the bulk (Sutton et al. 2022)."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.stats.ranks import row_correlations, twice_ranks

MEASURES = ("r", "rho", "mae", "rmse", "nmae")
_VALUES_PER_BLOCK = 500_000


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
    bulk: pd.DataFrame, signature: pd.DataFrame, estimates: Mapping[str, pd.DataFrame]
) -> dict[str, pd.DataFrame]:
    """Give `goodness_of_fit` for several named tables of proportions, normalising once, a few samples at a time."""
    signature = signature[signature.index.isin(bulk.index)]
    if len(signature) < 2:
        raise InputError("Goodness of fit needs at least two genes that the bulk and the signature share.")
    weights = {name: _aligned(table, bulk.columns, signature.columns) for name, table in estimates.items()}
    rows = bulk.index.get_indexer(signature.index)
    profiles = signature.to_numpy(float).T
    total = np.sort(profiles).sum(axis=0) + sum(np.sort(block).sum(axis=0) for _, block in _blocks(bulk, rows))
    # One entry for each whole and half rank.
    target = np.interp(np.arange(2 * len(rows) - 1) / 2, np.arange(len(rows)), total / (len(profiles) + bulk.shape[1]))
    profiles = target[twice_ranks(profiles)]
    results = {name: np.empty((bulk.shape[1], len(MEASURES))) for name in weights}
    for samples, block in _blocks(bulk, rows):
        observed = target[twice_ranks(block)]
        logs, ranks = np.log2(observed + 0.5), twice_ranks(observed)
        for name, proportions in weights.items():
            rebuilt = proportions[samples] @ profiles
            errors = np.abs(observed - rebuilt)
            mae = errors.mean(axis=1)
            results[name][samples] = np.column_stack(
                [
                    row_correlations(logs, np.log2(rebuilt + 0.5)),
                    row_correlations(ranks, twice_ranks(rebuilt)),
                    mae,
                    np.sqrt(np.vecdot(errors, errors) / len(rows)),
                    mae / observed.mean(axis=1),
                ]
            )
    return {name: pd.DataFrame(table, bulk.columns.rename("sample"), MEASURES) for name, table in results.items()}


def _aligned(proportions: pd.DataFrame, samples: pd.Index, cell_types: pd.Index) -> np.ndarray:
    if len(strangers := proportions.columns.difference(cell_types)):
        raise InputError(f"The signature has no profile for {listing(strangers)}.")
    if len(missing := samples.difference(proportions.index)):
        raise InputError(f"There are no proportions for the sample {listing(missing)}.")
    return proportions.loc[samples].reindex(columns=cell_types, fill_value=0).to_numpy(float)


def _blocks(bulk: pd.DataFrame, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(1, _VALUES_PER_BLOCK // len(rows))
    for start in range(0, bulk.shape[1], step):
        samples = slice(start, start + step)
        yield samples, bulk.iloc[:, samples].to_numpy(float).T.take(rows, axis=1)
