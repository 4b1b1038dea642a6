"""Each frame's shift, brightness and sharpness against its pointing, read from a few hundred points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array
from mtflab.frames.frame import Frame
from mtflab.points.cutouts import cut_out, edge_distances_px, side_for, tile_sites, windowed_centroids
from mtflab.points.noise import DarkNoise, dark_noise
from mtflab.psf.pointing import Pointing, core_patches
from mtflab.psf.sharpness import CUT_OFF_COLUMNS, contrasts
from mtflab.stats.frame_effects import Contrasts, FieldPlaces
from mtflab.stats.frame_sets import FrameSets, sort_frames
from mtflab.stats.neighbours import nearest
from mtflab.stats.robust import student_weights

_MOST_PROBES = 500
_LINEAR_FRACTION = 0.65
_CLIPPING_NEIGHBOURS = 4
_VISIBLE_SNR = 8
_MOST_TURN_PX = 0.7  # at the points farthest from the middle
_MOST_SCATTER_PX = 0.7
_LEAST_NOISE_PX = 0.05  # from aliasing


@dataclass(frozen=True)
class Registration:
    shift_px: Array  # (2,): at `pivot_px`
    turn_rad: float
    pivot_px: Array
    level: float  # in counts; comparable between the frames of a pointing
    noise: DarkNoise
    contrasts: Contrasts

    @property
    def shift_at_origin_px(self) -> Array:
        return self.shift_px - self.turn_rad * quarter_turned(self.pivot_px)


class Probes:
    """The points of a pointing by which its frames are registered and compared."""

    def __init__(self, pointing: Pointing) -> None:
        self.pointing, geometry = pointing, pointing.sensor.geometry
        # Not those at the edge: a scrap of a PSF changes its shape as the image moves.
        whole = edge_distances_px(pointing.centres_px, pointing.sensor) > 3 * pointing.sigma_px
        centres_px = pointing.centres_px[whole] if whole.any() else pointing.centres_px
        self._xy_px = centres_px[np.random.default_rng(0).permutation(len(centres_px))[:_MOST_PROBES]]
        self._places = FieldPlaces.at(geometry, self._xy_px)
        self._axes = geometry.contrast_axes(*self._xy_px.T)
        # A pinhole that escapes while its neighbours clip fell between the sensitive pixels, and looks soft.
        self._nearest = nearest(self._xy_px, _CLIPPING_NEIGHBOURS if pointing.lattice else 1)

    def register(self, frame: Frame) -> Registration | None:
        """None if the frame does not show the pointing's points, give or take a few pixels."""
        pointing, probes_px = self.pointing, self._xy_px
        cores = core_patches(frame, probes_px, pointing.sigma_px, pointing.radius_px)
        linear_range = _LINEAR_FRACTION * (frame.white - frame.black.max())
        peaks = cut_out(frame.pixels, probes_px, side_for(2 * pointing.sigma_px)).values.max(axis=(1, 2))
        clipped = peaks > frame.black.max() + linear_range
        cores.values[:] *= tile_sites(pointing.balance.astype(np.float32), cores.values.shape[1])
        centres_px, flux = windowed_centroids(cores, probes_px, pointing.sigma_px)
        noise = dark_noise(frame.pixels)
        noise_sd = noise.sd * float(np.sqrt(np.mean(pointing.balance**2)))
        snr = flux / (noise_sd * np.sqrt(np.pi) * pointing.sigma_px)

        visible = snr > _VISIBLE_SNR
        if visible.sum() < max(min(3, len(probes_px)), 0.1 * len(probes_px)):
            return None
        # Clipping moves the centroid of a lopsided PSF.
        linear = visible & ~clipped[self._nearest].any(axis=1)
        enough_linear = linear.sum() >= min(20, 0.5 * visible.sum())
        used = linear if enough_linear else visible
        moves_px, noise_px = (centres_px - probes_px)[used], pointing.sigma_px / snr[used]
        pivot_px = probes_px[used].mean(axis=0)
        levers_px = quarter_turned(probes_px - pivot_px)
        shift_px, turn_rad, scatter_px = _rigid_motion(moves_px, levers_px[used], noise_px)
        leeway = 0.25 if enough_linear and not pointing.clipped else 0.6
        if (
            scatter_px > _MOST_SCATTER_PX + 2 * np.median(noise_px) + leeway * pointing.sigma_px
            or np.hypot(*shift_px) > pointing.sigma_px + 1
            or abs(turn_rad) * np.hypot(*levers_px[used].T).max() > _MOST_TURN_PX
        ):
            return None

        row = contrasts(
            cores,
            probes_px + shift_px + turn_rad * levers_px,
            self._axes,
            self._places.zones,
            self._nearest,
            pointing.sigma_px,
            clipped,
            linear_range * pointing.balance.min(),
            noise_sd,
        )
        return Registration(shift_px, turn_rad, pivot_px, float(np.mean(np.maximum(flux, 0))), noise, row)

    def sort(self, registrations: Sequence[Registration]) -> FrameSets:
        rows = [vars(one.contrasts).values() for one in registrations]
        table = Contrasts(*map(np.concatenate, zip(*rows, strict=True)))
        return sort_frames(table, self._places, CUT_OFF_COLUMNS)


def quarter_turned(vectors: Array) -> Array:
    return vectors[..., ::-1] * [-1, 1]


def _rigid_motion(moves_px: Array, levers_px: Array, noise_px: Array) -> tuple[Array, float, float]:
    """Shift, turn and the median distance of the moves from them."""
    shift_px, turn_rad = np.median(moves_px, axis=0), 0.0
    design = np.stack([np.broadcast_to(axis, levers_px.shape) for axis in np.eye(2)] + [levers_px], axis=-1)
    # With few points a turn would fit noise; a real one then shows as scatter.
    terms = 3 if len(moves_px) >= 20 else 2
    variance_px2 = noise_px**2 + _LEAST_NOISE_PX**2
    for _ in range(3):
        misses_px = np.hypot(*(moves_px - shift_px - turn_rad * levers_px).T)
        misfit = misses_px**2 / variance_px2
        root_weights = np.sqrt(student_weights(misfit, np.median(misfit) + 1e-9) / variance_px2)
        rows = (design[..., :terms] * root_weights[:, None, None]).reshape(-1, terms)
        solution = np.linalg.lstsq(rows, (moves_px * root_weights[:, None]).ravel(), rcond=None)[0]
        shift_px, turn_rad = solution[:2], float(solution[2:].sum())
    return shift_px, turn_rad, float(np.median(misses_px))
