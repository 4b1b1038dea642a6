"""What mtflab asks of any lens that has no limits. See docs/methods/answer.md.

A centred lens is alike all round, whatever its design, so symmetry is held closely. How sharp a design should
be is unknown, so sharpness has only a floor, which falls for fast lenses, and the corners have none.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.fourier import diffraction_limit
from mtflab.core.lens import REFERENCE_WAVELENGTH_NM
from mtflab.diagnosis import losses
from mtflab.diagnosis.readings import headline_frequency
from mtflab.results.figures import CORNERS
from mtflab.results.result import Result
from mtflab.results.verdict import Figure

# As the starter limits, so that those never pass what this fails, or the other way round.
SIDE_GAP, CORNER_GAP = 0.10, 0.20
_COARSE_LP_MM = 10.0  # a strong tilt can leave neither side any contrast at the headline frequency
# No other fault may cost more than one side may lose against the other.
MOST_LOSS = SIDE_GAP
_MOST_LOST_SHARE = 0.5  # where the corners have little to lose
# Pairs of sides are compared on a circle within the frame, where a tilt costs a third of what the edge loses.
PAIR_OF_SIDES_GAP = SIDE_GAP / 2
# On traced designs with no halo, this much coma costs the centre about 0.15.
MOST_AXIAL_COMA_UM = 2.0
# The RMS radius of the blur allowed at the centre. The first part is that of a disc 22 µm wide, three
# quarters of the customary circle of confusion. The second, over the f-number, is assumed: it leaves an
# f/1.2 lens a quarter of a perfect one's MTF at 30 lp/mm.
_BLUR_UM, _FAST_BLUR_UM = 7.8, 12.0
_UNKNOWN_F_NUMBERS = (1.2, 16.0)  # without an aperture, the floor is the lower of theirs


def tolerated(result: Result, f_number: float | None) -> Iterator[tuple[Figure, float]]:
    """The figures of one aperture's field, each with its limit."""
    frequency = headline_frequency(result)
    yield Figure("mtf", "centre", None, f_number, None, frequency), least_centre_mtf(result, f_number)
    sides = itertools.product(
        [("left", "right"), ("top", "bottom")], dict.fromkeys((frequency, min(frequency, _COARSE_LP_MM)))
    )
    pairs = [(*pair, at, SIDE_GAP) for pair, at in sides]
    pairs += [(*pair, frequency, CORNER_GAP) for pair in itertools.combinations(CORNERS, 2)]
    for (one, other, at, limit), direction in itertools.product(pairs, DIRECTIONS):
        yield Figure("asymmetry", one, other, f_number, direction, at), limit


def least_centre_mtf(result: Result, f_number: float | None) -> float:
    """What diffraction, a gapless pixel, a full low-pass filter and the allowed blur leave together."""
    if f_number is None:
        return min(least_centre_mtf(result, one) for one in _UNKNOWN_F_NUMBERS)
    frequency = headline_frequency(result)
    cycles_px = frequency * result.sensor.geometry.pitch_mm
    sensor = np.sinc(cycles_px) * math.cos(math.pi * cycles_px)
    cut_off_lp_mm = 1e6 / (REFERENCE_WAVELENGTH_NM * losses.working_f_number(result, f_number))
    blur = losses.kept_share(math.hypot(_BLUR_UM, _FAST_BLUR_UM / f_number), frequency)
    return round(float(diffraction_limit(np.asarray(frequency / cut_off_lp_mm)) * sensor * blur), 2)


def most_tilt_um(result: Result, f_number: float) -> float:
    """At the corner: the tilt that costs it `MOST_LOSS`."""
    frequency = headline_frequency(result)
    level = losses.outer_level(result, f_number, frequency) or 1
    share = min(MOST_LOSS / level, _MOST_LOST_SHARE)
    return round(losses.defocus_costing_um(share, losses.working_f_number(result, f_number), frequency))
