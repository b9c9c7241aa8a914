r"""A weighted linear model with one random intercept, fitted to many genes at once.

Each gene follows $y \sim N(X\beta, \sigma^2 V)$ with $V = \mathrm{diag}(1/w) + \theta^2 ZZ^T$, where $Z$ marks donors.
With $U = [X\;y]$, and $s_j$ and $b_j$ the sums of $w$ and of $wU$ over donor $j$,
$U^T V^{-1} U = U^T \mathrm{diag}(w) U - \sum_j b_j b_j^T \theta^2 / (1 + \theta^2 s_j)$.
So once those sums are known, no step depends on the number of samples.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from deconbook.stats.least_squares import weighted_grams

_GRID = np.r_[0, np.geomspace(2.0**-6, 2.0**12, 37)]
_GOLDEN = (5**0.5 - 1) / 2
_TINY = 1e-30


@njit(cache=True, nogil=True)
def _deviances(
    grams: np.ndarray, sums: np.ndarray, sizes: np.ndarray, theta: np.ndarray, samples: int, restricted: bool
) -> np.ndarray:
    """Give each gene's -2 log likelihood at its θ, up to a constant, with β and σ at their best."""
    genes, donors, terms = sums.shape
    deviances, table = np.zeros(genes), np.empty((terms, terms))
    for gene in range(genes):
        ratio = theta[gene] * theta[gene]
        for i in range(terms):
            for k in range(i + 1):
                table[i, k] = grams[gene, i, k]
        for donor in range(donors):
            inflation = 1 + ratio * sizes[gene, donor]
            deviances[gene] += np.log(inflation)
            for i in range(terms):
                scaled = sums[gene, donor, i] * ratio / inflation
                for k in range(i + 1):
                    table[i, k] -= scaled * sums[gene, donor, k]
        for pivot in range(terms - 1):
            if restricted:
                deviances[gene] += np.log(table[pivot, pivot])
            for i in range(pivot + 1, terms):
                for k in range(pivot + 1, i + 1):
                    table[i, k] -= table[i, pivot] * table[k, pivot] / table[pivot, pivot]
        residual = max(table[terms - 1, terms - 1], _TINY)
        deviances[gene] += (samples - (terms - 1) * restricted) * np.log(residual)
    return deviances


def _quadratic(left: np.ndarray, matrices: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("gi,gik,gk->g", left, matrices, right)


def _trace(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("gik,gki->g", left, right)


class MixedModel:
    """The sums that the likelihood of every gene depends on.

    Parameters
    ----------
    values, weights
        Genes × samples.
    design
        Samples × coefficients, of full rank.
    donors
        Each sample's donor, numbered from zero.
    """

    def __init__(self, values: np.ndarray, weights: np.ndarray, design: np.ndarray, donors: np.ndarray) -> None:
        # An orthonormal design and least-squares residuals keep the differences of sums well conditioned.
        self.basis, self.triangle = np.linalg.qr(design)
        self.offsets = values @ self.basis
        residuals = values - self.offsets @ self.basis.T
        self.donors = donors
        self.samples, terms = design.shape
        members = np.eye(donors.max() + 1)[donors]
        weighted = weights * residuals
        self.sizes = weights @ members
        self.sums = np.stack([weights @ (members * x[:, None]) for x in self.basis.T] + [weighted @ members], axis=2)
        self.grams = np.empty((len(values), terms + 1, terms + 1))
        self.grams[:, :-1, :-1] = weighted_grams(self.basis, weights)
        self.grams[:, -1, :-1] = self.grams[:, :-1, -1] = weighted @ self.basis
        self.grams[:, -1, -1] = (weighted * residuals).sum(axis=1)

    def donor_products(self, factors: np.ndarray) -> np.ndarray:
        r"""Give $\sum_j f_j b_j b_j^T$ for factors of genes × donors."""
        return (self.sums * factors[:, :, None]).transpose(0, 2, 1) @ self.sums

    def fit(self, *, restricted: bool, start: np.ndarray | None = None) -> "MixedFit":
        """Find each gene's θ by maximum likelihood, or by restricted maximum likelihood.

        Parameters
        ----------
        start
            Values of θ to walk downhill from. Without them the search takes the lowest of all minima.
        """
        genes = np.arange(len(self.sums))
        if self.sizes.shape[1] == 1:
            return MixedFit(self, np.zeros(len(genes)), restricted)

        def deviance(theta: np.ndarray) -> np.ndarray:
            return _deviances(self.grams, self.sums, self.sizes, theta, self.samples, restricted)

        profile = np.stack([deviance(np.full(len(genes), theta)) for theta in _GRID])
        best = profile.argmin(axis=0) if start is None else _downhill(profile, np.searchsorted(_GRID[:-1], start))
        low, high = _GRID[np.maximum(best - 1, 0)], _GRID[np.minimum(best + 1, len(_GRID) - 1)]
        theta = low + _GOLDEN * (high - low)
        lowest = deviance(theta)
        for _ in range(32):
            trial = high + _GOLDEN * (low - high)
            value = deviance(trial)
            better = value < lowest
            low, high = np.where(better, low, high), np.where(better, theta, trial)
            theta, lowest = np.where(better, trial, theta), np.minimum(value, lowest)
        return MixedFit(self, np.where((best == 0) & (profile[0] <= lowest + 1e-10), 0, theta), restricted)


def _downhill(profile: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Move each gene along its column of grid × genes to the nearest minimum."""
    genes = np.arange(profile.shape[1])
    for _ in profile:
        choices = np.clip(positions + np.array([[0], [-1], [1]]), 0, len(profile) - 1)
        positions = choices[profile[choices, genes].argmin(axis=0), genes]
    return positions


@dataclass(frozen=True, eq=False)
class MixedFit:
    """A `MixedModel` at each gene's ``theta``, the donors' standard deviation over the residual one."""

    model: MixedModel
    theta: np.ndarray
    restricted: bool

    @cached_property
    def _shrink(self) -> np.ndarray:
        return 1 / (1 + self.theta[:, None] ** 2 * self.model.sizes)

    def _table(self, power: int) -> np.ndarray:
        """Give the products of U through this power of the inverse of the weighted covariance."""
        return self.model.grams - self.model.donor_products((1 - self._shrink**power) / self.model.sizes)

    @cached_property
    def _solution(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the unscaled covariance of β, the vector (-β, 1) that turns U into residuals, and their square."""
        table = self._table(1)
        covariance = np.linalg.inv(table[:, :-1, :-1])
        to_residuals = np.c_[-np.einsum("gik,gk->gi", covariance, table[:, :-1, -1]), np.ones(len(table))]
        return covariance, to_residuals, np.maximum(_quadratic(to_residuals, table, to_residuals), _TINY)

    @property
    def _in_basis(self) -> np.ndarray:
        return self.model.offsets - self._solution[1][:, :-1]

    @property
    def _free(self) -> int:
        return self.model.samples - self.restricted * len(self.model.triangle)

    @property
    def variance(self) -> np.ndarray:
        """The residual variance σ²."""
        return self._solution[2] / self._free

    @property
    def fitted(self) -> np.ndarray:
        """Genes × samples: the fixed effects plus each donor's predicted intercept."""
        donor_residuals = np.einsum("gji,gi->gj", self.model.sums, self._solution[1])
        intercepts = self.theta[:, None] ** 2 * self._shrink * donor_residuals
        return self._in_basis @ self.model.basis.T + intercepts[:, self.model.donors]

    @property
    def residual_df(self) -> np.ndarray:
        r"""The effective residual degrees of freedom, $\mathrm{tr}(I - S)^2$ for the hat matrix $S$."""
        covariance = self._solution[0]
        second, third = covariance @ self._table(2)[:, :-1, :-1], self._table(3)[:, :-1, :-1]
        without_design = self.model.samples - (1 - self._shrink**2).sum(axis=1)
        return without_design - 2 * _trace(covariance, third) + _trace(second, second)

    def coefficient(self, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        r"""Give one coefficient of a restricted fit, its variance over σ², and Satterthwaite's degrees of freedom.

        These are $v^2 / g^T H^+ g$, with $v$ the coefficient's variance, and $g$ its gradient and $H$ the Hessian of
        the deviance in $(\theta, \sigma)$.
        """
        contrast = np.linalg.inv(self.model.triangle)[column]
        direction = self._solution[0] @ contrast
        unscaled, sigma = direction @ contrast, np.sqrt(self.variance)
        slope = -self.model.donor_products(self._shrink**2)
        change = -2 * self.theta * _quadratic(direction, slope[:, :-1, :-1], direction)
        # Measuring σ in units of its estimate makes the cut on eigenvalues independent of the scale of y.
        gradient = sigma[:, None] ** 2 * np.c_[change, 2 * unscaled]
        curvatures, axes = np.linalg.eigh(self._hessian(slope))
        spread = np.einsum("gi,gik->gk", gradient, axes) ** 2 / np.where(curvatures > 1e-8, curvatures, np.inf)
        return self._in_basis @ contrast, unscaled, (self.variance * unscaled) ** 2 / spread.sum(axis=1)

    def _hessian(self, slope: np.ndarray) -> np.ndarray:
        """Differentiate the deviance twice; ``slope`` and ``bend`` are the derivatives of `_table` in θ²."""
        covariance, to_residuals, _ = self._solution
        shrunk_sizes = self.model.sizes * self._shrink
        bend = self.model.donor_products(2 * shrunk_sizes * self._shrink**2)
        relative = covariance @ slope[:, :-1, :-1]
        pull = np.einsum("gik,gk->gi", slope[:, :-1], to_residuals)
        residual_slope = _quadratic(to_residuals, slope, to_residuals) / self.variance
        residual_bend = _quadratic(to_residuals, bend, to_residuals) - 2 * _quadratic(pull, covariance, pull)
        first = shrunk_sizes.sum(axis=1) + np.einsum("gii->g", relative) + residual_slope
        second = _trace(covariance, bend[:, :-1, :-1]) - _trace(relative, relative) - (shrunk_sizes**2).sum(axis=1)
        hessian = np.full((len(first), 2, 2), 4.0 * self._free)
        hessian[:, 0, 0] = 2 * first + 4 * self.theta**2 * (second + residual_bend / self.variance)
        hessian[:, 0, 1] = hessian[:, 1, 0] = -4 * self.theta * residual_slope
        return hessian
