"""What to tell the user about the edges that were found, and about those that were not."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import DIRECTIONS
from mtflab.esfr.edge_models import FEWEST_EDGES
from mtflab.esfr.finding import SHORTEST_PX
from mtflab.esfr.readings import MOST_OBLIQUE_DEG, EdgeReadings
from mtflab.frames.frame import FrameInfo
from mtflab.results.mtf import Flag, MtfField, MtfSamples

NO_EDGES = f"It shows no straight edge of {SHORTEST_PX} px or more."
CHART_NOTE = (
    "The chart's own edges are taken as perfect. Any blur of the print is in these figures, and not in "
    "their uncertainty."
)
# Each reads on from "the edge is" or "12 are".
FAULTS = {
    Flag.UNSLANTED: "slanted so as to meet the pixels at too few phases (turn the chart or the camera by a "
    "few degrees: 0°, 45° and slopes of 1 in 2 or 3 are the worst)",
    Flag.SATURATED: "clipped (expose less)",
    Flag.FAINT: "too faint for the noise (expose more, or use more contrast)",
    Flag.CROWDED: "too close to other detail for the blur (focus, or use larger shapes)",
    Flag.RAGGED: "not smooth enough to measure",
    Flag.OBLIQUE: f"more than {MOST_OBLIQUE_DEG:g}° from both sagittal and meridional",
    Flag.OUTLIER: "at odds with their neighbours",
    Flag.SHAKEN: "in a shaken frame",
}
_WORTH_A_NOTE = 0.2  # share of the edges
_SCENE_SHARE, _MOST_EDGES_OF_A_SCENE = 0.15, 60
_WELL_COVERED = 0.7


def clean_share(flags: Array) -> float:
    """Of the edges, those with even areas on both sides: most of a chart's, and few of a scene's."""
    return float(np.mean(~np.isin(flags, (Flag.CROWDED, Flag.FAINT, Flag.RAGGED))))


def is_no_chart(flags: Array) -> bool:
    """A scene's few clean edges are shadows, or lie at other depths."""
    return clean_share(flags) < _SCENE_SHARE and int(np.sum(flags == 0)) < _MOST_EDGES_OF_A_SCENE


def why_too_few(flags: Array) -> str:
    counts = Counter(flags[flags > 0].tolist()).most_common(3)
    reasons = "".join(f"; {_count(flag, count)}" for flag, count in counts)
    doubt = " For ordinary photographs use `mtflab estimate`." if is_no_chart(flags) else ""
    return f"{np.count_nonzero(flags == 0)} of {len(flags)} edges can be used{reasons}.{doubt}"


def refusal(frames: Sequence[FrameInfo], reason: str) -> str:
    which = frames[0].path.name + (f" and {len(frames) - 1} more" if frames[1:] else "")
    return (
        f"No field can be measured from {which}. {reason} A field needs {FEWEST_EDGES} clean edges of one "
        "direction; `mtflab target squares` prints a chart of them. For a single edge use --roi."
    )


def notes(
    frames: Sequence[FrameInfo],
    left_out_count: int,
    fields: dict[str, MtfField],
    samples: dict[str, MtfSamples],
    main: str,
    used: EdgeReadings,
    is_grid: bool,
) -> Iterator[str]:
    if left_out_count:
        yield f"Left out {left_out_count} of {len(frames)} frames; the report says which, and why."
    flags = samples[main].flags
    for flag in (Flag.UNSLANTED, Flag.SATURATED, Flag.FAINT):
        if (count := int(np.sum(flags == flag))) >= _WORTH_A_NOTE * len(flags):
            yield f"Of {len(flags)} edges, {_count(flag, count)}."
    if clean_share(flags) < 2 * _SCENE_SHARE:
        yield (
            f"Only {clean_share(flags):.0%} of the edges are clean. Check in the report that those used "
            "lie on the chart: anything nearer or farther is out of focus."
        )
    covered = np.isfinite(fields[main].value[..., 1]).mean(axis=(0, 1))
    if covered.min() < _WELL_COVERED:
        shares = " and ".join(
            f"{name} in {share:.0%}" for name, share in zip(DIRECTIONS, covered, strict=True)
        )
        yield (
            f"The chart's edges run two ways only, so they give {shares} of the frame. Its horizontal and "
            "vertical figures reach further. For sagittal and meridional everywhere, add a frame with the "
            "chart turned by 45°, and leave the camera and its focus as they are."
            if is_grid
            else f"Edges give {shares} of the frame. Only those within {MOST_OBLIQUE_DEG:g}° of a direction "
            "count for it. A chart from `mtflab target squares` that fills the frame gives both everywhere."
        )
    for channel in samples:
        if channel not in fields:
            yield f"No chart for {channel}: {why_too_few(samples[channel].flags)}"
    if used.shading.any():
        yield (
            f"The chart is shaded on the bright side of its edges, by about {np.median(used.shading):.0%} of "
            "the step, and the figures are corrected for that. A flat print from farther away needs less."
        )
    reach_px = np.median(used.reach_px)
    reach_mm = reach_px * fields[main].geometry.pitch_mm
    yield f"Windows typically reach {reach_px:.0f} px ({reach_mm:.2f} mm) to either side of an edge."


def _count(flag: int, count: int) -> str:
    return f"{count} {'is' if count == 1 else 'are'} {FAULTS[Flag(flag)]}"
