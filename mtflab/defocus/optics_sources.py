"""What is calibrated: a system as its file describes it, or a lens as a through-focus run measured it."""

from dataclasses import asdict, replace

from pydantic import ValidationError

from mtflab.aberrations.focus_scale import focus_scale, magnification, sweeps
from mtflab.config.vision import VisionSystem
from mtflab.core.errors import InputError
from mtflab.core.matching import nearest_aperture
from mtflab.core.progress import SILENT, Progress
from mtflab.core.units import format_f_number
from mtflab.defocus.calibration import CalibratedOptics
from mtflab.defocus.field_model import system_imager
from mtflab.defocus.lens_fit import LensFit, fit_lens
from mtflab.optics.sensor import SensorModel
from mtflab.results.result import Identity, Measurement, Result

_NOTED_MISFIT, _WORST_MISFIT = 0.03, 0.07
_LEAST_SWEPT_PX = 2.5  # of blur radius, on each side of focus
_LARGEST_SIDE_PX = 12_000
_HOW_TO_SWEEP = (
    "Acquire one with the protocol `defocus`, or add `sweep:` to your own. Without a motor, shoot a bracket "
    "and use `mtflab extract --through-focus`."
)


def described_optics(system: VisionSystem) -> CalibratedOptics:
    identity = Identity(lens_model=system.lens_name, focal_length_mm=system.lens.focal_length_mm)
    note = "The lens was described, not measured. The figures hold only as far as the description does."
    corner_mm = system_imager(system).sensor.geometry.corner_mm
    return CalibratedOptics(
        system, identity, system.working_f_number, corner_mm, "an optical description", notes=(note,)
    )


def measured_optics(
    result: Result, f_number: float | None = None, progress: Progress = SILENT
) -> CalibratedOptics:
    """From the sweep at `f_number`, or else from the widest."""
    if result.sensor.is_x_trans:
        raise InputError("Defocus is read from Bayer and monochrome sensors, and this run's is X-Trans.")
    f_number, sweep = _chosen_sweep(result, f_number)
    scale = focus_scale(result, sweep)
    if scale is None:
        raise InputError(
            "The sweep gives no µm scale. It needs four or more settings, on both sides of focus, at which "
            "the central spots are clearly blurred yet stay apart."
        )
    sensor, working = result.sensor, f_number * (1 + (magnification(result) or 0))
    swept_um = scale.sensor_um([sweep[0].focus_steps, sweep[-1].focus_steps]) - scale.sensor_um(
        scale.sharpest_steps
    )
    least_um = _LEAST_SWEPT_PX * 2 * working * sensor.geometry.pitch_um
    if abs(swept_um).min() < least_um:
        cure = f"Let its offsets reach ±{3 * least_um / scale.um_per_step:.0f} steps."
        raise InputError(
            f"The sweep reaches only {abs(swept_um).min():.0f} µm from focus, too little to show the lens's "
            f"colour error. {f'Go on to ±{3 * least_um:.0f} µm.' if result.brackets else cure}"
        )
    model = SensorModel(sensor.width_px, sensor.height_px, sensor.geometry.pitch_um, sensor.pattern)
    with progress.task("Fitting a model to the lens"):
        fit = fit_lens(sweep, scale, model, working)
    if fit.misfit > _WORST_MISFIT:
        raise InputError(
            f"No model lens explains this sweep: its MTF is missed by {fit.misfit:.2f} RMS. Check in the "
            "run's report that the focus moved evenly and that the camera stood still."
        )
    return CalibratedOptics(
        _system(fit, result.identity),
        result.identity,
        f_number,
        sensor.geometry.corner_mm,
        f"a sweep of {len(sweep)} focus settings, which its model follows to {fit.misfit:.3f} in MTF",
        None if result.brackets else scale.um_per_step * fit.scale,  # a bracket's steps are no drive's
        scale.relative_sd,
        _notes(fit),
        _panel_exposure_s(result, sweep),
        abs(scale.stretch_per_step) / scale.um_per_step,
        fit.local_fits,
    )


def _chosen_sweep(result: Result, f_number: float | None) -> tuple[float, list[Measurement]]:
    if result.provenance.method == "edges":
        raise InputError("A calibration needs a sweep of pinholes or stars. A chart gives no PSFs.")
    if result.provenance.method != "psf" or result.divided_by:
        raise InputError(f"A calibration needs PSFs measured by the default method. {_HOW_TO_SWEEP}")
    found = sweeps(result)
    known = {key: sweep for key, sweep in found.items() if key}
    if not known:
        problem = (
            "The sweep's f-number is unknown: name it in the protocol."
            if found
            else "This is no through-focus run."
        )
        raise InputError(f"{problem} {_HOW_TO_SWEEP}")
    wanted = f_number or min(known)
    if not (nearest := nearest_aperture(wanted, known)):
        swept = ", ".join(map(format_f_number, sorted(known)))
        raise InputError(f"The run has no sweep at {format_f_number(wanted)}, only at {swept}.")
    whole = [one for one in known[nearest] if set(one.fields) == set(result.sensor.channels)]
    if not whole:
        raise InputError(
            "The sign comes from colour, so a calibration needs raw frames measured in every channel."
        )
    return nearest, whole


def _panel_exposure_s(result: Result, sweep: list[Measurement]) -> float | None:
    iso = result.provenance.settings.get("protocol", {}).get("iso")
    times_s = [frame.exposure_s for one in sweep for frame in one.frames if frame.exposure_s]
    return min(times_s) * iso / 100 if iso and times_s else None


def _system(fit: LensFit, identity: Identity) -> VisionSystem:
    """Field terms are relative to the corner, so a larger sensor than a description allows may be shrunk."""
    sensor = fit.imager.sensor
    shrink = min(1, _LARGEST_SIDE_PX / max(sensor.width_px, sensor.height_px))
    lens = replace(
        fit.imager.lens, focal_length_mm=identity.focal_length_mm or fit.imager.lens.focal_length_mm
    )
    try:
        return VisionSystem.model_validate(
            {
                "lens_name": identity.lens_model,
                "lens": asdict(lens),
                "sensor": {
                    "width_px": 2 * int(sensor.width_px * shrink / 2),
                    "height_px": 2 * int(sensor.height_px * shrink / 2),
                    "pitch_um": sensor.pitch_um,
                    "pattern": sensor.pattern,
                    "low_pass_px": sensor.low_pass_px,
                },
            }
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"This lens and camera cannot be modelled ({first['loc'][-1]}: {first['msg']})."
        ) from None


def _notes(fit: LensFit) -> tuple[str, ...]:
    notes = []
    if fit.misfit > _NOTED_MISFIT:
        notes.append(
            f"The model misses this lens's MTF by {fit.misfit:.2f} RMS, and the intervals allow for that."
        )
    if not fit.covers_field:
        notes.append(
            "The panel did not fill the frame, so the centre's aberrations stand for the whole field."
        )
    return tuple(notes)
