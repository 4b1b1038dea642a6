import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.estimation.patches import Cutout, PatchFormat, SitePattern, fill_gaps, mirror_into_octant
from mtflab.estimation.screening import screen
from mtflab.optics.joshi import dark_tile_outline, distance_into_light, joshi_image
from mtflab.results.mtf import Flag

Y, X = np.mgrid[-64:65, -64:65].astype(np.float32)


def along(angle_deg, x=X, y=Y):
    return (x * np.cos(np.radians(angle_deg)) + y * np.sin(np.radians(angle_deg))).astype(np.float32)


def noisy(plane, sd=0.002):
    return (plane + np.random.default_rng(0).normal(0, sd, plane.shape)).astype(np.float32)


@given(st.floats(-180, 180))
def test_mirroring_carries_the_radius_into_the_first_octant(radial_deg):
    plane, angle_deg = mirror_into_octant(along(radial_deg), radial_deg)
    assert 0 <= angle_deg <= 45
    np.testing.assert_allclose(plane, along(angle_deg), atol=1e-3)


@given(st.floats(-180, 180))
def test_a_rotated_patch_has_the_radius_along_x(radial_deg):
    rotated = PatchFormat(90, rotated=True)
    patch = rotated.prepare([Cutout(along(radial_deg), radial_deg)], SitePattern.EVERY_PIXEL).patches[0, 0]
    np.testing.assert_allclose(patch, np.tile(np.arange(90) - 44.5, (90, 1)), atol=0.1)


@pytest.mark.parametrize("sampling", [SitePattern.QUINCUNX, SitePattern.QUARTER])
def test_other_colours_never_reach_a_patch(sampling):
    window = noisy(np.full(X.shape, 0.3), 0.05)
    other = window.copy()
    other[::2, 1::2] = other[1::2, ::2] = 0.9
    if sampling is SitePattern.QUARTER:
        other[1::2, 1::2] = 0.9
    np.testing.assert_array_equal(fill_gaps(window, sampling), fill_gaps(other, sampling))
    np.testing.assert_array_equal(fill_gaps(window, sampling)[::2, ::2], window[::2, ::2])


def test_unequal_greens_leave_no_pattern():
    window = 0.4 + 0.002 * X
    uneven = window.copy()
    uneven[1::2, 1::2] *= 1.03
    np.testing.assert_allclose(
        fill_gaps(uneven, SitePattern.QUINCUNX)[1:-1, 1:-1], window[1:-1, 1:-1], atol=1e-4
    )


def stripes(angle_deg):
    return noisy(0.4 + 0.2 * np.tanh(3 * np.sin(along(angle_deg) / 6)))


PATTERN = joshi_image(129, 129, 60, 10)


@pytest.mark.parametrize(
    ("window", "flag", "directions"),
    [
        (noisy(0.1 + 0.6 * PATTERN), 0, (True, True)),
        (np.minimum(noisy(0.1 + PATTERN), 1), Flag.SATURATED, (False, False)),
        (noisy(0.5 + 0.0003 * Y), Flag.FEATURELESS, (False, False)),
        (noisy(0 * Y), Flag.FEATURELESS, (False, False)),
        (noisy(0.2 + 0.035 * PATTERN, 0.025), Flag.NOISY, (False, False)),
        (noisy(0.001 + 0.003 * np.sign(np.sin(X / 3)), 0.002), Flag.NOISY, (False, False)),
        (noisy(0.01 + 0.8 * (np.hypot(X, Y) < 1)), Flag.POINT_LIKE, (False, False)),
        (noisy(0.01 + 0.1 * PATTERN + 0.8 * (np.hypot(X, Y) < 1)), 0, (True, True)),
        (stripes(20), 0, (False, True)),
        (stripes(110), 0, (True, False)),
        (stripes(65), Flag.ONE_DIRECTIONAL, (False, False)),
    ],
)
def test_screening(window, flag, directions):
    assert screen(window, SitePattern.QUINCUNX, radial_deg=20) == (flag, directions)


def test_the_printed_outline_follows_the_pattern_that_is_trained_on():
    t = np.linspace(0, 1, 9)[:, None]
    points = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3]) @ dark_tile_outline()
    assert np.abs(distance_into_light(points[..., 0], points[..., 1])).max() < 3e-4
    assert distance_into_light(np.array([0.0, 1.0]), np.zeros(2)).tolist() == pytest.approx(
        [-0.2929, 0.2929], abs=1e-4
    )
