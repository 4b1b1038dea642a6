"""`mtflab list`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mtflab.cli import options


def register(app: Typer) -> None:
    app.command("list")(list_lenses)


def list_lenses(
    folder: Annotated[Path, Argument(help="A folder of results, at any depth.")],
    lens: Annotated[str | None, Option(metavar="ID", help="Only this copy, by id or serial number.")] = None,
    model: Annotated[str | None, Option(metavar="TEXT", help="Only models with this in their name.")] = None,
    outcome: Annotated[
        list[str] | None,
        Option(
            metavar="WORD",
            help="Only these: pass, fail, close, not-judged; without limits, faulty and so on.",
        ),
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DAY", help="From this day: 2027-01-31, today, week, month, or 7d.")
    ] = None,
    until: Annotated[str | None, Option(metavar="DAY", help="Up to and including this day.")] = None,
    limits: options.LimitsFileOrFolder = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write a page that links to the reports, such as index.html."),
    ] = None,
) -> None:
    """List the lenses in a folder of results with their verdicts, the latest first."""
    from rich.cells import cell_len

    from mtflab.cli.terminal import Terminal
    from mtflab.core.text import counted, one_line
    from mtflab.jobs import listing

    with Terminal() as terminal:
        lenses = listing.list_lenses(
            folder,
            lens=lens,
            model=model,
            outcome=outcome,
            since=since,
            until=until,
            limits=limits,
            out=out,
            progress=terminal,
        )
    top = folder.expanduser().resolve()
    rows = [("Date", "Lens", "Outcome", "Model", "Folder", "Concern")] * bool(lenses) + [
        (
            one.when_shown,
            one.name,
            one.status,
            one.identity.lens_model or "",
            one.place_below(top),
            one.concern,
        )
        for one in lenses
    ]
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]
    counts = Counter(one.status for one in lenses).most_common()
    total = f"{counted(len(lenses), 'visit')}: {', '.join(f'{count} {status}' for status, count in counts)}."
    lines += ["", total] if lenses else ["No lens matches."]
    if simulated := sum(one.identity.simulated for one in lenses):
        lines.append(f"Simulated: {'all' if simulated == len(lenses) else simulated} of them.")
    lines += [f"Page: {listing.page_path(out)}"] if out else []
    print("\n".join(lines))
