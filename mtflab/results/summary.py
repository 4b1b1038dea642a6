"""`summary.json`: the headline figures and the provenance, for scripts."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.frequency_units import FrequencyUnit
from mtflab.results import wording
from mtflab.results.budget import limiting_term, zone_budget
from mtflab.results.comparison import compare_with_reference
from mtflab.results.figures import CORNERS, ZONES, ZoneFigures
from mtflab.results.horizontal_vertical import EDGE_DIRECTIONS
from mtflab.results.mtf import Flag, MtfField, MtfSamples
from mtflab.results.result import Measurement, Result
from mtflab.results.tree import strict_json

_FORMAT = "mtflab summary"
_VERSION = 1

# Reads a field's zone at some frequencies. It allows for the target's skew, which the diagnosis finds.
ZoneRow = Callable[[Result, Measurement, MtfField, str, Sequence[float]], ZoneFigures]


def summary_json(result: Result, findings: Sequence[Any], zone_row: ZoneRow) -> str:
    summary = {
        "format": _FORMAT,
        "format_version": _VERSION,
        "answer": result.answer,
        "simulated": result.identity.simulated,
        "mtf_of": wording.quantity_name(result),
        **_plain_fields(result, "measurements", "reference", "doubts"),
        "doubts": [doubt.described() for doubt in result.all_doubts],
        "warnings": result.warnings,
        "verdict": result.verdict and result.verdict.described(),
        "notes": (*result.unchecked, *result.notes),
        "diagnosis": findings,
        "zones": ZONES,
        "measurements": [_measurement(one, result, zone_row) for one in result.measurements],
        "reference": _reference(result),
    }
    return strict_json(summary, indent=2) + "\n"


def rejection_counts(samples: MtfSamples) -> dict[Flag, int]:
    """How many samples each reason applies to. One sample may have several."""
    counts = {flag: int(np.count_nonzero(samples.flags & flag.value)) for flag in Flag}
    return {flag: count for flag, count in counts.items() if count}


def _plain_fields(part: Result | Measurement, *without: str) -> dict[str, Any]:
    return {
        field.name: getattr(part, field.name)
        for field in dataclasses.fields(part)
        if field.name not in without
    }


def _measurement(measurement: Measurement, result: Result, zone_row: ZoneRow) -> dict[str, Any]:
    def figures_of(field: MtfField, zone: str, directions: Sequence[str]) -> dict[str, Any]:
        return _zone(zone_row(result, measurement, field, zone, result.frequencies_lp_mm), field, directions)

    return {
        **_plain_fields(measurement, "fields", "samples", "psfs", "stars", "doubts", "horizontal_vertical"),
        "stars": measurement.stars and measurement.stars.by_cell(result.sensor.geometry),
        "one_sided": any(field.one_sided for field in measurement.fields.values()),
        "samples": {
            channel: {
                "found": len(samples.flags),
                "used": np.count_nonzero(samples.flags == 0),
                "rejected": {str(flag.name).lower(): n for flag, n in rejection_counts(samples).items()},
            }
            for channel, samples in measurement.samples.items()
        },
        "mtf": {
            channel: {
                zone: figures_of(field, zone, DIRECTIONS) | _budget(field, zone)
                for zone in (*ZONES, *CORNERS)
            }
            for channel, field in measurement.fields.items()
        },
        **_horizontal_vertical(measurement, figures_of),
    }


def _horizontal_vertical(
    measurement: Measurement, figures_of: Callable[..., dict[str, Any]]
) -> dict[str, Any]:
    if not (along := measurement.horizontal_vertical):
        return {}
    mtf = {
        channel: {zone: figures_of(field, zone, EDGE_DIRECTIONS) for zone in (*ZONES, *CORNERS)}
        for channel, field in along.fields.items()
    }
    return {"horizontal_vertical": {"turn_deg": along.turn_deg, "mtf": mtf}}


def _zone(figures: ZoneFigures, field: MtfField, directions: Sequence[str]) -> dict[str, Any]:
    entry: dict[str, Any] = {"coverage": round(figures.coverage, 3)}
    for index, direction in enumerate(directions):
        entry[direction] = figures.mtf.value[index].astype(float).round(5)
        entry[f"{direction}_sd"] = figures.mtf.sd[index].astype(float).round(5)
        for unit in FrequencyUnit:
            for name, lp_mm in (("mtf50", figures.mtf50_lp_mm), ("mtf50_sd", figures.mtf50_sd_lp_mm)):
                value = float(lp_mm[index]) * unit.per_lp_mm(field.geometry)
                entry[f"{direction}_{name}_{unit.key}"] = round(value, unit.decimals + 1)
    return entry


def _budget(field: MtfField, zone: str) -> dict[str, Any]:
    limit = limiting_term(field, zone)
    return {
        "budget": {term: round(sd, 5) for term, sd in zone_budget(field, zone).items()},
        "limited_by": limit,
        "what_would_help": (limit and limit.cure) or None,
    }


def _reference(result: Result) -> dict[str, Any] | None:
    if result.reference is None:
        return None
    return {
        "identity": result.reference.identity,
        "method": result.reference.provenance.method,
        "created_at": result.reference.provenance.created_at,
        "errors": [
            {"f_number": match.measurement.f_number, "channel": match.channel, **match.errors._asdict()}
            for match in compare_with_reference(result)
        ],
    }
