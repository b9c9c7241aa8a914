"""From the mixture fit to shares of a sample's RNA, and their intervals."""

import numpy as np

from deconbook.methods.ballast.constants import Constants
from deconbook.methods.ballast.markers import Markers
from deconbook.methods.ballast.mixture import Mixture, unit_sum

_Z90 = 1.645
# In CPM. It lets a gene that no type expresses be divided in proportion to the shares.
_TRACE = 0.1


def blend_with_ratios(mixture: Mixture, markers: Markers, constants: Constants) -> np.ndarray:
    """Give samples × types: shares between the mixture fit and the marker ratios, nearer those the worse the fit.

    The fit subtracts the other types' part of each marker, which is right only if the reference is.
    A marker ratio, bulk over pure type, subtracts nothing.
    """
    mixed = np.exp(mixture.log_amounts) @ markers.signature.T
    log_ratios = markers.mean_by_type(np.log(mixed / markers.own_cpm) + mixture.residuals)
    log_ratios = np.where(markers.counts > 0, log_ratios, mixture.log_amounts)
    variance = mixture.mismatch[:, None] ** 2
    weight = constants.ratio_weight * variance / (variance + constants.ratio_mismatch**2)
    return unit_sum(np.exp((1 - weight) * mixture.log_amounts + weight * constants.ratio_power * log_ratios))


def divide_reads(shares: np.ndarray, cpm: np.ndarray, signature: np.ndarray, constants: Constants) -> np.ndarray:
    """Divide every gene's reads among the types in proportion to their fitted parts, and give the types' shares.

    The markers count RNA as the reference's platform would. This counts it as the bulk's does.
    """
    signature = signature + _TRACE
    fitted = shares @ signature.T
    cap = constants.gene_cap * 1e6 / len(signature)
    weights = 1 / (cap + cpm + fitted)
    return unit_sum(shares * ((weights * (cpm + _TRACE) / fitted) @ signature) / (weights @ signature))


def marker_reads(read_cpm: np.ndarray, markers: Markers) -> np.ndarray:
    """Give samples × types: about how many reads the type's markers would have, were the sample pure."""
    typical = np.exp(markers.mean_by_type(np.log(markers.own_cpm)))
    with np.errstate(divide="ignore"):
        return np.maximum(markers.counts, 1) * typical / read_cpm[:, None]


def intervals(
    shares: np.ndarray, mismatch: np.ndarray, read_cpm: np.ndarray, markers: Markers, constants: Constants
) -> tuple[np.ndarray, np.ndarray]:
    """Give the 90% bounds of samples × types.

    On the arcsine scale, counting n reads has the variance 1 / 4n whatever the share. A type's *leak* is the share
    that the other types' RNA on its markers would pass for: the estimate may be too high by about that.
    """
    variance = constants.interval_angle**2 + _Z90**2 / (4 * marker_reads(read_cpm, markers))
    half_width = np.sqrt(markers.collinearity * variance)
    angle = np.arcsin(np.sqrt(shares))
    lower = np.sin((angle - half_width).clip(min=0)) ** 2
    upper = np.sin((angle + half_width).clip(max=np.pi / 2)) ** 2
    leak = shares @ markers.mean_by_type((markers.relative - markers.membership).T)
    lower -= constants.interval_leak * mismatch[:, None] * leak
    upper += constants.interval_odds * mismatch[:, None] * shares * (1 - shares)
    return lower.clip(0, shares), upper.clip(shares, 1)
