import numpy as np
import pytest

import activeloc
from activeloc.mapping.levelling import fuse_level
from tests.support import RECORDING_FROM_WORLD, handheld_recording, rigid


@pytest.mark.parametrize("roll_deg", [0, 90, -90, 180])
def test_up_and_the_floor_are_found_however_the_camera_is_held(room_path, roll_deg):
    frames, poses = handheld_recording(room_path, roll_deg=roll_deg)
    _, world_from_recording, has_floor = fuse_level(frames, RECORDING_FROM_WORLD @ poses, 0.04)
    found = world_from_recording @ RECORDING_FROM_WORLD @ poses
    assert has_floor and np.abs(found[:, :3, 3]).max() < 10
    np.testing.assert_allclose(found[:, 2], poses[:, 2], atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("roll_deg", [0, 90])
def test_the_floor_of_a_real_kitchen_is_75_cm_below_its_table(data, roll_deg):
    mapping, _ = activeloc.read_recording(data / "rgbd/redkitchen").split()
    frames, poses = list(mapping.frames), mapping.poses
    if roll_deg:
        fx, fy, cx, cy = frames[0].camera.intrinsics
        upright = activeloc.Camera(480, 640, fy, fx, cy, 639 - cx)
        frames = [activeloc.Frame(upright, np.rot90(f.rgb), np.rot90(f.depth)) for f in frames]
        poses = poses @ rigid((0, 0, 90))
    mesh, world_from_recording, has_floor = fuse_level(frames, poses, 0.04)
    assert world_from_recording[2, :3] @ (0.006, -0.893, -0.450) > np.cos(np.radians(1.5))
    heights = mesh.vertices[mesh.vertices[:, 2] > 0.3, 2]
    counts, edges = np.histogram(heights, np.arange(0.3, 2, 0.01))
    assert has_floor and edges[counts.argmax()] == pytest.approx(0.75, abs=0.05)
