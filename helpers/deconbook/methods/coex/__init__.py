"""Coex: cell types as modules of co-expressed genes."""

import numpy as np
import pandas as pd

from deconbook.core.errors import InputError, NotApplicableError, listing
from deconbook.core.estimate import Estimate
from deconbook.core.parallel import blas_threads, worker_count
from deconbook.methods.bulk_views import comparable_values, most_expressed
from deconbook.methods.coex.labels import label_modules
from deconbook.methods.coex.modules import eigengenes, merge, reassign, trim
from deconbook.methods.coex.network import choose_power, overlap_distances, power_table, similarities
from deconbook.methods.coex.tree import cut_tree
from deconbook.methods.record import Method, Problem

_MANY_GENES = 5000


def coex(problem: Problem, *, power: int = 0, genes: int = 15_000, smallest_module: int = 150) -> Estimate:
    r"""Score each module of co-expressed genes by its eigengene (Kelley et al. 2018), as in Sutton et al. (2022).

    On $\log_2(x + 0.5)$, with counts first scaled to CPM, genes are linked by
    $a_{ij} = [(1 + \operatorname{bicor}_{ij}) / 2]^\beta$ and clustered by average linkage on

    $$D_{ij} = 1 - \frac{\sum_u a_{iu} a_{uj} + a_{ij}}{\min(\sum_u a_{iu}, \sum_u a_{ju}) + 1 - a_{ij}}.$$

    The tree's tight branches are the modules, and a module's score is its first principal component.
    With a reference, a module rich in a type's 100 best markers ($p < 10^{-5}$) takes that type's name.

    Parameters
    ----------
    power
        $\beta$. With 0 it is the smallest that gives a scale-free fit above 0.8 and a median connectivity below 100.
        Where none does, and the original stops, it is the best fit with such a connectivity, or failing that 30.
    genes
        How many of the most expressed genes to use. Memory grows with the square, and time with the cube.
    smallest_module
        The fewest genes in a module.
    """
    from scipy.cluster.hierarchy import linkage

    if power < 0 or not 3 <= smallest_module < genes:
        raise InputError("Coex needs a power of at least 0, and a smallest_module of at least 3 and below genes.")
    varying = comparable_values(problem.bulk)
    varying = varying[np.ptp(varying.to_numpy(), axis=1) > 1e-9]
    if len(varying) <= smallest_module:
        raise NotApplicableError(
            f"Coex needs over {smallest_module} genes that vary, and {problem.bulk.name} has {len(varying)}."
        )
    logs = np.log2(most_expressed(varying, genes) + 0.5)
    values = np.ascontiguousarray(logs)
    notes: tuple[str, ...] = ()
    with blas_threads(worker_count() if len(values) > _MANY_GENES else 1):
        similarity = similarities(values)
        powers = power_table(similarity)
        if not power:
            power, notes = choose_power(powers)
        distances = overlap_distances(similarity, power)
    del similarity
    branches = cut_tree(linkage(distances, "average"), distances, smallest_module)
    labels = merge(values, trim(values, branches, smallest_module))
    if not labels.any():
        raise NotApplicableError(f"Coex found no module of {smallest_module} or more genes in {problem.bulk.name}.")
    found = np.unique(labels)
    scores = pd.DataFrame(eigengenes(values, labels, found).T, logs.columns, found)
    modules = reassign(values, scores).set_axis(logs.index).assign(cluster=labels)
    details = {"powers": powers, "modules": modules, "eigengenes": scores}
    names = {module: f"module {module}" for module in found if module}
    notes += (f"Coex found {len(names)} modules in {len(logs):,} of {len(varying):,} varying genes at power {power}.",)
    if problem.given_reference is not None:
        reference = problem.reference
        signature = reference.profiles if reference.units in ("cpm", "tpm", "rpkm") else reference.signature()
        details["labels"] = pairs = label_modules(modules["module"], signature[signature.index.isin(logs.index)])
        names |= dict(zip(pairs["module"], pairs["cell_type"], strict=True))
        if len(unmatched := signature.columns.difference(pairs["cell_type"])):
            notes += (f"No module stands for {listing(unmatched)}.",)
    return Estimate(scores[list(names)].rename(columns=names), None, notes=notes, details=details)


METHOD = Method(
    title="Coex",
    idea="Eigengenes of co-expression modules",
    citation="kelley2018",
    solve=coex,
    needs="nothing",
    share_of=None,
    cohort_dependent=True,
    markers="full",
    samples=8,
    names_types=False,
    caveat="Coex gives scores relative to the cohort's mean, not proportions, and may find no module for a cell type.",
)
