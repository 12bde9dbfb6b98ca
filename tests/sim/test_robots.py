"""Other cameras, bodies and actions."""

import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import activeloc
from activeloc import Action
from activeloc.benchmark.play import play_episode
from activeloc.geometry.planar import Pose2D, camera_motion, planar_motion
from activeloc.sim.config import WorldConfig
from activeloc.sim.world import World
from tests.support import HOME

SIX = ("forward", "left", "right", "back", "look_up", "look_down")
EXACT = {"motion": {"forward_noise_m": 0, "turn_noise_rad": 0}}


def make(**options):
    return gym.make("ActiveLoc-v0", **{"scene": HOME} | options).unwrapped


def in_the_open(env):
    plan = env.world.plan
    cell = np.unravel_index((plan.clearance * plan.free).argmax(), plan.free.shape)
    start = Pose2D(*plan.centres(cell).tolist(), 0.0)
    env.reset(options={"pose": start})
    return start


@pytest.mark.parametrize("actions", [SIX, ("right", "back"), "continuous"])
@pytest.mark.parametrize("stop", ["verified", "agent"])
def test_every_kind_of_action_passes_the_checker(held_env, actions, stop):
    check_env(make(actions=actions, stop=stop), skip_render_check=True)


def test_back_and_looking(held_env):
    env = make(actions=SIX, stop="agent", **EXACT)
    start = in_the_open(env)
    env.step(3)
    np.testing.assert_allclose(env.episode.state.pose2d.relative_to(start), (-0.2, 0, 0), atol=1e-9)
    for action, degrees in ((4, 15), (4, 30), (4, 45), (4, 45), (5, 30)):
        observation, _, _, _, info = env.step(action)
        assert math.degrees(observation["pitch"][0]) == pytest.approx(degrees)
        assert math.degrees(math.asin(info["true_pose"][2, 2])) == pytest.approx(degrees)
    assert env.step(Action.STOP)[2] and env.actions.encode("stop") == 6


def test_continuous_actions_drive_along_an_arc(held_env):
    env = make(actions="continuous", **EXACT)
    start = in_the_open(env)
    env.step(np.array([0.5, -1], np.float32))
    half = math.radians(15)
    expected = 0.1 * math.cos(half), -0.1 * math.sin(half), -2 * half
    np.testing.assert_allclose(env.episode.state.pose2d.relative_to(start), expected, atol=1e-7)


@pytest.mark.parametrize("actions", [SIX[::-1], "continuous"])
@pytest.mark.parametrize(
    "name", ["planner", "turn-around", pytest.param("oracle", marks=pytest.mark.slow)]
)
def test_agents_do_the_same_under_other_actions(held_env, actions, name):
    agent = activeloc.make_agent(name)
    if name == "planner" and actions != "continuous":  # It would look up and down.
        actions = actions[2:]
    envs = (
        make(actions=each, stop=agent.stop, max_steps=15, starts="hard")
        for each in (SIX[:3], actions)
    )
    usual, other = ([play_episode(env, agent, seed, 1) for seed in range(3)] for env in envs)
    assert sum(each.steps for each in usual) > 5
    assert [each.path for each in other] == [each.path for each in usual]


def test_an_agent_that_cannot_use_the_actions_is_told_so(held_env):
    env = make(actions=("forward", "left"))
    with pytest.raises(activeloc.ActiveLocError, match=r"Planner needs.*no right"):
        activeloc.make_agent("planner").reset(env.briefing)
    env.reset(seed=0)
    with pytest.raises(activeloc.ActiveLocError, match="no action 'right'"):
        env.step(Action.RIGHT)
    env = make(actions="continuous")
    env.reset(seed=0)
    for action in (1, [0.1], [math.nan, 0]):
        with pytest.raises(activeloc.ActiveLocError, match=r"\(forward, turn\)"):
            env.step(action)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"actions": ("forward", "lookup")}, "Did you mean 'look_up'"),
        ({"actions": ("left", "left")}, "twice"),
        ({"actions": "discrete"}, "'continuous', or a list"),
        ({"actions": "continuous", "preset": "grid"}, "On a grid"),
        ({"camera": (640, 480)}, "activeloc.Camera"),
        ({"robot": "spot"}, "locobot"),
        ({"motion": {"radius_m": 2}}, "radius 2 m"),
    ],
)
def test_bad_robots_are_named(options, message):
    with pytest.raises(activeloc.ActiveLocError, match=message):
        make(**options)


def test_a_camera_and_a_robot_set_defaults_only():
    camera = activeloc.Camera(200, 100, 151.5, 149.0, 103.2, 44.9)
    config = activeloc.EnvConfig(robot="locobot", camera=camera, motion={"forward_m": 0.25})
    assert config.camera == camera and config.camera_height_m == 0.88
    assert (config.motion.forward_m, config.motion.radius_m) == (0.25, 0.18)
    assert activeloc.EnvConfig.from_json(config.to_json()) == config
    assert config.replace(resolution=(100, 50)).camera == camera.resized(100, 50)
    assert config.replace(focal_per_width=1).camera.fx == 200
    assert activeloc.EnvConfig().replace(robot="vacuum").camera_height_m == 0.15


def test_both_forms_of_odometry_agree_for_a_tilting_camera(world):
    before, after, pitches = Pose2D(1, 2, 0.3), Pose2D(1.2, 2.1, 0.8), (-0.4, 0.2)
    first, second = (
        world.plan.camera_pose(pose, 1 - world.plan.ground_at(*pose[:2]), pitch)
        for pose, pitch in zip((before, after), pitches, strict=True)
    )
    motion, move = np.linalg.inv(first) @ second, after.relative_to(before)
    np.testing.assert_allclose(camera_motion(*move, pitches), motion, atol=1e-9)
    np.testing.assert_allclose(planar_motion(motion, pitches), move, atol=1e-6)


@pytest.mark.parametrize("robot", ["locobot", "stretch", "vacuum"])
def test_scans_follow_the_cameras_tilt_and_view(robot):
    config, rng = WorldConfig(robot=robot), np.random.default_rng(0)
    world = World(HOME, config)
    table, gaps = config.range_table(world.plan), []
    for _ in range(100):
        place = world.body.draw_pose(np.argwhere(world.plan.free), rng)
        depth = world.sensors.capture(world.pose_at(place), 0, False).depth
        scan = table.read(depth, config.camera, config.camera_pitch)
        gaps += np.abs(scan.ranges - table.predict(np.array([place]))[0])[scan.weights > 0].tolist()
    assert len(gaps) > 900 and np.median(gaps) < 0.08


def test_a_tilted_robot_with_its_own_camera_localizes(room_path):
    camera = activeloc.Camera(128, 96, 101, 99, 66.1, 45.3)
    env = make(scene=room_path, localizer="sequential", robot="locobot", camera=camera, actions=SIX)
    for agent in map(activeloc.make_agent, ("planner", "random")):
        outcomes = [play_episode(env, agent, seed) for seed in range(6)]
        assert sum(each.stopped and each.success for each in outcomes) >= 5
