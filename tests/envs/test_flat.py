import warnings

import gymnasium as gym
import numpy as np
import pytest

import activeloc
from activeloc.benchmark.play import play_episode
from tests.support import HOME

INPUTS = ("depth", "camera_map", "world_map", "motion", "guide")
OPTIONS = {"scene": HOME, "observations": activeloc.FlatAgent.observations_for(inputs=INPUTS)}


def flat_env(**options):
    return activeloc.FlatObservation(gym.make("ActiveLoc-v0", **OPTIONS, **options), inputs=INPUTS)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_the_vector_wrapper_gives_what_single_ones_do(world, mode):
    ours = gym.make_vec("ActiveLoc-v0", 2, autoreset_mode=mode, max_steps=3, **OPTIONS)
    ours = activeloc.VectorFlatObservation(ours, inputs=INPUTS)
    theirs = gym.vector.SyncVectorEnv([lambda: flat_env(max_steps=3)] * 2, autoreset_mode=mode)
    np.testing.assert_array_equal(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    for actions in np.random.default_rng(0).integers(3, size=(8, 2)):
        own, expected = ours.step(actions), theirs.step(actions)
        np.testing.assert_array_equal(own[0], expected[0])
        assert own[0] in ours.observation_space
        if mode == "SameStep":
            for index in np.flatnonzero(own[2] | own[3]):
                finals = (each[-1]["final_obs"][index] for each in (own, expected))
                np.testing.assert_array_equal(*finals)
        if mode == "Disabled":
            mask = own[2] | own[3] | (True, False)
            restarted = (each.reset(options={"reset_mask": mask})[0] for each in (ours, theirs))
            np.testing.assert_array_equal(*restarted)


@pytest.mark.parametrize("actions", [("look_up", "right", "forward"), "continuous"])
def test_the_agent_sees_what_the_policy_trained_on(world, actions):
    env, seen = flat_env(actions=actions, max_steps=4, light="dark"), []
    env.action_space.seed(0)

    def policy(vector):
        seen.append((vector, env.action_space.sample()))
        return seen[-1][1]

    play_episode(env.unwrapped, activeloc.FlatAgent(policy, inputs=INPUTS), 2)
    vector = env.reset(seed=2)[0]
    assert len(seen) > 1
    for expected, action in seen:
        np.testing.assert_array_equal(vector, expected)
        vector = env.step(action)[0]


def test_stable_baselines_has_no_complaint_and_takes_the_encoder(world):
    sb3 = pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.env_checker import check_env

    encoder = {"features_extractor_class": activeloc.FlatEncoder}
    with warnings.catch_warnings(action="error", category=UserWarning):
        check_env(env := flat_env())
    options = encoder | {"features_extractor_kwargs": {"inputs": INPUTS}}
    model = sb3.PPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1, policy_kwargs=options)
    weights = model.policy.features_extractor.branches["depth"].head[0].weight
    before = weights.detach().clone()
    model.learn(8)
    assert (weights != before).any()
    with pytest.raises(activeloc.ActiveLocError, match="inputs and the size"):
        sb3.PPO("MlpPolicy", env, policy_kwargs=encoder)


def test_the_encoder_is_the_shipped_policies(world):
    torch = pytest.importorskip("torch")
    shipped, env = (
        activeloc.make_agent("ppo"),
        gym.make(
            "ActiveLoc-v0", **OPTIONS | {"observations": activeloc.FlatAgent.observations_for()}
        ),
    )
    flat = activeloc.FlatObservation(env)
    encoder = activeloc.FlatEncoder(flat.observation_space)
    encoder.load_state_dict(shipped.network.state_dict(), strict=False)
    shipped.reset(env.unwrapped.briefing)
    inputs = shipped._inputs(env.reset(seed=0)[0], None)
    expected, _ = shipped.network({name: torch.tensor(each) for name, each in inputs.items()})
    torch.testing.assert_close(encoder(torch.tensor(flat.reset(seed=0)[0])), expected)


def test_a_missing_observation_is_named(world):
    env = gym.make("ActiveLoc-v0", scene=HOME, observations=["depth"])
    with pytest.raises(activeloc.ActiveLocError, match="camera_map, pose_estimate"):
        activeloc.FlatObservation(env)
