"""What the imaging counts hold, and how far nuclei and constant guesses agree with them."""

from dataclasses import replace

import pandas as pd

from deconbook.benchmark.measured import confident_rows, imaged_proportions
from deconbook.benchmark.scoring import accuracy_by_type
from deconbook.benchmark.truth import Truth
from deconbook.studies.labels import pool
from deconbook.studies.roles import Study

_GRADES = ("High", "OK", "Low")
_PAPER_MEDIANS = {"Astro": 0.09, "Endo": 0.04, "Excit": 0.23, "Inhib": 0.11, "Micro": 0.03, "OligoOPC": 0.12}


def section_counts(measured: pd.DataFrame) -> pd.DataFrame:
    """Count each panel's sections by confidence, and give the median number of cells in those that are kept."""
    table = measured.groupby(["panel", "confidence"], observed=True)["section"].nunique().unstack(fill_value=0)
    table = table[[grade for grade in _GRADES if grade in table] + [name for name in table if name not in _GRADES]]
    cells = confident_rows(measured).groupby(["panel", "section"], observed=True)["cells"].sum(min_count=1)
    kept = cells.groupby("panel", observed=True)
    return table.assign(**{"Median cells, without Low": kept.median()}).dropna(axis=1, how="all")


def panel_shares(measured: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Give blocks × cell types for each panel, with ``Other`` last and without the sections of low confidence."""
    tables = {}
    for panel, rows in confident_rows(measured).groupby("panel", observed=True):
        table = rows.pivot_table("proportion", "block", "cell_type", observed=True).fillna(0)
        tables[str(panel)] = table[sorted(table.columns, key=lambda name: name == "Other")]
    return tables


def sequenced_shares(study: Study) -> pd.DataFrame:
    """Give blocks × imaged types: the shares of sequenced nuclei, from their own table or else the imaging table."""
    imaged = imaged_proportions(study.measured).columns
    if study.has("nuclei_proportions"):
        nuclei = pool(study.nuclei_proportions, study.common_labels(study.nuclei_proportions.columns, imaged))
    else:
        nuclei = study.measured.pivot_table("nuclei_proportion", "block", "cell_type")
    return nuclei.reindex(columns=imaged).astype(float)


def with_nuclei(truth: Truth, nuclei: pd.DataFrame) -> Truth:
    """Keep the imaged shares that the nuclei also give, in the cell types that have at least three such blocks."""
    both = truth.proportions[nuclei.reindex_like(truth.proportions).notna()]
    return replace(truth, proportions=both.dropna(axis=1, thresh=3).dropna(how="all"))


def nuclei_agreement(truth: Truth, nuclei: pd.DataFrame, *, draws: int = 500, seed: int = 0) -> pd.DataFrame:
    """Score the shares of sequenced nuclei against the images, one row of `accuracy_table` per cell type.

    The columns ``blocks``, ``imaged`` and ``nuclei`` hold the number of blocks with both, and the two means in them.
    """
    truth = with_nuclei(truth, nuclei)
    table = accuracy_by_type({"nuclei": nuclei}, truth, draws=draws, seed=seed).xs("nuclei", level=1)
    imaged = truth.proportions
    return table.assign(blocks=imaged.count(), imaged=imaged.mean(), nuclei=truth.align(nuclei)[imaged.notna()].mean())


def constant_guesses(truth: Truth, nuclei: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Give further estimates that use no bulk data.

    They are the mean nuclei of all blocks, equal shares, and for each block the mean image of the other donors.
    Those that cannot be given for every cell type are left out.
    """
    known = truth.proportions
    donors = known.index.to_series() if truth.donors is None else truth.donors.reindex(known.index)
    guesses = {
        "all blocks' nuclei": replace(truth, baseline=nuclei.mean()).guess,
        "equal shares": pd.DataFrame(1 / len(known.columns), known.index, known.columns),
        "other donors' images": pd.DataFrame({block: known[donors != own].mean() for block, own in donors.items()}).T,
    }
    return {name: guess for name, guess in guesses.items() if guess.notna().all(axis=None)}


def type_summary(imaged: pd.DataFrame) -> pd.DataFrame:
    """Give each type's number of blocks and its median, lowest and highest share, beside the paper's median."""
    columns = {"Blocks": imaged.count(), "Median": imaged.median(), "Lowest": imaged.min(), "Highest": imaged.max()}
    return pd.DataFrame(columns | {"Paper's median": pd.Series(_PAPER_MEDIANS)}, imaged.columns)


def agreement_table(agreement: pd.DataFrame) -> pd.DataFrame:
    """Lay out the result of `nuclei_agreement` for display, rounded as in the paper."""
    titles = {"blocks": "Blocks", "imaged": "Mean imaged", "nuclei": "Mean in nuclei", "rmse": "RMSE"}
    titles |= {"relative_rmse": "Relative RMSE", "pearson": "r", "pearson_lower": "r from", "pearson_upper": "r to"}
    table = agreement[list(titles)].rename(columns=titles)
    return table.assign(**{"Relative RMSE": table["Relative RMSE"].map("{:#.3g}".format)})
