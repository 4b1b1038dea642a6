"""What the templates may call. Each helper is imported when a page first uses it."""

import contextlib
import functools
import importlib
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from mtflab import __version__
from mtflab.core.margins import MEANING, margin
from mtflab.core.units import format_exposure
from mtflab.report.rendering import number
from mtflab.results import wording

# The modules that templates call, by their subpackage.
_HELPERS = {
    "core": ("frequency_units",),
    "report": (
        "aberration_charts",
        "budgets",
        "charts",
        "facts",
        "focus_charts",
        "frame_picture",
        "maps",
        "mosaic",
        "overlays",
        "stars",
        "views",
    ),
    "diagnosis": ("answering", "readings"),
    "results": ("comparison", "figures", "wording"),
}


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self._name), attribute)


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling takes longer than drawing a report. A cache that fails costs only that time."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(Exception):  # a damaged pickle can raise anything
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


@functools.cache
def template_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mtflab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Jinja keeps it in a temporary folder that only this user can read, and refuses one that is not so.
    with contextlib.suppress(OSError, RuntimeError):
        environment.bytecode_cache = _CompiledTemplates(pattern=f"mtflab-{__version__}-%s.cache")
    environment.filters.update(
        exposure=format_exposure, number=number, margin=margin, flagless=wording.flagless
    )
    environment.globals.update(version=__version__, MEANING=MEANING)
    for subpackage, names in _HELPERS.items():
        environment.globals.update({name: _LazyModule(f"mtflab.{subpackage}.{name}") for name in names})
    return environment
