"""What the page shows."""

from typing import Any

from shiny import ui

from deconbook.app.workspace import TOO_LARGE, Outcome
from deconbook.studies.builtin import FACTS

UPLOAD = "upload"
_WIDTHS: dict[Any, Any] = {"sm": 12, "lg": 4}
_STYLE = """
main { max-width: 60rem; margin: 1.5rem auto 3rem; }
.shiny-input-container { width: 100% !important; }
.card-body { gap: 0.3rem !important; }
label { overflow-wrap: anywhere; }
.alert, pre { overflow-wrap: anywhere; white-space: pre-wrap; }
.checkbox-inline { margin: 0 1rem 0 0 !important; }
.shiny-file-input-progress, .shiny-file-input-progress .progress-bar { height: auto; white-space: normal; }
#progress { max-height: 12rem; overflow: auto; display: flex; flex-direction: column-reverse; }
#report { width: 100%; height: 85vh; border: 1px solid var(--bs-border-color); border-radius: 6px; margin-top: 1rem; }
"""
# Unless it is forgotten, an earlier file is used while a new one is on its way, or after that was refused.
_SCRIPT = """
$("#status").on("shiny:value", (event) => setTimeout(() => event.target.scrollIntoView({block: "nearest"}), 100));
$("input[type=file]").on("change", (event) => Shiny.setInputValue(event.target.id, null, {priority: "event"}));
"""


def references() -> dict[str, str]:
    """Give the menu of references: the built-in ones of human brain, and an upload."""
    names = sorted((name for name in FACTS if FACTS[name].kind in ("atlas", "regional")), key="multibrain".__ne__)
    return {name: f"{name} ({FACTS[name].region})" for name in names} | {UPLOAD: "Upload my own"}


def _hint(text: str) -> ui.Tag:
    return ui.p(text, class_="text-muted small")


def layout() -> ui.Tag:
    """Give the page."""
    bulk = ui.card(
        ui.card_header("1. Bulk RNA-seq"),
        ui.input_file("bulk", "One table of genes × samples, or one file per sample", multiple=True),
        _hint(f"Counts are best, as text, Excel, h5ad or R files. {TOO_LARGE}"),
    )
    reference = ui.card(
        ui.card_header("2. Reference"),
        ui.input_select("reference", "Take one from the same brain region", references()),
        ui.output_ui("about_reference"),
        ui.panel_conditional(
            f"input.reference === '{UPLOAD}'",
            ui.input_file("atlas", "An atlas of labelled cells, or a signature"),
            ui.input_file("labels", "The cells' labels, if the atlas has none"),
        ),
    )
    samples = ui.card(
        ui.card_header("3. Groups (optional)"),
        ui.input_file("samples", "A table with a row for each sample"),
        ui.output_ui("design"),
    )
    content = ui.tags.main(
        ui.h1("deconbook"),
        ui.p("Which cell types make up your bulk RNA-seq samples of human brain? Your files stay on this computer."),
        ui.layout_columns(bulk, reference, samples, col_widths=_WIDTHS, fill=False),
        ui.p(
            ui.input_action_button("run", "Run", class_="btn-primary me-2"),
            ui.input_action_button("example", "Try a simulated example"),
        ),
        ui.output_ui("status"),
    )
    head = ui.head_content(ui.tags.link(rel="icon", href="data:,"), ui.tags.style(_STYLE))
    return ui.page_fluid(head, content, ui.tags.script(_SCRIPT), title="deconbook", lang="en")


def about(reference: str) -> ui.Tag | None:
    """Describe a built-in reference."""
    if reference not in FACTS:
        return None
    return _hint(f"{FACTS[reference].description}. It is downloaded on first use.")


def design_form(columns: list[str]) -> ui.TagList:
    """Offer a sample table's columns."""
    named = {column: column for column in columns}
    return ui.TagList(
        ui.input_select("group", "Compare the groups of", {"": "(no comparison)"} | named),
        ui.input_checkbox_group("covariates", "Adjust for", named, inline=True),
        ui.input_select("subject", "Subject, if some give several samples", {"": "(find it by its name)"} | named),
        ui.input_select("batch", "Batch or library type to remove", {"": "(none)"} | named),
        ui.input_checkbox("genes", "Also test each gene"),
    )


def alert(text: str, kind: str = "danger") -> ui.Tag:
    """Show a message as plain text."""
    return ui.div(text, class_=f"alert alert-{kind}", role="alert")


def running(lines: list[str]) -> ui.TagList:
    """Show what a run has done so far."""
    spinner = ui.span(class_="spinner-border spinner-border-sm me-2")
    return ui.TagList(ui.p(spinner, "Running…", role="status"), ui.pre("\n".join(lines) or "Reading.", id="progress"))


def finished(outcome: Outcome, report: str | None) -> ui.TagList:
    """Show a question, an error, or the results with the report from this address."""
    parts: list[Any] = []
    if outcome.question:
        choices = outcome.question["choices"]
        parts += [
            alert(outcome.message.removeprefix("Error: "), "info"),
            ui.input_radio_buttons("choice", f"Choose {outcome.question['option']}", choices, selected=choices[0]),
            ui.input_action_button("answer", "Go on", class_="btn-primary"),
        ]
    elif outcome.message:
        parts.append(alert(outcome.message))
    if outcome.is_example:
        parts.append(
            alert("These samples are simulated. They show how the app works, and nothing of the brain.", "info")
        )
    if outcome.has_results:
        parts += [
            ui.p(ui.download_button("download", "Download everything (zip)", class_="btn-success")),
            _hint("To repeat this run, in a folder with your files:"),
            ui.pre(outcome.command, id="command"),
        ]
    if report:
        parts.append(ui.tags.iframe(id="report", src=report, title="The report", sandbox="allow-scripts"))
    return ui.TagList(*parts)
