"""What the points of a panel say about a lens besides its MTF."""

from dataclasses import dataclass, field

from mtflab.core.lens import Projection


@dataclass(frozen=True)
class Quantity:
    value: float
    sd: float


@dataclass(frozen=True)
class Curves:
    """Against image height. An empty curve could not be told. Signs are as in `Aberrations`."""

    heights: tuple[float, ...]  # in corner distances, from 0
    distortion_percent: tuple[Quantity, ...] = ()
    light_lost_stops: tuple[Quantity, ...] = ()
    lateral_colour_px: dict[str, tuple[Quantity, ...]] = field(default_factory=dict)
    of_flat: bool = False  # the light lost is an even surface's. Distortion makes a point's differ


@dataclass(frozen=True)
class ProjectionFit:
    """The nearest of the usual projections. Up to 15% of barrel, that is rectilinear, with no figures."""

    name: Projection
    alternatives: tuple[Projection, ...] = ()  # that the points do not rule out, likeliest first
    focal_length_mm: Quantity | None = None  # with which it fits best
    field_angle_deg: Quantity | None = None  # from the axis, at `Aberrations.height`
    departure_percent: float | None = None  # the most that an image height differs from it, of the greatest


@dataclass(frozen=True)
class Aberrations:
    """Pairs are (right, down) in the photograph. None, or a missing channel, could not be told.

    An alias is the key under which a field is stored.
    """

    height: float  # where the radial figures hold, in corner distances: 1 unless the points end sooner
    # By what share the panel is nearer, one corner distance from the centre: its skew.
    keystone: tuple[Quantity, Quantity] | None = field(default=None, metadata={"alias": "nearness"})
    distortion_percent: Quantity | None = None  # negative is barrel
    light_lost_stops: Quantity | None = None  # by one point, against one at the centre
    lateral_colour_px: dict[str, Quantity] = field(default_factory=dict)  # outwards from green
    # From the core of a point at the centre to its centre of gravity: the coma of a decentred lens.
    coma_px: tuple[Quantity, Quantity] | None = field(default=None, metadata={"alias": "flare_px"})
    curves: Curves | None = None  # the radial figures above are their last values
    projection: ProjectionFit | None = None  # distortion counts from the rectilinear one all the same
