"""`mtflab extract`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mtflab.cli import options


def register(app: Typer) -> None:
    app.command()(extract)


def extract(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Runs, folders of frames, or frames.")],
    out: options.Out,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="default, or paper for the published recipe, which reads low."),
    ] = None,
    panel: Annotated[
        str | None,
        Option("--panel", metavar="PANEL", help="A panel file.  [default: 150 µm holes, 25 mm apart]"),
    ] = None,
    channels: Annotated[
        str | None,
        Option(metavar="LIST", help="Of red, green and blue, separated by commas.  [default: all]"),
    ] = None,
    frequencies: options.Frequencies = None,
    pixel_pitch: options.PixelPitch = None,
    f_number: options.FNumber = None,
    focal_length: options.FocalLength = None,
    lens_id: options.LensId = None,
    operator: options.OperatorName = None,
    note: options.Note = None,
) -> None:
    """Measure PSFs and MTF from a run, or from frames of pinholes or stars."""
    from mtflab import jobs
    from mtflab.cli.analysing import run_analysis

    run_analysis(
        jobs.extract,
        inputs,
        out,
        channels,
        method=method,
        panel=panel,
        frequencies=frequencies,
        pixel_pitch=pixel_pitch,
        f_number=f_number,
        focal_length=focal_length,
        lens_id=lens_id,
        operator=operator,
        note=note,
    )
