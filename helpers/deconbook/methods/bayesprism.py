"""BayesPrism."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from deconbook.core.errors import NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.io.genes import annotate
from deconbook.methods.batches import in_batches
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import NewtonGrams

_RIBOSOMAL_OR_MALAT1 = r"M?RP[LS](\d+[ABCLXY]{0,2}\d?|A|P[012])(P\d+)?|MALAT1"


def bayesprism(problem: Problem, *, update: bool = True, filter_genes: bool = True) -> Estimate:
    r"""Assign each read to a cell type, adapt the reference to the cohort, and assign again (Chu et al. 2022).

    With $\varphi_{gk}$ a gene's share of a type's reads, the original's Gibbs sampler is replaced by the fixed point
    of its expectations,

    $$Z_{gk} = y_g \varphi_{gk} \theta_k / (\varphi\theta)_g, \qquad \theta_k \propto 1 + \sum_g Z_{gk}.$$

    The update sums $Z$ over the cohort to $z$, and takes the $\psi_{gk} \propto \varphi_{gk} e^{\gamma_{gk}}$ that
    maximises $\sum_g z_{gk} \ln \psi_{gk} - \sum_g \gamma_{gk}^2 / 8$.

    Parameters
    ----------
    update
        Adapt the reference. Without it, each sample is solved on its own.
    filter_genes
        Drop ribosomal, mitochondrial, sex-chromosome and non-coding genes, those seen in fewer than five cells,
        and those above 1% of the reads in over a tenth of the samples.
    """
    genes = _filtered(problem) if filter_genes else problem.genes
    totals = problem.reference.profiles.loc[genes]
    genes = genes[totals.any(axis=1)]
    kept_share = totals.sum() / problem.reference.profiles.sum()
    if not kept_share.all():
        silent = listing(kept_share.index[kept_share == 0])
        raise NotApplicableError(f"BayesPrism's filters leave no gene that {silent} expresses.")
    profiles = (totals.loc[genes] / totals.sum()).to_numpy()
    profiles = np.where(profiles.all(axis=0), profiles, profiles * (1 - 1e-8 * len(genes)) + 1e-8)
    samples = problem.bulk.values.loc[genes].to_numpy().T
    if problem.bulk.units != "counts":
        samples = samples * (1e6 / problem.bulk.totals.to_numpy()[:, None])
    proportions, converged = in_batches(partial(_posterior, profiles), samples, "BayesPrism")
    details = {"profiles": pd.DataFrame(profiles, genes, totals.columns), "first": problem.table(proportions)}
    if update:
        fitted = proportions @ profiles.T
        profiles = _updated(profiles, profiles * (np.divide(samples, fitted, out=fitted).T @ proportions))
        proportions, converged = in_batches(partial(_posterior, profiles), samples, "BayesPrism, updated")
    status = np.select([~samples.any(axis=1), ~converged], ["no reads on the kept genes", "not converged"], "ok")
    fit = pd.DataFrame({"status": status}, problem.bulk.samples)
    notes = (f"BayesPrism kept {len(genes):,} of the {len(problem.genes):,} chosen genes.",)
    return Estimate(problem.table(proportions), "rna", 1 / kept_share, fit=fit, notes=notes, details=details)


def _filtered(problem: Problem) -> pd.Index:
    known = annotate(problem.genes)
    dropped = known["symbol"].astype("string").str.fullmatch(_RIBOSOMAL_OR_MALAT1).to_numpy(bool, na_value=False)
    dropped = dropped | known["chromosome"].isin(["X", "Y", "MT"]).to_numpy()
    dropped |= (known["biotype"].notna() & ~known["biotype"].isin(["protein-coding"])).to_numpy()
    if problem.reference.has("summary"):
        dropped |= problem.reference.moments.detected.loc[problem.genes].to_numpy().sum(axis=1) < 5
    dominant = problem.bulk.values.loc[problem.genes].to_numpy() > 0.01 * problem.bulk.totals.to_numpy()
    return problem.genes[~dropped & (dominant.mean(axis=1) <= 0.1)]


def _posterior(profiles: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the fixed point, which maximises the concave Σ y ln(φq) + Σ ln q - Σ q, by sweeps and Newton steps."""
    types = profiles.shape[1]
    reads = np.repeat(samples.sum(axis=1, keepdims=True) / types + 1, types, axis=1)
    grams = NewtonGrams(profiles, len(samples))
    moving = np.arange(len(samples))
    for _ in range(200):
        counts = samples[moving]
        before = reads[moving]
        swept = 1 + before * ((counts / (before @ profiles.T)) @ profiles)
        fitted = swept @ profiles.T
        ratios = counts / fitted
        slack = 1 - ratios @ profiles
        # The curvature of ln q is taken as slack / q where that is larger, so a vanishing type lands on 1 / slack.
        barrier = np.maximum(slack, 1 / swept) / swept
        hessians = grams(moving, ratios / fitted) + barrier[:, :, None] * np.eye(types)
        step = np.linalg.solve(hessians, (1 / swept - slack)[..., None])[..., 0]
        reads[moving] = swept + step * 0.95 / np.maximum(0.95, (-step / swept).max(axis=1, keepdims=True))
        moving = moving[np.abs(step).sum(axis=1) > 1e-8 * swept.sum(axis=1)]
        if not len(moving):
            break
    return reads / reads.sum(axis=1, keepdims=True), ~np.isin(np.arange(len(samples)), moving)


def _updated(profiles: np.ndarray, assigned: np.ndarray) -> np.ndarray:
    """Solve γ = 4z - ω(ln(4 Σz φ) + 4z - c) with Σγ = 0, for Wright's ω, by Newton's method in c."""
    totals = np.maximum(assigned.sum(axis=0), 1e-100)
    arguments = np.log(4 * totals * profiles) + 4 * assigned
    offset = np.zeros(len(totals))
    for _ in range(100):
        omega = special.wrightomega(arguments - offset)
        step = (omega.sum(axis=0) - 4 * totals) / (omega / (1 + omega)).sum(axis=0)
        offset += step
        if np.abs(step).max() < 1e-6:
            break
    extreme = np.abs(4 * assigned - omega).max(axis=0) > 20
    return np.where(extreme, profiles, omega / omega.sum(axis=0))


METHOD = Method(
    title="BayesPrism",
    idea="A multinomial model of the reads, with the reference adapted to the cohort",
    citation="chu2022",
    solve=bayesprism,
    needs="signature",
    share_of="reads in the genes that it kept",
    cohort_dependent=True,
)
