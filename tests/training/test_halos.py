import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft

from mtflab.training import blurs
from mtflab.training.halos import Halo, random_halos

SIDE_PX = 160


def psf_of(table):
    """With the radius along x, and a core that the pixels can sample."""
    return fft.fftshift(
        fft.irfft2(blurs.Turned(table * blurs.gaussian(1.2, 1.2), 0).on_grid(SIDE_PX, SIDE_PX))
    )


@given(st.floats(60, 120))
def test_wings_carry_their_share_of_light_to_their_tips(turn_deg):
    psf = psf_of(Halo(0.4, 0, 2, 1, 3, 10, turn_deg).at(1))
    y_px, x_px = np.indices(psf.shape) - SIDE_PX // 2
    drift_px = 0.4 * 10 * np.exp(1j * np.radians(turn_deg))
    assert (psf * x_px).sum() == pytest.approx(drift_px.real, abs=0.15)
    assert (psf * y_px).sum() == pytest.approx(0, abs=0.05)
    # The core lies at a mean distance of its own.
    assert (psf * np.abs(y_px)).sum() == pytest.approx(drift_px.imag + 0.6 * 0.9, abs=0.3)


@given(st.integers(0, 10_000), st.floats(0, 1))
def test_a_random_halo_only_spreads_light(seed, height):
    for halo in random_halos(np.random.default_rng(seed)):
        psf = psf_of(halo.at(height))
        assert psf.sum() == pytest.approx(1, abs=1e-3)
        assert psf[psf < 0].sum() > -0.02
        np.testing.assert_allclose(halo.at(0), np.broadcast_to(halo.at(0)[0], halo.at(0).shape), atol=1e-4)
