"""Takes out of a reticle's MTF, or else covers, the defocus that turning at a finite distance adds.

A lens is measured against a flat field. A camera that turns keeps the reticle on a sphere, nearer than that.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mtflab.aberrations.focus_scale import FocusScale, focus_scale, sweeps
from mtflab.core import thin_lens
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import Geometry
from mtflab.core.doubts import Code, Doubt
from mtflab.results.budget import widened
from mtflab.results.mtf import MtfField, MtfSamples
from mtflab.results.remaining_defocus import defocus_sds
from mtflab.results.result import Measurement, Result
from mtflab.results.terms import Term

_NOTEWORTHY_SD = 0.005  # in MTF: about what the rest of the budget comes to
_DEFOCUS_SD = 0.06  # of itself: a marked focal length, and a head that does not turn about the pupil
_KNOTS = 4  # a cubic through the nearest places of the sweep
_MOST_BEYOND = 0.35  # of the last step, past the end of the sweep


def with_turning(result: Result) -> Result:
    """For a result whose sweeps, if it has any, have been placed."""
    if result.provenance.collimator_mm or not any(map(_was_turned, result.measurements)):
        return result
    focal_length_mm, distance_mm = result.identity.focal_length_mm, result.provenance.distance_mm
    if not (focal_length_mm and distance_mm):
        doubt = Doubt(Code.TURNING_UNKNOWN, {"missing": "distance" if focal_length_mm else "focal length"})
        return replace(result, doubts=(*result.doubts, doubt))
    geometry, scale = result.sensor.geometry, focus_scale(result)
    defocus_um = partial(
        thin_lens.turning_defocus_um, focal_length_mm=focal_length_mm, distance_mm=distance_mm
    )
    at_nodes_um = np.vectorize(defocus_um)(geometry.polar(*geometry.grid())[0])

    def accounted(one: Measurement) -> Measurement:
        assert one.reticle
        one = replace(one, reticle=replace(one.reticle, turning_um=defocus_um(geometry.corner_mm)))
        if scale and len(sweep := sweeps(result).get(one.f_number, [])) >= _KNOTS:
            return _corrected(one, sweep, scale, at_nodes_um)
        return _covered(one, at_nodes_um, result.frequencies_lp_mm, distance_mm)

    return replace(
        result, measurements=tuple(accounted(one) if _was_turned(one) else one for one in result.measurements)
    )


def _was_turned(measurement: Measurement) -> bool:
    return bool(measurement.reticle and measurement.reticle.is_turned)


def _covered(
    measurement: Measurement, defocus_um: Array, charted_lp_mm: Sequence[float], distance_mm: float
) -> Measurement:
    """Without a sweep, nothing says whether it brings a place nearer to its own best focus, or further."""
    assert measurement.reticle and measurement.reticle.turning_um
    if not measurement.f_number:
        doubt = Doubt(Code.TURNING_UNKNOWN, {"missing": "f-number"})
        return replace(measurement, doubts=(*measurement.doubts, doubt))
    sds = defocus_sds(measurement.fields, measurement.f_number, defocus_um[..., None, None])
    fields = {name: widened(one, Term.TURNING, sds[name]) for name, one in measurement.fields.items()}
    main = leading_channel(fields)
    charted = np.isin(fields[main].frequencies_lp_mm, charted_lp_mm)
    most_sd, doubts = float(np.fmax.reduce(sds[main][..., charted], None, initial=0)), measurement.doubts
    if most_sd > _NOTEWORTHY_SD:
        facts = {"defocus_um": measurement.reticle.turning_um, "distance_m": distance_mm / 1000}
        doubts += (Doubt(Code.TURNING_DEFOCUS, facts | {"margin": 2 * most_sd}),)
    return replace(measurement, fields=fields, doubts=doubts)


def _corrected(
    measurement: Measurement, sweep: Sequence[Measurement], scale: FocusScale, defocus_um: Array
) -> Measurement:
    """Each place is read from the sweep where the sensor stood as much farther back as its image lay."""
    assert measurement.reticle
    wanted_um = scale.sensor_um(measurement.focus_steps) + defocus_um
    share = float(np.hypot(_DEFOCUS_SD, scale.relative_sd))
    fields, samples = {}, dict(measurement.samples)
    for channel, field in measurement.fields.items():
        by_place = {float(scale.sensor_um(one.focus_steps)): one for one in sweep if channel in one.fields}
        knots_um = np.array(sorted(by_place))
        if len(knots_um) < _KNOTS:
            continue
        planes = np.stack([by_place[place].fields[channel].value for place in knots_um.tolist()])
        cubic, linear = (_interpolated(knots_um, planes, wanted_um, count) for count in (_KNOTS, 2))
        value = np.clip(cubic, 0, 1) + 0 * field.value
        # The cubic errs by less than half of what it adds to a straight line.
        sd = np.hypot((cubic - linear) / 2, share * (value - field.value))
        fields[channel] = widened(replace(field, value=value), Term.TURNING, sd)
        samples[channel] = _moved(samples[channel], field, value - field.value)
    return replace(
        measurement, fields=fields, samples=samples, reticle=replace(measurement.reticle, is_corrected=True)
    )


def _interpolated(knots: Array, planes: Array, wanted: Array, count: int) -> Array:
    """Lagrange's, through the `count` nearest knots. `planes` are (knot, row, column, ...)."""
    first = np.clip(np.searchsorted(knots, wanted) - count // 2, 0, len(knots) - count)
    rows, columns = np.indices(wanted.shape)
    value = np.zeros(planes.shape[1:])
    for own in range(count):
        others = (knots[first + other] for other in range(count) if other != own)
        weight = np.prod([(wanted - other) / (knots[first + own] - other) for other in others], axis=0)
        value += weight[..., None, None] * planes[first + own, rows, columns]
    is_beyond = wanted > knots[-1] + _MOST_BEYOND * (knots[-1] - knots[-2])
    return np.where(is_beyond[..., None, None], np.nan, value)


def _moved(samples: MtfSamples, field: MtfField, change: Array) -> MtfSamples:
    """By what the field changed at each one's place."""
    x_px, y_px = _within_nodes(field.geometry, samples.x_px, samples.y_px)
    own = replace(field, value=change).at(x_px, y_px, samples.frequencies_lp_mm).value
    return replace(samples, value=(samples.value + own).astype(np.float32))


def _within_nodes(geometry: Geometry, x_px: Array, y_px: Array) -> tuple[Array, Array]:
    columns_px, rows_px = geometry.grid_axes()
    return x_px.clip(columns_px[0], columns_px[-1]), y_px.clip(rows_px[0], rows_px[-1])
