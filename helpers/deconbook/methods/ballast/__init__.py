"""Ballast: deconvolution that trusts the reference only as far as it fits the sample."""

from deconbook.methods.ballast.solve import ballast
from deconbook.methods.record import Method

METHOD = Method(
    title="Ballast",
    idea="Log-scale fit with gene length, blended with marker ratios as far as the reference misfits",
    citation="",
    solve=ballast,
    needs="signature",
    share_of="RNA",
    cohort_dependent=False,
    markers="full",
)
