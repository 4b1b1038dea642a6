"""The simulated focus drive: how far the lens really goes when the motor is told to move."""

import math
from typing import NamedTuple

import numpy as np

from mtflab.config.simulated import SimulatedDrive

_WIRE_RAMP_STEPS = 30  # the length of move by which a focus-by-wire lens has gathered most of its speed


class DriveMove(NamedTuple):
    lens_steps: float
    slack_steps: float  # how far the motor can turn towards infinity before the lens follows
    met_stop: bool


def moved(
    drive: SimulatedDrive, lens_steps: float, slack_steps: float, steps: int, rng: np.random.Generator
) -> DriveMove:
    turned = _turned_steps(drive, steps, rng)
    slack = min(max(slack_steps - turned, 0), drive.backlash_steps)
    wanted = lens_steps + turned - (slack_steps - slack)
    reached = min(max(wanted, drive.near_stop_steps), drive.far_stop_steps)
    return DriveMove(reached, slack, reached != wanted)


def defocus_um(drive: SimulatedDrive, lens_steps: float) -> float:
    """Towards infinity, the lens nears the sensor."""
    span = max(abs(drive.near_stop_steps), abs(drive.far_stop_steps))
    return -drive.step_um * lens_steps * (1 + drive.nonlinearity * lens_steps / span / 2)


def _turned_steps(drive: SimulatedDrive, steps: int, rng: np.random.Generator) -> float:
    if abs(steps) < drive.least_move_steps:
        return 0
    made = int(rng.binomial(abs(steps), 1 - drive.dropped_share))
    step_sds, move_sds = rng.normal(size=2).tolist()
    length = max(made + drive.step_error * math.sqrt(made) * step_sds, 0)
    length *= max(1 + drive.move_error * move_sds, 0)
    length *= 1 + (drive.long_move_gain - 1) * -math.expm1((1 - abs(steps)) / _WIRE_RAMP_STEPS)
    return length * drive.far_gain if steps > 0 else -length
