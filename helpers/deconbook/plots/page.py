"""Set a chapter up: its study, its parameters, and what each section needs and uses."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from deconbook.core.errors import InputError, NotApplicableError, unknown
from deconbook.plots.display import forget_values, glue, show_note
from deconbook.plots.style import use_style
from deconbook.studies.study import Study, load_study


class SectionSkipped(NotApplicableError):
    """The study cannot carry this section. `deconbook chapter` goes on at the next; JupyterLab stops here."""

    def _render_traceback_(self) -> list[str]:
        return [f"This part cannot run: {self}."]


class ChapterSkipped(SectionSkipped):
    """The study cannot carry the rest of this chapter."""


@dataclass(frozen=True)
class Page:
    """A running chapter, which names it ``page``.

    Attributes
    ----------
    study
        The chapter's study.
    """

    study: Study

    def require(self, condition: object, reason: str, *, chapter: bool = False) -> None:
        """Unless the condition holds, end this section with the reason, or the whole ``chapter``."""
        if not condition:
            raise (ChapterSkipped if chapter else SectionSkipped)(reason.rstrip("."))

    def section(self, *roles: str) -> None:
        """End this section if the study lacks one of these roles. The runner calls it for each ``needs:`` tag."""
        self.require(self.study.has(*roles), _lack(self.study, roles))

    def also(self, study: str, *roles: str) -> Study:
        """Give a second study, or end this section if that lacks its files or one of these roles."""
        other = self.study if study == self.study.name else load_study(study)
        self.require(other.at_hand(), f"it needs files that are not here. Get them with: deconbook fetch {study}")
        self.require(other.has(*roles), _lack(other, roles))
        return other

    def uses(self, data: str, *, study: Study | None = None, simulated: bool | None = None) -> None:
        """Say which data this section uses.

        Parameters
        ----------
        data
            What it is, such as ``40 cortex samples of GTEx``.
        study
            Where it comes from, if that is not the chapter's own study.
        simulated
            By default, whether that study is. True for mixtures made of real cells; False for a paper's own tables.
        """
        if simulated is None:
            simulated = (study or self.study).simulated
        kind = "Simulated" if simulated else "Real"
        show_note(f"{kind} data: {data.rstrip('.')}.", kind=kind.lower())


def _lack(study: Study, roles: tuple[str, ...]) -> str:
    return f"the study '{study.name}' has no " + " and no ".join(f"'{role}'" for role in study.missing(*roles))


def study_label(study: Study) -> str:
    """Name a study within a sentence, and say so if it is simulated."""
    return f"the {'simulated ' * study.simulated}study '{study.name}'"


def local_study(name: str) -> Study:
    """Load a study, and refuse it if it would have to be downloaded."""
    study = load_study(name)
    if not study.at_hand():
        raise InputError(
            f"Files of the study '{name}' are not here. Get them, or see which, with: deconbook fetch {name}"
        )
    return study


def open_page(study: str, *roles: str) -> Page:
    """Load a chapter's study, set the figure style, and glue the study's label as ``data``.

    Parameters
    ----------
    study
        A study's name or file. Nothing is downloaded.
    *roles
        What the whole chapter needs. If the study lacks one, the chapter ends here.
    """
    # Libraries ask for widget progress bars on import, which a page does not use.
    warnings.filterwarnings("ignore", "IProgress not found")
    # seaborn's grids lay themselves out, in place of the style's constrained layout.
    warnings.filterwarnings("ignore", "The figure layout has changed to tight")
    page = Page(local_study(study))
    use_style()
    forget_values()
    page.require(page.study.has(*roles), _lack(page.study, roles), chapter=True)
    glue(data=study_label(page.study))
    if page.study.simulated:
        warning = "Its results show how an analysis works, and are no evidence about the brain."
        show_note(f"The study '{page.study.name}' is simulated data. {warning}", kind="simulated")
    return page


def check(
    name: str,
    value: Any,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    among: Iterable[str] | None = None,
    fewest: int = 1,
) -> None:
    """Refuse a bad value of a parameter with an `InputError`.

    Parameters
    ----------
    value
        A number, a name, or a list of either, in which none may repeat.
    low, high
        The smallest and largest number allowed.
    among
        The names allowed.
    fewest
        The shortest list allowed.
    """
    items = list(value) if isinstance(value, list | tuple) else [value]
    if len(items) < fewest:
        raise InputError(f"'{name}' needs at least {fewest} value{'s' * (fewest > 1)}, not {len(items)}.")
    choices = None if among is None else list(among)
    for item in items:
        if items.count(item) > 1:
            raise InputError(f"'{name}' holds {item!r} twice.")
        if choices is not None and item not in choices:
            raise unknown(f"value of {name}", str(item), choices)
        if isinstance(item, int | float) and not (low <= item <= high and math.isfinite(item)):
            limits = [f"at least {low:,}"] * math.isfinite(low) + [f"at most {high:,}"] * math.isfinite(high)
            raise InputError(f"'{name}' must be {' and '.join(limits) or 'finite'}, not {item}.")
