from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.core.coordinates import Geometry
from mtflab.core.errors import InputError
from mtflab.core.fourier import disc_otf
from mtflab.frames.frame import BAYER_PATTERNS, Sensor
from mtflab.psf.images import centred_images, rotated
from mtflab.psf.regression import regress_psfs
from mtflab.results.mtf import Flag
from mtflab.results.psfs import PsfSet

GEOMETRY = Geometry(1200, 800, 4.14)
SIDE = 20
CYCLES_PX = np.array([10, 20, 30, 40]) * GEOMETRY.pitch_mm
PLACES = np.array([[599.5, 399.5], [100, 399.5], [100, 400.5], [1165, 35], [40, 760], [800, 250]]).T


def covariance(x_px, y_px):
    """Sharp enough to alias badly, ever longer along the radius, and a little oblique even at the centre."""
    radius = (np.stack([x_px, y_px], axis=-1) - GEOMETRY.centre_px) / 720
    return np.array([[0.4, 0.06], [0.06, 0.35]]) + 1.5 * radius[:, :, None] * radius[:, None, :]


def panel(pattern="RGGB", spacing_px=41.3, roll=0.02, movement_px2=((0, 0), (0, 0))):
    columns, rows = (axis.ravel() for axis in np.meshgrid(np.arange(-20, 21), np.arange(-14, 15)))
    x_px, y_px = 603.2 + spacing_px * (columns + roll * rows), 401.7 + spacing_px * (rows - roll * columns)
    inside = (x_px > 10) & (x_px < 1190) & (y_px > 10) & (y_px < 790)
    x_px, y_px = x_px[inside], y_px[inside]
    left_px, top_px = (2 * np.round(axis / 2).astype(int) - SIDE // 2 for axis in (x_px, y_px))
    offsets = np.indices((SIDE, SIDE))[::-1] + np.stack([left_px - x_px, top_px - y_px], 1)[..., None, None]
    spread = covariance(x_px, y_px) + movement_px2
    patches = np.exp(-0.5 * np.einsum("pirc,pij,pjrc->prc", offsets, np.linalg.inv(spread), offsets))
    patches /= np.sqrt(np.linalg.det(spread))[:, None, None]
    if pattern in BAYER_PATTERNS:
        for channel, gain in (("red", 0.4), ("blue", 0.8)):
            ((row, column),) = Sensor(2, 2, pattern).sites(channel)
            patches[:, row::2, column::2] *= gain
    flux = patches.sum(axis=(1, 2))
    patches = (patches / flux[:, None, None]).astype(np.float32)
    return PsfSet(
        x_px=x_px,
        y_px=y_px,
        left_px=left_px,
        top_px=top_px,
        patches=np.stack([patches / 3] * 3, axis=-1) if pattern == "RGB" else patches,
        pattern=pattern,
        flags=np.zeros(len(x_px), int),
        flux=flux,
        shift_covariance_px2=np.tile(np.array(movement_px2, float), (len(x_px), 1, 1)),
        pinhole_px=1e-6,
        processing="Drawn.",
    )


def mtf(images, axes):
    """(image, direction, frequency) along the unit vectors `axes`: (image, direction, xy)."""
    offsets = np.indices(images.shape[1:])[::-1]
    waves = np.exp(-2j * np.pi * np.einsum("pdi,irc,f->pdfrc", axes, offsets, CYCLES_PX))
    return np.abs(np.einsum("prc,pdfrc->pdf", images, waves))


def true_mtf(x_px, y_px, added_px2=0):
    axes = GEOMETRY.contrast_axes(x_px, y_px)
    variances = np.einsum("pdi,pij,pdj->pd", axes, covariance(x_px, y_px), axes) + added_px2
    return np.exp(-2 * np.pi**2 * variances[..., None] * CYCLES_PX**2)


def regressed_mtf(field, radial=False):
    axes = np.tile([[0, 1], [1, 0]], (PLACES.shape[1], 1, 1)) if radial else GEOMETRY.contrast_axes(*PLACES)
    return mtf(field.at(*PLACES, radial=radial).images, axes)


@pytest.mark.parametrize(
    ("pattern", "channel"),
    [
        ("RGGB", "green"),
        ("GRBG", "green"),
        ("BGGR", "red"),
        ("GBRG", "blue"),
        ("mono", "mono"),
        ("RGB", "red"),
    ],
)
@pytest.mark.parametrize("radial", [False, True])
def test_a_regressed_psf_has_the_true_mtf_at_the_centre_the_seam_and_the_corners(pattern, channel, radial):
    field = regress_psfs(panel(pattern), GEOMETRY, channel)
    tolerance = 0.016 if channel in ("red", "blue") else 0.008  # they have half as many samples
    assert regressed_mtf(field, radial) == pytest.approx(true_mtf(*PLACES), abs=tolerance)


def test_regressed_psfs_are_centred_normalised_and_free_of_the_mosaic():
    regressed = regress_psfs(panel(), GEOMETRY, "red").at(800, 250)
    f = np.stack(np.meshgrid(np.fft.fftfreq(21), np.fft.fftfreq(21)))
    otf = np.exp(-2 * np.pi**2 * np.einsum("irc,ij,jrc->rc", f, covariance([800], [250])[0], f))
    assert regressed.images[0] == pytest.approx(np.fft.fftshift(np.fft.ifft2(otf).real), abs=0.01)
    assert regressed.images.sum() == pytest.approx(1, abs=1e-5)
    assert (regressed.known.tolist(), regressed.aliased.tolist()) == ([True], [False])


def test_movement_between_frames_is_divided_out():
    field = regress_psfs(panel(movement_px2=[[0.15, -0.1], [-0.1, 0.12]]), GEOMETRY, "green")
    assert regressed_mtf(field) == pytest.approx(true_mtf(*PLACES), abs=0.012)


def test_the_pinhole_is_divided_out_unless_kept():
    psfs = replace(panel("mono"), pinhole_px=1.5)
    kept, removed = (regress_psfs(psfs, GEOMETRY, "mono", keep_pinhole=keep) for keep in (True, False))
    assert (kept.pinhole_removed, removed.pinhole_removed) == (False, True)
    assert regressed_mtf(removed) * disc_otf(1.5, CYCLES_PX) == pytest.approx(regressed_mtf(kept), abs=0.002)


@pytest.mark.parametrize(("radial", "rotations"), [(True, 1), (False, 2)])
def test_the_papers_recipe_blurs_by_its_bilinear_rotations(radial, rotations):
    field = regress_psfs(panel("RGB"), GEOMETRY, "green", method="psf-paper")
    expected = true_mtf(*PLACES, added_px2=rotations / 6)
    assert regressed_mtf(field, radial)[3:] == pytest.approx(expected[3:], abs=0.035)


def test_flagged_psfs_are_left_out_and_a_wide_hole_has_no_psf():
    psfs = panel()
    hole = np.hypot(psfs.x_px - 300, psfs.y_px - 300) < 120
    spoiled = np.arange(len(hole)) % 11 == 0
    psfs.flags[hole], psfs.flags[spoiled] = Flag.FAINT, Flag.SATURATED
    psfs.patches[hole], psfs.patches[spoiled] = np.nan, 1 / SIDE**2
    field = regress_psfs(psfs, GEOMETRY, "green")
    assert regressed_mtf(field) == pytest.approx(true_mtf(*PLACES), abs=0.015)
    regressed = field.at([300, 800, 1400], [300, 300, 300])
    assert regressed.known.tolist() == [False, True, False]
    assert np.isnan(regressed.images[[0, 2]]).all()


def test_points_that_all_fall_alike_on_the_mosaic_are_called_aliased():
    regressed = regress_psfs(panel(spacing_px=42, roll=0), GEOMETRY, "red").at(800, 250)
    assert regressed.aliased.all()
    assert np.abs(np.fft.fft2(regressed.images[0])[0, 10]) < 1e-3


def test_no_places_give_no_images():
    assert regress_psfs(panel(), GEOMETRY, "green").at([], []).images.shape == (0, 21, 21)


def test_bad_requests_are_refused():
    psfs = panel()
    with pytest.raises(InputError, match="no mono channel"):
        regress_psfs(psfs, GEOMETRY, "mono")
    with pytest.raises(InputError, match="Only 0 PSFs"):
        regress_psfs(replace(psfs, flags=psfs.flags + Flag.CUT), GEOMETRY, "green")
    with pytest.raises(InputError, match="finite"):
        regress_psfs(psfs, GEOMETRY, "green").at(np.nan, 3)


def test_a_single_soft_psf_keeps_its_mtf_from_green_samples_alone():
    softness_px2 = 2.5
    psfs = panel(movement_px2=softness_px2 * np.eye(2))
    psfs.shift_covariance_px2[:] = 0
    chosen = np.arange(0, 500, 50)
    places = psfs.x_px[chosen], psfs.y_px[chosen]
    measured = mtf(centred_images(psfs, "green", chosen), GEOMETRY.contrast_axes(*places))
    assert measured == pytest.approx(true_mtf(*places, softness_px2), abs=0.002)


@given(st.floats(-400, 400))
def test_rotation_is_anticlockwise_as_displayed_and_does_not_blur(angle_deg):
    def spot(angle):
        v, u = np.indices((31, 31)) - 15
        return np.exp(-((u - 6 * np.cos(angle)) ** 2 + (v + 6 * np.sin(angle)) ** 2) / 3).astype(np.float32)

    turned = rotated(spot(0)[None], np.array([angle_deg]))[0]
    assert turned == pytest.approx(spot(np.radians(angle_deg)), abs=0.003)
