"""Dividing a stated sensor MTF out of a result, to set a lens beside its data sheet."""

import dataclasses
import re
from collections.abc import Callable

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.results.result import Measurement, Result

# Dividing by less would mostly raise noise.
_LEAST_SENSOR_MTF = 0.2
_PAIR = r"(\d{1,4}(?:\.\d*)?)\s*[=:]\s*(\d?\.\d+|\d)"

# (geometry, x_px, y_px, frequencies_lp_mm) to an array that broadcasts to (place..., direction, frequency).
_SensorMtf = Callable[[Geometry, Array, Array, Array], Array]


def divide_by_sensor(result: Result, stated: str) -> Result:
    """`stated` is `pixel`, or values by lp/mm such as `10=0.99,20=0.97,30=0.94,40=0.89`."""
    sensor_mtf, words = _parse(stated)
    if result.divided_by:
        raise InputError(f"This result is already divided by {result.divided_by}.")
    geometry = result.sensor.geometry
    return dataclasses.replace(
        result,
        measurements=tuple(
            _divided(measurement, geometry, sensor_mtf) for measurement in result.measurements
        ),
        reference=divide_by_sensor(result.reference, stated) if result.reference else None,
        divided_by=words,
        verdict=None,  # it quotes the undivided figures
    )


def _parse(stated: str) -> tuple[_SensorMtf, str]:
    if stated.strip().lower() == "pixel":
        return _square_pixel, "the MTF of a gapless square pixel"
    pairs = [re.fullmatch(_PAIR, part.strip()) for part in stated.split(",")]
    table = {float(pair[1]): float(pair[2]) for pair in pairs if pair}
    if len(table) != len(pairs) or table.get(0, 1) != 1 or not all(0 < mtf <= 1 for mtf in table.values()):
        raise InputError(
            f"'{stated[:60]}' is not a sensor MTF. Write 'pixel', or one value from 0 to 1 for each "
            "frequency in lp/mm, like 10=0.99,20=0.97,30=0.94,40=0.89."
        )
    knots, values = zip(*sorted({0.0: 1.0, **table}.items()), strict=True)
    listed = ", ".join(f"{mtf:g} at {frequency:g}" for frequency, mtf in sorted(table.items()))

    def interpolated(geometry: Geometry, x_px: Array, y_px: Array, frequencies_lp_mm: Array) -> Array:
        return np.interp(frequencies_lp_mm, knots, values, right=np.nan)

    return interpolated, f"a sensor MTF of {listed} lp/mm"


def _square_pixel(geometry: Geometry, x_px: Array, y_px: Array, frequencies_lp_mm: Array) -> Array:
    cycles_per_px = np.multiply.outer(
        geometry.contrast_axes(x_px, y_px), frequencies_lp_mm * geometry.pitch_mm
    )
    return np.sinc(cycles_per_px).prod(axis=-2)


def _divided(measurement: Measurement, geometry: Geometry, sensor_mtf: _SensorMtf) -> Measurement:
    def gain(x_px: Array, y_px: Array, frequencies_lp_mm: Array) -> Array:
        mtf = sensor_mtf(geometry, x_px, y_px, frequencies_lp_mm)
        return 1 / np.where(mtf >= _LEAST_SENSOR_MTF, mtf, np.nan)

    fields, samples = {}, {}
    for channel, field in measurement.fields.items():
        factor = gain(*geometry.grid(), field.frequencies_lp_mm)
        fields[channel] = dataclasses.replace(
            field,
            value=field.value * factor,
            sd_random=field.sd_random * factor,
            sd_systematic=field.sd_systematic * factor,
        )
    for channel, readings in measurement.samples.items():
        factor = gain(readings.x_px, readings.y_px, readings.frequencies_lp_mm)
        samples[channel] = dataclasses.replace(
            readings, value=readings.value * factor, sd=readings.sd * factor
        )
    # A data sheet has no horizontal and vertical, and undivided ones must not stand beside these.
    return dataclasses.replace(measurement, fields=fields, samples=samples, horizontal_vertical=None)
