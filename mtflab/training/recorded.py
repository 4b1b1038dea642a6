"""Lenses measured on the bench, as fields and blurs to train on, through the kernel regression."""

from collections.abc import Iterator, Sequence

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.psf.regression import PsfField, regress_psfs
from mtflab.results.result import Result
from mtflab.training.blurs import never_rising, table_from_psf
from mtflab.training.lenses import HEIGHTS, LensField

_WINDOW_PX = 255  # padding samples the OTF finely enough to interpolate
_PLACES_PER_SETTING = 120
# Green's Nyquist frequency along a diagonal. A rise beyond it is what the regression left of an alias.
_GREEN_LIMIT_CYCLES_PX = 0.5 / 2**0.5
_NO_PSFS = "A result to train on must hold PSFs: use one from mtflab acquire or extract."


def recorded_fields(results: Sequence[Result]) -> list[LensField]:
    """One for every aperture and focus, with a spoke along each half-diagonal."""
    fields: list[LensField] = []
    for result in results:
        geometry = result.sensor.geometry
        (r_mm, phi_deg), count = _spokes(geometry), len(fields)
        for psfs in _regressions(result):
            regressed = psfs.at_polar(r_mm, phi_deg)
            if not regressed.known.any():
                continue
            # Where the points did not reach, the nearest place that they did stands in.
            places = r_mm * np.exp(1j * np.radians(phi_deg))
            nearest = np.where(regressed.known, np.abs(places[:, None] - places), np.inf).argmin(1)
            tables = np.array([_table(regressed.images[at], phi_deg[at]) for at in nearest])
            tables = tables.reshape(-1, len(HEIGHTS), *tables.shape[1:])
            fields.append(LensField(tables, tables[0, 0], has_sensor=True))
        if len(fields) == count:
            raise InputError(_NO_PSFS)
    return fields


def recorded_blurs(result: Result, seed: int) -> list[Array]:
    """Tables of the PSFs themselves, unblended. Drawn straight from the pinholes, corners would be rare."""
    rng, geometry, tables = np.random.default_rng(seed), result.sensor.geometry, []
    for psfs in _regressions(result):
        r_mm = rng.uniform(0, geometry.corner_mm, _PLACES_PER_SETTING)
        phi_deg = _angles_on_sensor(r_mm / geometry.pitch_mm, geometry, rng)
        regressed = psfs.at_polar(r_mm, phi_deg)
        tables += list(map(_table, regressed.images[regressed.known], phi_deg[regressed.known]))
    if not tables:
        raise InputError(_NO_PSFS)
    return tables


def _regressions(result: Result) -> Iterator[PsfField]:
    """One for each measurement that has PSFs."""
    sensor = result.sensor
    channel = sensor.channels[len(sensor.channels) // 2]
    for one in result.measurements:
        if one.psfs is not None:
            yield regress_psfs(one.psfs, sensor.geometry, channel, result.provenance.method)


def _angles_on_sensor(r_px: Array, geometry: Geometry, rng: np.random.Generator) -> Array:
    """For each radius, an angle drawn evenly from the arcs that lie on the sensor."""
    lowest = np.arccos(geometry.width_px / np.maximum(2 * r_px, geometry.width_px))
    highest = np.arcsin(geometry.height_px / np.maximum(2 * r_px, geometry.height_px))
    in_first_quadrant = np.degrees(lowest + (highest - lowest) * rng.random(len(r_px)))
    return rng.choice([-1, 1], len(r_px)) * in_first_quadrant + rng.choice([0, 180], len(r_px))


def _spokes(geometry: Geometry) -> tuple[Array, Array]:
    """(r_mm, phi_deg), flat. They follow one another clockwise, as a field's azimuths do."""
    corner_deg = np.degrees(np.arctan2(geometry.height_px, geometry.width_px))
    phi_deg = np.array([-corner_deg, corner_deg - 180, 180 - corner_deg, corner_deg])
    return np.tile(HEIGHTS * geometry.corner_mm, len(phi_deg)), np.repeat(phi_deg, len(HEIGHTS))


def _table(image: Array, phi_deg: float) -> Array:
    table = table_from_psf(np.pad(image, max(_WINDOW_PX - len(image), 0) // 2), radial_deg=-phi_deg)
    return never_rising(table, _GREEN_LIMIT_CYCLES_PX)
