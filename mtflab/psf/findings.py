"""What either method finds in the frames of one setting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.doubts import Doubt
from mtflab.core.errors import InputError
from mtflab.psf.pointing import Pointing
from mtflab.results.aberrations import Aberrations
from mtflab.results.mtf import Flag, MtfField, MtfSamples
from mtflab.results.psfs import PsfSet
from mtflab.results.stars import StarShapes
from mtflab.results.stray_light import StrayLight

FEWEST_POINTS = 8
_CURES = {
    Flag.SATURATED: "are clipped in every exposure: add a shorter one",
    Flag.FAINT: "are too faint: add a longer exposure, or more frames",
    Flag.CROWDED: "run into their neighbours: focus better, or move closer",
    Flag.CUT: "are cut by the edge of the frame",
    Flag.OUTLIER: "are unlike their neighbours",
}
_NOTEWORTHY_SHARE = 0.2


@dataclass(frozen=True)
class MeasuredPointing:
    """What a method keeps of one pointing."""

    psfs: PsfSet
    pointing: Pointing
    files: list[Path]


@dataclass(frozen=True)
class Findings:
    fields: dict[str, MtfField]
    samples: dict[str, MtfSamples]
    psfs: PsfSet
    notes: tuple[str, ...] = ()
    aberrations: Aberrations | None = None
    doubts: tuple[Doubt, ...] = ()
    stray_light: StrayLight | None = None
    stars: StarShapes | None = None


def require_enough(flags: Array) -> None:
    if (usable := int(np.sum(flags == 0))) < FEWEST_POINTS:
        causes = "".join(f" {line}" for line in flag_notes(flags))
        raise InputError(
            f"Only {usable} of {len(flags)} points can be measured; a chart needs {FEWEST_POINTS}.{causes}"
        )


def flag_notes(flags: Array) -> list[str]:
    counts = {cure: int(np.count_nonzero(flags & flag)) for flag, cure in _CURES.items()}
    return [
        f"{count} of {len(flags)} points {cure}."
        for cure, count in counts.items()
        if count > _NOTEWORTHY_SHARE * len(flags)
    ]


def join_psfs(parts: Sequence[PsfSet]) -> PsfSet:
    """The PSFs of several pointings as one set. Sides differ by multiples of 4, so colours stay in place."""
    if len(parts) == 1:
        return parts[0]
    side = max(part.patches.shape[1] for part in parts)
    padded = []
    for part in parts:
        margin = (side - part.patches.shape[1]) // 2
        widths = [(0, 0), (margin, margin), (margin, margin), (0, 0)][: part.patches.ndim]
        origins = {"left_px": part.left_px - margin, "top_px": part.top_px - margin}
        padded.append(replace(part, patches=np.pad(part.patches, widths), **origins))
    arrays = [name for name, value in vars(parts[0]).items() if isinstance(value, np.ndarray)]
    joined = {name: np.concatenate([getattr(part, name) for part in padded]) for name in arrays}
    return replace(parts[0], **joined)  # type: ignore[arg-type]
