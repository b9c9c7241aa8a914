r"""A weighted linear model with one random intercept, fitted to many genes at once.

Each gene follows $y \sim N(X\beta, \sigma^2 V)$ with $V = \mathrm{diag}(1/w) + \theta^2 ZZ^T$, where $Z$ marks donors.
With $U = [X\;y]$, and $s_j$ and $b_j$ the sums of $w$ and of $wU$ over donor $j$,
$U^T V^{-1} U = U^T \mathrm{diag}(w) U - \sum_j b_j b_j^T \theta^2 / (1 + \theta^2 s_j)$.
So once those sums are known, no step depends on the number of samples.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from deconbook.core.kernels import compiled
from deconbook.stats.least_squares import weighted_grams

_GRID = np.r_[0, np.geomspace(2.0**-6, 2.0**12, 37)]
_GOLDEN = (5**0.5 - 1) / 2
_TINY = 1e-30
_GENES_AT_ONCE = 256


@compiled
def _deviance(
    theta: float, gram: np.ndarray, products: np.ndarray, sizes: np.ndarray, samples: int, restricted: bool
) -> float:
    """Give one gene's -2 log likelihood at θ, up to a constant, with β and σ at their best.

    ``products`` is terms × terms × donors: the lower triangle of each $b_j b_j^T$.
    """
    terms = len(gram)
    factors = np.empty(len(sizes))
    table = np.empty((terms, terms))
    deviance = 0.0
    determinant = 1.0
    for donor in range(len(sizes)):
        factors[donor] = theta * theta / (1 + theta * theta * sizes[donor])
    for donor in range(len(sizes)):
        # One logarithm serves many donors, which halves the cost of a fit.
        determinant *= 1 + theta * theta * sizes[donor]
        if determinant > 1e100:
            deviance += np.log(determinant)
            determinant = 1.0
    for i in range(terms):
        for k in range(i + 1):
            total = 0.0
            for donor in range(len(sizes)):
                total += products[i, k, donor] * factors[donor]
            table[i, k] = gram[i, k] - total
    for pivot in range(terms - 1):
        if restricted:
            deviance += np.log(table[pivot, pivot])
        for i in range(pivot + 1, terms):
            ratio = table[i, pivot] / table[pivot, pivot]
            for k in range(pivot + 1, i + 1):
                table[i, k] -= ratio * table[k, pivot]
    residual = max(table[terms - 1, terms - 1], _TINY)
    return deviance + np.log(determinant) + (samples - (terms - 1) * restricted) * np.log(residual)


@compiled
def _lowest(data: tuple, start: int) -> float:
    """Find the θ of least `_deviance`: downhill on the grid from ``start``, or from its lowest point if that is -1."""
    best = start
    if start < 0:
        best = 2 * int(np.array([_deviance(theta, *data) for theta in _GRID[::2]]).argmin())
    lowest = _deviance(_GRID[best], *data)
    while True:
        neighbours = (max(best - 1, 0), min(best + 1, len(_GRID) - 1))
        left = _deviance(_GRID[neighbours[0]], *data)
        right = _deviance(_GRID[neighbours[1]], *data)
        if not min(left, right) < lowest:
            break
        best = neighbours[int(right < left)]
        lowest = min(left, right)
    at_zero = lowest if best == 0 else np.inf
    low = _GRID[neighbours[0]]
    high = _GRID[neighbours[1]]
    theta = low + _GOLDEN * (high - low)
    lowest = _deviance(theta, *data)
    for _ in range(12):
        trial = high + _GOLDEN * (low - high)
        value = _deviance(trial, *data)
        if value < lowest:
            high = theta
            theta = trial
            lowest = value
        else:
            low = high
            high = trial
    if at_zero <= lowest + 1e-10:
        return 0.0
    step = abs(high - low) / 8
    left = _deviance(theta - step, *data)
    right = _deviance(theta + step, *data)
    curvature = left + right - 2 * lowest
    return abs(theta + step * (left - right) / (2 * curvature)) if abs(left - right) < 16 * curvature else theta


@compiled
def _thetas(
    grams: np.ndarray, sums: np.ndarray, sizes: np.ndarray, starts: np.ndarray, samples: int, restricted: bool
) -> np.ndarray:
    genes, terms, donors = sums.shape
    thetas = np.empty(genes)
    products = np.empty((terms, terms, donors))
    for gene in range(genes):
        for i in range(terms):
            for k in range(i + 1):
                for donor in range(donors):
                    products[i, k, donor] = sums[gene, i, donor] * sums[gene, k, donor]
        thetas[gene] = _lowest((grams[gene], products, sizes[gene], samples, restricted), starts[gene])
    return thetas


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
        members = sparse.csr_array((np.ones(len(donors)), (donors, np.arange(len(donors)))))
        weighted = weights * residuals
        by_sample = np.ascontiguousarray(weights.T)
        self.sizes = np.ascontiguousarray((members @ by_sample).T)
        self.sums = np.empty((len(values), terms + 1, members.shape[0]))
        for term, column in enumerate(self.basis.T):
            self.sums[:, term] = (members * column @ by_sample).T
        self.sums[:, -1] = (members @ weighted.T).T
        self.grams = np.empty((len(values), terms + 1, terms + 1))
        self.grams[:, :-1, :-1] = weighted_grams(self.basis, weights)
        self.grams[:, -1, :-1] = self.grams[:, :-1, -1] = weighted @ self.basis
        self.grams[:, -1, -1] = (weighted * residuals).sum(axis=1)

    def donor_products(self, factors: np.ndarray) -> np.ndarray:
        r"""Give $\sum_j f_j b_j b_j^T$ for factors of genes × donors."""
        return (self.sums * factors[:, None, :]) @ self.sums.transpose(0, 2, 1)

    def fit(self, *, restricted: bool, start: np.ndarray | None = None) -> MixedFit:
        """Find each gene's θ by maximum likelihood, or by restricted maximum likelihood.

        Parameters
        ----------
        start
            Values of θ to walk downhill from. Without them the search takes the lowest of all minima.
        """
        if self.sizes.shape[1] == 1:
            return MixedFit(self, np.zeros(len(self.sums)), restricted)
        starts = np.full(len(self.sums), -1) if start is None else np.searchsorted(_GRID[:-1], start)
        return MixedFit(self, _thetas(self.grams, self.sums, self.sizes, starts, self.samples, restricted), restricted)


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
        donor_residuals = np.einsum("gij,gi->gj", self.model.sums, self._solution[1])
        intercepts = self.theta[:, None] ** 2 * self._shrink * donor_residuals
        return self._in_basis @ self.model.basis.T + intercepts[:, self.model.donors]

    @property
    def residual_df(self) -> np.ndarray:
        r"""The effective residual degrees of freedom, $\mathrm{tr}(I - S)^2$ for the hat matrix $S$."""
        covariance = self._solution[0]
        second = covariance @ self._table(2)[:, :-1, :-1]
        third = self._table(3)[:, :-1, :-1]
        without_design = self.model.samples - (1 - self._shrink**2).sum(axis=1)
        return without_design - 2 * _trace(covariance, third) + _trace(second, second)

    def coefficient(self, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        r"""Give one coefficient of a restricted fit, its variance over σ², and Satterthwaite's degrees of freedom.

        These are $v^2 / g^T H^+ g$, with $v$ the coefficient's variance, and $g$ its gradient and $H$ the Hessian of
        the deviance in $(\theta, \sigma)$.
        """
        contrast = np.linalg.inv(self.model.triangle)[column]
        direction = self._solution[0] @ contrast
        unscaled = direction @ contrast
        sigma = np.sqrt(self.variance)
        change = -2 * self.theta * _quadratic(direction, self._slope[:, :-1, :-1], direction)
        # Measuring σ in units of its estimate makes the cut on eigenvalues independent of the scale of y.
        gradient = sigma[:, None] ** 2 * np.c_[change, 2 * unscaled]
        curvatures, axes = self._curvature
        spread = np.einsum("gi,gik->gk", gradient, axes) ** 2 / np.where(curvatures > 1e-8, curvatures, np.inf)
        return self._in_basis @ contrast, unscaled, (self.variance * unscaled) ** 2 / spread.sum(axis=1)

    @cached_property
    def _slope(self) -> np.ndarray:
        return -self.model.donor_products(self._shrink**2)

    @cached_property
    def _curvature(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the eigenvalues and axes of the Hessian; ``slope`` and ``bend`` are derivatives of `_table` in θ²."""
        slope = self._slope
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
        return np.linalg.eigh(hessian)


def fit_in_blocks(
    values: np.ndarray, weights: np.ndarray, design: np.ndarray, donors: np.ndarray, start: np.ndarray | None = None
) -> Iterator[MixedFit]:
    """Fit a few hundred genes at a time, which bounds the memory and keeps it in the processor's cache.

    The fits are by restricted likelihood, or by plain likelihood if they have a ``start``.
    """
    for first in range(0, len(values), _GENES_AT_ONCE):
        block = slice(first, first + _GENES_AT_ONCE)
        model = MixedModel(values[block], weights[block], design, donors)
        yield model.fit(restricted=start is None, start=None if start is None else start[block])
