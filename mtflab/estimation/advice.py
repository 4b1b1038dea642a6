"""What to tell the user about an estimate: why it was refused, why to doubt it, and what to shoot next."""

from collections.abc import Mapping, Sequence

import numpy as np

from mtflab.artefacts.noise_spectrum import Filtering
from mtflab.core.arrays import Array
from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.estimation.model import Model
from mtflab.estimation.options import EstimateOptions
from mtflab.estimation.soft_frames import SHAKEN_STREAK
from mtflab.frames.doubts import format_doubts
from mtflab.frames.frame import FrameInfo
from mtflab.results.mtf import Flag, MtfField
from mtflab.results.result import SCENES_TO_FAIL, Identity

# For each reason to reject a patch: what such patches are, and the cure.
_REJECTIONS = {
    Flag.FEATURELESS: (
        "without detail",
        "Fill the frame with fine detail, such as masonry, gravel or branches.",
    ),
    Flag.SATURATED: ("clipped", "Expose less, so that no highlight clips."),
    Flag.NOISY: ("lost in noise", "Use the lowest ISO, more light or a subject with more contrast."),
    Flag.ONE_DIRECTIONAL: ("edges that all run one way", "Choose detail that runs in every direction."),
    Flag.DEFOCUSED: ("out of focus", "Choose a flat or distant subject, and focus with care."),
    Flag.SHAKEN: ("shaken", "Use a tripod or a shorter exposure."),
    Flag.POINT_LIKE: ("only hot pixels or points of light", "For pinholes or stars, use `mtflab extract`."),
    Flag.OFF_PATTERN: (
        "off the Joshi pattern",
        "Cover the frame with the pattern, a quadrant at a time if need be. Other subjects need no --model.",
    ),
}
_REGIONS = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_MOST_UNSEEN_SHARE, _MOST_REJECTED_SHARE = 0.25, 0.3
_ENOUGH_SCENES = 8
_HIGHEST_TRAINED_ISO = 1600
_FOCUS_FRACTION = 0.19  # of Nyquist
# The best MTF there. Below the first, the blur is beyond nearly all that were trained on. Below the second,
# it is seldom the lens's alone. Below the third, mostly blank figures mean that the network cannot tell a
# soft lens from a subject out of focus.
_LEAST_MTF, _LEAST_LIKELY_MTF, _LEAST_CLEAR_MTF = 0.1, 0.25, 0.5
_UNFOCUSED = "Nothing in the photographs is in focus"
_GROSS_LOSS = 0.2  # of MTF
_MOST_DEPTH_SCATTER = 0.04  # of MTF. Simulated flat scenes show up to 0.02, and those with depth from 0.07
_DOUBT_OF_FAULT = 0.2  # of the CNN's score. Lenses in focus mostly score under 0.1


def scene_note(options: EstimateOptions) -> str:
    if options.has_depth:
        return (
            "This is the best focus seen at each place. Objects at other distances can hide field curvature "
            "and tilt, so a flat target may read lower. If the scenes are flat or distant, use --scene."
        )
    return f"The scenes were declared {options.scene}, so field curvature and tilt are part of the figures."


def training_set_note(model: Model, identities: Sequence[Identity]) -> str:
    def recorded(*traits: str) -> bool:
        return any(
            all(getattr(lens, trait) and getattr(lens, trait) == getattr(identity, trait) for trait in traits)
            for lens in model.description.trained_lenses
            for identity in identities
        )

    if recorded("lens_id") or recorded("lens_model", "lens_serial"):
        return "This lens was in the model's training set, so the agreement flatters the model."
    if recorded("lens_model"):
        return "A lens of this type was in the model's training set, so the agreement may flatter the model."
    if any(not (lens.lens_id or lens.lens_model) for lens in model.description.trained_lenses):
        return (
            "An unnamed lens was in the model's training set. If it is this one, the agreement flatters it."
        )
    return "This lens was not in the model's training set."


def nothing_usable(flags: Array) -> str:
    counts = _counts(flags)
    found = ", ".join(f"{count} are {_REJECTIONS[flag][0]}" for flag, count in counts.items())
    cure = _REJECTIONS[next(iter(counts), Flag.FEATURELESS)][1]
    if Flag.POINT_LIKE in list(counts)[1:]:
        cure += " " + _REJECTIONS[Flag.POINT_LIKE][1]
    share = f"of {len(flags)} patches, {found}" if found else "their detail leaves every figure too unsure"
    return f"The photographs say too little about the lens: {share}. {cure}"


def check_focus(field: MtfField) -> list[Doubt]:
    """Refuses photographs that are out of focus, and warns of those that may be."""
    frequency = _FOCUS_FRACTION * field.geometry.nyquist_lp_mm
    values = field.on_grid(frequency).value
    known = values[np.isfinite(values)]
    best = np.quantile(known, 0.9) if known.size else 0.0
    is_unsure = known.size < np.isfinite(field.value[..., 0]).sum() / 2
    found = f"the MTF at {frequency:.3g} lp/mm is " + (f"{best:.2f} at best" if known.size else "unreadable")
    if best < (_LEAST_CLEAR_MTF if is_unsure else _LEAST_MTF):
        raise InputError(
            f"{_UNFOCUSED}: {found}. Focus with care and use a tripod. If the lens "
            "is truly that soft, use the bench."
        )
    if best < _LEAST_LIKELY_MTF:
        return [Doubt(Code.OUT_OF_FOCUS, {"frequency_lp_mm": frequency, "mtf": float(best)})]
    return []


def check_faults(scores: tuple[float, float] | None) -> list[Doubt]:
    """A soft lens can look like either fault, so this never refuses."""
    codes = (Code.MAY_BE_DEFOCUSED, Code.MAY_BE_SHAKEN)
    return [Doubt(code) for code, score in zip(codes, scores or (), strict=False) if score > _DOUBT_OF_FAULT]


def check_scenes(shortfall: float, agreeing: Mapping[str, int]) -> list[Doubt]:
    """Doubts few scenes that leave room for a gross fault: their `shortfall` is from a perfect lens."""
    if shortfall > _GROSS_LOSS and max(agreeing.values()) < SCENES_TO_FAIL:
        return [Doubt(Code.SOFT_IN_FEW_SCENES, {"needed": SCENES_TO_FAIL})]
    return []


def check_depth(scatter: float) -> list[Doubt]:
    """`scatter` is that of the MTF between parts of one photograph, beyond the CNN's own error."""
    return [Doubt(Code.UNEVEN_FOCUS)] if scatter > _MOST_DEPTH_SCATTER else []


def check_noise(filterings: Sequence[Filtering | None]) -> list[Doubt]:
    """The CNN takes a filter for part of the lens. Scenes can hide noise, so half of the tests suffice."""
    if 2 * filterings.count(Filtering.SHARPENED) >= len(filterings):
        raise InputError(
            "The photographs' noise is sharpened, so the lens would read too high. Give the RAW files, or "
            "export them with no sharpening."
        )
    return [Doubt(Code.SMOOTHED_NOISE)] if 2 * filterings.count(Filtering.SMOOTHED) >= len(filterings) else []


def why_left_out(patch_flags: Array, frame_flag: int, sharpness_ratio: float) -> str | None:
    if not patch_flags.all():
        return None
    if frame_flag:
        fault = _REJECTIONS[Flag(frame_flag)][0]
        return f"It is {fault}: {sharpness_ratio:.0%} as sharp as the better photographs."
    return f"No patch is usable: most are {_REJECTIONS[next(iter(_counts(patch_flags)))][0]}."


def what_to_shoot(field: MtfField, flags: Array) -> list[str]:
    notes = []
    unseen = np.isnan(field.value[..., 0])
    gaps: dict[str, list[str]] = {}
    for row, band in zip(_REGIONS, np.array_split(unseen, 3), strict=True):
        for name, region in zip(row, np.array_split(band, 3, axis=1), strict=True):
            lacking = [
                one
                for one, share in zip(DIRECTIONS, region.mean((0, 1)), strict=True)
                if share > _MOST_UNSEEN_SHARE
            ]
            if lacking:
                gaps.setdefault(" or ".join(lacking), []).append(name)
    for directions, names in gaps.items():
        notes.append(
            f"Parts of the frame have no {directions} value: {', '.join(names)}, as the sensor lies. "
            "Shoot next: put sharp detail there, running in every direction. A camera may be turned over."
        )
    for flag, count in _counts(flags).items():
        if count > _MOST_REJECTED_SHARE * len(flags):
            fault, cure = _REJECTIONS[flag]
            notes.append(f"{count / len(flags):.0%} of the patches are {fault}. {cure}")
    return notes


def about_the_subject(model: Model, scenes: Array) -> list[str]:
    """`scenes` numbers the view in each photograph that was used."""
    if model.description.pattern_only:
        return [
            "Only patches on the Joshi pattern were read, by the model tuned to it. The print's own blur "
            "counts as the lens's, so keep to the distances that `mtflab target` states."
        ]
    photo_count, scene_count = len(scenes), len(set(scenes))
    if scene_count >= _ENOUGH_SCENES:
        return []
    repeated = f" of {scene_count} scene{'s' * (scene_count > 1)}" if scene_count < photo_count else ""
    return [
        f"This rests on {photo_count} photograph{'s' * (photo_count > 1)}{repeated}. A soft or unusually "
        f"crisp subject shifts the whole chart, so shoot about {_ENOUGH_SCENES} different scenes."
    ]


def doubts(used: Sequence[FrameInfo], streaks: Array) -> list[Doubt]:
    found = []
    if np.min(streaks) > SHAKEN_STREAK:
        found.append(Doubt(Code.ONE_WAY_BLUR))
    if min(frame.shot.iso or 0 for frame in used) > _HIGHEST_TRAINED_ISO:
        found.append(Doubt(Code.HIGH_ISO, {"iso": _HIGHEST_TRAINED_ISO}))
    return [*found, *format_doubts(used)]


def _counts(flags: Array) -> dict[Flag, int]:
    """Commonest first."""
    counts = {flag: int(np.count_nonzero(flags & flag.value)) for flag in _REJECTIONS}
    return {flag: counts[flag] for flag in sorted(counts, key=lambda flag: -counts[flag]) if counts[flag]}
