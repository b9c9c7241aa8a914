"""Fill the templates of the pages that commands write. Every value is escaped, so users' names stay text."""

from base64 import b64encode
from numbers import Integral, Real
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    """Give one self-contained page, from a file of ``templates/``."""
    environment = Environment(
        loader=PackageLoader("deconbook.pipeline"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = _cell
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.globals["is_number"] = lambda value: isinstance(value, Real)
    return environment.get_template(template).render(values)


def _cell(value: Any, form: str) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, Integral):
        return f"{value:,}"
    return format(value, form) if isinstance(value, Real) else str(value)
