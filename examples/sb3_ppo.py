"""Trains with Stable-Baselines3. Usage: sb3_ppo.py [STEPS]"""

import sys

import gymnasium as gym
from stable_baselines3 import PPO

import activeloc  # noqa: F401 (registers the env)

if __name__ == "__main__":
    observations = ("pose_estimate", "camera_uncertainty", "odometry", "collided")
    env = gym.make("ActiveLoc-v0", scene="home:3", starts="hard", observations=observations)
    model = PPO("MultiInputPolicy", env, n_steps=256, verbose=1)
    model.learn(int(sys.argv[1]) if sys.argv[1:] else 50_000)
