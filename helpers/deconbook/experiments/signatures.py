"""How much the choice of signature matters: accuracy on mixtures and purified samples, and agreement on bulk."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from deconbook.benchmark.consistency import correlation
from deconbook.benchmark.grid import SUTTON_SETS, run_grid
from deconbook.benchmark.mixtures import Mixtures
from deconbook.benchmark.scoring import BASELINE, ENDS, accuracy_table
from deconbook.core.reference import Reference
from deconbook.experiments.reference_ranking import BETWEEN, SHARED, Ranking, rank_references
from deconbook.io.matching import match_inputs
from deconbook.stats.blend import blend_signatures
from deconbook.studies.roles import Cohort, Study


def has_outsider(study: Study, sources: Sequence[str], names: Collection[str], least: int = 1) -> bool:
    """Say whether there are sources to mix, and for each at least so many of these references that owe it nothing."""
    return min((sum(not study.same_source(source, name) for name in names) for source in sources), default=0) >= least


def _accuracy(mixed: Mixtures, references: Mapping[str, Reference], methods: Sequence[str]) -> pd.DataFrame:
    estimates = run_grid(mixed.bulk, references, methods, SUTTON_SETS).by("reference", "method")
    table = accuracy_table(estimates, mixed.rna, names=("reference", "method"))
    baseline = {f"baseline{end}": table.loc[(BASELINE, ""), f"nmae{end}"] for end in ENDS}
    return table.drop(BASELINE, level=0).assign(**baseline)


def signature_accuracy(
    study: Study, mixtures: Mapping[str, Mixtures], references: Mapping[str, Reference], methods: Sequence[str]
) -> pd.DataFrame:
    """Score every method with every reference on each source's mixtures.

    Returns
    -------
    One row per ``source``, ``reference`` and ``method``: the measures of `accuracy_table`, ``baseline`` and its
    interval for the nmae of the mean composition, and ``own_source``, which is true where the score is flattered.
    """
    tables = {source: _accuracy(mixed, references, methods) for source, mixed in mixtures.items()}
    table = pd.concat(tables, names=["source"])
    return table.assign(own_source=[study.same_source(source, reference) for source, reference, _ in table.index])


def method_accuracy(scores: pd.DataFrame, method: str) -> pd.DataFrame:
    """Give one method's rows of `signature_accuracy`, each source with its baseline. A dagger marks its own source."""
    tables = {}
    for source, part in scores.xs(method, level="method").groupby("source", sort=False):
        rows = part.droplevel("source")
        constant = {f"nmae{end}": rows[f"baseline{end}"].iloc[0] for end in ENDS} | {"within": 0.0}
        rows = rows.rename(index={name: f"{name} †" for name in rows.index[rows["own_source"]]})
        tables[source] = pd.concat([rows, pd.DataFrame(constant, [BASELINE])])
    return pd.concat(tables, names=["mixtures of", "signature"])


def blend_accuracy(
    study: Study, scores: pd.DataFrame, mixtures: Mapping[str, Mixtures], references: Mapping[str, Reference]
) -> pd.DataFrame:
    """Blend the signatures of each source's species that owe it nothing, and give the nmae beside the members'.

    ``scores`` are from `signature_accuracy`, and each figure is a mean over its methods.
    """
    facts, methods, rows = study.reference_facts, list(scores.index.unique("method")), {}
    for source, mixed in mixtures.items():
        errors = mean_errors(scores.loc[source], "reference")
        members = facts.loc[errors.index]
        errors = errors[(members["species"] == facts.loc[source, "species"]) & (members["material"] != "mixed")]
        if len(errors) > 1:
            tables = [match_inputs(mixed.bulk, references[name])[1].signature() for name in errors.index]
            blend = _accuracy(mixed, {"blend": Reference.from_signature(blend_signatures(tables))}, methods)
            rows[source] = [list(errors.index), errors.mean(), errors.min(), blend["nmae"].mean()]
    columns = ["members", "mean member", "best member", "blend"]
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="mixtures of"), columns)


def mean_errors(scores: pd.DataFrame, by: str | list[str]) -> pd.Series:
    """Average the nmae of `signature_accuracy` by these levels, least first, leaving out the flattered scores."""
    return scores.loc[~scores["own_source"], "nmae"].groupby(by).mean().sort_values()


def variance_shares(scores: pd.DataFrame) -> pd.DataFrame:
    """Split the variance of log nmae on each source between the reference, the method, and their interaction."""
    errors = np.log(scores.loc[~scores["own_source"], "nmae"])
    errors -= errors.groupby("source").transform("mean")
    parts = pd.DataFrame({name: errors.groupby(["source", name]).transform("mean") for name in ("reference", "method")})
    squares = (parts.assign(interaction=errors - parts.sum(axis=1)) ** 2).groupby("source", sort=False).sum()
    return squares.div(squares.sum(axis=1), axis=0)


def fit_against_error(
    scores: pd.DataFrame, mixtures: Mapping[str, Mixtures], references: Mapping[str, Reference], method: str
) -> pd.DataFrame:
    """Give each source and independent reference's row of `rank_references`, beside ``nmae`` and ``within``."""
    errors = scores.loc[~scores["own_source"], ["nmae", "within"]].xs(method, level="method")
    fits = {
        source: rank_references(
            mixtures[source].bulk, {name: references[name] for name in part.index.unique("reference")}, method=method
        ).table
        for source, part in errors.groupby("source", sort=False)
    }
    return pd.concat(fits, names=errors.index.names).join(errors)


def fit_agreement(table: pd.DataFrame) -> pd.DataFrame:
    """Give the rank correlation of each fit in `fit_against_error` with each score, within each source."""
    parts = {source: part.corr("spearman") for source, part in table.groupby("source", sort=False)}
    agreement = pd.concat(parts, names=["mixtures of", "measure of fit"])[["nmae", "within"]]
    return agreement[agreement.index.isin([SHARED, BETWEEN], level=1)]


def estimate_agreement(rankings: Mapping[str, Ranking]) -> pd.DataFrame:
    """Compare the estimates of one bulk table, from each method's ranking of the signatures of a `Panel`.

    Returns
    -------
    By what differs between two estimates (``method`` or ``signature``) and by cell type: their correlation ``r``
    across the samples, and ``shift``, the gap between their means. Both are averaged over the pairs.
    """
    tables = {(m, name): found.values for m, ranking in rankings.items() for name, found in ranking.estimates.items()}
    rows = [
        (
            "signature" if first[0] == second[0] else "method",
            name,
            correlation(x[[name]], y[[name]], "within"),
            abs(x[name].mean() - y[name].mean()),
        )
        for (first, x), (second, y) in combinations(tables.items(), 2)
        if first[0] == second[0] or first[1] == second[1]
        for name in x
    ]
    return (
        pd.DataFrame(rows, columns=["what differs", "cell_type", "r", "shift"])
        .groupby(["what differs", "cell_type"])
        .mean()
    )


def purity(study: Study, cohort: Cohort, references: Mapping[str, Reference], method: str) -> pd.DataFrame:
    """Give samples × references: the share that each purified sample's own type gets."""
    sorted_as = cohort.samples["cell_type"]
    found = {}
    for name, estimate in run_grid(cohort.bulk, references, [method], SUTTON_SETS).by("reference").items():
        labels = study.common_labels(estimate.values.columns, sorted_as.unique())
        own = np.equal.outer(sorted_as.map(labels).to_numpy(), estimate.values.columns.map(labels).to_numpy())
        found[name] = (estimate.proportions * own).sum(axis=1).where(own.any(axis=1))
    return pd.DataFrame(found)


def errors_by_origin(study: Study, scores: pd.DataFrame) -> pd.DataFrame:
    """Put each signature's `mean_errors` beside the facts of its origin, least error first."""
    errors = mean_errors(scores, "reference")
    return study.reference_facts.loc[errors.index, ["material", "species", "platform", "region"]].assign(nmae=errors)


def errors_by_fact(origins: pd.DataFrame) -> pd.DataFrame:
    """Average `errors_by_origin` over the signatures of each material and each species."""
    groups = {
        fact: origins.groupby(fact)["nmae"].agg(signatures="size", nmae="mean") for fact in ("material", "species")
    }
    return pd.concat(groups, names=["property", "value"])
