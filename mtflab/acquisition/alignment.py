"""Judges the camera's pose, says which way to move it, and repeats until it is square to the panel."""

import math
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, field

from mtflab.acquisition.pixel_grid import roll_off_the_grid_deg
from mtflab.acquisition.targets import BenchTarget
from mtflab.core.errors import DeviceError
from mtflab.core.margins import margin
from mtflab.core.progress import Progress
from mtflab.devices.interfaces import BenchAutomation, CameraMoves, Operator
from mtflab.frames.frame import Frame
from mtflab.points.pose import NoPoseError, Pose

TOLERANCE_DEG = 0.2
# A run is held up only for a skew that could pass for a tilted lens: 3 µm of focus on the usual bench.
RUN_TOLERANCE_DEG = 0.5
_ROLL_TOLERANCE_DEG = 1.0
_LEAST_FILL = 0.92
_LEAST_MOVE_MM = 1.0
_CERTAIN_SDS = 2
_UNMOVED_SHARE = 0.15  # of a move that was asked for


@dataclass(frozen=True)
class Alignment:
    pose: Pose
    tolerance_deg: float  # for yaw and pitch
    centring_tolerance_mm: float
    target: BenchTarget = field(repr=False)

    @property
    def is_skewed(self) -> bool:
        """Beyond the tolerance, and beyond doubt."""
        return any(self._is_off(*angle) for angle in self._angles)

    @property
    def is_aligned(self) -> bool:
        return not self.moves and self.doubt is None

    @property
    def doubt(self) -> str | None:
        """Why a panel that is not clearly skewed cannot be called square."""
        if self.pose.skew is None:
            return "The frame gives no focal length, so yaw, pitch and distance are unknown."
        if self.is_skewed or all(_CERTAIN_SDS * sd <= self.tolerance_deg for _, sd in self._angles):
            return None
        bound_deg = max(abs(angle) + _CERTAIN_SDS * sd for angle, sd in self._angles)
        return (
            f"The view is too narrow, or its {self.target.marks} too few or soft, to confirm "
            f"{self.tolerance_deg:g}°. The skew is under {bound_deg:.2f}°, which moves the focus in the "
            f"corners by under {self.pose.image_tilt_um(bound_deg):.1f} µm."
        )

    @property
    def moves(self) -> list[str]:
        """What to do, as seen from behind the camera. Together they square and centre it."""
        pose, wanted, moves = self.pose, self.wanted, list(self._turns_and_slides())
        if wanted.roll_clockwise_deg:
            way = _way(wanted.roll_clockwise_deg, "clockwise", "anticlockwise", ".1f", "°")
            moves.append(f"Roll the camera {way}.")
        if share := wanted.closer_share:
            how_far = f"{pose.skew.distance_mm * share:.0f} mm" if pose.skew else f"{share:.0%}"
            moves.append(f"Move the camera {how_far} closer, so that the {self.target.name} fills the frame.")
        return moves

    @property
    def wanted(self) -> CameraMoves:
        """The same as numbers, with 0 for what is near enough."""
        pose, aims_mm = self.pose, (self.pose.aim_right_mm, self.pose.aim_up_mm)
        (pan_deg, right_mm), (tilt_deg, up_mm) = map(
            self._turn_and_slide, self._angles or [(0.0, 0.0)] * 2, aims_mm
        )
        roll_deg = -pose.roll_deg if abs(pose.roll_deg) > _ROLL_TOLERANCE_DEG else roll_off_the_grid_deg(pose)
        return CameraMoves(
            pan_deg, tilt_deg, roll_deg, right_mm, up_mm, 1 - pose.fill if pose.fill < _LEAST_FILL else 0.0
        )

    def is_like(self, earlier: "Alignment") -> bool:
        """Whether no move that `earlier` asked for has been made, even in part."""
        pairs = zip(astuple(earlier.wanted), astuple(self.wanted), strict=True)
        return all(abs(now - before) < _UNMOVED_SHARE * abs(before) for before, now in pairs if before)

    @property
    def complaint(self) -> str | None:
        """For a run: only skew spoils a measurement."""
        if not self.is_skewed:
            return None
        skew_deg = math.hypot(*(angle for angle, _ in self._angles))
        return (
            f"The camera is {skew_deg:.1f}° from square to the {self.target.name}, which looks like a "
            f"tilted lens: up to {self.pose.image_tilt_um(skew_deg):.1f} µm of focus in the corners. "
            f"{' '.join(self._turns_and_slides())}"
        )

    def lines(self) -> Iterator[str]:
        pose, skew, name = self.pose, self.pose.skew, self.target.name
        if skew:
            yaw, pitch = (margin([sd], 2) for sd in (skew.yaw_sd_deg, skew.pitch_sd_deg))
            yield f"Yaw       {_way(skew.yaw_deg, 'right', 'left', '.2f', '°')} ({yaw}°)"
            yield f"Pitch     {_way(skew.pitch_deg, 'up', 'down', '.2f', '°')} ({pitch}°)"
        yield f"Roll      {_way(pose.roll_deg, 'clockwise', 'anticlockwise', '.2f', '°')}"
        aims = [
            _way(aim_mm, *ways, ".0f", " mm")
            for aim_mm, ways in ((pose.aim_right_mm, ("right", "left")), (pose.aim_up_mm, ("up", "down")))
            if aim_mm is not None
        ]
        centring = f"aimed {' and '.join(aims)} from the {name}'s centre"
        yield f"Centring  {centring if aims else f'not needed: no edge of the {name} is in view'}"
        scale = f"magnification 1:{1 / pose.magnification:.1f}, from {pose.point_count} {self.target.marks}"
        distance = f"{skew.distance_mm:.0f} mm ({margin([skew.distance_sd_mm], 0)} mm)" if skew else "unknown"
        yield f"Distance  {distance}; {scale}"
        yield from self.moves
        if self.doubt:
            yield self.doubt

    @property
    def _angles(self) -> list[tuple[float, float]]:
        """(value, sd) of yaw and of pitch."""
        skew = self.pose.skew
        return [(skew.yaw_deg, skew.yaw_sd_deg), (skew.pitch_deg, skew.pitch_sd_deg)] if skew else []

    def _is_off(self, angle_deg: float, sd_deg: float) -> bool:
        return abs(angle_deg) > max(self.tolerance_deg, _CERTAIN_SDS * sd_deg)

    def _turn_and_slide(self, angle: tuple[float, float], aim_mm: float | None) -> tuple[float, float]:
        """A turn swings the view off the panel, and the slide that goes with it brings the view back."""
        turn_deg, slide_mm, least_mm = 0.0, -(aim_mm or 0.0), self.centring_tolerance_mm
        if self.pose.skew and self._is_off(*angle):
            turn_deg, least_mm = -angle[0], _LEAST_MOVE_MM
            slide_mm += self.pose.skew.distance_mm * math.sin(math.radians(angle[0]))
        return turn_deg, slide_mm if abs(slide_mm) > least_mm else 0.0

    def _turns_and_slides(self) -> Iterator[str]:
        wanted = self.wanted
        for verb, amount, plus, minus, form, unit in (
            ("Pan", wanted.pan_right_deg, "right", "left", ".2f", "°"),
            ("Slide", wanted.right_mm, "right", "left", ".0f", " mm"),
            ("Tilt", wanted.tilt_up_deg, "up", "down", ".2f", "°"),
            ("Move", wanted.up_mm, "up", "down", ".0f", " mm"),
        ):
            if amount:
                yield f"{verb} the camera {_way(amount, plus, minus, form, unit)}."


def judge(
    frame: Frame,
    target: BenchTarget,
    focal_length_mm: float | None = None,
    tolerance_deg: float = TOLERANCE_DEG,
) -> Alignment:
    return Alignment(target.pose(frame, focal_length_mm), tolerance_deg, target.spacing_mm, target)


def check_alignment(
    frame: Frame, target: BenchTarget, focal_length_mm: float | None = None
) -> Alignment | None:
    """For a run, on a frame that it has anyway. None if that shows too little of a panel, as for stars."""
    try:
        return judge(frame, target, focal_length_mm, RUN_TOLERANCE_DEG)
    except NoPoseError:
        return None


def guide(
    look: Callable[[], Alignment],
    operator: Operator,
    progress: Progress,
    automation: BenchAutomation | None = None,
) -> Alignment:
    """Looks, advises and waits, until there is nothing to move or nobody who will. Gives the last look."""
    earlier = None
    while True:
        alignment = look()
        progress.note("\n".join(alignment.lines()))
        if earlier and alignment.is_like(earlier):
            progress.note("Nothing has changed since the last look: the camera has not been moved.")
        if not alignment.moves or not _goes_on(operator):
            return alignment
        if automation:
            automation.move_camera(alignment.wanted)
        earlier = alignment


def _goes_on(operator: Operator) -> bool:
    try:
        return operator.ask("Make these moves, then look again, or stop?", ("again", "stop")) == "again"
    except DeviceError:
        return False


def _way(amount: float, if_positive: str, if_negative: str, form: str, unit: str) -> str:
    return f"{abs(amount):{form}}{unit} {if_positive if amount >= 0 else if_negative}"
