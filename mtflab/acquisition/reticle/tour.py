"""Brings the reticle to each place in the frame that still lacks it, and back to the centre."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mtflab.acquisition.aperture_frames import ApertureFrames
from mtflab.acquisition.exposure import PanelNotSeenError
from mtflab.acquisition.reticle.coverage import Coverage, coverage_map
from mtflab.acquisition.reticle.sighting import Sighting, sight_reticle
from mtflab.acquisition.reticle.turners import Look, TurnPrompt
from mtflab.acquisition.session import Session
from mtflab.core.arrays import Array
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import MtflabError
from mtflab.devices.errors import TravelLimitError
from mtflab.runs.records import FrameRecord

_CENTRAL_SHARE = 0.06  # of the way to the corner: so near, no lens's focus differs from the centre's
_MOST_TRIES = 4  # for one place
_OUT_OF_REACH = "They lie beyond the head's travel."
_NOT_SEEN = (
    "No frame showed it there. Check that nothing stands in the way, and that the beam fills the lens."
)
_TO_THE_CENTRE = TurnPrompt("Leave the focus alone, and turn the camera until the reticle is in the middle.")


class Tour:
    """Of one focal length. The journal says where the reticle has been, so a resumed run goes on."""

    def __init__(self, session: Session, widest: ApertureFrames) -> None:
        self._session, self._widest = session, widest

    def centre(self, must_be_seen: bool = True) -> bool:
        """Whether the camera had to be turned. Before focusing, the holes may not yet stand apart."""
        turner, seen = self._session.turner, None
        turner.use_lens(self._widest.focal_length_mm)
        with suppress(PanelNotSeenError):
            probe = self._widest.probe("align")
            seen = sight_reticle(probe.frame, self._widest.focal_length_mm)
        if seen is None and not must_be_seen:
            return False
        if seen is None:
            raise MtflabError(
                "The frame shows no reticle: a small, square grid of pinholes. Check that it is lit and in "
                "view, and that the lens is about in focus."
            )
        turner.learn(seen)
        self._return(seen, self._looking(self._widest, probe.exposure_s))
        return not _is_central(seen)

    def take(self, apertures: Sequence[ApertureFrames]) -> None:
        """Whatever is still missing, of apertures that have their frames in the centre. It starts there."""
        session, first = self._session, apertures[0]
        look = self._looking(first, first.exposures_s[0])
        if (seen := look()) is None:
            raise PanelNotSeenError("reticle")
        self._session.turner.learn(seen)
        central_px, coverage = seen.place_px, Coverage(seen, session.protocol.pointings)
        covered = np.all([coverage.covered([central_px, *one.pointings_px()]) for one in apertures], axis=0)
        tries, barred, count = Counter[tuple[int, int]](), np.zeros_like(covered), int((~covered).sum())
        is_out_of_reach = False
        session.check_room(count * sum(one.frames_per_pointing for one in apertures))
        with session.progress.task(
            f"{', '.join(one.name for one in apertures)}: pointings", count
        ) as advance:
            while (left := ~covered & ~barred).any():
                place = coverage.next_place(left, seen.place_px)
                try:
                    self._session.turner.turn(seen, coverage.places_px[place], look, _prompt(covered, place))
                except TravelLimitError:
                    barred[place] = is_out_of_reach = True
                    continue
                latest, gained = self._take_here(apertures, coverage, ~covered)
                seen, covered = latest or seen, covered | gained
                tries[place] += not gained.any()
                barred[place] = tries[place] >= _MOST_TRIES
                advance(int(gained.sum()))
        self._finish(apertures, covered, is_out_of_reach)
        self._return(seen, look, is_due=True)

    def _take_here(
        self, apertures: Sequence[ApertureFrames], coverage: Coverage, lacking: Array
    ) -> tuple[Sighting | None, Array]:
        """The first frame shows where the reticle is. The others are taken only if a place lacks it."""
        session, first = self._session, apertures[0]
        number = len(session.run.every(FrameRecord))
        seen = sight_reticle(session.shutter.look(first.pointing_steps(number)[0]), first.focal_length_mm)
        self._session.turner.learn(seen)
        gained = coverage.near(seen.place_px) & lacking if seen else np.zeros_like(lacking)
        if seen and gained.any():
            for aperture in apertures:
                aperture.take_pointing(number, seen.place_px)
        else:
            session.withdraw(first.pointing_prefix(number), "The reticle was at no place that lacked it.")
        return seen, gained

    def _finish(self, apertures: Sequence[ApertureFrames], covered: Array, is_out_of_reach: bool) -> None:
        if not covered.all():
            self._session.progress.note(f"These places were reached:\n{coverage_map(covered)}")
        cause = _OUT_OF_REACH if is_out_of_reach else _NOT_SEEN
        facts: dict[str, int | str] = {
            "count": int((~covered).sum()),
            "planned": covered.size,
            "cause": cause,
        }
        for aperture in apertures:
            doubt = Doubt(
                Code.POINTINGS_MISSED, facts, aperture.f_number, of_sweep=bool(aperture.focus_steps)
            )
            # Far from its focus, a place may show no holes. The sweep's other positions have it.
            is_whole = covered.all() or (aperture.focus_steps and not is_out_of_reach)
            aperture.end_tour(None if is_whole else doubt)

    def _return(self, seen: Sighting, look: Look, is_due: bool = False) -> None:
        """`is_due` if the camera may have been turned since `seen`."""
        for _ in range(2 * _MOST_TRIES):
            if _is_central(seen) and not is_due:
                return
            self._session.turner.turn(seen, 0j, look, _TO_THE_CENTRE)
            self._session.turner.learn(latest := look())
            seen, is_due = latest or seen, latest is None
        raise MtflabError(
            "The reticle could not be brought to the middle of the frame. Aim the camera at it, and resume. "
            "If the camera lies on its side, turn its auto-rotation on, or go by the map and not the angles."
        )

    def _looking(self, aperture: ApertureFrames, exposure_s: float) -> Look:
        return lambda: sight_reticle(aperture.look("align", exposure_s), aperture.focal_length_mm)


def _is_central(seen: Sighting) -> bool:
    return abs(seen.place_px) <= _CENTRAL_SHARE * abs(seen.half_frame_px)


def _prompt(covered: Array, place: tuple[int, int]) -> TurnPrompt:
    return TurnPrompt(
        f"{(~covered).sum()} of {covered.size} places are left. Leave the focus alone, and turn the camera "
        "until the reticle is at the X.",
        coverage_map(covered, place),
    )
