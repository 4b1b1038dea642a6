"""The SFR of the one edge in a region, in cycles per pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.errors import InputError
from mtflab.core.frequency_units import lw_ph
from mtflab.core.margins import margin
from mtflab.esfr import advice, spline
from mtflab.esfr.finding import EdgeSegments
from mtflab.esfr.locating import too_ragged
from mtflab.esfr.planes import Plane, guide_of
from mtflab.esfr.projection import Projector
from mtflab.esfr.regions import LEAST_SIDE_PX
from mtflab.esfr.response import Fits, responses
from mtflab.esfr.single_fit import Curve, single_curves
from mtflab.esfr.standard_trace import STANDARD_DEGREE, standard_trace
from mtflab.esfr.tracing import trace_edges
from mtflab.esfr.windows import LEAST_REACH_PX
from mtflab.results.figures import mtf50
from mtflab.results.mtf import Flag

_FINE_CYCLES_PX, _FINER = np.arange(401) / 400, 2
CYCLES_PX = _FINE_CYCLES_PX[::_FINER]
_LUMINANCE = (0.213, 0.715, 0.072)  # ISO 12233's weights
_SMOOTHING_PX = 2.0
# Samples from 90% to 99% of the step, for each from 50% to 90%: 0.82 if Gaussian, and this with 1% cut off.
_LEAST_SHOULDER = 0.68
_AT_THE_TOP = (
    "The bright side is at the file's highest value. It levels off gently, so it is taken as unclipped."
)


@dataclass(frozen=True)
class Sfr:
    """At `CYCLES_PX`."""

    standard: Curve  # ISO 12233's, with the noise of the whole window
    fitted: Curve  # with most of that noise taken out
    mtf50_cycles_px: float  # of the fitted curve; NaN if it stays above 0.5
    mtf50_sd: float

    def __repr__(self) -> str:
        return f"<Sfr: MTF50 {self.mtf50_cycles_px:.4f} cycles/px (sd {self.mtf50_sd:.4f})>"


@dataclass(frozen=True)
class SingleEdge:
    curves: dict[str, Sfr]  # by channel
    upright: bool  # else nearer level
    slant_deg: float  # from upright or level
    length_px: float
    reach_px: float
    notes: tuple[str, ...]
    pitch_um: float | None = None
    picture_px: tuple[int, int] | None = None  # the width and height of the frame that the region lies in

    @property
    def main_channel(self) -> str:
        return next((name for name in ("luminance", "green") if name in self.curves), next(iter(self.curves)))

    def mtf50_text(self, channel: str) -> str:
        """In every unit that is known."""
        crossing, sd = self.curves[channel].mtf50_cycles_px, self.curves[channel].mtf50_sd
        if np.isnan(crossing):
            return f"above {CYCLES_PX[-1]:g} cycles/px"
        parts = [f"{crossing:.4f} cycles/px ({margin([sd], 4)})"]
        parts += [f"{crossing / self.pitch_um * 1000:.1f} lp/mm"] if self.pitch_um else []
        parts += [f"{lw_ph(crossing, *self.picture_px):.0f} LW/PH"] if self.picture_px else []
        return ", ".join(parts)

    @property
    def frequencies_cycles_px(self) -> Array:
        """Of every curve."""
        return CYCLES_PX.copy()


def measure_single_edge(planes: list[Plane], edge_degree: int = STANDARD_DEGREE) -> SingleEdge:
    """`planes` hold the region alone. Raises `InputError` if no channel shows one clean edge.

    `edge_degree` is that of the polynomial along which the standard's curve takes the edge to run.
    """
    if edge_degree not in range(1, STANDARD_DEGREE + 1):
        raise InputError(f"The edge's degree must be 1 to {STANDARD_DEGREE}, not {edge_degree}.")
    drawn = all(map(_just_fills_the_range, planes))
    planes = [replace(plane, white=np.inf) for plane in planes] if drawn else planes
    guide = guide_of(planes)
    segment, reach_px, blur_px = _rough_edge(guide)
    trace = trace_edges(guide, segment, blur_px)
    if len(planes) == len(_LUMINANCE):
        values = sum(
            share * (one.pixels - one.black.mean()) for share, one in zip(_LUMINANCE, planes, strict=True)
        )
        planes = [*planes, Plane.of_one_channel(np.asarray(values), "luminance", 0, np.inf)]
    faults: dict[str, Flag] = {}
    curves, notes = {}, [_AT_THE_TOP] * drawn
    for plane in planes:
        projector = Projector(plane)
        profiles = projector.profiles(trace, reach_px)
        own_bins = zip(projector.mean_distances_px(trace, float(reach_px[0])), *profiles, strict=True)
        as_standard = standard_trace(plane, trace, edge_degree)
        distances_px = projector.mean_distances_px(as_standard, float(reach_px[0]))
        standard_bins = zip(distances_px, *projector.profiles(as_standard, reach_px), strict=True)
        reaches_px, full_scale = reach_px.repeat(len(plane.channels)), plane.white - plane.black.max()
        flags = responses(Fits.of(profiles), reaches_px, full_scale, CYCLES_PX[:2]).flags
        for channel, flag, own, standard in zip(plane.channels, flags, own_bins, standard_bins, strict=True):
            if channel == "luminance" and Flag.SATURATED in faults.values():
                flag = Flag.SATURATED
            if flag or too_ragged(trace.wander_px, blur_px)[0]:
                faults[channel] = Flag(int(flag)) or Flag.RAGGED
                notes.append(f"No curve for {channel}: there the edge is {advice.FAULTS[faults[channel]]}.")
            else:
                curves[channel] = _sfr(own, standard, float(reach_px[0]))
    slant_deg = float(np.degrees(np.arctan(abs(trace.slope[0]))))
    if not curves:
        fault = faults.get("green") or next(iter(faults.values()))
        slant = f" It is {slant_deg:.1f}° off the pixel grid." if fault == Flag.UNSLANTED else ""
        raise InputError(
            f"The edge in this region is {advice.FAULTS[fault]}.{slant} The region must hold one edge, with "
            "an even area on each side, and no corner."
        )
    if np.mean(guide.pixels == 0) > 0.02:
        notes.append("Much of the dark side is 0. If it was clipped there, the edge reads too sharp.")
    length_px = float(segment.length_px[0])
    return SingleEdge(curves, not trace.transposed[0], slant_deg, length_px, float(reach_px[0]), tuple(notes))


def _just_fills_the_range(plane: Plane) -> bool:
    """Whether this is a noise-free edge that was scaled to end at white. Clipping would leave a corner."""
    least, most = float(plane.pixels.min()), float(plane.pixels.max())
    if plane.is_mosaic or most < plane.white or least == most:
        return False
    share = (plane.pixels - least) / (most - least)
    is_flat = np.median(share[share < 0.5]) == 0 and np.median(share[share >= 0.5]) == 1
    rise, shoulder = np.histogram(share, [0.5, 0.9, 0.99])[0]
    return bool(is_flat and shoulder > _LEAST_SHOULDER * rise)


def _sfr(own_bins: Sequence[Array], standard_bins: Sequence[Array], reach_px: float) -> Sfr:
    on_our_line, fitted = single_curves(own_bins, reach_px, _FINE_CYCLES_PX)
    value, sd = single_curves(standard_bins, reach_px, _FINE_CYCLES_PX)[0]
    # What the standard's polynomial takes from noise, or misses of a bend, is an error of its curve.
    standard = Curve(value, np.hypot(sd, value - on_our_line.value))
    crossing, crossing_sd = mtf50(_FINE_CYCLES_PX, *fitted)
    standard, fitted = (Curve(one.value[::_FINER], one.sd[::_FINER]) for one in (standard, fitted))
    return Sfr(standard, fitted, float(crossing), float(crossing_sd))


def _rough_edge(plane: Plane) -> tuple[EdgeSegments, Array, Array]:
    """The line through each row's steepest place, how far its window can reach, and its blur."""
    smooth = cv2.GaussianBlur(plane.pixels.astype(np.float32), (0, 0), _SMOOTHING_PX)
    down, right = np.gradient(smooth)
    transposed = abs(down.sum()) > abs(right.sum())
    rises = down.T if transposed else right
    polarity = 1 if rises.sum() >= 0 else -1
    rises, rows = rises * polarity, np.arange(len(rises))
    peaks = rises.max(axis=1)
    crossing = rows[peaks >= np.quantile(peaks, 0.8) / 2]
    columns, lag = rises[crossing].argmax(axis=1), len(crossing) // 2
    if lag < 4 or np.median(peaks) <= 0:
        raise InputError("The region shows no edge.")
    slope = np.mean(_middle_half((columns[lag:] - columns[:-lag]) / (crossing[lag:] - crossing[:-lag])))
    line = slope * rows + np.median(columns - slope * crossing)
    room_px = np.minimum(line, rises.shape[1] - 1 - line)

    secant = float(np.hypot(1, slope))
    own = rises[crossing] / peaks[crossing, None]
    own *= (own > 0.25) & (np.abs(np.arange(rises.shape[1]) - line[crossing, None]) < spline.MOST_REACH_PX)
    spread_px = np.median(own.sum(axis=1)) / secant / 2.27  # a Gaussian's area above a quarter of its peak
    blur_px = np.sqrt(max(spread_px**2 - _SMOOTHING_PX**2 - 1 / 3, 0))
    rows = rows[room_px >= max(LEAST_REACH_PX, 3 * blur_px) * secant]
    if len(rows) < LEAST_SIDE_PX:
        raise InputError("The region shows no edge with room for its blur on both sides. Widen the region.")
    centre = np.array([[line[rows].mean(), rows.mean()]])
    segment = EdgeSegments(
        centre, polarity * np.array([[1, -slope]]) / secant, np.array([len(rows) * secant])
    )
    if transposed:
        segment = EdgeSegments(centre[:, ::-1], segment.normal[:, ::-1], segment.length_px)
    room_px = min(centre[0, 0], rises.shape[1] - 1 - centre[0, 0]) / secant
    return segment, np.array([min(room_px, spline.MOST_REACH_PX)]), np.array([blur_px])


def _middle_half(values: Array) -> Array:
    return np.sort(values)[len(values) // 4 : -(len(values) // 4)]
