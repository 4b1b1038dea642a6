"""The panel's grid as a lens sees it from an angle: a homography, and distortion about an unknown centre."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from mtflab.core.arrays import Array, robust_sd
from mtflab.stats.robust import OUTLIER_SDS

# Aliasing and lopsided PSFs shift centroids in smooth patterns, which no residual reveals.
_SMOOTH_ERROR_PX = 0.06
_SMOOTH_ERROR_PER_SIZE = 0.03
_EDGE_SHARE = 0.4  # of the outermost row's length: that much of the next must be in view, and empty
_HOMOGRAPHY_TERMS = 8
_RADIAL_TERMS = (8, 11, 14)


def smooth_error_px(size_px: float) -> float:
    return _SMOOTH_ERROR_PX + _SMOOTH_ERROR_PER_SIZE * size_px


@dataclass(frozen=True)
class GridProjection:
    """A homography and a distortion, from sites (column + i row) to places in corner distances."""

    terms: Array
    covariance: Array
    places: Array  # those that fit
    residual: float

    @classmethod
    def fit(cls, sites: Array, places: Array, spacing: float) -> "GridProjection":
        # Few points bear only the first order of distortion.
        count = _HOMOGRAPHY_TERMS + (3 if len(sites) < 100 else 7)
        terms, kept = np.zeros(count), np.ones(len(sites), bool)
        terms[[0, 4]] = spacing

        def misfit(trial: Array) -> Array:
            return (_project(trial, sites[kept]) - places[kept]).view(float)

        for _ in range(3):
            fitted = kept
            solution = least_squares(misfit, terms, method="lm", x_scale="jac")
            terms, miss = solution.x, _project(solution.x, sites) - places
            kept = np.abs(miss) <= OUTLIER_SDS * robust_sd(miss.view(float)) + 1e-9
        variance = 2 * solution.cost / (len(solution.fun) - count)
        inverse = np.linalg.pinv(solution.jac)
        return cls(terms, variance * inverse @ inverse.T, places[fitted], float(np.sqrt(2 * variance)))

    def project(self, sites: Array) -> Array:
        return _project(self.terms, sites)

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

        slopes = approx_fprime(self.terms, shares)
        variances = np.diag(slopes @ self.covariance @ slopes.T) + self.smooth_lean(smooth_error) ** 2
        return shares(self.terms).tolist(), np.sqrt(variances).tolist()

    def smooth_lean(self, smooth_error: float) -> Array:
        """The keystone, along each axis, that a smooth error in the places could pass for."""
        spans = np.array([np.ptp(self.places.real), np.ptp(self.places.imag)]) / 2
        return smooth_error / (spans * np.hypot(*spans))

    def distortion(self, height: float) -> tuple[float, float]:
        """The radial stretch of what is seen `height` corner distances out, and its sd."""
        radial = np.zeros(len(self.terms))
        stretch = 0.0
        for _ in range(4):
            for power, term in enumerate(_RADIAL_TERMS[: 1 + 2 * (len(radial) > _RADIAL_TERMS[-1])], 1):
                radial[term] = (height / (1 + stretch)) ** (2 * power)
            stretch = float(radial @ self.terms)
        return stretch, float(np.sqrt(radial @ self.covariance @ radial))

    def aim(self, sites: Array, axis: complex, count: int, half_frame: complex) -> float | None:
        """Sites from the panel's centre to the middle of the frame, along `axis` (1 or i)."""
        along, centres = (sites / axis).real, []
        for edge, outward in ((along.min(), -1), (along.max(), 1)):
            across = np.unique((sites / axis).imag)
            beyond = _project(self.terms, (edge + outward + 1j * across) * axis)
            in_view = (np.abs(beyond.real) < abs(half_frame.real)) & (
                np.abs(beyond.imag) < abs(half_frame.imag)
            )
            if in_view.mean() > _EDGE_SHARE:
                centres.append(edge - outward * (count - 1) / 2)
        middle = complex(*to_panel(self.terms)[:2, 2]) / axis
        return float(middle.real - np.mean(centres)) if centres else None

    def _slopes(self) -> Array:
        """d(column, row) / d(x, y) at the middle of the frame."""
        inverse = to_panel(self.terms)
        return inverse[:2, :2] - np.outer(inverse[:2, 2], inverse[2, :2])


def _project(terms: Array, sites: Array) -> Array:
    """Radial distortion about an unknown centre, to first order in that centre, which keeps it linear.

    An off-centre distortion looks much like keystone; only its part along the offset tells them apart. The
    same terms describe the tangential distortion of a decentred element.
    """
    x, y, depth = _homography(terms) @ np.stack([sites.real, sites.imag, np.ones(len(sites))])
    place = (x + 1j * y) / depth
    r2 = np.abs(place) ** 2
    third, offset_x, offset_y, fifth, fifth_x, fifth_y, seventh = np.pad(terms, (0, 15 - len(terms)))[8:]
    offset, fifth_offset = complex(offset_x, offset_y), complex(fifth_x, fifth_y)
    stretch = r2 * (third + r2 * (fifth + r2 * seventh))
    stretch = stretch + 2 * (place * np.conj(offset + 2 * r2 * fifth_offset)).real
    return place * (1 + stretch) + r2 * (offset + r2 * fifth_offset)


def _homography(terms: Array) -> Array:
    return np.append(terms[:_HOMOGRAPHY_TERMS], 1).reshape(3, 3)


def to_panel(terms: Array) -> Array:
    """The inverse homography. Its last row is the panel's horizon in the frame."""
    inverse = np.linalg.inv(_homography(terms))
    return inverse / inverse[2, 2]
