"""Random halos to add to a lens. A few designs cannot show every shape that the next one will have."""

from dataclasses import dataclass

import numpy as np

from mtflab.core.arrays import Array, log_uniform
from mtflab.training import blurs


@dataclass(frozen=True)
class Halo:
    """As it is in the corners. Towards the centre of the field it grows round."""

    share: float  # of the light
    in_centre: float  # as a part of that share
    along_px: float
    across_px: float
    tail: float
    drift_px: float
    turn_deg: float

    def at(self, height: float) -> Array:
        """The table of a point with this halo, at a height in corner distances."""
        width_px = max(self.along_px, self.across_px)
        along_px, across_px = (
            width_px * (one / width_px) ** height for one in (self.along_px, self.across_px)
        )
        share = self.share * (self.in_centre + (1 - self.in_centre) * height**2)
        return (
            1
            - share
            + share * blurs.halo(along_px, across_px, self.tail, self.drift_px * height, self.turn_deg)
        )


def random_halos(rng: np.random.Generator) -> list[Halo]:
    """Any of wide flare, the close skirt of colour or of a zone, and wings. Half of the lenses get none."""
    kinds = [_skirt(log_uniform(rng, 3, 28), rng), _skirt(log_uniform(rng, 0.8, 3.5), rng), _wings(rng)]
    return [halo for halo, share in zip(kinds, (0.15, 0.22, 0.25), strict=True) if rng.random() < share]


def _skirt(width_px: float, rng: np.random.Generator) -> Halo:
    elongation = rng.normal(0, 1.4)
    along_px, across_px = (width_px * float(np.exp(min(sign * elongation, 0))) for sign in (1, -1))
    share, in_centre = rng.uniform(0, 0.5) * rng.random() ** 0.5, rng.random() ** 1.5
    return Halo(share, in_centre, along_px, across_px, rng.uniform(1, 4), rng.normal(0, 0.7) * along_px, 0)


def _wings(rng: np.random.Generator) -> Halo:
    """Mostly sagittal flare. In double Gauss designs it sweeps back towards the centre, by 10° to 30°."""
    turn_deg = rng.normal(100, 16) if rng.random() < 0.75 else rng.uniform(0, 180)
    length_px = log_uniform(rng, 2, 32)
    across_px = length_px * log_uniform(rng, 0.04, 0.3)
    return Halo(
        rng.uniform(0.15, 0.8), 0, 0.25 * length_px, across_px, rng.uniform(0.8, 3), length_px, turn_deg
    )
