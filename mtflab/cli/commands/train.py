"""`mtflab train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mtflab.cli.options import Out


def train(
    out: Out,
    photos: Annotated[
        Path | None,
        Argument(metavar="PHOTOS", help="A folder of sharp pictures. Without, trains for the Joshi pattern."),
    ] = None,
    designs: Annotated[
        Path | None, Option("--designs", metavar="DIR", help="A folder of ray-traced lens designs (.npz).")
    ] = None,
    runs: Annotated[
        list[Path] | None,
        Option("--run", metavar="RESULT", help="A bench result whose PSFs to train on. May be repeated."),
    ] = None,
    start_from: Annotated[
        str | None,
        Option("--from", metavar="MODEL", help="Fine-tune this model; 'default' is the shipped one."),
    ] = None,
    architecture: Annotated[
        str | None,
        Option("--architecture", metavar="NAME", help="edges, compact or paper.  [default: edges]"),
    ] = None,
    steps: Annotated[
        int | None,
        Option("--steps", metavar="N", help="[default: 20000 for edges, else 30000; 2000 to fine-tune]"),
    ] = None,
    seed: Annotated[
        int, Option("--seed", metavar="N", help="Fixes the first weights and every example.")
    ] = 0,
    resume: Annotated[bool, Option("--resume", help="Continue from the checkpoint in --out.")] = False,
) -> None:
    """Train a model for estimate, or fine-tune one on your own bench runs."""
    from mtflab import jobs
    from mtflab.cli.terminal import Terminal, console

    with Terminal() as terminal:
        model = jobs.train(
            photos,
            out,
            designs=designs,
            runs=runs or (),
            start_from=start_from,
            architecture=architecture,
            steps=steps,
            seed=seed,
            resume=resume,
            progress=terminal,
        )
    console().print(f"Wrote {model}. Use it with: mtflab estimate PHOTOS --model {out} --out DIR")


def register(app: Typer) -> None:
    app.command()(train)
