"""The page of a defocus map."""

from collections.abc import Sequence

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.defocus.calibration import Calibration
from mtflab.defocus.mapping import DefocusMap
from mtflab.defocus.screening import Blank
from mtflab.frames.frame import Frame
from mtflab.report.maps import png_address
from mtflab.report.rendering import render
from mtflab.report.svg import round_step

_PREVIEW_PX = 600
_TICKS = np.linspace(0, 1, 5)
# Of OpenCV's cyclic map: from blue through its pale middle to red, short of the dark ends, which meet.
_DIVERGING = (0.14, 0.86)
_REASONS = {
    Blank.CLIPPED: "Clipped: a blurred highlight then has a sharp edge.",
    Blank.FEATURELESS: "Too little detail above the noise.",
    Blank.BEYOND_RANGE: "More blurred than the calibration reaches, or soft in itself.",
    Blank.UNFAMILIAR: "Like no defocus of this lens: movement, two depths, or a regular pattern.",
    Blank.AMBIGUOUS: "Fits several values, most often the same size with either sign.",
}


def defocus_page(found: DefocusMap, frame: Frame, calibration: Calibration, notes: Sequence[str]) -> str:
    system, shot = calibration.optics.system, frame.shot
    most_um = _round_most(np.abs(found.defocus_um), 2 * system.um_per_blur_px)
    least_um = -most_um if found.signed else 0.0
    margins_um = np.diff(found.intervals_um[:, :, 0])[..., 0]  # the 68% interval spans two sd
    widest_um = _round_most(margins_um, system.um_per_blur_px)
    return render(
        "defocus.html",
        found=found,
        name=frame.path.name,
        identity=shot.identity,
        calibration=calibration,
        notes=notes,
        shape=f"{frame.sensor.width_px} / {frame.sensor.height_px}",
        preview=_preview(frame),
        defocus=_picture(found.defocus_um, least_um, most_um, found.signed),
        margins=_picture(margins_um, 0, widest_um, diverging=False),
        counts=[("Read.", np.count_nonzero(found.blanks == Blank.READ))]
        + [(reason, np.count_nonzero(found.blanks == code)) for code, reason in _REASONS.items()],
    )


def _round_most(values: Array, least: float) -> float:
    """A round end for a colour scale. The highest hundredth may pass it."""
    known = values[np.isfinite(values)]
    most = max(float(np.quantile(known, 0.99)) if known.size else 0, least)
    step = 4 * round_step(most / 20)
    return step * float(np.ceil(most / step))


def _picture(values_um: Array, low_um: float, high_um: float, diverging: bool) -> dict[str, object]:
    colours, span = (
        (cv2.COLORMAP_TWILIGHT_SHIFTED, _DIVERGING) if diverging else (cv2.COLORMAP_VIRIDIS, (0, 1))
    )
    return {
        "image": png_address(np.interp(values_um, (low_um, high_um), span), colours),
        "scale": png_address(np.linspace(span[0], span[1], 128)[None], colours),
        "ticks_um": low_um + (high_um - low_um) * _TICKS,
    }


def _preview(frame: Frame) -> str:
    height, width = frame.pixels.shape
    shrink = 2 * -(-max(height, width) // (2 * _PREVIEW_PX))  # whole colour cells
    whole = frame.pixels[: height // shrink * shrink, : width // shrink * shrink]
    small = cv2.resize(whole, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    light = np.maximum(small - np.mean(frame.black), 0)
    return png_address((light / max(np.quantile(light, 0.99), 1)) ** 0.45, cv2.COLORMAP_BONE)
