"""The columns of a sample table in their roles: labels, covariates and donors."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from deconbook.core.errors import ChoiceError, InputError, listing, unknown
from deconbook.io.columns import named_like
from deconbook.io.samples import is_subject_name
from deconbook.io.text import as_text, check_spelling, column_key

NO_DONORS = "none"

_BATCH_NAME = re.compile(r"(seq|sequencing|library)?(batch|plate|lane|flowcell|site|run|round)(id|no|number)?")
_MOST_CATEGORIES = 12


def as_list(columns: Sequence[str] | str | None) -> list[str]:
    """Give column names once each. A single name need not be in a list."""
    return [columns] if isinstance(columns, str) else list(dict.fromkeys(() if columns is None else columns))


def _column(table: pd.DataFrame, name: object) -> pd.Series:
    """Give a column, whose heading may be spelt ``Brain pH`` for ``brain_ph``."""
    found = [name] if name in table else named_like(table.columns, [column_key(name)])
    if len(found) != 1:
        raise unknown("sample column", str(name), table.columns.astype(str))
    return table[found[0]]


def column_names(table: pd.DataFrame, names: Sequence[str] | str) -> list[str]:
    """Give these columns' names once each, as the table spells them."""
    return as_list([_column(table, name).name for name in as_list(names)])


def _complete(values: pd.Series) -> pd.Series:
    missing = values.isna() | values.isin([np.inf, -np.inf])
    if missing.any():
        raise InputError(f"The column '{values.name}' has no value for the sample {listing(values.index[missing])}.")
    return values


def labels_of(table: pd.DataFrame, name: object) -> pd.Series:
    """Give a column as text, and refuse labels that are one label spelt in two ways."""
    values = _column(table, name)
    labels = pd.Series([label or None for label in as_text(values)], table.index, object, values.name)
    check_spelling(labels.dropna().unique(), f"The column '{values.name}'")
    return labels


def complete_labels(table: pd.DataFrame, name: object) -> pd.Series:
    """Give `labels_of` a column that must have no gaps."""
    return _complete(labels_of(table, name))


def covariate_table(table: pd.DataFrame, names: Sequence[str], samples: pd.Index) -> pd.DataFrame:
    """Give these columns as numbers or as categories. Numbers that name donors or batches are categories."""
    return pd.DataFrame({name: _complete(_covariate(table, name)[samples]) for name in names}, samples)


def _covariate(table: pd.DataFrame, name: str) -> pd.Series:
    values = table[name]
    named_as_labels = is_subject_name(name) or _BATCH_NAME.fullmatch(column_key(name))
    if named_as_labels or isinstance(values.dtype, pd.CategoricalDtype):
        return labels_of(table, name)
    if values.dtype.kind in "iufb":
        return values.astype(float)
    levels = pd.Series(values.dropna().unique(), dtype=object)
    numeric = levels.str.fullmatch(r"[-+]?\d*[.,]?\d+")
    advice = "If they are categories, start each with a letter."
    if numeric.sum() > max(3, (~numeric).sum()) and not numeric.all():
        raise InputError(
            f"The column '{name}' holds numbers, but also {listing(levels[~numeric])}. Write plain numbers. {advice}"
        )
    counted = set(levels.str.lstrip("0")) == {str(number + 1) for number in range(len(levels))}
    if len(levels) > _MOST_CATEGORIES and levels.str.match(r"[-+<>~ ]*\d").all() and not counted:
        raise InputError(
            f"The column '{name}' holds text such as {listing(levels[:3])}, which would make {len(levels)} categories. "
            f"Write plain numbers, with no units or leading zeros. {advice}"
        )
    return labels_of(table, name)


def find_donors(table: pd.DataFrame, donor: str | None, groups: pd.Series | None = None) -> pd.Series | None:
    """Give each sample's donor, or None if the table names no donors.

    With the default, ``donor``, it is the column in which donors repeat, under any of its usual names. If there is
    none, but some other column ties samples together within ``groups`` as donors would, the user must choose.
    """
    if donor is None or (donor == NO_DONORS and donor not in table):
        return None
    if donor != "donor" or donor in table:
        labels = labels_of(table, donor)
        return complete_labels(table, donor) if labels.dropna().duplicated().any() else _apart(labels)
    others = [name for name in table if groups is None or name != groups.name]
    named = [name for name in others if is_subject_name(name)]
    repeating = [name for name in named if labels_of(table, name).dropna().duplicated().any()]
    if len({tuple(pd.factorize(table[name])[0]) for name in repeating}) == 1:
        return complete_labels(table, repeating[0])
    if named and not repeating:
        return _apart(labels_of(table, named[0]))
    suspects = repeating or [name for name in others if groups is not None and _like_donors(table[name], groups)]
    if suspects:
        raise ChoiceError(
            f"Samples seem to share donors, by the column {listing(suspects)}. Name the column of donors with "
            "--subject (donor= in Python), or give 'none' if every sample has its own.",
            "--subject",
            [*map(str, suspects), NO_DONORS],
        )
    return None


def _apart(labels: pd.Series) -> pd.Series:
    """Where no donor repeats, a sample whose donor is not given has its own."""
    return labels.fillna("donor of " + labels.index.to_series())


def _like_donors(values: pd.Series, groups: pd.Series) -> bool:
    """Say whether many small sets of samples each lie in one group, as they would by chance under once in 1,000."""
    sizes = values.value_counts().loc[lambda counts: counts > 0]
    if len(sizes) < 4 or not 1 < sizes.median() <= 6 or values.dtype.kind == "f":
        return False
    shares = groups.value_counts(normalize=True).to_numpy()
    chance = np.prod((shares ** sizes.to_numpy()[:, None]).sum(axis=1))
    return bool(chance < 1e-3 and groups.groupby(values, observed=True).nunique().max() == 1)
