import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from scipy import ndimage

import activeloc
from activeloc.core.cache import digest
from tests.support import HOME, FirstPose, box, python, rollout

ACTIONS = [0, 1, 0, 0, 2, 2, 0, 1]


def make(**options):
    return gym.make("ActiveLoc-v0", **{"scene": HOME} | options)


def test_check_env_passes_without_warnings(env):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)


def test_observations_are_in_bounds_and_fresh_and_infos_keep_their_types(env):
    steps = rollout(env, ACTIONS * 4, seed=1)
    for (before, *_, old_info), (after, *_, info) in zip(steps, steps[1:], strict=False):  # noqa: RUF007
        assert after in env.observation_space
        assert all(
            each.flags.writeable and not np.shares_memory(each, before[name])
            for name, each in after.items()
        )
        assert {k: type(v) for k, v in info.items()} == {k: type(v) for k, v in old_info.items()}


def test_the_same_seed_gives_the_same_episode_in_a_process_with_a_cold_cache(room_path, tmp_path):
    script = (
        "import sys, gymnasium as gym; from tests.support import rollout;"
        "from activeloc.core.cache import digest;"
        f"print(digest(rollout(gym.make('ActiveLoc-v0', scene=sys.argv[1]), {ACTIONS}, 5)),"
        f"{{'torch', 'ray'}} & set(sys.modules))"
    )
    cold = python("-c", script, room_path, env={"ACTIVELOC_CACHE": str(tmp_path)})
    assert cold.stdout.split() == [digest(rollout(make(scene=room_path), ACTIONS, 5)), "set()"], (
        cold.stderr
    )


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_identically(env, clone):
    rollout(env, ACTIONS, seed=2)
    twin = clone(env)
    futures = [[*rollout(each, ACTIONS), each.reset()] for each in (env, twin)]
    assert data_equivalence(*futures, exact=True)


def test_observations_and_look_ahead_do_not_change_the_episode(env):
    lean = make(observations=("collided",)).unwrapped
    lean.reset(seed=3)
    for action, (*_, info) in zip(ACTIONS, rollout(env, ACTIONS, seed=3)[1:], strict=True):
        lean.look_ahead().after(1).after(0)
        assert data_equivalence(lean.step(action)[-1], info, exact=True)


def test_motion_noise_and_odometry(world):
    env, roomy = (
        make(observations=("odometry",)),
        world.plan.centres(np.unravel_index(world.plan.clearance.argmax(), world.plan.free.shape)),
    )
    moves = []
    for seed in range(150):
        start = env.reset(seed=seed, options={"pose": (*roomy, 0)})[1]["true_pose"]
        (felt, *_, ahead), (_, *_, turned) = rollout(env, [0, 1])
        metres = ahead["true_pose"][0, 3] - start[0, 3]
        moves.append(
            (metres, np.arctan2(*turned["true_pose"][1::-1, 2]), felt["odometry"][0] - metres)
        )
    np.testing.assert_allclose(np.mean(moves, axis=0), (0.2, np.pi / 6, 0), atol=0.02)
    np.testing.assert_allclose(np.std(moves, axis=0), (0.048, 0.096, 0.01), rtol=0.2)
    assert (abs(np.array(moves)[:, :2] - (0.2, np.pi / 6)) <= (0.1001, 0.2001)).all()


def test_walls_stop_the_agent_and_rewards_follow_visits(room_path):
    env = make(scene=room_path, stop="agent", max_steps=30, observations=("collided",))
    env.reset(seed=0, options={"pose": (2.1, 1.7, 0)})
    steps = rollout(env, [0] * 30)
    *_, (_, reward, terminated, truncated, info) = steps
    assert (
        info["collided"] and 3.5 < info["true_pose"][0, 3] < 3.86 and truncated and not terminated
    )
    cells = [5, *(step[-1]["true_pose"][0, 3] // 0.4 for step in steps)]
    assert (
        reward
        == pytest.approx(-1 + 0.1 / cells.count(cells[-1]))
        == info["reward_slack"] + info["reward_exploration"]
    )


def test_a_wrong_stop_costs_a_hundred_steps(room_path):
    env = make(scene=room_path, localizer=FirstPose, stop="agent", observations=("collided",))
    env.reset(seed=0)
    _, reward, terminated, _, info = env.step(3)
    assert (reward, terminated, info["is_success"]) == (-101, True, False)


def test_verified_stops_are_right_where_icp_is_fooled(world):
    verdicts = {}
    for rule in ("verified", "icp"):
        env = make(stop=rule, start_draws=1, observations=("collided",))
        infos = [env.reset(seed=seed)[1] for seed in range(600)]
        verdicts[rule] = np.array([info["localized"] for info in infos])
    right = np.array([info["is_success"] for info in infos])
    assert right[verdicts["verified"]].mean() >= 0.98 > right[verdicts["icp"]].mean()
    assert verdicts["verified"][right].mean() >= 0.68


def test_the_probability_is_observed_only_when_it_is_named(env, world):
    asked = make(observations=["probability"])
    steps = [asked.reset(seed=1), *((o, i) for o, *_, i in rollout(asked, [1] * 11))]
    seen = [observation["probability"].item() for observation, _ in steps]
    assert seen == pytest.approx([info["probability"] for _, info in steps]) and np.ptp(seen) > 0.1
    assert "probability" not in env.observation_space.spaces


def test_starts(env, world, prior):
    assert not any(env.reset(seed=seed)[1]["localized"] for seed in range(20))
    hard, plan = make(starts="hard", observations=("collided",)), world.plan
    far = ndimage.distance_transform_edt(~(plan.free & (prior.uncertainty.by_cell <= 0.5))) * 0.05
    places = {tuple(hard.reset(seed=seed)[1]["true_pose"][:2, 3]) for seed in range(20)}
    assert len(places) == 20 and all(
        prior.uncertainty.by_cell[plan.cell(*at)] > 0.5 for at in places
    )
    assert (far[plan.free] >= 1).mean() < 0.2 or all(far[plan.cell(*at)] >= 1 for at in places)


def test_the_maps_follow_the_estimate(env, world, prior):
    roomy = world.plan.free & (world.plan.clearance > 0.5)
    x, y = world.plan.centres(np.argwhere(roomy)[prior.uncertainty.by_cell[roomy].argmin()])
    observation, info = env.reset(seed=0, options={"pose": (x, y, 0)})
    assert info["is_success"] and env.unwrapped.briefing.place_of(
        observation["pose_estimate"]
    ) == pytest.approx((x, y, 0), abs=0.05)
    image, points = observation["camera_map"], observation["world_map"]
    column, row = ((observation["pose_estimate"][:2] + 1) * 32).astype(int)
    assert (
        0 <= image[row, column, 0] < 0.5
        and image[row, column, 1] < 0.02
        and (image[0, 0] == -1).all()
    )
    assert (
        points[:, 4].any()
        and (points[points[:, 4] == 1, 0] > observation["pose_estimate"][0]).all()
    )
    np.testing.assert_allclose(points[:, 5], points[:, 4] / 5)


def test_a_list_of_scenes_and_presets(room_path, world):
    env = make(scene=[HOME, room_path], observations=("rgb",), start_draws=1)
    assert {env.reset(seed=seed)[1]["scene"] for seed in range(12)} == {0, 1}
    paper = make(scene=room_path, preset="paper", maps={"spacing_m": 1.5})
    shapes = {name: value.shape for name, value in paper.reset(seed=0)[0].items()}
    assert (shapes["rgb"], shapes["camera_map"], shapes["world_map"]) == (
        (480, 640, 3),
        (256, 256, 3),
        (16384, 6),
    )
    assert (
        make(scene=room_path, light="dark", observations=("rgb",)).reset(seed=0)[0]["rgb"].mean()
        < 5
    )


def test_own_mapping_frames(room_path):
    poses = [activeloc.level_pose(2, 1.7, 1, yaw) for yaw in np.arange(8) * np.pi / 4]
    camera = activeloc.Camera.centred(320, 240)
    frames = [
        activeloc.Frame(camera, *activeloc.make_renderer(room_path, camera).render(pose))
        for pose in poses
    ]
    env = make(scene=room_path, mapping_poses=poses, mapping_frames=frames, observations=("rgb",))
    assert env.reset(options={"pose": (2.1, 1.6, -2)})[1]["is_success"]


def test_the_dashboard(world):
    env = make(render_mode="rgb_array", observations=("collided",))
    env.reset(seed=0)
    first, _, second = env.render(), env.step(1), env.render()
    assert (
        first.shape == second.shape == (440, 1504, 3)
        and first.dtype == np.uint8
        and (first != second).mean() > 0.1
    )


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("small_house/small_house.glb", marks=pytest.mark.slow),
        "office_scan/WACRO8.obj",
        pytest.param("staircase/model.gltf", marks=pytest.mark.slow),
    ],
)
def test_real_scenes_run_with_default_options(data, name):
    env = make(scene=data / "scenes" / name)
    steps = [step for seed in range(5) for step in rollout(env, [1] * 12, seed)]
    assert all(step[0] in env.observation_space for step in steps) and any(
        step[-1]["localized"] and step[-1]["is_success"] for step in steps
    )


def test_in_the_dark_a_twin_corner_does_not_stop_the_episode(tmp_path):
    """Turned by half a circle, the room has the same shape, and the dark dims its colours."""
    box((0, 0, 0), (4, 3, 2.5), seed=1).export(tmp_path / "room.glb")
    poses = [activeloc.level_pose(2, 1.5, 1, yaw) for yaw in np.arange(12) * np.pi / 6]
    answer = activeloc.Estimate(activeloc.level_pose(0.6, 0.6, 1, 0.6))
    fixed = type("Fixed", (FirstPose,), {"localize": lambda *_: answer})
    options = {"up": "z", "localizer": fixed, "mapping_poses": poses, "observations": ("rgb",)}
    infos = [
        make(scene=tmp_path / "room.glb", light=light, **options).reset(
            seed=0, options={"pose": pose}
        )[1]
        for light in (1, "dark")
        for pose in ((0.6, 0.6, 0.6), (3.4, 2.4, 0.6 + np.pi))
    ]
    assert infos[0]["localized"] and infos[2]["probability"] > 0.96
    assert not (infos[1]["localized"] or infos[3]["localized"])
