"""Pictures of the whole field: MTF as colour, and where samples were used or rejected."""

import base64
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from markupsafe import Markup

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.report.svg import dots
from mtflab.results.figures import mtf50
from mtflab.results.mtf import Flag, MtfField, MtfSamples
from mtflab.results.summary import rejection_counts

# A scale stretched over less than this would paint noise as structure.
_LEAST_MTF_SPAN = 0.1
_LEAST_MTF50_SPAN_LP_MM = 10
_MAP_UNITS = 600
# Past this many samples, neighbours share a dot.
_MOST_DOTS = 6000
_REASONS = {
    Flag.SATURATED: "Clipped, so the peak or edge is flattened.",
    Flag.FAINT: "Too little light to rise above the noise.",
    Flag.CROWDED: "A neighbour's light reaches into it.",
    Flag.CUT: "Part of it lies outside the frame or its patch.",
    Flag.OUTLIER: "It disagrees with its neighbours.",
    Flag.FEATURELESS: "No detail to judge by, such as sky.",
    Flag.NOISY: "Its detail is lost in noise.",
    Flag.ONE_DIRECTIONAL: "Its edges all run one way.",
    Flag.DEFOCUSED: "Out of focus, or soft in itself.",
    Flag.SHAKEN: "Blurred by movement.",
    Flag.UNSLANTED: "Its slant meets the pixels at too few phases.",
    Flag.OBLIQUE: "It runs neither along nor across the radius.",
    Flag.RAGGED: "It is not a smooth line.",
    Flag.OFF_PATTERN: "It does not lie wholly on the printed pattern.",
    Flag.POINT_LIKE: "It shows only hot pixels or points of light.",
}


@dataclass(frozen=True)
class MapPair:
    """The sagittal and the meridional map of one figure, on one colour scale."""

    heading: str
    images: list[str]
    low: str
    high: str


@dataclass(frozen=True)
class SampleMap:
    heading: str
    count: int
    reason: str
    picture: Markup


def png_address(levels: Array, colour_map: int) -> str:
    """A `data:` address of `levels`, from 0 to 1, in an OpenCV colour map. NaN is transparent."""
    known = np.isfinite(levels)
    grey = np.round(255 * np.clip(np.where(known, levels, 0), 0, 1)).astype(np.uint8)
    pixels = np.dstack([_palette(colour_map)[grey], known.astype(np.uint8) * 255])
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", pixels)[1].tobytes()).decode()


@functools.cache
def _palette(colour_map: int) -> Array:
    """OpenCV builds its table anew at every call."""
    return cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], colour_map)[0]


@functools.cache
def colour_scale() -> str:
    return png_address(np.linspace(0, 1, 64)[None], cv2.COLORMAP_VIRIDIS)


def field_maps(field: MtfField, frequencies: Sequence[float], common_scale: bool = False) -> list[MapPair]:
    """Each is stretched over its own values, or else on the scale that all lenses share."""
    planes = np.moveaxis(field.on_grid(frequencies).value, -1, 0)
    pairs = [
        _map_pair(f"{frequency:.4g} lp/mm", plane, 1 if common_scale else None, _LEAST_MTF_SPAN, 2)
        for frequency, plane in zip(frequencies, planes, strict=True)
    ]
    crossing, _ = mtf50(field.frequencies_lp_mm, field.value, field.sd_random)
    top = round(field.geometry.nyquist_lp_mm) if common_scale else None
    return [*pairs, _map_pair("MTF50 (lp/mm)", crossing, top, _LEAST_MTF50_SPAN_LP_MM, 0)]


def _map_pair(heading: str, values: Array, top: float | None, least_span: float, decimals: int) -> MapPair:
    """With a `top`, the scale runs from zero to that."""
    known = values[np.isfinite(values)]
    if not known.size:
        return MapPair(heading, [png_address(values[..., 0], cv2.COLORMAP_VIRIDIS)] * 2, "", "")
    unit = 10.0**-decimals
    high = top or max(np.ceil(known.max() / unit) * unit, least_span)
    low = 0 if top else min(np.floor(known.min() / unit) * unit, high - least_span)
    images = [
        png_address((values[..., index] - low) / (high - low), cv2.COLORMAP_VIRIDIS) for index in (0, 1)
    ]
    return MapPair(heading, images, f"{low:.{decimals}f}", f"{high:.{decimals}f}")


def sample_maps(samples: MtfSamples, geometry: Geometry) -> list[SampleMap]:
    """One map of the samples used, and one for each reason to reject any."""
    used = samples.flags == 0
    maps = [
        SampleMap(
            "Used",
            int(used.sum()),
            "The field is fitted to these.",
            _scatter(samples, used, geometry, "#0072b2"),
        )
    ]
    for flag, count in rejection_counts(samples).items():
        picture = _scatter(samples, samples.flags & flag.value != 0, geometry, "#c8401e")
        heading = str(flag.name).capitalize().replace("_", "-")
        maps.append(SampleMap(heading, count, _REASONS.get(flag, ""), picture))
    return maps


def _scatter(samples: MtfSamples, chosen: Array, geometry: Geometry, colour: str) -> Markup:
    """A dot is paler where only some of the samples at its place are `chosen`."""
    scale = _MAP_UNITS / max(geometry.width_px, geometry.height_px)
    cell = 1 if len(chosen) <= _MOST_DOTS else 8
    column, row = (np.round(axis * scale / cell) * cell for axis in (samples.x_px, samples.y_px))
    places, place_of = np.unique(column + 1j * row, return_inverse=True)
    share = np.bincount(place_of, chosen, len(places)) / np.bincount(place_of, minlength=len(places))
    width, height = geometry.width_px * scale, geometry.height_px * scale
    spacing = np.sqrt(width * height / max(len(places), 1))
    # A few rejected samples among thousands must still catch the eye.
    size = np.clip(0.65 * spacing, 10 if np.count_nonzero(share) < 100 else 4, 14)
    shades = np.ceil(4 * share) / 4
    layers = [
        dots(places.real[shades == shade], places.imag[shades == shade], colour, size, shade)
        for shade in np.unique(shades[shades > 0])
    ]
    label = f"Where on the sensor {np.count_nonzero(chosen)} samples lie"
    return Markup(
        f'<svg class="scatter" role="img" aria-label="{label}" viewBox="0 0 {width:.0f} {height:.0f}">'
        f"{''.join(layers)}</svg>"
    )
