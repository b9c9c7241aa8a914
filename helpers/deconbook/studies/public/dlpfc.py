"""The four small files of the DLPFC benchmark of Huuki-Myers et al. (2025).

These readers are **untried on the original files**. They were run on typed extracts, which have fewer digits, rows and
columns. So they select by name and cut each number to the extracts' digits, and both should give the same results.
"""

from decimal import ROUND_DOWN, Context, Decimal
from typing import Any

import numpy as np
import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import InputError
from deconbook.core.reference import Reference
from deconbook.studies.public.files import COMMON_NAMES, as_bulk, lazy, text_table
from deconbook.studies.roles import Cohort, Lazy

SOURCE = "Huuki-Myers 2025"
_QUALITY = "preQC_colData.csv"
_ESTIMATES = "prop_long.csv"
_MIXTURES = "CIBERSORTx_Mixtures_Adjusted.txt"
_SIGNATURE = "CIBERSORTx_cell_type_sourceGEP.txt"

_DESIGN = {"Sample": "block", "BrNum": "donor", "library_type": "library_type", "library_prep": "library_prep"}
_READS = ["numReads", "numMapped", "totalMapped"]
_RATES = ["overallMapRate", "concordMapRate", "mitoRate", "totalAssignedGene", "rRNA_rate"]
_METHODS = ("Bisque", "MuSiC", "hspe", "DWLS", "BayesPrism", "CIBERSORTx")
_SEQUENCED = 113
_KEPT = 110
_MARKERS = 151
_CELL_TYPES = 7


def _checked(table: pd.DataFrame, shape: tuple[int, int], file: str) -> pd.DataFrame:
    if table.shape != shape or not table.index.is_unique or table.isna().any(axis=None):
        raise InputError(
            f"{file} should give {shape[0]} distinct rows and {shape[1]} columns with no gaps, but gives "
            f"{table.index.nunique()} and {table.shape[1]} with {table.isna().sum().sum()} gaps. "
            "Delete it, and run `deconbook fetch public`."
        )
    return table


def _columns(file: str, names: list[str]) -> pd.DataFrame:
    """Read these columns as text, so that digits are cut exactly. An absent one is all gaps."""
    return text_table(file, sep=",", dtype=str).reindex(columns=names)


def _sequenced() -> pd.DataFrame:
    names = [*_DESIGN, "round", *_READS, *_RATES]
    table = _columns(_QUALITY, ["SAMPLE_ID", *names]).set_index("SAMPLE_ID")
    table = _checked(table, (_SEQUENCED, len(names)), _QUALITY)

    samples = table[[*_DESIGN, "round"]].rename(columns=_DESIGN).replace({"library_prep": {"Bulk": "Total"}})
    samples["library_combo"] = samples["library_type"] + "_" + samples["library_prep"]
    samples[_READS] = table[_READS].astype(float).astype(int)
    samples[_RATES] = table[_RATES].map(Context(prec=5, rounding=ROUND_DOWN).create_decimal).astype(float)
    return samples.rename_axis("sample").sort_index()


def _on_markers(file: str, columns: int) -> pd.DataFrame:
    table = _checked(text_table(file, index_col=0), (_MARKERS, columns), file)
    return np.trunc(table.clip(lower=0)).sort_index()


def _bulk() -> Bulk:
    return as_bulk(_on_markers(_MIXTURES, _KEPT).sort_index(axis=1), "the DLPFC libraries", "linear")


def _signature() -> Reference:
    table = _on_markers(_SIGNATURE, _CELL_TYPES).rename(columns=COMMON_NAMES).sort_index(axis=1)
    return Reference.from_signature(table, units="cpm", name="the paired DLPFC nuclei")


def _four_decimals(text: str) -> float:
    return abs(float(Decimal(text).quantize(Decimal("0.0001"), ROUND_DOWN)))


def _estimates() -> dict[str, pd.DataFrame]:
    rows = _columns(_ESTIMATES, ["SAMPLE_ID", "cell_type", "prop", "method", "marker"])
    rows = rows[rows["marker"] == "MeanRatio_top25"]
    rows = rows.assign(sample=rows["SAMPLE_ID"], cell_type=rows["cell_type"].map(COMMON_NAMES))
    estimates = {}
    for method in _METHODS:
        table = rows[rows["method"] == method].groupby(["sample", "cell_type"])["prop"].first().unstack()
        estimates[method.lower()] = _checked(table, (_KEPT, _CELL_TYPES), _ESTIMATES).map(_four_decimals)
    return estimates


def dlpfc_cohorts() -> list[Cohort]:
    """Give the benchmark's final libraries, and the sample table of all that were sequenced, unread."""
    sequenced = lazy(_sequenced, _QUALITY)
    bulk = lazy(_bulk, _MIXTURES)
    roles: dict[str, Lazy[Any]] = {
        "bulk": bulk,
        "samples": lazy(lambda: sequenced.value.loc[bulk.value.samples], _QUALITY, _MIXTURES),
        "reference": lazy(_signature, _SIGNATURE),
        "estimates": lazy(_estimates, _ESTIMATES),
    }
    final = "110 libraries of prefrontal cortex on 151 marker genes, as CIBERSORTx adjusted them toward the nuclei"
    before = "The design and quality metrics of 113 libraries of prefrontal cortex"
    return [
        Cohort("huuki-myers", roles, final, "protocols", SOURCE),
        Cohort("huuki-myers-sequenced", {"samples": sequenced}, before, "before_qc", SOURCE),
    ]
