import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import activeloc
from tests.support import FirstPose, rollout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resoluton": (80, 60)}, "Did you mean 'resolution'"),
        ({"localiser": "forest"}, "Did you mean 'localizer'"),
        ({"slack": -2}, "Did you mean 'reward.slack'"),
        ({"motion": {"forwad_m": 1}}, "Did you mean 'motion.forward_m'"),
        ({"observations": ("rbg",)}, "observations"),
        ({"resolution": (0, 10**9)}, "resolution"),
        ({"light": float("nan")}, "light"),
        ({"stop": "never"}, "stop"),
        ({"scene": "home:x"}, "home:3"),
        ({"scene": []}, "empty"),
        ({"scene": 3}, "A scene is"),
        ({"localizer": FirstPose()}, "factory"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(activeloc.ActiveLocError, match=message):
        gym.make("ActiveLoc-v0", **options)


@given(
    st.sampled_from([None, "paper", "grid"]),
    st.floats(0.01, 2),
    st.integers(16, 900),
    st.sampled_from(["icp", "agent"]),
)
def test_config_round_trips_through_json(preset, forward, width, stop):
    config = activeloc.EnvConfig(
        preset=preset, motion={"forward_m": forward}, resolution=(width, 99), stop=stop
    )
    assert (
        activeloc.EnvConfig.from_json(config.to_json()) == config
        and config.motion.forward_m == forward
    )
    assert config.motion.grid == (preset == "grid")
    with pytest.raises(activeloc.ActiveLocError):
        activeloc.EnvConfig.from_json(config.to_json()[: width % 500])


@pytest.mark.parametrize("pose", [(1e9, 0, 0), (0, 0, 0), (np.nan, 0, 0), (1, 2), "here"])
def test_bad_starts(env, pose):
    with pytest.raises(activeloc.ActiveLocError, match="start"):
        env.reset(options={"pose": pose})


@pytest.mark.parametrize("action", [3, -1, 0.5, "left", None, np.array([0, 1])])
def test_bad_actions_change_nothing(env, action):
    env.reset(seed=0)
    with pytest.raises(activeloc.ActiveLocError, match="action must be"):
        env.unwrapped.step(action)
    assert env.step(np.int64(1))[-1]["steps"] == 1


@pytest.mark.parametrize(
    "pose", [np.full((4, 4), np.nan), np.zeros((4, 4)), activeloc.level_pose(1e30, 0, 0, 0), None]
)
def test_a_bad_estimate_is_a_flagged_failure(room_path, pose):
    broken = type(
        "Broken",
        (FirstPose,),
        {"localize": lambda *_: None if pose is None else activeloc.Estimate(pose)},
    )
    env = gym.make("ActiveLoc-v0", scene=room_path, localizer=broken, render_mode="rgb_array")
    for observation, *_, info in rollout(env, [0, 1], seed=0):
        assert observation in env.observation_space and not observation["pose_estimate"].any()
        assert not (info["has_estimate"] or info["localized"] or info["is_success"])
    assert env.render().any()


def test_a_far_estimate_stays_in_bounds(room_path):
    far = type(
        "Far",
        (FirstPose,),
        {"localize": lambda *_: activeloc.Estimate(activeloc.level_pose(1e6, 0, 0, 0), np.nan)},
    )
    env = gym.make("ActiveLoc-v0", scene=room_path, localizer=far)
    assert env.reset(seed=0)[0] in env.observation_space


def test_a_localizer_that_raises_is_named(room_path):
    with pytest.raises(
        activeloc.ActiveLocError, match=r"Raiser\.localize raised ZeroDivisionError"
    ):
        gym.make(
            "ActiveLoc-v0",
            scene=room_path,
            localizer=type("Raiser", (FirstPose,), {"localize": lambda *_: 1 / 0}),
        )
