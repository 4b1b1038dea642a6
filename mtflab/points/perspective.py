"""The panel's grid as a lens sees it from an angle: a homography, and distortion about an unknown centre."""

from dataclasses import dataclass

import numpy as np
import scipy

from mtflab.core.arrays import Array, robust_sd
from mtflab.core.projections import MOST_PLAIN_BARREL, stretch
from mtflab.stats.robust import OUTLIER_SDS

# Aliasing and lopsided PSFs shift centroids in smooth patterns, which no residual reveals.
_SMOOTH_ERROR_PX = 0.06
_SMOOTH_ERROR_PER_SIZE = 0.03
_EDGE_SHARE = 0.4  # of the outermost row's length: that much of the next must be in view, and empty
_HOMOGRAPHY_TERMS = 8
_RADIAL_TERMS = (8, 11, 14)
_OUTER_SHARE = 0.1  # of the points
_NEWTON_STEPS, _LEAST_SLOPE, _MOST_STEP = 6, 0.1, 0.1  # the limits hold where a barrel folds back


def smooth_error_px(size_px: float) -> float:
    return _SMOOTH_ERROR_PX + _SMOOTH_ERROR_PER_SIZE * size_px


@dataclass(frozen=True)
class GridProjection:
    """A homography and a distortion, from sites (column + i row) to places in corner distances."""

    terms: Array
    covariance: Array
    places: Array  # those that fit
    residual: float
    bend: float = (
        0.0  # of a fisheye or a strong barrel: about the field angle per corner distance, in radians
    )

    @classmethod
    def fit(cls, sites: Array, places: Array, spacing: float) -> "GridProjection":
        bend = bend_of(sites, places, spacing)
        # Few points bear only the first order of distortion.
        count = _HOMOGRAPHY_TERMS + (3 if len(sites) < 100 and not bend else 7)
        terms, kept = np.zeros(count), np.ones(len(sites), bool)
        terms[[0, 4]] = spacing

        def misfit(trial: Array) -> Array:
            return (_project(trial, sites[kept], bend) - places[kept]).view(float)

        for _ in range(3):
            fitted = kept
            solution = scipy.optimize.least_squares(misfit, terms, method="lm", x_scale="jac")
            terms, miss = solution.x, _project(solution.x, sites, bend) - places
            kept = np.abs(miss) <= OUTLIER_SDS * robust_sd(miss.view(float)) + 1e-9
        variance = 2 * solution.cost / (len(solution.fun) - count)
        inverse = np.linalg.pinv(solution.jac)
        return cls(terms, variance * inverse @ inverse.T, places[fitted], float(np.sqrt(2 * variance)), bend)

    def project(self, sites: Array) -> Array:
        return _project(self.terms, sites, self.bend)

    def spacing(self) -> float:
        """At the middle of the frame, across the skew, where nothing is foreshortened."""
        return float(1 / np.linalg.svd(self._slopes(), compute_uv=False).min())

    def roll_deg(self) -> float:
        """From the columns, which stay upright in the middle of the frame whatever the yaw and pitch."""
        per_x, per_y = self._slopes()[0]
        return float(np.degrees(np.arctan2(-per_y, per_x)))

    def keystone(self, smooth_error: float) -> tuple[list[float], list[float]]:
        """By what share the panel is nearer one corner distance to the right, and down; and their sd."""

        def shares(terms: Array) -> Array:
            return to_panel(terms)[2, :2]

        slopes = scipy.optimize.approx_fprime(self.terms, shares)
        variances = np.diag(slopes @ self.covariance @ slopes.T) + self.smooth_lean(smooth_error) ** 2
        return shares(self.terms).tolist(), np.sqrt(variances).tolist()

    def smooth_lean(self, smooth_error: float) -> Array:
        """The keystone, along each axis, that a smooth error in the places could pass for."""
        spans = np.array([np.ptp(self.places.real), np.ptp(self.places.imag)]) / 2
        return smooth_error / (spans * np.hypot(*spans))

    def distortion(self, height: float) -> tuple[float, float, float]:
        """Of what is seen `height` corner distances out: the radial stretch against a pinhole camera, its sd,
        and by how much it errs for each corner distance that the height does."""
        chosen = [term for term in _RADIAL_TERMS if term < len(self.terms)]
        powers = 3 + 2 * np.arange(len(chosen))
        plain = height  # before the polynomial
        for _ in range(_NEWTON_STEPS):
            slope = max(1 + self.terms[chosen] @ (powers * plain ** (powers - 1)), _LEAST_SLOPE)
            miss = plain + self.terms[chosen] @ plain**powers - height
            plain -= np.clip(miss / slope, -_MOST_STEP * height, _MOST_STEP * height)
        angle = self.bend * plain
        ideal = np.tan(angle) / self.bend if self.bend else plain
        per_height = height / (ideal * np.cos(angle)) ** 2 / slope
        sd = np.sqrt(plain**powers @ self.covariance[np.ix_(chosen, chosen)] @ plain**powers)
        return float(height / ideal - 1), float(per_height * sd), float(per_height)

    def aim(self, sites: Array, axis: complex, count: int, half_frame: complex) -> float | None:
        """Sites from the panel's centre to the middle of the frame, along `axis` (1 or i)."""
        along, centres = (sites / axis).real, []
        for edge, outward in ((along.min(), -1), (along.max(), 1)):
            across = np.unique((sites / axis).imag)
            beyond = self.project((edge + outward + 1j * across) * axis)
            in_view = (np.abs(beyond.real) < abs(half_frame.real)) & (
                np.abs(beyond.imag) < abs(half_frame.imag)
            )
            if in_view.mean() > _EDGE_SHARE:
                centres.append(edge - outward * (count - 1) / 2)
        return float((self.middle_site() / axis).real - np.mean(centres)) if centres else None

    def middle_site(self) -> complex:
        """What the middle of the frame shows."""
        return complex(*to_panel(self.terms)[:2, 2])

    def _slopes(self) -> Array:
        """d(column, row) / d(x, y) at the middle of the frame."""
        inverse = to_panel(self.terms)
        return inverse[:2, :2] - np.outer(inverse[:2, 2], inverse[2, :2])


def bend_of(sites: Array, places: Array, spacing: float) -> float:
    """Radians per corner distance, of the equidistant projection that draws the outermost points in as far
    as they are. 0 for a plain lens."""
    middle = np.argmin(np.abs(places))
    ideal, seen = spacing * np.abs(sites - sites[middle]), np.abs(places - places[middle])
    outer = ideal >= np.quantile(ideal, 1 - _OUTER_SHARE)
    share = float(np.median(seen[outer] / ideal[outer]))
    if share > 1 - MOST_PLAIN_BARREL:
        return 0.0
    angle = scipy.optimize.brentq(lambda angle: angle / np.tan(angle) - share, 1e-3, np.pi / 2)
    return float(angle / np.median(seen[outer]))


def _project(terms: Array, sites: Array, bend: float) -> Array:
    """Radial distortion about an unknown centre, to first order in that centre, which keeps it linear.

    An off-centre distortion looks much like keystone; only its part along the offset tells them apart. The
    same terms describe the tangential distortion of a decentred element. With a `bend`, the polynomial is in
    the field angle (Kannala and Brandt's model), and the centre is a plain shift.
    """
    x, y, depth = _homography(terms) @ np.stack([sites.real, sites.imag, np.ones(len(sites))])
    place = (x + 1j * y) / depth
    if bend:
        place *= stretch("equidistant", bend * np.abs(place))
    r2 = np.abs(place) ** 2
    third, offset_x, offset_y, fifth, fifth_x, fifth_y, seventh = np.pad(terms, (0, 15 - len(terms)))[8:]
    offset, fifth_offset = complex(offset_x, offset_y), complex(fifth_x, fifth_y)
    shift, fifth_offset = (fifth_offset, 0j) if bend else (0j, fifth_offset)
    radial = r2 * (third + r2 * (fifth + r2 * seventh))
    radial = radial + 2 * (place * np.conj(offset + 2 * r2 * fifth_offset)).real
    return place * (1 + radial) + r2 * (offset + r2 * fifth_offset) + shift


def _homography(terms: Array) -> Array:
    return np.append(terms[:_HOMOGRAPHY_TERMS], 1).reshape(3, 3)


def to_panel(terms: Array) -> Array:
    """The inverse homography. Its last row is the panel's horizon in the frame."""
    inverse = np.linalg.inv(_homography(terms))
    return inverse / inverse[2, 2]
