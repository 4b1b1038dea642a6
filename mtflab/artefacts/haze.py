"""Parts the glow of the panel's dark ground into the lens's veiling glare, the film's leakage and the rest.

Glare comes from the holes, so it fades smoothly into a patch. Leakage stops at the tape's edge. Room light
lies on tape and film alike. Lengths are in spacings, and levels in the light of one hole per cell.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import ndtr

from mtflab.artefacts.halo import HALO_SDS, light_beyond, not_negative, simplest
from mtflab.artefacts.opaque_patches import DARK, DISC_RADIUS, PatchedPanel
from mtflab.core.arrays import Array, robust_sd
from mtflab.stats.bases import polynomials
from mtflab.stats.ridge import Ridge

_UNEVEN_SDS, _BUMP_STEP = (8.0, 4.0), 0.8  # of the bumps that make up uneven room light
_FREE_SD = 0.3  # a prior wide enough to bind no amount
_ROUNDS, _DRAWS = 4, 30
_OUTLIER_SDS = 5
_TINT_ERROR = 0.6  # a colour's own flare can pass for its share of the glare
_MOST_ROOM_TINT = 2  # beyond this, a ratio of faint levels is noise
_DIP_STEPS, _FAINTEST = 32, 1e-3  # in a spacing, and the least amount that is drawn


@dataclass(frozen=True)
class PatchShadow:
    """How much darker the ground is, in and about one patch, than it would be without it."""

    depth: Array  # (row, column), in steps of the lattice
    to_px: Array  # (2, 3): from (column, row, 1) of `depth` to the sensor

    def fill(self, image: Array, counts: Array) -> None:
        """In place. `counts` are those of a depth of 1, by colour filter site."""
        corners = self.to_px @ [
            [0, 0, 1, 1] * np.array(self.depth.shape[1]),
            [0, 1, 0, 1] * np.array(len(self.depth)),
            [1] * 4,
        ]
        period, size = len(counts), np.array(image.shape[::-1])
        (left, top), (right, bottom) = (
            np.clip(end, 0, size).astype(int) // period * period
            for end in (corners.min(axis=1), corners.max(axis=1))
        )
        motion = self.to_px - [[0, 0, left], [0, 0, top]]
        depth = cv2.warpAffine(self.depth, motion, (right - left, bottom - top))
        image[top:bottom, left:right] += depth * np.tile(
            counts.astype(np.float32), np.array(depth.shape) // period
        )


@dataclass(frozen=True)
class GroundLight:
    glare: Array  # (channel,): the level in a gap that comes from the holes
    glare_sd: Array
    leakage: float
    leakage_sd: float
    rest: float  # the level on the patches that is neither
    dips: tuple["PatchShadow", ...]


def part_ground(panel: PatchedPanel, levels: Array, noise_sd: Array, flux: Array) -> GroundLight:
    """`levels` (probe, channel) are above black. `flux` (point,) is each hole's light, NaN where unknown."""
    model = _Model(panel, flux)
    least_variance = 1 / np.sum(noise_sd**-2.0)
    pooled = levels @ noise_sd**-2.0 * least_variance
    variance, leakage = np.full(len(pooled), least_variance), 0.0
    weights = ~model.on_edge / variance
    for _ in range(_ROUNDS):
        terms = model.terms(leakage)
        ridge = Ridge([terms, *model.uneven], weights)
        fit = ridge.fit((pooled - pooled.mean())[:, None], model.least_sds)
        spread = fit.whitener[:, : terms.shape[1]]
        covariance = spread.T @ spread * fit.noise_variance[0]
        amounts = simplest(fit.coefficients[: terms.shape[1], 0], covariance)
        leakage, misses = amounts[-1], pooled - pooled.mean() - fit.predict(ridge.features)[:, 0]
        # Nearer to the holes lies the lens's own flare, which is neither round nor the same everywhere.
        for kind in (model.is_link, ~model.is_link):
            variance[kind] = max(robust_sd(misses[kind & ~model.on_edge]) ** 2, least_variance)
        weights = 1 / (variance + (misses / _OUTLIER_SDS) ** 2 + (model.on_edge * leakage / 2) ** 2)

    draws = np.random.default_rng(0).multivariate_normal(amounts, covariance, _DRAWS, method="cholesky")
    draws = np.array([not_negative(draw, covariance) for draw in draws])
    taped = panel.probe_taped == 1
    numbers = np.unique(panel.probe_patch[taped])
    between_patches = np.mean([misses[taped & (panel.probe_patch == one)].mean() ** 2 for one in numbers])
    glare = amounts[:-1] @ model.in_gap
    # The colours share the halo's shape, and may differ in its strength.
    halo = terms[:, :-1] @ amounts[:-1, None] / max(glare, 1e-6)
    tinted = Ridge([np.hstack([halo, terms[:, -1:]]), *model.uneven], weights * ~model.is_link)
    tints = tinted.fit(levels - pooled[:, None])
    tint_variance = tints.relative_variance(np.ones((1, 1))) * tints.noise_variance
    tint_variance += (_TINT_ERROR * tints.coefficients[0]) ** 2
    fit_variance = np.mean((draws[:, :-1] @ model.in_gap - glare) ** 2) + light_beyond(amounts[:-1]) ** 2
    # What the room's light puts into the dips is greater in the colours that have more of it.
    rest = np.mean((levels - (terms @ amounts)[:, None])[taped], axis=0)
    fit_variance *= (
        np.clip(rest / max(np.average(rest, weights=noise_sd**-2.0), 1e-6), 1, _MOST_ROOM_TINT) ** 2
    )
    return GroundLight(
        np.maximum(glare + tints.coefficients[0], 0),
        np.sqrt(fit_variance + between_patches / (1 + leakage) ** 2 + tint_variance),
        float(leakage),
        float(np.sqrt(np.var(draws[:, -1]) + between_patches)),
        float(np.average(rest, weights=noise_sd**-2.0)),
        tuple(_dip(panel, number, amounts, model.light_at, misses) for number in numbers),
    )


def _dip(
    panel: PatchedPanel, number: int, amounts: Array, light_at: Callable[[Array], Array], misses: Array
) -> PatchShadow:
    """A patch is taken as a rectangle. The probes that straddle its sides say where the tape ends."""
    holes, own, leakage = panel.sites[panel.patch_at == number], panel.probe_patch == number, amounts[-1]
    light = float(light_at(holes).mean())
    reach = 1 + 3 * HALO_SDS[amounts[:-1] > _FAINTEST].max(initial=0)
    axes, from_holes, from_film, tape = [], [], [], []
    for part in (np.real, np.imag):
        low, high = part(holes).min(), part(holes).max()
        axes.append(along := np.arange(low - reach, high + reach, 1 / _DIP_STEPS))
        offsets = (along[:, None] - np.arange(low, high + 1))[..., None] / HALO_SDS
        from_holes.append(np.exp(-(offsets**2) / 2).sum(axis=1) / (np.sqrt(2 * np.pi) * HALO_SDS))
        from_film.append((ndtr(offsets + 0.5 / HALO_SDS) - ndtr(offsets - 0.5 / HALO_SDS)).sum(axis=1))
        low, high = (
            side
            - way
            * np.clip(
                _straddling(
                    misses[own & (part(panel.probes) == side) & (panel.probe_taped == 0.5)], leakage * light
                ),
                -DISC_RADIUS,
                DISC_RADIUS,
            )
            for side, way in ((low - 0.5, -1), (high + 0.5, 1))
        )
        tape.append(np.clip(np.minimum(along - low, high - along) * _DIP_STEPS + 0.5, 0, 1))
    depth = sum(
        share * (rows * amounts[:-1]) @ columns.T
        for share, (columns, rows) in ((1, from_holes), (leakage, from_film))
    )
    steps = (_pairs(panel.probes[own]) - [along[0] for along in axes]) * _DIP_STEPS
    to_px = np.linalg.lstsq(np.column_stack([steps, np.ones(len(steps))]), panel.probes_px[own], rcond=None)[
        0
    ].T
    return PatchShadow((light * (depth + leakage * np.outer(*tape[::-1]))).astype(np.float32), to_px)


def _straddling(misses: Array, step: float) -> float:
    """How far the tape falls short of the middles of discs that read too bright by `misses`."""
    return float(misses.mean()) / max(step, _FAINTEST) * np.pi / 2 * DISC_RADIUS if len(misses) else 0.0


class _Model:
    def __init__(self, panel: PatchedPanel, flux: Array) -> None:
        probes, (light, self.light_at) = panel.probes, _light_of_sites(panel, flux)
        near = np.abs(panel.sites[:, None] - probes).min(axis=1) < 3 * HALO_SDS[-1]
        lit = self.light_at(probes)[:, None]
        self._from_holes = _spread(probes, panel.sites[near], light[near])
        self._from_film = lit * (1 - _taped(probes, panel.sites[panel.patch_at > 0]))
        self._film = lit * (1 - panel.probe_taped[:, None])
        lattice = (np.indices((17, 17)).reshape(2, -1).T - 8) @ [1, 1j]
        self.in_gap = _spread(np.array([0.5 + 0.5j]), lattice, np.ones(len(lattice)))[0]
        # The tape's edge may lie anywhere between its holes and the next.
        self.on_edge = panel.probe_taped % 1 > 0
        self.is_link = ((probes.real + probes.imag) % 1 > 0) & (panel.probe_taped < 1)
        # Whatever is uneven, in the room or in the lens's vignetting, must not pass for a dip.
        rings = np.exp((panel.probe_heights[:, None] - np.arange(panel.probe_heights.max() + 2)) ** 2 / -3)
        self.uneven = [np.hstack([lit**0, lit]), rings, *(_bumps(probes, sd) for sd in _UNEVEN_SDS)]
        self.least_sds = _FREE_SD * (np.arange(len(self.uneven) + 1) < 2)

    def terms(self, leakage: float) -> Array:
        """(probe, term): each halo, which veils the leaking light too, and then the film."""
        return np.hstack([self._from_holes + leakage * self._from_film, self._film])


def _light_of_sites(panel: PatchedPanel, flux: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Each site's light, and its smooth trend. A hole's own reading errs by more than real holes differ."""
    known = np.flatnonzero(panel.point_at >= 0)
    known = known[np.isfinite(flux[panel.point_at[known]])]
    places = _pairs(panel.sites[known])

    def terms(at: Array) -> Array:
        return polynomials(np.clip((_pairs(at) - places.min(axis=0)) / np.ptp(places, axis=0), 0, 1), 4)

    trend = np.linalg.lstsq(terms(panel.sites[known]), flux[panel.point_at[known]], rcond=None)[0]
    light = np.maximum(terms(panel.sites) @ trend, 0) * (panel.point_at != DARK)
    return light, lambda at: terms(at) @ trend


def _pairs(places: Array) -> Array:
    return np.column_stack([places.real, places.imag])


def _spread(places: Array, sites: Array, light: Array) -> Array:
    """(place, halo): the level that each halo would give, if it held all the light. Gaussians separate."""
    (columns, column_of), (rows, row_of) = (
        np.unique(part, return_inverse=True) for part in (sites.real, sites.imag)
    )
    table = np.zeros((len(columns), len(rows)))
    table[column_of, row_of] = light
    along_x, along_y = (
        np.exp((part[:, None] - steps) ** 2 / (-2 * HALO_SDS[:, None, None] ** 2))
        for part, steps in ((places.real, columns), (places.imag, rows))
    )
    return np.sum(along_x @ table * along_y, axis=-1).T / (2 * np.pi * HALO_SDS**2)


def _taped(places: Array, sites: Array) -> Array:
    """(place, halo): the share of each halo about a place that lies on the cells of `sites`."""
    half_steps = np.rint(2 * np.abs(_pairs((places[:, None] - sites).ravel()))).astype(int).T
    offsets = np.arange(half_steps.max() + 1)[:, None] / 2
    shares = ndtr((offsets + 0.5) / HALO_SDS) - ndtr((offsets - 0.5) / HALO_SDS)
    return (shares[half_steps[0]] * shares[half_steps[1]]).reshape(len(places), len(sites), -1).sum(axis=1)


def _bumps(places: Array, sd: float) -> Array:
    """(place, bump): Gaussians close enough together to add up to any shape that is as smooth as they are."""
    step = _BUMP_STEP * sd
    middles = np.unique(np.unique(np.round(places / step))[:, None] + [1, -1, 1j, -1j, 0]) * step
    return np.exp(np.abs(places[:, None] - middles) ** 2 / (-2 * sd**2))
