"""`mtflab focus`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from mtflab.cli import options

if TYPE_CHECKING:
    from mtflab.results.focus import FocusCurve

_BAR_WIDTH = 44


def register(app: Typer) -> None:
    app.command()(focus)


def focus(
    bench: options.BenchName,
    target: options.Target = None,
    criterion: Annotated[
        str | None,
        Option(
            metavar="NAME", help="mtf for the most contrast, or rms for the smallest spots.  [default: mtf]"
        ),
    ] = None,
    aperture: Annotated[str | None, Option(metavar="N", help="To focus at.  [default: open]")] = None,
    live: Annotated[bool, Option("--live", help="A peak-hold meter for focusing by hand.")] = False,
    frames: Annotated[int | None, Option(metavar="N", help="The most to take.")] = None,
    protocol: Annotated[
        str | None, Option("--protocol", metavar="PROTOCOL", help="Take ISO and focus settings from this.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Folder to plot the focus curve in.")] = None,
    pixel_pitch: options.PixelPitch = None,
) -> None:
    """Focus the lens on the panel or the chart, and confirm it with a last frame."""
    from mtflab.cli.terminal import Terminal
    from mtflab.jobs import focusing

    with Terminal() as terminal:
        curve = focusing.focus(
            bench,
            out=out,
            protocol=protocol,
            target=target,
            criterion=criterion,
            aperture=aperture,
            live=live,
            frames=frames,
            pixel_pitch=pixel_pitch,
            attendant=terminal,
            progress=terminal,
        )
    if not live:
        print(*_plot(curve), sep="\n")


def _plot(curve: "FocusCurve") -> Iterator[str]:
    name, unit = ("RMS radius", " px") if curve.criterion == "rms" else ("MTF", "")
    yield f"frame   steps  {name}"
    frames = sorted(zip(curve.steps, curve.scores, range(1, len(curve.steps) + 1), strict=True))
    for steps, score, number in frames:
        bar = "#" * round(_BAR_WIDTH * score / max(curve.scores))
        yield f"{number:>5}{steps:>+8.0f}  {score:6.3f}  {bar}{'  < focus' * (number == len(frames))}"
    steps, score = curve.steps[-1], curve.scores[-1]
    yield f"In focus at {steps:+.0f} steps, confirmed by the last frame: {name} {score:.3f}{unit}."
    yield f"It took {curve.frames} frames in all. {curve.remaining}"
