"""MTF over the field and over the direction of contrast, from edges that face any way.

An upright grid sees two directions only. What lies between them follows from the lens's symmetry: its
astigmatism runs round its own centre, which decentring moves, and its coma blurs along the comet's tail.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.stats.bases import cosine_bands, field_places, polynomials, products, rings, turns
from mtflab.stats.field_model import BandedRidgeModel

_ROUND_CENTRE = 0.25  # in half-diagonals: within it a centred lens's astigmatism fades as the radius squared
_MOST_WAVES = 40
_DECENTRING_SD, _MOST_SAMPLES = 0.1, 700  # the first in half-diagonals
_INDEPENDENT_SHARE = 0.1  # of the edges: their misfits are mostly their neighbours' too
# Least prior sds, in MTF, of the last blocks. Edges that face two ways cannot show that these are absent.
_LEAST_SDS = (0.05, 0.01, 0.005, 0.003, 0.003, 0.002)


class AngularModel(BandedRidgeModel):
    """A Fourier series in twice the angle, since contrast is the same both ways along a line.

    Its places are (x_px, y_px, the angle of the edge's normal from +x towards +y).
    """

    def __init__(
        self,
        geometry: Geometry,
        xy_px: Array,
        cycles_px: Array,
        nuisance: Sequence[Array],
        values: Array,
        coma_px: Array,
        site_count: int,
    ) -> None:
        """`values` (edge, column) give the lens's centre. `coma_px` is along each edge's normal."""
        places, angle = field_places(geometry, *xy_px[:, :2].T)[0], xy_px[:, 2:]
        self._centre = _optical_centre(places, angle, values)
        self._coma_angle = _axial_coma_angle(places - self._centre, angle, coma_px)
        super().__init__(
            geometry, xy_px, cycles_px, nuisance, lambda _: [], site_count=site_count, of_points=False
        )

    def least_sds(self, band: Array) -> Array:
        least = super().least_sds(band)
        least[: self._smooth_count][-len(_LEAST_SDS) :] = np.multiply(_LEAST_SDS, self._felt(band))
        return least

    def _smooth_blocks(self, xy_px: Array) -> list[Array]:
        (places, half_sides), angle = field_places(self._geometry, *xy_px[:, :2].T), xy_px[:, 2:]
        radius, azimuth, fade = _polar(places - self._centre)
        astigmatic, fourth, sixth, eighth = (np.cos(order * (angle - azimuth)) for order in (2, 4, 6, 8))
        powers, bends = np.hstack([radius**2, radius**4]), fade * rings(radius, 2, 10)
        course = np.hstack([powers / 3, bends])
        any_course = np.hstack([np.ones_like(radius), rings(radius, 1, 10, falloff=0.7)])
        tilt = products(_both_phases(azimuth), radius * any_course)
        slow, fast = cosine_bands(places, half_sides, min(self._wave_count, _MOST_WAVES), bands=2)
        waves, fine = np.hstack([slow, fast / 3]), rings(radius, 10, 16)
        trend = np.hstack([polynomials(places, 2) * [1, 0.3, 0.3, 0.4, 0.3, 0.4], powers])
        # The square of the sum of two comas: that on the axis, and that which points along the radius.
        along_coma = np.cos(2 * angle - 2 * self._coma_angle)
        with_field_coma = np.cos(2 * angle - self._coma_angle - azimuth) * np.sqrt(fade)
        plain = np.hstack([np.ones_like(radius), rings(radius, 1, 10, falloff=1.5)])
        return [
            *(trend, slow, rings(radius, 2, 10), turns(radius), fast, fine, tilt),
            np.hstack([along_coma * plain, along_coma * places, with_field_coma * plain]),
            astigmatic * np.hstack([turns(radius) / 3, fade * fine]),
            astigmatic * fade * waves,
            products(_both_phases(2 * angle), waves),
            np.hstack([sixth * course, eighth * course / 2]),
            fourth * fade * tilt,
            # These have `_LEAST_SDS`.
            astigmatic * powers,
            astigmatic * bends,
            fourth * course,
            astigmatic * fade * tilt,
            products(_both_phases(2 * angle - azimuth), np.sqrt(fade) * any_course),
            # Square pixels add the last. Alone it would take up a tilt, by the edges' slight perspective.
            np.hstack([products(_both_phases(2 * angle), any_course), np.cos(4 * angle) / 4]),
        ]


def _axial_coma_angle(places: Array, angle: Array, coma_px: Array) -> float:
    """The way that the comet's tail points at the origin of `places`."""
    vector_field = products(polynomials(places, 3), _both_phases(angle))
    right, down = np.linalg.lstsq(np.hstack([vector_field, np.ones_like(angle)]), coma_px, rcond=1e-3)[0][:2]
    return float(np.arctan2(down, right))


def _optical_centre(places: Array, angle: Array, values: Array) -> Array:
    """The place about which a round lens with a tilt explains the `values` best."""
    some = np.random.default_rng(0).permutation(len(places))[:_MOST_SAMPLES]
    places, angle, values = places[some], angle[some], values[some]

    def cost(centre: Array) -> float:
        radius, azimuth, fade = _polar(places - centre)
        course = np.hstack([np.ones_like(radius), rings(radius, 1, 12, falloff=1)])
        astigmatic, fourth = (fade * np.cos(order * (angle - azimuth)) for order in (2, 4))
        tilt = products(places, radius ** np.arange(0, 5, 2))
        terms = np.hstack([course, astigmatic * course, fourth * course[:, :6], tilt, astigmatic * tilt])
        fitted = np.linalg.solve(terms.T @ terms + 1e-3 * np.eye(terms.shape[1]), terms.T @ values)
        misfit = np.mean(np.abs(values - terms @ fitted)) + 1e-9
        return float(
            _INDEPENDENT_SHARE * len(terms) * np.log(misfit) + centre @ centre / _DECENTRING_SD**2 / 2
        )

    start = _DECENTRING_SD * np.array([[1, 0], [-0.5, 0.87], [-0.5, -0.87]])
    options = {"initial_simplex": start, "xatol": 0.003, "fatol": np.inf}
    return minimize(cost, start[0], method="Nelder-Mead", options=options).x


def _polar(places: Array) -> tuple[Array, Array, Array]:
    """Columns: the radius, its direction, and a factor that takes terms in that to 0 at the centre."""
    radius = np.hypot(*places.T)[:, None]
    return radius, np.arctan2(places[:, 1:], places[:, :1]), radius**2 / (radius**2 + _ROUND_CENTRE**2)


def _both_phases(angle: Array) -> Array:
    return np.hstack([np.cos(angle), np.sin(angle)])
