"""Puts the env and the module into your own RLlib config. Usage: rllib_ppo.py [ITERATIONS]"""

import sys

from ray.rllib.algorithms.ppo import PPOConfig

from activeloc.core.cluster import ray_session
from activeloc.training.module import configure

if __name__ == "__main__":
    config = configure(PPOConfig(), scenes=["home:3"], policy={"inputs": ["depth", "motion"]})
    config = config.env_runners(num_env_runners=0).training(
        train_batch_size_per_learner=512, num_epochs=3
    )
    with ray_session(None):  # Or your own ray.init(). This one stays on loopback.
        algorithm = config.build_algo()
        for _ in range(int(sys.argv[1]) if sys.argv[1:] else 20):
            print("Mean return:", algorithm.train()["env_runners"].get("episode_return_mean"))
        algorithm.stop()
