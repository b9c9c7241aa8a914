"""The errors that users are meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """An input or option is wrong. The message names the cause."""


class NotApplicableError(InputError):
    """The inputs are sound, but this method or gene set needs something that they lack."""


class ChoiceError(InputError):
    """An input is ambiguous, and one option would settle it.

    Attributes
    ----------
    option
        The option as the command line spells it, such as ``--units``.
    choices
        The values that it could take here.
    """

    def __init__(self, message: str, option: str = "", choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.option = option
        self.choices = tuple(choices)


def printable(text: object) -> str:
    """Spell out control characters, which XML cannot hold and a terminal would act on."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], str(text))


def listing(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names for a message, and count the rest."""
    quoted = [f"'{name}'" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """Build the error for a name that is not among the choices."""
    choices = list(choices)
    close = get_close_matches(name, choices, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    known = f"Choose from {listing(choices, 30)}." if choices else "There are none to choose from."
    return InputError(f"Unknown {kind} '{name}'.{hint} {known}")
