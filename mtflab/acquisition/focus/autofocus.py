"""Focuses a bench as a protocol asks, by motor or by hand, and says how near it came."""

from contextlib import nullcontext

import numpy as np

from mtflab.acquisition.focus.drive import Drive, Ring
from mtflab.acquisition.focus.goals import MOST_LOSS
from mtflab.acquisition.focus.hints import Hints
from mtflab.acquisition.focus.lens_belief import CURVE_PLACES_PX
from mtflab.acquisition.focus.meter import FocusMeter
from mtflab.acquisition.focus.places import middle_and_spread
from mtflab.acquisition.focus.search import FocusSearch
from mtflab.config.protocol import FocusSettings
from mtflab.core.doubts import Code, Doubt
from mtflab.core.progress import Progress
from mtflab.devices.interfaces import Devices
from mtflab.results.focus import FocusCurve

_DRAWN_PX = 3.0  # on each side of the best focus


def focus_search(
    meter: FocusMeter, devices: Devices, settings: FocusSettings, progress: Progress, by_hand: bool
) -> FocusSearch:
    drive = Ring(devices, settings, progress) if by_hand else Drive(devices.focuser, settings, progress)
    hints = Hints(meter, devices.defocus_calibration, progress)
    return FocusSearch(meter, drive, settings.criterion, hints, progress)


def autofocus(
    meter: FocusMeter, devices: Devices, settings: FocusSettings, progress: Progress
) -> FocusSearch:
    """Leaves the lens at a best focus that its last frame confirms, or raises."""
    by_hand = devices.focus_by_hand or settings.mode == "manual"
    search = focus_search(meter, devices, settings, progress, by_hand)
    with nullcontext() if by_hand else progress.task("Focusing"):
        search.focus()
    return search


def focus_curve(search: FocusSearch) -> FocusCurve:
    """The frames at the working aperture, each where the blur places it, and the defocus that remains."""
    goal, particles, criterion = search.goal, search.goal.particles, search.criterion
    gain_px, here_px = float(np.median(particles.gains_px)), float(np.median(particles.places_px))
    read = {
        number: sight.blur for number, sight in enumerate(search.sights) if sight.blur and sight.opening == 1
    }
    places_px = np.median(particles.histories_px[:, list(read)], axis=0)
    is_drawn = np.abs(CURVE_PLACES_PX - np.median(goal.places_px)) < _DRAWN_PX
    fit = np.abs(np.median(particles.lenses.mtf[:, is_drawn], axis=0))
    if criterion == "rms":
        fit = np.sqrt(np.median(particles.lenses.floors_px2) + CURVE_PLACES_PX[is_drawn] ** 2)
    mtf, has_scale = particles.mtf_at(particles.places_px), search.meter.f_number is not None
    # A few draws that lie far off would swamp a variance. A place also has the width of its cell.
    ahead_px, spread_px = middle_and_spread(goal.ahead_px)
    ahead_sd_px = np.sqrt(spread_px**2 + np.median(particles.landing(())[1]))
    um_per_px = search.estimator.um_per_px
    return FocusCurve(
        criterion,
        search.meter.f_number,
        tuple((search.drive.place + (places_px - places_px[-1]) / gain_px).round(2).tolist()),
        tuple(blur.score(criterion) for blur in read.values()),
        tuple((search.drive.place + (CURVE_PLACES_PX[is_drawn][::3] - here_px) / gain_px).round(2).tolist()),
        tuple(fit[::3].astype(float).round(4).tolist()),
        frames=search.meter.frame_count,
        frequency_lp_mm=round(search.frequency_lp_mm, 1),
        defocus_um=float(um_per_px * ahead_px) if has_scale else None,
        defocus_sd_um=float(um_per_px * ahead_sd_px) if has_scale else None,
        mtf_error=float(np.hypot(*middle_and_spread(mtf - particles.mtf_at(goal.places_px)))),
        below_peak=float(np.median(particles.lenses.mtf.max(axis=1) - mtf)),
    )


def coarse_doubt(curve: FocusCurve) -> Doubt | None:
    if (curve.mtf_error or 0) <= MOST_LOSS or (curve.below_peak or 0) <= MOST_LOSS:
        return None
    facts = {
        "loss": min(curve.mtf_error or 0, curve.below_peak or 0),
        "frequency_lp_mm": curve.frequency_lp_mm,
    }
    return Doubt(Code.COARSE_FOCUS, facts, curve.f_number)


def off_peak_note(curve: FocusCurve) -> str | None:
    if (curve.below_peak or 0) - (curve.mtf_error or 0) <= 2 * MOST_LOSS:
        return None
    return (
        f"This lens's MTF does not peak at its least RMS radius. At {curve.frequency_lp_mm:g} lp/mm, "
        f"`criterion: mtf` would raise the centre by about {curve.below_peak:.2f}."
    )
