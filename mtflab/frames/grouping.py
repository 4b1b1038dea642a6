"""Sorts frames into those that show one lens at one focal length, and then into its apertures."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median_low

from mtflab.core.errors import InputError
from mtflab.core.matching import (
    SAME_STOP,
    SAME_WIDEST_APERTURE,
    SAME_ZOOM_POSITION,
    same_name,
    same_stop,
    same_zoom_position,
)
from mtflab.frames.apertures import Aperture, StatedApertures
from mtflab.frames.frame import Frame, FrameInfo, Sensor, Shot

# By EXIF orientation: where a viewer shows the sensor's left side, and its top.
_SHOWN_AT = {
    2: ("right", "top"),
    3: ("right", "bottom"),
    4: ("left", "bottom"),
    5: ("top", "left"),
    6: ("top", "right"),
    7: ("bottom", "right"),
    8: ("bottom", "left"),
}


@dataclass(frozen=True)
class ApertureGroup:
    f_number: float | None
    frames: tuple[FrameInfo, ...]  # each with that f-number


@dataclass(frozen=True)
class LensGroup:
    """The frames of one result."""

    sensor: Sensor
    shot: Shot  # the camera, lens and focal length, and the time of the earliest frame
    apertures: tuple[ApertureGroup, ...]  # widest first

    @property
    def frames(self) -> tuple[FrameInfo, ...]:
        return tuple(frame for aperture in self.apertures for frame in aperture.frames)

    def describe(self) -> str:
        """One line, such as `EF50mm at 50 mm on Canon EOS R6: f/1.8 (3 frames), f/4 (1 frame)`."""
        shot = self.shot
        lens = _with_serial(shot.lens_model or "Unnamed lens", shot.lens_serial)
        lens += f" (code {shot.lens_code})" if shot.lens_code and shot.lens_code not in lens else ""
        focal = f" at {shot.focal_length_mm:g} mm" if shot.focal_length_mm else ""
        camera = _with_serial(shot.model or shot.make or "an unnamed camera", shot.camera_serial)
        camera += f", filter {shot.filter_name}" if shot.filter_name else ""
        camera += "" if shot.focuser_position is None else f", focuser at {shot.focuser_position:g}"
        apertures = ", ".join(
            f"{f'f/{group.f_number:g}' if group.f_number else 'unknown aperture'} "
            f"({f'{len(group.frames)} frames' if group.frames[1:] else group.frames[0].path.name})"
            for group in self.apertures
        )
        return f"{lens}{focal} on {camera}: {apertures}"


@dataclass(frozen=True)
class Grouping:
    lenses: tuple[LensGroup, ...]
    notes: tuple[str, ...]  # what the user should know of how the frames were pooled


def group_frames(
    frames: Sequence[FrameInfo],
    lens_id: str | None = None,
    f_number: float | StatedApertures | None = None,
    focal_length_mm: float | None = None,
    focal_tolerance: float = SAME_ZOOM_POSITION,
    lens_model: str | None = None,
    through_focus: bool = False,
) -> Grouping:
    """`f_number`, `focal_length_mm` and `lens_model` fill in for frames that lack them, and never overrule.

    Focal lengths are pooled while the longest exceeds the shortest by at most the fraction
    `focal_tolerance`. A frame whose aperture or lens is unknown is pooled with no other.
    Focuser positions are kept apart, unless the frames go `through_focus`.
    """
    _check_options(focal_length_mm, focal_tolerance)
    apertures = f_number if isinstance(f_number, StatedApertures) else StatedApertures.parse(f_number)
    apertures.check_used([frame.path for frame in frames])
    given = [_given_shot(apertures.of(frame.path), focal_length_mm, lens_model) for frame in frames]
    filled = [
        replace(frame, shot=_filled(frame.shot, shot)) for frame, shot in zip(frames, given, strict=True)
    ]
    notes = _overruled_notes([frame.shot for frame in filled], given)
    by_equipment: dict[tuple[Sensor, Shot], list[FrameInfo]] = defaultdict(list)
    for frame in filled:
        by_equipment[frame.sensor, _equipment(frame.shot, through_focus)].append(frame)

    lenses, unpooled = [], []
    for alike in by_equipment.values():
        known = [frame for frame in alike if not _missing_options(frame, lens_id)]
        alone = [frame for frame in alike if _missing_options(frame, lens_id)]
        pools = _clusters(known, lambda shot: shot.focal_length_mm, focal_tolerance)
        if not (lens_id or alike[0].shot.lens_model):  # a prime and a zoom may meet at one focal length
            pools = [part for pool in pools for part in _clusters(pool, _widest, SAME_WIDEST_APERTURE)]
        lenses += [_lens_group(pool, through_focus) for pool in [*pools, *([frame] for frame in alone)]]
        notes += [note for pool in pools if (note := _focal_range_note(pool))]
        unpooled += alone if len(alike) > 1 else []
    return Grouping(tuple(lenses), (*notes, *_unpooled_notes(unpooled, lens_id)))


def orientation_notes(frames: Sequence[FrameInfo]) -> list[str]:
    notes = []
    for orientation, (left, top) in _SHOWN_AT.items():
        if count := sum(frame.shot.orientation == orientation for frame in frames):
            which = "the" if count == len(frames) else f"{count} of {len(frames)}"
            notes.append(
                f"Viewers turn {which} frames by their orientation tag. Sides are named here as the sensor "
                f"lies: a viewer shows our left at the {left}, and our top at the {top}."
            )
    return notes


def _check_options(focal_length_mm: float | None, focal_tolerance: float) -> None:
    if focal_length_mm is not None and not 0 < focal_length_mm < math.inf:
        raise InputError(f"--focal-length must be above 0 mm, such as 50, not {focal_length_mm:g}.")
    if not 0 <= focal_tolerance <= 1:
        raise InputError(f"The focal-length tolerance must be 0% to 100%, not {focal_tolerance:.0%}.")


def _given_shot(aperture: Aperture | None, focal_length_mm: float | None, lens_model: str | None) -> Shot:
    f_number, is_t_stop = aperture or (None, False)
    return Shot(
        lens_model=lens_model, focal_length_mm=focal_length_mm, f_number=f_number, is_t_stop=is_t_stop
    )


def _filled(stated: Shot, given: Shot) -> Shot:
    is_named = stated.lens_model and not (stated.lens_code and stated.lens_code in stated.lens_model)
    return replace(
        stated,
        lens_model=stated.lens_model if is_named else given.lens_model or stated.lens_model,
        focal_length_mm=stated.focal_length_mm or given.focal_length_mm,
        f_number=stated.f_number or given.f_number,
        is_t_stop=stated.is_t_stop if stated.f_number else given.is_t_stop,
    )


def _equipment(shot: Shot, through_focus: bool) -> Shot:
    """What must be equal in frames that are pooled."""
    return Shot(
        *(shot.make, shot.model, shot.camera_serial, shot.lens_model, shot.lens_serial),
        lens_code=shot.lens_code,
        focuser_position=None if through_focus else shot.focuser_position,
        filter_name=shot.filter_name,
    )


def _widest(shot: Shot) -> float | None:
    return shot.widest_f_number


def _missing_options(frame: FrameInfo, lens_id: str | None) -> tuple[str, ...]:
    """What the user would have to give for this frame to be pooled."""
    shot = frame.shot
    # A card holds whatever was shot, but frames in memory were put together by the caller.
    lens_is_known = shot.focal_length_mm or shot.lens_model or lens_id or isinstance(frame, Frame)
    return (
        *(() if shot.f_number else ("--f-number N",)),
        *(() if lens_is_known else ("--focal-length MM or --lens-id NAME",)),
    )


def _clusters(
    frames: Iterable[FrameInfo], value_of: Callable[[Shot], float | None], tolerance: float
) -> list[list[FrameInfo]]:
    """Ascending, unknown first. Each spans at most `tolerance`, and keeps its frames in their order."""
    frames = list(frames)
    least_of: dict[float, float] = {}
    least = -1.0
    for value in sorted({value_of(frame.shot) or 0 for frame in frames}):
        least = least if value <= least * (1 + tolerance + 1e-9) else value
        least_of[value] = least
    clusters: dict[float, list[FrameInfo]] = {least: [] for least in least_of.values()}
    for frame in frames:
        clusters[least_of[value_of(frame.shot) or 0]].append(frame)
    return list(clusters.values())


def _lens_group(frames: list[FrameInfo], through_focus: bool) -> LensGroup:
    shot = replace(
        _equipment(frames[0].shot, through_focus),
        focal_length_mm=median_low(frame.shot.focal_length_mm or 0 for frame in frames) or None,
        taken_at=min((frame.shot.taken_at for frame in frames if frame.shot.taken_at), default=None),
    )
    pools = _clusters(frames, lambda shot: shot.f_number, SAME_STOP)
    return LensGroup(frames[0].sensor, shot, tuple(map(_aperture_group, pools)))


def _aperture_group(frames: list[FrameInfo]) -> ApertureGroup:
    f_number = median_low(frame.shot.f_number or 0 for frame in frames) or None
    return ApertureGroup(
        f_number, tuple(replace(frame, shot=replace(frame.shot, f_number=f_number)) for frame in frames)
    )


def _with_serial(name: str, serial: str | None) -> str:
    return f"{name} no. {serial}" if serial else name


def _focal_range_note(pool: list[FrameInfo]) -> str | None:
    lengths = sorted({frame.shot.focal_length_mm or 0 for frame in pool})
    return f"Focal lengths from {lengths[0]:g} to {lengths[-1]:g} mm were pooled." if lengths[1:] else None


def _overruled_notes(used: Sequence[Shot], given: Sequence[Shot]) -> list[str]:
    notes = []
    comparisons: list[tuple[str, str, Callable[..., bool]]] = [
        ("--f-number", "f_number", same_stop),
        ("--focal-length", "focal_length_mm", same_zoom_position),
        ("--lens-model", "lens_model", same_name),
    ]
    for option, name, same in comparisons:
        pairs = [(getattr(one, name), getattr(other, name)) for one, other in zip(given, used, strict=True)]
        if differing := [pair for pair in pairs if pair[0] and not same(*pair)]:
            ours, theirs = (value if isinstance(value, str) else f"{value:g}" for value in differing[0])
            notes.append(
                f"{option} {ours} was not applied to {len(differing)} of {len(used)} frames, "
                f"whose EXIF gives its own value, such as {theirs}."
            )
    return notes


def _unpooled_notes(frames: Sequence[FrameInfo], lens_id: str | None) -> list[str]:
    options = sorted({option for frame in frames for option in _missing_options(frame, lens_id)})
    if not options:
        return []
    return [
        f"The EXIF of {len(frames)} frame{'s' if frames[1:] else ''} does not say which lens or aperture was "
        f"used, so each is measured on its own. If they share both, pool them with {' and '.join(options)}."
    ]
