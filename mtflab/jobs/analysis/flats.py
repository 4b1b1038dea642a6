"""The flat frames that are given with a chart, and the measurements that each belongs to."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from mtflab.core.errors import InputError
from mtflab.core.matching import same_stop
from mtflab.core.text import first_few
from mtflab.esfr.flat_field import flat_stops, with_vignetting
from mtflab.frames.discovery import discover, is_named_as_frame, list_files
from mtflab.frames.frame import FrameInfo, Lossy
from mtflab.frames.grouping import LensGroup
from mtflab.jobs.analysis.options import GivenOptions, Input, paths_and_frames
from mtflab.results.result import Result
from mtflab.results.wording import aperture_name

_MOST_FLATS = 16  # of one aperture: one alone has no noise to speak of


def find_flats(flat: Input | Iterable[Input], given: GivenOptions) -> list[FrameInfo]:
    """With the f-number that the user gives for frames that state none."""
    paths, frames = paths_and_frames(flat)
    if not (paths or frames):
        return []
    flats = []
    for info in discover([*paths, *frames], given.pitch_um, options=given.reading).frames:
        if info.lossy is Lossy.JPEG:
            raise InputError(
                f"The flat frame {info.path.name} is a JPEG, whose tones are not linear. Give its RAW."
            )
        stated = given.apertures.of(info.path)
        f_number = info.shot.f_number or (stated[0] if stated else None)
        flats.append(replace(info, shot=replace(info.shot, f_number=f_number), source=info.read))
    return flats


def without_flats(paths: Sequence[Path], flats: Sequence[FrameInfo]) -> list[Path]:
    """A flat may lie in the folder of the chart's frames."""
    taken, files = {info.path.resolve() for info in flats}, list(list_files(paths) if flats else ())
    others = [file for file in files if file.resolve() not in taken]
    if len(others) == len(files):
        return list(paths)
    if not (frames := [file for file in others if is_named_as_frame(file)]):
        raise InputError(
            "Every frame is also given as a flat. Give the chart's frames, and the flat after --flat."
        )
    return frames


def flats_of(group: LensGroup, f_number: float | None, flats: Sequence[FrameInfo]) -> list[FrameInfo]:
    """Vignetting changes with the aperture and the zoom, so nothing else stands in."""
    layout = group.sensor.width_px, group.sensor.height_px, group.sensor.pattern
    return [
        info
        for info in flats
        if (info.sensor.width_px, info.sensor.height_px, info.sensor.pattern) == layout
        and not info.shot.identity.differences(group.shot.identity)
        and (same_stop(info.shot.f_number, f_number) or not (info.shot.f_number or f_number))
    ]


def require_matches(groups: Sequence[LensGroup], flats: Sequence[FrameInfo]) -> None:
    if flats and not any(flats_of(group, one.f_number, flats) for group in groups for one in group.apertures):
        shot = flats[0].shot
        raise InputError(
            f"No flat frame has the camera, lens, focal length and aperture of a chart's frame. "
            f"{flats[0].path.name} is at {aperture_name(shot.f_number)}."
        )


def with_flats(result: Result, group: LensGroup, flats: Sequence[FrameInfo]) -> Result:
    """A flat that cannot be used costs only the vignetting, and a note says why."""
    measurements, notes = list(result.measurements), []
    for index, one in enumerate(measurements):
        if one.focus_steps or not flats:
            continue
        used, stops = [], []
        for info in (own := flats_of(group, one.f_number, flats))[:_MOST_FLATS]:
            try:
                stops.append(flat_stops(info.read()))
                used.append(info.path.name)
            except InputError as error:
                notes.append(f"{error} It was not used.")
        if stops:
            aberrations = with_vignetting(one.traits, stops, result.sensor.geometry)
            note = f"The vignetting is from {first_few(used)}."
            measurements[index] = replace(one, traits=aberrations, notes=(*one.notes, note))
        elif not own:
            notes.append(
                f"No flat frame is of this lens at {aperture_name(one.f_number)}, so that has no vignetting."
            )
    return replace(result, measurements=tuple(measurements), notes=(*result.notes, *notes))
