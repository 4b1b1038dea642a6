"""The mountings of a reference lens, for `check` and `compare`."""

from collections.abc import Sequence

from mtflab.core.doubts import Effect
from mtflab.core.errors import InputError
from mtflab.diagnosis.comparability import same_body, same_figures, same_focal_length
from mtflab.diagnosis.figure_reader import FigureReader
from mtflab.diagnosis.mountings import FEWEST_MOUNTINGS
from mtflab.jobs.loading import Results, Source, read_each, result_sources, source_list, stored
from mtflab.results import wording
from mtflab.results.result import Result

Reference = tuple[Source, ...]  # the mountings of a sound lens, or their folder


def reference_of(given: Results | None) -> Reference:
    """Empty for None. An empty list is more likely a search that found nothing."""
    if given is not None and not (reference := tuple(source_list(given))):
        raise InputError("The reference holds no result.")
    return () if given is None else reference


def _reference_name(reference: Reference) -> str:
    return (
        f"The reference {reference[0]}" if len(reference) == len(stored(reference)) == 1 else "The reference"
    )


def load_mountings(reference: Reference) -> list[FigureReader]:
    """The results of one reference lens, each once."""
    mountings: list[Result] = []
    for _, result in read_each(result_sources(reference), None):
        # A mounting that could not be judged itself says nothing of the bench.
        is_spoilt = any(one.effect == Effect.NO_VERDICT and not one.f_number for one in result.doubts)
        if not is_spoilt and not any(same_figures(result, other) for other in mountings):
            mountings.append(result)
    lenses = {(one.identity.copy_name, one.identity.lens_model) for one in mountings}
    if len(lenses) > 1:
        names = sorted(" ".join(filter(None, lens)) or "unnamed" for lens in lenses)
        raise InputError(
            f"{_reference_name(reference)} must hold one lens, and holds {len(lenses)}: "
            f"{', '.join(names[:5])}."
        )
    if len(mountings) < FEWEST_MOUNTINGS:
        raise InputError(
            f"It takes {FEWEST_MOUNTINGS} mountings of a reference lens to show the bench's scatter. "
            f"{_reference_name(reference)} holds {len(mountings)} that can be used. "
            "Remount it and measure again."
        )
    return [FigureReader(result) for result in mountings]


def mountings_for(
    result: Result, mountings: Sequence[FigureReader], reference: Reference
) -> list[FigureReader]:
    on_body = [one for one in mountings if same_body(one.result, result)]
    # A reference zoom stands at one focal length at a time.
    for model in (result, *(one.result for one in on_body)):
        if len(alike := [one for one in on_body if same_focal_length(one.result, model)]) >= FEWEST_MOUNTINGS:
            return alike
    raise InputError(
        f"{_reference_name(reference)} has fewer than {FEWEST_MOUNTINGS} mountings on the camera body that "
        f"{wording.title(result.identity)} was measured on. Measure the reference lens on it."
    )
