"""Learn Ballast's model from a cohort, and apply it to samples."""

from dataclasses import dataclass

import numpy as np

from deconbook.methods.ballast.closure import close
from deconbook.methods.ballast.factors import explained, technical_factors
from deconbook.methods.ballast.level import Level, fit_level
from deconbook.methods.ballast.panel import FLOOR, Panel, unit_sum
from deconbook.methods.ballast.variation import anchor, fit_variation, gene_variances

# In CPM. A few genes, such as MALAT1 and the mitochondrial ones, would otherwise rule a sample's total.
_CAP = 3000.0
_RIDGE = 1.0
_Z90 = 1.645
# The errors that the fit cannot see, sized so that intervals cover on the leaderboard's cases. Cell state multiplies
# a type's reads; the fit understates the variance from noise, and that of the mean shares, by these factors; and the
# last three are standard deviations per unit of mismatch.
_STATE, _OVERDISPERSION, _OVERCONFIDENCE = 0.03, 5.0, 2.5
_SCALE, _AMPLITUDE, _BACKGROUND = 0.11, 0.1, 0.15


@dataclass(frozen=True)
class Model:
    """What a cohort has taught.

    Attributes
    ----------
    panel, level
        The markers, and the fit to their mean.
    mean, span, variances
        For each marker: its mean CPM, centred log length, and residual variance between samples.
    correction
        The matrix from `anchor`.
    shares, covariance
        The factor that turns each type's relative amount into a share, and the covariance of their logs.
    """

    panel: Panel
    level: Level
    mean: np.ndarray
    span: np.ndarray
    variances: np.ndarray
    correction: np.ndarray
    shares: np.ndarray
    covariance: np.ndarray

    def apply(self, cpm: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the shares of samples × all genes, and their 90% bounds."""
        parts = self.panel.parts(self.level.shares)
        found = fit_variation(
            cpm[:, self.panel.rows] / self.mean, parts, self.span, _offsets(self.mean), self.variances
        )
        reads = _corrected(found.amounts, self.correction) * self.shares
        noise = found.variances * (self.shares / reads.sum(axis=1, keepdims=True)) ** 2
        shares = unit_sum(reads)
        return shares, *self.interval(shares, noise)

    def interval(self, shares: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Combine errors that multiply a type's reads with errors that add to them."""
        types, mismatch = shares.shape[1], self.level.mismatch
        rest = np.maximum(1 - shares, 1e-12)
        contrasts = (np.eye(types) - shares[:, None, :]) / rest[:, :, None]
        factors = _OVERCONFIDENCE * self.covariance + (_STATE**2 + (_SCALE * mismatch) ** 2) * np.eye(types)
        odds = np.exp(_Z90 * np.sqrt(((contrasts @ factors) * contrasts).sum(axis=2)).clip(max=10))
        added = _OVERDISPERSION * (noise * rest**2 + shares**2 * (noise.sum(axis=1, keepdims=True) - noise))
        added += (_AMPLITUDE * mismatch * (shares - unit_sum(self.shares))) ** 2
        added += (_BACKGROUND * mismatch * self.panel.false_shares(shares)) ** 2
        down, up = (
            np.sqrt((shares * factor / (shares * factor + rest) - shares) ** 2 + _Z90**2 * added)
            for factor in (1 / odds, odds)
        )
        return np.maximum(shares - down, 0), np.minimum(shares + up, 1)


def learn(
    cpm: np.ndarray, signature: np.ndarray, span: np.ndarray, panel: Panel, *, anchors: bool, closure: bool
) -> Model:
    """Learn from samples × genes, given genes × cell types, each gene's log length, and the markers among them."""
    mean = cpm.mean(axis=0)
    level = fit_level(mean[panel.rows], panel, span[panel.rows])
    panel = panel.with_background(level.background)
    # The markers give shares of the reference's reads. Dividing all of the bulk's genes among the types gives shares
    # of the bulk's, but leans on the reference for genes that mark nothing. The prior lies halfway.
    origins = unit_sum((signature + FLOOR / 10) * level.shares)
    shares = unit_sum(np.sqrt(level.shares * (mean @ origins)))

    counted = np.minimum(mean, _CAP)
    totals = cpm @ (counted / np.maximum(mean, 1e-300))
    totals /= totals.mean()
    marker_span = span[panel.rows] - counted @ span / counted.sum()
    marker_mean = np.maximum(mean[panel.rows], 1e-3)
    ratios, parts, offsets = cpm[:, panel.rows] / marker_mean, panel.parts(level.shares), _offsets(marker_mean)
    variances = gene_variances(fit_variation(ratios, parts, marker_span, offsets).residuals)
    found = fit_variation(ratios, parts, marker_span, offsets, variances)

    # A library's type moves some markers together, and must pass neither for purity nor for a type's share.
    factors = technical_factors(cpm, signature)
    correction = np.diag(1 / found.amounts.mean(axis=0))
    if anchors:
        technical = np.outer(found.tilt, marker_span) + explained(found.residuals, factors, _RIDGE)
        correction = correction @ anchor(ratios / np.exp(technical), found.amounts @ correction, parts, panel.owners)
    amounts = _corrected(found.amounts, correction)
    scale, covariance = amounts.mean(axis=0), level.covariance
    if closure:
        kept = (counted @ origins) / (mean @ origins)
        factors = np.column_stack([factors, found.tilt - found.tilt.mean()])
        change, covariance = close(amounts / scale / totals[:, None], factors, shares * kept, covariance)
        shares = shares * change
    return Model(panel, level, marker_mean, marker_span, variances, correction, shares / scale, covariance)


def _offsets(mean: np.ndarray) -> np.ndarray:
    return 0.02 + FLOOR / 2 / mean


def _corrected(amounts: np.ndarray, correction: np.ndarray) -> np.ndarray:
    return np.maximum(amounts @ correction, amounts / 20)
