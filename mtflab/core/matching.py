"""When two apertures, shutter times, focal lengths or pitches count as the same. Decided here alone.

None is an unknown value, and matches nothing.
"""

import math
from collections.abc import Iterable

from mtflab.core.units import stops_between

# More than the gap between the marked f/5.6 and the exact f/5.66, and less than that from f/1.7 to f/1.8.
SAME_STOP = 0.03
# Half of a third of a stop, and a little for rounded markings: f/3.3 lies 0.17 stop from f/3.5.
STAND_IN_STOPS = 0.18
# Half a stop: more than a lens's widest aperture moves with its focus, or within pooled focal lengths.
SAME_WIDEST_APERTURE = 0.19
# A third of a stop. Names are rounded: an f/1.2 lens may report f/1.3.
_NAMED_APERTURE = 0.13
# A zoom's EXIF moves in whole millimetres, so below 100 mm this pools only equal values.
SAME_ZOOM_POSITION = 0.01
# A blur's size in µm of defocus follows the f-number, so a calibration bears a little more.
CALIBRATED_ZOOM_POSITION = 0.02
# How near a ring turned by hand comes to a focal length that was asked for.
STAND_IN_FOCAL_LENGTH = 0.05
# A marked focal length against the true one at infinity. Long zooms fall short by up to about 7%.
MARKED_FOCAL_LENGTH = 0.1
# Makers round a sensor's width to 0.1 mm, and count the visible pixels in several ways.
SAME_SIZE = 0.02


def same_stop(one: float | None, other: float | None) -> bool:
    """Whether two f-numbers are one marking on the lens, however it was rounded."""
    return _close(one, other, SAME_STOP)


def aperture_stands_for(actual: float | None, wanted: float | None) -> bool:
    """Whether an f-number will do for one that was asked for, as f/3.2 in thirds does for f/3.3 in halves."""
    return bool(actual and wanted and exposure_stands_for(actual**2, wanted**2))


def nearest_aperture(wanted: float | None, offered: Iterable[float | None]) -> float | None:
    """The offered f-number that best stands for `wanted`, if any does."""
    near = [one for one in offered if one and aperture_stands_for(one, wanted)]
    return min(near, key=lambda one: stops_between(one, wanted or one), default=None)


def opens_wider(named: float | None, f_number: float | None) -> bool:
    """Whether the aperture in a lens's name shows that `f_number` is not its widest."""
    return bool(named and f_number and named * (1 + _NAMED_APERTURE) < f_number)


def exposure_stands_for(actual: float, wanted: float) -> bool:
    """The same for shutter times and ISO speeds, whose scales are marked in the same steps."""
    return stops_between(actual, wanted) <= STAND_IN_STOPS


def same_zoom_position(one: float | None, other: float | None, tolerance: float = SAME_ZOOM_POSITION) -> bool:
    """Whether frames at two focal lengths may be pooled."""
    return _close(one, other, tolerance)


def focal_length_stands_for(actual: float | None, wanted: float | None) -> bool:
    """Whether a focal length will do for one that a protocol, a limit or another result names."""
    return _close(actual, wanted, STAND_IN_FOCAL_LENGTH)


def same_size(one: float | None, other: float | None) -> bool:
    """For pixel pitches and for the sizes of sensors."""
    return _close(one, other, SAME_SIZE)


def same_name(one: str | None, other: str | None) -> bool:
    """For lenses and cameras, whose names people type in any case and spacing."""
    return bool(one and other and one.casefold().split() == other.casefold().split())


def same_model(one: str | None, other: str | None) -> bool:
    """For a model's name as a person types it: `EF 50mm F1.8` is the camera's `EF50mm f/1.8`."""
    return bool(one and other and model_key(one) == model_key(other))


def model_key(name: str) -> str:
    return "".join(name.casefold().replace("/", "").replace("–", "-").split())


def _close(one: float | None, other: float | None, share: float) -> bool:
    return bool(one and other and math.isclose(one, other, rel_tol=share + 1e-9))
