"""The shapes of each `PrintedChart`, and how far away to photograph it."""

from dataclasses import dataclass

import numpy as np

from mtflab.config.chart import LEAST_SQUARE_PX, MOST_DOT_PX
from mtflab.config.panel import DOTS_FOR_EVEN_HOLES, PATCH_HOLES, Panel
from mtflab.core import thin_lens
from mtflab.core.errors import InputError
from mtflab.optics import joshi
from mtflab.targets.drawing import Stamps

MOST_SHAPES = 250_000
_PERIOD_RANGE_PX = (40, 400)  # within what the estimator is trained on
_MOST_HOLE_PX = 1.0
_FEWEST_DOTS_PER_HOLE = 2
_FEWEST_SQUARES = 4  # along the shorter side
# Slants from the pixel grid that meet it at many phases in every colour, even if the camera is 1° off level.
_GOOD_SLANTS_DEG = np.array([5.0, 8.0, 11.5, 16.2, 21.0, 23.8, 29.5, 31.5, 36.0, 40.0])
_CIRCLE_HANDLE = 4 * (np.sqrt(2) - 1) / 3


@dataclass(frozen=True)
class PrinterAndCamera:
    """The printer and the camera that a chart is meant for."""

    dpi: float
    pitch_um: float
    focal_length_mm: float | None = None

    @property
    def dot_um(self) -> float:
        return 25400 / self.dpi

    def distance(self, magnification: float) -> str:
        """From the sensor to the chart, for a thin lens."""
        focal_lengths = thin_lens.distance_for(min(magnification, 1))
        if self.focal_length_mm:
            return f"{focal_lengths * self.focal_length_mm / 1000:.2f} m at {self.focal_length_mm:g} mm"
        return f"{focal_lengths:.1f} focal lengths ({focal_lengths * 0.05:.2f} m at 50 mm)"

    def least_distance(self, magnification: float) -> str:
        return (
            f"Printed at {self.dpi:g} dpi, for {self.pitch_um:g} µm pixels: "
            f"stand at least {self.distance(magnification)} away."
        )


@dataclass(frozen=True)
class PrintedChart:
    title: str
    width_mm: float
    height_mm: float
    stamps: Stamps
    least_distance: str  # a sentence, printed on every sheet
    advice: tuple[str, ...]


def joshi_chart(
    width_mm: float, height_mm: float, period_mm: float, viewing: PrinterAndCamera
) -> PrintedChart:
    tile_mm = period_mm / joshi.TILES_PER_PERIOD
    _check_period(period_mm, min(width_mm, height_mm) / 2)
    _check_count(width_mm * height_mm / tile_mm**2 / 2)
    # Magnifications: the lower, the farther.
    farthest, filling = (period_px * viewing.pitch_um / 1000 / period_mm for period_px in _PERIOD_RANGE_PX)
    nearest = min(MOST_DOT_PX * viewing.pitch_um / viewing.dot_um, filling)
    _check_dots(period_mm, nearest, farthest, viewing)
    reach = (np.arange(-(count := int(side / 2 / tile_mm) + 2), count + 1) for side in (width_mm, height_mm))
    tiles = np.stack(np.meshgrid(*reach), axis=-1).reshape(-1, 2)
    places = tiles[tiles.sum(axis=1) % 2 == 0] * tile_mm + [width_mm / 2, height_mm / 2]
    return PrintedChart(
        title=f"Joshi pattern, period {period_mm:g} mm",
        width_mm=width_mm,
        height_mm=height_mm,
        stamps=Stamps(joshi.dark_tile_outline() * tile_mm, places),
        least_distance=viewing.least_distance(nearest),
        advice=(
            f"Stand at most {viewing.distance(farthest)} away. {_coverage(width_mm, height_mm, nearest)}",
            "If it does not fill the frame, shoot a quadrant at a time: slide the chart along the wall, "
            "and leave the camera and its focus as they are.",
        ),
    )


def squares_chart(
    width_mm: float, height_mm: float, period_mm: float, viewing: PrinterAndCamera
) -> PrintedChart:
    """Each square faces the centre, as nearly as a good slant allows, and is as wide as the gaps."""
    _check_period(period_mm, min(width_mm, height_mm) / _FEWEST_SQUARES)
    _check_count(width_mm * height_mm / period_mm**2)
    side_mm = period_mm / 2
    farthest = LEAST_SQUARE_PX * viewing.pitch_um / 1000 / side_mm
    nearest = MOST_DOT_PX * viewing.pitch_um / viewing.dot_um
    _check_dots(period_mm, nearest, farthest, viewing)
    counts = (int(side / period_mm) for side in (width_mm, height_mm))
    x_mm, y_mm = (
        axis.ravel() for axis in np.meshgrid(*((np.arange(n) - (n - 1) / 2) * period_mm for n in counts))
    )
    radial_deg = (np.degrees(np.arctan2(y_mm, x_mm)) + 45) % 90 - 45
    slants_deg = np.concatenate([_GOOD_SLANTS_DEG, -_GOOD_SLANTS_DEG])
    turns_deg = slants_deg[np.argmin(np.abs(radial_deg[:, None] - slants_deg), axis=1)]
    outline = np.outer(1j ** np.arange(4), np.linspace(1 - 1j, 1 + 1j, 4)) * side_mm / 2
    places = np.column_stack([x_mm + width_mm / 2, y_mm + height_mm / 2])
    return PrintedChart(
        title=f"Slanted squares, period {period_mm:g} mm",
        width_mm=width_mm,
        height_mm=height_mm,
        stamps=Stamps(np.stack([outline.real, outline.imag], -1), places, turns=np.radians(turns_deg)),
        least_distance=viewing.least_distance(nearest),
        advice=(
            f"Stand at most {viewing.distance(farthest)} away. {_coverage(width_mm, height_mm, nearest)}",
            "Aim at the middle of the chart, keep the camera level with it, and let it fill the frame.",
        ),
    )


def _coverage(width_mm: float, height_mm: float, magnification: float) -> str:
    return (
        f"At the least distance the chart covers {width_mm * magnification:.0f} x "
        f"{height_mm * magnification:.0f} mm of the sensor."
    )


def pinhole_chart(panel: Panel, viewing: PrinterAndCamera, patches: bool = True) -> PrintedChart:
    _check_count(panel.columns * panel.rows)
    dots = panel.hole_diameter_um / viewing.dot_um
    good_dpi = f"{DOTS_FOR_EVEN_HOLES * 25400 / panel.hole_diameter_um:.0f} dpi"
    if dots < _FEWEST_DOTS_PER_HOLE:
        raise InputError(
            f"At {viewing.dpi:g} dpi a printer cannot draw holes of {panel.hole_diameter_um:g} µm. "
            f"Have the film made at {good_dpi} or more."
        )
    advice = ["Have it made on opaque film, and cover the clear margin: it would flare."]
    if dots < DOTS_FOR_EVEN_HOLES:
        advice.append(
            f"A hole is only {dots:.1f} dots wide, so their sizes will vary. Prefer {good_dpi} or more."
        )
    holes = np.stack(np.meshgrid(np.arange(panel.columns), np.arange(panel.rows)), axis=-1).reshape(-1, 2)
    if patches and panel.patches:
        holes = np.delete(holes, panel.patched_holes, axis=0)
        advice.append(
            f"{len(panel.patches)} patches of {PATCH_HOLES} x {PATCH_HOLES} holes are left out, to measure "
            f"haze. Cover each on the lamp's side with a {PATCH_HOLES * panel.spacing_mm:g} mm square of "
            "opaque tape."
        )
    elif patches:
        advice.append("The panel has too few holes for opaque patches, so haze will not be measured.")
    quarter = np.array([1, 1 + _CIRCLE_HANDLE * 1j, _CIRCLE_HANDLE + 1j, 1j]) * panel.hole_diameter_um / 2000
    circle = np.outer(1j ** np.arange(4), quarter)
    distance = viewing.distance(_MOST_HOLE_PX * viewing.pitch_um / panel.hole_diameter_um)
    return PrintedChart(
        title=(
            f"{panel.columns} x {panel.rows} pinholes of {panel.hole_diameter_um:g} µm, "
            f"{panel.spacing_mm:g} mm apart"
        ),
        width_mm=panel.columns * panel.spacing_mm,
        height_mm=panel.rows * panel.spacing_mm,
        stamps=Stamps(
            np.stack([circle.real, circle.imag], -1), (holes + 0.5) * panel.spacing_mm, on_black=True
        ),
        least_distance=f"To fit a hole in a {viewing.pitch_um:g} µm pixel, stand at least {distance} away.",
        advice=tuple(advice),
    )


def _check_count(shapes: float) -> None:
    if shapes > MOST_SHAPES:
        raise InputError(f"This chart would have {shapes:,.0f} shapes; the limit is {MOST_SHAPES:,}.")


def _check_period(period_mm: float, most_mm: float) -> None:
    if period_mm > most_mm:
        raise InputError(f"A period of {period_mm:g} mm is too long for a chart of this size.")


def _check_dots(period_mm: float, nearest: float, farthest: float, viewing: PrinterAndCamera) -> None:
    """`nearest` and `farthest` are magnifications."""
    if nearest < farthest:
        least_mm = period_mm * farthest / nearest
        raise InputError(
            f"At {viewing.dpi:g} dpi the dots would show. Use a --period of {least_mm:.1f} mm or more."
        )
