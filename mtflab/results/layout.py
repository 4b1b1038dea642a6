"""Where each part of a `Result` lies in a stored tree. See docs/reference/formats.md.

Arrays become variables. All other fields of a dataclass go, as JSON, into its group's `details` attribute.
"""

import dataclasses
import functools
import json
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np

from mtflab.core.coordinates import DIRECTIONS
from mtflab.results import wording
from mtflab.results.horizontal_vertical import EDGE_DIRECTIONS, HorizontalVertical
from mtflab.results.migrations import upgraded, with_later_doubts
from mtflab.results.mtf import Flag, MtfField, MtfSamples
from mtflab.results.psfs import PsfSet
from mtflab.results.result import Measurement, Result
from mtflab.results.stars import StarShapes
from mtflab.results.tree import Group, Variable, to_json

FORMAT = "mtflab result"
VERSION = 2
STACK_FORMAT, STACK_VERSION = "mtflab lenses", 1  # see `stacking.py`
ORIENTATION = "as the sensor lies: x right, y down, (0, 0) the centre of the first visible pixel"

Part = TypeVar("Part")


def described(long_name: str, units: str = "1", **more: Any) -> dict[str, Any]:
    return {"long_name": long_name, "units": units, **more}


X_PX = described("sensor column, rightwards", "pixel")
Y_PX = described("sensor row, downwards", "pixel")
R_MM = described("distance from the centre of the sensor", "mm")
PHI_DEG = described("angle, anticlockwise from the right as displayed", "degree")
FREQUENCY = described("spatial frequency in line pairs per millimetre", "mm-1")
_FLAGS = described(
    "why it was left out of the field; 0 was used",
    flag_masks=np.array([flag.value for flag in Flag], np.int32),
    flag_meanings=" ".join(str(flag.name).lower() for flag in Flag),
)
_NODES = ("y_px", "x_px", "direction", "frequency_lp_mm")
_READINGS = ("sample", "direction", "frequency_lp_mm")

# Dataclass field: (variable, axes, attributes).
_ARRAYS: dict[type, dict[str, tuple[str, tuple[str, ...], dict[str, Any]]]] = {
    MtfField: {
        "frequencies_lp_mm": ("frequency_lp_mm", ("frequency_lp_mm",), FREQUENCY),
        "value": ("mtf", _NODES, described("fitted MTF; NaN where there is no evidence")),
        "sd_random": ("sd_random", _NODES, described("standard deviation, random part")),
        "sd_systematic": ("sd_systematic", _NODES, described("standard deviation, systematic part")),
    },
    MtfSamples: {
        "frequencies_lp_mm": ("frequency_lp_mm", ("frequency_lp_mm",), FREQUENCY),
        "x_px": ("x_px", ("sample",), X_PX),
        "y_px": ("y_px", ("sample",), Y_PX),
        "value": ("mtf", _READINGS, described("MTF of one sample; NaN is unmeasured")),
        "sd": ("sd", _READINGS, described("standard deviation")),
        "flags": ("flags", ("sample",), _FLAGS),
    },
    PsfSet: {
        "x_px": ("x_px", ("psf",), X_PX),
        "y_px": ("y_px", ("psf",), Y_PX),
        "left_px": ("left_px", ("psf",), described("sensor column of the first sample", "pixel")),
        "top_px": ("top_px", ("psf",), described("sensor row of the first sample", "pixel")),
        "patches": ("patches", ("psf", "row", "column", "colour"), described("share of the PSF's light")),
        "flags": ("flags", ("psf",), _FLAGS),
        "flux": ("flux", ("psf",), described("sum before normalising, relative within the set")),
        "shift_covariance_px2": (
            "shift_covariance_px2",
            ("psf", "xy", "xy_again"),
            described("blur added by movement between the averaged frames", "pixel2"),
        ),
    },
    StarShapes: {
        name: (name, ("star",), attributes)
        for name, attributes in {
            "x_px": X_PX,
            "y_px": Y_PX,
            "fwhm_px": described("full width at half maximum, geometric mean of both axes", "pixel"),
            "half_flux_radius_px": described("radius that holds half of the light", "pixel"),
            "eccentricity": described("sqrt(1 - (short axis / long axis)^2)"),
            "angle_deg": described("of the long axis, anticlockwise from the right as displayed", "degree"),
            "movement_px": described("taken off the FWHM for movement between the frames", "pixel"),
        }.items()
    },
}
DIRECTION = Variable(("direction",), np.array(DIRECTIONS))
_EDGES = Variable(("direction",), np.array(EDGE_DIRECTIONS))


def to_tree(result: Result) -> Group:
    groups = {
        f"measurement_{number}": _measurement_group(measurement)
        for number, measurement in enumerate(result.measurements, 1)
    }
    if result.reference is not None:
        fields_alone = [dataclasses.replace(m, samples={}, psfs=None) for m in result.reference.measurements]
        groups["reference"] = to_tree(
            dataclasses.replace(result.reference, measurements=tuple(fields_alone), reference=None)
        )
    attributes = {
        "format": FORMAT,
        "format_version": VERSION,
        **wording.labels(result),
        "pixel_pitch_um": result.sensor.pitch_um,
        "orientation": ORIENTATION,
        "details": _details(result, without=("measurements", "reference"), warnings=result.warnings),
    }
    return Group(_known(attributes), groups=groups)


def from_tree(tree: Group) -> Result:
    version, tree = tree.attributes["format_version"], upgraded(tree)
    reference = tree.groups.get("reference")
    result = dataclasses.replace(
        _rebuild(Result, tree, measurements=()),
        measurements=tuple(map(_measurement, measurement_groups(tree))),
        reference=from_tree(reference) if reference else None,
    )
    return with_later_doubts(result, version)


def measurement_groups(tree: Group) -> list[Group]:
    count = len(_below(tree, "measurement_"))
    return [tree.groups[f"measurement_{number}"] for number in range(1, count + 1)]


def _measurement_group(measurement: Measurement) -> Group:
    groups = {f"field_{name}": _field_group(field, DIRECTION) for name, field in measurement.fields.items()}
    if along := measurement.horizontal_vertical:
        parts = {f"field_{name}": _field_group(field, _EDGES) for name, field in along.fields.items()}
        groups["horizontal_vertical"] = Group({"turn_deg": along.turn_deg}, groups=parts)
    for channel, samples in measurement.samples.items():
        groups[f"samples_{channel}"] = _array_group(samples, {"direction": DIRECTION})
    if psfs := measurement.psfs:
        groups["psfs"] = _array_group(psfs, {})
        groups["psfs"].attributes.update(
            pattern=psfs.pattern,
            sampling="one sample per sensor pixel; a Bayer pattern means raw mosaic samples",
            orientation=ORIENTATION,
            pinhole_removed="false",
            pinhole_px=psfs.pinhole_px,
            processing=psfs.processing,
        )
    if measurement.stars:
        groups["stars"] = _array_group(measurement.stars, {})
    attributes = {
        "f_number": measurement.f_number,
        "focus_steps": measurement.focus_steps,
        "details": _details(
            measurement, without=("fields", "samples", "psfs", "stars", "horizontal_vertical")
        ),
    }
    return Group(_known(attributes), groups=groups)


def _field_group(field: MtfField, direction: Variable) -> Group:
    x_px, y_px = field.geometry.grid_axes()
    grid = {"y_px": Variable(("y_px",), y_px, Y_PX), "x_px": Variable(("x_px",), x_px, X_PX)}
    return _array_group(field, {**grid, "direction": direction})


def _fields(group: Group) -> dict[str, MtfField]:
    return {name: _rebuild(MtfField, part) for name, part in _below(group, "field_").items()}


def _measurement(group: Group) -> Measurement:
    psfs, along = group.groups.get("psfs"), group.groups.get("horizontal_vertical")
    return dataclasses.replace(
        _rebuild(Measurement, group, fields={}, samples={}),
        fields=_fields(group),
        horizontal_vertical=HorizontalVertical(float(along.attributes["turn_deg"]), _fields(along))
        if along
        else None,
        samples={name: _rebuild(MtfSamples, part) for name, part in _below(group, "samples_").items()},
        psfs=_rebuild(PsfSet, psfs) if psfs else None,
        stars=_rebuild(StarShapes, stars) if (stars := group.groups.get("stars")) else None,
    )


def _array_group(part: Any, coordinates: dict[str, Variable]) -> Group:
    arrays = _ARRAYS[type(part)]
    variables = dict(coordinates)
    for field_name, (name, axes, attributes) in arrays.items():
        values = np.asarray(getattr(part, field_name))
        values = values.astype(np.int32) if name == "flags" else values
        variables[name] = Variable(axes[: values.ndim], values, attributes)
    return Group({"details": _details(part, without=arrays)}, variables)


def _details(part: Any, without: Collection[str], **derived: Any) -> str:
    """`derived` is for other programs, and is not read back."""
    names = [field.name for field in dataclasses.fields(part) if field.name not in without]
    return to_json({name: getattr(part, name) for name in names} | derived)


def _rebuild(kind: type[Part], group: Group, **placeholders: Any) -> Part:
    arrays = {field: group.variables[name].values for field, (name, _, _) in _ARRAYS.get(kind, {}).items()}
    details = json.loads(group.attributes["details"])
    untyped: Any = kind
    return _adapter(untyped).validate_python(({**details, **arrays, **placeholders},))[0]


@functools.cache
def _adapter(kind: Any) -> Any:
    # Imported here, so that writing a result does not pay for it.
    from pydantic import ConfigDict, TypeAdapter

    # A dataclass takes no config of its own, but inherits its container's.
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True))


def _below(group: Group, prefix: str) -> dict[str, Group]:
    return {name.removeprefix(prefix): part for name, part in group.groups.items() if name.startswith(prefix)}


def _known(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}
