"""A lens against its limits."""

from dataclasses import dataclass
from typing import Any

from mtflab.core.doubts import Doubt, Effect
from mtflab.core.figure_kinds import BY_ZONE, FIGURE_KINDS, FigureKind
from mtflab.core.units import format_f_number

PASS, TOO_CLOSE, NOT_JUDGED, FAIL = "pass", "too close to call", "not judged", "fail"
OUTCOMES = (PASS, TOO_CLOSE, NOT_JUDGED, FAIL)  # a lens takes the last of these that any figure has
MEAN_OF_DIRECTIONS = "mean of both directions"


@dataclass(frozen=True)
class Figure:
    """Names one number that can be read off any result."""

    kind: str  # one of `FIGURE_KINDS`; "asymmetry" is of a place minus another
    # A zone, or a part of a diagnosed figure. For tilt, "right" or "bottom" is a component, None its size.
    place: str | None = None
    other: str | None = None
    f_number: float | None = None
    direction: str | None = None  # None is the mean of both
    frequency_lp_mm: float | None = None
    focal_length_mm: float | None = None  # only where a verdict has several to tell apart
    unit: str | None = None  # where it is not the first of its kind's
    is_change: bool = False  # by how much it is worse than at the copy's last visit

    @property
    def definition(self) -> FigureKind:
        return FIGURE_KINDS[self.kind]

    @property
    def shown_unit(self) -> str:
        return self.unit or self.definition.units[0]

    @property
    def bound(self) -> str:
        """What stands before its limit."""
        if self.is_change:
            return "at most "
        return "at least " if self.definition.is_least else "within ±" if self.other else "at most "

    @property
    def where(self) -> str:
        label = self.definition.label
        if self.kind == "tilt" and self.place:
            return f"tilt to the {self.place}"
        if self.kind in ("mtf", "asymmetry") and not self.is_change:
            return f"{self.place} minus {self.other}" if self.other else str(self.place)
        named = f"{self.place} {label}" if self.place else label
        if self.place == "corners":
            named = f"{label} in the corners"
        return (
            f"{'loss of' if self.definition.is_least else 'growth of'} {named}" if self.is_change else named
        )

    @property
    def title(self) -> str:
        """`where`, to begin a sentence. `str.capitalize` would spoil MTF."""
        return self.where[0].upper() + self.where[1:]

    @property
    def setting(self) -> str:
        frequency = self.frequency_lp_mm and f"{self.frequency_lp_mm:g} lp/mm"
        focal_length = self.focal_length_mm and f"{self.focal_length_mm:.4g} mm"
        direction = self.direction or (self.kind in BY_ZONE and MEAN_OF_DIRECTIONS)
        parts = (focal_length, self.f_number and format_f_number(self.f_number), frequency, direction)
        return ", ".join(part for part in parts if part)


@dataclass(frozen=True)
class Judgement:
    figure: Figure
    limit: float  # the least for MTF and MTF50; the most, of either sign, for the others
    outcome: str
    value: float | None  # None where it was not measured
    sd: float | None
    text: str
    repeat: str | None = None  # what would settle it
    doubt: Doubt | None = None  # why it is not judged


@dataclass(frozen=True)
class Verdict:
    outcome: str
    limits_name: str
    judgements: tuple[Judgement, ...]
    repeat: tuple[str, ...] = ()  # what to do before the lens can pass or fail
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # those that kept a figure from being judged, and what went untested

    def __repr__(self) -> str:
        return f"<Verdict: {self.outcome}. {self.headline}>"

    def with_outcome(self, outcome: str) -> list[Judgement]:
        return [judgement for judgement in self.judgements if judgement.outcome == outcome]

    @property
    def left_aside(self) -> list[str]:
        """What even a pass says nothing about."""
        return list(dict.fromkeys(filter(None, (one.topic for one in self.doubts))))

    @property
    def unchecked(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one.text for one in self.doubts if one.effect == Effect.UNCHECKED))

    @property
    def headline(self) -> str:
        is_applied = self.outcome == PASS or any(one.outcome != PASS for one in self.judgements)
        return self.counts + f" Not judged: {', '.join(self.left_aside)}." * bool(
            is_applied and self.left_aside
        )

    @property
    def counts(self) -> str:
        """How many figures are within their limits, in a sentence."""
        total = len(self.judgements)
        if self.outcome == PASS:
            subject = f"All {total} figures are" if total > 1 else "The figure is"
            return f"{subject} within the limits ({self.limits_name})."
        words = {FAIL: "outside", NOT_JUDGED: "unmeasured or in doubt", TOO_CLOSE: "too close to call"}
        counts = [f"{len(some)} {word}" for one, word in words.items() if (some := self.with_outcome(one))]
        if not counts:
            return f"The limits ({self.limits_name}) cannot be applied." if self.limits_name else "No result."
        asked = f"{total} figures with limits" if total > 1 else "1 figure with a limit"
        return f"Of {asked} ({self.limits_name}): {', '.join(counts)}."

    def described(self) -> dict[str, Any]:
        """For the JSON that other programs read."""
        judgements = [{**vars(one), "doubt": one.doubt and one.doubt.code} for one in self.judgements]
        doubts = [doubt.described() for doubt in self.doubts]
        return {**vars(self), "headline": self.headline, "judgements": judgements, "doubts": doubts}


def not_judged(limits_name: str, *doubts: Doubt) -> Verdict:
    """For a lens of which no figure can be set against its limits."""
    return Verdict(NOT_JUDGED, limits_name, (), tuple(doubt.text for doubt in doubts), doubts=doubts)
