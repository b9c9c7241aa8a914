"""Ballast: deconvolution that lets the cohort say how far the reference can be trusted."""

from deconbook.methods.ballast.solve import ballast
from deconbook.methods.record import Method

METHOD = Method(
    title="Ballast",
    idea="Robust log-scale fit that learns the platform difference from the cohort",
    citation="",
    solve=ballast,
    needs="signature",
    share_of="RNA",
    cohort_dependent=True,
    markers="full",
)
