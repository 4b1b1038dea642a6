"""Whether a lens is sound, what matters about it, and what to do next. See docs/methods/answer.md."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from mtflab.results.verdict import Figure

MOST_SHOWN = 3  # concerns or steps, where the answer must be read at a glance


class Condition(enum.StrEnum):
    """From best to worst. The names are in summary.json: never change them."""

    SOUND = "sound"
    UNDECIDED = "undecided"  # no fault shows, but too little was measured to clear the lens
    SUSPECT = "suspect"  # a fault shows, which the bench or chance could have caused, or the limits leave out
    FAULTY = "faulty"


class Topic(enum.StrEnum):
    SHARPNESS = "sharpness"
    SYMMETRY = "symmetry"
    TILT = "tilt"
    DECENTRING = "decentring"
    HAZE = "haze"
    OTHER = "other"  # anything else that limits can name


class Action(enum.StrEnum):
    REPEAT = "repeat"
    REFOCUS = "refocus"
    REMOUNT = "remount"
    SWEEP = "sweep"
    SHIM = "shim"
    CLEAN = "clean"
    SERVICE = "service"


@dataclass(frozen=True)
class Concern:
    """One thing that is, or may be, wrong with this copy."""

    topic: Topic
    title: str  # a few plain words
    text: str  # the evidence, with its margin
    effect: float | None  # the MTF that it costs where it is worst; None where it costs no sharpness
    confirmed: bool
    figure: Figure  # where it is worst
    place: str | None = None  # the zone that suffers
    is_limited: bool = False  # by the user's limits, and not by mtflab's own tolerances

    @property
    def claim(self) -> str:
        return self.title if self.confirmed else f"{self.title}, it seems"


def chief_of(concerns: Sequence[Concern]) -> Concern:
    """One that fails the limits speaks for the lens, or else a sure one, even if another costs more."""
    return min(concerns, key=lambda one: (not one.confirmed, not (one.confirmed and one.is_limited)))


@dataclass(frozen=True)
class NextStep:
    action: Action
    text: str


@dataclass(frozen=True)
class Answer:
    """What the terminal, the report, summary.json and the customer's sheet open with.

    Attributes
    ----------
    condition : Condition
        `sound`, `undecided`, `suspect` or `faulty`. With limits, only a pass is sound, only a fail faulty.
    headline : str
        The reason, in a sentence or two.
    concerns : tuple of Concern
        The greatest effect on the image first.
    steps : tuple of NextStep
        What to do, in order. A sound lens may have none.
    not_judged : tuple of str
        What the answer says nothing about.
    limits_name : str or None
        None where mtflab's own tolerances alone were applied.
    """

    condition: Condition
    headline: str
    concerns: tuple[Concern, ...] = ()
    steps: tuple[NextStep, ...] = ()
    not_judged: tuple[str, ...] = ()
    limits_name: str | None = None

    def __repr__(self) -> str:
        return f"<Answer: {self.condition}. {self.headline}>"

    @property
    def chief_claim(self) -> str:
        """What is most wrong, in a sentence; empty if nothing is."""
        return f"{chief_of(self.concerns).claim}." if self.concerns else ""

    @property
    def chief_concerns(self) -> tuple[Concern, ...]:
        """The one that the headline names is always among them."""
        first = self.concerns[:MOST_SHOWN]
        return (*first[:-1], chief) if first and (chief := chief_of(self.concerns)) not in first else first

    @property
    def chief_steps(self) -> tuple[NextStep, ...]:
        """A repair comes last, and is never left out."""
        return (*self.steps[:-1][: MOST_SHOWN - 1], *self.steps[-1:])

    @property
    def scope(self) -> str:
        """What it rests on, and what it leaves out."""
        basis = "" if self.limits_name else "No limits were given, so mtflab's own tolerances apply."
        return f"{basis} Not judged: {', '.join(self.not_judged)}.".strip() if self.not_judged else basis
