"""Number the points of one frame as the panel's square lattice. Its shape is `perspective`'s."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mtflab.core.arrays import Array
from mtflab.points.perspective import GridProjection
from mtflab.results.psfs import Lattice
from mtflab.stats.bases import polynomials
from mtflab.stats.neighbours import nearest

FEWEST_POINTS = 9
_GROWTH = 1.35
_SITE_TOLERANCE = 0.12  # of the spacing; a random point lies this near a site one time in 22
_LEAST_SHARE_ON_SITES = 0.6
_MOST_SUMMARISED = 300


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
    def summary(self) -> Lattice:
        sites, places = (self.indices @ [1, 1j])[self.on_lattice], self.places[self.on_lattice]
        some = np.random.default_rng(0).permutation(len(sites))[:_MOST_SUMMARISED]
        grid = GridProjection.fit(sites[some], places[some], self.spacing_px / self.corner_px)
        row_lengths = sum(np.ptp(sites.real[sites.imag == row]) + 1 for row in np.unique(sites.imag))
        across, down = self._central_steps_px
        return Lattice(
            spacing_px=self.spacing_px,
            roll_deg=-float(np.degrees(np.angle(across - 1j * down))),
            distortion_percent=100 * grid.distortion(1.0)[0],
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
    # A stray point would make a false origin, so a few are tried.
    middle = np.median(places.real) + 1j * np.median(places.imag)
    for origin in np.argsort(np.abs(places - middle))[:3]:
        indices, on_lattice = _number_outwards(places, int(origin))
        if on_lattice.sum() >= max(FEWEST_POINTS, _LEAST_SHARE_ON_SITES * len(places)):
            break
    else:
        return None
    indices -= indices[on_lattice][np.argmin(np.abs(places[on_lattice]))]
    fitted = _smooth_map(indices, places, on_lattice, highest_degree=7)(indices)
    # Points cut by the frame's edge lie off their sites, and would drag the model along.
    misfit = np.abs(fitted - places)
    close = on_lattice & (misfit <= 4 * np.median(misfit[on_lattice]))
    to_frame = _smooth_map(indices, places, close, highest_degree=7)
    fitted = to_frame(indices)
    misfit_px = np.abs(fitted - places) * corner_px
    whole_indices = np.column_stack([indices.real, indices.imag]).astype(int)
    return LatticeFit(
        whole_indices,
        on_lattice,
        np.column_stack([x_px, y_px]) + corner_px * _pairs(fitted - places),
        corner_px
        * np.column_stack([to_frame(indices + half) - to_frame(indices - half) for half in (0.5, 0.5j)]),
        places,
        corner_px,
        float(np.sqrt(np.mean(misfit_px[close] ** 2))),
    )


def _pairs(values: Array) -> Array:
    return np.column_stack([values.real, values.imag])


def _number_outwards(places: Array, origin: int) -> tuple[Array, Array]:
    """Complex site numbers, assigned in widening discs so that the model learns the distortion on the way."""
    distance = np.abs(places - places[origin])
    central = places[np.argsort(distance)[:40]]
    steps = (places[nearest(_pairs(places), 3, _pairs(central))[:, 1:]] - central[:, None]).ravel()
    spacing = float(np.median(np.abs(steps)))
    if spacing == 0:
        return places, np.zeros(len(places), bool)
    steps = steps[np.abs(np.abs(steps) - spacing) <= np.median(np.abs(np.abs(steps) - spacing))]
    roll = np.angle(np.sum(steps**4)) / 4
    estimate = (places - places[origin]) / (spacing * np.exp(1j * roll))
    reach = 2.3 * spacing
    while True:
        indices = np.round(estimate)
        miss = np.abs(estimate - indices)
        if reach > _GROWTH**2 * distance.max():
            break
        trusted = (distance < reach) & (miss < 2 * _SITE_TOLERANCE)
        if trusted.sum() >= 4:
            estimate = _smooth_map(places, indices, trusted, highest_degree=5)(places)
        reach *= _GROWTH
    # Of several points at one site, the nearest is the pinhole.
    order = np.argsort(miss)
    on_lattice = np.zeros(len(places), bool)
    on_lattice[order[np.unique(indices[order], return_index=True)[1]]] = True
    return indices, on_lattice & (miss < _SITE_TOLERANCE)


def _smooth_map(
    source: Array, target: Array, trusted: Array, highest_degree: int
) -> Callable[[Array], Array]:
    """`target` as a polynomial of `source`, of the degree that the trusted points can bear."""
    count = trusted.sum()
    degree = min(highest_degree, 1 if count < 20 else 3 if count < 100 else 5 if count < 400 else 7)
    middle = source[trusted].mean()
    reach = np.abs(source[trusted] - middle).max()

    def basis(at: Array) -> Array:
        return polynomials(_pairs((at - middle) / reach), degree)

    coefficients = np.linalg.lstsq(basis(source[trusted]), target[trusted], rcond=1e-8)[0]
    return lambda at: basis(at) @ coefficients
