"""Removing a batch's or a library type's effect on the genes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import NotApplicableError, listing
from deconbook.io.bulk import BulkLike, read_bulk
from deconbook.io.samples import Table, is_subject_name, read_samples
from deconbook.stats.design import covariate_matrix, dummies, joint_rank, within_donors
from deconbook.stats.sample_columns import column_names, complete_labels, covariate_table, find_donors, labels_of

# The weight of a difference between donors, against one within a donor. It counts only where there is no other.
_BETWEEN_DONORS = 1e-3
# Added before the logarithm, as a part of the gene's mean, so that a zero is no outlier.
_OFFSET = 0.02


def remove_batch_effect(
    bulk: BulkLike,
    samples: Table,
    batch: str,
    *,
    donor: str | None = "donor",
    group: str | None = None,
    covariates: Sequence[str] | str = (),
) -> Bulk:
    r"""Divide each gene by a factor for each batch, before deconvolving.

    With $b(j)$ the batch of sample $j$, $x_j$ its group and covariates, and $d(j)$ its donor, each gene is fitted as

    $$\log \mathrm{CPM}_j = \beta_{b(j)} + \gamma^T x_j + u_{d(j)} + \varepsilon_j,$$

    and divided by $e^{\beta_{b(j)}}$, where $\beta$ averages zero over the samples. Batches that share donors are
    compared within those donors. Others are assumed to be alike in composition, within groups.

    Parameters
    ----------
    samples, donor
        As for `compare_groups`.
    batch
        The column that names each sample's batch or library type.
    group, covariates
        The columns whose differences must be kept, although they are unevenly spread over the batches.

    Returns
    -------
    The bulk in the same units and with the same totals. Its last note says what the factors were learnt from.
    """
    bulk = read_bulk(bulk)
    table = read_samples(samples, bulk.samples)
    batches = complete_labels(table, batch)
    if batches.nunique() == 1:
        return replace(bulk, notes=(*bulk.notes, f"All samples have one '{batch}', so there is nothing to remove."))
    in_batch = dummies(batches)
    covariates = column_names(table, covariates)
    if group is not None:
        # A sample that is in no group may have gaps. It is then corrected, but nothing is learnt from it.
        needed = [name for name in table if name in (*covariates, donor) or is_subject_name(name)]
        teaches = labels_of(table, group).notna() | table[needed].notna().all(axis=1)
        table = table[teaches | ~batches.isin(batches[teaches])]
        batches = batches[table.index]
    donors = find_donors(table, donor)
    fixed = [name for name in covariates if donors is None or name != donors.name]
    kept = covariate_table(table, fixed, table.index)
    if group is not None:
        kept.insert(0, group, labels_of(table, group).fillna(""), allow_duplicates=True)
        _check_overlap(batches, kept.iloc[:, 0])
    donors = table.index.to_series() if donors is None else donors
    linked = batches.groupby(donors).transform("nunique") > 1
    sizes = batches.value_counts().sort_index()
    unlinked = sizes.index.difference(batches[linked])
    if len(alone := unlinked[sizes[unlinked] == 1]):
        raise NotApplicableError(
            f"The {batch} {listing(alone)} has one sample, whose own composition would be removed with the batch's "
            "effect. Merge it with another batch."
        )
    matrix = np.c_[dummies(batches), covariate_matrix(pd.concat([batches, kept], axis=1))[:, len(sizes) :]]
    to_effects = _weighted(np.linalg.pinv(_weighted(matrix, donors)).T, donors)[:, : len(sizes)]
    cpm = bulk.on_samples(table.index).cpm().to_numpy()
    effects = np.log(cpm + _OFFSET * cpm.mean(axis=1, keepdims=True) + 1e-9) @ to_effects
    effects -= (effects @ in_batch.mean(axis=0))[:, None]
    values = bulk.values * (np.exp(-effects) @ in_batch.T)
    note = f"Removed the effect of '{batch}' on each gene."
    if linked.any():
        others = f" and in {listing(kept.columns)}" if len(kept.columns) else ""
        note += f" It was learnt within the {donors[linked].nunique()} subjects that are in several batches,"
        note += f" whose samples were taken to differ only in the batch{others}."
    if len(unlinked):
        within = f", within the groups of '{group}'" if group else ""
        note += f" No subject links {listing(unlinked)} to another batch, so this assumes"
        note += f" that the batches are alike in composition{within}."
    return replace(bulk, values=values * (bulk.totals / values.sum()), notes=(*bulk.notes, note))


def _weighted(matrix: np.ndarray, donors: pd.Series) -> np.ndarray:
    return within_donors(matrix, donors) + _BETWEEN_DONORS * matrix


def _check_overlap(batches: pd.Series, groups: pd.Series) -> None:
    """Refuse batches that leave some groups with no comparison inside a batch."""
    known = groups != ""
    in_batch, in_group = (dummies(labels[known]) for labels in (batches, groups))
    if joint_rank(in_batch, in_group) < in_batch.shape[1] + in_group.shape[1] - 1:
        raise NotApplicableError(
            f"The batch '{batches.name}' coincides with the group '{groups.name}', so removing its effect would remove "
            "the groups' difference. The groups must share batches."
        )
