import gymnasium as gym
import numpy as np
import pytest

import activeloc
from activeloc.agents.egocentric import (
    egocentric_belief_map,
    egocentric_camera_map,
    egocentric_world_map,
)
from activeloc.benchmark.play import play_episode
from activeloc.core.paths import ASSETS
from activeloc.envs.env import ActiveLocEnv
from activeloc.envs.wrappers import (
    EchoSpectrogram,
    EgocentricMaps,
)
from tests.support import HOME, python


def test_shipped_policies_are_small():
    folders = (ASSETS / "policies").iterdir()
    assert 0 < max(sum(path.stat().st_size for path in each.iterdir()) for each in folders) < 3e6


@pytest.mark.parametrize(
    ("name", "limits", "least"),
    [
        ("ppo-full", "5 cm/5°", 0.9),
        pytest.param("ppo", "5 cm/5°", 0.6, marks=pytest.mark.slow),
        pytest.param("anl", "20 cm/90°", 0.5, marks=pytest.mark.slow),
    ],
)
def test_shipped_policies_beat_standing_still(world, name, limits, least):
    pytest.importorskip("torch")
    stop = "icp" if name == "anl" else "verified"  # It stops by itself. Its second run is short.
    results = activeloc.run_benchmark(
        HOME, agents=[name, "no-movement"], episodes=15, workers=1, stop=stop
    )
    moving, still = (row["accuracy_at"][limits]["mean"] for row in results.summary)
    assert not results.failures and moving >= least and moving > still + 0.1


@pytest.mark.parametrize("name", ["ppo", "recurrent", "anl"])
def test_the_other_shipped_policies_move(world, name):
    pytest.importorskip("torch")
    agent = activeloc.make_agent(name)
    env = ActiveLocEnv(HOME, observations=agent.observations, stop="agent", max_steps=10)
    assert np.ptp(play_episode(env, agent, 0).path, axis=0).max() > 0.1


@pytest.mark.slow
def test_the_recurrent_policy_stops_far_sooner_than_random(world):
    pytest.importorskip("torch")
    results = activeloc.run_benchmark(
        HOME, "sequential", ["recurrent", "random"], episodes=12, workers=1, max_steps=50
    )
    learned, random = results.summary
    assert learned["right_stops"] >= 0.8 and learned["steps_all"] < 0.7 * random["steps_all"]


def test_a_policy_runs_without_ray():
    pytest.importorskip("torch")
    assert (
        python(
            "-c", "import sys, activeloc; activeloc.make_agent('ppo'); print('ray' in sys.modules)"
        ).stdout.strip()
        == "False"
    )


def test_anls_belief_finds_a_mapped_place(world, prior):
    pytest.importorskip("torch")
    from activeloc.agents.anl import NeuralBelief

    env = gym.make("ActiveLoc-v0", scene=HOME, stop="agent").unwrapped
    x, y = env.briefing.sites[prior.uncertainty.by_view.mean(axis=1).argmin()]
    belief = NeuralBelief(env.briefing)
    belief.update(env.reset(seed=0, options={"pose": (x, y, 0)})[0], None)
    for _ in range(12):
        observation, *_, info = env.step(1)
        belief.update(observation, 1)
    distance, angle = activeloc.pose_error(belief.likeliest_pose(), info["true_pose"])
    assert distance < 0.5 and angle < 45


def test_egocentric_maps_put_ahead_on_x_and_left_on_y():
    facing_y = np.array([0.5, 0, 0, 0, 1, 1, 1, 1], np.float32)
    point = np.array([[0.4, 0.3, 0, 1, 0, 0]], np.float32)
    np.testing.assert_allclose(egocentric_world_map(point, facing_y)[0, :2], (0.3, 0.1), atol=1e-6)
    image = np.zeros((20, 20, 3), np.float32)
    image[13, 13] = 1  # At (0.35, 0.35).
    assert np.argwhere(egocentric_camera_map(image, facing_y, 10, 0.5)[..., 0] == 1).tolist() == [
        [6, 8]
    ]


def test_the_belief_map_shows_the_plan_around_the_belief(prior):
    briefing, plan = prior.briefing, prior.briefing.plan
    x, y = briefing.sites[len(briefing.sites) // 2]
    samples = np.tile((x, y, np.pi / 2), (64, 1))
    sure = egocentric_belief_map(briefing, samples, 24)
    offsets = (np.arange(24) - 11.5) / 3
    free = [[plan.free[plan.cell(x - left, y + ahead)] for ahead in offsets] for left in offsets]
    assert (sure[..., 0] == free).mean() > 0.98 and 0.1 < np.mean(free) < 0.9
    np.testing.assert_allclose(egocentric_belief_map(briefing, samples[:32], 24), sure / 2, 1e-5)
    assert not egocentric_belief_map(briefing, samples[:0], 24).any()


def test_wrappers_keep_to_their_spaces(env):
    wrapped = EchoSpectrogram(EgocentricMaps(env, size=16))
    observation, _ = wrapped.reset(seed=0)
    assert observation in wrapped.observation_space
    assert (observation["echo"].shape, observation["camera_map"].shape) == (
        (257, 166, 3),
        (16, 16, 3),
    )
