"""Tell where the focus was moved, among frames of points in shooting order."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mtflab.core.accidents import Accident
from mtflab.core.errors import InputError
from mtflab.frames.colours import as_mosaic
from mtflab.frames.frame import Frame, FrameInfo
from mtflab.points.reticle import may_be_reticle
from mtflab.psf.pointing import Pointing, choose_reference
from mtflab.psf.registration import Probes, Registration

_FEWEST_CYCLES = 4  # fewer may repeat by chance
_SAME_STOPS = 0.2  # marked shutter times are rounded


def focus_positions(
    frames: Sequence[FrameInfo], advance: Callable[[float], None], found: dict[Path, Pointing]
) -> list[list[FrameInfo]]:
    """Runs of frames that `measure_setting` would average, whatever their exposures.

    Frames that show nothing stand alone, so that their own measurement says why. `found` gets the pointing
    of the frame that begins each run.
    """
    positions: list[list[FrameInfo]] = []
    probes: Probes | None = None
    seen: list[Registration] = []
    reticles: list[Pointing] = []
    for cycle in _exposure_cycles(frames):
        for info in sorted(cycle, key=_stops):
            try:
                frame = as_mosaic(info.read())
                if probes and (own := probes.register(frame)) and _agree(probes, [*seen, own]):
                    positions[-1] += cycle
                    seen.append(own)
                    break
                if begun := _begun(frame):
                    positions.append(cycle)
                    probes, seen = begun
                    found[info.path] = probes.pointing
                    if probes.pointing.is_regular and may_be_reticle(
                        probes.pointing.centres_px, frame.sensor
                    ):
                        reticles.append(probes.pointing)
                    break
            except InputError:
                continue
        else:
            positions.append(cycle)
            probes = None
        advance(len(cycle))
        if reticles and _has_turned(reticles[0], reticles[-1]):
            raise InputError(
                "The frames show a reticle at several pointings, so its blur cannot tell where the focus was "
                "moved. Take as many frames at each focus, and list the foci with --positions."
            )
    return positions


def _has_turned(first: Pointing, later: Pointing) -> bool:
    shift_px = later.centres_px.mean(axis=0) - first.centres_px.mean(axis=0)
    return bool(np.any(np.abs(shift_px) > np.ptp(first.centres_px, axis=0).max() / 2))


def _exposure_cycles(frames: Sequence[FrameInfo]) -> list[list[FrameInfo]]:
    """Exposures that repeat in a pattern are taken at one focus each time. Else each frame is a cycle.

    That spares comparing clipped frames, which say little. Auto exposure may shift a whole cycle.
    """
    stops = np.array([_stops(info) for info in frames])
    if len(set(np.sign(np.diff(stops)))) == 1:  # a steady rise repeats at every length
        return [[info] for info in frames]
    for length in range(2, len(frames) // _FEWEST_CYCLES + 1):
        if not len(frames) % length:
            patterns = stops.reshape(-1, length) - stops[::length, None]
            if np.ptp(patterns, axis=0).max() < _SAME_STOPS and np.ptp(patterns[0]) > 2 * _SAME_STOPS:
                return [list(frames[start : start + length]) for start in range(0, len(frames), length)]
    return [[info] for info in frames]


def _stops(info: FrameInfo) -> float:
    return float(np.log2((info.shot.exposure_s or 1) * (info.shot.iso or 100)))


def _begun(frame: Frame) -> tuple[Probes, list[Registration]] | None:
    pointing = choose_reference([frame], lambda _: frame)
    probes = Probes(pointing) if pointing else None
    return (probes, [own]) if probes and (own := probes.register(frame)) else None


def _agree(probes: Probes, registrations: Sequence[Registration]) -> bool:
    """A shaken frame stays with its position, which leaves it out."""
    sets = probes.sort(registrations)
    is_softer = Accident.SOFTER in sets.left_out.values()
    return not (sets.others or is_softer or len(sets.left_out) > len(sets.kept))
