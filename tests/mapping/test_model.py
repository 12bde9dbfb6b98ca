import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import activeloc
from activeloc.sim.walk import mapping_poses
from activeloc.tracking.config import RobotConfig
from tests.support import box, rigid


def test_the_walk_has_six_views_every_half_metre(world):
    stops = world.mapping_poses.reshape(-1, 6, 4, 4)
    gaps = np.linalg.norm(np.diff(stops[:, 0, :2, 3], axis=0), axis=1)
    assert 0.3 < gaps.min() and gaps.max() < 0.58 and gaps.sum() > 8
    assert all(world.plan.is_free(*stop[0, :2, 3]) for stop in stops)
    assert [activeloc.pose_error(*stop[:2])[1] for stop in stops] == pytest.approx(
        [60] * len(stops)
    )
    everywhere = mapping_poses(world.plan, RobotConfig(mapping={"coverage": "full"}))[:, :2, 3]
    assert (
        max(
            np.linalg.norm(everywhere - place, axis=1).min()
            for place in world.plan.centres(world.plan.sites(0.5))
        )
        < 1
    )


def test_the_model_looks_like_the_scene_where_it_was_seen(world, prior):
    camera, errors, shades, known = world.sensors.camera, [], [], []
    for pose in world.mapping_poses[::9]:
        (rgb, depth), (true_rgb, true_depth) = (
            prior.model.render(pose, camera),
            world.sensors.renderer.render(pose),
        )
        known += list(depth[true_depth < 4] > 0)
        errors += list(abs(depth - true_depth)[depth > 0])
        shades += list(abs(rgb - true_rgb.astype(int)).max(axis=2)[depth > 0])
    assert np.mean(known) > 0.93 and np.median(errors) < 0.004 and np.median(shades) <= 3


@pytest.fixture(scope="module")
def room_model(room_path):
    camera = activeloc.Camera.centred(160, 120)
    renderer = activeloc.make_renderer(room_path, camera)
    poses = [activeloc.level_pose(2, 1.7, 1, yaw) for yaw in np.arange(12) * np.pi / 6]
    frames = [activeloc.Frame(camera, *renderer.render(pose)) for pose in poses]
    return activeloc.SceneModel.fuse(frames, poses), frames, poses


@given(st.integers(0, 10**6))
def test_icp_finds_a_small_error(room_model, seed):
    (model, frames, poses), rng = room_model, np.random.default_rng(seed)
    view, error = rng.integers(12), np.eye(4)
    error[:3, :3], error[:3, 3] = (
        Rotation.from_rotvec(rng.uniform(-0.025, 0.025, 3)).as_matrix(),
        rng.uniform(-0.04, 0.04, 3),
    )
    alignment = model.align(frames[view], poses[view] @ error)
    distance, angle = activeloc.pose_error(poses[view] @ error @ alignment.correction, poses[view])
    assert distance < 0.01 and angle < 0.4 and alignment.spread < 0.06


@pytest.mark.parametrize("change", ["light", "scale", "person"])
def test_icp_assumes_neither_the_light_nor_the_scale_nor_an_empty_room(room_model, change):
    model, frames, poses = room_model
    error, scales = rigid((1, -1, 0.5), (0.03, -0.02, 0.03)), []
    for frame, pose in zip(frames[::2], poses[::2], strict=True):
        rgb, depth = frame.rgb.copy(), frame.depth * (1.02 if change == "scale" else 1)
        if change == "light":  # A shadow's edge, a gradient and a tint.
            light = np.linspace(0.3, 0.9, 160) * np.where(np.arange(120) < 50, 1, 0.6)[:, None]
            rgb = (rgb * light[..., None] * (1, 0.8, 0.6)).astype(np.uint8)
        if change == "person":
            rgb[10:, 20:70], depth[10:, 20:70] = (200, 30, 30), 0.8
        found = model.align(activeloc.Frame(frame.camera, rgb, depth), pose @ error)
        most_m = 0.04 if change == "scale" else 0.02  # One view hardly tells scale from distance.
        assert activeloc.pose_error(pose @ error @ found.correction, pose)[0] < most_m
        assert (found.occlusion > 0.2) == (change == "person")
        scales.append(1 / found.depth_scale)
    # One view moves the scale part of the way from its prior, and a track goes on from there.
    assert (
        1.006 < np.median(scales) < 1.021
        if change == "scale"
        else abs(np.median(scales) - 1) < 0.005
    )


def test_a_bare_wall_agrees_and_holds_nothing(tmp_path):
    box((0, 0, 0), (9, 9, 4)).export(tmp_path / "bare.ply")
    camera, pose = activeloc.Camera.centred(160, 120), activeloc.level_pose(8, 4, 2, 0)
    frame = activeloc.Frame(
        camera, *activeloc.make_renderer(tmp_path / "bare.ply", camera).render(pose)
    )
    alignment = activeloc.SceneModel.fuse([frame], [pose]).align(
        frame, activeloc.level_pose(8, 4.2, 2, 0)
    )
    assert (
        np.linalg.norm(alignment.correction[:3, 3]) < 0.05
        and alignment.agreement > 0.7
        and alignment.spread > 0.5
    )


def test_frames_are_checked():
    camera, rgb = activeloc.Camera.centred(32, 24), np.zeros((24, 32, 3), np.uint8)
    for arguments in (
        (rgb.astype(float), None),
        (rgb[1:], None),
        (rgb, np.zeros((24, 32), np.uint16)),
    ):
        with pytest.raises(activeloc.ActiveLocError, match="frame's"):
            activeloc.Frame(camera, *arguments)
    with pytest.raises(activeloc.ActiveLocError, match="no surface"):
        activeloc.SceneModel.fuse(
            [activeloc.Frame(camera, rgb, np.full((24, 32), np.nan))], [np.eye(4)]
        )
