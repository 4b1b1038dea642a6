from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from mtflab.config.vision import Response, load_system
from mtflab.core.errors import InputError
from mtflab.defocus import ama
from mtflab.defocus.decoder import Decoder, Posterior
from mtflab.defocus.field_model import FieldModel, system_imager
from mtflab.defocus.fitting import LabelledSpectra, gaussian_decoder
from mtflab.defocus.forward_model import PatchSimulator
from mtflab.defocus.learning import learn_calibration, zone_places
from mtflab.defocus.optics_sources import described_optics
from mtflab.defocus.rings import THREE_SECTORS, TWO_SECTORS, WHOLE_RING, sector_mixes
from mtflab.defocus.scenes import drawn_scenes, photo_scenes
from mtflab.defocus.spectra import SpectralFeatures
from tests.defocus.cameras import LENS, TINY, system

TYPICAL = Response(r_max=5.7, fano=0.5, var0=0.23)


def grating(cycles, contrast=0.2, angle_deg=0.0, side=64):
    y, x = np.indices((side, side))
    along = x * np.cos(np.radians(angle_deg)) - y * np.sin(np.radians(angle_deg))
    return (1000 + 1000 * contrast * np.cos(2 * np.pi * cycles * along / side))[None].astype(np.float32)


def test_gaussian_terms_are_log_densities():
    rng = np.random.default_rng(0)
    mean, root, responses = rng.normal(size=3), rng.normal(size=(3, 3)), rng.normal(size=(5, 3))
    logs = ama.quadratic_terms(responses) @ ama.gaussian_coefficients(mean[None], (root @ root.T)[None])[0]
    expected = stats.multivariate_normal(mean, root @ root.T).logpdf(responses)
    assert logs - 1.5 * np.log(2 * np.pi) == pytest.approx(expected)


def test_gradient_matches_finite_differences():
    rng, levels = np.random.default_rng(0), np.linspace(-1, 1, 5)
    stimuli = 0.2 * rng.normal(size=(5, 30, 6)) + 0.3 * levels[:, None, None] * rng.normal(size=6)
    filters, step = rng.normal(size=(2, 3, 6))
    _, gradient = ama.squared_error(filters, stimuli, levels, TYPICAL)
    ahead, behind = (
        ama.squared_error(filters + h * step, stimuli, levels, TYPICAL)[0] for h in (1e-6, -1e-6)
    )
    assert np.sum(gradient * step) == pytest.approx((ahead - behind) / 2e-6, rel=1e-4)


def test_first_filter_is_the_telling_direction_and_not_the_largest():
    rng, levels = np.random.default_rng(0), np.linspace(-1, 1, 7)
    stimuli = rng.normal(size=(7, 200, 5)) * [0.02, 0.5, 0.3, 0.1, 0.1]
    stimuli[..., 0] += 0.15 * levels[:, None]
    filters = ama.learn_filters(stimuli, levels, 3, Response(), rng)
    assert np.linalg.norm(filters, axis=1) == pytest.approx(1)
    assert abs(filters[0, 0]) > 0.98


def ring_power(grid, patches, sectors=WHOLE_RING, phi_deg=0):
    return grid.ring_power(grid.spectrum(grid.cut(patches)), sector_mixes(sectors, np.array([phi_deg])))


@pytest.mark.parametrize(("pattern", "whitened"), [("RGGB", False), ("GBRG", False), ("GBRG", True)])
@pytest.mark.parametrize(("cycles", "angle_deg"), [(5, 0), (9, 40), (13, 65)])
def test_a_grating_lands_in_its_ring_with_its_power(pattern, whitened, cycles, angle_deg):
    for grid in SpectralFeatures(system(), pattern, whitened).grids:
        power = ring_power(grid, grating(cycles, 0.2, angle_deg))[0, 0]
        power[: 2 * whitened] = 0  # a Laplacian leaves so little there that what leaks in outweighs it
        assert power.argmax() + 1 == cycles
        assert power @ (2 * np.pi * np.arange(1, len(power) + 1)) == pytest.approx(0.2**2 / 2, rel=0.25)


def test_a_slope_of_brightness_leaks_into_no_whitened_ring():
    slope = np.broadcast_to(np.linspace(500, 1500, 64, dtype=np.float32), (1, 64, 64))
    plain, whitened = (
        ring_power(SpectralFeatures(system(), whitened=one).grids[0], slope) for one in (False, True)
    )
    assert np.all(whitened[..., :10] < 1e-4 * plain[..., :10])


def red_cues(red, green, phi_deg=0):
    """The weighted ratios and the coherences, as (ring,), of patches of the two planes."""
    mosaic = (1000 + 100 * green).astype(np.float32)
    mosaic[:, ::2, ::2] = 300 + 60 * red[:, ::2, ::2]
    features = SpectralFeatures(system()).of_mosaic(mosaic, np.full(len(mosaic), phi_deg))
    ratios, coherences = features.reshape(len(mosaic), 3, -1)[..., 68:108].mean(axis=(0, 1)).reshape(2, 20)
    return ratios[2:12], np.tanh(coherences[2:12])


def texture(seed, blur_px=1.5):
    return ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(8, 64, 64)), (0, blur_px, blur_px)
    )


def test_a_colour_ratio_counts_only_where_the_channels_cohere():
    ratios, coherences = red_cues(texture(0, 1.9), texture(0))
    assert coherences.min() > 0.95
    assert ratios[0] > 0.2 > -0.2 > ratios[-1]
    ratios, coherences = red_cues(texture(1, 1.9), texture(0))
    assert np.abs(coherences).max() < 0.2
    assert np.abs(ratios).max() < 0.02


@given(st.floats(-180, 180), st.floats(-2, 2))
def test_lateral_colour_leaves_the_channels_coherent(phi_deg, shift_px):
    down, right = shift_px * -np.sin(np.radians(phi_deg)), shift_px * np.cos(np.radians(phi_deg))
    green = texture(0)[:2]
    ratios, coherences = red_cues(ndimage.shift(green, (0, down, right), mode="reflect"), green, phi_deg)
    assert coherences.min() > 0.85
    assert ratios == pytest.approx(red_cues(green, green, phi_deg)[0], abs=0.2)


@given(st.floats(-180, 180))
def test_sectors_turn_with_the_place_in_the_field(phi_deg):
    green = SpectralFeatures(system()).grids[0]
    for sectors in (TWO_SECTORS, THREE_SECTORS):
        along, across = ring_power(green, grating(10, angle_deg=phi_deg), sectors, phi_deg)[0, :2, 9]
        assert along > 30 * across


def test_the_threshold_hides_faint_detail_alone():
    features = SpectralFeatures(load_system("human-eye"))
    faint, plain, none = (
        features.by_class(features.of_mosaic(grating(10, contrast, side=56)))[0][0, 0, 9]
        for contrast in (1e-4, 0.02, 0)
    )
    assert faint == pytest.approx(none, abs=0.05)
    assert plain > none + 3


def test_the_eye_has_the_published_constants():
    eye = load_system("human-eye")
    assert eye.lens.focal_length_mm / eye.working_f_number == pytest.approx(2, abs=1e-3)
    assert eye.patch_px / SpectralFeatures(eye).patch_deg == pytest.approx(57, abs=0.01)
    for nm in (420, 480, 600, 670):
        imager = system_imager(eye)
        imager = replace(imager, sensor=replace(imager.sensor, spectra={"line": ((nm, 1.0),)}))
        dioptres = 0.63346 / (0.55 - 0.2141) - 0.63346 / (nm / 1000 - 0.2141)
        assert imager.focused(channel="line").focus_um / eye.um_per_dioptre == pytest.approx(
            dioptres, abs=0.01
        )


def linear_decoder(**changes):
    levels_um = np.linspace(-100, 100, 21)
    parts = (levels_um, levels_um[:, None], np.full((21, 1, 1), 64.0), np.ones(21))
    return replace(Decoder(np.zeros(1), np.array([[500.0, 0]]), *parts, 100), **changes)


def test_a_long_tailed_posterior_is_students_t():
    found = linear_decoder(freedom=8).estimate(np.zeros((1, 1)))
    assert found.intervals_um[0, :, 1] == pytest.approx(stats.t(8, scale=8).ppf([0.84, 0.95]), abs=0.1)


def test_estimates_are_not_drawn_to_where_levels_are_hard_to_tell():
    rng, levels_um = np.random.default_rng(0), np.linspace(-100, 100, 21)
    spectra = 0.01 * (np.sinh(levels_um / 20)[:, None, None] + 2 * rng.normal(size=(21, 2000, 1)))
    decoder = gaussian_decoder(
        LabelledSpectra(levels_um, spectra), np.zeros(1), np.eye(1, 2), Response(), 100
    )
    reference, flat = (
        np.median(one.estimate(spectra[14]).mean_um) - 40
        for one in (decoder, replace(decoder, priors=np.ones(21)))
    )
    assert flat < -5
    assert abs(reference) < 0.5 * abs(flat)


def test_posterior_of_a_linear_gaussian_response_is_the_known_one():
    decoder, spectra = linear_decoder(), np.array([[0.113]])
    response, found = decoder.responses(spectra).item(), decoder.estimate(spectra)
    assert 20 < response < 30
    assert (found.mean_um.item(), found.sd_um.item()) == pytest.approx((response, 8), abs=0.05)
    assert found.intervals_um[0] - response == pytest.approx(8 * np.outer([0.994, 1.645], [-1, 1]), abs=0.1)
    assert replace(decoder, signed=False).estimate(-spectra).mean_um.item() == pytest.approx(
        response, abs=0.1
    )


@given(st.lists(st.floats(0.01, 1), min_size=3, max_size=12), st.floats(0.01, 0.99))
def test_quantile_inverts_the_share_below(weights, share):
    shares = np.array([weights]) / sum(weights)
    posterior = Posterior(np.arange(len(weights)) ** 1.5, shares, np.zeros(1), np.zeros(1))
    assert posterior.at(posterior.quantile_um(share))[1].item() == pytest.approx(share)


def test_without_colour_error_the_sign_is_withheld_and_the_size_is_not():
    plain = system(lens=LENS | {"longitudinal_colour_um": []}, filters=4)
    calibration = learn_calibration(described_optics(plain), size=TINY)
    score = calibration.zones[0].score
    assert not calibration.signed
    assert not calibration.pinholes.signed
    assert score.sign_share == pytest.approx(0.5, abs=0.12)
    assert score.median_error_um < 25
    assert "too little colour error to give the sign" in calibration.notes[0]


def test_only_a_lens_that_varies_over_the_field_has_rings():
    assert list(zone_places(system(), 4)) == [1.0]
    rings = zone_places(system(lens=LENS | {"astigmatism_um": 40}), 4)
    geometry = system_imager(system()).sensor.geometry
    for inner, (outer, places) in zip([0, *rings], rings.items(), strict=False):
        shares = geometry.polar(*np.transpose(places))[0] / geometry.corner_mm
        assert np.all((inner < shares) & (shares < outer))
    assert len(rings) == 4


def test_photographs_without_detail_are_refused():
    rng = np.random.default_rng(0)
    assert photo_scenes([rng.random((120, 120, 3))] * 10, 3, 64, rng).shape == (30, 3, 96, 96)
    with pytest.raises(InputError, match="Only 0 of the photographs"):
        photo_scenes([np.full((120, 120, 3), 0.5)] * 10, 3, 64, rng)


def test_an_eye_is_read_between_its_trained_levels():
    eye, rng = load_system("human-eye").model_copy(update={"filters": 6}), np.random.default_rng(1)
    decoder = learn_calibration(described_optics(eye), size=TINY).zones[0].decoder
    simulator = PatchSimulator(FieldModel(eye), drawn_scenes(48, eye.patch_px, rng))
    for dioptres in (-1.625, -1.125, 1.125):
        found = decoder.estimate(simulator.spectra(dioptres * eye.um_per_dioptre, np.arange(48), rng))
        assert np.median(found.mean_um) / eye.um_per_dioptre == pytest.approx(dioptres, abs=0.1)
