"""Sort the frames of one setting into sets that agree, and tell shake from another lens or focus."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mtflab.core.accidents import FEW_FRAMES, Accident
from mtflab.core.arrays import Array
from mtflab.core.doubts import FramesDisagreeError
from mtflab.stats.frame_effects import (
    CENTRE,
    COMPARED_CYCLES_PX,
    WHOLE,
    ZONE_NAMES,
    Contrasts,
    FieldPlaces,
    FrameEffect,
    streak,
)

# In MTF. The mean of two frames so far apart lies within about two of a result's sd of each.
_TOLERANCE = 0.02
# One-way blur over mean blur: 1 for a straight streak, 1/2 for coma on the axis, and 0 for defocus.
_LEAST_ONE_WAY = 0.7
# Shake blurs every place alike, but a wide PSF shows it less than half as much as a sharp one.
_MOST_UNEVEN = 2.0
_MOST_UNEXPLAINED = 0.25  # of the zones' squared changes, by one streak
_MOST_NAMED = 50  # files of one set
_LEAST_CONTRAST = 0.15  # below it a ratio of contrasts is mostly noise


@dataclass(frozen=True)
class FrameSets:
    """Indices of frames. Those of one set agree."""

    kept: list[int]
    left_out: dict[int, str]  # and why
    others: list[tuple[list[int], str]]  # sets that are not the kept frames shaken, and how they differ

    def require_agreement(self, files: Sequence[Path]) -> None:
        """`files` are those of the table's frames."""
        if self.others:
            sets = [(self.kept, ""), *self.others]
            raise disagreement([([files[row] for row in rows], how) for rows, how in sets])
        if len(self.left_out) > len(self.kept):
            steady, shaken = (_names([files[row] for row in rows]) for rows in (self.kept, self.left_out))
            raise FramesDisagreeError(
                f"Most of the frames are shaken, so even the sharpest may be. Sharpest: {steady}. Shaken: "
                f"{shaken}. Use mirror lock-up, an electronic first curtain or a stiffer support, turn "
                "stabilisation off, and take them again."
            )


def disagreement(sets: Sequence[tuple[Sequence[Path], str]]) -> FramesDisagreeError:
    """Each set's files, and how it differs from the first."""
    every = [path for paths, _ in sets for path in paths]
    alike = len({path.name for path in every}) < len(every)
    lines = (
        f"Set {number}{f' ({how})' if how else ''}: {_names(paths, with_folder=alike)}."
        for number, (paths, how) in enumerate(sets, 1)
    )
    return FramesDisagreeError(
        f"The frames do not all show one lens at one focus, so they are not averaged. {' '.join(lines)} "
        "Put each set in a folder of its own and analyse it again, or take the frames again. A focus "
        "bracket needs --through-focus."
    )


def sort_frames(
    table: Contrasts, places: FieldPlaces, cut_off: Array | None = None, may_lose_focus: bool = True
) -> FrameSets:
    """`cut_off` marks columns that compare images clipped to equal areas, in which blur has no sign.

    `may_lose_focus` lets a lone frame among many be evenly softer. Where the camera was moved between the
    frames, such a frame is as likely another lens's.
    """
    sorter = _Sorter(table, places, np.zeros(table.value.shape[-1], bool) if cut_off is None else cut_off)
    sets = sorted(sorter.consistent_sets(), key=len, reverse=True)
    kept = next((one for one in sets if not any(sorter.is_shaken(one, other) for other in sets)), sets[0])
    rest = [one for one in sets if one is not kept]
    left_out: dict[int, str] = {
        frame: Accident.SHAKEN for one in rest if sorter.is_shaken(one, kept) for frame in one
    }
    rest = [one for one in rest if one[0] not in left_out]
    if may_lose_focus and len(rest) <= FEW_FRAMES * (len(kept) + len(rest)):
        # Two frames that are soft alike show a state of some lens, and no accident.
        left_out |= {
            one[0]: Accident.SOFTER for one in rest if len(one) == 1 and sorter.is_evenly_softer(one, kept)
        }
    others = [(one, sorter.described(one, kept)) for one in rest if one[0] not in left_out]
    return FrameSets(kept, left_out, others)


def compared_columns(cycles_px: Array) -> list[int]:
    """Which of a method's frequencies go into its table."""
    return sorted({int(np.argmin(np.abs(cycles_px - wanted))) for wanted in COMPARED_CYCLES_PX})


@dataclass(frozen=True)
class _Sorter:
    table: Contrasts
    places: FieldPlaces
    cut_off: Array

    def effect(self, own: list[int], other: list[int]) -> FrameEffect:
        return FrameEffect(self.table.mean_of(own), self.table.mean_of(other), self.places, _TOLERANCE)

    def consistent_sets(self) -> list[list[int]]:
        """Frames that say most come first, so that they define the sets. The rest join the nearest."""
        said = np.isfinite(self.table.value[..., ~self.cut_off]).sum(axis=(1, 2, 3))
        sets: list[list[int]] = []
        for frame in np.argsort(-said, kind="stable").tolist():
            distances = [self.effect([frame], members).distance for members in sets]
            if sets and min(distances) <= 1:
                sets[distances.index(min(distances))].append(frame)
            else:
                sets.append([frame])
        return [sorted(members) for members in sets]

    def is_shaken(self, own: list[int], other: list[int]) -> bool:
        """Whether `own` is `other` with one streak in it, alike all over the field."""
        effect = self.effect(own, other)
        if (column := self._telling_column(effect)) is None:
            return False
        differences, level = effect.differences[..., column], effect.reference[..., column]
        known = np.isfinite(differences)
        turns = np.exp(2j * self.places.phi_rad)[:, None] * [1, -1]
        terms = -level[..., None] * np.stack([np.ones(turns.shape), turns.real, turns.imag], axis=-1)
        blur = np.linalg.lstsq(terms[known], differences[known])[0]
        if np.hypot(*blur[1:]) < _LEAST_ONE_WAY * abs(blur[0]):
            return False
        change, margin = effect.change[..., column], effect.margin[..., column]
        expected = effect.by_zone((terms @ blur)[..., None])[..., column]
        unexplained, total = (np.nansum((one / margin)[:WHOLE] ** 2) for one in (change - expected, change))
        if unexplained > _MOST_UNEXPLAINED * total:
            return False
        if self.cut_off[column]:
            own_streak, other_streak = (
                abs(streak(one[..., column], self.places.phi_rad)) for one in (effect.own, effect.reference)
            )
            return own_streak > other_streak
        most = _MOST_UNEVEN * np.minimum(expected, expected.mean(axis=1, keepdims=True))
        spares_the_centre = np.mean(change[CENTRE] - margin[CENTRE] - expected[CENTRE] / _MOST_UNEVEN) > 0
        return blur[0] > 0 and not (np.any((change > margin) | (change < most - margin)) or spares_the_centre)

    def is_evenly_softer(self, own: list[int], other: list[int]) -> bool:
        effect = self.effect(own, other)
        if (column := self._telling_column(effect)) is None or self.cut_off[column]:
            return False
        level = effect.by_zone(effect.reference)[..., column].mean(axis=1)
        losses = -(effect.change[..., column].mean(axis=1) / level)[level > _LEAST_CONTRAST]
        losses = losses[np.isfinite(losses)]
        return len(losses) > 1 and losses.min() > max(losses.max(), 0) / _MOST_UNEVEN

    def described(self, own: list[int], other: list[int]) -> str:
        effect = self.effect(own, other)
        whole = effect.clear_change * ~self.cut_off
        if not whole.any():
            return "its points have another shape" if effect.clear_change.any() else "unlike another set"
        at = np.unravel_index(np.argmax(np.abs(whole)), whole.shape)
        return f"{abs(whole[at]):.2f} {'higher' if whole[at] > 0 else 'lower'} in MTF {ZONE_NAMES[at[0]]}"

    def _telling_column(self, effect: FrameEffect) -> int | None:
        """The first in which the frames differ and which covers the field, preferring whole images."""
        clear = effect.clear_change.any(axis=(0, 1))
        if not clear.any():
            return None
        cover = np.isfinite(effect.change[:WHOLE]).mean(axis=(0, 1))
        return int(np.argmax(clear * (1 + (cover > 0.7) * 2 + ~self.cut_off)))


def _names(paths: Sequence[Path], with_folder: bool = False) -> str:
    names = [f"{path.parent.name}/{path.name}" if with_folder else path.name for path in sorted(paths)]
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
