import copy

import gymnasium as gym
import numpy as np
import pytest

import activeloc
from tests.support import RECORDING_FROM_WORLD, ROOT, handheld_recording, rigid

COARSE = {"maps": {"spacing_m": 2, "headings": 2}}
ELSEWHERE = rigid((-30, 70, 10), (5, -40, 2))


@pytest.fixture(scope="module")
def half(recording, tmp_path_factory):
    """Of half the room, as it comes from the disk."""
    folder, (frames, poses) = tmp_path_factory.mktemp("half"), recording
    activeloc.PriorMap.build(frames[:12], poses[:12], **COARSE).save(folder)
    return activeloc.PriorMap.load(folder)


@pytest.fixture(scope="module")
def second(room_path):
    frames, poses = handheld_recording(room_path, seed=1)
    return frames[5:], poses[5:]


def judged(prior, recording):
    """Whether each single view's pose is right, and its probability."""
    tracker = activeloc.Tracker(prior)
    fixes = [copy.copy(tracker).update(frame) for frame in recording[0]]
    are_right = [
        fix.pose is not None and activeloc.pose_error(fix.pose, pose)[0] < 0.02
        for fix, pose in zip(fixes, recording[1], strict=True)
    ]
    return np.array(are_right), np.array([fix.probability for fix in fixes])


def test_a_recording_in_its_own_frame_adds_the_rest(half, second, room_path):
    frames, poses = handheld_recording(room_path, seed=2)
    queries = frames, RECORDING_FROM_WORLD @ poses
    whole = activeloc.extend_map(half, iter(second[0]), ELSEWHERE @ second[1])
    (were_right, before), (are_right, after) = judged(half, queries), judged(whole, queries)
    assert not were_right[16:20].any() and before[16:20].max() < 0.5
    assert are_right.all() and after.min() > 0.5 and np.median(after) > 0.9
    assert len(whole.key_frames) == 12 + 19 and whole.config.maps == half.config.maps
    assert whole.floor_plan.area_m2 > half.floor_plan.area_m2 + 1


def test_without_poses_only_what_localizes_is_added(half, second):
    wider = activeloc.extend_map(half, second[0])
    added = wider.recording_from_world @ wider.key_frames.poses[12:]
    assert 7 <= len(added) < 19
    for pose in added:
        errors = [activeloc.pose_error(pose, each) for each in RECORDING_FROM_WORLD @ second[1]]
        assert (np.array(errors) < (0.03, 1)).all(axis=1).any()


def test_a_given_plan_and_the_robot_stay(room_path, second):
    frames, poses = handheld_recording(room_path)
    plan = gym.make("ActiveLoc-v0", scene=room_path, **COARSE).unwrapped.briefing.plan
    first = activeloc.PriorMap.build(
        frames[:12], poses[:12], "forest", plan, camera_height_m=0.6, **COARSE
    )
    whole = activeloc.extend_map(first, second[0], ELSEWHERE @ second[1])
    assert whole.floor_plan is plan and whole.config == first.config and whole.model.ranges


def test_what_cannot_be_placed_is_refused(half, second):
    frames, poses = second
    with pytest.raises(activeloc.ActiveLocError, match="0 of the 4 new frames localize"):
        activeloc.extend_map(half, frames[11:15], poses[11:15])
    drift = np.array([rigid((0, 0, 0), (0.12 * row, 0, 0)) for row in range(len(poses))])
    with pytest.raises(activeloc.ActiveLocError, match="drift"):
        activeloc.extend_map(half, frames, drift @ poses)
    with pytest.raises(activeloc.ActiveLocError, match="has not kept its frames"):
        activeloc.extend_map(activeloc.PriorMap.load(ROOT / "tests/stored/map-v1"), frames, poses)
