"""`mtflab target`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mtflab.core.errors import InputError


def target(
    kind: Annotated[
        str,
        Argument(
            metavar="KIND",
            help="joshi for `estimate`, squares for `edges`, or pinholes for a panel or a reticle. Or "
            "advice, to learn which suits your lenses and your room.",
        ),
    ] = "joshi",
    out: Annotated[Path | None, Option("--out", metavar="FILE", help="A .pdf or .svg file to write.")] = None,
    size: Annotated[
        str | None,
        Option(metavar="PAPER", help="Of the whole pattern: A0-A4, or 900x600 in mm.  [default: A1]"),
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="PAPER", help="Tile onto sheets of this size, such as A4 or A3.")
    ] = None,
    period: Annotated[
        str | None, Option(metavar="MM", help="Of the pattern.  [default: 25; squares: 40]")
    ] = None,
    panel: Annotated[
        str | None,
        Option("--panel", metavar="PANEL", help="A panel file, or a built-in name.  [default: bauer2018]"),
    ] = None,
    patches: Annotated[
        bool, Option(help="Leave a few patches of the pinhole film without holes, for measuring haze.")
    ] = True,
    dpi: Annotated[
        float | None, Option(metavar="N", help="The printer's resolution.  [default: 600; pinholes: 2400]")
    ] = None,
    pixel_pitch: Annotated[
        float | None, Option(metavar="UM", help="The camera's, for the least distance.  [default: 4]")
    ] = None,
    focal_length: Annotated[
        float | None, Option(metavar="MM", help="The lens's, to state distances in metres.")
    ] = None,
    lens: Annotated[
        list[str] | None,
        Option("--lens", metavar="LENS", help="For advice, once for each lens: 50, 400/5.6 or 24-70/2.8."),
    ] = None,
    room: Annotated[
        str | None, Option(metavar="LENGTH", help="For advice: its free length, such as 6m.")
    ] = None,
    sensor: Annotated[
        str | None, Option(metavar="WxH", help="For advice: the camera's pixels.  [default: 8688x5792]")
    ] = None,
    magnification: Annotated[
        str | None, Option(metavar="RATIO", help="For advice on a close-up, such as 1:1.")
    ] = None,
) -> None:
    """Write a test chart at true scale, as PDF or SVG, or say which target suits."""
    from mtflab import jobs
    from mtflab.cli.terminal import console

    if kind.lower() == "advice":
        from mtflab.cli.target_advice import advice_lines

        if out or not room:
            raise InputError(
                "Advice takes --lens and --room, as in --lens 50/1.8 --room 6m, and writes no file."
            )
        lenses = lens or ([f"{focal_length:g}"] if focal_length else [])
        advice = jobs.target_advice(
            lenses, room, sensor=sensor, pixel_pitch=pixel_pitch, magnification=magnification
        )
        console().print("\n".join(advice_lines(advice)))
        return
    if lens or room or sensor or magnification:
        raise InputError("--lens, --room, --sensor and --magnification are for `mtflab target advice`.")
    if out is None:
        raise InputError("Give --out, with a .pdf or .svg file to write.")
    written = jobs.target(
        kind,
        out,
        size=size,
        sheet=sheet,
        period=period,
        panel=panel,
        patches=patches,
        dpi=dpi,
        pixel_pitch=pixel_pitch,
        focal_length=focal_length,
    )
    chart, files = written.chart, written.files
    sheets = f", on {written.sheet_count} sheets" if written.sheet_count > 1 else ""
    for line in (
        f"{chart.title}: {chart.width_mm:g} x {chart.height_mm:g} mm{sheets}.",
        f"Wrote {files[0]}{f' to {files[-1]}' if files[1:] else ''}. Print at 100%; check the scale bars.",
        chart.least_distance,
        *chart.advice,
    ):
        console().print(line)


def register(app: typer.Typer) -> None:
    app.command()(target)
