import pytest
from hypothesis import given
from hypothesis import strategies as st

import mtflab
from mtflab.acquisition.feasibility import check_holes, check_squares
from mtflab.config.chart import Chart
from mtflab.config.panel import Panel
from mtflab.config.protocol import load_protocol
from mtflab.core.errors import InputError
from mtflab.targets.choice import TargetSetup

QUICK = load_protocol("quick")


def options(*arguments, **keywords):
    (lens,) = mtflab.target_advice(*arguments, **keywords).lenses
    return {one.setup: one for one in lens.suitable}


def test_in_a_long_room_the_advice_is_the_papers_own_panel():
    panel = options(50, "10m")[TargetSetup.PANEL]
    assert (panel.size_mm[0], panel.spacing_mm, panel.hole_um) == pytest.approx((2000, 25, 150), rel=0.01)
    assert panel.distance_mm == pytest.approx(2880, rel=0.01)
    assert panel.flatness_mm == pytest.approx(0.003 * 55.6**2, rel=0.01)


def test_a_long_lens_needs_a_collimator_indoors_and_none_in_a_yard():
    (indoors,) = options("400mm f/5.6", "6m").values()
    assert (indoors.collimator_mm, indoors.beam_mm) == pytest.approx((1000, 78.6), rel=0.01)
    assert TargetSetup.DISTANT_RETICLE in options("400/5.6", "25m")


def test_a_macro_lens_gets_holes_smaller_than_a_pixel():
    (only,) = options(100, "2m", magnification="1:1").values()
    assert (only.setup, only.distance_mm, only.hole_um) == (
        TargetSetup.PANEL,
        400,
        pytest.approx(2.7, abs=0.05),
    )


@given(st.integers(8, 1200), st.integers(1, 60), st.sampled_from([1.5, 2.4, 4.1, 6.0, 8.4]))
def test_what_is_advised_fits_the_room_and_is_not_refused_by_a_run(focal_length_mm, room_m, pitch_um):
    for one in options(focal_length_mm, 1000 * room_m, sensor="6000x4000", pixel_pitch=pitch_um).values():
        assert one.distance_mm < 1000 * room_m or one.setup is TargetSetup.COLLIMATOR
        if one.hole_um:
            panel = Panel(hole_diameter_um=one.hole_um, spacing_mm=one.spacing_mm, columns=3, rows=3)
            check_holes(QUICK, panel, one.magnification, pitch_um)
        else:
            assert not check_squares(
                Chart(period_mm=one.spacing_mm, dpi=one.dpi), one.magnification, pitch_um
            )


def test_the_command_answers_for_both_ends_of_a_zoom(cli):
    text = cli("target", "advice", "--lens", "70–400 mm f/4-5,6", "--room", "6 m").text
    assert "70 mm f/4: use a printed chart" in text and "400 mm f/5.6: use a reticle in a collimator" in text


@pytest.mark.parametrize(
    ("lens", "room", "ratio", "cause"),
    [
        ("fifty", "6m", None, "is not a lens"),
        ("0/2", "6m", None, "focal length"),
        ("50/0", "6m", None, "f-number"),
        ([], "6m", None, "at least one lens"),
        (50, 6, None, "as 6m"),
        (50, "6m", "1:0", "magnification"),
    ],
)
def test_what_cannot_be_meant_is_refused(lens, room, ratio, cause):
    with pytest.raises(InputError, match=cause):
        mtflab.target_advice(lens, room, magnification=ratio)
