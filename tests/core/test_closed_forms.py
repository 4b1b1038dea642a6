"""Analysis and simulator share these, so each is held to its definition."""

import numpy as np
import pytest

from mtflab.core import thin_lens
from mtflab.core.fourier import disc_otf, phasors


def test_phasors_turn_as_in_a_forward_transform():
    cycles = np.linspace(-20, 20, 321)
    assert phasors(cycles) == pytest.approx(np.exp(-2j * np.pi * cycles), abs=2e-5)


@pytest.mark.parametrize("diameter_px", [0, 0.65, 7])
def test_a_disc_is_the_sum_of_its_chords(diameter_px):
    across, cycles_px = np.linspace(-1, 1, 4001), np.linspace(0, 0.7, 15)
    waves = np.cos(np.pi * diameter_px * np.outer(cycles_px, across))
    expected = np.average(waves, axis=1, weights=np.sqrt(1 - across**2))
    assert disc_otf(diameter_px, cycles_px) == pytest.approx(expected, abs=1e-4)


def test_a_thin_lens():
    object_distance, image_distance = 11, 1 / (1 - 1 / 11)
    assert thin_lens.distance_for(0.1) == pytest.approx(object_distance + image_distance)
    assert thin_lens.magnification_at(object_distance + image_distance) == pytest.approx(0.1)
