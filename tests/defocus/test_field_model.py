"""A lens that is known height by height, and where its places are in focus."""

from dataclasses import replace

import numpy as np
import pytest

from mtflab.defocus.field_model import CONTRAST_CYCLES_PX, FieldModel, LocalFit, system_imager
from mtflab.defocus.learning import learn_calibration
from mtflab.defocus.optics_sources import described_optics
from mtflab.defocus.storage import read_calibration, write_calibration
from tests.defocus.cameras import LENS, PITCH_UM, TINY, system

FREQUENCIES_LP_MM = 1000 * CONTRAST_CYCLES_PX / PITCH_UM
CHANNELS = ("red", "green", "blue")


@pytest.mark.parametrize("wave_optics", [False, True])
def test_a_curve_through_focus_equals_single_traces(wave_optics):
    lens = LENS | {"spherical_um": -120, "coma_um": 20, "pupil_vignetting": 0.3, "wave_optics": wave_optics}
    imager, offsets_um = system_imager(system(lens=lens)), np.array([-150.0, -60, 0, 90])
    singly = [replace(imager, focus_um=at).mtf(80, 60, FREQUENCIES_LP_MM) for at in offsets_um.tolist()]
    found = imager.mtf_through_focus(80, 60, FREQUENCIES_LP_MM, offsets_um)
    np.testing.assert_allclose(found, singly, atol=0.01)


def test_flare_moves_the_least_rms_radius_away_from_the_most_contrast():
    model = FieldModel(system(lens=LENS | {"spherical5_um": 600}))
    place = model.sensor.geometry.centre_px
    least_rms, most_contrast = (
        replace(model.imager(place, "green"), focus_um=model.focus_um(place, kind))
        .mtf(*place, FREQUENCIES_LP_MM)
        .mean()
        for kind in (False, True)
    )
    assert most_contrast > least_rms + 0.15


def test_the_misfit_of_each_height_widens_its_intervals_and_is_stored(tmp_path):
    optics = described_optics(system(lens=LENS | {"astigmatism_um": 40}, filters=2))
    lenses = dict.fromkeys(CHANNELS, optics.system.lens)
    fits = (LocalFit(0, lenses, 0.0), LocalFit(0.4, lenses, 0.0), LocalFit(0.6, lenses, 0.05))
    write_calibration(learn_calibration(replace(optics, local_fits=fits), size=TINY), tmp_path / "c.npz")
    stored = read_calibration(tmp_path / "c.npz")
    inner, outer = (zone.decoder.model_sd_um for zone in stored.zones)
    assert outer > 5 * inner > 0
    assert stored.from_most_contrast
    assert stored.optics.local_fits == fits
