"""Fit the complex OTFs of many points over the field, and only then take their modulus."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.core.coordinates import Geometry
from mtflab.points.phases import ALIKE_NEIGHBOURS, alias_pairs, local_coherence
from mtflab.psf.aliasing import alias_blocks, alias_strength, uncancelled
from mtflab.psf.otf import OtfSamples
from mtflab.results.budget import assembled
from mtflab.results.mtf import MtfField
from mtflab.results.terms import Term
from mtflab.stats.bases import cosine_bands, field_places
from mtflab.stats.evidence import near_pointings, near_samples
from mtflab.stats.field_model import BandedRidgeModel, response_sd
from mtflab.stats.neighbours import nearest
from mtflab.stats.ridge import Ridge, RidgeFit

_MOST_ALIAS_WAVES = 50
_LEAST_NOISE_SD = 0.01  # points scatter this much whatever their brightness, by aliasing that is not modelled
# Without a lattice a centroid keeps its aliasing, which biases the mean PSF a little.
_SCATTERED_ALIAS_SHARE = 0.1
_NOTEWORTHY_ALIASING_SD, _NOTEWORTHY_SHARE = 0.01, 0.3


@dataclass(frozen=True)
class PointFieldFit:
    field: MtfField
    values: Array  # (point, direction, frequency): each point's own MTF, less its aliasing
    sd: Array
    outliers: Array  # bool (point,)
    poorly_phased: bool  # the points fall too alike on the pixels to cancel aliasing


class _Aliasing:
    """The terms that are fitted and thrown away."""

    def __init__(self, samples: OtfSamples, geometry: Geometry, cycles_px: Array, site_count: int) -> None:
        count, pairs = len(samples.xy_px), alias_pairs(site_count)
        places, half_sides = field_places(geometry, *samples.xy_px.T)
        waves = min(_MOST_ALIAS_WAVES, count // 14)
        detail = cosine_bands(places, half_sides, waves, bands=3) if waves > 10 else []
        self.blocks = alias_blocks(places, samples.phases, pairs, detail)
        central = np.argsort(np.hypot(*places.T))[: count // 3 + 1]
        typical = np.abs(samples.spectra[central].mean(axis=0)).mean(axis=0)
        self.strengths = np.stack([alias_strength(cycles_px, typical / typical[0], pair) for pair in pairs])
        neighbours = nearest(places, ALIKE_NEIGHBOURS)
        own = np.abs(samples.spectra[neighbours[:, :5]].mean(axis=1)).max(axis=1)
        # Where it matters the channel's own curve is wrong, and those of the other colours less so.
        curves = np.clip(np.maximum(own / np.maximum(own[:, :1], 1e-6), samples.sharpest_mtf), 0, 1)
        alike = np.maximum(
            *(local_coherence(one, neighbours) for one in (samples.phases, samples.site_phases))
        )
        # Positions are fitted over the whole field, so points that fall alike misplace the others too.
        alike = np.maximum(alike, alike.mean(axis=0))
        self.uncancelled_sd = uncancelled(cycles_px, curves, alike, pairs)[0]

    def least_sds(self, band: Array) -> Array:
        """Aliasing is never known to be absent just because the points cannot show it."""
        return 0.4 * self.strengths[:, band].mean(axis=1)


def fit_field(
    samples: OtfSamples,
    geometry: Geometry,
    frequencies_lp_mm: Array,
    site_count: int,
    is_pooled: bool = False,
) -> PointFieldFit:
    """Samples that are pooled from the pointings of a reticle come in small clusters."""
    cycles_px = frequencies_lp_mm * geometry.pitch_mm
    aliasing = _Aliasing(samples, geometry, cycles_px, site_count)
    model = BandedRidgeModel(
        geometry,
        samples.xy_px,
        cycles_px,
        aliasing.blocks,
        aliasing.least_sds,
        site_count=len(samples.xy_px),
        of_points=True,
    )
    variance = samples.noise_sd**2 + _LEAST_NOISE_SD**2
    ridge = Ridge(model.blocks, 1 / variance)
    otfs, fit = _normalised(ridge, samples.spectra, model)
    robust = model.weighed(_columns(otfs[..., model.judged]), variance, rounds=1, start=(ridge, fit))
    ridge = Ridge(model.blocks, robust.weights)
    nodes_px = np.column_stack([axis.ravel() for axis in geometry.grid()])
    real, imaginary = (model.fitted(ridge, part, nodes_px, robust.fit) for part in (otfs.real, otfs.imag))
    real.value[..., 0] = real.cleaned[..., 0] = 1
    value, sd_random = _modulus(
        np.stack([real.value, imaginary.value]), np.stack([real.variance, imaginary.variance])
    )
    own_value, own_sd = _modulus(
        np.stack([real.cleaned, imaginary.cleaned]),
        np.stack([real.sample_variance, imaginary.sample_variance]),
    )

    kept = np.flatnonzero(robust.weights)
    nearest_kept = kept[nearest(samples.xy_px[kept], 1, nodes_px)[:, 0]]
    centroid_sd = _SCATTERED_ALIAS_SHARE * np.mean(~samples.on_lattice) * aliasing.strengths[0]
    sds = {term: sd[nearest_kept] * value for term, sd in samples.relative_sds.items()} | {
        Term.NOISE: sd_random,
        Term.RESPONSE: response_sd(value, of_points=True),
        Term.ALIASING: np.hypot(aliasing.uncancelled_sd[nearest_kept, None], centroid_sd),
        Term.SPARSE: model.unseen_sd(value, nodes_px, robust.weights > 0),
    }
    # Flare that was counted, and not transformed, has some contrast at the lowest frequencies.
    flare_sd = samples.flare_sd[nearest(samples.xy_px, 4 if samples.on_lattice.all() else 40, nodes_px)].mean(
        axis=1
    )[:, None]
    sds[Term.FAR_LIGHT] = np.hypot(sds[Term.FAR_LIGHT], flare_sd)
    kept_px, (x_px, y_px) = samples.xy_px[kept], nodes_px.T
    if is_pooled:
        evidence = near_pointings(kept_px, x_px, y_px, geometry.corner_px)
    else:
        evidence = near_samples(kept_px, x_px, y_px, regular=bool(samples.on_lattice.all()))
    value = np.where(evidence[:, None, None], np.minimum(value, 1), np.nan)
    is_unsure = aliasing.uncancelled_sd[:, model.judged].max(axis=1) > _NOTEWORTHY_ALIASING_SD
    field = assembled(geometry, frequencies_lp_mm, value, sds)
    return PointFieldFit(
        field, own_value, own_sd, robust.weights == 0, bool(is_unsure.mean() > _NOTEWORTHY_SHARE)
    )


def _normalised(ridge: Ridge, spectra: Array, model: BandedRidgeModel) -> tuple[Array, RidgeFit]:
    """Divide spectra by their sums, to first order about a smooth fit.

    A point's own sum is aliased and noisy, and dividing by it outright would bias the mean.
    """
    mean = np.average(spectra, axis=0, weights=ridge.weights)
    fit = ridge.fit(_columns(spectra - mean), model.least_sds(model.judged))
    smooth = mean + np.ascontiguousarray(fit.predict(model.at_samples)).view(complex).reshape(spectra.shape)
    sums = np.maximum(smooth[:, :1, :1].real, 0.1)
    rough = smooth / sums
    return rough + (spectra - rough * spectra[:, :1, :1].real) / sums, fit


def _modulus(parts: Array, variances: Array) -> tuple[Array, Array]:
    """Only the noise along a complex value moves its modulus."""
    squares = parts**2 + 1e-12
    return np.hypot(*parts), np.sqrt(np.sum(squares * variances, axis=0) / squares.sum(axis=0))


def _columns(values: Array) -> Array:
    return np.ascontiguousarray(values, complex).reshape(len(values), -1).view(float)
