"""Trains with Stable-Baselines3, and benchmarks the policy. Usage: sb3_ppo.py [STEPS [EPISODES]]"""

import sys

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import activeloc

INPUTS = ("camera_uncertainty", "guide", "motion")


def make_env():
    observations = activeloc.FlatAgent.observations_for(inputs=INPUTS)
    env = gym.make("ActiveLoc-v0", scene="home:3", starts="hard", observations=observations)
    env = gym.wrappers.TransformReward(env, lambda reward: reward / 10)
    return activeloc.FlatObservation(env, inputs=INPUTS)


def make_agent():
    model = PPO.load("sb3_policy")
    return activeloc.FlatAgent(lambda vector: model.predict(vector)[0], inputs=INPUTS)


if __name__ == "__main__":
    steps, episodes = [*map(int, sys.argv[1:]), *(50_000, 40)[len(sys.argv) - 1 :]]
    encoder = {
        "features_extractor_class": activeloc.FlatEncoder,
        "features_extractor_kwargs": {"inputs": INPUTS},
        "net_arch": [],
    }
    options = {"n_steps": 64, "batch_size": 128, "gamma": 0.97, "gae_lambda": 0.8, "n_epochs": 4}
    model = PPO("MlpPolicy", make_vec_env(make_env, 8), policy_kwargs=encoder, verbose=1, **options)
    model.learn(steps).save("sb3_policy")
    agents = {"sb3": make_agent, "random": "random"}
    print(activeloc.run_benchmark("home:15", agents=agents, episodes=episodes))
