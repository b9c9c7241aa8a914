"""DWLS: dampened weighted least squares."""

from functools import partial

import numpy as np
import pandas as pd

from deconbook.core.estimate import Estimate
from deconbook.methods.batches import in_batches
from deconbook.methods.dwls.signature import select_signature
from deconbook.methods.dwls.solver import solve_dampened
from deconbook.methods.dwls.subsets import half_subsets
from deconbook.methods.record import Method, Problem


def dwls(problem: Problem) -> Estimate:
    r"""Fit by least squares on relative errors, with a cap on the weights (Tsoucas et al. 2019).

    The signature $S$ holds mean counts per cell, on the chosen genes that a hurdle test finds higher in one type.
    From a plain non-negative fit $q$, weighted fits are repeated with

    $$w_g = \min\left(\left(\frac{\max_h (Sq)_h}{(Sq)_g}\right)^2,\ 2^{j-1}\right),$$

    where the cap $j$ gives the steadiest shares over 100 halves of the genes.
    The halves are those that R draws, so the answer is the original's. A signature table is used as it is.
    """
    reference = problem.reference
    bulk = problem.bulk
    notes: tuple[str, ...] = ()
    if reference.has("summary"):
        signature, notes = select_signature(reference, problem.genes)
        totals = reference.profiles.sum()
    else:
        signature = reference.signature().loc[problem.genes] / 100
        totals = None
    signature = signature[signature.any(axis=1)]
    samples = bulk.values.loc[signature.index].to_numpy().T
    if bulk.units != "counts":
        # The stopping rule is absolute, and made for the depth of a sequenced library.
        samples = samples * (1e7 / bulk.totals.to_numpy()[:, None])
    solve = partial(solve_dampened, signature.to_numpy(), half_subsets(len(signature)))
    proportions, caps, converged = in_batches(solve, samples, "DWLS", cost=6)
    fit = pd.DataFrame({"status": np.where(converged, "ok", "not converged"), "dampening": caps}, bulk.samples)
    fraction_of = "rna" if totals is None else "cells"
    details = {"signature": signature}
    return Estimate(problem.table(proportions), fraction_of, totals, fit=fit, notes=notes, details=details)


METHOD = Method(
    title="DWLS",
    idea="Least squares on relative errors, with capped weights",
    citation="tsoucas2019",
    solve=dwls,
    needs="signature",
    share_of="cells (RNA, with a signature table)",
    cohort_dependent=False,
    order_dependent=("cells",),
    most_types=50,
)
