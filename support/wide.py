"""Traced designs as 180° fisheyes and as 1:1 macro lenses, with tilt and decentring added.

No real design of either kind is at hand, so these keep their blur and take another projection or distance.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from mtflab.core.projections import HEIGHTS
from support.designs import Case

WIDTH_PX, HEIGHT_PX, PITCH_MM = 2400, 1600, 4.14e-3
CORNER_MM = np.hypot(WIDTH_PX, HEIGHT_PX) / 2 * PITCH_MM
MACRO_PANEL = {"hole_diameter_um": 6, "spacing_mm": 0.4, "columns": 40, "rows": 30}


class FocusedCase(Case):
    """At the focus that is best on axis for the aperture."""

    @cached_property
    def imager(self):
        return replace(self.rig.imager(self.f_number), focus_um=0.0).focused(30.0)


def _settings(design, lens, pose, **more):
    tilt, shift, skew = np.exp(2j * np.pi * np.random.default_rng([sum(design.encode()), 15]).random(3))
    faults = {
        "tilt_um": (12 * tilt.real, 12 * tilt.imag),
        "decentring": (0.03 * shift.real, 0.03 * shift.imag),
    }
    return {
        "lens": faults | lens,
        "sensor": {"width_px": WIDTH_PX, "height_px": HEIGHT_PX},
        "pose": {"yaw_deg": 0.2 * skew.real, "pitch_deg": 0.2 * skew.imag} | pose,
        "detail": "normal",
        **more,
    }


def fisheye(design, projection, f_number, cache, height=1.0):
    """The image circle of 180° lies `height` corner distances out. Holes are 2 px wide in the middle."""
    focal_length_mm = round(height * CORNER_MM / float(HEIGHTS[projection](np.pi / 2)), 2)
    lens = {
        "projection": projection,
        "focal_length_mm": focal_length_mm,
        "distortion_centre": (0.004, -0.003),
    }
    settings = _settings(design, lens, {"spacing_px": 131.3}, panel={"hole_diameter_um": 380})
    return FocusedCase(design, f_number, "extract", cache, settings)


def macro(design, f_number, cache):
    pose = {"spacing_px": MACRO_PANEL["spacing_mm"] / PITCH_MM, "aim_mm": (0.1, -0.05)}
    settings = _settings(design, {}, pose, panel=MACRO_PANEL, scene={"position_scatter_um": 0.5})
    return FocusedCase(design, f_number, "extract", cache, settings)
