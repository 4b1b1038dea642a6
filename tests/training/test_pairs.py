from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft

from mtflab.core.lens import Lens
from mtflab.estimation.patches import Inputs
from mtflab.optics.imager import Imager
from mtflab.optics.sensor import SensorModel
from mtflab.training import blurs
from mtflab.training.examples import training_patches
from mtflab.training.exposures import Tiles
from mtflab.training.formats import COMPACT_FORMAT, COMPACT_FRACTIONS, EDGES_FORMAT
from mtflab.training.lenses import HEIGHTS
from mtflab.training.pairs import Pairs, PatchGroup
from mtflab.training.recorded import recorded_fields
from mtflab.training.scenes import Photo, Scene
from mtflab.training.stock import Material, Stock
from support.made_up import GEOMETRY, make_measurement, make_result, true_mtf

CYCLES_PER_PX = np.array([0.05, 0.1, 0.2])


def gaussian_table(along_px, across_px, radial_deg):
    y, x = np.mgrid[-127:128, -127:128]
    cos, sin = np.cos(np.radians(radial_deg)), np.sin(np.radians(radial_deg))
    psf = np.exp(-0.5 * (((x * cos + y * sin) / along_px) ** 2 + ((y * cos - x * sin) / across_px) ** 2))
    return blurs.table_from_psf(psf, radial_deg=radial_deg)


@given(st.floats(-180, 180))
def test_a_blur_along_the_radius_lowers_the_meridional_label(radial_deg):
    expected = np.exp(-2 * (np.pi * np.outer([1, 2], CYCLES_PER_PX)) ** 2)
    np.testing.assert_allclose(
        blurs.table_mtf(gaussian_table(2, 1, radial_deg), CYCLES_PER_PX), expected, atol=0.003
    )


@pytest.mark.parametrize("drawn", [False, True])
@pytest.mark.parametrize("direction", [0, 1])
def test_the_label_is_the_contrast_that_a_patch_loses(drawn, direction):
    radial_deg = np.degrees(np.arctan2(3, 4))
    table = gaussian_table(1.6, 1, 0) * blurs.sensor_blur(SensorModel(low_pass_px=0.7), radial_deg)
    # A whole number of waves fits both the tile and the patch.
    fx, fy = np.array([(-3, 4), (4, 3)][direction]) / 32 / (1 + drawn)
    y, x = np.mgrid[: 160 * (1 + drawn), : 160 * (1 + drawn)]
    averaging = np.sinc(fx) * np.sinc(fy) if drawn else 1
    scene = Scene((0.5 + 0.4 * averaging * np.cos(2 * np.pi * (fx * x + fy * y))).astype(np.float32), drawn)
    window = Tiles(COMPACT_FORMAT).blur_tile(scene, blurs.Turned(table, radial_deg))
    contrast = abs(fft.fft2(window[:128, :128])[[(16, -12), (12, 16)][direction]]) / 128**2 / 0.2
    assert contrast == pytest.approx(blurs.table_mtf(table, [5 / 32])[direction, 0], abs=0.003)


def test_a_step_draws_the_same_examples_whatever_came_before():
    fresh, used = (Pairs(Stock(Material(), seed=3), EDGES_FORMAT, COMPACT_FRACTIONS) for _ in range(2))
    earlier = used.groups(0, 2, 2)
    for one, other in zip(fresh.groups(1, 2, 2), used.groups(1, 2, 2), strict=True):
        np.testing.assert_equal(one.inputs, other.inputs)
        np.testing.assert_array_equal(one.mtf, other.mtf)
        assert not any(np.array_equal(one.mtf, group.mtf) for group in earlier)


def test_a_list_of_scenes_takes_each_fold_in_turn():
    photos = [Photo(str(number), np.zeros(0), 1) for number in range(7)]
    stock, rng = Stock(Material(photos), seed=0, folds=3), np.random.default_rng(0)
    with mock.patch("mtflab.training.scenes.photo_scene", lambda photo, _: int(photo.name)):
        drawn = np.array(stock.scenes(300, (1,), 10_000, rng))
    np.testing.assert_array_equal(drawn % 3, np.arange(300) % 3)
    assert set(drawn) == set(range(7))


def test_an_echo_keeps_every_patch_in_its_fold():
    order = np.arange(12)
    group = PatchGroup(Inputs(order, order), order, np.zeros(0), np.zeros(0)).shuffled(
        3, np.random.default_rng(0)
    )
    np.testing.assert_array_equal(group.inputs.patches % 3, order % 3)
    np.testing.assert_array_equal(group.inputs.patches, group.in_focus)
    assert sorted(group.in_focus) == list(order) != list(group.in_focus)


@pytest.mark.parametrize("azimuth_deg", [0, 72, 200])
def test_a_traced_table_has_the_forward_models_mtf(azimuth_deg):
    imager = Imager(Lens(coma_um=30, astigmatism_um=60, field_curvature_um=20), SensorModel(), 2.8)
    x_px, y_px = imager.sensor.geometry.cartesian(18, -azimuth_deg)
    table = blurs.table_from_otf(imager.otf(x_px, y_px, 160, oversampling=2), 2, azimuth_deg)
    expected = imager.mtf(x_px, y_px, CYCLES_PER_PX / 0.00414)
    np.testing.assert_allclose(blurs.table_mtf(table, CYCLES_PER_PX), expected, atol=0.01)


@given(st.floats(0, 360))
def test_a_streak_blurs_along_its_path(azimuth_deg):
    streak = blurs.shake(np.array([0, 3 + 3j]) * np.exp(-1j * np.radians(azimuth_deg)))
    across_deg = 45 - azimuth_deg - np.array([[90], [0]])
    expected = np.sinc(3 * 2**0.5 * np.cos(np.radians(across_deg)) * CYCLES_PER_PX)
    np.testing.assert_allclose(blurs.table_mtf(streak, CYCLES_PER_PX), np.abs(expected), atol=0.03)


def test_a_halo_brings_light_from_the_true_surroundings():
    """In a ramp, light from the left and from the right cancels. From the far side of a tile it would not."""
    ramp = np.tile(np.linspace(0.1, 0.9, 640, dtype=np.float32), (640, 1))
    table = (0.5 + 0.5 * blurs.halo(16, 16, 4, 0)).astype(np.complex64)
    slopes = []
    for seed in range(5):
        window, view = Tiles(EDGES_FORMAT).blurred(
            Scene(ramp), blurs.Turned(table, 0), np.random.default_rng(seed)
        )
        slopes.append([np.ptp(window) / 128, np.ptp(view[8:24, 8:24]) / (15 * 8)])
    np.testing.assert_allclose(np.median(slopes, axis=0), 0.8 / 639, rtol=0.02)


def test_a_recorded_field_follows_its_lens_outwards():
    (field,) = recorded_fields([make_result(make_measurement())])
    corner_deg = np.degrees(np.arctan2(GEOMETRY.height_px, GEOMETRY.width_px))
    for height in (0.1, 0.5, 0.8):
        expected = true_mtf(*GEOMETRY.cartesian([height * GEOMETRY.corner_mm], [-corner_deg]), [20])[0]
        found = blurs.table_mtf(field.at(height, 0), [20 * GEOMETRY.pitch_mm])
        np.testing.assert_allclose(found, expected, atol=0.03)


def test_a_recorded_field_blends_its_psfs_without_doubling_them():
    """A broad PSF's brightest pixel wanders, so it cannot be what they are aligned by."""
    (field,) = recorded_fields([make_result(make_measurement(softness=2))])
    for spoke, azimuth_deg in enumerate((45, 135, 225, 315)):
        for ring in range(1, 7):
            ends = [blurs.table_mtf(field.tables[at % 4, ring], [0.15]) for at in (spoke, spoke + 1)]
            between = blurs.table_mtf(field.at(HEIGHTS[ring], azimuth_deg), [0.15])
            np.testing.assert_allclose(between, np.mean(ends, 0), atol=0.002)


def test_exported_patches_carry_their_lens():
    made = training_patches(make_result(make_measurement()), count=5)
    assert made.patches.shape == (5, 192, 192)
    truth = true_mtf(*GEOMETRY.grid(), made.frequencies_lp_mm[:6]).reshape(-1, 2, 6)
    assert max(np.abs(truth - label[:, :6]).max((1, 2)).min() for label in made.mtf) < 0.03
