"""The public API: one function per command, under the command's name. Each is imported on first use.

A job's module ends in -ing, since one that bore the job's own name would hide the function once imported.
"""

import importlib
from typing import Any

_MODULES = {
    "IncompleteError": "analysis.tasks",
    "acquire": "acquiring",
    "align": "aligning",
    "check": "checking",
    "compare": "comparing",
    "defocus_calibrate": "defocus_calibrating",
    "defocus_map": "defocus_mapping",
    "doctor": "doctoring",
    "edge_sfr": "edge_reading",
    "edges": "edge_charting",
    "estimate": "estimating",
    "export": "exporting",
    "extract": "extracting",
    "focus": "focusing",
    "init": "initialising",
    "load": "loading",
    "plan": "planning",
    "target": "target_drawing",
    "train": "training",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
