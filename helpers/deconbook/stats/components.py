"""Principal components of samples, and what they follow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from deconbook.core.errors import NotApplicableError

_COMPONENTS = 6


@dataclass(frozen=True, eq=False)
class Components:
    """The ``scores`` of samples × components, and the share of all variance that each ``explains``."""

    scores: pd.DataFrame
    explains: pd.Series

    def association(self, factors: pd.DataFrame) -> pd.DataFrame:
        """Give factors × components: the share of a component's variance that lies between a factor's groups.

        This is the adjusted R², floored at zero, so that having many groups earns a factor nothing.
        """
        rows = {}
        for name, labels in factors.items():
            scores = self.scores[labels.notna()]
            groups = scores.groupby(labels, observed=True)
            within = ((scores - groups.transform("mean")) ** 2).sum() / (len(scores) - groups.ngroups)
            rows[name] = (1 - within / scores.var()).clip(lower=0)
        return pd.DataFrame(rows, self.scores.columns).T

    def follows(self, component: str, factors: pd.DataFrame) -> str:
        """Name the factor that explains most of a component, if any explains over half."""
        association = self.association(factors)[component]
        return str(association.idxmax()) if (association > 0.5).any() else "no recorded factor"

    def remoteness(self, groups: pd.Series) -> pd.Series:
        """Give each sample's distance from its group's median, over the median of such distances, farthest first."""
        offsets = self.scores - self.scores.groupby(groups, observed=True).transform("median")
        distances = (offsets**2).sum(axis=1) ** 0.5
        return (distances / distances.median()).sort_values(ascending=False, kind="stable")


def principal_components(values: pd.DataFrame) -> Components:
    """Find the first six components of genes × samples, centred but not scaled, as R's ``prcomp`` does by default.

    Each is signed so that its most extreme sample is positive.
    """
    centred = values.to_numpy(float) - values.to_numpy(float).mean(axis=1, keepdims=True)
    squares, axes = np.linalg.eigh(centred.T @ centred)
    kept = np.flatnonzero(squares > 1e-10 * squares[-1])[::-1][:_COMPONENTS]
    if len(kept) < 2:
        raise NotApplicableError("Principal components need at least three samples that differ, in two genes or more.")
    scores = axes[:, kept] * np.sqrt(squares[kept])
    scores *= np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(len(kept))])
    names = [f"PC{number + 1}" for number in range(len(kept))]
    return Components(pd.DataFrame(scores, values.columns, names), pd.Series(squares[kept] / squares.sum(), names))
