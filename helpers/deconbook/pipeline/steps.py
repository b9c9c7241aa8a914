"""The steps of ``deconbook run``, from its arguments to its results. The quick checks come before the slow work."""

import logging
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from deconbook.core.bulk import Bulk
from deconbook.core.errors import ChoiceError, InputError, NotApplicableError
from deconbook.core.estimate import Estimate
from deconbook.core.reference import Reference
from deconbook.io.bulk import read_bulk
from deconbook.io.measured import read_measured
from deconbook.io.samples import read_samples
from deconbook.io.side_tables import read_cell_sizes
from deconbook.methods.apply import deconvolve
from deconbook.methods.registry import get_method
from deconbook.pipeline.analysis import Analysis, analyse
from deconbook.pipeline.checks import comparable_shares
from deconbook.pipeline.references import on_types_of, read_references
from deconbook.pipeline.results import Comparison, Results
from deconbook.stats.batches import remove_batch_effect
from deconbook.stats.calibration import calibrate
from deconbook.stats.design import read_design
from deconbook.stats.differential import compare_genes
from deconbook.stats.groups import compare_groups
from deconbook.stats.sample_columns import NO_DONORS, column_names

log = logging.getLogger("deconbook")


def compute(arguments: Namespace, options: Mapping[str, Mapping[str, Any]]) -> Results:
    """Read the inputs, remove a batch's effect, deconvolve, calibrate and compare the groups."""
    bulk = read_bulk(arguments.bulk, units=arguments.units, layer=arguments.bulk_layer)
    samples = _sample_table(arguments, bulk)
    model: dict[str, Any] = {
        "covariates": arguments.covariate,
        "donor": _subject(arguments.subject, samples),
        "batch": arguments.batch,
    }
    design = read_design(samples, arguments.group, bulk.samples, **model) if arguments.group else None
    corrected = bulk
    if arguments.batch:
        corrected = remove_batch_effect(bulk, samples, group=design.labels.name if design else None, **model)
    settings: dict[str, Any] = {
        "markers": arguments.markers,
        "fractions": arguments.fractions,
        "cell_sizes": read_cell_sizes(arguments.cell_sizes) if arguments.cell_sizes else None,
        "seed": arguments.seed,
    }
    references = read_references(arguments)
    first = next(iter(references.values()), None)
    if arguments.measured and first is not None:
        read_measured(arguments.measured, bulk.samples, first.cell_types)
    results = Results(analyse(corrected, first, methods=arguments.method, options=options, **settings))
    leading = results.analysis.leading
    _check_leading(results.analysis, arguments)
    if arguments.samples and not arguments.group and not arguments.batch:
        results.notes.append("The sample table was not used, since neither --group nor --batch names a column of it.")
        log.info("%s", results.notes[-1])
    if arguments.batch:
        results.batch_note = corrected.notes[-1]
    if len(references) > 1:
        _try_references(results, corrected, references, {**settings, **options.get(leading.method, {})})
    if arguments.measured:
        results.calibrated = calibrate(leading, arguments.measured)
    if design:

        def compare(shares: Estimate | pd.DataFrame) -> pd.DataFrame:
            return compare_groups(shares, samples, arguments.group, **model)

        shares = compare(leading)
        genes = None
        if arguments.genes:
            log.info("Testing the genes.")
            try:
                genes = compare_genes(bulk, samples, arguments.group, leading, **model)
            except NotApplicableError as error:
                results.analysis.failed["genes"] = f"The genes could not be tested. {error}"
        results.comparison = Comparison(design, shares, _replications(results, compare), genes)
        results.notes += design.notes
    return results


def _sample_table(arguments: Namespace, bulk: Bulk) -> pd.DataFrame:
    """Read ``--samples``, or take the bulk's own table of samples."""
    if arguments.samples:
        return read_samples(arguments.samples, bulk.samples)
    if not arguments.group and not arguments.batch:
        return pd.DataFrame()
    if bulk.obs is None or bulk.obs.empty:
        raise InputError("--group and --batch name columns of a sample table. Give that table with --samples.")
    return read_samples(bulk.obs, bulk.samples)


def _subject(given: str | None, samples: pd.DataFrame) -> str:
    """Give the tests' ``donor``. They take "donor" as a wish to search, but a column that the user named must exist."""
    if given is None:
        return "donor"
    return given if given == NO_DONORS else column_names(samples, given)[0]


def _check_leading(analysis: Analysis, arguments: Namespace) -> None:
    """Refuse a leading method that cannot carry the later steps. It may lead only because those before it failed."""
    record = get_method(analysis.leading.method)
    several = len(set(arguments.reference)) > 1
    if record.share_of is None and (arguments.group or arguments.measured or several):
        cause = f"{record.title} gives scores, and this needs proportions."
    elif record.needs == "nothing" and several:
        cause = f"{record.title} finds its components without a reference, so a further one cannot move them."
    else:
        return
    raise InputError(" ".join([*analysis.failed.values(), cause, "Name another --method first."]))


def _try_references(results: Results, bulk: Bulk, references: dict[str, Reference], settings: dict[str, Any]) -> None:
    """Apply the leading method with each further reference. One that it cannot use does not lose the rest."""
    leading = results.analysis.leading
    first, *further = references
    results.references[first] = leading
    for name in further:
        try:
            estimate = deconvolve(bulk, references[name], method=leading.method, **settings)
        except ChoiceError:
            raise
        except InputError as error:
            results.analysis.failed[f"reference {name}"] = f"The reference {name} gave no result. {error}"
        else:
            log.info("The reference %s is done.", name)
            results.references[name] = estimate
            results.notes += [*references[name].notes, *estimate.notes]


def _replications(results: Results, compare: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    """Repeat the tests on the shares of each other method, and on those from each further reference."""
    leading = results.analysis.leading
    methods = comparable_shares(results.analysis)
    sources = {("method", name): shares for name, shares in methods.items() if name != leading.method}
    for name, estimate in list(results.references.items())[1:]:
        sources["reference", name] = on_types_of(leading, estimate)
    tests = []
    for (kind, source), shares in sources.items():
        with suppress(NotApplicableError):
            tests.append(compare(shares).assign(kind=kind, source=source))
    columns = ["kind", "source", "cell_type", "group", "baseline", "difference", "lower", "upper", "p"]
    return pd.concat(tests, ignore_index=True)[columns] if tests else pd.DataFrame(columns=columns)
