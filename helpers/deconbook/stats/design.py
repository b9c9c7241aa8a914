"""The checked design of a comparison between groups of samples, and its matrix."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deconbook.core.errors import ChoiceError, InputError, NotApplicableError, listing, unknown
from deconbook.io.samples import Table, read_samples
from deconbook.io.text import as_text, column_key
from deconbook.stats.sample_columns import column_names, complete_labels, covariate_table, find_donors, labels_of

# A column, with its baseline after "="; or (column, baseline); or (column, group, baseline).
Contrast = str | Sequence[object]

_CONTROL_NAMES = {
    *("control", "controls", "ctrl", "ctl", "con", "healthy", "healthycontrol", "hc", "normal", "neurotypical"),
    *("unaffected", "wt", "wildtype", "untreated", "vehicle", "sham", "placebo", "baseline", "0", "false", "no"),
}


@dataclass(frozen=True, eq=False)
class Design:
    """Who is compared with whom. `read_design` makes one, and checks it.

    Attributes
    ----------
    labels
        The group of each sample that is compared. Its name is the column's.
    groups, baseline
        Each of the groups is compared with the baseline.
    covariates
        Samples × what is adjusted for: numbers, or categories as text.
    donors
        Each sample's donor, if the model needs an intercept per donor.
    notes
        Sentences on what was chosen and left out.
    """

    labels: pd.Series
    groups: tuple[str, ...]
    baseline: str
    covariates: pd.DataFrame
    donors: pd.Series | None
    notes: tuple[str, ...]

    @property
    def samples(self) -> pd.Index:
        """The samples that are compared."""
        return self.labels.index

    def only_group(self) -> str:
        """Give the group of interest, for a test that takes just one."""
        if len(self.groups) > 1:
            example = (self.labels.name, self.groups[0], self.baseline)
            raise InputError(f"This compares two groups. Choose one of {listing(self.groups)}, as in {example}.")
        return self.groups[0]

    def matrix(self) -> np.ndarray:
        """Give the `design_matrix`, whose columns after the intercept are the groups."""
        members = pd.get_dummies(self.labels)[list(self.groups)]
        return design_matrix(members.rename_axis(columns=self.labels.name), self.covariates)

    def donor_codes(self, matrix: np.ndarray) -> np.ndarray:
        """Number the donors for a mixed model of this matrix. Without a donor effect, all samples get zero."""
        if self.donors is None:
            return np.zeros(len(matrix), int)
        codes, names = pd.factorize(self.donors)
        between = between_df(matrix, codes)
        within = len(codes) - matrix.shape[1] - between
        # Among many donors, one or two repeats need not measure the noise on their own.
        if between == 0 or (within == 0 and between < 10):
            raise NotApplicableError(
                f"{len(codes)} samples from {len(names)} donors cannot separate the groups, the donors and the noise. "
                f"If the column '{self.donors.name}' does not name donors, give --subject none (donor=None)."
            )
        return codes

    def between_donors(self, group: str) -> bool:
        """Say whether a group's comparison rests on the variation between donors: few of them are on both sides."""
        if self.donors is None:
            return False
        sides = self.labels[self.labels.isin([group, self.baseline])]
        return bool((sides.groupby(self.donors).transform("nunique") > 1).mean() < 0.25)


def read_design(
    samples: Table,
    contrast: Contrast,
    names: Sequence[str] | pd.Index | None = None,
    *,
    covariates: Sequence[str] | str = (),
    donor: str | None = "donor",
    batch: str | None = None,
) -> Design:
    """Read a sample table, and check that it can carry a comparison.

    Parameters
    ----------
    samples, names
        As for `read_samples`. A sample with no group is left out, with a warning.
    contrast, covariates, donor, batch
        As for `compare_groups`.
    """
    table = read_samples(samples, names)
    notes = list(table.attrs["notes"])
    labels, groups, baseline = _compared(table, contrast)
    if len(blank := labels.index[labels.isna()]):
        notes.append(f"Left out {listing(blank)}, with nothing in the column '{labels.name}'.")
        warnings.warn(notes[-1], stacklevel=3)
    if others := sorted(set(labels.dropna()) - {*groups, baseline}):
        notes.append(f"Left out the samples of {listing(others)}.")
    labels = labels[labels.isin([*groups, baseline])]
    sizes = labels.value_counts()
    if sizes.min() < 2:
        raise NotApplicableError(
            f"In the column '{labels.name}', {listing(sizes.index[sizes < 2])} has one sample only, and a group needs "
            "two. Mend its spelling, or empty its cell to leave it out."
        )
    covariates = column_names(table, covariates)
    if labels.name in covariates:
        raise InputError(f"The column '{labels.name}' holds the groups, so it cannot be a covariate too.")
    donors = find_donors(table.loc[labels.index], donor, labels)
    fixed = [name for name in covariates if donors is None or name != donors.name]
    terms = covariate_table(table, fixed, labels.index)
    if batch is not None:
        batches = complete_labels(table.loc[labels.index], batch)
        terms[batches.name] = batches
    constant = terms.columns[terms.nunique() == 1]
    notes += [f"'{name}' is the same in all the compared samples, so it is not fitted." for name in constant]
    terms = terms.drop(columns=constant)
    notes += [f"'{name}' is fitted as a slope." for name in terms.select_dtypes("number")]
    if donors is not None and donors.is_unique:
        donors = None
    if donors is not None:
        paired = np.linalg.matrix_rank(within_donors(dummies(labels), donors), 1e-8) == len(groups)
        if paired and donors.name in covariates:
            terms[donors.name] = donors
        if between_df(covariate_matrix(terms), donors) == 0:
            notes.append("The fixed effects account for the donors, so the model has no random effect.")
            donors = None
        else:
            notes.append(
                f"By the column '{donors.name}', the {len(donors):,} samples come from {donors.nunique():,} subjects. "
                "Each subject has a random intercept."
            )
    design = Design(labels, groups, baseline, terms, donors, tuple(notes))
    design.donor_codes(design.matrix())
    return design


def _compared(table: pd.DataFrame, contrast: Contrast) -> tuple[pd.Series, tuple[str, ...], str]:
    """Give every sample's label, the groups of interest and the baseline."""
    if isinstance(contrast, str):
        contrast = [contrast] if contrast in table else [part.strip() for part in contrast.split("=", 1)]
    if not isinstance(contrast, tuple | list) or not 1 <= len(contrast) <= 3:
        raise InputError("A contrast is (column, group, baseline), or (column, baseline) for all groups.")
    labels = labels_of(table, contrast[0])
    found = sorted(labels.dropna().unique())
    levels = as_text(pd.Index(contrast[1:], dtype=object))
    for level in levels:
        if level not in found:
            raise unknown(str(labels.name), level, found)
    if len(set(levels)) < len(levels):
        raise InputError(f"The contrast compares '{levels[0]}' with itself.")
    if len(found) < 2:
        raise NotApplicableError(f"The column '{labels.name}' needs two groups, and has {listing(found) or 'none'}.")
    if len(found) > labels.count() / 2 and len(levels) < 2 and table[labels.name].dtype.kind in "iuf":
        raise InputError(f"The column '{labels.name}' holds {len(found)} different numbers, and not groups.")
    baseline = levels[-1] if levels else _control(str(labels.name), found)
    return labels, tuple(levels[:-1] or [name for name in found if name != baseline]), baseline


def _control(column: str, found: list[str]) -> str:
    controls = [name for name in found if column_key(name) in _CONTROL_NAMES]
    if len(controls) != 1:
        raise ChoiceError(
            f"Which group of '{column}' is the baseline: {listing(found, 12)}? Name it as in '{column}={found[0]}'.",
            "--group",
            [f"{column}={name}" for name in found],
        )
    return controls[0]


def dummies(labels: pd.Series | np.ndarray) -> np.ndarray:
    """Give samples × labels, with a one where the sample has the label."""
    return pd.get_dummies(labels).to_numpy(float)


def covariate_matrix(covariates: pd.DataFrame) -> np.ndarray:
    """Build the columns: intercept, and the covariates that add anything, standardised."""
    matrix = np.ones((len(covariates), 1))
    for _, values in covariates.items():
        for column in [values.to_numpy(float)] if pd.api.types.is_numeric_dtype(values) else dummies(values).T:
            scaled = (column - column.mean()) / (column.std() or 1)
            if joint_rank(matrix, scaled) > matrix.shape[1]:
                matrix = np.c_[matrix, scaled]
    return matrix


def design_matrix(tested: pd.Series | pd.DataFrame, covariates: pd.DataFrame) -> np.ndarray:
    """Put a column for each tested group after the intercept of `covariate_matrix`."""
    members = np.c_[tested.to_numpy(float)]
    adjusted = covariate_matrix(covariates)
    matrix = np.c_[adjusted[:, :1], members, adjusted[:, 1:]]
    if len(matrix) < matrix.shape[1] + 2:
        raise NotApplicableError(f"{len(matrix)} samples are too few to fit {matrix.shape[1]} coefficients.")
    if joint_rank(matrix) < matrix.shape[1]:
        name = tested.name if isinstance(tested, pd.Series) else tested.columns.name
        alone = {column: covariate_matrix(covariates[[column]]) for column in covariates}
        causes = [c for c, own in alone.items() if joint_rank(own, members) < own.shape[1] + members.shape[1]]
        raise NotApplicableError(
            f"The effect of '{name}' cannot be told from that of {listing(causes or covariates.columns)}."
        )
    return matrix


def within_donors(matrix: np.ndarray, donors: pd.Series | np.ndarray) -> np.ndarray:
    """Take each donor's mean from its rows."""
    return matrix - pd.DataFrame(matrix).groupby(np.asarray(donors)).transform("mean").to_numpy()


def between_df(matrix: np.ndarray, donors: pd.Series | np.ndarray) -> int:
    """Count the degrees of freedom that the fixed effects leave between donors."""
    within = np.linalg.matrix_rank(within_donors(matrix, donors), 1e-8 * np.linalg.norm(matrix))
    return len(set(donors)) + int(within) - matrix.shape[1]


def joint_rank(*columns: np.ndarray) -> int:
    """Give the rank of these matrices side by side."""
    return int(np.linalg.matrix_rank(np.column_stack(columns), rtol=1e-8))
