"""The simulated benchmark: blocks of cortex, each sequenced six ways, as nuclei, and imaged.

The sizes are those of Huuki-Myers et al. (2025).
"""

from functools import cache

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.estimate import rescale
from deconbook.core.reference import Reference
from deconbook.studies.demo.tissue import GENES, Tissue, gene_effect, sequence, stream
from deconbook.studies.derived import nuclei_proportions
from deconbook.studies.imaging import MEASURED
from deconbook.studies.labels import BROADER, pool

# Median shares in the images (Oligo and OPC divided as their nuclei are), AKT3 copies, and nuclei sequenced.
_TYPES = pd.DataFrame(
    {
        "imaged": [0.09, 0.04, 0.23, 0.11, 0.03, 0.018, 0.102],
        "rna": [3, 3, 10, 7, 2, 3, 3],
        "nuclei": [3979, 2157, 24809, 11067, 1601, 1940, 10894],
    },
    ["Astro", "Endo", "Excit", "Inhib", "Micro", "OPC", "Oligo"],
)
_SUBTYPES = {
    f"{name}_{letter}": name
    for name, letters in [("Astro", "AB"), ("Excit", "ABC"), ("Inhib", "ABC")]
    for letter in letters
}
CORTEX = Tissue("cortex", _TYPES.assign(share=_TYPES["imaged"] / _TYPES["imaged"].sum()), BROADER | _SUBTYPES)
CAPTURE = _TYPES["nuclei"] / _TYPES["imaged"]

_PANELS = {"Circle": ["Astro", "Endo", "Inhib"], "Star": ["Excit", "Micro", "OligoOPC"]}
_CONFIDENCE = {"Circle": {"High": 9, "OK": 3, "Low": 7}, "Star": {"High": 4, "OK": 9, "Low": 2}}
_IMAGING_NOISE = {"High": 0.2, "OK": 0.3, "Low": 0.7}
# The typical value of each rate in polyA and in RiboZeroGold libraries, and its spread on the logit scale.
_RATES = {
    "mitoRate": (0.12, 0.03, 0.25),
    "rRNA_rate": (4e-5, 1e-5, 0.4),
    "totalAssignedGene": (0.7, 0.4, 0.15),
    "overallMapRate": (0.95, 0.9, 0.2),
}
NEVER_SEQUENCED = "D08_mid_polyA_Cyto"
POORLY_MAPPED = "D01_mid_RiboZeroGold_Nuc"
SHALLOW = "D02_mid_polyA_Cyto"
DEGRADED = "D06_post_polyA_Nuc"
FAILING = POORLY_MAPPED, SHALLOW, DEGRADED


@cache
def blocks() -> pd.DataFrame:
    """Give the shares of cells by subtype in 19 blocks of 10 donors."""
    positions = ("ant", "mid", "post")
    pairs = [(f"D{i + 1:02}", f"D{i + 1:02}_{positions[(i + step) % 3]}") for i in range(10) for step in (0, 1)]
    index = pd.MultiIndex.from_tuples(pairs[:19], names=["donor", "block"])
    # Blocks differ most in how much white matter they include.
    white_matter = pd.DataFrame(1.0, index, _TYPES.index).assign(Oligo=stream("white matter").lognormal(0, 0.5, 19))
    return CORTEX.compositions(index, "blocks", weights=white_matter, spread=0.25)


def libraries() -> pd.DataFrame:
    """Give the design and quality metrics of the 113 sequenced libraries."""
    rows = {
        f"{block}_{kind}_{prep}": (donor, block, kind, prep, f"{kind}_{prep}", "1" if number < 7 else "2")
        for number, (donor, block) in enumerate(blocks().index)
        for kind in ("polyA", "RiboZeroGold")
        for prep in ("Cyto", "Total", "Nuc")
    }
    columns = ["donor", "block", "library_type", "library_prep", "library_combo", "round"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).drop(NEVER_SEQUENCED).rename_axis("sample")
    rng = stream("quality")
    for name, (polya, ribozero, spread) in _RATES.items():
        typical = np.where(table["library_type"] == "polyA", polya, ribozero)
        odds = typical / (1 - typical) * np.exp(spread * rng.standard_t(8, len(table)))
        table[name] = odds / (1 + odds)
    table["numReads"] = rng.lognormal(np.log(6e6), 0.15, len(table)).round()
    table.loc[POORLY_MAPPED, ["overallMapRate", "totalAssignedGene"]] *= 0.4
    table.loc[SHALLOW, "numReads"] //= 20
    table["concordMapRate"] = table["overallMapRate"] * rng.uniform(0.94, 0.98, len(table))
    table["numMapped"] = (table["numReads"] * table["overallMapRate"]).round()
    table["totalMapped"] = (table["numMapped"] * (1 - table["mitoRate"])).round()
    return table


def library_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Give each library its block's shares of cells."""
    return blocks().droplevel("donor").loc[table["block"]].set_axis(table.index)


def library_counts(table: pd.DataFrame) -> Bulk:
    """Sequence the libraries. Library type moves the counts most, then extraction, then quality and round."""
    nuclear, ribozero = CORTEX.genes[["nuclear", "ribozero"]].to_numpy().T
    effects = [
        ((table["library_type"] == "RiboZeroGold") - 0.5, ribozero),
        (table["library_prep"].map({"Cyto": -0.25, "Total": 0, "Nuc": 0.25}), nuclear),
        (table["library_prep"] != "Total", gene_effect(0.2, "fractionation kit")),
        (table["round"] == "2", gene_effect(0.04, "round")),
        (table.index.isin([POORLY_MAPPED, DEGRADED]), gene_effect(0.9, "degradation")),
    ]
    for name in ("mitoRate", "rRNA_rate", "totalAssignedGene"):
        log = np.log(table[name])
        effects.append((log - log.groupby(table["library_type"]).transform("median"), gene_effect(0.12, name)))
    bias = sum(np.outer(np.asarray(amount, float), effect) for amount, effect in effects)
    reads = (table["numMapped"] * table["totalAssignedGene"]).to_numpy()
    return sequence(
        CORTEX.expression(library_cells(table), table["donor"]), table.index, "bulk", bias=bias, reads=reads
    )


def paired_nuclei() -> Reference:
    """Sequence each block's nuclei. Types are captured unequally, and differently in each block."""
    noise = stream("capture").lognormal(0, 0.3, blocks().shape)
    return CORTEX.cells("paired", rescale(blocks() * noise, CORTEX.subtypes.map(CAPTURE)), 4000)


def imaging(nuclei: Reference) -> pd.DataFrame:
    """Image sections with two panels of three stains. A stain finds only some of its cells; the rest are ``Other``."""
    rng = stream("imaging")
    stained = {"Oligo": "OligoOPC", "OPC": "OligoOPC"}
    true = pool(CORTEX.by_type(blocks()), stained)
    sequenced = pool(nuclei_proportions(nuclei), stained)
    rows = []
    for panel, types in _PANELS.items():
        grades = np.repeat(list(_CONFIDENCE[panel]), list(_CONFIDENCE[panel].values())).tolist()
        for position, grade in zip(rng.permutation(len(true)), grades, strict=False):
            donor, block = true.index[position]
            found = _TYPES["imaged"].sum() * rng.lognormal(0, _IMAGING_NOISE[grade], len(types))
            seen = true.iloc[position][types].to_numpy() * np.minimum(found, 1)
            counts = rng.multinomial(int(rng.normal(41_000, 6_000)), [*seen, 1 - seen.sum()])
            by_nuclei = [*sequenced.loc[block, types], np.nan]
            for name, cells, share in zip([*types, "Other"], counts, by_nuclei, strict=True):
                rows.append((f"{block}_{panel}", block, donor, panel, name, grade, cells, cells / counts.sum(), share))
    return pd.DataFrame(rows, columns=MEASURED).sort_values("section", kind="stable", ignore_index=True)


def gene_sets() -> dict[str, list[str]]:
    """Give sets that follow each technical bias and each cell type, and sets drawn at random."""
    rng = stream("gene sets")
    genes = CORTEX.genes
    pools = {
        "favoured by polyA": genes["ribozero"] < -0.5,
        "favoured by RiboZeroGold": genes["ribozero"] > 0.7,
        "cytoplasmic": genes["nuclear"] < -0.4,
        "nuclear": genes["nuclear"] > 0.7,
    } | {f"{name} genes": genes["marks"] == name for name in _TYPES.index}
    chosen = {name: {*rng.choice(GENES[among], 50), *rng.choice(GENES, 20)} for name, among in pools.items()}
    chosen |= {f"random {number:02}": {*rng.choice(GENES, rng.randint(20, 150))} for number in range(1, 31)}
    return {f"simulated set: {name}": sorted(members) for name, members in chosen.items()}


def known_markers() -> pd.DataFrame:
    """Give the genes that were made markers of each cell type."""
    marks = CORTEX.genes["marks"]
    return marks[marks.isin(_TYPES.index)].rename("cell_type").reset_index()
