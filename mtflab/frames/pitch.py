"""The pixel pitch: from the user, else the sensor table, else EXIF that holds together. Never a guess."""

import csv
import functools
import itertools
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

from mtflab.core.builtin import data_folder
from mtflab.core.errors import InputError
from mtflab.frames.exif import Exif, FocalPlane
from mtflab.frames.frame import FULL_COLOUR, Sensor

_GIVEN_RANGE_UM = (0.3, 100.0)
# Above this lie the 72 to 600 dpi that some cameras write in place of a pitch.
_EXIF_RANGE_UM = (0.5, 40.0)
_LARGEST_DIAGONAL_MM = 100
_FULL_FRAME_DIAGONAL_MM = 43.27
# The visible area of a RAW is a little larger than the camera's finished picture.
_SIZE_TOLERANCE = 0.025
_COLUMNS = ["makes", "models", "width_mm", "width_px", "height_px", "crop_widths_mm"]


@dataclass(frozen=True)
class _Body:
    pitch_um: float
    width_px: int
    height_px: int
    crop_widths_mm: tuple[float, ...]

    def reads_every_pixel(self, sensor: Sensor) -> bool:
        """True for the whole sensor and the body's crop modes; false for binned and resized frames."""
        short, long = sorted((sensor.width_px, sensor.height_px))
        full_width, full_height = _near(long, self.width_px), _near(short, self.height_px)
        if sensor.pattern == FULL_COLOUR:  # a resized frame may have just the size of a crop
            return full_width and full_height
        if full_width or full_height:
            return max(long / self.width_px, short / self.height_px) <= 1 + _SIZE_TOLERANCE
        long_mm = long * self.pitch_um / 1000
        return _near(long / short, 1.5) and any(_near(long_mm, width) for width in self.crop_widths_mm)

    def is_spanned(self, sensor: Sensor, claim: FocalPlane) -> bool:
        """Whether a resized frame's EXIF was resized with it. Often it still gives the sensor's own pitch."""
        return _near(max(sensor.width_px, sensor.height_px) * claim.pitch_x_um, self.width_px * self.pitch_um)


def check_pitch(pitch_um: float | None) -> None:
    least, most = _GIVEN_RANGE_UM
    if pitch_um is not None and not least <= pitch_um <= most:
        raise InputError(
            f"--pixel-pitch is in µm, between {least:g} and {most:g}, such as 4.14; {pitch_um:g} is not."
        )


def with_pitch(sensor: Sensor, exif: Exif, given_um: float | None) -> Sensor:
    """`sensor` with its pitch and the source of that, or as it is if nothing can be trusted."""
    if given_um is not None:
        return replace(sensor, pitch_um=given_um, pitch_source="--pixel-pitch")
    body = _bodies().get(_table_key(exif.shot.make or "", exif.shot.model or ""))
    if body and body.reads_every_pixel(sensor):
        return replace(sensor, pitch_um=body.pitch_um, pitch_source="sensor table")
    if _is_trustworthy(exif.focal_plane, sensor) and (not body or body.is_spanned(sensor, exif.focal_plane)):
        return replace(sensor, pitch_um=round(exif.focal_plane.pitch_x_um, 5), pitch_source="EXIF")
    return sensor


def _is_trustworthy(claim: FocalPlane, sensor: Sensor) -> bool:
    diagonal_mm = math.hypot(sensor.width_px, sensor.height_px) * claim.pitch_x_um / 1000
    long_side_px = max(sensor.width_px, sensor.height_px)
    return (
        _EXIF_RANGE_UM[0] <= claim.pitch_x_um <= _EXIF_RANGE_UM[1]
        and diagonal_mm <= _LARGEST_DIAGONAL_MM
        and _near(claim.pitch_y_um, claim.pitch_x_um, 0.02)
        and (not claim.image_long_side_px or _near(claim.image_long_side_px, long_side_px, 0.04))
        and (not claim.crop_factor or _near(claim.crop_factor * diagonal_mm, _FULL_FRAME_DIAGONAL_MM, 0.12))
    )


def _near(value: float, reference: float, tolerance: float = _SIZE_TOLERANCE) -> bool:
    return abs(value - reference) <= tolerance * reference


def _table_key(make: str, model: str) -> tuple[str, str]:
    """`NIKON CORPORATION` and `NIKON Z 7_2` become `nikon` and `z72`."""
    brand = make.lower().partition(" ")[0]
    return brand, re.sub(r"[^a-z0-9]", "", model.lower().removeprefix(brand))


@functools.cache
def _bodies() -> dict[tuple[str, str], _Body]:
    return read_sensor_table(data_folder("calibration") / "sensors.csv")


def read_sensor_table(path: Path) -> dict[tuple[str, str], _Body]:
    """Users add rows to it, and may do so in a spreadsheet."""
    bodies: dict[tuple[str, str], _Body] = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        if [cell.strip().lower() for cell in next(rows, [])[: len(_COLUMNS)]] != _COLUMNS:
            raise InputError(f"{path}, line 1: this must be {','.join(_COLUMNS)}, in UTF-8 and with commas.")
        for row in rows:
            if not any(cells := [cell.strip() for cell in row]):
                continue
            try:
                body = _body(*cells[2:])
            except (TypeError, ValueError, ZeroDivisionError):
                raise InputError(
                    f"{path}, line {rows.line_num}: '{','.join(row)[:80]}' is not a sensor. "
                    "Write it like Canon,EOS 5D,35.8,4368,2912,"
                ) from None
            for make, model in itertools.product(cells[0].split("|"), cells[1].split("|")):
                if all(key := _table_key(make.strip(), model.strip())):  # or it would fit an unnamed camera
                    bodies[key] = body
    return bodies


def _body(width_mm: str, width_px: str, height_px: str, crop_widths_mm: str = "", *beyond: str) -> _Body:
    pitch_um = round(1000 * float(width_mm) / int(width_px), 2)
    # A decimal comma shifts the cells, and leaves a pitch or a shape that no sensor has.
    if any(beyond) or not (
        _EXIF_RANGE_UM[0] <= pitch_um <= _EXIF_RANGE_UM[1] and int(height_px) <= int(width_px)
    ):
        raise ValueError
    return _Body(pitch_um, int(width_px), int(height_px), tuple(map(float, crop_widths_mm.split())))
