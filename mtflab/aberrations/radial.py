"""A quantity of a lens against image height: as plain as the points allow, and unsure beyond the last."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.results.aberrations import Quantity
from mtflab.stats.bases import rings
from mtflab.stats.neighbours import nearest
from mtflab.stats.robust import robust_fit

_STEP = 0.05
# Points that reach so far give a figure for the corner itself. A fisheye's curves are too steep for much.
_NEAR_THE_CORNER, _NEAR_A_FISHEYES_CORNER = 0.82, 0.95
_NEIGHBOURS = 30
_PLAIN_SD, _NUISANCE_SD = 10.0, 0.02
# Beyond the last points a curve is unsure by these shares of how far it strays from a plain one: there,
# and anywhere.
_UNSEEN_SHARE, _UNSEEN_STRAY_SHARE = 0.6, 0.4
_UNSEEN_NOISE = 2.0  # and by this many times its noise, which hides the start of a turn


def curve_heights(radii: Array, is_even: bool = True) -> Array:
    """In corner distances: up to the corner, or to where the points end."""
    reach = float(np.sort(radii)[-4])
    end = 1.0 if reach > (_NEAR_THE_CORNER if is_even else _NEAR_A_FISHEYES_CORNER) else round(reach, 2)
    return np.append(np.arange(0, end - _STEP / 2, _STEP).round(2), end)


@dataclass(frozen=True)
class RadialFit:
    value: Array  # at the heights
    sd: Array

    def quantities(self, *more_sds: Array | float) -> tuple[Quantity, ...]:
        sd = np.sqrt(self.sd**2 + sum(np.square(one) for one in more_sds))
        return tuple(map(Quantity, self.value.tolist(), sd.tolist()))


def fit_radial(
    radii: Array,
    values: Array,
    variance: Array,
    heights: Array,
    powers: tuple[int, int],
    others: Array,
    aliases: Sequence[Array],
    is_likely: bool = True,
    least_unseen: float = 0.0,
) -> RadialFit:
    """A curve that is 0 at the centre. `powers` are the two of the height that a simple lens would need.

    `others` are terms that are not round, and like the blocks of `aliases` they are fitted and thrown away.
    Unless the curve `is_likely`, even its plain terms are kept only as far as the points show them.
    `least_unseen` is the least sd beyond the last points.
    """

    def blocks(at: Array) -> list[Array]:
        at = at[:, None]
        # An asphere makes waves. Higher powers, or bends at the rim, extrapolated worse on traced designs.
        return [
            at ** np.array(powers),
            at ** (powers[1] + 2),
            at ** powers[0] * rings(at, 2, 20, falloff=1.5),
        ]

    own = blocks(radii)
    least_sds = np.array([_PLAIN_SD, 0, 0, _PLAIN_SD, _NUISANCE_SD, *[0] * (len(aliases) - 1)]) * is_likely
    robust = robust_fit(
        [*own, others, *aliases],
        values[:, None],
        variance,
        least_sds,
        neighbours=nearest(radii[:, None], _NEIGHBOURS),
    )
    fit, wanted = robust.fit, np.hstack(blocks(heights))
    value, at_points = (fit.predict(features)[:, 0] for features in (wanted, np.hstack(own)))
    plain = blocks(heights)[0] @ np.linalg.lstsq(own[0], at_points)[0]
    beyond = np.interp(heights, np.sort(radii)[-3:].mean() + np.array([-0.03, 0.07]), [0, 1])
    strays, variance = value - plain, fit.relative_variance(wanted) * fit.noise_variance
    unseen = (
        (_UNSEEN_SHARE * strays) ** 2
        + (_UNSEEN_STRAY_SHARE * np.abs(strays).max()) ** 2
        + _UNSEEN_NOISE**2 * variance
    )
    return RadialFit(value, np.sqrt(variance + beyond**2 * (unseen + least_unseen**2)))


def by_height(radii: Array, values: Array, heights: Array) -> Array:
    """The mean of `values` over the points nearest to each height."""
    return values[nearest(radii[:, None], _NEIGHBOURS // 2, heights[:, None])].mean(axis=1)


def last(curve: Sequence[Quantity]) -> Quantity | None:
    return curve[-1] if curve else None
