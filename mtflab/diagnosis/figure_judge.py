"""One figure of one result against its limit. It passes or fails only if it lies two sd clear of it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mtflab.core.channels import leading_channel
from mtflab.core.doubts import Code, Doubt, Effect
from mtflab.core.matching import same_stop
from mtflab.core.units import format_f_number
from mtflab.diagnosis.comparability import same_figures
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.findings import FieldVector, scaled, with_margin
from mtflab.diagnosis.mountings import ReferenceLens
from mtflab.diagnosis.readings import Reading, is_blind
from mtflab.results.aberrations import Quantity
from mtflab.results.figures import WELL_COVERED, main_channel, zone_nodes
from mtflab.results.result import Result
from mtflab.results.verdict import FAIL, NOT_JUDGED, PASS, TOO_CLOSE, Figure, Judgement

GUARD_SDS = 2
# Missed focus, shake and soft subjects lower an estimate, and two scenes may suffer alike by chance.
SCENES_TO_FAIL = 3
# A difference is taken over mirrored places, so a part of the zone does not flatter it.
_LEAST_COVERAGE_TO_PASS = {"mtf": WELL_COVERED, "asymmetry": 0.6}
_LEAST_COVERAGE_TO_FAIL = 0.5
# With less MTF than this even at the centre, two sides could hardly differ by their limit.
_LEAST_MTF_TO_SHOW_ASYMMETRY = 0.1
_JUDGED_CHANNELS = ("green", "mono")


def unmeasured(figure: Figure, limit: float, doubt: Doubt) -> Judgement:
    text = f"{figure.where.capitalize()}{_in_brackets(figure)}: not measured."
    return Judgement(figure, limit, NOT_JUDGED, None, None, text, doubt.text, doubt)


class FigureJudge:
    """`mountings` are of a reference lens, on the same camera."""

    def __init__(self, result: Result, mountings: Sequence[FigureReader]) -> None:
        self.figure_reader, self._result = FigureReader(result), result
        self._reference = ReferenceLens(mountings, result) if mountings else None
        self._doubts = result.all_doubts
        if any(_is_same_copy(result, mounting.result) for mounting in mountings):
            self._doubts.append(Doubt(Code.OWN_REFERENCE))
        self._allowed: list[bool] = []

    def judge(self, figure: Figure, limit: float) -> Judgement:
        """What the numbers say, unless a doubt with this figure in its scope forbids that outcome."""
        judgement, own = {"tilt": self._tilt, "glare": self._glare}.get(figure.kind, self._field)(
            figure, limit
        )
        doubts = [*(doubt for doubt in self._doubts if self._touches(doubt, figure)), *own]
        if judgement is None:
            # The result's own word on why the chart is missing says more than that it is.
            return unmeasured(
                figure, limit, next(one for one in doubts if one in own or _bars(one, figure, PASS))
            )
        if doubt := next((one for one in doubts if _bars(one, figure, judgement.outcome)), None):
            return replace(judgement, outcome=NOT_JUDGED, repeat=doubt.text, doubt=doubt)
        return judgement

    def _field(self, figure: Figure, limit: float) -> tuple[Judgement | None, list[Doubt]]:
        if doubt := self._why_no_chart(figure):
            return None, [doubt]
        if not (reading := self._read(figure)):
            return None, [self._uncovered(figure)]
        amount, doubts = Quantity(reading.value, reading.sd), []
        if figure.other:
            softer, sharper = (
                (figure.place, figure.other) if reading.value < 0 else (figure.other, figure.place)
            )
            is_real = abs(reading.value) > GUARD_SDS * reading.sd
            gap = f"{softer} is softer than {sharper}" if is_real else f"{softer} and {sharper} differ"
            text = f"{gap.capitalize()} by {with_margin(amount)}; at most {limit:g}{_in_brackets(figure)}."
            outcome = _outcome(limit - abs(reading.value), reading.sd)
            if self._is_too_soft(figure, limit):
                doubts.append(Doubt(Code.TOO_SOFT, f_number=figure.f_number))
        else:
            text = f"{figure.where.capitalize()} has an MTF of {with_margin(amount)}; at least {limit:g}"
            text += f"{_in_brackets(figure)}."
            outcome = _outcome(reading.value - limit, reading.sd)
        if is_blind(self._result) and figure.place != "centre":
            doubts.append(Doubt(Code.BEST_FOCUS_SEEN))
        if is_blind(self._result) and outcome == FAIL and (count := self._agreeing(figure)) < SCENES_TO_FAIL:
            doubts.append(
                Doubt(Code.FEW_SCENES, {"scenes": count, "needed": SCENES_TO_FAIL}, figure.f_number)
            )
        least = _LEAST_COVERAGE_TO_FAIL if outcome == FAIL else _LEAST_COVERAGE_TO_PASS[figure.kind]
        if reading.coverage < least:
            doubts.append(self._uncovered(figure))
            text += f" Only {reading.coverage:.0%} of the zone has figures."
        return self._judgement(figure, limit, outcome, reading, text + _taken_out(reading, "")), doubts

    def _agreeing(self, figure: Figure) -> int:
        """How many independent scenes bear the figure out."""
        measurement = self.figure_reader.measurement(figure.f_number)
        counts = measurement.agreeing_scenes if measurement else {}
        return min(counts.get(place, 0) for place in filter(None, (figure.place, figure.other)))

    def _tilt(self, figure: Figure, limit: float) -> tuple[Judgement | None, list[Doubt]]:
        right, down = (self._read(replace(figure, place=place)) for place in ("right", "bottom"))
        if not (right and down):
            return None, [Doubt(Code.BEST_FOCUS_SEEN if is_blind(self._result) else Code.NO_SWEEP)]
        arrow = FieldVector(*(Quantity(part.value, part.sd) for part in (right, down)))
        whole = Reading(
            arrow.size.value,
            arrow.size.sd,
            bench_sd=max(right.bench_sd, down.bench_sd),
            bench_bias=math.hypot(right.bench_bias, down.bench_bias),
        )
        where = f", with the {arrow.towards} behind" if arrow.is_clear else ""
        text = (
            f"Tilt is {with_margin(arrow.size, 'µm')} at the corner{where}; at most {limit:g} "
            f"µm{_in_brackets(figure)}.{_taken_out(whole, ' µm')}"
        )
        return self._judgement(figure, limit, _outcome(limit - whole.value, whole.sd), whole, text), []

    def _glare(self, figure: Figure, limit: float) -> tuple[Judgement | None, list[Doubt]]:
        if doubt := self._why_no_chart(figure):
            return None, [doubt]
        measurement = self.figure_reader.measurement(figure.f_number)
        if not (measurement and measurement.stray_light):
            return None, [Doubt(Code.NO_PATCHES, f_number=figure.f_number)]
        by_channel = measurement.stray_light.veiling_glare
        glare = by_channel[leading_channel(by_channel)]
        percent = with_margin(scaled(glare, 100), "%")
        text = f"Veiling glare is {percent} of the light; at most {100 * limit:g}%{_in_brackets(figure)}."
        outcome = _outcome(limit - glare.value, glare.sd)
        return self._judgement(figure, limit, outcome, Reading(glare.value, glare.sd), text), []

    def _judgement(
        self, figure: Figure, limit: float, outcome: str, reading: Reading, text: str
    ) -> Judgement:
        repeat = None
        if outcome == TOO_CLOSE:
            repeat = Code.BEST_FOCUS_SEEN.cure if is_blind(self._result) else _what_settles(figure, reading)
        return Judgement(figure, limit, outcome, reading.value, reading.sd, text, repeat)

    def _touches(self, doubt: Doubt, figure: Figure) -> bool:
        if figure.kind == "tilt":
            if doubt.code is Code.BETWEEN_POSITIONS:
                return False
            swept = [one.f_number for one in self._result.measurements if one.focus_steps]
            return not doubt.f_number or any(same_stop(doubt.f_number, one) for one in swept)
        if doubt.of_sweep or (doubt.f_number and not same_stop(doubt.f_number, figure.f_number)):
            return False
        geometry = self._result.sensor.geometry
        return not doubt.zones or any(
            (zone_nodes(geometry, zone) & zone_nodes(geometry, place)).any()
            for zone in doubt.zones
            for place in filter(None, (figure.place, figure.other))
        )

    def _why_no_chart(self, figure: Figure) -> Doubt | None:
        nyquist_lp_mm = self._result.sensor.geometry.nyquist_lp_mm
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
        if is_blind(self._result):
            return Doubt(Code.ZONE_WITHOUT_DETAIL, f_number=figure.f_number)
        is_chart = self._result.provenance.method == "edges"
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

    def _read(self, figure: Figure) -> Reading | None:
        reading = self.figure_reader.read(figure)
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
        return outcome != {"mtf": PASS, "asymmetry": FAIL}.get(figure.kind, outcome)
    return doubt.effect == Effect.NO_VERDICT or (doubt.effect == Effect.NO_PASS and outcome != FAIL)


def _is_same_copy(one: Result, other: Result) -> bool:
    return one.identity.may_be_same_copy(other.identity) or same_figures(one, other)


def _in_brackets(figure: Figure) -> str:
    return f" ({figure.setting})" if figure.setting else ""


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
    what = "the sweep" if figure.kind == "tilt" else f"the measurement{_at(figure)}"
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
