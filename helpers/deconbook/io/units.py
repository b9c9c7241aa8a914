"""Units: the words that declare them, telling them from the values, and undoing logarithms."""

import re

import numpy as np

from deconbook.core.bulk import BULK_UNITS
from deconbook.core.errors import InputError, unknown
from deconbook.core.reference import REFERENCE_UNITS

# Each logarithm's base, and what was added before taking it.
LOGS = {"log2": (2, 0), "log2p1": (2, 1), "ln": (np.e, 0), "log1p": (np.e, 1), "log10": (10, 0), "log10p1": (10, 1)}
BULK_UNIT_WORDS = (*BULK_UNITS, "fpkm", *LOGS)
REFERENCE_UNIT_WORDS = (*REFERENCE_UNITS, "fpkm", *LOGS)
TITLES = {
    "umi": "UMI counts",
    "counts": "read counts",
    "cpm": "CPM",
    "tpm": "TPM",
    "rpkm": "RPKM or FPKM",
    "linear": "linear units",
}
_LARGEST_LOG = 30
_UMI_SHARE_OF_ONES = 0.25


def unit_word(word: str | None, accepted: tuple[str, ...]) -> str | None:
    """Check a declared unit, and give its usual spelling."""
    if word is not None and str(word).lower() not in accepted:
        raise unknown("unit", str(word), accepted)
    return word and word.lower().replace("fpkm", "rpkm")


def are_whole(values: np.ndarray) -> bool:
    """Say whether all values are whole numbers."""
    return bool((values == np.rint(values)).all())


def look_logged(values: np.ndarray) -> bool:
    """Say whether these values span no more than logarithms of expression do."""
    return values.size > 0 and values.max() <= _LARGEST_LOG and not are_whole(values)


def log_error(name: str, option: str, low: float, high: float) -> InputError:
    """Build the refusal of values that look like logarithms."""
    return InputError(
        f"{name} looks log-transformed: its values run from {low:.3g} to {high:.3g}. Give raw counts if you have them. "
        f"Otherwise declare the transform with {option} log2, log2p1 (for log2(x + 1)), ln, log1p, log10 or log10p1 "
        f"(units= in Python), or use {option} linear if the values are not logarithms."
    )


def check_logged(name: str, units: str, low: float, high: float) -> None:
    """Refuse a declared logarithm that the values rule out."""
    base, added = LOGS[units]
    if high * np.log2(base) > 2 * _LARGEST_LOG:
        raise InputError(f"{name} was declared as {units}, but it holds {high:g}, too large for a logarithm.")
    if added and low < 0:
        raise InputError(f"{name} was declared as {units}, which is never negative, but it holds {low:g}.")


def unlog(values: np.ndarray, units: str) -> np.ndarray:
    """Undo one of the `LOGS`."""
    base, added = LOGS[units]
    linear = np.multiply(values, np.log(base), dtype=float)
    return (np.expm1 if added else np.exp)(linear, out=linear)


def _are_scaled_counts(column: np.ndarray) -> bool:
    """Say whether the smallest values are all multiples of one step, other than that of their rounding."""
    levels = np.unique(column[column > 0])[:30]
    if len(levels) < 30:
        return False
    step = np.diff(levels).min()
    return np.allclose(levels / step, np.rint(levels / step), atol=0.02) and not are_whole(np.log10(step).round(3))


def table_units(sample: np.ndarray, totals: np.ndarray, first: np.ndarray, name: str) -> tuple[str, str]:
    """Tell a table's units from some non-zero values, its column totals, its first column and its name. Say how."""
    words = re.findall(r"(?<![a-z])(cpm|tpm|rpkm|fpkm)s?(?![a-z])", name.lower().replace("fpkm", "rpkm"))
    named = words[0] if len(set(words)) == 1 else None
    per_million = np.allclose(totals, 1e6, rtol=0.005)
    if named and (per_million or not are_whole(sample)):
        return named, "as the file's name says"
    if are_whole(sample):
        return "counts", "as the values are whole numbers"
    if per_million and _are_scaled_counts(first):
        return "cpm", "as each column is whole counts scaled to a million"
    if per_million:
        return "linear", "CPM or TPM, as each column sums to a million"
    if (sample == np.rint(sample)).mean() > 0.3 and np.median(totals) > 2e6:
        return "counts", "estimated ones, as many values are whole numbers"
    return "linear", "as the values do not show which"


def cell_units(sample: np.ndarray) -> tuple[str, str]:
    """Tell the units of single cells from a sample of their non-zero values. Say how.

    A cell's genes are mostly seen as one or two molecules, but amplification gives each molecule many reads.
    """
    if not are_whole(sample):
        return "linear", "as the values are not whole numbers"
    ones = (sample == 1).mean()
    return "umi" if ones >= _UMI_SHARE_OF_ONES else "counts", f"as {ones:.0%} of the non-zero values sampled are 1"
