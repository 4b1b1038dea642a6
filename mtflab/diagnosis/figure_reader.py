"""Reads any named figure off a result, so that limits, fleets and reference lenses all speak of the same."""

import functools
import math
from dataclasses import replace

import numpy as np

from mtflab.core.channels import leading_channel
from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.matching import same_stop
from mtflab.diagnosis.diagnosed_figures import read_diagnosed
from mtflab.diagnosis.diagnosing import Diagnosis, diagnose
from mtflab.diagnosis.findings import FieldVector
from mtflab.diagnosis.focal_surface import focal_surfaces
from mtflab.diagnosis.readings import FieldReader, Reading, measured_apertures
from mtflab.diagnosis.through_focus import tilt_of
from mtflab.results.figures import main_channel, mtf50, zone_mean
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

    @functools.cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.result)

    def read(self, figure: Figure, beside: FieldReader | None = None) -> Reading | None:
        """With `beside`, a zone is read only over the places that both have."""
        figure = replace(figure, is_change=False)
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
        if figure.definition.finding:
            return read_diagnosed(self.result, self.diagnosis, figure)
        if figure.kind == "glare":
            return self._glare(figure)
        assert figure.place
        direction = DIRECTIONS.index(figure.direction) if figure.direction else None
        if figure.kind == "mtf50":
            return self._mtf50(figure, direction)
        if not (reader := self.reader(figure)):
            return None
        if figure.kind == "astigmatism":
            return reader.gap(figure.place)
        if figure.other:
            return reader.difference(figure.place, figure.other, direction)
        if beside:
            return reader.zone(figure.place, direction, beside)
        return reader.whole_zone(figure.place, direction)

    def _glare(self, figure: Figure) -> Reading | None:
        measurement = self.measurement(figure.f_number)
        if not (measurement and measurement.stray_light):
            return None
        by_channel = measurement.stray_light.veiling_glare
        glare = by_channel[leading_channel(by_channel)]
        return Reading(glare.value, glare.sd)

    def _mtf50(self, figure: Figure, direction: int | None) -> Reading | None:
        """The crossing that summaries give, with the sd that a limit on the MTF there would have."""
        if not (figure.place and (measurement := self.measurement(figure.f_number))):
            return None
        field = measurement.fields[main_channel(measurement) or ""]
        curves = zone_mean(field, figure.place, field.frequencies_lp_mm).value
        curves = curves if direction is None else curves[[direction]]
        crossings, lp_mm_per_mtf = mtf50(field.frequencies_lp_mm, curves, np.ones_like(curves))
        crossing, slope = float(crossings.mean()), float(lp_mm_per_mtf.mean())
        if not (
            math.isfinite(crossing)
            and (at := self.read(replace(figure, kind="mtf", frequency_lp_mm=crossing)))
        ):
            return None
        return Reading(crossing, at.sd * slope, at.coverage, at.skew_sd * slope)

    def reader(self, figure: Figure) -> FieldReader | None:
        if not (figure.frequency_lp_mm and (measurement := self.measurement(figure.f_number))):
            return None
        key = id(measurement), figure.frequency_lp_mm
        if key not in self._readers:
            self._readers[key] = FieldReader(self.result, measurement, figure.frequency_lp_mm)
        return self._readers[key]
