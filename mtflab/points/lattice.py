"""Number the points of one frame as the panel's square lattice. Its shape is `perspective`'s."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.projections import stretch
from mtflab.points.perspective import GridProjection, bend_of
from mtflab.results.psfs import Lattice
from mtflab.stats.bases import polynomials

FEWEST_POINTS = 9
_GROWTH = 1.35
_MOST_SITES = 1000  # along a panel
_SITE_TOLERANCE = 0.12  # of the spacing; a random point lies this near a site one time in 22
_LEAST_SHARE_ON_SITES, _SURE_SHARE_ON_SITES = 0.6, 0.8
_SEED_POINTS = 20  # few, as a fisheye's cells change within a few sites
_MOST_SUMMARISED = 300
# Points that it takes to fit each term of `_depth_terms`: about ten for each unknown.
_POINTS_FOR_DEPTH = np.array([15, 40, 40, 40, 150, 150, 150])
_IS_ROUND = np.array([True, False, False, True, False, False, True])
# The narrowest cells against the widest. A barrel of about 15% comes to this.
_LEAST_EVEN_SHARE = 0.65

Map = Callable[[Array], Array]


@dataclass(frozen=True)
class LatticeFit:
    indices: Array  # int (point, 2): panel column (rightwards) and row (downwards), 0 near the centre
    on_lattice: Array  # bool (point,)
    fitted_px: Array  # (point, 2): each point's site under a smooth model of the lens
    steps_px: Array  # complex (point, 2): from there to the next column, and to the next row
    places: Array  # complex (point,): from the frame's centre, in corner distances
    corner_px: float
    residual_px: float

    @property
    def spacing_px(self) -> float:
        """At the middle of the frame."""
        across, down = self._central_steps_px
        return float(np.sqrt(abs((across.conjugate() * down).imag)))

    @cached_property
    def cell_widths_px(self) -> Array:
        """(point,): the diameter of the largest circle that each one's cell holds."""
        across, down = self.steps_px.T
        return np.abs((across.conj() * down).imag) / np.abs(self.steps_px).max(axis=1)

    @cached_property
    def is_even(self) -> bool:
        """Whether one size of cell can stand for all. A fisheye's shrink tenfold."""
        narrow_px, wide_px = np.quantile(self.cell_widths_px[self.on_lattice], [0.05, 0.95])
        return bool(narrow_px > _LEAST_EVEN_SHARE * wide_px)

    @cached_property
    def summary(self) -> Lattice:
        sites, places = (self.indices @ [1, 1j])[self.on_lattice], self.places[self.on_lattice]
        some = np.random.default_rng(0).permutation(len(sites))[:_MOST_SUMMARISED]
        grid = GridProjection.fit(sites[some], places[some], self.spacing_px / self.corner_px)
        row_lengths = sum(np.ptp(sites.real[sites.imag == row]) + 1 for row in np.unique(sites.imag))
        across, down = self._central_steps_px
        return Lattice(
            spacing_px=self.spacing_px,
            roll_deg=-float(np.degrees(np.angle(across - 1j * down))),
            distortion_percent=None if grid.bend else 100 * grid.distortion(1.0)[0],
            residual_px=self.residual_px,
            point_count=len(sites),
            missing_count=int(row_lengths) - len(sites),
        )

    @property
    def _central_steps_px(self) -> Array:
        return self.steps_px[np.argmin(np.where(self.on_lattice, np.abs(self.places), np.inf))]


def fit_lattice(x_px: Array, y_px: Array, width_px: int, height_px: int) -> LatticeFit | None:
    """None where the points do not lie on a square lattice, as in a star field."""
    if len(x_px) < FEWEST_POINTS:
        return None
    corner_px = float(np.hypot(width_px, height_px)) / 2
    places = ((x_px - (width_px - 1) / 2) + 1j * (y_px - (height_px - 1) / 2)) / corner_px
    indices, on_lattice, spacing = _numbered(places)
    if on_lattice.sum() < max(FEWEST_POINTS, _LEAST_SHARE_ON_SITES * len(places)):
        return None
    indices -= indices[on_lattice][np.argmin(np.abs(places[on_lattice]))]
    bend = spacing * bend_of(indices[on_lattice], places[on_lattice], spacing)
    misfit = np.abs(_frame_map(indices, places, on_lattice, bend)(indices) - places)
    # Points cut by the frame's edge lie off their sites, and would drag the model along.
    close = on_lattice & (misfit <= 4 * np.median(misfit[on_lattice]))
    to_frame = _frame_map(indices, places, close, bend)
    misfit_px = (to_frame(indices) - places) * corner_px
    steps = [to_frame(indices + half) - to_frame(indices - half) for half in (0.5, 0.5j)]
    return LatticeFit(
        _pairs(indices).astype(int),
        on_lattice,
        np.column_stack([x_px, y_px]) + _pairs(misfit_px),
        corner_px * np.column_stack(steps),
        places,
        corner_px,
        float(np.sqrt(np.mean(np.abs(misfit_px[close]) ** 2))),
    )


def _numbered(places: Array) -> tuple[Array, Array, float]:
    """A stray point would make a false origin, so a few are tried.

    The frame's middle comes first, since only there are a fisheye's cells square.
    """
    middle = np.median(places.real) + 1j * np.median(places.imag)
    tried = []
    for origin in dict.fromkeys(np.argsort(np.abs(places - [[0], [middle]]))[:, :2].ravel().tolist()):
        tried.append(_number_outwards(places, origin))
        if tried[-1][1].mean() > _SURE_SHARE_ON_SITES:
            break
    return max(tried, key=lambda one: one[1].sum())


def _pairs(values: Array) -> Array:
    return np.column_stack([values.real, values.imag])


def _number_outwards(places: Array, origin: int) -> tuple[Array, Array, float]:
    """Complex site numbers, assigned in widening discs so that the model learns the distortion on the way.

    With them, which points lie on their sites, and the spacing at the origin.
    """
    distance = np.abs(places - places[origin])
    if not (step := _step((places - places[origin])[np.argsort(distance)[1 : _SEED_POINTS + 1]])):
        return places, np.zeros(len(places), bool), 0.0
    estimate, spacing = (places - places[origin]) / step, abs(step)
    reach, farthest = 2.3, distance.max() / spacing  # in sites
    while True:
        indices = np.round(estimate)
        miss = np.abs(estimate - indices)
        if reach > _GROWTH**2 * farthest:
            break
        # A fisheye's outer sites crowd together, so a disc must widen slowly on the panel too.
        trusted = (np.maximum(distance / spacing, np.abs(estimate)) < reach) & (miss < 2 * _SITE_TOLERANCE)
        if trusted.sum() >= 4:
            farthest = max(farthest, min(np.abs(indices[trusted]).max(), _MOST_SITES))
            estimate = _panel_map(places, indices, trusted)(places)
        reach *= _GROWTH
    # Of several points at one site, the nearest is the pinhole.
    order = np.argsort(miss)
    on_lattice = np.zeros(len(places), bool)
    on_lattice[order[np.unique(indices[order], return_index=True)[1]]] = True
    return indices, on_lattice & (miss < _SITE_TOLERANCE), spacing


def _step(offsets: Array) -> complex:
    """To the next column: of the offsets from one point to others, that which puts the most on sites."""
    if not len(offsets := offsets[offsets != 0]):
        return 0j
    sites = offsets / offsets[:, None]
    site_weights = np.maximum(1 - (np.abs(sites - np.round(sites)) / (2 * _SITE_TOLERANCE)) ** 2, 0)
    best = np.argmax(np.sum(site_weights * (np.round(sites) != 0), axis=1))
    weighed = site_weights[best] * np.round(sites[best]).conj()
    step = complex(weighed @ offsets / (weighed @ np.round(sites[best])))
    return step / 1j ** round(np.angle(step) / (np.pi / 2))


def _frame_map(sites: Array, places: Array, trusted: Array, bend: float) -> Map:
    """From sites to places. With a `bend`, in radians per site, it is a polynomial of the field angle."""

    def bent(at: Array) -> Array:
        return at * stretch("equidistant", bend * np.abs(at))

    from_bent = _smooth_map(bent(sites[trusted]), places[trusted], highest_degree=7)
    return lambda at: from_bent(bent(at))


def _panel_map(places: Array, sites: Array, trusted: Array) -> Map:
    """From places to sites: a polynomial over a depth.

    A lens sends a place along the ray (x, y, depth), and the panel meets that at (x, y) / depth. Sites run
    off to infinity where a fisheye sees 90° from its axis, but the depth just passes through 0.
    """
    places, sites = places[trusted], sites[trusted]
    # With a mean depth of 1, "sites times depth is a plain function of place" is linear in all unknowns.
    borne = len(places) >= _POINTS_FOR_DEPTH
    terms = _depth_terms(places)[:, borne]
    usual = terms.mean(axis=0)
    plain = np.linalg.qr(np.column_stack([polynomials(_pairs(places), 1), terms[:, _IS_ROUND[borne]]]))[0]
    rest = np.column_stack([sites, sites[:, None] * (terms - usual)])
    rest = np.vstack([part - plain @ (plain.T @ part) for part in (rest.real, rest.imag)])
    slopes = np.linalg.lstsq(rest[:, 1:], -rest[:, 0], rcond=1e-8)[0]

    def depth(at: Array) -> Array:
        return np.maximum(1 + (_depth_terms(at)[:, borne] - usual) @ slopes, 1 / _MOST_SITES)

    sideways = _smooth_map(places, sites * depth(places), highest_degree=5)
    return lambda at: sideways(at) / depth(at)


def _smooth_map(source: Array, target: Array, highest_degree: int) -> Map:
    """`target` as a polynomial of `source`, of the degree that the points can bear."""
    count = len(source)
    degree = min(highest_degree, 1 if count < 20 else 3 if count < 100 else 5 if count < 400 else 7)
    middle = source.mean()
    reach = np.abs(source - middle).max()

    def basis(at: Array) -> Array:
        return polynomials(_pairs((at - middle) / reach), degree)

    coefficients = np.linalg.lstsq(basis(source), _pairs(target), rcond=1e-8)[0]
    return lambda at: basis(at) @ coefficients @ [1, 1j]


def _depth_terms(places: Array) -> Array:
    """Even powers of the height, for the projection; and odd terms, for skew and an axis off centre."""
    x, y, r2 = places.real, places.imag, places.real**2 + places.imag**2
    return np.column_stack([r2, x, y, r2**2, x * r2, y * r2, r2**3])
