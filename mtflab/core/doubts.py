"""Reasons to doubt a result, as data: a code, where it applies, and what it does to a verdict.

The wording is made from those. To add a doubt, add a member to `Code`, and a row to docs/reference/doubts.md.
"""

import enum
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mtflab.core.errors import InputError
from mtflab.core.units import format_exposure, format_f_number


class Effect(enum.StrEnum):
    """What a doubt does to the figures in its scope, when they are judged."""

    UNCHECKED = "unchecked"  # something could not be tested; the verdict stands, and says so
    NONE = "none"  # the margin covers it, or it touches no figure that is judged
    READS_LOW = "reads low"  # an MTF cannot fail, and an asymmetry, which the blur shrinks, cannot pass
    NO_PASS = "no pass"
    NO_VERDICT = "no verdict"


class Code(enum.StrEnum):
    """Stored name, effect, finding and cure. The names are in files: never change them.

    The two texts take the doubt's facts, and `at`, which is ` at f/2.8` or nothing.
    """

    effect: Effect
    finding: str
    cure: str

    def __new__(cls, name: str, effect: Effect, finding: str, cure: str = "") -> "Code":
        member = str.__new__(cls, name)
        member._value_, member.effect, member.finding, member.cure = name, effect, finding, cure
        return member

    # What was planned, and is not there.
    UNFINISHED = (
        "unfinished",
        Effect.NO_PASS,
        "The run is unfinished: these are its frames so far.",
        "Finish it with mtflab acquire --resume.",
    )
    NO_CHART = "no-chart", Effect.NO_VERDICT, "No chart for {aperture}. {cause}"
    NO_CHART_IN_SWEEP = (
        "no-chart-in-sweep",
        Effect.NONE,
        "No chart for {aperture}, focus {steps:+d} steps. {cause}",
    )
    NO_CHART_FOR_FOCAL_LENGTH = (
        "no-chart-for-focal-length",
        Effect.NO_PASS,
        "No chart for {focal_length_mm:g} mm. {cause}",
    )
    FILES_UNREAD = (
        "files-unread",
        Effect.NO_PASS,
        "Frames that may hold another aperture or focal length of this lens cannot be read: {names}.",
        "Copy them again, or take them out of the folder.",
    )
    FRAMES_DISAGREE = (
        "frames-disagree",
        Effect.NO_VERDICT,
        "The frames of {f_number:aperture} disagree, so the others may not all show one lens at one focus.",
        "Put each lens and each focus in a folder of its own, and analyse again.",
    )
    FRAMES_UNMEASURED = (
        "frames-unmeasured",
        Effect.NO_PASS,
        "{count} of the {frames} frames of {f_number:aperture} were left out, and may show another lens: "
        "{names}.",
        "Take out those that do not belong or cannot be used, and analyse again.",
    )
    SERIAL_REPEATED = (
        "serial-repeated",
        Effect.NO_VERDICT,
        "The frames give the serial number {serial}, as those of {other} did.",
        "If that lens stayed on the camera, delete this run and measure the right one.",
    )
    COPY_UNNAMED = (
        "copy-unnamed",
        Effect.UNCHECKED,
        "The {frames} frames give no lens serial number, so copies of one model cannot be told apart.",
        "Keep each copy in a folder of its own, and name it with --lens-id.",
    )

    # A reticle at many pointings.
    TURNING_DEFOCUS = (
        "turning-defocus",
        Effect.NONE,
        "Turning the camera {distance_m:.1f} m from the reticle defocuses the corners by "
        "{defocus_um:.0f} µm, which leaves their MTF{at} unsure by up to ± {margin:.2f}.",
        "Use a collimator, stand further back, or add a sweep through focus, which takes it out.",
    )
    TURNING_UNKNOWN = (
        "turning-unknown",
        Effect.NO_VERDICT,
        "Turning the camera at a finite distance defocuses the corners, by an amount that cannot be told "
        "without the {missing}.",
        "Give it, and analyse again.",
    )
    RETICLE_UNDESCRIBED = (
        "reticle-undescribed",
        Effect.NO_VERDICT,
        "The frames show a reticle of {seen} holes, and the panel file has {stated}. So neither the holes' "
        "size nor the distance is known.",
        "Describe the reticle in a panel file, and give that with --panel.",
    )
    COLLIMATOR_MISMATCH = (
        "collimator-mismatch",
        Effect.NO_VERDICT,
        "In this collimator the reticle's image gives a focal length of {seen_mm:.4g} mm, and the frames "
        "state {stated_mm:g} mm. So the reticle may not be at infinity.",
        "Check spacing_mm and collimator_mm in the panel file, and whether a teleconverter is mounted.",
    )
    BEAM_NARROW = (
        "beam-narrow",
        Effect.NO_VERDICT,
        "The collimator's beam does not fill the lens{at}, and so stops it down to f/{beam:.2g}.",
        "Use a wider collimator, or measure from that aperture on.",
    )
    POINTINGS_MISSED = (
        "pointings-missed",
        Effect.NO_PASS,
        "The reticle did not reach {count} of its {planned} places, so part of the field is not measured. "
        "{cause}",
    )

    # The bench.
    FOCUS_CREPT = (
        "focus-crept",
        Effect.NO_VERDICT,
        "The first exposure, repeated last, differs by {mtf:+.2f} in MTF: the focus has crept.",
        "Tape the rings, let the lens settle, and repeat the whole run.",
    )
    SCALE_CREPT = (
        "scale-crept",
        Effect.NO_VERDICT,
        "The first exposure, repeated last, is {scale:+.2%} in size: the zoom or the distance has crept.",
        "Tape the rings, let the lens settle, and repeat the whole run.",
    )
    PANEL_LOST = (
        "panel-lost",
        Effect.NO_VERDICT,
        "The first exposure, repeated last, shows no pinholes, so the lamp or the view was lost.",
        "Check the lamp and the view, and repeat the whole run.",
    )
    CREEP_UNCHECKED = (
        "creep-unchecked",
        Effect.UNCHECKED,
        "Creep was not checked: no frame since the last focusing has enough well-exposed PSFs.",
    )
    LENS_UNCONFIRMED = (
        "lens-unconfirmed",
        Effect.NO_VERDICT,
        "After an interruption the frames did not match the earlier ones, so another lens may be mounted.",
        "Check which lens it is, and measure it in a new run.",
    )
    DISTANCE_CHANGED = (
        "distance-changed",
        Effect.NO_VERDICT,
        "The distance to the panel changed from {first_mm:.0f} mm to {later_mm:.0f} mm during the run, which "
        "shifts the focus.",
        "Fasten the camera and the panel, and repeat the run.",
    )
    DISTANCE_UNCHECKED = (
        "distance-unchecked",
        Effect.UNCHECKED,
        "The distance was not watched throughout. {cause}",
    )
    SKEWED = "skewed", Effect.NONE, "{complaint}", "The operator went on."
    ON_PIXEL_GRID = (
        "on-pixel-grid",
        Effect.NONE,
        "Around {share:.0%} of the pinholes, all fall alike on the pixels, so their aliasing cannot cancel "
        "and values will be unsure or blank. Roll the camera by {roll_deg:.1f}°.",
        "The operator went on.",
    )
    ALIGNMENT_UNCHECKED = "alignment-unchecked", Effect.UNCHECKED, "The alignment is not confirmed. {cause}"
    WRONG_FOCAL_LENGTH = (
        "wrong-focal-length",
        Effect.NO_PASS,
        "The lens is at {actual_mm:g} mm, and should be at {wanted_mm:g} mm.",
        "The operator went on: measure it again at the protocol's focal length.",
    )
    WRONG_APERTURE = (
        "wrong-aperture",
        Effect.NO_VERDICT,
        "By its brightness against {first:aperture}, the frame is at about {seen:aperture}, not {aperture}.",
        "The operator accepted it: set the ring with care, and repeat the run.",
    )
    APERTURE_UNCHECKED = (
        "aperture-unchecked",
        Effect.UNCHECKED,
        "The ring's {aperture} was not checked: the centre is saturated or empty.",
    )
    REPEATED_FILE = (
        "repeated-file",
        Effect.NO_VERDICT,
        "The camera delivered the very same file for different releases. Such frames do not show the "
        "settings that they are listed under, and averaging them lowers no noise.",
        "Switch the camera off and on, and repeat the run.",
    )
    VIBRATION = (
        "vibration",
        Effect.READS_LOW,
        "Vibration{at}: {axis} contrast is {loss:.2f} lower at {worse_s:exposure} than at "
        "{better_s:exposure}, so the MTF may read low.",
        "Use mirror lock-up, an electronic first curtain or a stiffer support, and turn stabilisation off.",
    )
    SD_NOT_REACHED = (
        "sd-not-reached",
        Effect.NONE,
        "{aperture}: stopped after {rounds} frames of each exposure, at a mean sd of {sd:.4f}, short of the "
        "{target_sd:g} asked for.",
        "Raise `frames`, or brighten the lamp.",
    )
    STEPS_LOST = (
        "steps-lost",
        Effect.NONE,  # the sweep's frames are placed by their blur
        "Back at nominal focus after the sweep, MTF differs by {mtf:+.2f}: the drive did not find the very "
        "focus of the panel frames again.",
    )
    COARSE_FOCUS = (
        "coarse-focus",
        Effect.READS_LOW,
        "No step of the focus drive is on the peak{at}: the nearest costs the centre about {loss:.2f} of "
        "MTF at {frequency_lp_mm:g} lp/mm.",
        "Use the drive's shortest steps (focuser.step_size), or focus by hand.",
    )
    BETWEEN_POSITIONS = (
        "between-positions",
        Effect.NO_VERDICT,
        "The chart{at} is of the bracket's sharpest position, which is {distance} from the centre's best "
        "focus. Tilt and curvature do not depend on that.",
        "To judge its MTF, take frames at best focus and analyse them without --through-focus.",
    )
    SWEEP_UNPLACED = (
        "sweep-unplaced",
        Effect.NO_VERDICT,
        "The places of the sweep by hand{at} cannot be told, so its tilt and curvature may be wrong. {cause}",
    )
    SKEW_IN_TILT = (
        "skew-in-tilt",
        Effect.NO_VERDICT,
        "What the chart's skew adds to the tilt is not known, so the tilt includes it.",
        "Use a regular chart of squares, and give its period or its distance.",
    )
    PHOTO_FOCUS_UNCONFIRMED = (
        "photo-focus-unconfirmed",
        Effect.NONE,
        "After an interruption, the photographs' focus could not be confirmed as the panel's.",
    )

    # Points and edges.
    UNTESTED_IMPORT = (
        "untested-import",
        Effect.NONE,
        "Imported from a .mat file. Its layout is known from other people's readers and is untested on a "
        "real file.",
        "Check that the PSF mosaic looks plausible.",
    )

    # Sensors and benches.
    PHASE_DETECTION = (
        "phase-detection",
        Effect.NONE,
        "The camera filled in {share:.1%} of its pixels, in a pattern of {rows} rows, as it does for "
        "phase-detection autofocus. They were left out.",
    )
    LOSSY = (
        "lossy",
        Effect.NONE,
        "The frames{at} are stored as {kind} stores them, in coarse steps beside bright pixels. The margin "
        "covers that.",
        "Set the camera to uncompressed or lossless RAW.",
    )
    STEADY_SHAKE = (
        "steady-shake",
        Effect.READS_LOW,
        "Every frame{at} is smeared alike, by {length_px:.1f} px at {angle_deg:.0f}° from the rows. That "
        "is shake, unless the lens is decentred. The margin covers the MTF without it.",
        "Turn stabilisation off, and use an electronic shutter or a stiffer support. If the smear then "
        "turns with the lens, it is the lens's own.",
    )
    LARGE_HOLES = (
        "large-holes",
        Effect.READS_LOW,
        "The points{at} are discs, as from holes of {seen_um:.0f} µm, but the panel's are said to be "
        "{stated_um:g} µm. The margin covers the difference.",
        "Give the right hole diameter and spacing with --panel. If they are right, the lens is out of focus, "
        "or the files have a tone curve that --gamma must name.",
    )
    GHOST = (
        "ghost",
        Effect.NONE,
        "A ghost image{at} holds {share:.1%} of the light. It was left out of the PSFs, and the margin "
        "covers it.",
        "If the lens has a filter, take it off.",
    )
    ABOVE_DIFFRACTION = (
        "above-diffraction",
        Effect.NO_PASS,
        "The MTF{at} reads {mtf:.2f} at {frequency_lp_mm:.3g} lp/mm, where diffraction and the pixel allow "
        "{limit:.2f} at most.",
        "Check the f-number, the pixel pitch and any holes' size under --panel, and give unsharpened frames.",
    )
    NO_PATCHES = (
        "no-patches",
        Effect.NO_VERDICT,
        "Veiling glare{at} was not measured.",
        "Tape a few opaque patches on the pinhole panel, as the bench guide shows, and use the default "
        "method.",
    )
    HAZE_UNCHECKED = (
        "haze-unchecked",
        Effect.UNCHECKED,
        "Light was counted to about {reach_px} px from each {source}, so haze was not judged: a fogged "
        "lens would read as a clean one.",
        "To measure haze, use a pinhole panel with a few opaque patches, as the bench guide shows.",
    )

    # Photographs.
    OUT_OF_FOCUS = (
        "out-of-focus",
        Effect.READS_LOW,
        "The photographs{at} are probably out of focus, and the lens better than this: the MTF at "
        "{frequency_lp_mm:.3g} lp/mm is {mtf:.2f} at best.",
        "Focus with care, and repeat.",
    )
    MAY_BE_DEFOCUSED = (
        "may-be-defocused",
        Effect.READS_LOW,
        "The photographs{at} may be out of focus: their blur looks like that, though a soft lens's can too. "
        "The figures are lower bounds.",
        "Add other flat or distant scenes, focusing afresh on each.",
    )
    MAY_BE_SHAKEN = (
        "may-be-shaken",
        Effect.READS_LOW,
        "The photographs{at} may be shaken: their blur looks like that, though a decentred lens's can too. "
        "The figures are lower bounds.",
        "Repeat on a tripod, or with a shorter exposure.",
    )
    SOFT_IN_FEW_SCENES = (
        "soft-in-few-scenes",
        Effect.READS_LOW,
        "The photographs{at} are soft everywhere, and show too few scenes to tell a soft lens from missed "
        "focus, shake or a soft subject. The figures are lower bounds.",
        "Shoot {needed} or more different scenes, focusing afresh on each.",
    )
    UNEVEN_FOCUS = (
        "uneven-focus",
        Effect.READS_LOW,
        "The photographs{at} are much sharper in some parts than in others, so little of them is in best "
        "focus. The figures are lower bounds on that focus, which can hide curvature and tilt.",
        "Shoot flat or distant scenes.",
    )
    SMOOTHED_NOISE = (
        "smoothed-noise",
        Effect.READS_LOW,
        "The noise of the photographs{at} is smoothed, so they were resampled or denoised, and that blur is "
        "counted with the lens's. The figures are lower bounds.",
        "Give full-size RAW files, taken with noise reduction off.",
    )
    ONE_WAY_BLUR = (
        "one-way-blur",
        Effect.READS_LOW,
        "The blur{at} runs the same way across the whole frame. That is camera shake, a subject whose detail "
        "runs one way, or a decentred lens.",
        "Repeat on a tripod, with other scenes, to tell which.",
    )
    HIGH_ISO = (
        "high-iso",
        Effect.NO_VERDICT,
        "Every photograph{at} is above ISO {iso:g}, noisier than any trained on.",
        "Repeat at a lower ISO.",
    )
    CAMERA_JPEG = (
        "camera-jpeg",
        Effect.NO_VERDICT,
        "The frames{at} are JPEGs. These figures are the camera's processing as much as the lens: its "
        "sharpening, noise reduction and tone curve.",
        "To judge the lens, shoot RAW.",
    )
    T_STOP = (
        "t-stop",
        Effect.NONE,
        "The aperture is T{t_stop:g}. It is listed as that f-number; the true one is a little smaller.",
    )
    RESIZED = (
        "resized",
        Effect.NO_VERDICT,
        "The frames{at} are resized from a sensor {sensor_px} px wide, so the resampling's blur is included.",
        "Give full-size RAW files.",
    )
    PITCH_UNCHECKED = (
        "pitch-unchecked",
        Effect.UNCHECKED,
        "The pixel pitch, {pitch_um:.3g} µm, is from Canon's EXIF, which is wrong for some bodies.",
        "Check it, and give the body a row in your own sensors.csv.",
    )
    DEMOSAICED = (
        "demosaiced",
        Effect.NO_VERDICT,
        "The frames{at} are already demosaiced, so that step's blur or sharpening is included.",
        "Give the RAW files.",
    )

    # Raised by a verdict: why a figure with a limit cannot be judged.
    NO_RESULT = "no-result", Effect.NO_VERDICT, "{cause}"
    FOCAL_LENGTH_MISSING = (
        "focal-length-missing",
        Effect.NO_PASS,
        "There is no result for {focal_length_mm:g} mm.",
        "Measure the lens at {focal_length_mm:g} mm, and check all its results together.",
    )
    FOCAL_LENGTH_UNKNOWN = (
        "focal-length-unknown",
        Effect.NO_VERDICT,
        "The limits depend on the focal length, which is unknown.",
        "Analyse again with --focal-length.",
    )
    APERTURE_MISSING = (
        "aperture-missing",
        Effect.NO_VERDICT,
        "This result has no chart{at}.",
        "Measure the lens{at}.",
    )
    APERTURE_UNKNOWN = (
        "aperture-unknown",
        Effect.NO_VERDICT,
        "The limits depend on the aperture, which is unknown.",
        "Analyse again with --f-number.",
    )
    CHANNEL_MISSING = (
        "channel-missing",
        Effect.NO_VERDICT,
        "Limits are for green, and there is no green chart{at}.",
        "Analyse again with the green channel.",
    )
    BEYOND_NYQUIST = (
        "beyond-nyquist",
        Effect.NO_VERDICT,
        "This sensor resolves only {nyquist_lp_mm:.0f} lp/mm.",
        "Lower the limit's frequency.",
    )
    ZONE_UNCOVERED = (
        "zone-uncovered",
        Effect.NO_VERDICT,
        "Too little of a zone has figures{at}.",
        "Repeat{at} with the target reaching into every corner, and lit well enough there.",
    )
    ZONE_WITHOUT_EDGES = (
        "zone-without-edges",
        Effect.NO_VERDICT,
        "Too little of a zone has figures{at}.",
        "Repeat{at} with a chart of squares that face the centre (mtflab target squares) reaching into every "
        "corner, and lit well enough there.",
    )
    ZONE_WITHOUT_DETAIL = (
        "zone-without-detail",
        Effect.NO_VERDICT,
        "Too little of a zone has figures{at}.",
        "Add photographs with sharp detail there, or measure the lens on the panel.",
    )
    FEW_SCENES = (
        "few-scenes",
        Effect.NO_VERDICT,
        "Missed focus, shake and soft subjects lower an estimate, so a lens fails on one only where {needed} "
        "different scenes agree. This has {scenes}{at}.",
        "Estimate again from more scenes, focusing afresh on each, or measure the lens on the panel.",
    )
    TOO_SOFT = (
        "too-soft",
        Effect.NO_PASS,
        "Even the centre has almost no contrast{at}, so the image is too soft to show an asymmetry.",
        "Focus again and repeat. If that is the lens's best, set the limit at a lower frequency.",
    )
    BEST_FOCUS_SEEN = (
        "best-focus-seen",
        Effect.NO_PASS,
        "Photographs show each place at the best focus seen, so they never clear a lens of tilt.",
        "Measure the lens on the panel.",
    )
    NO_SWEEP = (
        "no-sweep",
        Effect.NO_VERDICT,
        "Tilt was not measured.",
        "Sweep through focus on the panel, far enough for the corners to pass through theirs.",
    )
    FIGURE_UNDETERMINED = (
        "figure-undetermined",
        Effect.NO_VERDICT,
        "{figure} was not measured{at}.",
        "{cause}",
    )
    SHORT_OF_CORNER = (
        "short-of-corner",
        Effect.NO_PASS,
        "{figure} is known{at} only to {height:.0%} of the way to the corner, where its limit holds.",
        "Repeat with a target that reaches into the corners.",
    )
    NOT_FROM_PHOTOGRAPHS = (
        "not-from-photographs",
        Effect.NO_VERDICT,
        "A scene's depth and focus can cause or hide a change or an aberration, so an estimate does not "
        "judge those.",
        "Measure the lens on the panel.",
    )
    NO_HISTORY = (
        "no-history",
        Effect.NO_VERDICT,
        "The limits ask for the change since this copy's last visit, and no earlier result of it was given.",
        "Name the folder of earlier results, as the limits' history.",
    )
    HISTORY_UNNAMED = (
        "history-unnamed",
        Effect.NO_VERDICT,
        "This lens has no id or serial number, so its last visit cannot be found.",
        "Analyse it again with its lens id.",
    )
    HISTORY_UNUSABLE = (
        "history-unusable",
        Effect.NO_VERDICT,
        "The change since this copy's last visit cannot be told. {cause}",
    )
    NO_LIMITS_FOR_MODEL = (
        "no-limits-for-model",
        Effect.NO_VERDICT,
        "No file in {folder} is for the lens '{own}' on this camera.{nearest}",
        "Add one with that lens_model, or a default.yaml.",
    )
    OTHER_LIMITS = (
        "other-limits",
        Effect.NO_VERDICT,
        "These limits are for the {aspect} '{wanted}', and this is '{own}'.",
        "Give its own limits.",
    )
    SENSOR_DIVIDED_OUT = (
        "sensor-divided-out",
        Effect.NO_VERDICT,
        "Limits are for lens times sensor, and here the sensor is divided out.",
        "Check the original.",
    )
    PAPER_METHOD = (
        "paper-method",
        Effect.NO_VERDICT,
        "The paper's recipe reads low on pinholes and high on stars, so its MTF is not judged.",
        "Extract the frames with the default method.",
    )
    REFERENCE_UNUSABLE = "reference-unusable", Effect.NO_VERDICT, "{cause}", "Then run mtflab check."
    OWN_REFERENCE = (
        "own-reference",
        Effect.NO_PASS,
        "This lens is its own reference, which would take its faults for the bench's.",
        "Check it without a reference, or against another lens.",
    )

    # Raised by a verdict: what its limits leave out.
    SHARPNESS_UNCHECKED = (
        "sharpness-unchecked",
        Effect.UNCHECKED,
        "These limits ask nothing of sharpness, so a lens that is soft all over meets them.",
    )
    SYMMETRY_UNCHECKED = (
        "symmetry-unchecked",
        Effect.UNCHECKED,
        "These limits do not compare one side of the frame with another.",
    )
    TILT_UNCHECKED = (
        "tilt-unchecked",
        Effect.UNCHECKED,
        "These limits do not judge tilt. At one focus, it can soften both sides alike.",
    )
    CHANGE_UNCHECKED = (
        "change-unchecked",
        Effect.UNCHECKED,
        "The history holds no earlier result of this copy, so this is taken for its first visit.",
    )
    FOCAL_LENGTH_UNCHECKED = (
        "focal-length-unchecked",
        Effect.UNCHECKED,
        "The lens was also measured at {focal_length_mm:g} mm, which this verdict leaves out.",
    )
    WIDEST_UNCHECKED = (
        "widest-unchecked",
        Effect.UNCHECKED,
        "The lens opens to {aperture}, where faults show most, and no figure was judged there.",
    )
    OPEN_APERTURE_UNCHECKED = (
        "open-aperture-unchecked",
        Effect.UNCHECKED,
        "Nothing says how far the lens opens, so {aperture} is taken for wide open.",
    )

    # Format version 1.
    AGREEMENT_UNCHECKED = (
        "agreement-unchecked",
        Effect.UNCHECKED,
        "An earlier mtflab averaged these frames without testing that they show one lens at one focus.",
        "Analyse them again.",
    )
    # A sentence of format version 1 that no release is known to have written.
    UNRECOGNISED = "unrecognised", Effect.NO_PASS, "{sentence}", "Analyse the frames again."


@dataclass(frozen=True)
class Doubt:
    """Its scope is the whole lens, unless `f_number`, `zones` or `of_sweep` narrows it."""

    code: Code
    facts: Mapping[str, str | int | float | None] = field(default_factory=dict)
    f_number: float | None = None
    zones: tuple[str, ...] = ()  # as limits name them
    of_sweep: bool = False  # it touches what a sweep gives, and not the chart at nominal focus
    sentence: str | None = None  # what format version 1 stored in place of the facts

    def __post_init__(self) -> None:
        try:
            self.text  # noqa: B018
        except (LookupError, TypeError) as error:
            raise ValueError(f"the doubt '{self.code}' lacks a fact: {error}") from None

    @property
    def effect(self) -> Effect:
        return self.code.effect

    @property
    def finding(self) -> str:
        return self.sentence or self._worded(self.code.finding)

    @property
    def cure(self) -> str:
        return self._worded(self.code.cure)

    @property
    def topic(self) -> str | None:
        """What went untested, in a word or two, for the codes that are named after it."""
        if self.code in (Code.COPY_UNNAMED, Code.AGREEMENT_UNCHECKED):
            return "mixed copies"
        if self.code is Code.WIDEST_UNCHECKED and self.f_number:
            return format_f_number(self.f_number)
        topic, is_named, _ = self.code.partition("-unchecked")
        length_mm = self.facts.get("focal_length_mm")
        return (f"{length_mm:g} mm" if length_mm else topic.replace("-", " ")) if is_named else None

    @property
    def text(self) -> str:
        return self.sentence or f"{self.finding} {self.cure}".strip()

    def described(self) -> dict[str, Any]:
        """For the JSON that other programs read."""
        scope = {"f_number": self.f_number, "zones": self.zones, "of_sweep": self.of_sweep}
        return {"code": self.code, "effect": self.effect, **scope, "facts": self.facts, "text": self.text}

    def _worded(self, template: str) -> str:
        aperture = _FORMATTER.format_field(self.f_number, "aperture")
        at = f" at {aperture}" if self.f_number else ""
        return _FORMATTER.vformat(template, (), {"aperture": aperture, "at": at, **self.facts})


class FramesDisagreeError(InputError):
    """The frames of one setting show more than one lens or focus. The message names the files of each set."""


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "aperture":
            return format_f_number(value) if value else "an unknown aperture"
        return format_exposure(value) if format_spec == "exposure" else format(value, format_spec)


_FORMATTER = _Formatter()
