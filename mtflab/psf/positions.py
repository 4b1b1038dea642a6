"""Where each point really is, and how bright: its centroid and flux are aliased like the rest of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.points.lattice import LatticeFit
from mtflab.points.phases import TOO_ALIKE, alias_pairs, alias_phases, worst_coherence
from mtflab.psf.aliasing import alias_blocks
from mtflab.psf.hdr_merge import HdrMerge
from mtflab.results.aberrations import Curves
from mtflab.stats.bases import cosine_bands, field_places, polynomials, products, rings, turns
from mtflab.stats.neighbours import nearest
from mtflab.stats.ridge import Ridge
from mtflab.stats.shrinkage import trust

_FEWEST_FOR_LATTICE = 30
_FEWEST_FOR_COLOUR = 30
_FEWEST_FOR_DETAIL = 200
_NEIGHBOURS = 24
_LEAVING_THE_WINDOW = (0.4, 0.9)  # of its sd
_TURNS = 3
_MOST_ALIKE_SHARE, _LEAST_ALIKE_WEIGHT = 0.3, 0.01


@dataclass(frozen=True)
class Positions:
    """Offsets are from the pointing's centres."""

    offsets_px: Array  # (point, 2), all colours together
    channel_offsets_px: dict[str, Array]  # these differ by the lens's lateral colour
    brightness: Array
    on_lattice: bool  # whether a lattice could take the aliasing out of these


def core_flux(merge: HdrMerge) -> tuple[Array, Array]:
    """Each point's colour-balanced flux under the Gaussian window, and its signal-to-noise ratio."""
    pointing = merge.pointing
    flux = np.einsum("prc,rc->p", merge.moments[..., 0, 0], pointing.balance)
    noise = merge.core_noise_sd * np.sqrt(np.pi * np.mean(pointing.balance**2)) * pointing.sigma_px
    return flux, flux / np.maximum(noise, 1e-30)


def locate(merge: HdrMerge, usable: Array) -> Positions:
    """For the `usable` points only.

    Lateral colour sets the colours apart, so a centroid leans towards whichever the pixels favour, and each
    colour aliases at a phase of its own. The points and their colours are therefore placed in turns.
    """
    pointing, sensor = merge.pointing, merge.pointing.sensor
    brightness, snr = (values[usable] for values in core_flux(merge))
    by_site = merge.moments[usable] * pointing.balance[:, :, None, None] / brightness.reshape(-1, 1, 1, 1, 1)
    moments = {
        name: np.sum([by_site[:, row, column] for row, column in sensor.sites(name)], axis=0)
        for name in sensor.channels
    }
    centres_px = pointing.centres_px[usable]
    places, half_sides = field_places(sensor.geometry, *centres_px.T)
    radius = np.hypot(*places.T)[:, None]
    outwards = products(np.hstack([rings(radius, 2, 12), turns(radius)[:, ::3] / 5]), places)
    waves = cosine_bands(places, half_sides, min(40, len(places) // 4 + 1), 2)
    smooth, neighbours = [polynomials(places, 3), outwards, *waves], nearest(places, _NEIGHBOURS)
    # A lens is sharp, and so aliases, in rings.
    detail = [rings(radius, 2, 10, falloff=0.5)] * (len(places) >= _FEWEST_FOR_DETAIL)
    on_lattice = pointing.lattice is not None and len(places) >= _FEWEST_FOR_LATTICE
    colour_terms, trusted = smooth[:2], np.ones(len(places))
    alike = worst_coherence(pointing.lattice.fitted_px[usable] if pointing.lattice else centres_px, sensor)
    if is_on_grid := np.mean(alike > TOO_ALIKE) > _MOST_ALIKE_SHARE:
        # Aliasing is then as smooth as the lens, and supple terms would follow it by whole pixels.
        colour_terms, detail = [places, places * radius**2], []
        smooth = [polynomials(places, 1), places * radius**2, places * radius**4]
        trusted += _LEAST_ALIKE_WEIGHT - alike**2

    if pointing.lattice and pointing.pooled_from is not None:
        smooth = _reticle_blocks(pointing.lattice, pointing.pooled_from, usable, places)

    def aliasing(channel: str, detail: Sequence[Array] = ()) -> list[Array]:
        places_px = centres_px + offsets_px + colours_px[channel] + merge.core_shift_px[usable]
        phases = alias_phases(places_px, merge.alias_transfer[usable], sensor.period_px)
        return alias_blocks(places, phases, alias_pairs(len(sensor.sites(channel))), detail)

    colours_px = {channel: np.zeros_like(centres_px) for channel in sensor.channels}
    for turn in range(_TURNS):
        gain, steps_px = _newton_steps(moments, colours_px, pointing.sigma_px)
        measured_px = np.sum(
            [steps_px[name] - moments[name][:, :1, 0] * colours_px[name] for name in moments], axis=0
        )
        noise_px = pointing.sigma_px / snr * gain / 2**0.5
        weights = trusted / (noise_px**2 + 0.02**2)
        if turn == 0 or not on_lattice:
            offsets_px = measured_px
        if pointing.lattice and on_lattice:
            # Only the strongest aliases of each colour, as the weaker are much alike.
            strong = 3 if sensor.is_x_trans else 1  # its red and blue have three alike
            first, *others = (aliasing(channel, detail) for channel in sensor.channels)
            ridge = Ridge(
                [
                    *smooth,
                    *first,
                    *(
                        block
                        for blocks in others
                        for block in (*blocks[:strong], *blocks[len(blocks) - len(detail) :])
                    ),
                ],
                weights,
            )
            sites_px = pointing.lattice.fitted_px[usable] - centres_px
            trend_px, aliased_px = _split(ridge, smooth, measured_px - sites_px)
            # Real holes are a little out of place: keep as much of each one's offset as is not noise.
            own_px = measured_px - sites_px - trend_px - aliased_px
            # The holes scatter alike everywhere, so what is more in some parts is aliasing.
            scatter_px2 = np.mean(own_px[neighbours] ** 2, axis=(1, 2))
            real_px2 = max(float(np.quantile(scatter_px2 - noise_px**2, 0.25)), 0)
            kept = trust(real_px2, np.maximum(scatter_px2 - real_px2, noise_px**2))
            offsets_px = sites_px + trend_px + own_px * kept[:, None]
        for channel in moments if len(moments) > 1 and len(places) >= _FEWEST_FOR_COLOUR else ():
            share = moments[channel][:, :1, 0]
            targets = np.hstack([steps_px[channel] - share * offsets_px, share - is_on_grid * share.mean()])
            trend = _split(Ridge([*colour_terms, *aliasing(channel)], weights), colour_terms, targets)[0]
            colours_px[channel] = trend[:, :2] / np.maximum(
                share.mean() if is_on_grid else trend[:, 2:], 0.02
            )

    if on_lattice:
        logarithms = np.log(brightness)[:, None]
        brightness = brightness / np.exp(_split(ridge, smooth, logarithms - logarithms.mean())[1][:, 0])
    channel_offsets_px = {channel: offsets_px + colour_px for channel, colour_px in colours_px.items()}
    return Positions(offsets_px, channel_offsets_px, brightness, on_lattice)


def with_wide_colour(positions: Positions, places: Array, curves: Curves, sigma_px: float) -> Positions:
    """A colour that lies outside the window which located it is put at its centre of gravity instead."""
    heights, offsets_px = np.hypot(*places.T), dict(positions.channel_offsets_px)
    leading_px = offsets_px[leading_channel(offsets_px)]
    for channel, curve in curves.lateral_colour_px.items():
        outwards_px = np.interp(heights, curves.heights, [one.value for one in curve])
        by_gravity_px = leading_px + places * (outwards_px / np.maximum(heights, 1e-9))[:, None]
        sd_px = np.interp(heights, curves.heights, [one.sd for one in curve])
        surely_px = np.abs(outwards_px) * trust(outwards_px**2, (2 * sd_px) ** 2)
        share = np.interp(surely_px / sigma_px, _LEAVING_THE_WINDOW, [0, 1])[:, None]
        offsets_px[channel] = offsets_px[channel] + share * (by_gravity_px - offsets_px[channel])
    return replace(positions, channel_offsets_px=offsets_px)


def _reticle_blocks(lattice: LatticeFit, pooled_from: Array, usable: Array, places: Array) -> list[Array]:
    """Where the holes lie: each pointing's own grid, the lens's bending of it, and each hole's flaw."""
    members, holes = (
        np.unique(keys[usable], axis=0, return_inverse=True)[1] for keys in (pooled_from, lattice.indices)
    )
    of_pointing, of_hole = (np.eye(one.max() + 1)[one] for one in (members, holes))
    offsets = places - (of_pointing.T @ places / of_pointing.sum(axis=0)[:, None])[members]
    powers = polynomials(offsets / max(np.abs(offsets).max(), 1e-9), 2)
    radius = np.hypot(*places.T)[:, None]
    course = np.hstack([polynomials(places, 3), products(places, rings(radius, 2, 6, falloff=1)) / 4])
    return [products(of_pointing, powers[:, :3]), products(powers[:, 3:], course), of_hole]


def _newton_steps(
    moments: dict[str, Array], colours_px: dict[str, Array], sigma_px: float
) -> tuple[Array, dict[str, Array]]:
    """The gain, and each colour's part in one step from the window's centre to where it would balance."""
    spread = sum(
        own[:, [[0, 1], [1, 2]], [[2, 1], [1, 0]]]
        - own[:, :1, :1] * colours_px[name][:, :, None] * colours_px[name][:, None]
        for name, own in moments.items()
    )
    eigenvalues, vectors = np.linalg.eigh(np.eye(2) - spread / sigma_px**2)
    inverse = (vectors / np.clip(eigenvalues, 0.25, 1)[:, None]) @ vectors.swapaxes(1, 2)
    steps_px = {
        name: np.einsum("pij,pj->pi", inverse, own[:, [0, 1], [1, 0]]) for name, own in moments.items()
    }
    return np.trace(inverse, axis1=1, axis2=2) / 2, steps_px


def _split(ridge: Ridge, smooth: list[Array], targets: Array) -> tuple[Array, Array]:
    """The part of `targets` that the `smooth` blocks explain, and the part that the later ones do."""
    fit = ridge.fit(targets)
    trend = fit.predict(np.hstack(smooth))
    return trend, fit.predict(ridge.features) - trend
