"""Values typed on the command line."""

from typing import Any

from deconbook.core.errors import InputError

_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def convert(key: str, text: str, default: Any) -> Any:
    """Convert text to the type of the default. A list is written with commas."""
    if isinstance(default, list | tuple):
        items = [item.strip(" '\"") for item in text.strip("[]() ").split(",") if item.strip()]
        return [convert(key, item, default[0] if default else "") for item in items]
    try:
        if isinstance(default, bool):
            return _TRUTH[text.lower()]
        return type(default)(text) if isinstance(default, int | float) else text
    except KeyError, ValueError:
        raise InputError(f"'{key}' takes a value like {default!r}, not '{text}'.") from None
