"""Units: the words that declare them, telling them from the evidence, and undoing logarithms."""

import re

import numpy as np
import pandas as pd

from deconbook.core.errors import ChoiceError, InputError, unknown
from deconbook.io.genes import annotate

# Each logarithm's base, and what was added before taking it.
LOGS = {"log2": (2, 0), "log2p1": (2, 1), "ln": (np.e, 0), "log1p": (np.e, 1), "log10": (10, 0), "log10p1": (10, 1)}
PER_LENGTH = ("tpm", "rpkm")
TITLES = {
    "umi": "UMI counts",
    "counts": "read counts",
    "cpm": "CPM",
    "tpm": "TPM",
    "rpkm": "RPKM or FPKM",
    "linear": "linear units",
}
LARGEST_LOG = 30
_UMI_SHARE_OF_ONES = 0.25
UNIT_IN_NAME = re.compile(r"(?<![a-z])(?:read)?(count|cpm|tpm|rpkm|fpkm)s?(?![a-z])")
_PER_MILLION = 1.005e6


def unit_word(word: str | None, linear: tuple[str, ...]) -> str | None:
    """Check a declared unit, a logarithm, or both as in ``log2p1:tpm``, and give its usual spelling."""
    if word is None:
        return None
    spelt = str(word).lower().replace("fpkm", "rpkm")
    log, _, unit = spelt.partition(":")
    if spelt not in (*linear, *LOGS) and not (log in LOGS and unit in linear):
        raise unknown("unit", str(word), (*linear, "fpkm", *LOGS))
    return spelt


def split_units(units: str | None) -> tuple[str | None, str | None]:
    """Give the logarithm that a declaration names, and the units under it."""
    log, _, unit = (units or "").partition(":")
    return (log, unit or None) if log in LOGS else (None, units)


def unit_in(name: str) -> str | None:
    """Give the one unit that the name of a column, an assay or a file states."""
    words = set(UNIT_IN_NAME.findall(name.lower().replace("fpkm", "rpkm")))
    words = words - {"count"} or words
    return words.pop().replace("count", "counts") if len(words) == 1 else None


def are_whole(values: np.ndarray) -> bool:
    """Say whether all values are whole numbers."""
    return bool((values == np.rint(values)).all())


def look_logged(values: np.ndarray) -> bool:
    """Say whether these values span no more than logarithms of expression do."""
    return values.size > 0 and values.max() <= LARGEST_LOG and not are_whole(values)


def are_compact(values: np.ndarray) -> bool:
    """Say whether values are surely logarithms: fractional and low, without the long tail of linear expression."""
    values = values[values > 0]
    if not values.size or values.max() >= 0.8 * LARGEST_LOG:
        return False
    return bool((values % 1 > 0).mean() > 0.5 and values.max() < 4 * np.quantile(values, 0.9))


def table_is_logged(values: np.ndarray, sample: np.ndarray) -> bool:
    """Say whether genes × samples, with this sample of its non-zero values, holds logarithms, rescaled or not."""
    if not sample.size or sample.max() > LARGEST_LOG or values.max() > LARGEST_LOG:
        return False
    # Shares and percentages are small too, and whole numbers are logarithms only if thousands of genes stay so low.
    totals = values.sum(axis=0)
    if sample.min() > 0 and (totals.max() < 2 or np.allclose(totals, 100, rtol=0.005)):
        return False
    return not are_whole(sample) or (len(values) > 1000 and sample.max() > 5 and np.median(sample) > sample.max() / 5)


def log_error(name: str, option: str, low: float, high: float, advice: str = "") -> InputError:
    """Build the refusal of values that look like logarithms."""
    if low >= 0 and high <= 1:
        return InputError(
            f"{name} looks log-transformed and rescaled: its values are 0 to 1, but do not sum to 1 as shares do. "
            f"That cannot be undone, so give raw counts; or use {option} linear if the values are not logarithms."
        )
    return ChoiceError(
        f"{name} looks log-transformed: its values run from {low:.3g} to {high:.3g}. Give raw counts if you have them. "
        f"Otherwise declare the transform with {option} log2, log2p1 (for log2(x + 1)), ln, log1p, log10 or log10p1 "
        f"(units= in Python), or use {option} linear if the values are not logarithms.{advice}",
        option,
        (*LOGS, "linear"),
    )


def check_logged(name: str, units: str, low: float, high: float) -> None:
    """Refuse a declared logarithm that the values rule out."""
    base, added = LOGS[units]
    if high * np.log2(base) > 2 * LARGEST_LOG:
        raise InputError(f"{name} was declared as {units}, but it holds {high:g}, too large for a logarithm.")
    if added and low < 0:
        raise InputError(f"{name} was declared as {units}, which is never negative, but it holds {low:g}.")


def unlog(values: np.ndarray, units: str) -> np.ndarray:
    """Undo one of the `LOGS`."""
    base, added = LOGS[units]
    linear = np.multiply(values, np.log(base), dtype=float)
    return (np.expm1 if added else np.exp)(linear, out=linear)


def _are_scaled_counts(column: np.ndarray) -> bool:
    """Say whether most of the smallest values are one step apart, other than that of their rounding."""
    gaps = np.diff(np.unique(column[column > 0])[:200])
    if len(gaps) < 30:
        return False
    step = np.median(gaps)
    return np.isclose(gaps, step, rtol=0.1, atol=0).mean() > 0.6 and not are_whole(np.log10(step).round(3))


def _trend_with_length(values: np.ndarray, genes: pd.Index) -> int:
    """Give -1 if longer protein-coding genes have clearly lower values, as in TPM, 1 if clearly higher, or else 0.

    The slope of log expression on log span is -0.03 to -0.2 in the public tables of TPM and RPKM, and 0.01 to 0.9 in
    those of reads along whole transcripts. RNA from nuclei rises with length in any units, so a rise alone is no proof.
    """
    known = annotate(genes)
    means = values[:, :100].mean(axis=1)
    usable = (known["biotype"] == "protein-coding").to_numpy() & (known["span"] > 0).to_numpy() & (means > 0)
    if usable.sum() < 100:
        return 0
    usable &= means >= np.quantile(means[usable], 0.25)
    (slope, _), covariance = np.polyfit(np.log(known["span"][usable]), np.log(means[usable]), 1, cov=True)
    return int(np.sign(slope)) if abs(slope) - 2 * np.sqrt(covariance[0, 0]) > 0.01 else 0


def _are_intensities(sample: np.ndarray, totals: np.ndarray) -> bool:
    """Say whether values have a microarray's background, its ceiling, and its equal totals."""
    has_background = np.quantile(sample, 0.01) > 0.05 * np.median(sample)
    return bool(has_background and sample.max() < 1e5 and totals.std() < 0.15 * totals.mean())


def table_units(
    table: pd.DataFrame, sample: np.ndarray, totals: np.ndarray, named: str | None, file: str
) -> tuple[str | None, str]:
    """Tell the units of genes × samples, or give None. Say how.

    The evidence is the ``named`` units of its columns or assay, its totals, and how its values follow gene length.
    The ``file``'s name only chooses among the units that these leave open.
    """
    values = table.to_numpy()
    per_million = np.allclose(totals, 1e6, rtol=0.005)
    # Without its top genes, which may be very short, no sample in CPM, TPM or RPKM reaches a million.
    some = values[:, :20]
    is_deep = np.median(some.sum(axis=0, where=some <= np.quantile(some, 0.99, axis=0))) > _PER_MILLION
    whole = are_whole(sample)
    if named == "rpkm" or (named in ("cpm", "tpm") and not is_deep):
        return named, "as the name of its columns or assay says"
    if whole and (not per_million or (totals == 1e6).all()):
        return "counts", "as the values are whole numbers"
    if not per_million and (sample[sample != 1] % 1 == 0).sum() > 0.2 * len(sample):
        return "counts", "estimated ones, as many values are whole numbers"
    are_named_counts = named == "counts" and not per_million
    if is_deep and not are_named_counts and _are_intensities(sample, totals):
        return "linear", "as the values are like a microarray's"
    trend = _trend_with_length(values, table.index)
    falls = trend < 0
    if are_named_counts and (is_deep or not falls):
        return "counts", "estimated ones, as the name of its columns or assay says"
    if is_deep and not falls:
        return "counts", "estimated ones, as the totals are far above a million"
    if is_deep or are_named_counts:
        return None, ""
    if falls:
        nearly_million = totals.max() <= _PER_MILLION and np.median(totals) > 7e5
        return "tpm" if nearly_million else "rpkm", "as the totals show, and long genes have lower values"
    if _are_scaled_counts(values[:, 0]):
        return "cpm", "as each column is whole counts times a factor"
    # Totals that differ as libraries' sizes do speak against any normalised unit.
    hinted = None if trend > 0 and totals.max() > 1.5 * totals.min() else unit_in(file)
    if hinted in ("cpm", "rpkm") or (hinted == "tpm" and totals.max() <= _PER_MILLION):
        return hinted, "as the file's name says, and the values allow"
    return ("counts", "as the values are whole numbers") if whole else (None, "")


def cell_units(sample: np.ndarray) -> tuple[str, str]:
    """Tell the units of single cells from a sample of their non-zero values. Say how.

    A cell's genes are mostly seen as one or two molecules, but amplification gives each molecule many reads.
    """
    if not are_whole(sample):
        return "linear", "as the values are not whole numbers"
    ones = (sample == 1).mean()
    return "umi" if ones >= _UMI_SHARE_OF_ONES else "counts", f"as {ones:.0%} of the non-zero values sampled are 1"
