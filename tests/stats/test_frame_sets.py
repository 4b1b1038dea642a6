"""Tables of made-up contrasts, whose sets are known."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mtflab.core.accidents import Accident
from mtflab.core.coordinates import Geometry
from mtflab.stats.frame_effects import Contrasts, FieldPlaces
from mtflab.stats.frame_sets import sort_frames

GEOMETRY = Geometry(3000, 2000, 4.0)
seeds = st.integers(0, 9999)


def sorted_frames(seed, *losses, noise=0.03):
    """Each loss is a function of the places, and gives a share of the MTF by (place, direction)."""
    random = np.random.default_rng(seed)
    places = FieldPlaces.at(GEOMETRY, random.uniform(0, (3000, 2000), (300, 2)))
    lens = 0.8 - 0.3 * np.sum(places.xy**2, axis=1, keepdims=True) + random.normal(0, 0.05, (300, 2))
    value = np.stack([lens * (1 - loss(places)) for loss in losses])[..., None]
    value = np.where(random.random(value.shape) < 0.2, np.nan, value + random.normal(0, noise, value.shape))
    return sort_frames(Contrasts.unshared(value), places)


def none(places):
    return 0


def tilt(side):
    return lambda places: 0.3 * np.maximum(side * places.xy[:, :1], 0)


def streak(angle):
    return lambda places: 0.15 * (1 + np.cos(2 * (places.phi_rad - angle))[:, None] * [-1, 1])


@settings(max_examples=15)
@given(seeds, st.floats(0, 0.1))
def test_noise_alone_makes_one_set(seed, noise):
    sets = sorted_frames(seed, *[none] * 6, noise=noise)
    assert (sets.kept, sets.left_out, sets.others) == (list(range(6)), {}, [])


@settings(max_examples=15)
@given(seeds)
def test_equal_means_in_other_places_make_two_sets(seed):
    sets = sorted_frames(seed, tilt(1), tilt(-1), tilt(1), tilt(-1), tilt(1))
    assert (sets.kept, [frames for frames, _ in sets.others]) == ([0, 2, 4], [[1, 3]])


@settings(max_examples=15)
@given(seeds, st.floats(0, np.pi))
def test_a_streak_at_any_angle_is_shake(seed, angle):
    sets = sorted_frames(seed, streak(angle), none, none)
    assert (sets.left_out, sets.others) == ({0: Accident.SHAKEN}, [])
