"""`mtflab edges`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mtflab.cli import options
from mtflab.core.errors import InputError


def register(app: Typer) -> None:
    app.command()(edges)


def edges(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Frames of a chart, or their folders.")],
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="Folder to write to. Optional with --roi.")
    ] = None,
    roi: Annotated[
        str | None,
        Option(
            "--roi",
            metavar="X,Y,W,H",
            help="Measure only the edge in this rectangle of pixels, or in 'all' of the image, in cycles "
            "per pixel. Takes 8-bit TIFF and PNG too.",
        ),
    ] = None,
    channels: Annotated[
        str | None, Option(metavar="LIST", help="Of red, green and blue, with commas.  [default: all]")
    ] = None,
    frequencies: options.Frequencies = None,
    pixel_pitch: options.PixelPitch = None,
    f_number: options.FNumber = None,
    focal_length: options.FocalLength = None,
    lens_id: options.LensId = None,
    operator: options.OperatorName = None,
    note: options.Note = None,
) -> None:
    """Measure MTF from the slanted edges of a chart, or from one edge."""
    if roi is not None:
        for_charts = (channels, frequencies, f_number, focal_length, lens_id, operator, note)
        if inputs[1:] or any(value is not None for value in for_charts):
            raise InputError("--roi takes one image, and of the other options only --out and --pixel-pitch.")
        _one_edge(inputs[0], roi, out, pixel_pitch)
        return
    if out is None:
        raise InputError("Give --out DIR for a chart's result, or --roi X,Y,W,H (or --roi all) for one edge.")

    from mtflab import jobs
    from mtflab.cli.analysing import run_analysis

    run_analysis(
        jobs.edges,
        inputs,
        out,
        channels,
        lens_id=lens_id,
        operator=operator,
        note=note,
        pixel_pitch=pixel_pitch,
        frequencies=frequencies,
        focal_length=focal_length,
        f_number=f_number,
    )


def _one_edge(image: Path, roi: str, out: Path | None, pitch_um: float | None) -> None:
    from mtflab.cli.single_edge import edge_lines
    from mtflab.cli.terminal import console
    from mtflab.frames.pitch import check_pitch
    from mtflab.jobs.edge_reading import SFR_FILE, edge_sfr

    check_pitch(pitch_um)
    console().print("\n".join(edge_lines(edge_sfr(image, roi, out), pitch_um)))
    if out is not None:
        console().print(f"\nTable to 1 cycle/px: {out / SFR_FILE}")
