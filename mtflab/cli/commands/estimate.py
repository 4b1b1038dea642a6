"""`mtflab estimate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mtflab.cli import options


def register(app: Typer) -> None:
    app.command()(estimate)


def estimate(
    photos: Annotated[list[Path], Argument(metavar="PHOTOS...", help="RAW files, folders of them, or runs.")],
    out: options.Out,
    reference: Annotated[
        Path | None,
        Option(metavar="RESULT", help="A bench result of this lens, to show beside the estimate."),
    ] = None,
    scene: Annotated[
        str,
        Option(
            metavar="KIND", help="flat or distant if all of it lies in one plane of focus; otherwise deep."
        ),
    ] = "deep",
    calibration: Annotated[
        Path | None,
        Option(metavar="PATH", help="A defocus calibration, to leave out what is off the plane in focus."),
    ] = None,
    model: Annotated[str, Option("--model", metavar="MODEL", help="What mtflab train wrote.")] = "default",
    channels: Annotated[
        str | None,
        Option(metavar="LIST", help="Of red, green and blue, separated by commas.  [default: green]"),
    ] = None,
    frequencies: options.Frequencies = None,
    pixel_pitch: options.PixelPitch = None,
    f_number: options.FNumber = None,
    focal_length: options.FocalLength = None,
    focal_tolerance: Annotated[
        float, Option(metavar="PERCENT", help="Pool focal lengths that differ by no more than this.")
    ] = 1,
    lens_id: options.LensId = None,
    operator: options.OperatorName = None,
    note: options.Note = None,
) -> None:
    """Estimate the MTF from ordinary photographs."""
    from mtflab import jobs
    from mtflab.cli.analysing import run_analysis

    run_analysis(
        jobs.estimate,
        photos,
        out,
        channels,
        reference=reference,
        model=model,
        scene=scene,
        calibration=calibration,
        frequencies=frequencies,
        pixel_pitch=pixel_pitch,
        f_number=f_number,
        focal_length=focal_length,
        focal_tolerance=focal_tolerance / 100,
        lens_id=lens_id,
        operator=operator,
        note=note,
    )
