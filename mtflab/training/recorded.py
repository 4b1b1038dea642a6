"""Lenses measured on the bench, as fields to train on, through the kernel regression."""

from collections.abc import Sequence

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.psf.regression import regress_psfs
from mtflab.results.result import Result
from mtflab.training.blurs import table_from_psf
from mtflab.training.lenses import HEIGHTS, LensField

_WINDOW_PX = 255  # padding samples the OTF finely enough to interpolate


def recorded_fields(results: Sequence[Result]) -> list[LensField]:
    """One for every aperture and focus, with a spoke along each half-diagonal."""
    fields: list[LensField] = []
    for result in results:
        geometry, channels = result.sensor.geometry, result.sensor.channels
        (r_mm, phi_deg), count = _spokes(geometry), len(fields)
        for measurement in result.measurements:
            if measurement.psfs is None:
                continue
            psfs = regress_psfs(
                measurement.psfs, geometry, channels[len(channels) // 2], result.provenance.method
            )
            regressed = psfs.at_polar(r_mm, phi_deg)
            if not regressed.known.any():
                continue
            # Where the points did not reach, the nearest place that they did stands in.
            places = r_mm * np.exp(1j * np.radians(phi_deg))
            nearest = np.where(regressed.known, np.abs(places[:, None] - places), np.inf).argmin(1)
            tables = np.array([_table(regressed.images[at], phi_deg[at]) for at in nearest])
            tables = tables.reshape(-1, len(HEIGHTS), *tables.shape[1:])
            fields.append(LensField(tables, tables[0, 0], measurement.f_number, geometry.pitch_um, True))
        if len(fields) == count:
            raise InputError("A result to train on must hold PSFs: use one from mtflab acquire or extract.")
    return fields


def _spokes(geometry: Geometry) -> tuple[Array, Array]:
    """(r_mm, phi_deg), flat. They follow one another clockwise, as a field's azimuths do."""
    corner_deg = np.degrees(np.arctan2(geometry.height_px, geometry.width_px))
    phi_deg = np.array([-corner_deg, corner_deg - 180, 180 - corner_deg, corner_deg])
    return np.tile(HEIGHTS * geometry.corner_mm, len(phi_deg)), np.repeat(phi_deg, len(HEIGHTS))


def _table(image: Array, phi_deg: float) -> Array:
    return table_from_psf(np.pad(image, max(_WINDOW_PX - len(image), 0) // 2), radial_deg=-phi_deg)
