"""The search alone, on a lens that is a formula and drives far worse than any that is likely."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import j1

from mtflab.acquisition.focus.blur import FREQUENCY_SHARES, CentreBlur
from mtflab.acquisition.focus.drive import Drive
from mtflab.acquisition.focus.failures import Failure, FocusError
from mtflab.acquisition.focus.hints import Hints
from mtflab.acquisition.focus.meter import FocusMeter
from mtflab.acquisition.focus.places import thinned
from mtflab.acquisition.focus.search import FocusSearch
from mtflab.config.protocol import FocusSettings
from mtflab.core.progress import SILENT
from support.focusing import DRIVES
from support.simulated import small_bench

PITCH_UM, F_NUMBER = 4.14, 2.0
HARDEST = "coarse steps with 30% errors"
CYCLES_PER_PX = 40 * PITCH_UM / 1000 * FREQUENCY_SHARES


class ModelLens:
    """A disc of defocus on a Gaussian, with no colour to help, on the simulator's drive."""

    def __init__(self, seed=0, can_stop_down=True, focus=None, **drive):
        self.bench, self.rng = (
            small_bench(seed=seed, drive={"step_um": 4, "nonlinearity": 0} | drive),
            np.random.default_rng(seed),
        )
        self.moves, self.facts = [], self.bench.facts
        settings = FocusSettings(**focus or {})
        apertures = [4, 8, 16] if can_stop_down else []
        self.meter = FocusMeter(
            self.take, F_NUMBER, apertures, [1.0], 1.0, 40, settings.most_frames, reader=self.read
        )
        hints = Hints(self.meter, None, SILENT)
        self.search = FocusSearch(self.meter, Drive(self, settings, SILENT), settings.criterion, hints)

    def move(self, steps):
        self.moves.append(steps)
        self.bench.move(steps)

    def take(self, number, f_number, exposure_s, place):
        sensor, glow = SimpleNamespace(pitch_um=PITCH_UM), np.full((2, 2), 0.1)
        return SimpleNamespace(f_number=f_number, sensor=sensor, pixels=glow, black=0, white=1)

    def radius_px(self, f_number=F_NUMBER, steps=0):
        steps += self.bench.state.lens_steps + 0.3
        return abs(steps) * self.bench.rig.settings.drive.step_um / 8**0.5 / f_number / PITCH_UM

    def mtf(self, radius_px):
        angle = np.maximum(2 * np.pi * CYCLES_PER_PX * 2**0.5 * radius_px, 1e-9)
        return 2 * j1(angle) / angle * np.exp(-((np.pi * CYCLES_PER_PX) ** 2) * 0.9)

    def read(self, frame, cycles_per_px):
        if (radius_px := self.radius_px(frame.f_number)) > 22:
            return None
        sd_px2 = np.hypot(0.08, 0.003 * radius_px**2)
        square_px2 = radius_px**2 + 0.9 + 0.15 * frame.f_number + self.rng.normal(0, sd_px2)
        sds = 0.004 * FREQUENCY_SHARES
        return CentreBlur(square_px2, sd_px2, self.mtf(radius_px) + self.rng.normal(0, sds), sds, 20, 0.4, 1)

    def cost(self):
        """Of the focus that is found, against the best whole step from there."""
        self.search.focus()
        return (
            max(self.mtf(self.radius_px(steps=steps))[-1] for steps in range(-9, 10))
            - self.mtf(self.radius_px())[-1]
        )

    def failure(self):
        with pytest.raises(FocusError) as caught:
            self.search.focus()
        return caught.value.failure


@pytest.mark.parametrize(
    ("seed", "name"), list(enumerate(name for name in DRIVES if name not in ("breathing", HARDEST)))
)
def test_every_kind_of_drive_comes_within_the_tolerance(seed, name):
    drive = {"step_um": 4} | DRIVES[name]
    start_steps = round((-1) ** seed * (300 + 100 * seed) / drive["step_um"])
    stops = {
        "near_stop_steps": -round(2000 / drive["step_um"]),
        "far_stop_steps": round(1500 / drive["step_um"]),
    }
    assert ModelLens(seed, start_steps=start_steps, reports_end_stops=False, **drive | stops).cost() < 0.02


@pytest.mark.parametrize("seed", [0, 1])
def test_steps_that_err_by_the_depth_of_focus_end_in_focus_or_are_named(seed):
    try:
        assert ModelLens(seed, start_steps=9, **DRIVES[HARDEST]).cost() < 0.02
    except FocusError as error:
        assert error.failure == Failure.ERRATIC


@pytest.mark.parametrize("tells", [True, False])
@pytest.mark.parametrize("stop", ["near_stop_steps", "far_stop_steps"])
def test_a_start_at_an_end_stop(stop, tells):
    steps = 300 if stop == "far_stop_steps" else -300
    lens = ModelLens(start_steps=steps, reports_end_stops=tells, **{stop: steps})
    assert lens.cost() < 0.02
    assert lens.meter.frame_count <= 9


def test_a_lens_that_cannot_be_stopped_down_is_hunted_for():
    assert ModelLens(can_stop_down=False, start_steps=-300).cost() < 0.02


def test_backlash_beyond_the_run_up_is_learned():
    assert ModelLens(backlash_steps=50, start_steps=90).cost() < 0.02


def test_the_least_radius_is_found_too():
    assert ModelLens(focus={"criterion": "rms"}, step_error=0.3, start_steps=60).cost() < 0.02


@pytest.mark.parametrize("tells", [True, False])
@pytest.mark.parametrize(
    ("near", "far", "failure"), [(40, 400, Failure.NEAR_STOP), (-400, -40, Failure.FAR_STOP)]
)
def test_focus_beyond_an_end_stop_names_that_stop(near, far, failure, tells):
    drive = {"near_stop_steps": near, "far_stop_steps": far, "start_steps": (near + far) // 2}
    assert ModelLens(reports_end_stops=tells, **drive).failure() == failure


@pytest.mark.parametrize("start_steps", [0, 100])
def test_a_dead_drive_is_named_and_never_confirmed(start_steps):
    lens = ModelLens(dropped_share=1, start_steps=start_steps)
    assert lens.failure() == Failure.NO_RESPONSE
    assert max(map(abs, lens.moves)) <= 1024 + 80


def test_the_travel_is_capped():
    far = {"near_stop_steps": -(10**6), "start_steps": -1500, "step_um": 0.8}
    lens = ModelLens(focus={"first_move_steps": 1, "backlash_steps": 1}, backlash_steps=0, **far)
    assert lens.failure() == Failure.TRAVEL_SPENT
    assert sum(map(abs, lens.moves)) <= 1124 and max(map(abs, lens.moves)) <= 132


def test_a_drive_that_errs_by_far_more_than_the_depth_of_focus_is_named():
    lens = ModelLens(focus={"most_frames": 16}, step_um=90, step_error=0.6, start_steps=3, backlash_steps=0)
    assert lens.failure() == Failure.ERRATIC


def test_thinning_keeps_sums_unbiased():
    rng = np.random.default_rng(0)
    weights, values = rng.exponential(size=2000) ** 4, rng.normal(size=2000)
    draws = [thinned(weights, 100, rng.random(2000)) for _ in range(300)]
    assert np.mean([len(kept) for kept, _ in draws]) == pytest.approx(100, rel=0.05)
    assert np.mean([shares @ values[kept] ** 2 for kept, shares in draws]) == pytest.approx(
        weights @ values**2, rel=0.02
    )
