"""Where each part of the field is sharpest in a sweep through focus: its tilt and curvature.

Focus is where the image forms, positive farther from the lens. It is in µm where the sweep gives a scale,
and else in drive steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mtflab.aberrations.focus_scale import FocusScale, focus_scale, refocused, sweeps
from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.diagnosis.curves import point_curves
from mtflab.diagnosis.findings import CLEAR_SDS
from mtflab.diagnosis.grid import nearest_nodes, node_heights, node_places
from mtflab.diagnosis.peaks import Peaks, find_peaks
from mtflab.diagnosis.skew import skew_tilt_um
from mtflab.diagnosis.surface_fit import SurfaceFit
from mtflab.results.aberrations import Quantity
from mtflab.results.figures import CORNERS, main_channel
from mtflab.results.mtf import MtfValues
from mtflab.results.result import Measurement, Result
from mtflab.stats.bases import field_places
from mtflab.stats.evidence import near_samples

FOCUS_LP_MM = 20.0
PEAK_FREQUENCIES_LP_MM = (FOCUS_LP_MM / 4, FOCUS_LP_MM / 2, FOCUS_LP_MM)  # all at which peaks may be read
# Where coma or a halo holds a peak below this share of the field's highest, the peak turns flat or double
# and leaps from place to place. At half the frequency it is single again.
_LEAST_PEAK_SHARES = {FOCUS_LP_MM: 0.78, FOCUS_LP_MM / 2: 0.55}
_LEAST_PEAK = 0.5
_LEAST_SPACING = 0.25  # of the mean
_FEW = 0.03  # of the points
_LEAST_KEPT = 0.8  # of the peaks: a short sweep shows no fall at a low frequency
_LEAST_BEYOND = 0.005  # of the curves
_LEAST_COVERAGE = 0.4
_FEWEST_POINTS = 8
_CENTRE_REACH = 0.3
_NEAR_THE_CORNER = 0.85
_RING_SHARE = 0.08  # of the points
_LEAST_ORDER, _TILT_ORDER = 2, 3
# The least share of each further power of r² that counts. Vignetting alone gives most lenses a sixth power.
_LEAST_SHARES = (0.55, 0.0)
# Real designs balance high orders, and turn where the barrel clips. No short polynomial follows that.
_RIPPLES = (3.0, 10.0, 30.0)
# Over their last tenth, traced designs leave a straight line by 15% of their greatest bow, RMS.
_UNSEEN_TURN = 1.5
_RIPPLE_LOG_ODDS = 10.0
_NEAR_A_RIPPLED_CORNER, _RIPPLED_STEP = 0.96, 0.05


class _Points(NamedTuple):
    frequency_lp_mm: float
    places_px: Array
    peaks: Peaks  # (point, direction)
    measured: Array  # bool (point, direction): an edge measures only one

    @property
    def known(self) -> Array:
        return np.isfinite(self.peaks.focus)

    @property
    def whole(self) -> Array:
        """(point,): whether it shows a peak in every direction that it measures."""
        return np.any(self.known, axis=1) & np.all(self.known | ~self.measured, axis=1)


@dataclass(frozen=True)
class FocalSurface:
    geometry: Geometry
    channel: str
    scale: FocusScale | None
    skew_um: tuple[Quantity, Quantity] | None  # the tilt that the panel's skew made, where it was taken out
    sweep: Sequence[Measurement] = field(repr=False)  # in the order of `settings`

    @property
    def f_number(self) -> float | None:
        return self.sweep[0].f_number

    @property
    def unit(self) -> str:
        return "µm" if self.scale else "steps"

    @property
    def settings(self) -> Array:
        """The focus of each measurement, ascending. Steps towards infinity bring the lens to the sensor."""
        steps = np.array([one.focus_steps for one in self.sweep], float)
        return self.scale.sensor_um(steps) if self.scale else -steps

    @property
    def frequency_lp_mm(self) -> float:
        """Of tilt, curvature and the nodes. The centre is always read at `FOCUS_LP_MM`."""
        return self._points.frequency_lp_mm

    @cached_property
    def node_mtf(self) -> MtfValues:
        """(setting, row, column, direction)"""
        read = [one.fields[self.channel].on_grid(self.frequency_lp_mm) for one in self.sweep]
        return MtfValues(*(np.stack(planes)[..., 0] for planes in zip(*read, strict=True)))

    @cached_property
    def node_peaks(self) -> Peaks:
        """(row, column, direction)"""
        return self._peaks(self.node_mtf, *node_places(self.geometry))

    def length(self, value: float, sd: float) -> Quantity:
        """With the error of the scale, which all lengths share."""
        return Quantity(value, math.hypot(sd, self.scale.length_sd_um(value) if self.scale else 0))

    def centre(self) -> Quantity | None:
        """Without the scale's error."""
        places_px, curves = point_curves(self.sweep, self.channel, self.geometry, FOCUS_LP_MM)
        heights = self._heights(places_px)
        near = np.argsort(heights)[: max(np.sum(heights < _CENTRE_REACH), 2 * _FEWEST_POINTS)]
        points = self._read(FOCUS_LP_MM, places_px[near], MtfValues(*(plane[:, near] for plane in curves)))
        covered = self._covered(points.places_px[points.whole])
        if covered[node_heights(self.geometry) < _CENTRE_REACH].mean() < _LEAST_COVERAGE:
            return None
        fit = SurfaceFit(points.places_px, points.peaks, self.geometry, order=1)
        return fit.read(fit.terms_at(np.zeros((1, 2)))[0, 0])

    def tilt(self) -> tuple[Quantity, Quantity] | None:
        """The focus one corner distance to the right, and down, on the plane that best fits the whole frame.

        Without the scale's error.
        """
        points = self._points
        if self._covered(points.places_px[points.known.any(axis=1)]).mean() < _LEAST_COVERAGE:
            return None
        fit = self._rippled or self._fits[_TILT_ORDER - _LEAST_ORDER]
        nodes = np.column_stack([axis.ravel() for axis in node_places(self.geometry)])
        slopes = [fit.read(row) for row in np.linalg.pinv(nodes) @ fit.terms_at(nodes).mean(axis=1)]
        skew_sds = [part.sd for part in self.skew_um] if self.skew_um else [0.0, 0.0]
        right, down = (
            Quantity(part.value, math.hypot(part.sd, more))
            for part, more in zip(slopes, skew_sds, strict=True)
        )
        return right, down

    def reach(self) -> float:
        """The image height, in corner distances, up to which both directions' curvature can be told."""
        places_px = self._points.places_px[self._points.whole]
        covered = self._covered(places_px)
        heights = np.sort(self._heights(places_px)[covered[nearest_nodes(places_px, self.geometry)]])
        if covered.mean() < _LEAST_COVERAGE / 2 or len(heights) < _FEWEST_POINTS:
            return 0.0
        reach = min(float(heights[-2]), self._thinning_height())
        if self._rippled:  # that cannot be extended, and needs two points in each corner
            reach = min(reach, float(heights[-_FEWEST_POINTS]))
            return 1.0 if reach > _NEAR_A_RIPPLED_CORNER else round(reach // _RIPPLED_STEP * _RIPPLED_STEP, 2)
        return 1.0 if reach > _NEAR_THE_CORNER else round(reach, 1)

    def short_ends(self) -> list[int]:
        """1 if some of the field is sharpest behind the whole sweep, and −1 if in front of it."""
        beyond = self._points.peaks.beyond
        return [end for end in (1, -1) if np.sum(beyond == end) > _LEAST_BEYOND * beyond.size]

    def curvature(self, direction: int, heights: Sequence[float]) -> list[Quantity]:
        """The mean focus at each height on the four half-diagonals, less that at the centre."""
        seen = float(np.sort(self._heights(self._points.places_px[self._points.whole]))[-2:].min(initial=1))
        found = [self._bow(direction, height) for height in heights]
        if max(heights) <= seen:
            return found
        size = max(abs(self._bow(way, share * seen).value) for way in range(2) for share in (0.5, 0.75, 1))
        return [
            Quantity(one.value, math.hypot(one.sd, _UNSEEN_TURN * size * max(height - seen, 0)))
            for one, height in zip(found, heights, strict=True)
        ]

    def _bow(self, direction: int, height: float) -> Quantity:
        half_frame = np.array([self.geometry.width_px, self.geometry.height_px]) / 2 / self.geometry.corner_px
        places, read = np.vstack([[0, 0], height * half_frame * list(CORNERS.values())]), []
        for fit in [self._rippled] if self._rippled else self._fits:
            terms = fit.terms_at(places)[:, direction]
            read.append(fit.read(terms[1:].mean(axis=0) - terms[0]))
        return self.length(*_blended(read))

    @cached_property
    def _points(self) -> _Points:
        def read(frequency_lp_mm: float) -> _Points:
            curves = point_curves(self.sweep, self.channel, self.geometry, frequency_lp_mm)
            return self._read(frequency_lp_mm, *curves)

        points = read(FOCUS_LP_MM)
        for frequency_lp_mm, least_share in _LEAST_PEAK_SHARES.items():
            contrasts = points.peaks.contrast[np.isfinite(points.peaks.contrast)]
            low, high = np.quantile(contrasts, [_FEW, 1 - _FEW]) if len(contrasts) else (1, 1)
            if low > max(least_share * high, _LEAST_PEAK):
                break
            if (lower := read(frequency_lp_mm / 2)).known.sum() < _LEAST_KEPT * points.known.sum():
                break
            points = lower
        return points

    @cached_property
    def _fits(self) -> list[SurfaceFit]:
        orders = range(_LEAST_ORDER, _LEAST_ORDER + len(_LEAST_SHARES) + 1)
        return [SurfaceFit(self._points.places_px, self._points.peaks, self.geometry, one) for one in orders]

    @cached_property
    def _rippled(self) -> SurfaceFit | None:
        """Where the peaks clearly call for it."""
        points = self._points
        fits = (
            SurfaceFit(points.places_px, points.peaks, self.geometry, _LEAST_ORDER, one) for one in _RIPPLES
        )
        best = max(fits, key=lambda fit: fit.log_evidence)
        is_better = best.log_evidence > max(fit.log_evidence for fit in self._fits) + _RIPPLE_LOG_ODDS
        return best if is_better else None

    def _thinning_height(self) -> float:
        """From where most points show no peak. What hides theirs has usually moved the others' too."""
        heights = self._heights(self._points.places_px)
        known = self._points.whole
        count = max(_FEWEST_POINTS, round(_RING_SHARE * len(heights)))
        order = np.argsort(heights)
        rings, shares = (
            np.convolve(plane[order], np.ones(count) / count, "valid") for plane in (heights, known)
        )
        return float(rings[shares < 0.5].min(initial=1))

    def _read(self, frequency_lp_mm: float, places_px: Array, curves: MtfValues) -> _Points:
        places = field_places(self.geometry, *places_px.T)[0]
        measured: Array = np.any(np.isfinite(curves.value), axis=0)
        return _Points(frequency_lp_mm, places_px, self._peaks(curves, *places.T), measured)

    def _peaks(self, curves: MtfValues, right: Array, down: Array) -> Peaks:
        peaks = find_peaks(self.settings, curves)
        if not self.skew_um:
            return peaks
        skew_um = self.skew_um[0].value * right + self.skew_um[1].value * down
        return peaks._replace(focus=peaks.focus - skew_um[..., None])

    def _heights(self, places_px: Array) -> Array:
        return self.geometry.polar(*places_px.T)[0] / self.geometry.corner_mm

    def _covered(self, places_px: Array) -> Array:
        """The nodes among these points whose opposites are too: one side cannot tell tilt from curvature."""
        x_px, y_px = self.geometry.grid()
        if len(places_px) < _FEWEST_POINTS:
            return np.zeros(x_px.shape, bool)
        near = near_samples(places_px, x_px.ravel(), y_px.ravel(), regular=True).reshape(x_px.shape)
        return near & near[::-1, ::-1]


# A verdict and the diagnosis both ask for them, and the focus scale takes a second to fit.
_SURFACES: WeakKeyDictionary[Result, list[FocalSurface]] = WeakKeyDictionary()


def focal_surfaces(result: Result) -> list[FocalSurface]:
    """One for each swept aperture and channel, widest aperture and main channel first."""
    if result not in _SURFACES:
        _SURFACES[result] = _fitted_surfaces(result)
    return list(_SURFACES[result])


def _fitted_surfaces(result: Result) -> list[FocalSurface]:
    by_aperture = sorted(sweeps(result).items(), key=lambda item: item[0] or math.inf)
    scale = focus_scale(result) if by_aperture else None
    surfaces = []
    for _, sweep in by_aperture:
        own = (focus_scale(result, sweep) if refocused(result) else None) or scale
        main, skew_um = main_channel(sweep[0]), skew_tilt_um(result, sweep) if scale else None
        for channel in sorted(sweep[0].fields, key=lambda channel: channel != main):
            if len(some := {one.focus_steps: one for one in sweep if channel in one.samples}) > 2:
                ascending = [some[steps] for steps in _distinct_places(list(some), own)]
                surfaces.append(FocalSurface(result.sensor.geometry, channel, own, skew_um, ascending))
    return surfaces


def _distinct_places(steps: list[int], scale: FocusScale | None) -> list[int]:
    """In the order of `settings`. A drive that stuck took several at one place, of which one is kept."""
    if scale is None:
        return sorted(steps, reverse=True)
    places_um = dict(zip(steps, scale.sensor_um(steps).tolist(), strict=True))
    least_um = _LEAST_SPACING * np.ptp(list(places_um.values())) / len(steps)
    kept: list[int] = []
    for one in sorted(steps, key=abs):
        if not scale.errors_steps or all(abs(places_um[one] - places_um[other]) > least_um for other in kept):
            kept.append(one)
    return sorted(kept, key=places_um.__getitem__)


def short_ways(near_to_far: Sequence[Measurement]) -> list[int]:
    """While a sweep is taken: 1 if it must go on towards infinity, and -1 if towards close focus."""
    if len(near_to_far) < 3 or (channel := main_channel(near_to_far[0])) is None:
        return [1, -1]
    sweep = [
        replace(one, focus_steps=number) for number, one in enumerate(near_to_far) if channel in one.samples
    ]
    surface = FocalSurface(sweep[0].fields[channel].geometry, channel, None, None, sweep[::-1])
    return [-end for end in surface.short_ends()]


def _blended(by_order: Sequence[Quantity]) -> tuple[float, float]:
    """At the corner each further power magnifies every error, so it counts only as far as it is sure."""
    value, sd = by_order[0].value, by_order[0].sd
    for finer, least_share in zip(by_order[1:], _LEAST_SHARES, strict=False):
        gap = finer.value - value
        share = max(least_share, 1 - (CLEAR_SDS * finer.sd) ** 2 / max(gap**2, 1e-12))
        value += share * gap
        sd = math.hypot(sd + share * (finer.sd - sd), least_share * (1 - share) * gap)
    return value, sd
