import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import activeloc
from activeloc.geometry.bvh import build_bvh
from activeloc.geometry.poses import as_pose, level_pose, planar_pose, pose_error
from activeloc.geometry.raycast import MISS, cast_rays

seeds = st.integers(0, 2**32 - 1)


def test_a_level_camera_has_opencv_axes():
    np.testing.assert_allclose(
        level_pose(1, 2, 3, np.pi / 2),
        [[1, 0, 0, 1], [0, 0, 1, 2], [0, -1, 0, 3], [0, 0, 0, 1]],
        atol=1e-12,
    )


@given(st.floats(-3.1, 3.1))
def test_planar_pose_round_trips(yaw):
    np.testing.assert_allclose(planar_pose(level_pose(1, -2, 3, yaw)), (1, -2, yaw), atol=1e-9)


@given(seeds)
def test_pose_error_matches_scipy(seed):
    turns, poses = Rotation.random(2, seed), np.tile(np.eye(4), (2, 1, 1))
    poses[:, :3, :3], poses[1, :3, 3] = turns.as_matrix(), (3, 0, 4)
    expected = 5, np.degrees((turns[0].inv() * turns[1]).magnitude())
    np.testing.assert_allclose(pose_error(*map(as_pose, poses)), expected, atol=1e-6)


@pytest.mark.parametrize(
    "bad", [np.eye(3), np.full((4, 4), np.nan), 2 * np.eye(4), np.diag([1, 1, -1, 1]), "pose"]
)
def test_bad_poses_are_refused(bad):
    with pytest.raises(activeloc.ActiveLocError, match="pose"):
        as_pose(bad)


@given(seeds, st.sampled_from([1, 16, 17, 700]))
def test_rays_match_a_linear_solve_for_every_triangle(seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-2, 2, (count, 1, 3)) + rng.normal(0, 0.7, (count, 3, 3))
    origins, directions = rng.normal(size=(2, 30, 3))
    bvh = build_bvh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    distances, faces = cast_rays(bvh, origins, directions, 50.0)
    for origin, direction, distance, face in zip(
        origins, directions, distances, faces, strict=True
    ):
        columns = np.broadcast_arrays(
            corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0], -direction
        )
        u, v, t = np.linalg.solve(np.stack(columns, axis=2), (origin - corners[:, 0])[..., None])[
            ..., 0
        ].T
        hits = np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0), t, 50)
        assert distance == pytest.approx(min(hits.min(), 50), abs=1e-3)
        assert face == (hits.argmin() if hits.min() < 50 else MISS)


def test_many_copies_of_one_triangle_and_nan_rays_do_no_harm():
    bvh = build_bvh(np.eye(3), np.tile([0, 1, 2], (5000, 1)))
    distances, faces = cast_rays(
        bvh, np.zeros(3), np.array([[1, 1, 1], [np.nan, 0, 0], [0, 0, 0]]), 9.0
    )
    assert distances[0] == pytest.approx(1 / 3) and list(faces[1:]) == [MISS, MISS]
