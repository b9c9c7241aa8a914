"""Set a chapter up, and pass over the cells that its study cannot carry."""

import re
import warnings

from IPython.core.getipython import get_ipython
from IPython.display import display

from deconbook.core.errors import InputError
from deconbook.plots.display import show_note
from deconbook.plots.style import use_style
from deconbook.studies.study import Study, load_study

_RESUMES = re.compile(r"^[^#\n]*\b(open_page|page\.section)\(", re.MULTILINE)


class Page:
    """A running chapter. Chapters name it ``page``, which is how a cell that opens a section is known.

    Attributes
    ----------
    study
        The chapter's study.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self._skipping = self._ended = self._in_section = False

    def section(self, *roles: str) -> None:
        """Open a section that needs these roles. If the study lacks one, say so and skip to the next section."""
        self._skipping, self._in_section = False, True
        self._needs(self.study, roles)

    def also(self, study: str, *roles: str) -> Study:
        """Bring in a second study for this section, say which, and skip the section if it cannot carry it."""
        other = load_study(study)
        self.require(other.at_hand(), f"it needs files that are not here. Get them with: deconbook fetch {study}")
        self._needs(other, roles)
        if not self._skipping:
            _describe(other, "This section")
        return other

    def require(self, condition: object, reason: str) -> None:
        """Unless the condition holds, give the reason and skip the later cells of this section.

        Before the first section, that is the rest of the chapter.
        """
        if not condition and not self._skipping:
            part = "section" if self._in_section else "chapter"
            show_note(f"The rest of this {part} is skipped: {reason.rstrip('.')}.", kind="skipped")
            self._skipping, self._ended = True, not self._in_section

    def _needs(self, study: Study, roles: tuple[str, ...]) -> None:
        lacking = [f"'{role}'" for role in study.missing(*roles)]
        self.require(not lacking, f"the study '{study.name}' has no {' and no '.join(lacking)}")

    def __call__(self, lines: list[str]) -> list[str]:
        """Replace a cell that is to be skipped. IPython calls this before it runs each cell."""
        opener = _RESUMES.search("".join(lines))
        if not self._skipping or (opener and (opener[1] == "open_page" or not self._ended)):
            return lines
        return [f"__import__('{__name__}', fromlist=['']).mark_skipped()\n"]


def mark_skipped() -> None:
    """Leave the mark by which a skipped cell, and the prose around it, is left out of the rendered page."""
    display({"text/plain": "Skipped."}, raw=True, metadata={"deconbook": "skipped-cell"})


def study_label(study: Study) -> str:
    """Name a study within a sentence, and say so if it is simulated."""
    return f"the {'simulated ' * study.simulated}study '{study.name}'"


def _describe(study: Study, subject: str) -> None:
    if study.simulated:
        warning = "It shows how the analysis works, and is no evidence about the brain."
        text = f"{subject} shows simulated data, the study '{study.name}'. {study.description} {warning}"
        show_note(text, kind="simulated")
    else:
        show_note(f"{subject} shows real data, the study '{study.name}'. {study.description}")


def local_study(name: str) -> Study:
    """Load a study, and refuse it if it would have to be downloaded."""
    study = load_study(name)
    if not study.at_hand():
        raise InputError(
            f"Files of the study '{name}' are not here. Get them, or see which, with: deconbook fetch {name}"
        )
    return study


def open_page(study: str, *roles: str) -> Page:
    """Load a chapter's study, set the figure style, and say which data the page shows.

    Parameters
    ----------
    study
        A study's name or file. Nothing is downloaded.
    *roles
        What the whole chapter needs. If the study lacks one, the page says so and its later cells are skipped.
    """
    # Libraries ask for widget progress bars on import, which a page does not use.
    warnings.filterwarnings("ignore", "IProgress not found")
    page = Page(local_study(study))
    use_style()
    if shell := get_ipython():
        others = [step for step in shell.input_transformers_post if not isinstance(step, Page)]
        shell.input_transformers_post[:] = [*others, page]
    _describe(page.study, "This page")
    page._needs(page.study, roles)
    return page
