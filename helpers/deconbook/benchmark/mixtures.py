"""Bulk samples of known composition, mixed from single cells or from profiles."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError, NotApplicableError, listing, unknown
from deconbook.core.estimate import rescale, shares
from deconbook.core.reference import Reference

Seed = int | np.random.Generator

# The Dirichlet parameter of each type: a share varies by about a fifth of its mean, or over its whole range.
_CONCENTRATIONS = {"narrow": 20.0, "wide": 1.0}
_GROUP_A_SHARES = 0.4, 0.6
_READS = 10_000_000


@dataclass(frozen=True, eq=False)
class Mixtures:
    """Mixed samples and their truth.

    Attributes
    ----------
    bulk
        The mixed samples.
    rna
        Samples × cell types: each type's share of the sample's reads, before any `perturb`.
    cells
        Each type's share of the sample's cells, where that is known.
    groups
        In a two-group design, each sample's group: ``A``, the baseline, or ``B``.
    source, weights
        For mixtures of cells, the reference, and how often each sample holds each of its cells.
    """

    bulk: Bulk
    rna: pd.DataFrame
    cells: pd.DataFrame | None = None
    groups: pd.Series | None = None
    source: Reference | None = None
    weights: sparse.csr_array | None = None

    def contribution(self, cell_type: str) -> pd.DataFrame:
        """Give genes × samples: the counts that came from one cell type, before any `perturb`."""
        if self.source is None or self.weights is None:
            raise NotApplicableError("Only mixtures of cells record what each type contributed.")
        chosen = self.source.type_codes == _position(self.source, cell_type)
        sums = self.source.cells.on_cells(chosen).weighted_sums(self.weights[:, chosen])
        return pd.DataFrame(sums.T, self.bulk.genes, self.bulk.samples)


def split_reference(reference: Reference, *, by: str = "cell", seed: Seed = 0) -> tuple[Reference, Reference]:
    """Split single cells at random into two halves, one to mix and one to deconvolve with.

    ``by="cell"`` halves each cell type; ``by="donor"`` keeps each donor whole. Both halves hold every type.
    """
    if by not in ("cell", "donor"):
        raise unknown("way to split", by, ("cell", "donor"))
    rng = np.random.default_rng(seed)
    codes = reference.type_codes
    donors = pd.factorize(reference.cell_labels["donor"])[0]
    for _ in range(200 if by == "donor" else 1):
        if by == "donor":
            first = rng.permutation(donors.max() + 1)[donors] % 2 == 0
        else:
            first = pd.Series(rng.random(len(codes))).groupby(codes).rank(method="first").to_numpy() % 2 == 1
        lacking = np.setxor1d(codes[first], codes[~first])
        if len(lacking) == 0:
            return reference.on_cells(first), reference.on_cells(~first)
    names = listing(reference.cell_types[lacking])
    raise NotApplicableError(f"Halving {reference.name} by {by} leaves one half without {names}.")


def mix_cells(reference: Reference, numbers: pd.DataFrame, *, seed: Seed = 0) -> Mixtures:
    """Sum cells drawn at random, as many of each type as ``numbers`` (samples × cell types) asks.

    Within a sample cells are drawn without replacement, unless a type has too few. Samples share cells.
    """
    rng = np.random.default_rng(seed)
    codes = reference.type_codes
    pools = [np.flatnonzero(codes == _position(reference, name)) for name in numbers.columns]
    counts = numbers.to_numpy(int)
    if counts.size == 0 or (counts != numbers.to_numpy()).any() or counts.min() < 0 or not counts.any(axis=1).all():
        raise InputError("Each mixture needs whole, non-negative numbers of cells, and at least one cell.")
    drawn = [rng.choice(pool, n, replace=n > len(pool)) for row in counts for pool, n in zip(pools, row, strict=True)]
    owners = np.repeat(np.arange(len(counts)), counts.sum(axis=1))
    weights = sparse.csr_array((np.ones(len(owners)), (owners, np.concatenate(drawn))), (len(counts), len(codes)))
    totals = reference.cells.totals
    reads = np.reshape([totals[cells].sum() for cells in drawn], counts.shape)
    short = numbers.columns[counts.max(axis=0) > [len(pool) for pool in pools]]
    notes = (f"{listing(short)} had too few cells, and was drawn with replacement.",) if len(short) else ()
    values = pd.DataFrame(reference.cells.weighted_sums(weights).T, reference.genes, numbers.index)
    units = "counts" if reference.units in ("umi", "counts") else "linear"
    bulk = Bulk(values, units, f"mixtures of {reference.name}", notes, reference.gene_lengths)
    rna = shares(pd.DataFrame(reads, numbers.index, numbers.columns))
    return Mixtures(bulk, rna, shares(numbers), source=reference, weights=weights)


def random_mixtures(reference: Reference, *, samples: int = 100, cells: int | None = None, seed: Seed = 0) -> Mixtures:
    """Sum cells drawn regardless of type, so that composition varies little (Sutton et al. 2022).

    ``cells`` per mixture defaults to 500, or to a third of a smaller reference.
    """
    rng = np.random.default_rng(seed)
    numbers = _draw_types(np.bincount(reference.type_codes), _cell_number(reference, cells), rng, samples)
    return mix_cells(reference, _by_sample(numbers, reference.cell_types), seed=rng)


def wide_mixtures(reference: Reference, *, samples: int = 100, cells: int | None = None, seed: Seed = 0) -> Mixtures:
    """Sum cells so that every type's share of the RNA spans a wide range.

    Each type gets a uniform weight, divided by its mean total per cell, and the weights are scaled to ``cells``.
    Sutton et al. (2022) weight types likewise, but fill each mixture up with cells of any type.
    """
    rng = np.random.default_rng(seed)
    codes = reference.type_codes
    sizes = np.bincount(codes, reference.cells.totals) / np.bincount(codes)
    weights = rng.random((samples, len(sizes))) / sizes
    numbers = rng.multinomial(_cell_number(reference, cells), weights / weights.sum(axis=1, keepdims=True))
    return mix_cells(reference, _by_sample(numbers, reference.cell_types), seed=rng)


def two_group_mixtures(
    reference: Reference,
    cell_type: str,
    *,
    gap: float = 0.0,
    samples: int = 50,
    cells: int | None = None,
    seed: Seed = 0,
) -> Mixtures:
    """Mix two groups of ``samples`` each that differ only in one type's share of cells (Sutton et al. 2022).

    That share is uniform from 0.4 to 0.6 in group A, and ``gap`` higher in group B. Other cells are drawn
    regardless of type. Both groups draw on the same cells, so no gene differs within a type until `perturb`.
    """
    low, high = _GROUP_A_SHARES
    if low + gap < -1e-9 or high + gap > 1 + 1e-9:
        raise InputError(f"A gap of {gap:g} takes a share of {low:g} to {high:g} outside 0 to 1.")
    rng = np.random.default_rng(seed)
    position = _position(reference, cell_type)
    cells = _cell_number(reference, cells)
    others = np.bincount(reference.type_codes)
    others[position] = 0
    own = np.rint(cells * (rng.uniform(low, high, 2 * samples) + np.repeat([0, gap], samples))).astype(int)
    numbers = np.vstack([_draw_types(others, cells - n, rng, 1) for n in own])
    numbers[:, position] = own
    mixed = mix_cells(reference, _by_sample(numbers, reference.cell_types), seed=rng)
    return replace(mixed, groups=pd.Series(np.repeat(["A", "B"], samples), mixed.bulk.samples, name="group"))


def perturb(mixtures: Mixtures, folds: pd.Series, *, cell_type: str | None = None, seed: Seed = 0) -> Mixtures:
    """Multiply the genes of ``folds`` in group B, in every cell or only in one type's. Counts stay whole."""
    if mixtures.groups is None:
        raise InputError("Only two-group mixtures can be perturbed.")
    values = mixtures.bulk.values.copy()
    cases = mixtures.bulk.samples[mixtures.groups == "B"]
    affected = (values if cell_type is None else mixtures.contribution(cell_type)).loc[folds.index, cases]
    change = affected.mul(folds - 1, axis=0)
    if mixtures.bulk.units == "counts":
        # Rounding at random keeps the mean change; rounding to nearest would erase it in small counts.
        change = np.floor(change + np.random.default_rng(seed).random(change.shape))
    values.loc[folds.index, cases] += change
    return replace(mixtures, bulk=replace(mixtures.bulk, values=values))


def random_shares(means: pd.Series, *, samples: int = 100, concentration: float = 10.0, seed: Seed = 0) -> pd.DataFrame:
    """Draw samples × cell types from a Dirichlet around ``means``. A lower ``concentration`` spreads them wider."""
    return _by_sample(np.random.default_rng(seed).dirichlet(concentration * means / means.sum(), samples), means.index)


def mix_profiles(
    profiles: Reference | pd.DataFrame, rna: pd.DataFrame, *, noise: float = 0.0, seed: Seed = 0
) -> Mixtures:
    """Mix profiles in given shares of RNA, and draw about ten million Poisson counts for each sample.

    Parameters
    ----------
    profiles
        A reference, or genes × cell types. Columns that share a name, such as purified samples of one type, are
        replicates: each mixture takes one at random. Values are read as shares of reads, so multiply RPKM by length.
    rna
        Samples × cell types, such as from `random_shares`.
    noise
        The standard deviation of a natural-log factor on each gene of each type in each sample.
    """
    rng = np.random.default_rng(seed)
    rna = shares(rna)
    table = profiles.profiles if isinstance(profiles, Reference) else profiles
    columns = np.ascontiguousarray(table.to_numpy(float).T)
    rates = np.zeros((len(rna), len(table)))
    for name, share in rna.items():
        if name not in table.columns:
            raise unknown("cell type", str(name), table.columns.unique())
        part = columns[rng.choice(np.flatnonzero(table.columns == name), len(rna))]
        if noise:
            part *= np.exp(noise * rng.standard_normal(part.shape, np.float32))
        rates += part * (share.to_numpy() / part.sum(axis=1))[:, None]
    values = pd.DataFrame(rng.poisson(_READS * rates).T.astype(float), table.index, rna.index)
    if not isinstance(profiles, Reference):
        return Mixtures(Bulk(values, "counts", "the mixtures"), rna)
    bulk = Bulk(values, "counts", f"mixtures of {profiles.name}", gene_lengths=profiles.gene_lengths)
    return Mixtures(bulk, rna, None if profiles.rna_per_cell is None else rescale(rna, 1 / profiles.rna_per_cell))


def mix_reference(reference: Reference, spread: str, *, samples: int = 100, seed: Seed = 0) -> Mixtures:
    """Mix a ``narrow`` or ``wide`` range of compositions: of its cells, or else of its profiles with 30% noise."""
    if spread not in _CONCENTRATIONS:
        raise unknown("range of composition", spread, _CONCENTRATIONS)
    if reference.has("cells"):
        return (wide_mixtures if spread == "wide" else random_mixtures)(reference, samples=samples, seed=seed)
    even = pd.Series(1.0, reference.cell_types.sort_values())
    rna = random_shares(even, samples=samples, concentration=_CONCENTRATIONS[spread] * len(even), seed=seed)
    return mix_profiles(reference, rna, noise=0.3, seed=seed)


def _position(reference: Reference, cell_type: str) -> int:
    if cell_type not in reference.cell_types:
        raise unknown("cell type", cell_type, reference.cell_types)
    return int(reference.cell_types.get_loc(cell_type))


def _cell_number(reference: Reference, cells: int | None) -> int:
    return min(500, max(len(reference.type_codes) // 3, 1)) if cells is None else cells


def _draw_types(pool: np.ndarray, cells: int, rng: np.random.Generator, samples: int) -> np.ndarray:
    if cells < pool.sum():
        return rng.multivariate_hypergeometric(pool, cells, samples)
    return rng.multinomial(cells, pool / pool.sum(), samples)


def _by_sample(values: np.ndarray, cell_types: pd.Index) -> pd.DataFrame:
    names = pd.Index([f"mix{i + 1:03d}" for i in range(len(values))], name="sample")
    return pd.DataFrame(values, names, cell_types.rename("cell_type"))
