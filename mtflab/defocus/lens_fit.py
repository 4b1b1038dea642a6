"""Fits the forward model to a through-focus measurement, so that it can blur scenes as the lens would."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from mtflab.aberrations.focus_scale import FocusScale
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.core.lens import Lens
from mtflab.defocus.field_model import LocalFit
from mtflab.optics.imager import Imager
from mtflab.optics.sensor import SensorModel
from mtflab.results.result import Measurement

# The lowest come first alone, since they have no side lobes for a fit to get caught in.
_COARSE_CYCLES_PX = (0.01, 0.02, 0.04, 0.06)
_FINE_CYCLES_PX = (*_COARSE_CYCLES_PX, 0.085, 0.125, 0.19, 0.25)
_FEWEST_LEVELS, _MOST_LEVELS = 3, 17
# As shares of the half width and the half height.
_FIELD_PLACES = (
    (0.35, -0.3),
    (-0.5, -0.5),
    (0.05, 0.85),
    (-0.7, 0.65),
    (0.88, 0.85),
    (0.8, -0.7),
    (-0.9, -0.87),
)
_LOCAL_HEIGHTS = (0.2, 0.35, 0.5, 0.62, 0.74, 0.84, 0.93)
_MTF_SD = 0.01
_MOST_STEPS = 8


class _Term(NamedTuple):
    start: float  # terms that act through their square cannot start at 0
    spread: float  # a weak prior, which holds what the measurement does not fix
    low: float = -4000
    high: float = 4000


def _centre_terms(f_number: float) -> dict[str, _Term]:
    return {
        "focus_um": _Term(0, 300),
        "f_number": _Term(f_number, 0.05 * f_number, 0.7, 1.3 * f_number),
        "spherical_um": _Term(0, 200),
        "spherical5_um": _Term(0, 200),
        "colour": _Term(0, 100),
        "colour2": _Term(0, 100),
        "axial_coma": _Term(2, 15),
        "gaussian_blur_um": _Term(1, 3, 0, 50),
        "low_pass_px": _Term(0.3, 0.7, 0, 2),
    }


# What is left of the focus scale's error: relative, and the same growing from one end of the sweep.
_SCALE_TERMS = {"scale": _Term(0, 0.1, -0.3, 0.3), "stretch": _Term(0, 0.05, -0.3, 0.3)}
_FIELD_TERMS = {
    "field_curvature_um": _Term(0, 200),
    "field_curvature4_um": _Term(0, 100),
    "astigmatism_um": _Term(0, 200),
    "astigmatism4_um": _Term(0, 100),
    "oblique_spherical_um": _Term(0, 100),
    "sagittal_flare_um": _Term(0, 100),
    "coma_um": _Term(10, 50),
    "tilt_right": _Term(0, 100),
    "tilt_down": _Term(0, 100),
    "pupil_vignetting": _Term(0.2, 0.4, 0, 0.8),
}
# The spreads by which a term may differ from one height to the next, and in red or blue from green.
_LOCAL_SPREADS = {
    "field_curvature_um": 150,
    "astigmatism_um": 150,
    "oblique_spherical_um": 300,
    "sagittal_flare_um": 300,
    "spherical5_um": 100,
    "coma_um": 50,
    "pupil_vignetting": 0.2,
}
_COLOUR_SPREADS = {"colour": 30, "spherical_um": 50, "coma_um": 20}

Values = dict[str, float]
Places = Sequence[tuple[float, float]]


class _Curves(NamedTuple):
    """The measured MTF of one place and channel, through focus."""

    place_px: tuple[float, float]
    channel: str
    sensor_um: Array
    frequencies_lp_mm: Array
    mtf: Array  # (focus, direction, frequency); NaN where it was not measured


@dataclass(frozen=True)
class LensFit:
    imager: Imager  # one lens for the whole field
    local_fits: tuple[LocalFit, ...]  # from the centre outwards
    scale: float  # the factor by which the focus scale's µm are corrected

    @property
    def misfit(self) -> float:
        """RMS, of the MTF."""
        return float(np.sqrt(np.mean([fit.misfit**2 for fit in self.local_fits])))

    @property
    def covers_field(self) -> bool:
        return len(self.local_fits) > 1


def fit_lens(
    sweep: Sequence[Measurement], scale: FocusScale, sensor: SensorModel, f_number: float
) -> LensFit:
    """Fit the centre in every colour, then the whole field, and then each height by itself.

    A real design's aberrations follow no low power of the height. `f_number` is the working one.
    """
    channels, measured = list(sweep[0].fields), partial(_curves, sweep, scale)
    main, terms = leading_channel(channels), _centre_terms(f_number)
    if not scale.is_from_rail:  # the blur tells only the ratio of the scale to the f-number
        del terms["f_number"]
        terms |= _SCALE_TERMS
    if len(channels) == 1:
        del terms["colour"], terms["colour2"]

    def fitted_locally(height: float, values: Values, places: Places) -> LocalFit:
        lenses, misfits = {}, []
        for channel in channels:
            curves = measured(places, [channel])
            own, misfit = _fit(
                base, values, _about(values, {} if channel == main else _COLOUR_SPREADS), curves
            )
            lenses[channel] = _imager(base, own).lens
            misfits += [misfit] * bool(curves)
        return LocalFit(height, lenses, float(np.sqrt(np.mean(np.square(misfits)))))

    base = Imager(Lens(), sensor, f_number)
    rough, _ = _fit(base, {"f_number": f_number}, terms, measured([(0, 0)], channels, _COARSE_CYCLES_PX))
    # Wave optics is the truth of a polished lens. Ripple that the terms cannot hold is nearer to rays.
    kinds = [replace(base, lens=Lens(wave_optics=is_wave)) for is_wave in (False, True)]
    trials = [(*_fit(kind, rough, terms, measured([(0, 0)], channels)), kind) for kind in kinds]
    whole, _, base = min(trials, key=lambda trial: trial[1])
    field = measured(_FIELD_PLACES, [main], _COARSE_CYCLES_PX)
    covers_field = len(field) >= len(_FIELD_PLACES) - 2
    whole = _fit(base, whole, _FIELD_TERMS, field)[0] if covers_field else whole

    fits, values = [fitted_locally(0, whole, [(0, 0)])], whole
    for index, height in enumerate(_LOCAL_HEIGHTS if covers_field else ()):
        places = [(side * height, side * height * (-1) ** index) for side in (-1, 1)]  # the diagonals in turn
        if curves := measured(places, [main]):
            values = min(values, whole, key=lambda start: _fit(base, start, {}, curves)[1])
            terms = _about(values, _LOCAL_SPREADS)
            for stage in (measured(places, [main], _COARSE_CYCLES_PX), curves):
                values, _ = _fit(base, values, terms, stage)
            fits.append(fitted_locally(height, values, places))
    return LensFit(_imager(base, whole), tuple(fits), 1 + whole.get("scale", 0))


def _about(values: Values, spreads: Mapping[str, float]) -> dict[str, _Term]:
    """Terms whose priors lie about the present values."""
    return {
        name: _FIELD_TERMS.get(name, _Term(0, 0))._replace(start=values[name], spread=spread)
        for name, spread in spreads.items()
        if name in values
    }


def _curves(
    sweep: Sequence[Measurement],
    scale: FocusScale,
    places: Places,
    channels: Sequence[str],
    cycles_px: Sequence[float] = _FINE_CYCLES_PX,
) -> list[_Curves]:
    chosen = [sweep[at] for at in np.unique(np.linspace(0, len(sweep) - 1, _MOST_LEVELS).round().astype(int))]
    sensor_um, curves = scale.sensor_um([one.focus_steps for one in chosen]), []
    for channel in channels:
        fields = [one.fields[channel] for one in chosen]
        # Only the field's own frequencies: between them, a defocused MTF is far from straight.
        stored, geometry = fields[0].frequencies_lp_mm[1:], fields[0].geometry
        wanted = np.array(cycles_px)[:, None] / geometry.pitch_mm
        frequencies = np.unique(stored[np.abs(stored - wanted).argmin(axis=1)])
        for place in (_place_px(geometry, *shares) for shares in places):
            mtf = np.array([field.at(*place, frequencies).value for field in fields])
            if np.isfinite(mtf).any(axis=(1, 2)).sum() >= _FEWEST_LEVELS:
                curves.append(_Curves(place, channel, sensor_um, frequencies, mtf))
    return curves


def _place_px(geometry: Geometry, right: float, down: float) -> tuple[float, float]:
    centre_x, centre_y = geometry.centre_px
    return centre_x * (1 + right), centre_y * (1 + down)


def _misfits(base: Imager, values: Values, curves: Sequence[_Curves]) -> Array:
    imager, misfits = _imager(base, values), []
    for one in curves:
        factors = (
            1 + values.get("scale", 0) + values.get("stretch", 0) * one.sensor_um / np.ptp(one.sensor_um)
        )
        mtf = imager.mtf_through_focus(
            *one.place_px, one.frequencies_lp_mm, one.sensor_um * factors, one.channel
        )
        misfits.append((mtf - one.mtf)[np.isfinite(one.mtf)])
    return np.concatenate(misfits)


def _fit(
    base: Imager, known: Values, terms: Mapping[str, _Term], curves: Sequence[_Curves]
) -> tuple[Values, float]:
    """`known`, with `terms` fitted; and the RMS misfit that is left."""
    if not (terms and curves):
        return known, float(np.sqrt(np.mean(_misfits(base, known, curves) ** 2))) if curves else 0.0
    starts, spreads, lows, highs = np.array(list(terms.values()), float).T

    def with_values(unknowns: Iterable[float]) -> Values:
        return known | dict(zip(terms, (starts + spreads * np.array(unknowns)).tolist(), strict=True))

    @lru_cache(maxsize=1)  # the Jacobian begins where the last step ended
    def residuals(*unknowns: float) -> Array:
        return np.append(_misfits(base, with_values(unknowns), curves) / _MTF_SD, unknowns)

    def jacobian(unknowns: Array) -> Array:
        """Steps wide enough for the forward model's single precision."""
        here = residuals(*unknowns)
        return np.transpose(
            [(residuals(*unknowns + step) - here) / 0.002 for step in 0.002 * np.eye(len(terms))]
        )

    first = (np.array([known.get(name, term.start) for name, term in terms.items()]) - starts) / spreads
    bounds = ((lows - starts) / spreads, (highs - starts) / spreads)
    # The trust region starts as wide as the unknowns are large, so they count from a point off the start.
    origin = np.clip(first, *bounds) - 1 / np.sqrt(len(terms))
    fit = least_squares(
        lambda moved: residuals(*origin + moved).copy(),
        np.clip(np.clip(first, *bounds) - origin, bounds[0] - origin, bounds[1] - origin),
        lambda moved: jacobian(origin + moved),
        (bounds[0] - origin, bounds[1] - origin),
        loss="soft_l1",
        f_scale=2,
        ftol=0.02,
        max_nfev=_MOST_STEPS,
    )
    return with_values(origin + fit.x), _MTF_SD * float(np.sqrt(np.mean(fit.fun[: -len(terms)] ** 2)))


def _imager(base: Imager, values: Values) -> Imager:
    def pair(first: str, second: str) -> tuple[float, float]:
        return values.get(first, 0.0), values.get(second, 0.0)

    lens = replace(
        base.lens,
        open_f_number=values["f_number"],
        longitudinal_colour_um=pair("colour", "colour2"),
        tilt_um=pair("tilt_right", "tilt_down"),
        axial_coma_um=(values["axial_coma"], 0.0),
        **{name: value for name, value in values.items() if name in Lens.__dataclass_fields__},  # type: ignore[arg-type]
    )
    sensor = replace(base.sensor, low_pass_px=values["low_pass_px"])
    return Imager(lens, sensor, values["f_number"], values["focus_um"])
