import numpy as np
import pytest

from mtflab.estimation.scene_gaps import SceneGaps

BAND = np.array([True])


def gaps_of(scene_sd, scene_count=400, block_sd=0.03):
    rng, scene = np.random.default_rng(0), np.repeat(np.arange(scene_count), 20)
    gaps = rng.normal(0, scene_sd, scene_count)[scene] + rng.normal(0, block_sd, len(scene))
    return SceneGaps(scene, gaps[:, None], np.full((len(scene), 1), 0.03))


@pytest.mark.parametrize("scene_sd", [0.02, 0.04, 0.06])
def test_many_scenes_show_their_own_scatter(scene_sd):
    assert gaps_of(scene_sd).scatter(BAND, 0.04) == pytest.approx((scene_sd / 0.04) ** 2, rel=0.2)


def test_few_scenes_lean_on_the_calibration():
    assert gaps_of(0, scene_count=1).scatter(BAND, 0.04) == 1
    assert gaps_of(0, scene_count=2).scatter(BAND, 0.04) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(("block_sd", "expected"), [(0.02, 0), (0.05, 0.04)])
def test_only_scatter_within_scenes_is_depth(block_sd, expected):
    assert gaps_of(0.06, block_sd=block_sd).depth_scatter() == pytest.approx(expected, abs=0.003)
