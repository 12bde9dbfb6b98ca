import shutil

import gymnasium as gym
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import activeloc
from activeloc.mapping.scanned_scene import write_scanned_scene
from activeloc.scenes.loading import floor_plan_of
from tests.support import handheld_recording, python


@pytest.mark.slow
def test_export_then_relocalize_then_walk_in_a_tilted_scan(room_path, tmp_path):
    exported = python(
        "-m", "activeloc", "export", room_path, "--out", tmp_path / "set", "--queries", 40
    )
    assert len(list(tmp_path.glob("set/test/echo/*.wav"))) == 40, exported.stderr
    assert (
        "forest+icp: median 0." in python("-m", "activeloc", "relocalize", tmp_path / "set").stdout
    )
    tilt = np.eye(4)
    tilt[:3, :3] = Rotation.from_euler("xyz", (115, 20, 40), degrees=True).as_matrix()
    for path in tmp_path.glob("set/*/poses/*"):
        np.savetxt(path, tilt @ np.loadtxt(path))
    recording = activeloc.read_recording(tmp_path / "set")
    level = write_scanned_scene(recording.frames, recording.poses, tmp_path / "scan.glb", 0.03)
    assert (level @ tilt)[2, 2] > np.cos(np.radians(0.5))
    shutil.rmtree(tmp_path / "set")
    assert gym.make("ActiveLoc-v0", scene=tmp_path / "scan.glb").unwrapped.briefing.plan.area_m2 > 2


@pytest.mark.slow
def test_in_a_real_kitchen_the_agent_stands_on_the_floor_and_not_on_the_table(data, tmp_path):
    mapping, _ = activeloc.read_recording(data / "rgbd/redkitchen").split()
    write_scanned_scene(mapping.frames, mapping.poses, tmp_path / "scan.glb", 0.03)
    plan = floor_plan_of(activeloc.load_scene(tmp_path / "scan.glb"))
    assert abs(plan.storeys[plan.storey]) < 0.05 and plan.area_m2 > 1.5


def test_a_recording_without_a_floor_gives_no_scene(room_path, tmp_path):
    with pytest.raises(activeloc.ActiveLocError, match="no floor"):
        write_scanned_scene(
            *handheld_recording(room_path, pitch_deg=10), tmp_path / "scan.glb", 0.05
        )
