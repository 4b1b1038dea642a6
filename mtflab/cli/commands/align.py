"""`mtflab align`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Exit, Option, Typer

from mtflab.cli import options
from mtflab.core.signatures import spelled_out


def register(app: Typer) -> None:
    app.command()(align)


@spelled_out
def align(
    frames: Annotated[
        list[Path] | None,
        Argument(metavar="[FRAME...]", help="Stored frames to judge, in place of the camera's."),
    ] = None,
    bench: Annotated[
        str | None,
        Option("--bench", metavar="BENCH", help="A bench file, or a built-in name such as simulated."),
    ] = None,
    target: options.Target = None,
    panel: Annotated[
        str | None, Option("--panel", metavar="PANEL", help="A panel file.  [default: the bench's]")
    ] = None,
    period: Annotated[
        str | None,
        Option("--period", metavar="LENGTH", help="Of the chart's squares.  [default: the bench's, or 40mm]"),
    ] = None,
    tolerance: Annotated[
        float | None, Option(metavar="DEGREES", help="For yaw and pitch.  [default: 0.2]")
    ] = None,
    focal_length: options.FocalLength = None,
    **reading: Unpack[options.ReadingFlags],
) -> None:
    """Show how the camera stands to the target, and which way to move it. Exit 0 once it is aligned."""
    from mtflab.cli.terminal import Terminal
    from mtflab.jobs import aligning

    with Terminal() as terminal:
        alignment = aligning.align(
            frames or (),
            bench=bench,
            target=target,
            panel=panel,
            period=period,
            tolerance=aligning.TOLERANCE_DEG if tolerance is None else tolerance,
            focal_length=focal_length,
            attendant=terminal,
            progress=terminal,
            **reading,
        )
    if alignment.is_aligned:
        print(f"Aligned: yaw and pitch are within {alignment.tolerance_deg:g}°.")
    else:
        cure = "" if alignment.pose.skew else " Give the focal length with --focal-length MM."
        print(f"Not aligned.{cure}" if alignment.moves else f"The alignment is not confirmed.{cure}")
        raise Exit(1)
