"""The pinhole panel's dimensions."""

import math
from pathlib import Path
from typing import Annotated

from pydantic import Field, model_validator

from mtflab.config.loading import load_yaml
from mtflab.config.model import (
    ConfigFile,
    Micrometres,
    Millimetres,
    key_error,
    named_or_in_place,
)
from mtflab.core.builtin import find_file

DEFAULT_PANEL = "bauer2018"
MOST_RETICLE_HOLES = 121  # a grid with more has enough to be measured as a panel is, at each pointing
# As the paper's panel images: a hole that costs little to divide out, and room for a fast lens's halo.
USUAL_HOLE_PX, USUAL_SPACING_PX = 0.65, 108
DOTS_FOR_EVEN_HOLES = 8  # of the printer, across a hole
PATCH_HOLES = 3  # along each side of an opaque patch
# From the middle, in holes: near enough for a frame that sees only 22 x 15 of them. All are clear of the
# axis, and of the diagonals along which charts are drawn.
_INNER_PATCHES = ((7, 1), (-1, 5), (-8, -1), (1, -5))
_OUTER_PATCHES = ((0.33, 0.04), (-0.04, 0.3), (-0.33, -0.04), (0.04, -0.3))  # in widths and heights
_PATCH_CLEARANCE = 8  # holes between the middles of two, and half as many to the panel's edge


class Panel(ConfigFile):
    """A square grid of round holes."""

    hole_diameter_um: Micrometres
    spacing_mm: Millimetres
    columns: int = Field(ge=2, le=1000)
    rows: int = Field(ge=2, le=1000)
    collimator_mm: Millimetres | None = None  # the focal length of a collimator in whose focus the holes lie
    collimator_aperture_mm: Millimetres | None = None  # the diameter of its beam

    @model_validator(mode="after")
    def _holes_are_plausible(self) -> "Panel":
        if self.hole_diameter_um < 1 or self.hole_per_spacing > 0.25:
            raise key_error(
                "hole_diameter_um",
                f"Holes of {self.hole_diameter_um:g} µm, {self.spacing_mm:g} mm apart, are not pinholes. "
                "Check both units.",
            )
        if self.collimator_mm and self.collimator_mm < max(self.columns, self.rows) * self.spacing_mm:
            raise key_error(
                "collimator_mm",
                f"No collimator of {self.collimator_mm:g} mm holds a grid that is wider than that. Give its "
                "focal length in mm, and the spacing on the reticle itself.",
            )
        if self.collimator_aperture_mm and not self.collimator_mm:
            raise key_error(
                "collimator_aperture_mm", "Give the collimator's focal length too, as collimator_mm."
            )
        return self

    @property
    def is_reticle(self) -> bool:
        return self.columns * self.rows <= MOST_RETICLE_HOLES

    @property
    def hole_per_spacing(self) -> float:
        """Times the spacing in pixels, this is the diameter of a pinhole's geometric image."""
        return self.hole_diameter_um / 1000 / self.spacing_mm

    @property
    def patches(self) -> list[tuple[int, int]]:
        """(column, row) of the middle hole of each opaque patch that fits, counted from 0 at the top left."""
        outer = [(round(right * self.columns), round(down * self.rows)) for right, down in _OUTER_PATCHES]
        chosen: list[tuple[int, int]] = []
        for right, down in (*_INNER_PATCHES, *outer):
            place = column, row = self.columns // 2 + right, self.rows // 2 + down
            to_edge = min(column, row, self.columns - 1 - column, self.rows - 1 - row)
            if min([2 * to_edge, *(math.dist(place, other) for other in chosen)]) >= _PATCH_CLEARANCE:
                chosen.append(place)
        return chosen

    @property
    def patched_holes(self) -> list[int]:
        """The holes under the patches, numbered row by row."""
        steps = range(-(PATCH_HOLES // 2), PATCH_HOLES // 2 + 1)
        return [
            (y + down) * self.columns + x + right
            for x, y in self.patches
            for down in steps
            for right in steps
        ]


def load_panel(name_or_path: str | Path = DEFAULT_PANEL, base: Path = Path()) -> Panel:
    return load_yaml(find_file(name_or_path, "calibration/panels", "panel", base=base), Panel)


PanelChoice = Annotated[Panel, named_or_in_place(load_panel)]
