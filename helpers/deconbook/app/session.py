"""What one tab does: it turns the form into the arguments of ``deconbook run``, and shows how the run goes."""

from pathlib import Path
from tempfile import TemporaryDirectory

from shiny import Inputs, Outputs, Session, reactive, render, ui
from starlette.responses import FileResponse

from deconbook.app import layout
from deconbook.app.workspace import OUT, Outcome, Uploads, Workspace, place
from deconbook.core.errors import InputError
from deconbook.io.columns import SAMPLE_NAMES, named_like
from deconbook.io.side_tables import read_text_table

_POLL_SECONDS = 0.2


def session(form: Inputs, output: Outputs, tab: Session) -> None:
    """Serve one tab. Closing it stops its run and removes its files."""
    workspace = Workspace()
    tab.on_ended(workspace.close)
    answers: dict[str, str] = {}
    # Nothing yet, the lines of a run that goes on, or its end.
    state: reactive.Value[list[str] | Outcome | None] = reactive.value(None)

    def start(*, example: bool = False) -> None:
        workspace.reset()
        try:
            workspace.start(workspace.add_example() if example else _arguments(form, workspace, answers))
        except (InputError, OSError) as error:
            state.set(Outcome(f"Error: {error}"))
        else:
            state.set([])

    @reactive.effect
    @reactive.event(form.run)
    def run() -> None:
        answers.clear()
        start()

    @reactive.effect
    @reactive.event(form.example)
    def run_example() -> None:
        start(example=True)

    @reactive.effect
    @reactive.event(form.answer)
    def answer() -> None:
        outcome = state()
        if isinstance(outcome, Outcome) and outcome.question and form.choice() in outcome.question["choices"]:
            answers[outcome.question["option"]] = form.choice()
            start()

    @reactive.effect
    def follow() -> None:
        if isinstance(state(), list):
            reactive.invalidate_later(_POLL_SECONDS)
            if (now := workspace.outcome() or workspace.progress()) != state():
                state.set(now)

    @render.ui
    def about_reference() -> ui.Tag | None:
        return layout.about(form.reference())

    @render.ui
    def design() -> ui.Tag | ui.TagList | None:
        if not form.samples():
            return None
        try:
            return layout.design_form(_columns(form.samples()))
        except (InputError, OSError) as error:
            return layout.alert(f"Error: {error}")

    @render.ui
    def status() -> ui.TagList | None:
        now = state()
        if not isinstance(now, Outcome):
            return None if now is None else layout.running(now)
        has_report = now.has_results and workspace.report.exists()
        address = tab.dynamic_route("report", lambda _: FileResponse(workspace.report)) if has_report else None
        return layout.finished(now, address)

    @render.download_button(filename=f"{OUT}.zip")
    def download() -> str:
        return str(workspace.archive())


def _columns(uploads: Uploads) -> list[str]:
    with TemporaryDirectory() as folder:
        (name, *_) = place(uploads, Path(folder))
        columns = read_text_table(Path(folder, name)).columns
    # Any column may hold the samples' names, and only the run, which has the bulk, can tell which.
    return [column for column in columns if column and column not in named_like(columns, SAMPLE_NAMES)[:1]]


def _arguments(form: Inputs, workspace: Workspace, answers: dict[str, str]) -> list[str]:
    """Give the command's arguments. Paths come from uploads alone, and the reference from the menu."""
    if not form.bulk():
        raise InputError("Upload a bulk table first.")
    if form.reference() not in layout.references() or (form.reference() == layout.UPLOAD and not form.atlas()):
        raise InputError("Upload a reference, or pick a built-in one.")
    options = {"--bulk": workspace.add(form.bulk()), "--reference": [form.reference()]}
    if form.reference() == layout.UPLOAD:
        options["--reference"] = workspace.add(form.atlas())
        options["--labels"] = workspace.add(form.labels() or [])
    flags = []
    if form.samples():
        options["--samples"] = workspace.add(form.samples())
    if form.samples() and "group" in form:
        options |= {f"--{name}": [form[name]()] for name in ("group", "subject", "batch") if form[name]()}
        options["--covariate"] = form.covariates()
        flags = ["--genes"] if form.genes() else []
    options |= {option: [choice] for option, choice in answers.items()}
    # Joined to its option, no value can pass for an option itself.
    return [*(f"{option}={value}" for option, values in options.items() for value in values), *flags]
