"""xCell: rank enrichment of 64 built-in cell types."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.errors import NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.io.r_objects import read_r
from deconbook.methods.bulk_views import on_symbols
from deconbook.methods.record import Method, Problem
from deconbook.stats.least_squares import nnls
from deconbook.stats.ranks import twice_ranks
from deconbook.studies.downloads import fetch_file

DATA_FILE = "dviraran/xCell/data/xCell.data.rda"
_FEWEST_GENES = 5000
_SAMPLES_PER_BLOCK = 256


@dataclass(frozen=True, eq=False)
class _Tables:
    genes: pd.Index
    members: sparse.csc_array  # gene sets × genes
    set_types: pd.Index
    calibration: pd.DataFrame
    spillover: pd.DataFrame


@cache
def _tables() -> _Tables:
    """Read xCell's own data, which is under the GPL and so is downloaded, not shipped."""
    data = read_r(fetch_file(DATA_FILE))["xCell.data"]
    genes = pd.Index(data["genes"]).unique()
    sets = [entry.slots for entry in data["signatures"]]
    members = sparse.csc_array(np.array([genes.isin(entry["geneIds"]) for entry in sets]), dtype=float)
    set_types = pd.Index([entry["setName"][0].split("%")[0] for entry in sets])
    return _Tables(genes, members, set_types, data["spill"]["fv"], data["spill"]["K"])


def _enrichment(values: np.ndarray, members: sparse.csc_array) -> np.ndarray:
    """Score samples × genes against each gene set, giving sets × samples."""
    genes = values.shape[1]
    ranks = twice_ranks(values) // 2 + 1
    positions = np.empty(values.shape)
    # Tied genes keep the order of the input's rows, as in the original.
    np.put_along_axis(positions, np.argsort(-ranks, kind="stable"), np.arange(genes, 0, -1), axis=1)
    weights = ranks**0.25
    sizes = members.sum(axis=1)[:, None]
    inside = (members @ (weights * positions).T) / (members @ weights.T)
    return inside - (genes * (genes + 1) / 2 - members @ positions.T) / (genes - sizes)


def xcell(problem: Problem) -> Estimate:
    r"""Score 64 cell types by where their 489 gene sets fall in each sample's ranking (Aran et al. 2017).

    With $r_g$ a gene's rank among $G$ genes and $q_g$ its position when ties are broken, a set of $k$ genes scores

    $$\frac{\sum r_g^{1/4} q_g}{\sum r_g^{1/4}} - \frac{G(G+1)/2 - \sum q_g}{G - k}.$$

    Scores are shifted so that the cohort's lowest is zero, averaged by type, calibrated by a power law,
    and corrected for spillover between similar types by non-negative least squares.
    The only types specific to the brain are ``Neurons`` and ``Astrocytes``. The reference is not used.
    """
    tables = _tables()
    values = on_symbols(problem.bulk.values, problem.bulk.other_ids, tables.genes)
    values = values.groupby(level=0, sort=False).sum()
    if len(values) < _FEWEST_GENES:
        raise NotApplicableError(
            f"xCell needs {_FEWEST_GENES:,} of its {len(tables.genes):,} human genes, "
            f"and {problem.bulk.name} has {len(values):,}."
        )
    members = tables.members[:, tables.genes.get_indexer(values.index)]
    present = members.sum(axis=1) > 0
    blocks = np.array_split(values.to_numpy().T, 1 + values.shape[1] // _SAMPLES_PER_BLOCK)
    sets = np.hstack([_enrichment(block, members[present]) for block in blocks])
    sets -= sets.min(axis=1, keepdims=True)
    raw = pd.DataFrame(sets, tables.set_types[present], values.columns).groupby(level=0, sort=False).mean().T
    calibration = tables.calibration.loc[raw.columns]
    calibrated = ((raw - raw.min()) / 5000) ** calibration["V2"] / (2 * calibration["V3"])
    spillover = tables.spillover.loc[raw.columns, raw.columns].to_numpy() / 2
    np.fill_diagonal(spillover, 1)
    scores = pd.DataFrame(nnls(spillover, calibrated.to_numpy()), raw.index, raw.columns)
    notes: tuple[str, ...] = ()
    if problem.bulk.units in ("counts", "cpm"):
        notes = ("xCell ranks genes within a sample and was calibrated on values per unit length, such as TPM.",)
    return Estimate(scores, None, notes=notes, details={"raw": raw, "calibrated": calibrated})


METHOD = Method(
    title="xCell",
    idea="Rank enrichment of built-in gene sets",
    citation="aran2017",
    solve=xcell,
    needs="nothing",
    share_of=None,
    cohort_dependent=True,
    markers="full",
    samples=2,
    order_dependent=("genes",),
    names_types=False,
    caveat="xCell gives scores, not proportions, and its neuron and astrocyte gene sets come from cultured cells.",
)
