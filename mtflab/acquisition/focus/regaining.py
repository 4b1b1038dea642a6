"""Finds the very focus of earlier frames again.

At its peak the centre hardly shows a small change of focus, but a curved or tilted field does. So two
searches can both be right, and still not give the same frames.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from mtflab.acquisition.focus.failures import FocusError
from mtflab.acquisition.focus.search import FocusSearch
from mtflab.acquisition.focus.steering import course_to, turning_error_px
from mtflab.frames.frame import Frame

# In depths of focus.
_REACH = 1.3
_STRIDE = 0.35
_PASSES = 2
_MOST_FRAMES = 30


def walk_until(search: FocusSearch, matches: Callable[[Frame], bool]) -> bool:
    """Creeps forwards through the search's goal. True if it has stopped at a frame that `matches`."""
    search.renew(_MOST_FRAMES)
    with suppress(FocusError):
        for _ in range(_PASSES):
            goal = search.goal
            aims_px = goal.places_px - _REACH * goal.depth_px - turning_error_px(goal.particles, search.drive)
            while True:
                look = search.follow(course_to(aims_px, goal.depth_px, goal.particles, search.drive))
                goal = search.goal
                ahead_px = float(np.median(goal.ahead_px))
                if look.opening == 1 and look.blur and matches(look.frame):
                    return True
                if ahead_px < -_REACH * goal.depth_px:
                    break
                aims_px = goal.particles.places_px + max(
                    ahead_px - _REACH * goal.depth_px, _STRIDE * goal.depth_px
                )
        search.return_to(search.goal.anchor)
    return False
