"""From figures that lie beyond their limits to the few things that are wrong with a lens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.matching import focal_length_stands_for, same_stop
from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.findings import CLEAR_SDS, Finding
from mtflab.diagnosis.readings import is_blind
from mtflab.diagnosis.screening import PAIRS_OF_SIDES
from mtflab.diagnosis.skew import skew_tilt_um
from mtflab.results.answer import Concern, Topic
from mtflab.results.figures import CORNERS, SIDES
from mtflab.results.result import Result
from mtflab.results.verdict import FAIL, PASS, Figure, Judgement

_TOPICS = {
    "mtf": Topic.SHARPNESS,
    "mtf50": Topic.SHARPNESS,
    "asymmetry": Topic.SYMMETRY,
    "centre of sharpness": Topic.SYMMETRY,
    "tilt": Topic.TILT,
    "decentring": Topic.DECENTRING,
    "glare": Topic.HAZE,
}
_TITLES = {
    Topic.SYMMETRY: "Sharpness is off centre",
    Topic.TILT: "The plane of focus is tilted",
    Topic.DECENTRING: "An element is decentred",
    Topic.HAZE: "The lens is hazy",
}
_ROUNDING = 0.015  # of two levels and their gap, each shown to two decimals


@dataclass(frozen=True)
class JudgedFigure:
    """A judgement, and the result that it is of: None for a zoom's other focal lengths."""

    judgement: Judgement
    result: Result | None
    is_limited: bool  # by the user's limits, and not by mtflab's own tolerances

    @property
    def topic(self) -> Topic:
        return topic_of(self.judgement.figure)

    @property
    def is_beyond(self) -> bool:
        """Whether it fails, or would without a doubt or with a narrower margin."""
        one = self.judgement
        if one.outcome in (PASS, FAIL) or one.value is None or one.sd is None:
            return one.outcome == FAIL
        if self.result is None or is_blind(self.result):  # a scene alone can make any part of a frame soft
            return False
        if one.figure.definition.is_least and not one.figure.is_change:
            return one.value < one.limit
        return (one.value if one.figure.is_change else abs(one.value)) > max(one.limit, CLEAR_SDS * one.sd)

    @property
    def is_confirmed(self) -> bool:
        """Whether the bench cannot have caused it. Limits are taken at their word."""
        if self.judgement.outcome != FAIL or self.is_limited or self.result is None:
            return self.judgement.outcome == FAIL
        figure, result = self.judgement.figure, self.result
        if is_blind(result) or figure.place in PAIRS_OF_SIDES:
            return False
        if self.topic is Topic.SHARPNESS:
            return self.was_focused
        if self.topic is Topic.DECENTRING:  # shutter shock smears points up and down
            finding = self.finding
            return bool(finding and abs(abs(finding.figures["direction_deg"].value) - 90) > 22.5)
        return self.topic is not Topic.SYMMETRY or not self.may_be_skew

    @property
    def was_focused(self) -> bool:
        """By mtflab, at this aperture."""
        curves = self.result.focus_curves if self.result else ()
        return any(same_stop(curve.f_number, self.judgement.figure.f_number) for curve in curves)

    @property
    def may_be_skew(self) -> bool:
        """Of a chart or a panel whose stance was not measured."""
        if not (result := self.result):
            return False
        is_flat = result.provenance.method == "edges" or any(one.lattice for one in result.measurements)
        return is_flat and not skew_tilt_um(result, result.measurements)

    @property
    def finding(self) -> Finding | None:
        figure = self.judgement.figure
        return self.finding_named(figure.definition.finding or figure.definition.label)

    def finding_named(self, name: str) -> Finding | None:
        """At the figure's aperture, or else the widest."""
        findings = diagnose(self.result).findings if self.result else ()
        f_number = self.judgement.figure.f_number
        return next(
            (
                one
                for one in findings
                if one.name == name and (not (f_number and one.f_number) or same_stop(f_number, one.f_number))
            ),
            None,
        )

    @property
    def effect(self) -> float | None:
        one = self.judgement
        assert one.value is not None
        if one.figure.kind == "asymmetry" or (one.figure.kind == "mtf" and one.figure.is_change):
            return abs(one.value)
        if one.figure.kind == "mtf":
            return one.limit - one.value
        if one.figure.kind == "mtf50":  # at the frequency that it should reach, along a Gaussian
            reached = one.value / one.limit if not one.figure.is_change else self._kept_mtf50()
            return 0.5 - 0.5 ** (1 / max(reached, 0.1) ** 2)
        return self.finding.effect if self.finding else None

    def _kept_mtf50(self) -> float:
        now = self.result and FigureReader(self.result).read(self.judgement.figure)
        return now.value / (now.value + (self.judgement.value or 0)) if now else 1.0


def is_of(figure: Figure, result: Result) -> bool:
    """False for a figure of a zoom's other focal lengths."""
    wanted_mm = figure.focal_length_mm
    return not wanted_mm or focal_length_stands_for(result.identity.focal_length_mm, wanted_mm)


def topic_of(figure: Figure) -> Topic:
    return Topic.TILT if figure.place in PAIRS_OF_SIDES else _TOPICS.get(figure.kind, Topic.OTHER)


def worst_of_each(evidence: Sequence[JudgedFigure]) -> list[JudgedFigure]:
    """One for each thing that is wrong, the greatest effect first. A sure one stands for its topic."""
    worst: dict[object, JudgedFigure] = {}
    beyond = [one for one in evidence if one.is_beyond]
    for one in sorted(beyond, key=lambda one: (not one.is_confirmed, -(one.effect or 0))):
        worst.setdefault(one.judgement.figure.kind if one.topic is Topic.OTHER else one.topic, one)
    return sorted(worst.values(), key=lambda one: -(one.effect or 0))


def concern_of(evidence: JudgedFigure) -> Concern:
    one, place = evidence.judgement, _place(evidence.judgement)
    text = f"{one.text} {_levels(evidence)}".strip()
    if evidence.topic is Topic.SYMMETRY and shows_decentring(evidence):
        text += " There is coma at the centre, as from a decentred element."
    title = _title(evidence, place)
    return Concern(
        evidence.topic,
        title,
        text,
        evidence.effect,
        evidence.is_confirmed,
        one.figure,
        place,
        evidence.is_limited,
    )


def shows_decentring(evidence: JudgedFigure) -> bool:
    """Axial coma that is harmless in itself still tells why a field is uneven."""
    finding = evidence.finding_named("decentring")
    return bool(finding and finding.found)


def _place(judgement: Judgement) -> str | None:
    figure = judgement.figure
    if figure.kind == "asymmetry":
        return figure.other if (judgement.value or 0) > 0 else figure.place
    return figure.place if figure.definition.is_least else None


def _title(evidence: JudgedFigure, place: str | None) -> str:
    figure = evidence.judgement.figure
    if place in PAIRS_OF_SIDES:
        return f"The {place} are both soft"
    if place:
        where = f"{place} corner" if place in CORNERS else f"{place} side" if place in SIDES else place
        if figure.is_change:
            return f"The {where} has lost sharpness"
        return "The lens is soft even at the centre" if place == "centre" else f"The {where} is soft"
    if figure.is_change:
        return f"The {figure.definition.label} has grown"
    return _TITLES.get(evidence.topic, f"There is too much {figure.definition.label}")


def _levels(evidence: JudgedFigure) -> str:
    """The two places' own MTF, where those give the gap: it is taken only over what both have."""
    one = evidence.judgement
    figure = one.figure
    if not (evidence.result and figure.other and one.value) or figure.place in PAIRS_OF_SIDES:
        return ""
    reader = FigureReader(evidence.result).reader(replace(figure, is_change=False))
    direction = DIRECTIONS.index(figure.direction) if figure.direction else None
    first, second = (reader and reader.zone(str(place), direction) for place in (figure.place, figure.other))
    if not (first and second) or abs(first.value - second.value - one.value) > _ROUNDING:
        return ""
    return "They read {:.2f} and {:.2f}.".format(*sorted((first.value, second.value)))
