"""The MTF of one lens at one aperture, from any number of photographs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from mtflab.artefacts.physical_limits import held_to_the_limit
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.doubts import Effect
from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.defocus.focus_plane import FocusPlane
from mtflab.estimation import advice
from mtflab.estimation.agreement import agreeing_scenes, central_faults, shortfall
from mtflab.estimation.haze import hidden_halo_sd
from mtflab.estimation.model import Model
from mtflab.estimation.options import EstimateOptions
from mtflab.estimation.own_edges import disagreement_sd
from mtflab.estimation.photographs import PhotoReader
from mtflab.estimation.pooling import sharpness
from mtflab.estimation.readings import Slots
from mtflab.estimation.smoothing import smooth_field
from mtflab.estimation.soft_frames import FrameReview, review_frames
from mtflab.estimation.survey import FieldFit, Survey
from mtflab.frames.frame import FrameInfo
from mtflab.results.budget import assembled, widened
from mtflab.results.mtf import Flag, MtfField, MtfSamples, field_frequencies
from mtflab.results.result import FrameUse, Measurement
from mtflab.results.terms import Term

MOST_PHOTOS = 2_000
_MOST_SD = 0.15  # a figure less sure than this says nothing
# Patches per photograph: fewer when there are many photographs, which keeps the memory level.
_MOST_SLOTS, _LEAST_SLOTS, _SLOTS_IN_ALL = 440, 40, 15_000


@dataclass(frozen=True)
class Estimate:
    measurement: Measurement
    model: Model  # the one that read the photographs


def estimate_setting(
    frames: Sequence[FrameInfo], model: Model, options: EstimateOptions, progress: Progress = SILENT
) -> Estimate:
    """`frames` share a sensor, lens and aperture. Raises `InputError` if they say nothing about the lens."""
    if len(frames) > MOST_PHOTOS:
        raise InputError(f"{len(frames):,} photographs share one setting. Give at most {MOST_PHOTOS:,}.")
    sensor = frames[0].sensor
    geometry, channels = sensor.geometry, options.channels_of(sensor)
    most = int(np.clip(_SLOTS_IN_ALL / len(frames), _LEAST_SLOTS, _MOST_SLOTS))
    slots = Slots.over(geometry, model.patch_format.window_px, most)
    plane, plane_notes = _fitting_plane(options.focus_plane, frames[0])
    photographs = PhotoReader(channels, slots, plane, progress).read(frames, model)
    model, readings, read = photographs.model, photographs.readings, photographs.read
    main, doubts = leading_channel(channels), advice.check_noise(photographs.filterings)
    charted = np.array(options.frequencies_lp_mm)
    fields, samples, fits = {}, {}, {}
    edges_sd = np.zeros(len(model.description.nyquist_fractions))
    with progress.task("Fitting the field"):
        review = review_frames(readings[main], slots, geometry, model)
        for channel in sorted(channels, key=main.__ne__):
            survey = Survey(readings[channel], photographs.scenes, slots, geometry, model)
            fit, samples[channel] = _fit_channel(survey, review, options.has_depth, charted)
            if fit and channel == main:
                edges_sd = disagreement_sd(photographs.edges, survey, fit)
            if fit and (field := _field(survey, fit, edges_sd, charted)):
                fields[channel], fits[channel] = field, (survey, fit)
    if main not in fields:
        raise InputError(advice.nothing_usable(samples[main].flags))
    agreeing = agreeing_scenes(*fits[main])
    evident, possible = advice.check_focus(fields[main]), advice.check_faults(central_faults(*fits[main]))
    doubts += evident or possible
    # The pattern is a flat target, which is focused on with care and is never soft.
    if not model.description.pattern_only:
        lacking = shortfall(*fits[main], frames[0].shot.f_number)
        doubts += [] if evident or possible else advice.check_scenes(lacking, agreeing)
        doubts += advice.check_depth(float(np.nanmean(sharpness(fits[main][1].depth_scatter, model))))

    flags = samples[main].flags.reshape(len(read), -1)
    uses = [
        FrameUse(frame.path.name, frame.shot.exposure_s, advice.why_left_out(patch_flags, flag, ratio))
        for frame, patch_flags, flag, ratio in zip(read, flags, review.flags, review.ratios, strict=True)
    ]
    used = [index for index, use in enumerate(uses) if use.left_out_because is None]
    notes = plane_notes + advice.what_to_shoot(fields[main], samples[main].flags)
    notes += advice.about_the_subject(model, photographs.scenes[used])
    notes += [
        f"The {channel} channel shows too little detail for a chart."
        for channel in channels
        if channel not in fields
    ]
    doubts += advice.doubts([read[index] for index in used], review.streaks[used])
    if any(doubt.effect == Effect.READS_LOW for doubt in doubts):
        fields = {channel: replace(field, one_sided=True) for channel, field in fields.items()}
    measurement = Measurement(
        frames[0].shot.f_number,
        {channel: fields[channel] for channel in channels if channel in fields},
        {channel: samples[channel] for channel in channels},
        frames=(*uses, *photographs.unread),
        notes=tuple(notes),
        doubts=tuple(doubts),
        agreeing_scenes=agreeing,
    )
    return Estimate(held_to_the_limit(measurement), model)


def _fitting_plane(plane: FocusPlane | None, frame: FrameInfo) -> tuple[FocusPlane | None, list[str]]:
    """The plane, if its calibration is for this setting, and a note that says which it was."""
    if plane is None:
        return None, []
    if reasons := plane.calibration.objections(frame):
        return None, [f"The defocus calibration was not used: {'; '.join(reasons)}."]
    return plane, [
        "Patches that the defocus calibration placed off the centre's plane of focus were left out."
    ]


def _fit_channel(
    survey: Survey, review: FrameReview, has_depth: bool, charted: Array
) -> tuple[FieldFit | None, MtfSamples]:
    readings = survey.readings
    flags = np.where(readings.flags, readings.flags, review.flags[readings.photo])
    chosen = readings.directions & (flags == 0)[:, None]
    fit = smooth_field(survey, chosen, has_depth)
    if fit:
        unfitted = ~readings.directions[:, fit.used.any(0)].any(1)
        reasons = np.where(unfitted, Flag.ONE_DIRECTIONAL, Flag.DEFOCUSED)
        flags = np.where((flags == 0) & ~fit.used.any(1), reasons, flags)
    value, sd = (
        _at_frequencies(plane, at_zero, charted, survey).astype(np.float32)
        for plane, at_zero in zip(survey.singles, (1, 0), strict=True)
    )
    return fit, MtfSamples(readings.x_px, readings.y_px, charted, value, sd, flags.astype(np.uint16))


def _field(survey: Survey, fit: FieldFit, edges_sd: Array, charted: Array) -> MtfField | None:
    frequencies = field_frequencies(survey.geometry, charted)
    value = np.where(survey.near(fit.used)[..., None], fit.value, np.nan)
    sds = {
        Term.NOISE: fit.sd_random,
        Term.READING: fit.sd_shared,
        Term.SUBJECT: survey.subject_sd(value),
        Term.EDGES: edges_sd,
    }
    field = assembled(
        survey.geometry,
        frequencies,
        _at_frequencies(value, 1, frequencies, survey),
        {term: _at_frequencies(sd, 0, frequencies, survey) for term, sd in sds.items()},
        _MOST_SD,
    )
    if not np.isfinite(field.value).any():
        return None
    possible_halo = float(np.median(survey.readings.possible_halo[fit.used.any(1)]))
    return widened(field, Term.SUBJECT, hidden_halo_sd(field.value, possible_halo), most_sd=np.inf)


def _at_frequencies(values: Array, at_zero: float, wanted_lp_mm: Array, survey: Survey) -> Array:
    """From the model's fractions of Nyquist, on the last axis. NaN above the highest."""
    knots = np.array([0, *survey.model.description.nyquist_fractions]) * survey.geometry.nyquist_lp_mm
    curves = np.concatenate([np.full_like(values[..., :1], at_zero), np.nan_to_num(values)], axis=-1)
    found = PchipInterpolator(knots, curves, axis=-1, extrapolate=False)(wanted_lp_mm)
    return np.where(np.isnan(values[..., :1]), np.nan, found)
