"""Which target suits a lens in a room, at what size and distance. docs/how-to/build.md derives each rule."""

import math
from dataclasses import dataclass, replace
from enum import Enum

from mtflab.config.chart import MOST_DOT_PX
from mtflab.config.panel import DOTS_FOR_EVEN_HOLES, USUAL_HOLE_PX, USUAL_SPACING_PX
from mtflab.core import thin_lens
from mtflab.core.sensor_size import SensorSize

_BEHIND_THE_CAMERA_MM = 500  # for the tripod and the target's stand
_LARGEST_PANEL_MM, _LARGEST_CHART_MM = (2000, 1500), (1189, 841)  # the paper's light box; A0
_NEAREST_MAGNIFICATION = 1 / 20  # nearer than this, a lens is no longer much as it is at a distance
_FINEST_PRINT_DPI = 1200
_LEAST_HOLE_UM = 1.0  # in chrome on glass
_SQUARES_ACROSS, _LEAST_PERIOD_PX = 21, 150  # as on A1 at 40 mm; two squares' least side, and a margin
_FOCUS_ERROR_UM = 3.0  # that a bulge may add: what `acquire` allows a skewed target
_TURNING_UM_PER_F_NUMBER = 2.0  # a blur circle of 2 µm, which costs 1% of the MTF at 40 lp/mm
_LEAST_RETICLE_FOCAL_LENGTHS = 50
# Its own defocus and curvature reach the sensor divided by the square of this.
_COLLIMATOR_FOCAL_LENGTHS = 2.5
_BEAM_MARGIN = 1.1


class TargetSetup(Enum):
    """In the order of what they cost."""

    CHART = "chart"
    PANEL = "panel"
    DISTANT_RETICLE = "distant reticle"
    COLLIMATOR = "collimator"


class Obstacle(Enum):
    ROOM_TOO_SHORT = "room too short"
    TOO_NEAR = "too near"
    TOO_FINE = "too fine"


@dataclass(frozen=True)
class TargetOption:
    setup: TargetSetup
    distance_mm: float  # from the sensor; infinite in a collimator
    magnification: float
    size_mm: tuple[float, float]  # the least that fills the frame; of a reticle, that of its 3 x 3 holes
    spacing_mm: float  # of the holes, or the squares' period
    hole_um: float | None
    dpi: float  # that the artwork needs
    obstacle: Obstacle | None = None
    flatness_mm: float | None = None
    collimator_mm: float | None = None
    beam_mm: float | None = None


@dataclass(frozen=True)
class LensAdvice:
    focal_length_mm: float
    f_number: float
    options: tuple[TargetOption, ...]

    @property
    def suitable(self) -> list[TargetOption]:
        """The cheapest first."""
        return [option for option in self.options if not option.obstacle]


def advice_for(
    focal_length_mm: float, f_number: float, sensor: SensorSize, room_mm: float, magnification: float | None
) -> LensAdvice:
    """With a `magnification`, the lens is to be measured at that, as a macro lens is."""
    reach_mm = room_mm - _BEHIND_THE_CAMERA_MM
    options = [
        _filling(setup, largest_mm, focal_length_mm, sensor, reach_mm, magnification)
        for setup, largest_mm in (
            (TargetSetup.CHART, _LARGEST_CHART_MM),
            (TargetSetup.PANEL, _LARGEST_PANEL_MM),
        )
    ]
    if not magnification:
        options += _reticles(focal_length_mm, f_number, sensor, reach_mm)
    return LensAdvice(focal_length_mm, f_number, tuple(options))


def _filling(
    setup: TargetSetup,
    largest_mm: tuple[float, float],
    focal_length_mm: float,
    sensor: SensorSize,
    reach_mm: float,
    asked: float | None,
) -> TargetOption:
    """As far away as the room and the largest such target allow."""
    by_size = (side / most for side, most in zip(sensor.sides_mm, largest_mm, strict=True))
    by_room = thin_lens.magnification_at(reach_mm / focal_length_mm)
    ratio = asked or max(by_room, *by_size)
    distance_mm, pixel_um = focal_length_mm * thin_lens.distance_for(ratio), sensor.pitch_um / ratio
    if setup is TargetSetup.CHART:
        spacing_px, hole_um = max(sensor.width_px / _SQUARES_ACROSS, _LEAST_PERIOD_PX), None
        dpi = 25400 / (MOST_DOT_PX * pixel_um)
    else:
        spacing_px, hole_um = USUAL_SPACING_PX, USUAL_HOLE_PX * pixel_um
        dpi = _dpi_for(hole_um)
    obstacles = {
        Obstacle.ROOM_TOO_SHORT: distance_mm > reach_mm * 1.001,
        # A sensor that no target of this kind can make small is measured as far away as can be.
        Obstacle.TOO_NEAR: not asked and ratio == by_room and ratio > _NEAREST_MAGNIFICATION,
        Obstacle.TOO_FINE: hole_um < _LEAST_HOLE_UM if hole_um else dpi > _FINEST_PRINT_DPI,
    }
    width_mm, height_mm = (side / ratio for side in sensor.sides_mm)
    return TargetOption(
        setup,
        distance_mm,
        ratio,
        (width_mm, height_mm),
        spacing_px * pixel_um / 1000,
        hole_um,
        dpi,
        next((obstacle for obstacle, holds in obstacles.items() if holds), None),
        flatness_mm=_FOCUS_ERROR_UM / 1000 / ratio**2,
    )


def _reticles(
    focal_length_mm: float, f_number: float, sensor: SensorSize, reach_mm: float
) -> list[TargetOption]:
    def reticle(
        setup: TargetSetup, distance_mm: float, ratio: float, obstacle: Obstacle | None
    ) -> TargetOption:
        pixel_um = sensor.pitch_um / ratio
        spacing_mm, hole_um = USUAL_SPACING_PX * pixel_um / 1000, USUAL_HOLE_PX * pixel_um
        size_mm = 2 * spacing_mm, 2 * spacing_mm
        return TargetOption(
            setup, distance_mm, ratio, size_mm, spacing_mm, hole_um, _dpi_for(hole_um), obstacle
        )

    # Turning moves the corner's focus by h² / 2u.
    corner_mm = math.hypot(*sensor.sides_mm) / 2
    far_mm = 1000 * corner_mm**2 / 2 / (_TURNING_UM_PER_F_NUMBER * f_number)
    far_mm = max(far_mm, _LEAST_RETICLE_FOCAL_LENGTHS * focal_length_mm)
    ratio = thin_lens.magnification_at(far_mm / focal_length_mm)
    distant = reticle(
        TargetSetup.DISTANT_RETICLE, far_mm, ratio, Obstacle.ROOM_TOO_SHORT if far_mm > reach_mm else None
    )
    collimated = reticle(TargetSetup.COLLIMATOR, math.inf, 1 / _COLLIMATOR_FOCAL_LENGTHS, None)
    collimator_mm, beam_mm = (
        _COLLIMATOR_FOCAL_LENGTHS * focal_length_mm,
        _BEAM_MARGIN * focal_length_mm / f_number,
    )
    return [distant, replace(collimated, collimator_mm=collimator_mm, beam_mm=beam_mm)]


def _dpi_for(hole_um: float) -> float:
    return DOTS_FOR_EVEN_HOLES * 25400 / hole_um
