"""`mtflab estimate`."""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument, Option, Typer

from mtflab.cli import options
from mtflab.core.signatures import spelled_out


def register(app: Typer) -> None:
    app.command()(estimate)


@spelled_out
def estimate(
    photos: Annotated[list[Path], Argument(metavar="PHOTOS...", help="Frames, folders of them, or runs.")],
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
    focal_tolerance: Annotated[
        float, Option(metavar="PERCENT", help="Pool focal lengths that differ by no more than this.")
    ] = 1,
    **shared: Unpack[options.InputFlags],
) -> None:
    """Estimate the MTF from ordinary photographs."""
    from mtflab import jobs
    from mtflab.cli.analysing import run_analysis

    run_analysis(
        jobs.estimate,
        photos,
        out,
        reference=reference,
        model=model,
        scene=scene,
        calibration=calibration,
        focal_tolerance=focal_tolerance / 100,
        **shared,
    )
