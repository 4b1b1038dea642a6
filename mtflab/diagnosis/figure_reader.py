"""Reads any named figure off a result, so that limits, fleets and reference lenses all speak of the same."""

import functools

from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.matching import same_stop
from mtflab.diagnosis.findings import FieldVector
from mtflab.diagnosis.focal_surface import focal_surfaces
from mtflab.diagnosis.readings import FieldReader, Reading, measured_apertures
from mtflab.diagnosis.through_focus import tilt_of
from mtflab.results.result import Measurement, Result
from mtflab.results.verdict import Figure


class FigureReader:
    def __init__(self, result: Result) -> None:
        self.result = result
        self._readings: dict[Figure, Reading | None] = {}
        self._readers: dict[tuple[int, float], FieldReader] = {}

    def measurement(self, f_number: float | None) -> Measurement | None:
        return next(
            (
                one
                for one in measured_apertures(self.result)
                if same_stop(one.f_number, f_number) or one.f_number == f_number
            ),
            None,
        )

    @functools.cached_property
    def tilt(self) -> FieldVector | None:
        """In µm and free of the panel's skew, at the widest aperture that shows it."""
        surfaces = [
            one for one in focal_surfaces(self.result) if one.skew_um and one.channel in ("green", "mono")
        ]
        return next(filter(None, map(tilt_of, surfaces)), None)

    def read(self, figure: Figure, beside: FieldReader | None = None) -> Reading | None:
        """With `beside`, a zone is read only over the places that both have."""
        if beside:
            return self._read(figure, beside)
        if figure not in self._readings:
            self._readings[figure] = self._read(figure, None)
        return self._readings[figure]

    def _read(self, figure: Figure, beside: FieldReader | None) -> Reading | None:
        if figure.kind == "tilt":
            if not self.tilt:
                return None
            part = self.tilt.right if figure.place == "right" else self.tilt.down
            return Reading(part.value, part.sd)
        assert figure.place
        if not (reader := self.reader(figure)):
            return None
        direction = DIRECTIONS.index(figure.direction) if figure.direction else None
        if figure.other:
            return reader.difference(figure.place, figure.other, direction)
        if beside:
            return reader.zone(figure.place, direction, beside)
        return reader.whole_zone(figure.place, direction)

    def reader(self, figure: Figure) -> FieldReader | None:
        if not (figure.frequency_lp_mm and (measurement := self.measurement(figure.f_number))):
            return None
        key = id(measurement), figure.frequency_lp_mm
        if key not in self._readers:
            self._readers[key] = FieldReader(self.result, measurement, figure.frequency_lp_mm)
        return self._readers[key]
