"""What is left of the traced designs' distortion and lateral colour once lensfun has applied our export.

python -m benchmarks.lensfun [DESIGN... | tuning | held-out] [--cache FOLDER]

Distortion is judged where edges are seen in green, since that is what makes a picture crooked. Coma and
green's own lateral colour set them a little aside of the chief ray at 550 nm, against which a data sheet
states distortion, so that figure is given too. The small sensor makes this gap three times as wide as it is
on a full frame at 24 MP. The benchmark shares its cache with `benchmarks.designs`.
"""

import tempfile
from pathlib import Path

import numpy as np

import mtflab
from benchmarks.designs import chosen_groups, design_parser
from benchmarks.scoreboard import Scoreboard
from support.designs import Case
from support.lensfun import lenses_in, modifier

SIZE_PX = np.array([6000, 4000])
STEP_PX = 40


def residuals_px(case, result, folder):
    """Over the straightened frame: of green edges, of chief rays, and of the worse colour."""
    (lens,) = lenses_in(*mtflab.export(result, folder / "lens.xml", overwrite=True))
    correcting = modifier(lens, *SIZE_PX, result.identity.focal_length_mm, case.f_number)
    rows, columns = (np.arange(0, side // 2, STEP_PX) for side in SIZE_PX[::-1])
    sources = [
        correcting.apply_subpixel_geometry_distortion(0, row, SIZE_PX[0] // 2, 1)[0, columns] for row in rows
    ]
    centre_px, corner_px = (SIZE_PX - 1) / 2, np.hypot(*SIZE_PX) / 2
    from_centre = np.array(sources) - centre_px
    is_on_sensor = np.all(np.abs(from_centre[..., 1, :]) <= centre_px, axis=-1)
    red_px, green_px, blue_px = np.linalg.norm(from_centre[is_on_sensor], axis=-1).T
    shown_px = np.hypot(columns - centre_px[0], rows[:, None] - centre_px[1])[is_on_sensor]
    heights = green_px / corner_px
    per_px = corner_px / case.imager.corner_px
    colour_px = [
        found_px - green_px - per_px * case.true_colour_px(channel, heights)
        for channel, found_px in (("red", red_px), ("blue", blue_px))
    ]

    def crooked_px(chief_px):
        ideal_px = chief_px / (1 + case.true_distortion_percent(chief_px / corner_px) / 100)
        scale = ideal_px @ shown_px / (ideal_px @ ideal_px)  # the picture's size is no distortion
        return np.abs(scale * ideal_px - shown_px)

    edges_px = crooked_px(green_px - per_px * case.true_edge_px(heights))
    return edges_px, crooked_px(green_px), np.abs(colour_px).max(axis=0)


def main():
    method = (
        "Each traced design is measured at f/5.6 on 6 MP and exported. lensfun then corrects the same field "
        "at 24 MP, and what it leaves is taken against the design's own image."
    )
    board = Scoreboard(__file__, "lensfun", method, design_parser(__doc__), ignore=["cache"])
    designs = [design for some in chosen_groups(board.arguments.designs).values() for design in some]
    with tempfile.TemporaryDirectory() as scratch:
        for design in designs:
            case = Case(design, 5.6, "extract", board.arguments.cache or Path(scratch))
            edges_px, rays_px, colour_px = residuals_px(case, *mtflab.extract(case.frames()), Path(scratch))
            board.lower(f"{design}: distortion left, RMS", _rms(edges_px), "px", target=0.5)
            board.lower(f"{design}: distortion left, worst", edges_px.max(), "px", target=0.5)
            board.lower(f"{design}: against chief rays, worst", rays_px.max(), "px")
            board.lower(f"{design}: lateral colour left, RMS", _rms(colour_px), "px")
    board.finish()


def _rms(values):
    return np.sqrt(np.mean(values**2))


if __name__ == "__main__":
    main()
