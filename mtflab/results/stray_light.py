"""The light on the panel's dark ground, parted by its opaque patches."""

from dataclasses import dataclass

from mtflab.results.aberrations import Quantity


@dataclass(frozen=True)
class StrayLight:
    # By channel: the share of a point's light that the lens spreads evenly between the holes. It is in the
    # MTF.
    veiling_glare: dict[str, Quantity]
    reach_px: float  # glare that is spread further than this cannot be told from room light
    # As shares of the lamp's light behind a hole. Neither is in the MTF.
    film_leakage: Quantity
    room_light: float  # with any error of the black level, and any leakage that no tape stops
    patch_count: int
