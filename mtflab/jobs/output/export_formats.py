"""The formats of `mtflab export`, each with what it holds and how it is written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mtflab.core.builtin import suggestion
from mtflab.core.errors import InputError
from mtflab.report.pages import result_page
from mtflab.results import containers
from mtflab.results.csv_export import write_csv
from mtflab.results.netcdf import write_netcdf
from mtflab.results.result import Result
from mtflab.results.tree import Group


@dataclass(frozen=True)
class ExportFormat:
    """Sheets and charts apart, it has one of three writers. Only a tree takes regressed PSFs and patches."""

    name: str
    suffix: str
    noun: str = "This format"  # begins a sentence
    aliases: tuple[str, ...] = ()
    write_tree: Callable[[Result, Group, Path], None] | None = None
    write_result: Callable[[Result, Result, Path], None] | None = None  # as exported, and as stored
    # Always one file, however many results there are. It gets them without their arrays, and may add notes.
    write_all: Callable[[Sequence[Result], Path, Callable[[str], None]], None] | None = None
    stacks: bool = False  # the MTF of several results can share one file
    is_report: bool = False  # it may replace a result's own report, and a dataset of them gets an index page
    is_sheet: bool = False  # one for each lens, however many focal lengths it has
    is_chart: bool = False  # many for each result


def _of_the_tree(write: Callable[[Group, Path], None]) -> Callable[[Result, Group, Path], None]:
    return lambda _, tree, path: write(tree, path)


def _write_report(result: Result, as_stored: Result, path: Path) -> None:
    path.write_bytes(result_page(result, as_stored).encode())


def _write_lensfun(results: Sequence[Result], path: Path, note: Callable[[str], None]) -> None:
    from mtflab.results.lensfun import lensfun_database

    path.write_bytes(lensfun_database(results, note))


EXPORT_FORMATS = (
    ExportFormat(
        "netcdf",
        ".nc",
        aliases=("nc", "netcdf4", "netcdf-4"),
        write_tree=_of_the_tree(write_netcdf),
        stacks=True,
    ),
    ExportFormat("npz", ".npz", write_tree=_of_the_tree(containers.write_npz)),
    ExportFormat("mat", ".mat", aliases=("matlab",), write_tree=_of_the_tree(containers.write_mat)),
    ExportFormat("csv", ".csv", write_tree=write_csv),
    ExportFormat("json", ".json", write_tree=_of_the_tree(containers.write_json)),
    ExportFormat("html", ".html", "A report", write_result=_write_report, is_report=True),
    ExportFormat("lensfun", ".xml", "A lensfun database", write_all=_write_lensfun),
    ExportFormat("pdf", ".pdf", "A sheet", is_sheet=True),
    ExportFormat("svg", ".svg", "A chart", is_chart=True),
    ExportFormat("png", ".png", "A chart", is_chart=True),
)


def format_by_suffix(path: Path) -> ExportFormat | None:
    return next((one for one in EXPORT_FORMATS if one.suffix == path.suffix.lower()), None)


def chosen_format(named: str | None, out: Path) -> ExportFormat:
    names, by_suffix = [one.name for one in EXPORT_FORMATS], format_by_suffix(out)
    offered = f"The formats are {', '.join(names)}."
    if named is None:
        if by_suffix is None:
            raise InputError(f"Give --format, or an --out whose suffix names one. {offered}")
        return by_suffix
    name = named.strip(". ").lower()
    chosen = next((one for one in EXPORT_FORMATS if name in (one.name, *one.aliases)), None)
    if chosen is None:
        raise InputError(f"There is no format '{named}'.{suggestion(named, names)} {offered}")
    if by_suffix and by_suffix != chosen:
        raise InputError(
            f"--format is {chosen.name}, but {out.name} is named as {by_suffix.name}. Change one of them."
        )
    return chosen
