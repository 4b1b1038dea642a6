"""Each merged point's centre of gravity, by colour."""

import numpy as np

from mtflab.aberrations.centroids import Centroids
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.points.cutouts import Cutouts, offsets_px, radii_px, side_for, site_moments
from mtflab.points.phases import ALIKE_NEIGHBOURS, alias_pairs, alias_phases, local_coherence
from mtflab.psf.aliasing import round_alias_blocks, uncancelled
from mtflab.psf.hdr_merge import HdrMerge
from mtflab.psf.otf import sharpest_mtf
from mtflab.psf.pointing import TAPER_PX
from mtflab.psf.positions import Positions
from mtflab.psf.segmentation import Segmentation
from mtflab.stats.bases import field_places, polynomials, rings, turns
from mtflab.stats.neighbours import nearest
from mtflab.stats.ridge import Ridge

_EXTENT_NEIGHBOURS = 9
_WINDOW_PER_EXTENT, _RIM_PX = 1.2, 3.0
_LEAST_NOISE_PX = 0.02
_PX_PER_ALIASED_SUM = 0.5  # light that is missed or counted twice lies about so far from the centre
# No lens tints its field so much. A fit that does has followed the aliasing of a lattice on the pixel grid.
_LEAST_OF_USUAL_SHARE = 0.5
_CHUNK = 128


def centroids(merge: HdrMerge, segmentation: Segmentation, positions: Positions) -> Centroids:
    pointing, sensor, usable = merge.pointing, merge.pointing.sensor, segmentation.usable
    centres_px = (pointing.centres_px + merge.core_shift_px)[usable] + positions.offsets_px
    places, neighbours = (
        field_places(sensor.geometry, *centres_px.T)[0],
        nearest(centres_px, ALIKE_NEIGHBOURS),
    )
    phases, site_phases = (
        alias_phases(at_px, merge.alias_transfer[usable], sensor.period_px)
        for at_px in (centres_px, pointing.lattice.fitted_px[usable] if pointing.lattice else centres_px)
    )
    waves = np.hstack([phases.real, phases.imag])
    # The noise of a centre of gravity grows as the square of its window, so the first is kept tight.
    extent_px = np.median(segmentation.extent_px[usable][neighbours[:, :_EXTENT_NEIGHBOURS]], axis=1)
    windows_px = pointing.radii_px[usable]
    radius_px = np.minimum(_WINDOW_PER_EXTENT * extent_px + 1, windows_px)
    near, whole = (_first_moments(merge, usable, centres_px, one) for one in (radius_px, None))
    sums = np.column_stack([merge.of_channel(whole[..., 0], name) for name in sensor.channels])
    lights = dict(zip(sensor.channels, _unaliased(sums, positions.brightness, places, waves).T, strict=True))

    gravity_px, far_gravity_px, colour_waves, round_aliases = {}, {}, {}, {}
    for name, light in lights.items():
        inner, outer = (merge.of_channel(one, name) / light[:, None] for one in (near, whole - near))
        # Moments about the colour's own place: its tail lies round that, and its sum aliases at that phase.
        rough_px = _rough_gravity_px(inner, places, positions.brightness)
        gravity_px[name] = inner[:, 1:] + rough_px * (1 - inner[:, :1])
        far_gravity_px[name] = outer[:, 1:] - rough_px * outer[:, :1]
        own = alias_phases(centres_px + rough_px, merge.alias_transfer[usable], sensor.period_px)
        colour_waves[name] = np.hstack([own.real, own.imag])
        round_aliases[name] = round_alias_blocks(places, own, sensor, name)

    def variance_px2(within_px: Array | float) -> Array:
        noise_px = merge.core_noise_sd[usable] * within_px**2 / positions.brightness
        return noise_px**2 + (windows_px * off_sensor) ** 2 + _LEAST_NOISE_PX**2

    off_sensor = merge.wings.off_sensor[usable].sum(axis=(1, 2)) / segmentation.flux[usable]
    everything = (merge.spectra[..., 0, 0].real + merge.wings.flare + merge.wings.off_sensor)[usable]
    main = leading_channel(sensor.channels)
    pairs = alias_pairs(min(len(sensor.sites(name)) for name in sensor.channels))
    alike = local_coherence(site_phases, neighbours)
    aliased_sums = uncancelled(merge.cycles_px, sharpest_mtf(merge, usable), alike, pairs)[1]
    return Centroids(
        geometry=sensor.geometry,
        places=places,
        core_px=positions.channel_offsets_px[main] - positions.offsets_px,
        gravity_px=gravity_px,
        far_gravity_px=far_gravity_px,
        light=merge.of_channel(everything, main),
        variance_px2=variance_px2(radius_px + _RIM_PX),
        far_variance_px2=variance_px2(windows_px),
        # A flare that outgrows its window loses light on one side, and more in one colour than another.
        spill_px=windows_px * segmentation.rim_share[usable] * (radius_px > windows_px - TAPER_PX),
        aliasing_px=_PX_PER_ALIASED_SUM * aliased_sums,
        alias_waves=waves,
        colour_waves=colour_waves,
        round_aliases=round_aliases,
    )


def _rough_gravity_px(moments: Array, places: Array, brightness: Array) -> Array:
    """(point, 2): a round lens's, from (point, 3) sums of light, and of light times x and y."""
    outwards = (places @ [1, 1j])[:, None]
    terms = outwards * np.abs(outwards) ** np.array([0, 2, 4])
    weights = np.minimum(brightness / np.median(brightness), 1)
    own = np.linalg.lstsq(terms * weights[:, None], moments[:, 1:] @ [1, 1j] * weights)[0].real
    rough = terms @ own / np.average(moments[:, 0], weights=weights**2)
    return np.column_stack([rough.real, rough.imag])


def _unaliased(sums: Array, brightness: Array, places: Array, waves: Array) -> Array:
    """(point, channel): the core's brightness, times the smooth part of each colour's sum over that.

    To divide by an aliased sum would bias the mean.
    """
    radius, shares = np.hypot(*places.T)[:, None], sums / brightness[:, None]
    smooth = [polynomials(places, 2), rings(radius, 2, 10), turns(radius)]
    ridge = Ridge([*smooth, waves], np.minimum(brightness / np.median(brightness), 1) ** 2)
    fitted = ridge.fit(shares - shares.mean(axis=0)).predict(np.hstack(smooth)) + shares.mean(axis=0)
    return brightness[:, None] * np.maximum(
        fitted, np.maximum(_LEAST_OF_USUAL_SHARE * shares.mean(axis=0), 1e-3)
    )


def _first_moments(merge: HdrMerge, usable: Array, centres_px: Array, radius_px: Array | None) -> Array:
    """(point, row, column, 3): by site, the sums of light, and of light times x and y.

    Within each radius, or else over the whole window.
    """
    (values, origins_px), pointing = merge.patches, merge.pointing
    period, side = pointing.sensor.period_px, values.shape[1]
    if radius_px is not None:
        side = min(side_for(radius_px.max() + 2 * _RIM_PX, period), side)
    margin = (values.shape[1] - side) // 2
    middle, points = slice(margin, margin + side), np.flatnonzero(usable)
    moments = np.empty((len(points), period, period, 3))
    for start in range(0, len(points), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        patches = Cutouts(values[points[chunk], middle, middle], origins_px[points[chunk]] + margin)
        if radius_px is not None:
            inside = radius_px[chunk, None, None].astype(np.float32) - radii_px(patches, centres_px[chunk])
            patches.values[:] *= np.clip(inside / _RIM_PX + 1, 0, 1)
        by_powers = site_moments(patches.values, *offsets_px(patches, centres_px[chunk]), np.inf, period)
        moments[chunk] = by_powers[..., [0, 0, 1], [0, 1, 0]]
    # Stray light that slopes under a point would pull its centre, and a dim colour's most.
    reach_px = np.minimum(np.inf if radius_px is None else radius_px + _RIM_PX / 2, pointing.rims_px[usable])
    moments[..., 1:] -= (merge.wings.slopes[usable].T * np.pi / 4 * reach_px**4).T / period**2
    return moments
