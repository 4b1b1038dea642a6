"""One aperture of one result, as a comparison sees it."""

import math
from dataclasses import dataclass, replace

from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.findings import FieldVector
from mtflab.diagnosis.mountings import ReferenceLens
from mtflab.diagnosis.readings import Reading
from mtflab.results.aberrations import Quantity
from mtflab.results.figures import main_channel
from mtflab.results.mtf import MtfField
from mtflab.results.result import Measurement, Result
from mtflab.results.verdict import Figure


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    figure_reader: FigureReader
    measurement: Measurement
    reference: ReferenceLens | None = None

    @property
    def result(self) -> Result:
        return self.figure_reader.result

    @property
    def field(self) -> MtfField:
        return self.measurement.fields[main_channel(self.measurement) or ""]

    def read(self, figure: Figure, beside: "Entry | None" = None) -> Reading | None:
        """At this entry's aperture, and allowing for the bench where a reference lens has the figure."""
        if figure.kind == "tilt" and not figure.place:
            right, down = (self.read(replace(figure, place=place)) for place in ("right", "bottom"))
            if not (right and down):
                return None
            size = FieldVector(Quantity(right.value, right.sd), Quantity(down.value, down.sd)).size
            return Reading(size.value, size.sd)
        own = self._at_own_aperture(figure)
        reading = self.figure_reader.read(
            own, beside.figure_reader.reader(beside._at_own_aperture(figure)) if beside else None
        )
        return (reading and self.reference and self.reference.allow_for_bench(own, reading)) or reading

    def change_from(self, earlier: "Entry", figure: Figure) -> "Change | None":
        ours, theirs = self.read(figure, earlier), earlier.read(figure, self)
        if not (ours and theirs):
            return None
        value, sd = ours.value - theirs.value, math.hypot(ours.sd, theirs.sd)
        return Change(figure, value, sd, abs(value) > 2 * sd)

    def _at_own_aperture(self, figure: Figure) -> Figure:
        return figure if figure.kind == "tilt" else replace(figure, f_number=self.measurement.f_number)


@dataclass(frozen=True)
class Change:
    figure: Figure
    value: float
    sd: float
    marked: bool  # it exceeds two sd
