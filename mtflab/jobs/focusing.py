"""`focus`: the focus routine alone."""

from contextlib import suppress
from pathlib import Path

from mtflab.acquisition.apertures import match_apertures
from mtflab.acquisition.exposure import PanelNotSeenError
from mtflab.acquisition.focus.autofocus import autofocus, coarse_doubt, focus_curve, off_peak_note
from mtflab.acquisition.focus.meter import FocusMeter, focus_meter
from mtflab.acquisition.focus.peak_hold import PeakHold
from mtflab.acquisition.shutter import passing_shutter, retrying
from mtflab.acquisition.targets import bench_target
from mtflab.config.apertures import OPEN, parse_aperture
from mtflab.config.panel import load_panel
from mtflab.config.protocol import FocusSettings, Protocol, load_protocol
from mtflab.core.builtin import suggestion
from mtflab.core.errors import InputError
from mtflab.core.paths import check_writable
from mtflab.core.progress import SILENT, Progress
from mtflab.devices.bench import load_bench
from mtflab.devices.interfaces import Devices, Operator
from mtflab.devices.unattended import Unattended
from mtflab.frames.pitch import check_pitch
from mtflab.jobs.bench.opening import chosen_target, open_bench
from mtflab.jobs.output.placing import write_next
from mtflab.report.pages import focus_page
from mtflab.results.focus import FocusCurve

CRITERIA = ("rms", "mtf")
LIVE_FRAMES = 100  # a forgotten meter must not wear the shutter out
_EXPOSURE_TRIES = 8


def focus(
    bench: str | Path,
    *,
    out: str | Path | None = None,
    protocol: str | Path | None = None,
    target: str | None = None,
    criterion: str | None = None,
    aperture: str | float | None = None,
    live: bool = False,
    frames: int | None = None,
    pixel_pitch: float | None = None,
    attendant: Operator | None = None,
    progress: Progress = SILENT,
) -> FocusCurve:
    """Leave the lens focused on the panel or the chart. No frame is kept.

    Parameters
    ----------
    bench : path or str
        A bench file, or a built-in name.
    out : path, optional
        A folder to plot the curve in.
    protocol : path or str, optional
        Supplies ISO, mirror lock-up and the search's settings.
    target : str, optional
        `panel` or `chart`. By default the protocol's, or else the bench's.
    criterion : str, optional
        `mtf` for the most contrast, or `rms` for the smallest spots. By default the protocol's, or `mtf`.
    aperture : float or str, optional
        The f-number to focus at. By default the widest.
    live : bool
        Move nothing, and note a reading for each frame until Ctrl-C.
    frames : int, optional
        The most to take.
    pixel_pitch : float, optional
        In µm, for a camera whose pitch is not known.
    attendant : optional
        Answers prompts, as in `acquire`.
    progress : Progress, optional

    Returns
    -------
    FocusCurve
        The drive's `steps` and the `scores` of the frames, in the order taken.
    """
    recipe = load_protocol(protocol) if protocol else Protocol(apertures=(OPEN,))
    criterion = (criterion or recipe.focus.criterion).lower()
    if criterion not in CRITERIA:
        raise InputError(f"The criterion is rms or mtf, not '{criterion}'.{suggestion(criterion, CRITERIA)}")
    if frames is not None and frames < 1:
        raise InputError("--frames must be at least 1.")
    most_frames = frames or (LIVE_FRAMES if live else recipe.focus.most_frames)
    settings = recipe.focus.model_copy(update={"criterion": criterion, "most_frames": most_frames})
    wanted = recipe.apertures if aperture is None else (parse_aperture(aperture),)
    recipe = recipe.model_copy(update={"focus": settings, "apertures": wanted})
    check_pitch(pixel_pitch)
    folder = Path(out).expanduser() if out else None
    if folder:
        check_writable(folder)
    setup = load_bench(bench)
    recipe = recipe.model_copy(
        update={"panel": recipe.panel or setup.panel, "target": chosen_target(target, setup, recipe)}
    )
    with open_bench(setup, attendant or Unattended(), progress) as devices:
        curve = focus_devices(devices, recipe, live, pixel_pitch, progress)
        camera = devices.camera.describe()
    if folder:
        [page] = write_next(folder, "focus", {".html": focus_page(curve, camera.model, camera.lens)})
        progress.note(f"The focus curve is in {page}")
    return curve


def focus_devices(
    devices: Devices,
    protocol: Protocol,
    live: bool = False,
    pitch_um: float | None = None,
    progress: Progress = SILENT,
) -> FocusCurve:
    """At the widest of the protocol's apertures."""
    camera, settings = retrying(devices.camera.describe, progress), protocol.focus
    f_number: float | None
    if camera.f_numbers:
        f_number = min(match_apertures(protocol.apertures, camera.f_numbers, camera.f_numbers[0]).f_numbers)
    else:  # a ring is left where it is, unless a number is asked for
        f_number = None if OPEN in protocol.apertures else min(map(float, protocol.apertures))
    retrying(devices.lamp.on, progress)
    with passing_shutter(devices, protocol, pitch_um, progress) as shutter:
        target = bench_target(protocol.target, protocol.panel or load_panel(), None)
        meter = focus_meter(shutter, camera, protocol, target, f_number)
        if live:
            return _live_meter(meter, settings, progress)
        curve = focus_curve(autofocus(meter, devices, settings, progress))
    if doubt := coarse_doubt(curve):
        progress.note(f"Warning: {doubt.text}")
    if note := off_peak_note(curve):
        progress.note(note)
    return curve


def _live_meter(meter: FocusMeter, settings: FocusSettings, progress: Progress) -> FocusCurve:
    progress.note(
        f"Turn the ring between frames. Ctrl-C ends the meter, as do {settings.most_frames} readings."
    )
    meter.most_frames *= _EXPOSURE_TRIES
    peak_hold = PeakHold(settings.criterion)
    with suppress(KeyboardInterrupt):
        for _ in range(settings.most_frames):
            blur = meter.look(least_px2=peak_hold.least_px2).blur
            progress.note(
                peak_hold.line(blur) if blur else "The discs run into each other: focus is far away."
            )
    if not (scores := peak_hold.scores):
        raise PanelNotSeenError(meter.target) if meter.last else KeyboardInterrupt
    return FocusCurve(settings.criterion, meter.f_number, tuple(map(float, range(len(scores)))), scores)
