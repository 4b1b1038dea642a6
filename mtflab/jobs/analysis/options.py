"""The keyword arguments that the jobs on stored frames share, and what they come to once they are checked."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

from mtflab.core.units import Frequencies, parse_frequencies_lp_mm
from mtflab.frames.apertures import GivenApertures, StatedApertures
from mtflab.frames.frame import FrameInfo
from mtflab.frames.pitch import check_pitch
from mtflab.frames.read_options import ReadOptions, parse_read_options
from mtflab.jobs.analysis.labels import Labels

Input = str | Path | FrameInfo


class ReadingOptions(TypedDict, total=False):
    """What a file may not say of its pixels. Each is as the command's option of that name."""

    pixel_pitch: Annotated[float | None, "In µm, for frames whose pitch is not known."]
    bayer: Annotated[str | None, "The order of a mosaic that was saved as grey, such as `RGGB`; or `mono`."]
    black: Annotated[float | None, "A file's value for no light."]
    white: Annotated[float | None, "A file's value at saturation."]
    gamma: Annotated[float | str | None, "1 for linear values; or `srgb` or a power, such as 2.2, to undo."]


class InputOptions(ReadingOptions, total=False):
    """Those of `extract`, `edges` and `estimate`."""

    f_number: Annotated[
        GivenApertures | None,
        "For frames that state none: 2.8, `T2.1`, `from-names`, or a mapping from names of files or folders.",
    ]
    focal_length: Annotated[float | None, "In mm, for frames that state none."]
    lens_model: Annotated[str | None, "For frames that name no lens."]
    lens_id: Annotated[str | None, "Your own label for this copy of the lens."]
    operator: Annotated[str | None, "Who made the measurement."]
    note: Annotated[str | None, "Free text, kept with the result."]
    channels: Annotated[
        str | Sequence[str] | None, "Of `red`, `green` and `blue`. By default all, and green in `estimate`."
    ]
    frequencies: Annotated[Frequencies | None, "Those to chart, in lp/mm. By default 10, 20, 30 and 40."]


class BracketOptions(InputOptions, total=False):
    """Those of `extract` and `edges`."""

    through_focus: Annotated[bool | None, "The frames are a focus bracket, shot from near to far."]
    reverse: Annotated[bool | None, "The bracket runs the other way."]
    positions: Annotated[
        str | Sequence[float] | None, "Of a bracket's frames, in any even unit that rises from near to far."
    ]
    step_um: Annotated[float | None, "How far one unit of those, or of a FITS focuser, moves the image."]


@dataclass(frozen=True)
class GivenOptions:
    """None is not given."""

    pitch_um: float | None
    reading: ReadOptions
    apertures: StatedApertures
    focal_length_mm: float | None
    lens_model: str | None
    labels: Labels
    channels: tuple[str, ...] | None
    frequencies_lp_mm: tuple[float, ...] | None

    @classmethod
    def of(cls, options: InputOptions) -> "GivenOptions":
        frequencies, channels = options.get("frequencies"), options.get("channels") or ()
        labels = options.get("lens_id"), options.get("operator"), options.get("note")
        return cls(
            *reading_of(options),
            StatedApertures.parse(options.get("f_number")),
            options.get("focal_length"),
            (options.get("lens_model") or "").strip() or None,
            Labels(*(None if label is None else str(label) for label in labels)),
            tuple(channels.split(",") if isinstance(channels, str) else channels) or None,
            None if frequencies is None else parse_frequencies_lp_mm(frequencies),
        )


def reading_of(options: ReadingOptions) -> tuple[float | None, ReadOptions]:
    """The pitch in µm, and the rest."""
    check_pitch(options.get("pixel_pitch"))
    levels = options.get("black"), options.get("white")
    return options.get("pixel_pitch"), parse_read_options(options.get("bayer"), *levels, options.get("gamma"))


def paths_and_frames(inputs: Input | Iterable[Input]) -> tuple[list[Path], list[FrameInfo]]:
    given = [inputs] if isinstance(inputs, str | Path | FrameInfo) else list(inputs)
    if any(hasattr(one, "shape") for one in (inputs, *given)):
        raise TypeError("An array does not say what it holds. Make a frame of it with Frame.from_array.")
    paths = [Path(one).expanduser() for one in given if not isinstance(one, FrameInfo)]
    return paths, [one for one in given if isinstance(one, FrameInfo)]
