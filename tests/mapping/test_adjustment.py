import numpy as np
import pytest

import activeloc
from activeloc.mapping import adjustment
from activeloc.sim.drift import drifted


def binned(frames, scale=1.0):
    scaled = (activeloc.Frame(each.camera, each.rgb, each.depth * scale) for each in frames)
    return [each.binned(adjustment.WIDTH) for each in scaled]


@pytest.fixture(scope="module")
def frames(world):
    return world.mapping_frames()


def relative_errors(poses, truth):
    """Between frames far apart. What all poses have in common cannot be found."""
    motions = (np.linalg.solve(each[:-40], each[40:]) for each in (poses, truth))
    return np.mean([*map(activeloc.pose_error, *motions, strict=True)], axis=0)


def test_drift_and_a_wrong_depth_scale_are_taken_out(world, frames):
    truth = world.mapping_poses
    given = drifted(truth, 1.5, np.random.default_rng(1))
    poses, depth_scale = adjustment.adjust(binned(frames, 1.015), given)
    assert depth_scale * 1.015 == pytest.approx(1, abs=0.005)
    assert (relative_errors(poses, truth) < 0.6 * relative_errors(given, truth)).all()


def test_frames_that_agree_or_share_nothing_stay_as_they_are(world, frames):
    truth = world.mapping_poses
    for rows in (slice(None), slice(0, 4, 3), slice(1)):
        poses, depth_scale = adjustment.adjust(binned(frames[rows]), truth[rows])
        assert depth_scale == 1 and (poses == truth[rows]).all()


def test_frames_without_depth_are_passed_over(world, frames):
    assert adjustment.adjust(binned(frames[:3], 0), world.mapping_poses[:3]).depth_scale == 1
