"""Recognises a streak that is the same in every frame, as from a shutter or a stabiliser.

A lens's blur turns with the radius. A streak keeps its direction and length in every zone and colour, so the
ratio of sagittal to meridional MTF goes up and down twice on the way round the centre.
"""

from dataclasses import replace

import numpy as np

from mtflab.artefacts.covering import covering_blur
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.doubts import Code, Doubt
from mtflab.results.aberrations import Quantity
from mtflab.results.mtf import MtfField
from mtflab.results.result import Measurement
from mtflab.results.terms import Term
from mtflab.stats.bases import field_places, harmonics, products

_RINGS = ((0.1, 0.38), (0.38, 0.7))  # in corner distances
_CYCLES_PX = (0.05, 0.17)
_LEAST_MTF = 0.2
_LEAST_FILLED = 0.8
# Some sensors have a low-pass filter along one axis only. Spots 0.75 px apart blur as a streak of 1.3 px
# does.
_LEAST_PX, _LEAST_DIAGONAL_PX = 1.4, 0.9
_COMA_SDS, _MOST_COMA_TURN = 3, np.radians(20)
_MOST_DISAGREEMENT = 0.5  # between zones and colours, as a share of the squared length


def checked_for_shake(measurement: Measurement, coma_px: tuple[Quantity, Quantity] | None) -> Measurement:
    main = leading_channel(measurement.fields)
    found = {
        channel: [_streak(field, *ring) for ring in _RINGS] for channel, field in measurement.fields.items()
    }
    if not np.isfinite(streak := complex(np.mean(found[main]))):
        return measurement
    is_long = bool(abs(streak) > _LEAST_PX**2)
    if coma_px:
        # A decentred lens's coma also runs one way everywhere, but it is one-sided.
        coma, coma_sd = complex(*(part.value for part in coma_px)), max(part.sd for part in coma_px)
        is_coma = abs(coma) > _COMA_SDS * coma_sd and abs(np.angle(coma**2 / streak)) < 2 * _MOST_COMA_TURN
        is_long = (is_long or abs(streak.imag) > _LEAST_DIAGONAL_PX**2) and not is_coma
    others = np.append(found[main], np.mean(list(found.values()), axis=1))
    if not is_long or np.nanmax(np.abs(others - streak)) > _MOST_DISAGREEMENT * abs(streak):
        return measurement
    streak_px, fields = np.sqrt(streak), {}
    for channel, field in measurement.fields.items():
        across_px = field.geometry.contrast_axes(*field.geometry.grid()) @ [streak_px.real, streak_px.imag]
        cycles = np.abs(across_px[..., None]) * field.frequencies_lp_mm * field.geometry.pitch_mm
        fields[channel] = covering_blur(field, Term.SHAKE, np.sinc(np.minimum(cycles, 1)))
    facts = {"length_px": float(abs(streak_px)), "angle_deg": float(-np.degrees(np.angle(streak_px)) % 180)}
    return replace(measurement, fields=fields, doubts=(*measurement.doubts, Doubt(Code.STEADY_SHAKE, facts)))


def _streak(field: MtfField, inner: float, outer: float) -> complex:
    """The square of the streak, right + i down in px, that one ring shows. NaN if it is too empty."""
    geometry = field.geometry
    places = field_places(geometry, *(axis.ravel() for axis in geometry.grid()))[0]
    heights, cycles_px = np.hypot(*places.T), field.frequencies_lp_mm * geometry.pitch_mm
    values = field.value.reshape(len(places), 2, -1)
    ring = (heights > inner) & (heights <= outer)
    known = ring[:, None] & (values.min(axis=1) > _LEAST_MTF / 2)
    is_clear = (known.sum(axis=0) > _LEAST_FILLED * ring.sum()) & (
        np.mean(values[ring] > _LEAST_MTF, axis=(0, 1)) > 0.8
    )
    usable = np.flatnonzero(is_clear & (cycles_px <= _CYCLES_PX[1]))
    if not len(usable) or cycles_px[at := usable[-1]] < _CYCLES_PX[0] / 4:
        return complex(np.nan)
    places, heights, values = (one[known[:, at]] for one in (places, heights, values[..., at]))
    # The lens's own astigmatism changes with height, and tilt adds what goes once round.
    turns, powers = harmonics(places, 2), np.vander(heights, 4)
    terms = np.hstack([turns[:, [1, 3]], powers, products(turns[:, [0, 2]], powers[:, 2:])])
    twice = complex(*np.linalg.lstsq(terms, np.log(values[:, 0] / values[:, 1]), rcond=None)[0][:2])
    return _length_squared(abs(twice), cycles_px[at]) * np.exp(1j * np.angle(twice))


def _length_squared(log_loss: float, cycles_px: Array) -> float:
    cycles = np.linspace(0, 0.95, 96)
    return float(np.interp(log_loss, -np.log(np.sinc(cycles)), cycles) / cycles_px) ** 2
