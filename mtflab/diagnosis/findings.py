"""A finding: one thing about a lens, in figures and in plain words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mtflab.core.margins import plus_minus
from mtflab.results.aberrations import Quantity

# A report makes dozens of findings, so it takes more than the usual two sd to call one real.
CLEAR_SDS = 3.0
# The same chance of a false alarm, 0.3%, for a quantity that may point any way.
CLEAR_SDS_ANY_WAY = 3.44
_PLACES = ("right", "top right", "top", "top left", "left", "bottom left", "bottom", "bottom right")


@dataclass(frozen=True)
class Finding:
    name: str
    f_number: float | None  # None where it concerns several apertures, or the aperture is unknown
    found: bool | None  # whether it exceeds its uncertainty; None if it cannot be told, and `text` says why
    text: str
    figures: dict[str, Quantity] = field(default_factory=dict)
    effect: float | None = None  # the MTF that it costs where it is worst, if it costs sharpness


def undetermined(name: str, f_number: float | None, why: str) -> Finding:
    return Finding(name, f_number, None, why)


def is_clear(quantity: Quantity) -> bool:
    return abs(quantity.value) > CLEAR_SDS * quantity.sd


def with_margin(quantity: Quantity, unit: str = "", signed: bool = False) -> str:
    return plus_minus(quantity.value, quantity.sd, unit, signed)


@dataclass(frozen=True)
class FieldVector:
    """A quantity with a direction in the photograph."""

    right: Quantity
    down: Quantity

    @property
    def _angle(self) -> float:
        return math.atan2(-self.down.value, self.right.value)

    @property
    def size(self) -> Quantity:
        sd = math.hypot(self.right.sd * math.cos(self._angle), self.down.sd * math.sin(self._angle))
        return Quantity(math.hypot(self.right.value, self.down.value), sd)

    @property
    def direction_deg(self) -> Quantity:
        """Anticlockwise from the right, as `phi_deg`."""
        across = math.hypot(self.right.sd * math.sin(self._angle), self.down.sd * math.cos(self._angle))
        return Quantity(math.degrees(self._angle), math.degrees(math.atan2(across, self.size.value)))

    @property
    def is_clear(self) -> bool:
        return (
            math.hypot(*(part.value / max(part.sd, 1e-9) for part in (self.right, self.down)))
            > CLEAR_SDS_ANY_WAY
        )

    @property
    def towards(self) -> str:
        return _PLACES[round(math.degrees(self._angle) / 45) % 8]

    def times(self, factor: float) -> "FieldVector":
        return FieldVector(*(scaled(part, factor) for part in (self.right, self.down)))


def scaled(quantity: Quantity, factor: float) -> Quantity:
    return Quantity(quantity.value * factor, quantity.sd * abs(factor))


def difference(one: Quantity, other: Quantity) -> Quantity:
    return Quantity(one.value - other.value, math.hypot(one.sd, other.sd))


def pooled(quantities: Sequence[Quantity]) -> Quantity:
    """Readings of one thing, of which a stray one counts for little.

    The best reading's sd is mostly systematic, so the mean's is no less.
    """
    values, sds = np.array([(one.value, one.sd) for one in quantities]).T
    middle = np.quantile(values, 0.5, weights=sds**-2, method="inverted_cdf")
    weights = 1 / (sds**2 + ((values - middle) / CLEAR_SDS) ** 2)
    mean = float(np.average(values, weights=weights))
    return Quantity(mean, max(float(sds.min()), math.sqrt(np.average((values - mean) ** 2, weights=weights))))
