"""Fills in the templates. Jinja is loaded only by a job that does write a page."""

import math
from typing import Any

from mtflab.results import wording


def render(template: str, **context: Any) -> str:
    from mtflab.report.environment import template_environment

    return wording.printable(template_environment().get_template(template).render(context))


def number(value: float, style: str = ".3f") -> str:
    return format(value, style).replace("-", "−") if math.isfinite(value) else "–"
