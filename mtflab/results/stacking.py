"""The fitted fields of several results on one set of axes, for xarray. See docs/reference/python.md."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.core.matching import same_stop
from mtflab.core.text import printable
from mtflab.core.units import Frequencies, parse_frequencies_lp_mm
from mtflab.frames.frame import COLOURS, MONO
from mtflab.results import layout, wording
from mtflab.results.layout import described
from mtflab.results.mtf import MtfField
from mtflab.results.result import Result
from mtflab.results.tree import Group, Part, Variable

if TYPE_CHECKING:
    import xarray

_FIGURES = {
    "mtf": {"long_name": "MTF"},
    "sd": {"long_name": "standard deviation"},
    "sd_random": {"long_name": "standard deviation, random part"},
    "sd_systematic": {"long_name": "standard deviation, systematic part"},
}
_BOOLEAN = {"dtype": "bool"}  # netCDF has none, and this is how xarray marks them
# Of the largest sensor's grid. Four Thirds beside full frame then keeps nearly all its nodes.
_MOST_REFINEMENT = 2
_MOST_BYTES = 4 * 2**30

# An f-number, NaN if unknown, and how often the same result has had it before.
_Stop = tuple[float, int]


@dataclass(frozen=True)
class SharedAxes:
    """The axes that some results share. It reads none of their arrays, so outlines will do."""

    results: Sequence[Result]
    frequencies_lp_mm: Array
    focus_steps: list[int]
    channels: list[str]
    stops: list[_Stop]
    x_mm: Array
    y_mm: Array  # upwards, so descending

    @classmethod
    def of(
        cls, results: Sequence[Result], frequencies: Frequencies | None = None, sweeps: bool = True
    ) -> "SharedAxes":
        kept = [one for result in results for one in result.measurements if sweeps or not one.focus_steps]
        fields = [field for one in kept for field in one.fields.values()]
        own = np.unique(np.concatenate([[0], *(field.frequencies_lp_mm for field in fields)]))
        channels = {name for one in kept for name in one.fields} or results[0].sensor.channels
        focus_steps = sorted({0, *(one.focus_steps for one in kept)})
        across, down = zip(*(_nodes_mm(one) for one in {one.sensor.geometry for one in results}), strict=True)
        return cls(
            results,
            own if frequencies is None else _frequencies_lp_mm(frequencies),
            focus_steps,
            [name for name in (*COLOURS, MONO) if name in channels],
            _shared_stops(stop for result in results for stop in _stops(result, focus_steps).values()),
            _shared_nodes_mm(across),
            0 - _shared_nodes_mm(down),
        )

    def tree(self) -> Group:
        """The coordinates: all but the figures."""
        r_mm, phi_deg = np.hypot(self.x_mm, self.y_mm[:, None]), np.arctan2(self.y_mm[:, None], self.x_mm)
        x_px, y_px = zip(*(self._places_px(one.sensor.geometry) for one in self.results), strict=True)
        f_numbers = np.full((len(self.results), len(self.stops)), np.nan)
        one_sided = np.zeros(self._shape(self._settings), np.int8)
        for lens, result in enumerate(self.results):
            for index, f_number, field in self._fields(lens, result):
                f_numbers[index[:2]], one_sided[index] = f_number or np.nan, field.one_sided
        warnings = np.array([printable("\n".join(result.warnings)) for result in self.results])
        others = {
            "r_mm": Variable(("y_mm", "x_mm"), r_mm, layout.R_MM),
            "phi_deg": Variable(("y_mm", "x_mm"), np.degrees(phi_deg), layout.PHI_DEG),
            "x_px": Variable(("lens", "x_mm"), np.array(x_px), layout.X_PX),
            "y_px": Variable(("lens", "y_mm"), np.array(y_px), layout.Y_PX),
            **_labels(self.results),
            "f_number": Variable(("lens", "aperture"), f_numbers, described("f-number as it was recorded")),
            "one_sided": Variable(self._settings, one_sided, {"long_name": "a lower bound", **_BOOLEAN}),
            "warnings": Variable(("lens",), warnings, {"long_name": "reasons for doubt, one a line"}),
        }
        attributes = {
            "format": layout.STACK_FORMAT,
            "format_version": layout.STACK_VERSION,
            "coordinates": " ".join(others),
        }
        return Group(attributes, self._axes() | others)

    def blanks(self) -> dict[str, Variable]:
        """The figures before any part is put in. They take no memory."""
        axes = (*self._settings, "direction", "frequency", "y_mm", "x_mm")
        values: Array = np.broadcast_to(np.float32(np.nan), self._shape(axes))
        return {name: Variable(axes, values, attributes) for name, attributes in _FIGURES.items()}

    def parts(self, results: Iterable[Result]) -> Iterator[Part]:
        """Each field's figures. `results` are the stack's, in order and with their arrays."""
        for lens, result in enumerate(results):
            for index, _, field in self._fields(lens, result):
                x_px, y_px = self._places_px(field.geometry)
                if _is_same((x_px, y_px), field.geometry.grid_axes()):
                    found = field.on_grid(self.frequencies_lp_mm)
                else:
                    found = field.at(x_px, y_px[:, None], self.frequencies_lp_mm)
                planes = (found.value, found.sd, found.sd_random, found.sd_systematic)
                known = (np.where(np.isnan(found.value), np.nan, one).transpose(2, 3, 0, 1) for one in planes)
                yield index, dict(zip(_FIGURES, known, strict=True))

    @property
    def _settings(self) -> tuple[str, ...]:
        return ("lens", "aperture", *["focus_steps"] * (len(self.focus_steps) > 1), "channel")

    def _axes(self) -> dict[str, Variable]:
        axes: dict[str, tuple[Any, dict[str, Any]]] = {
            "lens": (wording.unique_names(self.results), {}),
            "aperture": ([float(f"{f_number:.3g}") for f_number, _ in self.stops], {"long_name": "f-number"}),
            "focus_steps": (self.focus_steps, {"long_name": "steps of the drive from nominal focus"}),
            "channel": (self.channels, {}),
            "direction": (layout.DIRECTION.values, {}),
            "frequency": (self.frequencies_lp_mm, described("frequency", "lp/mm")),
            "y_mm": (self.y_mm, described("above the centre", "mm")),
            "x_mm": (self.x_mm, described("right of the centre", "mm")),
        }
        if "focus_steps" not in self._settings:
            del axes["focus_steps"]
        return {name: Variable((name,), np.array(values), more) for name, (values, more) in axes.items()}

    def _shape(self, names: Sequence[str]) -> tuple[int, ...]:
        axes = self._axes()
        return tuple(len(axes[name].values) for name in names)

    def _fields(self, lens: int, result: Result) -> Iterator[tuple[tuple[int, ...], float | None, MtfField]]:
        for number, stop in _stops(result, self.focus_steps).items():
            measurement = result.measurements[number]
            aperture = next(index for index, one in enumerate(self.stops) if _is_same_stop(one, stop))
            focus = [self.focus_steps.index(measurement.focus_steps)] * ("focus_steps" in self._settings)
            for channel, field in measurement.fields.items():
                yield (lens, aperture, *focus, self.channels.index(channel)), measurement.f_number, field

    def _places_px(self, geometry: Geometry) -> tuple[Array, Array]:
        """An outermost node must not be rounded off its sensor's grid."""
        (centre_x, centre_y), pitch_mm = geometry.centre_px, geometry.pitch_mm
        places = centre_x + self.x_mm / pitch_mm, centre_y - self.y_mm / pitch_mm
        x_px, y_px = (
            np.where(np.isclose(inside := np.clip(axis, nodes[0], nodes[-1]), axis), inside, axis)
            for axis, nodes in zip(places, geometry.grid_axes(), strict=True)
        )
        return x_px, y_px


def stacked_dataset(
    results: Sequence[Result], frequencies: Frequencies | None, sweeps: bool
) -> "xarray.Dataset":
    try:
        import xarray
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "to_xarray needs xarray, which mtflab does not install by itself. Run: pip install xarray",
            name=error.name,
        ) from error
    stack = SharedAxes.of(results, frequencies, sweeps)
    blanks, tree = stack.blanks(), stack.tree()
    if (size := sum(blank.values.nbytes for blank in blanks.values())) > _MOST_BYTES:
        raise InputError(
            f"These figures would take {size / 2**30:.1f} GB of memory. Name fewer `frequencies`, or "
            "export the results to a .nc file, which xarray reads only as far as it is used."
        )
    filled = {name: Variable(one.axes, one.values.copy(), one.attributes) for name, one in blanks.items()}
    for index, planes in stack.parts(results):
        for name, plane in planes.items():
            filled[name].values[index] = plane
    variables = {
        name: (one.axes, one.values, one.attributes) for name, one in (filled | tree.variables).items()
    }
    return xarray.decode_cf(xarray.Dataset(variables, attrs=tree.attributes)).load()


def _frequencies_lp_mm(given: Frequencies) -> Array:
    """A curve may have more of them than a chart, and may begin at 0."""
    listed = parse_frequencies_lp_mm(given) if isinstance(given, str) else given
    values = np.unique(np.array(list(listed) if isinstance(listed, Iterable) else listed, float))
    if not (values.size and np.all((values >= 0) & (values < math.inf))):
        raise InputError("Give frequencies of 0 lp/mm or more, such as [10, 30].")
    return values


def _stops(result: Result, focus_steps: Sequence[int]) -> dict[int, _Stop]:
    """By the number of each measurement at one of `focus_steps`."""
    stops: dict[int, _Stop] = {}
    earlier: dict[int, list[_Stop]] = {steps: [] for steps in focus_steps}
    for number, one in enumerate(result.measurements):
        if one.focus_steps in earlier:
            first = (float(one.f_number or math.nan), 0)
            stops[number] = first[0], sum(_is_same_stop(first, other) for other in earlier[one.focus_steps])
            earlier[one.focus_steps].append(first)
    return stops


def _is_same_stop(one: _Stop, other: _Stop) -> bool:
    both_unknown = math.isnan(one[0]) and math.isnan(other[0])
    return one[1] == other[1] and (both_unknown or same_stop(one[0], other[0]))


def _shared_stops(stops: Iterable[_Stop]) -> list[_Stop]:
    """Ascending, unknown last. Of f/5.6 and f/5.66 the one that is written shorter stands for both."""
    shared: list[_Stop] = []
    for stop in sorted(set(stops), key=lambda stop: (len(repr(stop[0])), repr(stop))):
        if not any(_is_same_stop(stop, other) for other in shared):
            shared.append(stop)
    return sorted(shared, key=lambda stop: (np.nan_to_num(stop[0], nan=math.inf), stop[1]))


def _nodes_mm(geometry: Geometry) -> tuple[Array, Array]:
    """From the centre, rightwards and downwards."""
    (x_px, y_px), (centre_x, centre_y) = geometry.grid_axes(), geometry.centre_px
    return (x_px - centre_x) * geometry.pitch_mm, (y_px - centre_y) * geometry.pitch_mm


def _shared_nodes_mm(axes: Sequence[Array]) -> Array:
    """As close as the closest sensor's nodes, and as far out as the largest's."""
    widest = max(axes, key=lambda axis: (axis[-1], len(axis)))
    own_steps = [axis[-1] / (len(axis) // 2) for axis in axes]
    step_mm = max(min(own_steps), widest[-1] / (len(widest) // 2) / _MOST_REFINEMENT)
    count = int(widest[-1] / step_mm + 1e-6)
    return step_mm * np.arange(-count, count + 1)


def _is_same(ours: Sequence[Array], theirs: Sequence[Array]) -> bool:
    return all(
        one.shape == other.shape and np.allclose(one, other) for one, other in zip(ours, theirs, strict=True)
    )


def _labels(results: Sequence[Result]) -> dict[str, Variable]:
    """Unknown text is empty, and an unknown number NaN."""
    rows = [wording.labels(one) | {"taken_at": one.provenance.when} for one in results]
    labels = {name: Variable(("lens",), np.array([row[name] or "" for row in rows])) for name in rows[0]}
    lengths_mm = np.array([one.identity.focal_length_mm for one in results], float)
    pitches_um = np.array([one.sensor.pitch_um for one in results], float)
    return labels | {
        "focal_length_mm": Variable(("lens",), lengths_mm, described("focal length", "mm")),
        "pixel_pitch_um": Variable(("lens",), pitches_um, described("pixel pitch", "um")),
        "simulated": Variable(
            ("lens",), np.array([one.identity.simulated for one in results], np.int8), _BOOLEAN
        ),
    }
