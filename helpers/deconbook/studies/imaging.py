"""What was measured under the microscope: counts of stained cells, and their sizes."""

import pandas as pd

from deconbook.core.errors import InputError, listing
from deconbook.studies.published import published_table

MEASURED = ("section", "block", "donor", "panel", "cell_type", "confidence", "cells", "proportion", "nuclei_proportion")
ROUGH_SIZES = (
    "Shares of cells rest on RNA per cell as measured in other people's prefrontal cortex (copies of AKT3; "
    "Huuki-Myers et al. 2025), where a neuron has three times a glial cell's. They are rough: that study's other two "
    "measures put the ratio at 1.2 and 4.5. Prefer shares of RNA for tests between groups."
)
# The nuclei that the same study sequenced from the same tissue.
_NEURONS = pd.Series({"Excit": 24_809, "Inhib": 11_067})


def complete_measured(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Check a table of measured proportions, and fill in the columns that it need not have."""
    if absent := [column for column in ("block", "cell_type", "proportion") if column not in table]:
        raise InputError(f"{name} needs the column {listing(absent)}. It has {listing(table.columns, 12)}.")
    for column in table.columns.intersection(["proportion", "nuclei_proportion"]):
        check_shares(table[[column]], name)
    defaults = {"section": table["block"], "donor": table["block"], "panel": "all", "confidence": "OK"}
    table = table.assign(**{column: value for column, value in defaults.items() if column not in table})
    table = table.reindex(columns=MEASURED).astype(dict.fromkeys(MEASURED[:6], str))
    repeated = table[table.duplicated(["section", "panel", "cell_type"])]
    if len(repeated):
        raise InputError(f"{name} has two rows for one cell type in {listing(repeated['section'].unique())}.")
    return table.dropna(subset="proportion").reset_index(drop=True)


def check_shares(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Refuse anything but fractions and gaps."""
    for column, values in table.items():
        if not pd.api.types.is_numeric_dtype(values) or not values.dropna().between(0, 1).all():
            raise InputError(f"In {name}, '{column}' must hold fractions between 0 and 1, not text or percentages.")
    return table.astype(float)


def measured_cell_sizes() -> pd.DataFrame:
    """Give the sizes that Huuki-Myers et al. (2025) measured. Oligo and OPC share a stain, and so a size."""
    table = published_table("cell_sizes").set_index("cell_type").astype(float)
    table = table.rename(columns={"akt3_copies": "akt3", "area_times_akt3": "area_x_akt3"})
    table.loc["OPC"] = table.loc["OligoOPC"]
    return table.rename(index={"EndoMural": "Endo", "OligoOPC": "Oligo"}).sort_index()


def measured_rna_per_cell() -> pd.Series:
    """Give each type's copies of AKT3, which follow a cell's total RNA. ``Neuron`` has the mean over all neurons."""
    copies = measured_cell_sizes()["akt3"].copy()
    copies["Neuron"] = copies[_NEURONS.index] @ _NEURONS / _NEURONS.sum()
    copies["OligoOPC"] = copies["Oligo"]
    return copies
