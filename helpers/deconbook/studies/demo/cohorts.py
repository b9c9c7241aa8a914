"""The simulated study's further cohorts."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.estimate import shares
from deconbook.core.reference import Reference
from deconbook.studies.demo.benchmark import CORTEX
from deconbook.studies.demo.tissue import GENES, Tissue, gene_effect, sequence, stream
from deconbook.studies.roles import Lazy

SECOND_TISSUE = Tissue(
    "second tissue",
    pd.DataFrame({"share": [0.5, 0.2, 0.15, 0.1, 0.05], "rna": [3, 4, 5, 6, 10]}, [f"Type {x}" for x in "ABCDE"]),
    {},
)


class Simulated(NamedTuple):
    """A simulated cohort: its counts, its sample table, and each sample's shares of cells by subtype."""

    bulk: Bulk
    samples: pd.DataFrame
    cells: pd.DataFrame

    def without(self, dropped: tuple[str, ...]) -> Simulated:
        """Leave out these samples."""
        kept = self.samples.index.drop(list(dropped))
        return Simulated(self.bulk.on_samples(kept), self.samples.loc[kept], self.cells.loc[kept])


def roles_of(cohort: Lazy[Simulated], tissue: Tissue = CORTEX) -> dict[str, Lazy[Any]]:
    """Give the roles that every simulated cohort has."""
    return {
        "bulk": cohort.then(lambda made: made.bulk),
        "samples": cohort.then(lambda made: made.samples),
        "truth": cohort.then(lambda made: tissue.by_type(tissue.rna_shares(made.cells))),
        "cell_truth": cohort.then(lambda made: tissue.by_type(made.cells)),
    }


def numbered(prefix: str, count: int, name: str = "sample") -> pd.Index:
    """Give names that count from one."""
    return pd.Index([f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)], name=name)


def regions() -> Simulated:
    """Simulate 13 regions of 10 donors. The first is the reference's own, and later ones stray further from it."""
    names = numbered("Region ", 13, "region")
    samples = pd.MultiIndex.from_product([names, numbered("R", 10, "donor")]).to_frame(index=False)
    samples = samples.set_axis(numbered("regional", len(samples)))
    distance = np.linspace(0, 1, len(names))[:, None]
    shifts = stream("regions").normal(0, 0.9, (len(names), len(CORTEX.types))) * distance**0.5
    drift = np.array([gene_effect(0.5, name) for name in names]) * distance
    region = names.get_indexer(samples["region"])
    weights = pd.DataFrame(np.exp(shifts[region]), samples.index, CORTEX.types.index)
    cells = CORTEX.compositions(samples.index, "regions", weights=weights)
    bias = drift[region] + gene_effect(0.3, "regional laboratory")
    bulk = sequence(CORTEX.expression(cells, samples["donor"]), samples.index, "regions", bias=bias)
    return Simulated(bulk, samples, cells)


def stains(cohort: Simulated) -> pd.DataFrame:
    """Give a noisy staining signal that grows with the share of two types."""
    cells = CORTEX.by_type(cohort.cells)[["Astro", "Micro"]]
    return cells * stream("stains").lognormal(0, 0.6, cells.shape)


def changed_genes() -> pd.DataFrame:
    """Give the genes that differ in cases: some in every cell (``all``), and some in one type."""
    rng = stream("changed genes")
    where = np.repeat(["all", "Excit", "Astro"], [100, 40, 40])
    change = rng.choice([-1, 1], len(where)) * rng.uniform(0.4, 1.2, len(where))
    genes = GENES[rng.permutation(len(GENES))[: len(where)]]
    return pd.DataFrame({"cell_type": where, "log2_fold_change": change}, genes).sort_index()


def case_control() -> Simulated:
    """Simulate 43 cases and 63 controls. Cases have more astrocytes and microglia, and some changed genes."""
    rng = stream("case-control")
    names = numbered("person", 106)
    case = rng.permutation(len(names)) < 43
    covariates = {
        "donor": names,
        "diagnosis": np.where(case, "Case", "Control"),
        "age": rng.randint(5, 68, len(names)),
        "sex": rng.choice(["F", "M"], len(names)),
        "rin": rng.normal(7, 0.9, len(names)).round(1),
    }
    samples = pd.DataFrame(covariates, names)
    weights = pd.DataFrame(1.0, names, CORTEX.types.index)
    weights.loc[case, ["Astro", "Micro"]] = 1.4
    cells = CORTEX.compositions(names, "case-control", weights=weights, spread=0.3)
    changes = changed_genes().reindex(GENES)
    affected = np.array([changes["cell_type"].isin(["all", name]) for name in CORTEX.subtypes])
    fold = 2 ** np.where(affected, changes["log2_fold_change"], 0)
    rows = zip(CORTEX.rna_shares(cells).to_numpy(), names, case, strict=True)
    expression = np.array([rna @ (CORTEX.profiles(name) * (fold if ill else 1)) for rna, name, ill in rows])
    bias = np.outer(samples["rin"] - 7, gene_effect(0.05, "rin")) + np.outer(samples["age"], gene_effect(0.002, "age"))
    bias += gene_effect(0.3, "case-control laboratory")
    return Simulated(sequence(expression, names, "case-control", bias=bias), samples, cells)


def purified() -> Simulated:
    """Simulate four donors' samples of each type, each with a few cells of the other types."""
    design = pd.MultiIndex.from_product([CORTEX.types.index.rename("cell_type"), numbered("P", 4, "donor")])
    samples = design.to_frame(index=False).set_axis(numbered("purified", len(design)))
    wanted = pd.get_dummies(samples["cell_type"], dtype=float)[CORTEX.types.index]
    cells = CORTEX.compositions(samples.index, "purified", weights=wanted / CORTEX.types["share"] + 0.015)
    bias = gene_effect(0.4, "purifying laboratory")
    bulk = sequence(CORTEX.expression(cells, samples["donor"]), samples.index, "purified", bias=bias)
    return Simulated(bulk, samples, cells)


def purified_signature(cohort: Simulated) -> Reference:
    """Average the purified samples of each type."""
    table = cohort.bulk.cpm().T.groupby(cohort.samples["cell_type"]).mean().T
    return Reference.from_signature(table, name="purified (simulated)")


def second_tissue() -> Simulated:
    """Simulate 16 samples of a tissue with five other cell types."""
    names = numbered("tissue", 16)
    samples = pd.DataFrame({"donor": names, "block": names}, names)
    cells = SECOND_TISSUE.compositions(names, "samples")
    return Simulated(
        sequence(SECOND_TISSUE.expression(cells, samples["donor"]), names, "second-tissue"), samples, cells
    )


def second_tissue_nuclei(cohort: Simulated) -> Reference:
    """Sequence nuclei of those samples."""
    groups = cohort.cells.set_axis(pd.MultiIndex.from_frame(cohort.samples))
    return SECOND_TISSUE.cells("second-tissue", groups, 1600)


def outside_cells(
    name: str, donors: int, count: int, *, weights: pd.Series | float = 1.0, nuclei: bool = True
) -> Reference:
    """Sequence cells of other donors in another laboratory, which captures the types with these weights."""
    groups = shares(CORTEX.compositions(numbered(f"{name} ", donors, "donor"), name, weights=weights))
    return CORTEX.cells(name, groups, count, bias=CORTEX.laboratory(name, 0.3), nuclei=nuclei)


def by_subtype(nuclei: Reference) -> Reference:
    """Label the same nuclei by subtype."""
    labels = nuclei.cell_labels
    return replace(nuclei, labels=labels.assign(cell_type=labels["subtype"]), name="subtypes (simulated)")
