"""One figure of one result against its limit. It passes or fails only if it lies two sd clear of it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mtflab.core.doubts import Code, Doubt, Effect
from mtflab.core.figure_kinds import BY_ZONE
from mtflab.core.matching import same_stop
from mtflab.core.units import format_f_number
from mtflab.diagnosis.comparability import same_figures
from mtflab.diagnosis.diagnosed_figures import finding_of
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.findings import FieldVector, with_margin
from mtflab.diagnosis.mountings import ReferenceLens
from mtflab.diagnosis.readings import FieldReader, Reading, is_blind
from mtflab.results.aberrations import Quantity
from mtflab.results.figures import WELL_COVERED, ZONES, main_channel, zone_nodes
from mtflab.results.result import SCENES_TO_FAIL, Result
from mtflab.results.verdict import FAIL, NOT_JUDGED, PASS, TOO_CLOSE, Figure, Judgement

GUARD_SDS = 2
# A difference is taken over the places that both have, so a part of the zone does not flatter it.
_LEAST_COVERAGE_OF_A_DIFFERENCE = 0.6
_LEAST_COVERAGE_TO_FAIL = 0.5
# With less MTF than this even at the centre, two sides could hardly differ by their limit.
_LEAST_MTF_TO_SHOW_ASYMMETRY = 0.1
_JUDGED_CHANNELS = ("green", "mono")
# Why a finding that was made, or was not tried, lacks a figure. By whether that figure needs a sweep.
_IN_OTHER_TERMS = {
    True: "It takes a sweep through focus at that aperture, whose steps are known in µm.",
    False: "The frames do not show that part of it.",
}


def unmeasured(figure: Figure, limit: float, doubt: Doubt) -> Judgement:
    text = f"{figure.title}{in_brackets(figure)}: not measured."
    return Judgement(figure, limit, NOT_JUDGED, None, None, text, doubt.text, doubt)


def unless_barred(judgement: Judgement, doubts: Sequence[Doubt]) -> Judgement:
    if doubt := next((one for one in doubts if _bars(one, judgement.figure, judgement.outcome)), None):
        return replace(judgement, outcome=NOT_JUDGED, repeat=doubt.text, doubt=doubt)
    return judgement


class FigureJudge:
    """`mountings` are of a reference lens, on the same camera."""

    def __init__(self, result: Result, mountings: Sequence[FigureReader]) -> None:
        self.figure_reader, self.result = FigureReader(result), result
        self._reference = ReferenceLens(mountings, result) if mountings else None
        self._doubts = result.all_doubts
        if any(_is_same_copy(result, mounting.result) for mounting in mountings):
            self._doubts.append(Doubt(Code.OWN_REFERENCE))
        self._allowed: list[bool] = []

    def judge(self, figure: Figure, limit: float) -> Judgement:
        """What the numbers say, unless a doubt with this figure in its scope forbids that outcome."""
        if figure.kind == "mtf50" and not self.figure_reader.read(figure):
            # The curve may stay above a half as far as it was measured, which settles the same question.
            figure, limit = replace(figure, kind="mtf", frequency_lp_mm=limit), 0.5
        ways = {"tilt": self._tilt, "glare": self._glare} | dict.fromkeys(BY_ZONE, self._field)
        judgement, own = ways.get(figure.kind, self._size)(figure, limit)
        doubts = [*self.doubts_about(figure), *own]
        if judgement is None:
            # The result's own word on why the chart is missing says more than that it is.
            return unmeasured(
                figure, limit, next(one for one in doubts if one in own or _bars(one, figure, PASS))
            )
        return unless_barred(judgement, doubts)

    def _field(self, figure: Figure, limit: float) -> tuple[Judgement | None, list[Doubt]]:
        if isinstance(reading := self.measure(figure), Doubt):
            return None, [reading]
        amount, doubts = Quantity(reading.value, reading.sd), []
        if figure.other:
            softer, sharper = (
                (figure.place, figure.other) if reading.value < 0 else (figure.other, figure.place)
            )
            is_real = abs(reading.value) > GUARD_SDS * reading.sd
            gap = f"{softer} is softer than {sharper}" if is_real else f"{softer} and {sharper} differ"
            text = (
                f"{gap.capitalize()} by {with_margin(amount)}; the limit is {limit:g}{in_brackets(figure)}."
            )
            margin = limit - abs(reading.value)
            if self._is_too_soft(figure, limit):
                doubts.append(Doubt(Code.TOO_SOFT, f_number=figure.f_number))
        else:
            level = f"an {figure.definition.label} of {with_margin(amount, figure.shown_unit)}"
            text = f"{str(figure.place).capitalize()} has {level}; the limit is {with_unit(limit, figure)}"
            text += f"{in_brackets(figure)}."
            margin = reading.value - limit
        outcome = _outcome(margin, reading.sd)
        if is_blind(self.result) and figure.place != "centre":
            doubts.append(Doubt(Code.BEST_FOCUS_SEEN))
        if is_blind(self.result) and outcome == FAIL and (count := self._agreeing(figure)) < SCENES_TO_FAIL:
            doubts.append(
                Doubt(Code.FEW_SCENES, {"scenes": count, "needed": SCENES_TO_FAIL}, figure.f_number)
            )
        if uncovered := self.too_little_of(figure, reading, outcome):
            doubts += uncovered
            text += f" Only {reading.coverage:.0%} of the zone has figures."
        text += _taken_out(reading, f" {figure.shown_unit}".rstrip())
        return self.judgement(figure, limit, margin, reading, text), doubts

    def _agreeing(self, figure: Figure) -> int:
        """How many independent scenes bear the figure out."""
        measurement = self.figure_reader.measurement(figure.f_number)
        counts = measurement.agreeing_scenes if measurement else {}
        return min(counts.get(place, 0) for place in filter(None, (figure.place, figure.other)))

    def _tilt(self, figure: Figure, limit: float) -> tuple[Judgement | None, list[Doubt]]:
        if isinstance(whole := self.measure(figure), Doubt):
            return None, [whole]
        vector = self._tilt_vector(figure)
        where = f", with the {vector.towards} behind" if vector and vector.is_clear else ""
        text = (
            f"Tilt is {with_margin(Quantity(whole.value, whole.sd), 'µm')} at the corner{where}; "
            f"the limit is {limit:g} µm{in_brackets(figure)}.{_taken_out(whole, ' µm')}"
        )
        return self.judgement(figure, limit, limit - whole.value, whole, text), []

    def _tilt_vector(self, figure: Figure) -> FieldVector | None:
        right, down = (self._read(replace(figure, place=place)) for place in ("right", "bottom"))
        return (
            FieldVector(*(Quantity(part.value, part.sd) for part in (right, down)))
            if right and down
            else None
        )

    def _glare(self, figure: Figure, limit: float) -> tuple[Judgement | None, list[Doubt]]:
        if isinstance(glare := self.measure(figure), Doubt):
            return None, [glare]
        percent = with_margin(Quantity(100 * glare.value, 100 * glare.sd), "%")
        text = f"Veiling glare is {percent} of the light; the limit is {100 * limit:g}%{in_brackets(figure)}."
        return self.judgement(figure, limit, limit - glare.value, glare, text), []

    def _size(self, figure: Figure, limit: float) -> tuple[Judgement | None, list[Doubt]]:
        """Of a diagnosed figure, whatever its sign."""
        if isinstance(reading := self.measure(figure), Doubt):
            return None, [reading]
        amount = with_margin(Quantity(reading.value, reading.sd), figure.shown_unit, signed=reading.value < 0)
        text = f"{figure.title} is {amount}; the limit is {with_unit(limit, figure)}{in_brackets(figure)}."
        judgement = self.judgement(figure, limit, limit - abs(reading.value), reading, text)
        return judgement, self.too_little_of(figure, reading, judgement.outcome)

    def measure(self, figure: Figure, beside: "FigureJudge | None" = None) -> Reading | Doubt:
        """The figure with the bench allowed for, or why there is none."""
        is_by_zone = figure.kind in (*BY_ZONE, "astigmatism")
        if figure.kind == "tilt":
            if not (vector := self._tilt_vector(figure)):
                return Doubt(Code.BEST_FOCUS_SEEN if is_blind(self.result) else Code.NO_SWEEP)
            parts = [
                self._read(replace(figure, place=place)) or Reading(0, 0) for place in ("right", "bottom")
            ]
            return Reading(
                vector.size.value,
                vector.size.sd,
                bench_sd=max(part.bench_sd for part in parts),
                bench_bias=math.hypot(*(part.bench_bias for part in parts)),
            )
        if not figure.definition.of_sweep and (doubt := self._why_no_chart(figure)):
            return doubt
        if reading := self._read(figure, beside.figure_reader.reader(figure) if beside else None):
            return reading
        if figure.kind == "glare":
            return Doubt(Code.NO_PATCHES, f_number=figure.f_number)
        if is_by_zone:
            return self._uncovered(figure)
        finding = finding_of(self.figure_reader.diagnosis, figure)
        cause = (
            finding.text if finding and finding.found is None else _IN_OTHER_TERMS[figure.definition.of_sweep]
        )
        return Doubt(Code.FIGURE_UNDETERMINED, {"figure": figure.title, "cause": cause}, figure.f_number)

    def too_little_of(self, figure: Figure, reading: Reading, outcome: str) -> list[Doubt]:
        """A doubt, if the evidence covers too little of the figure's zone or height for this outcome."""
        if figure.definition.height_in:
            short = Doubt(
                Code.SHORT_OF_CORNER, {"figure": figure.title, "height": reading.coverage}, figure.f_number
            )
            return [short] * (reading.coverage < ZONES["corners"][0])
        is_level = figure.kind == "mtf50" or (figure.kind == "mtf" and not figure.is_change)
        to_pass = WELL_COVERED if is_level else _LEAST_COVERAGE_OF_A_DIFFERENCE
        least = _LEAST_COVERAGE_TO_FAIL if outcome == FAIL else to_pass
        return [self._uncovered(figure)] * (reading.coverage < least)

    def doubts_about(self, figure: Figure) -> list[Doubt]:
        doubts = [doubt for doubt in self._doubts if self._touches(doubt, figure)]
        if is_blind(self.result) and (figure.is_change or figure.kind not in (*BY_ZONE, "tilt")):
            doubts.append(Doubt(Code.NOT_FROM_PHOTOGRAPHS))
        return doubts

    def judgement(
        self, figure: Figure, limit: float, margin: float, reading: Reading, text: str
    ) -> Judgement:
        """`margin` is how far the reading lies on the good side of its limit."""
        outcome, repeat = _outcome(margin, reading.sd), None
        if outcome == TOO_CLOSE:
            repeat = Code.BEST_FOCUS_SEEN.cure if is_blind(self.result) else _what_settles(figure, reading)
        return Judgement(figure, limit, outcome, reading.value, reading.sd, text, repeat)

    def _touches(self, doubt: Doubt, figure: Figure) -> bool:
        if figure.definition.of_sweep:
            if doubt.code is Code.BETWEEN_POSITIONS or (
                doubt.code is Code.SKEW_IN_TILT and figure.kind != "tilt"
            ):
                return False
            swept = [one.f_number for one in self.result.measurements if one.focus_steps]
            return not doubt.f_number or any(same_stop(doubt.f_number, one) for one in swept)
        if doubt.of_sweep or (doubt.f_number and not same_stop(doubt.f_number, figure.f_number)):
            return False
        geometry = self.result.sensor.geometry
        return (
            not doubt.zones
            or figure.kind not in BY_ZONE
            or any(
                (zone_nodes(geometry, zone) & zone_nodes(geometry, place)).any()
                for zone in doubt.zones
                for place in filter(None, (figure.place, figure.other))
            )
        )

    def _why_no_chart(self, figure: Figure) -> Doubt | None:
        nyquist_lp_mm = self.result.sensor.geometry.nyquist_lp_mm
        if not (measurement := self.figure_reader.measurement(figure.f_number)):
            is_unknown = figure.f_number and self.figure_reader.measurement(None)
            return Doubt(
                Code.APERTURE_UNKNOWN if is_unknown else Code.APERTURE_MISSING, f_number=figure.f_number
            )
        if main_channel(measurement) not in _JUDGED_CHANNELS:
            return Doubt(Code.CHANNEL_MISSING, f_number=figure.f_number)
        if (figure.frequency_lp_mm or 0) > nyquist_lp_mm:
            return Doubt(Code.BEYOND_NYQUIST, {"nyquist_lp_mm": nyquist_lp_mm})
        return None

    def _uncovered(self, figure: Figure) -> Doubt:
        if is_blind(self.result):
            return Doubt(Code.ZONE_WITHOUT_DETAIL, f_number=figure.f_number)
        is_chart = self.result.provenance.method == "edges"
        return Doubt(Code.ZONE_WITHOUT_EDGES if is_chart else Code.ZONE_UNCOVERED, f_number=figure.f_number)

    def reference_notes(self, count: int) -> list[str]:
        if not self._reference:
            return ["No reference lens was given, so a tilted camera mount would count against this lens."]
        notes = []
        if any(self._allowed):
            notes.append(
                f"The bench's bias, drift and scatter come from {count} mountings of a reference lens, "
                "which is taken to be sound."
            )
            if self._reference.only_widened:
                notes.append(
                    "Where the reference is another model, or at another aperture, its uneven MTF widens "
                    "the margins instead of being taken out."
                )
        if not all(self._allowed):
            notes.append(
                f"The reference lacks {self._allowed.count(False)} of these figures, "
                "so the bench is not allowed for in them."
            )
        return notes

    def _read(self, figure: Figure, beside: FieldReader | None = None) -> Reading | None:
        reading = self.figure_reader.read(figure, beside)
        if not (reading and self._reference):
            return reading
        allowed = self._reference.allow_for_bench(figure, reading)
        self._allowed.append(allowed is not None)
        return allowed or reading

    def _is_too_soft(self, figure: Figure, limit: float) -> bool:
        levels = (
            self.figure_reader.read(replace(figure, kind="mtf", place=place, other=None))
            for place in ("centre", figure.place, figure.other)
        )
        return all(level.value < min(limit, _LEAST_MTF_TO_SHOW_ASYMMETRY) for level in levels if level)


def _bars(doubt: Doubt, figure: Figure, outcome: str) -> bool:
    """Where more frames could not bring a pass either, a figure is not merely too close to call."""
    if doubt.effect == Effect.READS_LOW:
        if figure.is_change or figure.definition.shake_mimics:
            return figure.definition.shake_mimics or figure.definition.is_least
        return outcome != {"mtf": PASS, "mtf50": PASS, "asymmetry": FAIL}.get(figure.kind, outcome)
    return doubt.effect == Effect.NO_VERDICT or (doubt.effect == Effect.NO_PASS and outcome != FAIL)


def _is_same_copy(one: Result, other: Result) -> bool:
    return one.identity.may_be_same_copy(other.identity) or same_figures(one, other)


def in_brackets(figure: Figure) -> str:
    return f" ({figure.setting})" if figure.setting else ""


def with_unit(limit: float, figure: Figure) -> str:
    return f"{limit:g} {figure.shown_unit}".rstrip().replace(" %", "%")


def _outcome(margin: float, sd: float) -> str:
    if margin >= GUARD_SDS * sd:
        return PASS
    return FAIL if margin < -GUARD_SDS * sd else TOO_CLOSE


def _what_settles(figure: Figure, reading: Reading) -> str:
    if reading.bench_sd > reading.sd / 2**0.5:
        return (
            "Most of the doubt is the bench's. Check the camera's mount, measure the reference lens again, "
            "then this one."
        )
    if reading.skew_sd > reading.sd / 2**0.5:
        return f"Most of the doubt is the panel's skew. Square it with mtflab align, and repeat{_at(figure)}."
    what = "the sweep" if figure.definition.of_sweep else f"the measurement{_at(figure)}"
    return (
        f"Remount the lens and repeat {what} with more frames. If it stays this close, "
        "the lens is at its limit."
    )


def _at(figure: Figure) -> str:
    return f" at {format_f_number(figure.f_number)}" if figure.f_number else ""


def _taken_out(reading: Reading, unit: str) -> str:
    if abs(reading.bench_bias) < reading.sd:
        return ""
    return f" The bench's own {abs(reading.bench_bias):.2g}{unit} is taken out."
