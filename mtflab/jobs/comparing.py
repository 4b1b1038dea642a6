"""`mtflab compare`: results side by side, and limits proposed from a fleet."""

import io
from pathlib import Path
from typing import Any

from mtflab.core.errors import InputError
from mtflab.core.identity import Aspect
from mtflab.core.paths import check_writable
from mtflab.core.units import parse_frequency_lp_mm
from mtflab.diagnosis.comparability import same_figures, same_focal_length
from mtflab.diagnosis.comparing import Comparison, compare_results
from mtflab.diagnosis.fleet import FEWEST_FOR_LIMITS, proposed_rules, proposed_tilt_um
from mtflab.diagnosis.readings import is_blind
from mtflab.jobs.loading import LeftOut, Results, load_all, stored
from mtflab.jobs.output.placing import check_free, nothing, write_files
from mtflab.jobs.references import load_mountings, reference_of
from mtflab.report.pages import comparison_page
from mtflab.results import wording
from mtflab.results.result import Result
from mtflab.results.tree import strict_json

COMPARISON_PAGE, COMPARISON_FILE = "comparison.html", "comparison.json"
_NEW_FILE = "It may hold your own limits, so name a new file."
_PROPOSAL_HEADING = (
    "# Proposed by `mtflab compare`: three sd beyond the median copy, plus a verdict's margin.\n"
    "# They say what is unusual among these copies on this bench, not what the maker allows. Review them.\n"
)


def compare(
    results: Results,
    *,
    out: str | Path | None = None,
    frequency: str | float | None = None,
    reference: Results | None = None,
    propose_limits: str | Path | None = None,
) -> Comparison:
    """Compare copies, apertures, visits or methods with the first result, and rank a fleet.

    Parameters
    ----------
    results : Result, path, or a list of them
        A folder stands for the results below it.
    out : path, optional
        A folder for comparison.html and comparison.json.
    frequency : float or str, optional
        In lp/mm, for charts, ranks and proposed limits. By default 30.
    reference : path, or a list of results or paths, optional
        Repeated mountings of a sound lens, which show the bench's scatter.
    propose_limits : path, optional
        A new file for limits that suit the copies compared. A `reference` must then be one folder.

    Returns
    -------
    Comparison
        Its `groups` hold the results that can be compared, with their `changes` and `fleet`.
    """
    frequency_lp_mm = None if frequency is None else parse_frequency_lp_mm(frequency)
    proposal = None if propose_limits is None else Path(propose_limits).expanduser()
    mounted = reference_of(reference)
    folder = next(iter(stored(mounted)), None)
    if proposal:
        if mounted not in ((), (folder,)):
            raise InputError("A limits file names its reference as one folder. Save the mountings in one.")
        check_writable(proposal.parent)
        check_free([proposal], nothing, _NEW_FILE)
    left_out = LeftOut()
    named, repeats = _each_once({name: result for name, (_, result) in load_all(results, left_out).items()})
    if left_out.notes and len(named) < 2:
        raise InputError(f"Only one of the results can be read. {left_out.notes[0]}")
    nyquist = min(result.sensor.geometry.nyquist_lp_mm for result in named.values())
    if frequency_lp_mm and frequency_lp_mm > nyquist:
        raise InputError(f"These sensors resolve up to {nyquist:.0f} lp/mm. Give a lower --frequency.")
    mountings = load_mountings(mounted) if mounted else ()
    comparison = compare_results(named, frequency_lp_mm, mountings, left_out.notes + repeats)
    limits_text = _proposal(comparison, folder) if proposal else ""
    if out is not None:
        files = {COMPARISON_FILE: _json(comparison), COMPARISON_PAGE: comparison_page(comparison)}
        write_files(Path(out).expanduser(), files)
    if proposal:
        write_files(proposal.parent, {proposal.name: limits_text}, nothing, _NEW_FILE)
    return comparison


def _each_once(named: dict[str, Result]) -> tuple[dict[str, Result], list[str]]:
    """A copied folder would pass for a perfect repeat."""
    kept: dict[str, Result] = {}
    notes = []
    for name, result in named.items():
        twin = next(
            (
                other
                for other in kept
                if kept[other].identity == result.identity and same_figures(kept[other], result)
            ),
            None,
        )
        if twin and len(named) > 2:
            notes.append(f"{name} has the very figures of {twin}, and is left out.")
        else:
            kept[name] = result
    return kept, notes


def _json(comparison: Comparison) -> str:
    groups = [
        {
            "title": group.title,
            "entries": [
                {"name": one.name, "f_number": one.measurement.f_number, **wording.labels(one.result)}
                for one in group.entries
            ],
            **{
                name: getattr(group, name)
                for name in ("not_comparable", "notes", "changes", "fleet", "histories")
            },
        }
        for group in comparison.groups
    ]
    heading = {"format": "mtflab comparison", "format_version": 1}
    return strict_json({**heading, **vars(comparison), "groups": groups}, indent=2) + "\n"


def _proposal(comparison: Comparison, reference: Path | None) -> str:
    from ruamel.yaml import YAML

    from mtflab.config.model import FORMAT_VERSION

    fleets = [group.copies for group in comparison.groups if len(group.copies) >= FEWEST_FOR_LIMITS]
    if not fleets:
        most = max(len(group.copies) for group in comparison.groups)
        raise InputError(
            f"It takes {FEWEST_FOR_LIMITS} comparable copies of one lens to propose limits, "
            f"and there are {most}."
        )
    first = fleets[0][0].result
    if is_blind(first):
        raise InputError("Estimates from photographs hide tilt, so no limits are proposed from them.")
    fleets = [
        copies
        for copies in fleets
        if not copies[0].result.identity.differences(first.identity, [Aspect.LENS_MODEL])
    ]
    is_zoom = not all(same_focal_length(copies[0].result, first) for copies in fleets)
    limits: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "description": f"From {len(fleets[0])} {'simulated ' * first.identity.simulated}copies.",
        "lens_model": first.identity.lens_model,
        "camera_model": first.identity.camera_model,
        "reference": reference and str(reference.absolute()),
        "tilt_at_most_um": max(filter(None, map(proposed_tilt_um, fleets)), default=None),
    }
    for copies in fleets:
        scope = {
            "aperture": copies[0].measurement.f_number,
            "focal_length_mm": copies[0].result.identity.focal_length_mm if is_zoom else None,
        }
        for section, rule in proposed_rules(copies, comparison.frequency_lp_mm):
            limits.setdefault(section, []).append(_stated(scope) | rule)
    if not ("mtf" in limits or "asymmetry" in limits):
        raise InputError("Too few of the copies have figures for whole zones, so no limits can be proposed.")
    writer, text = YAML(), io.StringIO()
    writer.dump(_stated(limits), text)
    return _PROPOSAL_HEADING + text.getvalue()


def _stated(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
