"""Every tuned constant of Ballast."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """The constants that were tuned on real bulk and on simulated mixtures. The chapter on Ballast says how.

    Attributes
    ----------
    per_type
        The most markers for each type.
    noise_cpm
        Expression below this is taken for noise. It is added before a ratio or a logarithm is taken.
    specificity_power
        A marker's weight grows as this power of its log lead over the second-highest type.
    faint_cpm
        It is halved at this level in its own type, as the sample shows that level.
    ratio_weight
        The most weight that the marker ratios get, against the mixture fit.
    ratio_mismatch
        The mismatch at which they get half of that.
    ratio_power
        The power to which they are raised, since other types' RNA flattens them.
    gene_cap
        When all reads are divided among the types, no gene counts for more than this many average genes.
    interval_angle
        The least half-width of an interval, as an arcsine of the square root of a share.
    interval_leak
        The lower bound falls by this multiple of the type's leak, per unit of mismatch.
    interval_odds
        The upper bound rises by this much in log odds, per unit of mismatch.
    """

    per_type: int = 75
    noise_cpm: float = 4.0
    specificity_power: float = 2.0
    faint_cpm: float = 300.0
    ratio_weight: float = 0.7
    ratio_mismatch: float = 0.35
    ratio_power: float = 1.15
    gene_cap: float = 25.0
    interval_angle: float = 0.09
    interval_leak: float = 2.5
    interval_odds: float = 0.8


TUNED = Constants()
