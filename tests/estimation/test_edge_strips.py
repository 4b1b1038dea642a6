from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from mtflab.estimation.edge_strips import OUTWARDS_AT, SECTOR_COUNT, VIEW_STEP_PX
from mtflab.estimation.patches import Cutout, PatchFormat, SitePattern
from mtflab.estimation.readings import Slots, _Cutter
from mtflab.frames.decode import read_frame
from mtflab.optics.imager import Imager
from mtflab.optics.sensor import SensorModel
from support.lenses import LENSES
from support.photographs import Camera

FORMAT = PatchFormat(128, rotated=False, reads_edges=True)
RIPPLE = 0.035  # of OpenCV's cubic taps, which do not follow even a ramp exactly
LOG_HEIGHT = 116
MIDDLE_RISES = np.r_[0:7, 21:28, 42:49]  # in steps of 1, 2 and 4 px


def strips_of(normal_deg, radial_deg=0, offset_px=0.0, sd_px=1.5, gain=1.0):
    """Of one straight edge, without those of the ripple."""

    def edge(places):
        turned = (places + 1j * places[:, None]) * np.exp(-1j * np.radians(normal_deg))
        # Without noise, only a ripple gives the slope peaks along the edge.
        height = 0.5 + 0.01 * np.cos(turned.imag / 3) * np.exp(-np.square((turned.real - offset_px) / 20))
        return (gain * (0.1 + height * ndtr((turned.real - offset_px) / sd_px))).astype(np.float32)

    cutout = Cutout(edge(np.arange(129) - 64), radial_deg, edge(VIEW_STEP_PX * (np.arange(32) - 15.5)))
    strips = FORMAT.prepare([cutout], SitePattern.EVERY_PIXEL).patches[0].astype(float)
    return strips[strips[:, LOG_HEIGHT] > 0.5]


@given(st.floats(-180, 180), st.floats(-180, 180), st.floats(-20, 20), st.floats(0.05, 1))
def test_an_edge_reads_alike_wherever_it_lies(normal_deg, radial_deg, offset_px, gain):
    strips = strips_of(normal_deg, radial_deg, offset_px, gain=gain)
    np.testing.assert_allclose(
        np.median(strips, 0)[MIDDLE_RISES], strips_of(0)[0, MIDDLE_RISES], atol=2 * RIPPLE
    )
    off_radius_deg = 90 - abs((normal_deg - radial_deg) % 180 - 90)
    shares = np.median(strips[:, -SECTOR_COUNT:], 0) - 0.01
    assert shares @ np.linspace(0, 90, SECTOR_COUNT) == pytest.approx(off_radius_deg, abs=1.5)
    outwards = np.cos(np.radians(normal_deg - radial_deg))
    assert np.median(strips[:, OUTWARDS_AT]) == pytest.approx(outwards, abs=0.03)


@pytest.mark.parametrize("sd_px", [1, 2, 3])
def test_the_finest_rises_are_the_line_spread_function(sd_px):
    rises = np.sinh(strips_of(30, sd_px=sd_px)[0, :7] / 0.6) / 16
    np.testing.assert_allclose(rises, np.diff(ndtr((np.arange(8) - 3.5) / sd_px)), atol=RIPPLE)


def test_a_blank_patch_has_no_strips():
    assert not FORMAT.blank().patches.any()


@pytest.mark.parametrize("channel", ["red", "green", "blue"])
def test_a_view_is_centred_on_its_patch_even_by_the_border(channel, tmp_path):
    sensor = replace(SensorModel(width_px=401, height_px=300), full_well_e=1e9, read_noise_e=0)
    y, x = np.mgrid[:300, :401].astype(np.float32)
    camera = Camera(Imager(LENSES["plain-f2.8"], sensor, 2.8))
    frame = read_frame(camera.write(tmp_path / "ramp.dng", (x + y) / 700, np.random.default_rng(0)))
    cutter, slots = _Cutter(frame, channel, FORMAT), Slots.over(frame.sensor.geometry, 129, 440)
    for index in range(np.prod(slots.shape)):
        cut = cutter.best_near(slots, index)
        view = cutter.view(cut, 0.0)
        assert view.shape == (32, 32)
        # Red and blue lie a pixel off along each axis.
        assert view[15:17, 15:17].mean() == pytest.approx(cut.window[64, 64], abs=3 * 0.7 / 700)
