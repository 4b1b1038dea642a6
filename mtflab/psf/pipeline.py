"""From the frames of one aperture and focus to its PSFs and MTF fields."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, starmap
from pathlib import Path
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from mtflab.artefacts.checks import checked
from mtflab.artefacts.inspection import Inspector
from mtflab.core.errors import InputError
from mtflab.core.progress import SILENT, Progress
from mtflab.core.text import counted
from mtflab.frames.colours import as_mosaic, mosaic_sensor
from mtflab.frames.doubts import format_doubts
from mtflab.frames.frame import Frame, FrameInfo, Sensor
from mtflab.frames.rounding import Rounding
from mtflab.points.lattice import LatticeFit
from mtflab.psf.agreement import shaken_pointings, unmeasured_pointings
from mtflab.psf.averaging import NO_POINTS, Averager, MergerType
from mtflab.psf.bauer2018 import PaperMethod
from mtflab.psf.default_method import DefaultMethod
from mtflab.psf.findings import Findings, MeasuredPointing
from mtflab.psf.options import PsfOptions
from mtflab.psf.pointing import Pointing
from mtflab.psf.pooling import read_reticle
from mtflab.psf.reticle import reticle_use
from mtflab.psf.sweep_memory import SweepMemory
from mtflab.results.aberrations import Aberrations
from mtflab.results.budget import widened_by_share
from mtflab.results.psfs import Lattice
from mtflab.results.result import FrameUse, Measurement
from mtflab.results.reticle import ReticleUse
from mtflab.results.terms import Term
from mtflab.results.wording import aperture_name

_MOST_NAMED = 3
Part = TypeVar("Part", bound=MeasuredPointing)


class Method(Protocol[MergerType, Part]):
    """What differs between the default method and the paper's recipe."""

    plain_average: bool  # frames are averaged as they come: none is mended or left out

    def new_merger(self, pointing: Pointing) -> MergerType: ...
    def read(self, merge: MergerType, files: list[Path], /) -> Part: ...
    def fit(self, parts: Sequence[Part]) -> Findings: ...


def measure_setting(
    frames: Sequence[FrameInfo],
    options: PsfOptions,
    progress: Progress = SILENT,
    darks: Sequence[FrameInfo] = (),
    is_defocused: bool = False,
    sweep: SweepMemory | None = None,
) -> Measurement:
    """`frames` share a sensor and an aperture. They may differ in exposure and in pointing.

    Raises `FramesDisagreeError` if they show more than one lens or focus.
    """
    f_number, sensor = frames[0].shot.f_number, mosaic_sensor(frames[0].sensor)
    inspector = Inspector(of_points=True)
    method: Method[Any, Any] = (
        PaperMethod(sensor, options, f_number)
        if options.method == "paper"
        else DefaultMethod(sensor, options, f_number, inspector, sweep)
    )
    rounding, description = Rounding(), f"Measuring {aperture_name(f_number)}"
    # The work is spread over threads of our own, and BLAS threads would only fight them.
    with progress.task(description, 1.25 * len(frames)) as advance, threadpool_limits(1, "blas"):
        averager = Averager(
            partial(_read, sensor, inspector, rounding),
            method.new_merger,
            advance,
            darks,
            method.plain_average,
            known=sweep.pointings if sweep else {},
        )
        # Detection, registration and the HDR merge; then segmentation and the OTFs. One pointing at a time.
        pointings = (
            isinstance(method, DefaultMethod) and read_reticle(frames, darks, averager, method.read, sensor)
        ) or list(starmap(method.read, averager.pointings(frames)))
        if not pointings:
            raise InputError(_nothing_to_measure(frames, averager))
        left_out = averager.left_out | unmeasured_pointings(pointings)
        shaken = shaken_pointings(pointings)
        left_out |= {} if method.plain_average else shaken
        pointings = [one for one in pointings if one.files[0] not in left_out]
        findings = _fitted(method, pointings, left_out)
    lattices, reticle = [one.pointing.lattice for one in pointings], None
    if pointings[0].pointing.pooled_from is None:
        lattice = _fullest(lattices, findings.aberrations)
    else:
        reticle, lattice = reticle_use(pointings[0].pointing, frames[0].shot.focal_length_mm)
    measurement = Measurement(
        f_number,
        widened_by_share(findings.fields, Term.ROUNDING, rounding.point_sd),
        findings.samples,
        frames=tuple(
            FrameUse(info.path.name, info.shot.exposure_s, left_out.get(info.path)) for info in frames
        ),
        psfs=findings.psfs,
        traits=findings.aberrations,
        lattice=lattice,
        reticle=reticle,
        notes=(*findings.notes, *_notes(frames, lattices, len(left_out), reticle)),
        doubts=format_doubts(frames) + findings.doubts,
        stray_light=findings.stray_light,
        stars=findings.stars,
    )
    reach_px, aberrations = (
        min(float(one.pointing.radii_px.mean()) for one in pointings),
        findings.aberrations,
    )
    return checked(
        measurement, inspector, reach_px, aberrations.coma_px if aberrations else None, is_defocused
    )


def _fitted(method: Method[Any, Part], parts: list[Part], left_out: dict[Path, str]) -> Findings:
    """Frames that were left out may be why there is no field, so a refusal names them."""
    try:
        return method.fit(parts)
    except InputError as error:
        causes = (f" {path.name} was left out. {reason}" for path, reason in left_out.items())
        raise InputError(f"{error}{''.join(islice(causes, _MOST_NAMED))}") from None


def _fullest(lattices: Sequence[LatticeFit | None], aberrations: Aberrations | None) -> Lattice | None:
    """With the distortion of `aberrations`, where that has it, so that a result states one."""
    if (fit := max(filter(None, lattices), key=lambda fit: fit.on_lattice.sum(), default=None)) is None:
        return None
    percent = aberrations and aberrations.height == 1 and aberrations.distortion_percent
    return replace(fit.summary, distortion_percent=percent.value) if percent else fit.summary


def _read(sensor: Sensor, inspector: Inspector, rounding: Rounding, info: FrameInfo) -> Frame:
    return replace(as_mosaic(rounding.see(inspector.see(info.read()))), sensor=sensor)


def _nothing_to_measure(frames: Sequence[FrameInfo], averager: Averager[Any]) -> str:
    which = frames[0].path.name + (f" and {len(frames) - 1} more" if frames[1:] else "")
    if other := next((reason for reason in averager.left_out.values() if reason != NO_POINTS), None):
        return f"None of the frames can be measured ({which}). {other}"
    return (
        f"Found no point sources in {which}. `mtflab extract` needs pinholes or stars on a dark ground, in "
        "focus and not overexposed, and about 20 px apart or more. For ordinary photographs use "
        "`mtflab estimate`."
    )


def _notes(
    frames: Sequence[FrameInfo],
    lattices: Sequence[LatticeFit | None],
    left_out_count: int,
    reticle: ReticleUse | None,
) -> list[str]:
    notes = []
    if left_out_count:
        notes.append(f"Left out {left_out_count} of {len(frames)} frames; the report says which, and why.")
    if reticle:
        pointings = counted(reticle.pointing_count, "pointing")
        notes.append(f"The frames show a reticle of {reticle.columns} x {reticle.rows} holes at {pointings}.")
    if len(lattices) > 1:
        notes.append(f"The frames show {len(lattices)} pointings, whose points were fitted together.")
    if not all(lattices):
        notes.append(
            "The points lie on no square lattice, so they are taken as stars: no pinhole is divided out."
        )
    return notes
