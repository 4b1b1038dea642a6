"""Refuses what a bench cannot carry out, before a frame is spent on it. A dry run asks too, so no numpy."""

import math
from collections.abc import Callable, Sequence

from mtflab.acquisition.apertures import match_apertures
from mtflab.acquisition.framing import Framing
from mtflab.config.chart import LEAST_SQUARE_PX, MOST_DOT_PX, Chart
from mtflab.config.panel import Panel
from mtflab.config.protocol import Protocol, Target
from mtflab.core.errors import InputError
from mtflab.core.matching import exposure_stands_for
from mtflab.core.sensor_size import SensorSize
from mtflab.core.thin_lens import turning_defocus_um
from mtflab.core.units import format_exposure, format_f_number, stops_between
from mtflab.devices.bench import Bench
from mtflab.devices.interfaces import CameraInfo

# A hole's diameter times a frequency, in cycles. Analysis divides the hole out, with an sd of 8% on its
# diameter. That is 5% of the MTF here, where the hole passes 73%; at 0.9 cycles nothing can be read.
MOST_HOLE_CYCLES = 0.5
# The search finds focus by how the blur grows, so at each end of the travel that must be plain.
_LEAST_BLUR_PX = 3
_LEAST_RETICLE_SPACING_PX = 20  # as for any points that `extract` measures
_MOST_RETICLE_SHARE = 0.5  # of the frame's height, with half a spacing on each side


def check_settings(protocol: Protocol, camera: CameraInfo | None, focus_by_hand: bool) -> None:
    if protocol.sweep and protocol.sweep.offsets and not protocol.sweep.optional and focus_by_hand:
        raise InputError(
            "A sweep in steps needs a motor, and this bench is focused by hand. Use `sweep: auto`."
        )
    if camera is None:
        return
    if camera.f_numbers and not protocol.focal_lengths_mm:  # a zoom's apertures change with its position
        match_apertures(protocol.apertures, camera.f_numbers, camera.f_numbers[0])
    for exposure_s in (protocol.exposures or ()) if camera.exposures_s else ():
        _check_offered(exposure_s, camera.exposures_s, format_exposure)
    if camera.isos:
        _check_offered(protocol.iso, camera.isos, "ISO {:g}".format)


def check_target(target: Target, bench: Bench) -> None:
    panel, is_drawn_chart = bench.panel, bool(bench.simulated and bench.simulated.scene.squares_px)
    if target == "reticle" and not panel.is_reticle:
        raise InputError(
            f"The protocol is for a reticle, and the panel has {panel.columns} x {panel.rows} holes. "
            "Describe the reticle under `panel` in the bench file."
        )
    if bench.simulated and is_drawn_chart != (target == "chart"):
        raise InputError(
            f"The protocol is for a {target}, and this simulated bench has a {bench.usual_target}."
        )


def _check_offered(wanted: float, offered: Sequence[float], name: Callable[[float], str]) -> None:
    nearest = min(offered, key=lambda choice: stops_between(choice, wanted))
    if not exposure_stands_for(nearest, wanted):
        raise InputError(
            f"The camera does not offer the protocol's {name(wanted)}. Its nearest is {name(nearest)}."
        )


def check_holes(protocol: Protocol, panel: Panel, magnification: float, pitch_um: float) -> None:
    """No frequency past the sensor's Nyquist limit is held against the holes."""
    image_um = panel.hole_diameter_um * magnification
    frequency_lp_mm = min(max(protocol.analysis.frequencies), 500 / pitch_um)
    most_um = 1000 * MOST_HOLE_CYCLES / frequency_lp_mm
    if image_um > most_um:
        raise InputError(
            f"The holes are too large: each images to {image_um:.3g} µm ({image_um / pitch_um:.1f} px), and "
            f"would be measured in place of the lens at {frequency_lp_mm:.3g} lp/mm. At this distance, use "
            f"holes of at most {most_um / magnification:.3g} µm. Or move the camera back, or keep "
            f"analysis.frequencies to {math.floor(1000 * MOST_HOLE_CYCLES / image_um)} lp/mm and less."
        )


def check_reticle(panel: Panel, framing: Framing, sensor: SensorSize, f_number: float | None) -> list[str]:
    """Gives notes."""
    at, beam_mm = f"At {framing.focal_length_mm:g} mm", panel.collimator_aperture_mm
    if framing.spacing_px < _LEAST_RETICLE_SPACING_PX:
        raise InputError(
            f"{at}, the reticle's holes image {framing.spacing_px:.0f} px apart, and they need "
            f"{_LEAST_RETICLE_SPACING_PX}. Use a coarser reticle, or a shorter collimator."
        )
    if framing.spacing_px * max(panel.columns, panel.rows) > _MOST_RETICLE_SHARE * sensor.height_px:
        raise InputError(
            f"{at}, the reticle covers too much of the frame to be taken round it. Use a finer reticle, a "
            "longer collimator or a greater distance."
        )
    if beam_mm and f_number and (pupil_mm := framing.focal_length_mm / f_number) > beam_mm:
        return [
            f"{at} and {format_f_number(f_number)}, the lens's pupil is {pupil_mm:.0f} mm wide. The beam of "
            f"{beam_mm:g} mm does not fill it, so that aperture may not be judged."
        ]
    if math.isinf(framing.distance_mm):
        return []
    corner_mm = math.hypot(*sensor.sides_mm) / 2
    defocus_um = turning_defocus_um(corner_mm, framing.focal_length_mm, framing.distance_mm)
    return [
        f"{at}, turning the camera defocuses the corners by {defocus_um:.0f} µm. That widens their margins, "
        "unless the focus is swept. A coarser reticle farther away lessens it."
    ]


def check_squares(chart: Chart, magnification: float, pitch_um: float) -> list[str]:
    """Gives notes. A chart that is twice as far out as `mtflab target` advises is refused."""
    dot_px, side_px = chart.dot_px(magnification, pitch_um), chart.period_px(magnification, pitch_um) / 2
    faults = {
        f"The chart is too near: a dot of its {chart.dpi:g} dpi print images to {dot_px:.2f} px, and over "
        f"{MOST_DOT_PX:g} px the print's blur is measured with the lens's. Move the camera back, or print "
        "the chart larger or finer. If it is so already, correct `chart` in the bench file.": dot_px
        / MOST_DOT_PX,
        f"The chart's squares are {side_px:.0f} px wide, and under {LEAST_SQUARE_PX} px they cut off a "
        "lens's halo. Move the camera closer, or print a longer period.": LEAST_SQUARE_PX / side_px,
    }
    text, excess = max(faults.items(), key=lambda fault: fault[1])
    if excess > 2:
        raise InputError(text)
    return [text] if excess > 1.1 else []


def check_sweep(protocol: Protocol, travel_steps: int) -> None:
    offsets = (0, *((protocol.sweep and protocol.sweep.offsets) or ()))
    if (span := max(offsets) - min(offsets)) > travel_steps:
        raise InputError(
            f"The sweep spans {span} steps, and the focus drive has only {travel_steps}. Shorten the sweep."
        )


def least_travel_um(f_number: float, pitch_um: float) -> float:
    """Of the image along the axis, for a focus search to work."""
    return 2 * _LEAST_BLUR_PX * pitch_um * f_number


def check_travel(protocol: Protocol, travel_um: float, f_number: float, pitch_um: float) -> None:
    needed_um = least_travel_um(f_number, pitch_um)
    if (protocol.focus.mode == "auto" or protocol.sweep) and travel_um < needed_um:
        raise InputError(
            f"The drive's whole travel moves the focus by only {travel_um:.3g} µm, and finding focus takes "
            f"{needed_um:.0f} µm. The motor must move the lens against the sensor: a rail that carries the "
            "whole camera does next to nothing. Or use `focus: keep`."
        )
    offsets_um = (0, *((protocol.sweep and protocol.sweep.offsets_um) or ()))
    if (span_um := max(offsets_um) - min(offsets_um)) > travel_um:
        raise InputError(
            f"The sweep spans {span_um:g} µm, and the drive has only {travel_um:.0f}. Shorten the sweep."
        )
