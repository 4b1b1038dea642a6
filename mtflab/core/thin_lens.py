"""How far a thin lens's sensor stands from its subject, in focal lengths."""

import math

# From this magnification on, the working f-number exceeds the marked one by more than marks are rounded.
CLOSE_UP = 0.1


def distance_for(magnification: float) -> float:
    return (1 + magnification) ** 2 / magnification


def magnification_at(distance: float) -> float:
    """Nothing focuses nearer than four focal lengths, where this gives 1."""
    half_sum = max(distance / 2 - 1, 1)  # (m + 1/m) / 2
    return half_sum - math.sqrt(half_sum**2 - 1)


def working_f_number(f_number: float, magnification: float) -> float:
    """Of the cone of light at the sensor. Short of a close-up, the marked f-number stands for it."""
    return f_number * (1 + magnification) if magnification >= CLOSE_UP else f_number


def defocus_um_per_blur_um(f_number: float) -> float:
    """Whatever a spot's aberrations, defocus by this much adds 1 µm² to its least mean square radius."""
    return 8**0.5 * f_number


def turning_defocus_um(height_mm: float, focal_length_mm: float, distance_mm: float) -> float:
    """How much farther back a subject images, once the camera has turned to put it at this height.

    `distance_mm` is from the sensor. Far away, this is the height squared over twice the distance.
    """
    magnification = magnification_at(distance_mm / focal_length_mm)
    image_mm = focal_length_mm * (1 + magnification)
    along_axis_mm = image_mm / magnification * image_mm / math.hypot(image_mm, height_mm)
    return 1000 * (1 / (1 / focal_length_mm - 1 / max(along_axis_mm, 1.01 * focal_length_mm)) - image_mm)
