import copy
import dataclasses
import functools

import gymnasium as gym
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import activeloc
from activeloc.geometry.poses import transform_points
from activeloc.localizers.evaluation import query_errors
from activeloc.localizers.pnp import solve_pnp
from activeloc.localizers.ransac import pose_from_points
from tests.support import HOME, require_resnet, rollout, shoot

SMALL_DSAC = {"views": 40, "steps": 400, "end_to_end_steps": 10, "head_width": 128}


@pytest.mark.parametrize(
    "name",
    [
        "forest+icp",
        "sequential",
        "sequential-echo",
        "features",
        "features+icp",
        "tests.support:FirstPose+icp",
    ],
)
def test_follow_the_protocol(name):
    activeloc.check_localizer(name)


@pytest.fixture
def small_dsac():
    require_resnet()
    return lambda name, **more: functools.partial(
        activeloc.make_localizer, name, **SMALL_DSAC | more
    )


@pytest.mark.parametrize("name", ["dsac", pytest.param("dsac-rgb", marks=pytest.mark.slow)])
def test_dsac_follows_the_protocol(small_dsac, name):
    activeloc.check_localizer(small_dsac(name))


RING = [activeloc.level_pose(2, 1.7, 1, yaw) for yaw in np.arange(20) * np.pi / 10]


@pytest.mark.parametrize("name", [pytest.param("dsac", marks=pytest.mark.slow), "features"])
def test_they_serve_the_env_and_both_maps(request, room_path, name):
    spec = request.getfixturevalue("small_dsac")(name) if name == "dsac" else name
    maps = {"spacing_m": 1.6, "headings": 4, "world_points": 64}
    env = gym.make("ActiveLoc-v0", scene=room_path, localizer=spec, mapping_poses=RING, maps=maps)
    for seed in range(6):
        observation, info = env.reset(seed=seed, options={"pose": (2.05, 1.65, seed)})
        assert observation in env.observation_space and info["has_estimate"]


@pytest.mark.slow
def test_dsac_and_features_are_accurate_in_new_views(small_dsac, room_path, tmp_path):
    rng, frames = np.random.default_rng(0), shoot(room_path, RING)
    poses = [activeloc.level_pose(*rng.normal((2, 1.7), 0.08), 1, yaw) for yaw in range(60)]
    dsac, rgb = small_dsac("dsac", views=200, steps=2000)(), small_dsac("dsac-rgb")()
    features = activeloc.make_localizer("features")
    dsac.fit(frames, RING), features.fit(frames, RING)
    dsac.save(tmp_path), rgb.load(tmp_path)
    for localizer, limits in ((dsac, (0.1, 3)), (rgb, (0.3, 9)), (features, (0.06, 2))):
        errors, _ = query_errors(localizer, shoot(room_path, poses), poses)
        assert (np.median(errors, axis=0) < limits).all(), type(localizer)


def test_the_end_to_end_loss_has_a_gradient_that_lowers_it():
    torch = pytest.importorskip("torch")
    from activeloc.localizers.dsac_training import expected_pose_error, kabsch

    random = torch.Generator().manual_seed(0)
    points, turn = torch.rand(200, 3, generator=random) * 2, Rotation.random(None, 1)
    rotation, _ = kabsch(
        points, torch.tensor(turn.apply(points.numpy()), dtype=torch.float32), torch.ones(200)
    )
    np.testing.assert_allclose(rotation, turn.as_matrix(), atol=1e-5)
    predicted = (points + 0.04 + 0.01 * torch.randn(200, 3, generator=random)).requires_grad_()
    optimizer, losses = torch.optim.Adam([predicted], 0.002), []
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(expected_pose_error(predicted, points, torch.eye(4), random))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("has_depth", [True, False])
def test_ransac_survives_most_matches_being_wrong(has_depth):
    rng, pose = np.random.default_rng(0), np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.random(None, 3).as_matrix(), (1, -2, 3)
    rays = np.column_stack([rng.uniform(-0.6, 0.6, (600, 2)), np.ones(600)])
    points = rays * rng.uniform(1, 4, (600, 1))
    world = transform_points(pose, points) + rng.normal(0, 0.005, (600, 3))
    world[:330] = rng.permutation(world[:330])
    estimate = (
        pose_from_points(points, world, rng)
        if has_depth
        else solve_pnp(rays[:, :2], world, 0.01, 256)
    )
    distance, angle = activeloc.pose_error(estimate.pose, pose)
    assert distance < 0.01 and angle < 0.3


@pytest.fixture(scope="module")
def sequential(world):
    return gym.make(
        "ActiveLoc-v0", scene=HOME, localizer="sequential", observations=("collided",)
    ).unwrapped.prior_map.localizer


def test_sequential_tracks_through_blind_frames_and_recovers_from_a_kidnap(
    world, sequential, prior
):
    env, rng = (
        gym.make("ActiveLoc-v0", scene=HOME, stop="agent").unwrapped,
        np.random.default_rng(0),
    )
    good = world.plan.centres(world.plan.sites(0.4))[prior.uncertainty.by_view.mean(axis=1) < 0.1]
    localizer, errors = copy.deepcopy(sequential), []
    for start, blind in ((good[0], (3, 4, 5)), (good[-1], ())):
        env.reset(seed=0, options={"pose": (*start, 0)})
        for step, action in enumerate((1, 1, 1, 0, 2, 2, 1, 1)):
            env.step(action)
            state = env.look_ahead().state
            frame = dataclasses.replace(state.frame, depth=state.frame.depth * (step not in blind))
            errors.append(
                activeloc.pose_error(localizer.localize(frame, rng).pose, state.true_pose)[0]
            )
    assert np.linalg.norm(good[0] - good[-1]) > 2 and max(errors[2:8]) < 0.08 and errors[-1] < 0.03


def test_look_ahead_leaves_a_stateful_localizer_alone(sequential):
    envs = [
        gym.make(
            "ActiveLoc-v0", scene=HOME, localizer="sequential", observations=("collided",)
        ).unwrapped
        for _ in range(2)
    ]
    rollout(envs[0], [], 1), rollout(envs[1], [], 1)
    for action in (1, 0, 0, 2, 1):
        envs[0].look_ahead().after(0).after(1)
        np.testing.assert_array_equal(*(env.step(action)[-1]["estimated_pose"] for env in envs))
