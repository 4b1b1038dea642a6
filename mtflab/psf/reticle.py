"""What a reticle's pooled points say about the pointings themselves. See docs/methods/pointings.md."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mtflab.core.arrays import Array, robust_sd
from mtflab.core.coordinates import Geometry
from mtflab.psf.findings import MeasuredPointing
from mtflab.psf.pointing import Pointing
from mtflab.psf.sharpness import stored_contrasts
from mtflab.results.psfs import Lattice
from mtflab.results.reticle import ReticleUse
from mtflab.stats.bases import field_places, harmonics, products, rings, turns
from mtflab.stats.frame_sets import disagreement
from mtflab.stats.ridge import Ridge

UNLIKE = "It is softer than the pointings round it allow, as after shake or a touch of the focus."
_WINDOW_PER_CORE = 1.5
_FEWEST_TO_JUDGE = 12  # pointings; fewer leave a lens's field too free to contradict one
_UNLIKE_SDS, _LEAST_UNLIKE = 5, 0.04  # the second in contrast
_MOST_UNLIKE_SHARE = 0.15
_LEAST_SHAPE_SD = 0.03  # of each block of the lens's model: few pointings cannot show that a field is flat
_FEWEST_FOR_TURNING = 9
_SLIDING_SDS, _MOST_SLIDING_SHARE = 5, 0.3  # of the stretch that turning would give
_LEAST_SCALE_SD = 5e-4  # of one pointing's scale, from the aliasing of its centroids


def unlike_pointings(part: MeasuredPointing, files: Sequence[Sequence[Path]]) -> dict[Path, str]:
    """The frames of pointings that are softer than a lens's field through all the others allows.

    Pointings seldom overlap, so this is the only test between them. Raises `FramesDisagreeError` if one is
    sharper than the others allow, or many are softer.
    """
    pointing, psfs = part.pointing, part.psfs
    assert pointing.pooled_from is not None
    geometry, sigma_px = pointing.sensor.geometry, _WINDOW_PER_CORE * pointing.sigma_px
    xy_px, contrast, _ = stored_contrasts(
        psfs, geometry, min(sigma_px, psfs.patches.shape[1] / 6), every=True
    )
    contrast = contrast.mean(axis=(1, 2))
    known = np.isfinite(contrast)
    numbers, members = np.unique(pointing.pooled_from[psfs.flags == 0][known], return_inverse=True)
    if len(numbers) < _FEWEST_TO_JUDGE:
        return {}
    means = (members == np.arange(len(numbers))[:, None]) / np.bincount(members)[:, None]
    blocks = [means @ block for block in _lens_blocks(geometry, xy_px[known])]
    contrast, kept, sharper = means @ contrast[known], np.ones(len(numbers), bool), []
    while True:
        excess, sds = _left_out_in_turn([block[kept] for block in blocks], contrast[kept])
        worst = int(np.argmax(np.abs(sds) * (np.abs(excess) > _LEAST_UNLIKE)))
        if abs(sds[worst]) < _UNLIKE_SDS or abs(excess[worst]) <= _LEAST_UNLIKE:
            break
        sharper.append(excess[worst] > 0)
        kept[np.flatnonzero(kept)[worst]] = False
        if len(sharper) > _MOST_UNLIKE_SHARE * len(kept):
            break
    usual, unlike = ([path for number in numbers[some] for path in files[number]] for some in (kept, ~kept))
    if any(sharper) or len(sharper) > _MOST_UNLIKE_SHARE * len(kept):
        raise disagreement([(usual, ""), (unlike, "unlike the pointings round them")])
    return dict.fromkeys(unlike, UNLIKE)


def _lens_blocks(geometry: Geometry, xy_px: Array) -> list[Array]:
    """A round lens's field, and what tilt and decentring add to it."""
    places = field_places(geometry, *xy_px.T)[0]
    radius, angles = np.hypot(*places.T)[:, None], harmonics(places, 2)
    return [
        np.hstack([10 * np.ones_like(radius), 3 * radius**2, rings(radius, 2, 10, falloff=1)]),
        turns(radius) / 10,
        products(places, np.hstack([np.ones_like(radius), rings(radius, 1, 7, falloff=1)])),
        products(angles[:, [1, 3]], radius**2) / 2,
    ]


def _left_out_in_turn(blocks: list[Array], values: Array) -> tuple[Array, Array]:
    """How far each value lies above a fit through the others: as it is, and in sd."""
    ridge = Ridge(blocks, np.ones(len(values)))
    fit = ridge.fit((values - values.mean())[:, None], _LEAST_SHAPE_SD)
    residuals = values - values.mean() - fit.predict(ridge.features)[:, 0]
    freedom = np.maximum(1 - fit.relative_variance(ridge.features), 1e-4)
    standardised = residuals / np.sqrt(freedom)
    return residuals / freedom, standardised / max(float(robust_sd(standardised)), 1e-6)


def reticle_use(pointing: Pointing, focal_length_mm: float | None) -> tuple[ReticleUse, Lattice]:
    lattice, members, geometry = pointing.lattice, pointing.pooled_from, pointing.sensor.geometry
    assert lattice and members is not None
    counts = np.bincount(members)
    means = (members == np.arange(len(counts))[:, None]) / counts[:, None]
    places, steps_px = means @ lattice.places, means @ lattice.steps_px
    # Each cell's extent along the radius and across it, whichever way the reticle is rolled.
    turned_px = steps_px * np.exp(-1j * np.angle(places))[:, None]
    radial, tangential = (np.log(np.linalg.norm(part, axis=1)) for part in (turned_px.real, turned_px.imag))
    heights, central = np.abs(places), int(np.argmin(np.abs(places)))
    slope = np.polyfit(heights**2, tangential, 1)[0] if np.ptp(heights) > 0.3 else 0.0
    spacing_px = float(np.exp(tangential[central] - slope * heights[central] ** 2))
    is_turned = len(counts) > 1
    if focal_length_mm and len(counts) >= _FEWEST_FOR_TURNING:
        is_turned = not _was_slid(heights, radial, tangential, geometry.corner_mm / focal_length_mm)
    columns, rows = (lattice.indices.max(axis=0) + 1).tolist()
    across, down = steps_px[central]
    return ReticleUse(len(counts), columns, rows, spacing_px, is_turned), Lattice(
        spacing_px=spacing_px,
        roll_deg=-float(np.degrees(np.angle(across - 1j * down))),
        distortion_percent=None,
        residual_px=lattice.residual_px,
        point_count=len(members),
        missing_count=len(counts) * columns * rows - len(members),
    )


def _was_slid(heights: Array, radial: Array, tangential: Array, corner_tangent: float) -> bool:
    """Whether the logarithms of the scales rule out that the camera was turned.

    Whatever the distortion, the radial scale times d(height / tangential scale) / d(height) is 1 for a
    reticle that slides along a wall, and the cosine of the field angle for a camera that turns.
    """
    orders = np.arange(0, 8, 2)
    powers, ones = heights[:, None] ** orders, np.ones((len(heights), 1))
    slopes = powers * orders @ np.linalg.lstsq(powers, tangential)[0]  # of its logarithm, by that of height
    seen = radial - tangential + np.log(np.maximum(1 - slopes, 1e-3))
    log_cosines = -0.5 * np.log1p((heights * corner_tangent) ** 2)
    terms = np.hstack([log_cosines[:, None], ones])
    fitted = np.linalg.lstsq(terms, seen)[0]
    # The slopes magnify the errors of the scale, and share them between pointings.
    scatter = np.hypot(np.std(seen - terms @ fitted), orders[-1] * _LEAST_SCALE_SD)
    sd = scatter / max(float(np.ptp(log_cosines)), 1e-9) / 2
    return bool(fitted[0] < min(_MOST_SLIDING_SHARE, 1 - _SLIDING_SDS * sd))
