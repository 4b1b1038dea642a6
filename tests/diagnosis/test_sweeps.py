"""Peaks of through-focus curves, and the surface through them, on curves summed from rays."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.diagnosis.diagnosing import diagnose
from mtflab.diagnosis.peaks import find_peaks
from mtflab.results.mtf import MtfField, MtfSamples, MtfValues
from mtflab.results.result import Measurement
from tests.diagnosis.copies import SENSOR, copy

GEOMETRY = SENSOR.geometry
FREQUENCIES = np.array([5.0, 10, 20])
FOCUS = np.linspace(-200, 200, 9)


def peaks_of(curves, sd=0.002):
    curves = curves.reshape(len(FOCUS), -1)
    return find_peaks(FOCUS, MtfValues(curves, curves * 0 + sd, curves * 0))


@given(st.floats(-120, 120), st.floats(45, 150), st.floats(0.2, 1))
def test_a_peak_is_found_between_the_settings(at, width, height):
    curve = height / (1 + ((FOCUS - at) / width / 1.5) ** 2) ** 2
    found = peaks_of(curve)
    assert abs(found.focus[0] - at) < min(0.08 * (FOCUS[1] - FOCUS[0]), 3 * found.sd[0])


def test_the_sd_of_a_peak_matches_its_scatter():
    curves = 0.8 * np.exp(-(((FOCUS - 17) / 110) ** 2))[:, None] + np.random.default_rng(0).normal(
        0, 0.01, (9, 400)
    )
    found = peaks_of(curves, 0.01)
    assert np.std(found.focus) == pytest.approx(np.mean(found.sd_random), rel=0.2)


@pytest.mark.parametrize(
    "curve",
    [
        np.linspace(0.1, 0.8, 9),
        np.full(9, 0.5),
        np.full(9, np.nan),
        np.r_[np.linspace(0.1, 0.8, 6), [np.nan] * 3],
    ],
)
def test_a_curve_that_is_not_seen_to_fall_again_has_no_peak(curve):
    assert np.isnan(peaks_of(curve).focus).all()


def test_a_curve_with_two_peaks_has_no_best_focus():
    assert np.isnan(peaks_of(np.array([0.2, 0.33, 0.4, 0.34, 0.28, 0.3, 0.37, 0.33, 0.2])).focus).all()


def test_the_false_contrast_of_a_blur_disc_is_no_second_peak():
    curve = np.array([0.13, 0.02, 0.4, 0.8, 0.93, 0.8, 0.4, 0.02, 0.13])
    assert peaks_of(curve).focus[0] == pytest.approx(0, abs=0.1)


def swept(best_um, coma_um=0.0, offsets=range(-120, 121, 20), lost=None):
    """An f/1.4 lens, with focus steps of 1 µm. `best_um` takes right + i down, in corner distances.

    Coma is the same on either side of `best_um`, so it cannot move the true focus.
    """
    order = np.arange(150) + 0.5
    pupil = np.sqrt(order / 150) * np.exp(2.399963j * order)
    pupil = np.r_[pupil, -pupil]
    x_px, y_px = (axis.ravel() for axis in np.meshgrid(np.linspace(99, 5900, 18), np.linspace(99, 3900, 12)))
    places = (x_px - GEOMETRY.centre_px[0] + 1j * (y_px - GEOMETRY.centre_px[1])) / GEOMETRY.corner_px
    comatic_um = coma_um / 3 * np.abs(places)[:, None] * (2 * np.abs(pupil) ** 2 + pupil**2)
    rng, measurements = np.random.default_rng(0), []
    for steps in offsets:
        landed_um = comatic_um + (best_um(places)[:, None] + steps) * pupil / 2.8
        cycles = np.stack([landed_um.imag, landed_um.real], axis=1)[..., None] * FREQUENCIES / 1000
        turn = (2 * np.pi * cycles).astype(np.float32)
        value = np.hypot(np.cos(turn).mean(axis=2), np.sin(turn).mean(axis=2))
        value += rng.normal(0, 0.003, value.shape)
        if lost:
            value[lost(places)] = np.nan
        samples = MtfSamples(x_px, y_px, FREQUENCIES, value, value * 0 + 0.003, np.zeros(len(x_px), int))
        flat = np.ones((*GEOMETRY.grid()[0].shape, *value.shape[1:]))
        field = MtfField(GEOMETRY, FREQUENCIES, flat / 2, flat / 1000, flat / 1000)
        measurements.append(Measurement(1.4, {"green": field}, {"green": samples}, focus_steps=steps))
    return diagnose(replace(copy(), measurements=tuple(measurements)))


def assert_near(figure, expected, within):
    assert abs(figure.value - expected) < min(within, 3 * figure.sd)


@pytest.mark.parametrize(("coma_um", "frequency_lp_mm"), [(0, 20), (70, 10), (150, 5)])
def test_coma_that_splits_the_peak_moves_neither_tilt_nor_curvature(coma_um, frequency_lp_mm):
    diagnosis = swept(lambda place: 30 * place.imag + 25 * np.abs(place) ** 2, coma_um)
    tilt, curvature = (diagnosis.named(name).figures for name in ("tilt", "field curvature"))
    assert curvature["frequency_lp_mm"].value == frequency_lp_mm
    assert_near(tilt["at_corner_steps"], 30, 1.5)
    assert_near(tilt["direction_deg"], -90, 3)
    assert_near(curvature["sagittal_outermost_steps"], 25, 4)
    assert_near(curvature["meridional_outermost_steps"], 25, 4)


def test_a_field_that_hooks_back_at_the_corner_is_followed():
    found = swept(lambda place: 60 * np.abs(place) ** 2 - 90 * np.abs(place) ** 8).named("field curvature")
    assert_near(found.figures["sagittal_outermost_steps"], -30, 2)
    assert_near(found.figures["sagittal_mid_field_steps"], 14.6, 1)


@pytest.mark.parametrize(("sign", "way"), [(1, "close focus (negative"), (-1, "infinity (positive")])
def test_a_short_sweep_says_which_way_to_extend_it_and_claims_no_corner(sign, way):
    """A lens that moves away from the sensor focuses closer, and reaches images that form farther back."""
    found = swept(lambda place: sign * 100 * np.abs(place) ** 2, offsets=range(-60, 61, 20))
    curvature = found.named("field curvature")
    assert f"extend it towards {way} offsets)." in curvature.text and "At the corner" not in curvature.text
    height = curvature.figures["outermost_height_mm"].value / GEOMETRY.corner_mm
    assert_near(curvature.figures["sagittal_outermost_steps"], sign * 100 * height**2, 2)


def test_curvature_is_not_told_from_the_few_peaks_that_are_left_of_a_zone():
    found = swept(
        lambda place: 40 * np.abs(place) ** 2,
        lost=lambda place: (np.abs(place) > 0.6) & (np.arange(len(place)) % 5 > 0),
    )
    height_mm = found.named("field curvature").figures["outermost_height_mm"].value
    assert height_mm == pytest.approx(0.6 * GEOMETRY.corner_mm)
