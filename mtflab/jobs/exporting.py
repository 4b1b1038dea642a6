"""`mtflab export`: stored results in other formats, one as a file or many as a dataset."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mtflab.core.errors import InputError, MtflabError
from mtflab.core.progress import SILENT, Progress
from mtflab.core.units import Frequencies, parse_frequencies_lp_mm
from mtflab.jobs.loading import LeftOut, Results, Source, read_each, result_files, result_sources, source_list
from mtflab.jobs.output import datasets
from mtflab.jobs.output.export_formats import ExportFormat, chosen_format
from mtflab.jobs.output.placing import (
    ANOTHER_OUT,
    Draft,
    anything,
    check_free,
    drafting,
    nothing,
    write_files,
)
from mtflab.jobs.steady_reading import stamps, steadily
from mtflab.report.pages import index_page
from mtflab.results import layout, wording
from mtflab.results.folder import REPORT_FILE, RESULT_FILE, RESULT_FILES
from mtflab.results.netcdf import write_netcdf_in_parts
from mtflab.results.places import Place
from mtflab.results.result import Measurement, Result
from mtflab.results.sensor_mtf import divide_by_sensor
from mtflab.results.stacking import SharedAxes

if TYPE_CHECKING:
    from mtflab.config.limits import Limits
    from mtflab.config.limits_folder import LimitsFolder
    from mtflab.config.shop import Shop

_OVERWRITE = "Choose another --out, or add --overwrite."


@dataclass(frozen=True)
class _Options:
    format: ExportFormat
    psfs: bool
    at: Sequence[Place]
    radial: bool
    keep_pinhole: bool
    frequencies_lp_mm: Sequence[float]
    sensor_mtf: str | None
    training_patches: int | None
    photos: Path | None
    seed: int
    shop: "str | Path | Shop | None"
    limits: "str | Path | Limits | LimitsFolder | None"
    chart: str | None

    @property
    def uses_psfs(self) -> bool:
        return self.psfs or bool(self.at) or self.training_patches is not None


def export(
    results: Results,
    out: str | Path,
    format: str | None = None,
    *,
    psfs: bool = True,
    at: str | Sequence[Place] = (),
    radial: bool = False,
    keep_pinhole: bool = False,
    frequencies: Frequencies | None = None,
    sensor_mtf: str | None = None,
    training_patches: int | None = None,
    photos: str | Path | None = None,
    seed: int = 0,
    shop: "str | Path | Shop | None" = None,
    limits: "str | Path | Limits | LimitsFolder | None" = None,
    chart: str | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> list[Path]:
    """Write results in another format, or draw their reports again. Nothing is analysed again.

    Parameters
    ----------
    results : Result, path, or a list of them
        A folder stands for the results below it.
    out : path
        With a suffix, a file for one result. Without, a dataset: a folder with a file for each result, an
        index and checksums. A netCDF dataset also has `lenses.nc4`, which holds what `to_xarray` gives.
        For several results, a .nc file gets that alone. `lensfun` is always one file.
        A folder of sheets has one for each lens, and a folder of charts has every chart of each result.
    format : str, optional
        `netcdf`, `npz`, `mat`, `csv`, `json`, `html`, `lensfun`, `pdf` for the customer's sheet, or `svg` or
        `png` for charts. By default it follows the suffix.
    psfs : bool
        Include the measured PSFs.
    at : list of str or of (x_px, y_px)
        Add PSFs regressed at these places, such as `1200,800`, `15mm,33.7deg` or the grid `9x5`.
    radial, keep_pinhole : bool
        Turn those so that +x points outwards; leave the pinhole in them.
    frequencies : list of float, optional
        Those of the CSV table and the report, in lp/mm.
    sensor_mtf : str, optional
        Divide by `pixel`, or by values such as `10=0.99,40=0.89`.
    training_patches : int, optional
        Add this many patches blurred by each result's lens, with their MTF.
    photos : path, optional
        A folder of sharp photographs for those patches.
    seed : int
        Of those patches.
    shop : path, optional
        A YAML file with the shop's name, logo and signature line, for a sheet.
    limits : path or str, optional
        As for `check`, for a sheet. By default, those of each run's protocol.
    chart : str, optional
        Which chart, such as `frame` or `f4-red-mtf50`. By default one file gets `mtf`, and a folder all.
    overwrite : bool
        Replace files of the same names. A result is never replaced.
    progress : Progress, optional

    Returns
    -------
    list of Path
        The files written.

    Raises
    ------
    MtflabError
        If a damaged result among several was left out, once the rest are written.
    """
    out = Path(out).expanduser()
    options = _Options(
        chosen_format(format, out),
        psfs,
        [at] if isinstance(at, str) else list(at),
        radial,
        keep_pinhole,
        () if frequencies is None else parse_frequencies_lp_mm(frequencies),
        sensor_mtf,
        training_patches,
        None if photos is None else Path(photos).expanduser(),
        seed,
        shop,
        limits,
        chart,
    )
    _check_options(options)
    given = source_list(results)
    survey = partial(result_files, given)
    named, stamped = steadily(survey, lambda _: (result_sources(given), stamps(survey())))
    if not named:
        raise InputError("Name at least one result to export.")
    remade, cure = (anything, ANOTHER_OUT) if overwrite else (nothing, _OVERWRITE)
    if options.format.is_sheet or options.format.is_chart:
        file = out if out.suffix and not out.is_dir() else None
        folder, (contents, said, lost) = (
            out.parent if file else out,
            _printed(given, named, file, options, progress),
        )
        _check_results_spared([folder / name for name in contents], stamped, redraws=False)
        written = write_files(folder, contents, remade, cure)
        for text in said:
            progress.note(text)
        if lost:
            raise MtflabError(" ".join([f"The others are exported to {folder}.", *lost]))
        return written
    # Reading them all first costs little, and options that do not suit one are refused before any long work.
    outlines = {one: _outline(_prepare(result, options)) for one, result in read_each(named, progress)}
    folder, names, is_file = _destination(out, options.format, list(outlines.values()), len(named))
    is_stack = is_file and len(named) > 1 and options.format.stacks
    if is_stack and (options.at or options.training_patches is not None):
        raise InputError(
            f"One file for several results holds their MTF alone. Try --out {out.with_suffix('')}"
        )
    beside = () if is_file else (*datasets.INDEX_FILES, *[datasets.STACK_FILE] * options.format.stacks)
    targets = [folder / name for name in (*names, *beside)]
    _check_results_spared(targets, stamped, redraws=is_file and options.format.is_report)
    with drafting(folder, names[0] if is_file else "") as draft:
        check_free(targets, remade, cure)
        if options.format.write_all:
            exported = set(outlines)
            options.format.write_all(list(outlines.values()), draft.files / names[0], progress.note)
        elif is_stack:
            exported = set(outlines)
            _write_stack(outlines, draft.files / names[0], options, progress)
            progress.note(
                f"{out.name} holds the fitted MTF alone. For samples and PSFs, give --out a folder."
            )
        else:
            exported = _write_each(outlines, names, draft, options, is_file, progress)
        if stamps(stamped) != stamped:
            raise InputError("Another job replaced a result during the export. Try again.")
        written = [folder / file.name for file in sorted(draft.files.iterdir())]
        draft.place(remade, cure)
    if lost := [_name(source) for source in named if source not in exported]:
        raise MtflabError(f"The other results are exported to {folder}, but not {'; '.join(lost)}.")
    return written


def _printed(
    given: Sequence[Source], named: Sequence[Source], file: Path | None, options: _Options, progress: Progress
) -> tuple[dict[str, bytes], list[str], list[str]]:
    """Sheets or charts by their files' names, each sheet's answer, and what had to be left out."""
    from mtflab.jobs.output import printing

    prepare = partial(_prepare, options=options)
    if options.format.is_sheet:
        return printing.sheets(given, file, prepare, options.shop, options.limits, progress)
    unread = LeftOut()
    results = [prepare(result) for _, result in read_each(named, None if file else unread)]
    charts = printing.chart_files(results, file, options.format.suffix, options.chart, progress)
    return charts, [], unread.notes


def _name(source: Source) -> str:
    return str(source) if isinstance(source, Path) else wording.title(source.identity)


def _check_results_spared(targets: Sequence[Path], sources: Iterable[Path], redraws: bool) -> None:
    """Even with --overwrite. In a result's folder only its own report may be drawn again."""
    read = {source.resolve() for source in sources}
    for path in filter(os.path.lexists, targets):
        beside = path.with_name(RESULT_FILE)
        is_part = path.name.lower() in RESULT_FILES and beside.exists()
        is_own_report = redraws and path.name == REPORT_FILE and beside.resolve() in read
        if path.resolve() in read or path.name.lower() == RESULT_FILE or (is_part and not is_own_report):
            raise InputError(f"An export never replaces a result, or part of one: {path}. {ANOTHER_OUT}")


def _write_each(
    outlines: dict[Source, Result],
    file_names: Sequence[str],
    draft: Draft,
    options: _Options,
    is_file: bool,
    progress: Progress,
) -> set[Source]:
    """Each source under its name, and the index of a dataset. Returns the sources that were sound."""
    names, entries, charted = dict(zip(outlines, file_names, strict=True)), {}, {}
    with progress.task("Exporting", len(names)) as advance:
        for source, stored in read_each(names, progress, verify_psfs=options.uses_psfs):
            result, path = _prepare(stored, options), draft.files / names[source]
            earlier = set(draft.files.iterdir())
            _write(result, stored, path, options, progress)
            if is_file:
                return {source}
            entries[source] = datasets.index_entry(result, path, sorted(set(draft.files.iterdir()) - earlier))
            if options.format.is_report:
                charted[path.name] = _without_psfs(result)
            del stored, result  # or their patches stay in memory while the next one's are verified
            advance(1)
    if charted:
        draft.write({REPORT_FILE: index_page(list(charted.values()), list(charted))})
    if options.format.stacks:
        _write_stack(
            {one: outlines[one] for one in entries}, draft.files / datasets.STACK_FILE, options, progress
        )
    datasets.write_index(list(entries.values()), draft.files)
    return set(entries)


def _write_stack(outlines: dict[Source, Result], path: Path, options: _Options, progress: Progress) -> None:
    """Its axes depend on all the results, so each is read once more."""
    stack = SharedAxes.of(list(outlines.values()))
    with progress.task("Stacking the lenses", len(outlines)) as advance:

        def each() -> Iterator[Result]:
            for _, result in read_each(outlines, None):
                yield _prepare(result, options)
                advance(1)

        write_netcdf_in_parts(stack.tree(), stack.blanks(), stack.parts(each()), path)


def _destination(
    out: Path, format: ExportFormat, results: Sequence[Result], named_count: int
) -> tuple[Path, list[str], bool]:
    """The folder, the files' names in it, and whether that is one file rather than a dataset."""
    suffix = format.suffix
    if (named_count == 1 or format.write_all) and out.suffix and not out.is_dir():
        return out.parent, [out.name], True
    if format.write_all:
        return out, [f"mtflab{suffix}"], True
    if named_count == 1 and format.is_report:
        return out, [REPORT_FILE], True
    if out.suffix.lower() == suffix and not out.is_dir():
        if format.stacks:
            return out.parent, [out.name], True
        raise InputError(
            f"{named_count} results make a dataset, which is a folder. Try --out {out.with_suffix('')}"
        )
    # Numbered, so that no lens id can take the name of the index or of another result's table.
    stems, digits = enumerate(wording.distinct_stems(results), 1), len(str(len(results)))
    return out, [f"{number:0{digits}}-{stem}{suffix}" for number, stem in stems], False


def _check_options(options: _Options) -> None:
    if (options.radial or options.keep_pinhole) and not options.at:
        raise InputError(
            "--radial and --keep-pinhole apply to regressed PSFs. Choose their places with --at."
        )
    if options.photos and options.training_patches is None:
        raise InputError("--photos are the scenes of training patches. Ask for some with --training-patches.")
    if (options.shop is not None or options.limits is not None) and not options.format.is_sheet:
        raise InputError(
            "--shop and --limits apply to the customer's sheet. Give an --out such as sheet.pdf."
        )
    if options.sensor_mtf is not None and options.format.is_sheet:
        raise InputError("A sheet gives the figures as they were judged, so it takes no --sensor-mtf.")
    if options.chart is not None and not options.format.is_chart:
        raise InputError("--chart picks one chart. Give an --out such as chart.svg or chart.png.")
    if not options.format.write_tree and (options.at or options.training_patches is not None):
        raise InputError(
            f"{options.format.noun} holds no regressed PSFs or training patches. Choose another format."
        )


def _prepare(result: Result, options: _Options) -> Result:
    if options.frequencies_lp_mm:
        frequencies = tuple(options.frequencies_lp_mm)
        nyquist = result.sensor.geometry.nyquist_lp_mm
        if not all(0 < frequency <= nyquist for frequency in frequencies):
            raise InputError(
                f"Frequencies must lie above 0 and within the {nyquist:.1f} lp/mm that the result for "
                f"{wording.printable(wording.title(result.identity))} holds."
            )
        result = dataclasses.replace(result, frequencies_lp_mm=frequencies)
    if options.sensor_mtf is not None:
        result = divide_by_sensor(result, options.sensor_mtf)
    if options.at:
        from mtflab.jobs.output.regressed_psfs import check_places

        check_places(result, options.at)
    return result


def _outline(result: Result) -> Result:
    """Without any array, so that thousands fit in memory."""
    emptied: dict[str, Any] = dict.fromkeys(("value", "sd_random", "sd_systematic"), np.empty(0))
    measurements = tuple(
        Measurement(
            one.f_number,
            {
                channel: dataclasses.replace(field, **emptied, budget={})
                for channel, field in one.fields.items()
            },
            {},
            one.focus_steps,
            one.frames[:1],
            traits=one.traits,
            doubts=one.doubts,
        )
        for one in result.measurements
    )
    return dataclasses.replace(result, measurements=measurements, reference=None)


def _without_psfs(result: Result) -> Result:
    measurements = tuple(dataclasses.replace(measurement, psfs=None) for measurement in result.measurements)
    return dataclasses.replace(result, measurements=measurements)


def _write(result: Result, stored: Result, path: Path, options: _Options, progress: Progress) -> None:
    exported = result if options.psfs else _without_psfs(result)
    if options.format.write_result:
        options.format.write_result(exported, stored, path)
        return
    assert options.format.write_tree
    tree = layout.to_tree(exported)
    if options.at:
        from mtflab.jobs.output.regressed_psfs import add_regressed_psfs

        add_regressed_psfs(tree, result, options.at, options.radial, options.keep_pinhole)
    if options.training_patches is not None:
        from mtflab.jobs.output.training_patches import add_training_patches

        add_training_patches(tree, result, options.training_patches, options.seed, options.photos, progress)
    options.format.write_tree(exported, tree, path)
