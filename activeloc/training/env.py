"""The env as a policy trains in it."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from activeloc.agents.navigation import UNREACHABLE, sure_view_field
from activeloc.agents.policy_inputs import PolicyInputs
from activeloc.core.arrays import Array
from activeloc.envs.env import ActiveLocEnv
from activeloc.training.config import TaskConfig

Inputs = dict[str, Array]

_LARGEST_PROGRESS = 3.0


@functools.lru_cache(maxsize=2)
def _first_env(task: TaskConfig) -> ActiveLocEnv:
    """Copies of it share their scenes, and all that agents derive from a briefing."""
    config = task.env.replace(observations=task.policy.observations)
    if "belief" in task.policy.inputs:  # Its episodes have a fixed length.
        config = config.replace(stop="agent", max_steps=task.policy.belief_steps, start_draws=1)
    return ActiveLocEnv(task.scenes, task.localizer, config=config)


class PolicyEnv(gym.Env[Inputs, Any]):
    """`ActiveLoc-v0` with a policy's inputs and training rewards. `task` is `TaskConfig`'s fields.

    Give RLlib this class itself, and no worker needs a registration.
    """

    def __init__(self, task: Mapping[str, Any] | None = None) -> None:
        self.task = TaskConfig().replace(**(task or {}))
        self.env = copy.deepcopy(_first_env(self.task))
        self.observation_space = self.task.policy.input_space()
        self.action_space = self.task.policy.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Inputs, dict[str, Any]]:
        super().reset(seed=seed)
        observation, _ = self.env.reset(seed=seed, options=options)
        self._inputs = PolicyInputs(self.task.policy, self.env.briefing, self.np_random)
        self._remaining = self.steps_by_action().min() if self.task.shaping else 0.0
        return self._inputs(observation), {}

    def step(self, action: Any) -> tuple[Inputs, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        inputs = self._inputs(observation, action)
        if self._inputs.belief:
            reward = self._inputs.belief.largest
        elif self.task.shaping:
            before, self._remaining = (
                self._remaining,
                0.0 if terminated else self.steps_by_action().min(),
            )
            reward += self.task.shaping * float(
                np.clip(before - self._remaining, -_LARGEST_PROGRESS, _LARGEST_PROGRESS)
            )
        ending = {"is_success": info["is_success"]} if terminated or truncated else {}
        return inputs, reward * self.task.reward_scale, terminated, truncated, ending

    def steps_by_action(self) -> Array:
        """From the true place to a good view. It shapes rewards and teaches; no policy sees it."""
        place = np.array([self.env.episode.state.pose2d])
        return np.minimum(sure_view_field(self.env.briefing).action_costs(place)[0], UNREACHABLE)
