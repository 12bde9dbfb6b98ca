import pickle

import gymnasium as gym
import numpy as np
import pytest

import activeloc
from activeloc.scenes.floor_plan import FloorPlan, plan_arrays
from tests.support import RECORDING_FROM_WORLD, FirstPose, handheld_recording, rollout

QUICK = {"maps": {"spacing_m": 0.8}, "observations": ["rgb", "depth", "odometry", "collided"]}


@pytest.fixture(scope="module")
def folder(room_path, tmp_path_factory):
    """From a phone, in survey coordinates, for a robot with a low camera."""
    frames, poses = handheld_recording(room_path)
    path, poses = tmp_path_factory.mktemp("maps") / "room", RECORDING_FROM_WORLD @ poses
    activeloc.PriorMap.build(frames, poses, camera_height_m=0.7, maps=QUICK["maps"]).save(path)
    return path


def test_the_saved_map_is_what_runs(folder, room_path):
    env, saved = gym.make("ActiveLoc-v0", scene=folder), activeloc.PriorMap.load(folder)
    agent, tracker = activeloc.make_agent("planner"), activeloc.Tracker(saved)
    real = activeloc.make_renderer(room_path, saved.camera)
    to_room = np.linalg.inv(RECORDING_FROM_WORLD) @ saved.recording_from_world
    gaps = []
    for seed in range(3):
        (obs, info), is_over = env.reset(seed=seed), False
        agent.reset(env.unwrapped.briefing)
        tracker.reset()
        while True:
            fix = tracker.update(env.unwrapped.episode.simulator.frame, info["collided"])
            assert all(np.array_equal(obs[name], fix.observation[name]) for name in obs)
            if is_over:
                break
            obs, _, terminated, truncated, info = env.step(agent.act(obs))
            is_over = terminated or truncated
        assert terminated and info["is_success"]
        pose, depth = to_room @ info["true_pose"], obs["depth"][..., 0]
        assert pose[2, 3] == pytest.approx(0.7, abs=0.02)
        gaps.append(np.median(np.abs(depth - real.render(pose)[1])[depth > 0]))
    assert np.median(gaps) < 0.03  # One may end behind furniture, whose back was never mapped.


def test_another_robot_under_real_conditions_pickles(folder):
    options = {"resolution": (80, 60), "motion": {"radius_m": 0.3}, "conditions": "real"} | QUICK
    env = gym.make("ActiveLoc-v0", scene=str(folder), localizer="forest", **options).unwrapped
    plan = env.briefing.plan
    assert plan.clearance[plan.free].min() > 0.3 and env.config.camera_height_m == 0.7
    assert len(env.world.mapping_poses) == 24
    ours, theirs = (rollout(each, [0, 1, 0], 0) for each in (env, pickle.loads(pickle.dumps(env))))
    assert ours[-1][0]["rgb"].shape == (60, 80, 3)
    assert np.array_equal(ours[-1][0]["rgb"], theirs[-1][0]["rgb"])


def test_a_room_that_only_the_plan_knows_has_walls(room_path, tmp_path):
    is_blocked = np.ones((68, 200), bool)
    is_blocked[2:66, 2:82] = is_blocked[30:50, 82:110] = is_blocked[2:66, 110:182] = False
    arrays = plan_arrays(is_blocked, np.zeros(is_blocked.shape), np.array((-0.1, -0.1)), 0.15)
    plan = FloorPlan(arrays | {"storeys": np.zeros(1), "storey": np.array(0)})
    frames, poses = handheld_recording(room_path, 12)
    activeloc.PriorMap.build(frames, poses, "forest", plan, **QUICK).save(tmp_path)
    env = gym.make("ActiveLoc-v0", scene=tmp_path)
    for yaw, metres in ((0, 2.0), (np.pi / 2, 2.2), (np.pi, 1.6), (-np.pi / 2, 1.0)):
        depth = env.reset(options={"pose": (7.0, 1.0, yaw)})[0]["depth"]
        assert np.median(depth[55:65, 75:85]) == pytest.approx(metres, abs=0.03)


@pytest.mark.parametrize(
    "options", [{"floor_plan": "walls"}, {"up": "y"}, {"mapping_poses": [np.eye(4)]}]
)
def test_what_a_map_settles_is_refused(folder, options):
    with pytest.raises(activeloc.ActiveLocError, match=f"has its own {next(iter(options))}"):
        gym.make("ActiveLoc-v0", scene=folder, **options)


def test_a_map_without_a_floor_says_so(room_path, tmp_path):
    frames, poses = handheld_recording(room_path, 8, pitch_deg=25)
    activeloc.PriorMap.build(frames, poses, "forest", up=(0, 0, 1)).save(tmp_path)
    with pytest.raises(activeloc.ActiveLocError, match="no floor plan for a robot"):
        gym.make("ActiveLoc-v0", scene=tmp_path)


def test_an_episode_set_is_drawn_in_it(folder):
    episodes = activeloc.EpisodeSet.make(folder, 2, "random", **QUICK)
    prepared = episodes.scenes[0].prepare(activeloc.EnvConfig(**QUICK), FirstPose)
    assert np.array_equal(prepared.world.mapping_poses, prepared.world.saved_map.key_frames.poses)
    assert all(prepared.world.plan.is_free(x, y) for x, y, *_ in episodes.scenes[0].starts)
