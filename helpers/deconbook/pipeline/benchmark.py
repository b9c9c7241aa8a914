"""The work of ``deconbook benchmark`` and ``db.benchmark``: from methods and a study to scores and a report."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from deconbook.benchmark.cases import Case, bulk_cases, mixture_cases
from deconbook.benchmark.exchange import estimate_files, export_cases, read_estimates
from deconbook.benchmark.leaderboard import (
    BASELINES,
    Attempts,
    attempt_case,
    check_ranked,
    contestants,
    rankings,
    score_case,
)
from deconbook.benchmark.scoring import BASELINE
from deconbook.core.errors import InputError, listing
from deconbook.core.outputs import check_outputs, staged
from deconbook.markers.sets import check_gene_set
from deconbook.methods.record import Method
from deconbook.methods.registry import MethodLike, get_method
from deconbook.studies.roles import Study
from deconbook.studies.study import load_study

log = logging.getLogger("deconbook")


def benchmark(
    methods: Sequence[MethodLike] | MethodLike = (),
    *,
    study: str | Path | Study | Sequence[Case] | None = None,
    estimates: Mapping[str, str | Path] | None = None,
    markers: str | None = None,
    seed: int = 0,
    export: str | Path | None = None,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Score methods, beside two baselines, on cases whose composition is known.

    Parameters
    ----------
    methods
        Names, Python files or `Method` objects. By default, every method that gives shares of the reference's types.
    study
        A study, its name or file, or a list of its cases. By default, the built-in cases that are at hand: the bulk of
        ``real`` and the mixtures of ``public``, or else the simulated ``demo``. The default downloads nothing.
    estimates
        Other programs' results: for each name, a folder with one table ``CASE.tsv`` of samples × cell types per case.
    markers
        A gene set for all methods. By default, each method's own.
    seed
        For the mixtures, the methods and the intervals.
    export
        A folder to write the cases into, as plain files.
    out
        A folder for ``scores.tsv`` and ``report.html``.

    Returns
    -------
    One row per ``case`` and ``method``. ``rmse`` is the error in share and ``within`` the mean correlation within a
    cell type, each with a 95% interval. ``pearson`` pools the types. ``coverage`` and ``width`` describe a method's own
    intervals. ``data`` is ``real`` or ``simulated``, and ``truth_of`` is ``rna`` or ``cells``.
    A method has no row where it gave no result, and ``attrs["skipped"]`` and ``attrs["failed"]`` say why.

    Examples
    --------
    >>> import deconbook as db
    >>> scores = db.benchmark(["dtangle"], study="demo")
    >>> list(scores.query("case == 'demo'")["method"])
    ['dtangle', 'equal shares', 'true mean']
    """
    folders = {name: Path(folder).expanduser() for name, folder in (estimates or {}).items()}
    records = _records(methods, list(folders))
    if markers is not None:
        check_gene_set(markers)
    if out is not None:
        out = Path(out).expanduser()
        check_outputs(out, ["scores.tsv", "report.html"])
    cases, source = _cases(study, seed)
    log.info("%s", source)
    tables = {name: _read_tables(folder, cases) for name, folder in folders.items()}
    if export is not None:
        with staged(Path(export).expanduser(), "export") as stage:
            export_cases(cases, stage)
    attempts = {}
    for number, case in enumerate(cases, 1):
        log.info("Case %d of %d: %s", number, len(cases), case.name)
        attempts[case.name] = attempt_case(case, records, markers=markers, seed=seed)
        for name, own in tables.items():
            if case.name in own:
                attempts[case.name].estimates[name] = own[case.name]
            else:
                attempts[case.name].skipped[name] = "There is no table."
    scores = _scores(cases, attempts, required=bool(methods), seed=seed)
    for failure in scores.attrs["failed"]:
        log.warning("%s", failure)
    for heading, table in rankings(scores, seed=seed).items() if log.isEnabledFor(logging.INFO) else ():
        log.info("\n%s\n%s", heading, table[["rmse", "within"]].to_string(float_format="%.3f", index_names=False))
    if out is not None:
        from deconbook.pipeline.benchmark_report import benchmark_report

        with staged(out, "benchmark") as stage:
            scores.to_csv(stage / "scores.tsv", sep="\t", index=False, float_format="%.6g")
            page = benchmark_report(scores, cases, records, source=source, markers=markers, seed=seed)
            (stage / "report.html").write_text(page, "utf-8")
    return scores


def estimate_folders(settings: Sequence[str]) -> dict[str, str]:
    """Read the command line's ``NAME=DIR`` settings."""
    folders = {}
    for setting in settings:
        name, _, folder = setting.partition("=")
        if not name or not folder:
            raise InputError(f"--estimates has the form NAME=DIR, and '{setting}' does not.")
        if name in folders:
            raise InputError(f"--estimates names '{name}' twice.")
        folders[name] = folder
    return folders


def _records(methods: Sequence[MethodLike] | MethodLike, programs: list[str]) -> list[Method]:
    methods = [methods] if isinstance(methods, MethodLike) else methods
    records = [get_method(method) for method in dict.fromkeys(methods or contestants())]
    check_ranked(records)
    names = Counter([*(record.name for record in records), *programs, *BASELINES, BASELINE])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Two entrants are called {listing(repeated)}. Give each a name of its own.")
    return records


def _cases(study: str | Path | Study | Sequence[Case] | None, seed: int) -> tuple[list[Case], str]:
    """Give the cases, and a sentence on where they come from."""
    if study is None:
        return _built_in_cases(seed)
    study = load_study(study) if isinstance(study, str | Path) else study
    if isinstance(study, Study):
        cases = bulk_cases(study) + mixture_cases(study, seed=seed)
        source = (
            f"The cases come from the {'simulated ' * study.simulated}study '{study.name}'. {study.description}".strip()
        )
    else:
        cases = list(study)
        source = "The cases were given in Python."
    if not cases:
        raise InputError("There is nothing to score: a study needs a bulk, a reference and a truth, or two atlases.")
    if len({case.name.lower() for case in cases}) < len(cases):
        raise InputError(f"Two of the cases {listing([case.name for case in cases], 30)} have one name.")
    return cases, source


def _built_in_cases(seed: int) -> tuple[list[Case], str]:
    cases = []
    sentences = []
    if (real := load_study("real")).at_hand():
        cases += bulk_cases(real)
        sentences.append("The real bulk comes from the study 'real'; none of it is human brain.")
    else:
        sentences.append("For real bulk, run: deconbook fetch real.")
    if (public := load_study("public")).at_hand():
        cases += mixture_cases(public, seed=seed)
        sentences.append("The simulated bulk is mixed from the brain profiles of the study 'public'.")
    else:
        sentences.append("For mixtures of real brain profiles, run: deconbook fetch public.")
    if not cases:
        cases, source = _cases("demo", seed)
        sentences.insert(0, source)
    return cases, " ".join(sentences)


def _read_tables(folder: Path, cases: list[Case]) -> dict[str, pd.DataFrame]:
    files = estimate_files(folder, cases)
    return {case.name: read_estimates(files[case.name], case) for case in cases if case.name in files}


def _scores(cases: list[Case], attempts: Mapping[str, Attempts], *, required: bool, seed: int) -> pd.DataFrame:
    """Score all cases. A ``required`` method that could run on none counts as failed."""
    ran = {name for attempt in attempts.values() for name in attempt.estimates}
    skipped = _reasons({case: attempt.skipped for case, attempt in attempts.items()}, "did not run")
    failed = _reasons({case: attempt.failed for case, attempt in attempts.items()}, "failed")
    if not ran:
        raise InputError(" ".join(["No method could run.", *failed.values(), *skipped.values()]))
    for name in [name for name in skipped if required and name not in ran]:
        failed.setdefault(name, skipped.pop(name))
    scores = pd.concat(
        [score_case(case, attempts[case.name].estimates, seed=seed) for case in cases], ignore_index=True
    )
    scores.attrs = {"skipped": list(skipped.values()), "failed": list(failed.values())}
    return scores


def _reasons(by_case: Mapping[str, Mapping[str, str]], verb: str) -> dict[str, str]:
    """Give one sentence per method, with the cases and the first reason."""
    sentences = {}
    for name in dict.fromkeys(name for reasons in by_case.values() for name in reasons):
        cases = [case for case, reasons in by_case.items() if name in reasons]
        sentences[name] = f"{name} {verb} on {listing(cases, 3)}. On '{cases[0]}': {by_case[cases[0]][name]}"
    return sentences
