"""A result as CSV: the MTF table, and beside it a table of samples and one for each set of images."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from mtflab.results import tables, wording
from mtflab.results.result import Result
from mtflab.results.tree import Group

_IMAGE_AXES = ("psf", "place", "patch", "star")
_CELLS_AT_ONCE = 200_000


def write_csv(result: Result, tree: Group, path: Path) -> None:
    _write(path, tables.mtf_table(result))
    if any(one.horizontal_vertical for one in result.at_nominal_focus):
        _write(path.with_stem(f"{path.stem}-horizontal-vertical"), tables.horizontal_vertical_table(result))
    _write(path.with_stem(f"{path.stem}-samples"), _sample_table(result))
    _write(path.with_stem(f"{path.stem}-provenance"), _attribute_table(tree))
    for prefix, group in tree.walk():
        if any(variable.axes[0] in _IMAGE_AXES for variable in group.variables.values()):
            name = prefix.strip("/").replace("/", "-")
            _write(path.with_stem(f"{path.stem}-{name}"), _image_table(group, result))


def _write(path: Path, pieces: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


def _sample_table(result: Result) -> Iterator[str]:
    labels = wording.labels(result)
    columns = (*tables.LEADING_COLUMNS, "flags", "focus_steps", *labels, "measurement")
    yield tables.row(columns) + "\n"
    for number, measurement in enumerate(result.measurements, 1):
        tail = tables.row((measurement.focus_steps, *labels.values(), number))
        for channel, samples in measurement.samples.items():
            head, frequencies = (
                tables.row((measurement.f_number, channel)),
                samples.frequencies_lp_mm.tolist(),
            )
            places = tables.place_rows(result.sensor.geometry, samples.x_px, samples.y_px)
            for index, reading in enumerate(tables.reading_rows(frequencies, samples.value, samples.sd)):
                sample = index // len(frequencies)
                yield f"{head},{places[sample]},{reading},{samples.flags[sample]},{tail}\n"


def _attribute_table(tree: Group) -> Iterator[str]:
    yield "group,name,value\n"
    for prefix, group in tree.walk():
        for name, value in group.attributes.items():
            yield tables.row((prefix.strip("/"), name, value)) + "\n"
        if axis := group.variables.get("frequency_lp_mm"):
            frequencies = " ".join(f"{frequency:.6g}" for frequency in axis.values)
            yield tables.row((prefix.strip("/"), "frequency_lp_mm", frequencies)) + "\n"


def _image_table(group: Group, result: Result) -> Iterator[str]:
    """One row for each image: the labels, its own figures, and last its samples, as NAME_ROW_COLUMN."""
    arrays = {name: part.values for name, part in group.variables.items() if part.axes[0] in _IMAGE_AXES}
    arrays = dict(sorted(arrays.items(), key=lambda entry: entry[1][:1].size))
    labels = wording.labels(result)
    names = [
        "_".join(map(str, (name, *at)))
        for name, values in arrays.items()
        for at in np.ndindex(values.shape[1:])
    ]
    yield tables.row((*labels, *names)) + "\n"
    head, template = tables.row(labels.values()), ",".join(["%.7g"] * len(names))
    count, step = len(next(iter(arrays.values()))), 1 + _CELLS_AT_ONCE // len(names)
    for start in range(0, count, step):
        block = [values[start : start + step] for values in arrays.values()]
        for cells in tables.number_rows(template, [values.reshape(len(values), -1) for values in block]):
            yield f"{head},{cells}\n"
