"""A simulated tissue: its genes, what its cell types express, and how it is sequenced."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse

from deconbook.core.bulk import Bulk
from deconbook.core.estimate import rescale, shares
from deconbook.core.reference import Reference
from deconbook.studies.labels import lineage, pool

GENES = pd.Index([f"SIM{number:04}" for number in range(1, 3001)], name="gene")
_BIOTYPES = {"protein-coding": 0.84, "ncRNA": 0.11, "pseudo": 0.03, "snoRNA": 0.02}
_CELLS_AT_ONCE = 250


def stream(*names: object) -> np.random.RandomState:
    """Give the random stream of this name. NumPy freezes ``RandomState``, so every version draws the same numbers."""
    return np.random.RandomState(crc32(repr(names).encode()))


def gene_effect(spread: float, *names: object) -> np.ndarray:
    """Give a named effect on each gene, on the natural-log scale."""
    return stream("effect", *names).normal(0, spread, len(GENES))


@dataclass(frozen=True, eq=False)
class Tissue:
    """The truth behind simulated samples.

    Attributes
    ----------
    name
        Seeds everything about it.
    types
        One row per cell type: ``share`` of the tissue's cells and ``rna`` per cell.
    broader
        Each label's broader label. A label directly under a cell type is one of its subtypes.
    """

    name: str
    types: pd.DataFrame
    broader: Mapping[str, str]

    @cached_property
    def subtypes(self) -> pd.Series:
        """The cell type of each subtype. An undivided type is its own subtype."""
        pairs = {
            subtype: name
            for name in self.types.index
            for subtype in [label for label, parent in self.broader.items() if parent == name] or [name]
        }
        return pd.Series(pairs)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """Each gene's ``biotype``, the label that it ``marks``, and its ``nuclear`` and ``ribozero`` log bias."""
        rng = stream(self.name, "genes")
        biotype = rng.choice(list(_BIOTYPES), len(GENES), p=list(_BIOTYPES.values()))
        labels = dict.fromkeys(label for subtype in self.subtypes.index for label in lineage(subtype, self.broader))
        sizes = [160 if name in self.types.index else 20 if name in self.subtypes else 80 for name in labels]
        marks = rng.permutation(np.repeat([*labels, ""], [*sizes, len(GENES) - sum(sizes)]))
        nuclear = rng.normal(0, 0.7, len(GENES)) + np.isin(biotype, ["ncRNA", "snoRNA"])
        ribozero = rng.normal(0, 0.72, len(GENES)) + 0.25 * nuclear + 2 * (biotype == "snoRNA")
        return pd.DataFrame({"biotype": biotype, "marks": marks, "nuclear": nuclear, "ribozero": ribozero}, GENES)

    @cached_property
    def _log_profiles(self) -> np.ndarray:
        rng = stream(self.name, "profiles")
        marks = self.genes["marks"].to_numpy()
        level = rng.normal(0, 1.2, len(GENES)) - (self.genes["biotype"].to_numpy() != "protein-coding")
        # Most markers are weak and a few nearly exclusive, and each leaks into some types more than others.
        strength = np.where(marks == "", 0, 0.5 + rng.exponential(1.1, len(GENES)))
        rows = []
        for subtype in self.subtypes.index:
            line = lineage(subtype, self.broader)
            drift = sum(gene_effect(0.35 if name in self.types.index else 0.25, self.name, name) for name in line)
            leak = strength * rng.uniform(0.5, 1.3, len(GENES))
            rows.append(level + drift + np.where(np.isin(marks, line), 0.35 * strength, -0.8 * leak))
        return np.array(rows)

    def profiles(self, donor: str | None = None, bias: np.ndarray | float = 0.0) -> np.ndarray:
        """Give subtypes × genes as shares of each subtype's RNA, in one donor or on average."""
        log = self._log_profiles + bias
        if donor is not None:
            rng = stream(self.name, "donor", donor)
            log = log + rng.normal(0, 0.15, len(GENES)) + rng.normal(0, 0.15, log.shape)
        values = np.exp(log)
        return values / values.sum(axis=1, keepdims=True)

    def laboratory(self, name: str, spread: float) -> np.ndarray:
        """Give another study's log bias as subtypes × genes: one part common to all cell types, and one not."""
        return gene_effect(spread, name) + np.array([gene_effect(spread / 2, name, kind) for kind in self.subtypes])

    def compositions(
        self, names: pd.Index, seed: str, *, weights: pd.Series | pd.DataFrame | float = 1.0, spread: float = 0.35
    ) -> pd.DataFrame:
        """Draw each sample's shares of cells by subtype, around the tissue's shares times ``weights`` per type."""
        rng = stream(self.name, "composition", seed)
        noise = pd.DataFrame(rng.lognormal(0, spread, (len(names), len(self.types))), names, self.types.index)
        by_type = shares(noise * self.types["share"] * weights)
        within = pd.DataFrame(rng.lognormal(0, 0.25, (len(names), len(self.subtypes))), names, self.subtypes.index)
        totals = self.by_type(within)
        return within * (by_type / totals)[self.subtypes.to_list()].to_numpy()

    def by_type(self, table: pd.DataFrame) -> pd.DataFrame:
        """Sum samples × subtypes into samples × cell types."""
        return pool(table, self.subtypes.to_dict()).rename_axis(columns="cell_type")

    def rna_shares(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Turn shares of cells by subtype into shares of RNA."""
        return rescale(cells, self.subtypes.map(self.types["rna"]))

    def expression(self, cells: pd.DataFrame, donors: pd.Series) -> np.ndarray:
        """Give samples × genes as shares of RNA, from each sample's composition and donor."""
        profiles = {donor: self.profiles(donor) for donor in donors.unique()}
        rna = self.rna_shares(cells)
        return np.array([rna.loc[name].to_numpy() @ profiles[donor] for name, donor in donors.items()])

    def cells(
        self, name: str, groups: pd.DataFrame, count: int, *, bias: np.ndarray | float = 0.0, nuclei: bool = True
    ) -> Reference:
        """Sequence about ``count`` nuclei in UMIs, or whole cells in reads.

        ``groups`` holds the shares by subtype, indexed by the labels of each group of cells, ``donor`` first.
        """
        rng = stream(self.name, "cells", name)
        bias = bias + nuclei * self.genes["nuclear"].to_numpy()
        numbers = np.array([rng.multinomial(count // len(groups), row) for row in groups.to_numpy()])
        group, subtype = np.divmod(np.repeat(np.arange(numbers.size), numbers.ravel()), numbers.shape[1])
        labels = groups.index.to_frame(index=False).iloc[group]
        labels = labels.assign(cell_type=self.subtypes.to_numpy()[subtype], subtype=self.subtypes.index[subtype])
        labels.index = pd.Index([f"{name}-{number}" for number in range(len(labels))])
        # A nucleus holds a smaller part of a large cell's RNA, and a whole cell's reads measure only depth.
        size = 350 * labels["cell_type"].map(self.types["rna"]).to_numpy() ** 0.8 if nuclei else 20_000
        depth = size * rng.lognormal(0, 0.35, len(labels))
        donor, donors = pd.factorize(labels["donor"])
        profiles = np.array([self.profiles(each, bias) for each in donors])
        # Each cell takes its bursts from its own window on one long draw, which is far quicker than a draw per count.
        shape = 3.0 if nuclei else 0.5
        bursts = np.lib.stride_tricks.sliding_window_view(rng.gamma(shape, 1 / shape, 200_000), len(GENES))
        window = rng.randint(len(bursts), size=len(labels))
        blocks = []
        for start in range(0, len(labels), _CELLS_AT_ONCE):
            part = slice(start, start + _CELLS_AT_ONCE)
            means = profiles[donor[part], subtype[part]] * bursts[window[part]] * depth[part, None]
            blocks.append(sparse.csr_array(rng.poisson(means).astype(np.float32)))
        units = "umi" if nuclei else "counts"
        return Reference.from_cells(sparse.vstack(blocks), GENES, labels, units=units, name=f"{name} (simulated)")

    def signature(self, name: str, spread: float) -> Reference:
        """Give another study's signature of whole cells, in CPM."""
        table = pd.DataFrame(self.profiles(bias=self.laboratory(name, spread)).T, GENES, self.subtypes.index)
        return Reference.from_signature(shares(self.by_type(table).T).T * 1e6, name=f"{name} (simulated)")


def sequence(
    expression: np.ndarray,
    samples: pd.Index,
    name: str,
    *,
    bias: np.ndarray | float = 0.0,
    reads: np.ndarray | float = 3e6,
) -> Bulk:
    """Draw read counts from samples × genes, with a log bias and noise of each library's own."""
    rng = stream("libraries", name)
    values = expression * np.exp(bias + rng.normal(0, 0.12, expression.shape))
    depth = reads * rng.lognormal(0, 0.1, len(samples))
    counts = rng.poisson(values * (depth / values.sum(axis=1))[:, None])
    return Bulk(pd.DataFrame(counts.T.astype(float), GENES, samples), name=f"{name} (simulated)")
