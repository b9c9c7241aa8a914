"""The samples and the design matrix of a comparison between two groups."""

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing, unknown


def compared_samples(samples: pd.DataFrame, contrast: tuple[str, str, str], others: list[str]) -> pd.DataFrame:
    """Keep the samples of a contrast (column, group, baseline), and check that they have the other columns."""
    column, *levels = contrast
    for name in [column, *others]:
        if name not in samples:
            raise unknown("sample column", name, samples.columns.astype(str))
    for level in levels:
        if not (samples[column] == level).any():
            raise unknown(column, str(level), samples[column].dropna().astype(str).unique())
    samples = samples[samples[column].isin(levels)]
    for name in others:
        missing = samples[name].isna() | samples[name].isin([np.inf, -np.inf])
        if missing.any():
            raise InputError(f"The column '{name}' has no value for the sample {listing(samples.index[missing])}.")
    return samples


def design_matrix(tested: pd.Series, covariates: pd.DataFrame) -> np.ndarray:
    """Build the columns: intercept, the tested group, and the covariates that add anything, standardised."""
    design = np.ones((len(tested), 1))
    for _, values in covariates.items():
        numeric = pd.api.types.is_numeric_dtype(values)
        for column in (values.to_frame() if numeric else pd.get_dummies(values)).to_numpy(float).T:
            scaled = (column - column.mean()) / (column.std() or 1)
            if joint_rank(design, scaled) > design.shape[1]:
                design = np.c_[design, scaled]
    design = np.insert(design, 1, tested, axis=1)
    if len(design) < design.shape[1] + 2:
        raise NotApplicableError(f"{len(design)} samples are too few to fit {design.shape[1]} coefficients.")
    if joint_rank(design) < design.shape[1]:
        raise NotApplicableError(f"The effect of '{tested.name}' cannot be told from that of the covariates.")
    return design


def joint_rank(*columns: np.ndarray) -> int:
    """Give the rank of these matrices side by side."""
    return int(np.linalg.matrix_rank(np.column_stack(columns), rtol=1e-8))
