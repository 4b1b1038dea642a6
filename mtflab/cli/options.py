"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, TypedDict

from typer import Option

Out = Annotated[Path, Option("--out", metavar="DIR", help="Folder to write to.")]
BenchName = Annotated[
    str, Option("--bench", metavar="BENCH", help="A bench file, or a built-in name such as simulated.")
]
LensId = Annotated[str | None, Option("--lens-id", help="Your own label for this copy of the lens.")]
OperatorName = Annotated[str | None, Option("--operator", help="Who made the measurement.")]
Note = Annotated[str | None, Option("--note", help="Free text, kept with the result.")]
PixelPitch = Annotated[
    float | None, Option("--pixel-pitch", metavar="UM", help="Pixel pitch in µm, where it is not known.")
]
FNumber = Annotated[
    str | None, Option("--f-number", metavar="N", help="Aperture of the frames whose EXIF has none.")
]
FocalLength = Annotated[
    float | None, Option("--focal-length", metavar="MM", help="Focal length of frames whose EXIF has none.")
]
Target = Annotated[
    str | None, Option("--target", metavar="NAME", help="panel or chart.  [default: the bench's]")
]
Frequencies = Annotated[
    str | None,
    Option(
        "--frequencies",
        metavar="LIST",
        help="In lp/mm, separated by commas. `edges` also takes 0.1,0.2cy/px and 1000lw/ph."
        "  [default: 10,20,30,40]",
    ),
]
ReferenceMountings = Annotated[
    Path | None,
    Option("--reference", metavar="DIR", help="Three or more mountings of a sound lens on the same camera."),
]


class ReadingFlags(TypedDict, total=False):
    """As the jobs' `ReadingFlags`."""

    pixel_pitch: PixelPitch
    bayer: Annotated[
        str | None,
        Option("--bayer", metavar="ORDER", help="Of a mosaic saved as grey, such as RGGB; or mono."),
    ]
    black: Annotated[float | None, Option("--black", metavar="LEVEL", help="The file's value for no light.")]
    white: Annotated[float | None, Option("--white", metavar="LEVEL", help="The file's value at saturation.")]
    gamma: Annotated[
        str | None,
        Option(
            "--gamma", metavar="CURVE", help="1 for linear values; or srgb or a power, such as 2.2, to undo."
        ),
    ]


class InputFlags(ReadingFlags, total=False):
    """As the jobs' `InputFlags`."""

    f_number: Annotated[
        list[str] | None,
        Option(
            "--f-number",
            metavar="N",
            help="Aperture of the frames whose EXIF has none: 2.8 or T2.1 for all, from-names for folders or "
            "files named like f2.8, or NAME=2.8, which may be repeated.",
        ),
    ]
    focal_length: FocalLength
    lens_model: Annotated[
        str | None, Option("--lens-model", metavar="NAME", help="For frames that name no lens.")
    ]
    lens_id: LensId
    operator: OperatorName
    note: Note
    channels: Annotated[
        str | None,
        Option(
            metavar="LIST", help="Of red, green and blue, with commas.  [default: all; green in estimate]"
        ),
    ]
    frequencies: Frequencies


class BracketFlags(InputFlags, total=False):
    """As the jobs' `BracketFlags`."""

    through_focus: Annotated[
        bool | None,
        Option("--through-focus", help="The frames are a focus bracket, shot from near to far. Gives tilt."),
    ]
    reverse: Annotated[bool | None, Option("--reverse", help="The bracket runs the other way.")]
    positions: Annotated[
        str | None,
        Option(
            "--positions",
            metavar="LIST",
            help="Of a bracket's frames, with commas, in any even unit that rises from near to far.",
        ),
    ]
    step_um: Annotated[
        float | None,
        Option(
            "--step-um", metavar="UM", help="How far one unit of those, or of a focuser, moves the image."
        ),
    ]


LimitsFileOrFolder = Annotated[
    str | None,
    Option(
        "--limits",
        metavar="PATH",
        help="A limits file, starter, or a folder with a file for each lens model.  "
        "[default: those of the run's protocol]",
    ),
]
