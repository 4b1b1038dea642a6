"""Analyses several runs or lenses, carrying on past those that fail."""

from collections.abc import Callable, Iterable, Sequence

from mtflab.core.errors import InputError, MtflabError
from mtflab.core.progress import Progress
from mtflab.results.result import Measurement, Result
from mtflab.results.wording import aperture_name

Analysis = Callable[[], list[Result]]
_MOST_FILES_NAMED = 10


class IncompleteError(MtflabError):
    """Some inputs gave no result. The `results` of the others are published."""

    def __init__(self, names: Sequence[str], results: list[Result]) -> None:
        super().__init__(f"The other results are written, but there is none for {'; '.join(names)}.")
        self.results = results


def measure_each(
    settings: Iterable[tuple[float | None, Callable[[], Measurement]]],
) -> tuple[list[Measurement], list[str]]:
    """The measurements, and a warning for each aperture that failed. Raises only if all do."""
    measurements, failures = [], []
    for f_number, measure in settings:
        try:
            measurements.append(measure())
        except InputError as error:
            failures.append((f_number, str(error)))
    if not measurements:
        raise InputError(failures[0][1])
    return measurements, [f"No chart for {aperture_name(f_number)}. {error}" for f_number, error in failures]


def run_all(analyses: Sequence[tuple[str, Analysis]], progress: Progress) -> tuple[list[Result], list[int]]:
    """The results of named analyses, and which of those failed. Raises only if all do.

    A failure is told through `progress` and stays out of the results, which may go to other customers.
    """
    results, failures = [], {}
    for index, (_, analyse) in enumerate(analyses):
        try:
            results += analyse()
        except InputError as error:
            failures[index] = str(error)  # the error itself would keep its frames in memory
    if not results and len(set(failures.values())) == 1:
        raise InputError(failures[0])
    lines = [f"No result for {analyses[index][0]}. {cause}" for index, cause in failures.items()]
    if not results:
        more = len(lines) - _MOST_FILES_NAMED
        raise InputError("\n".join(lines[:_MOST_FILES_NAMED] + [f"Nor for {more} more."] * (more > 0)))
    for line in lines:
        progress.note(line)
    return results, list(failures)
