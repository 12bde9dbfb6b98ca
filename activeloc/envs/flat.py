"""`FlatObservation`: the env as RL libraries take it best, single and vector."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space

from activeloc.agents.flat import FlatInputs, flat_space
from activeloc.agents.policy_spec import PolicySpec
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.envs.env import Info


def _checked_spec(space: Any, options: dict[str, Any]) -> PolicySpec:
    spec = PolicySpec(**options)
    if missing := [name for name in spec.observations if name not in getattr(space, "spaces", ())]:
        raise ConfigError(f"These inputs need the observations {', '.join(missing)}.")
    return spec


class FlatObservation(gym.Wrapper[Array, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """One small float32 vector of a policy's `inputs`, by default the paper's, at a `size`."""

    def __init__(self, env: gym.Env[Any, Any], **spec: Any) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, **spec)
        gym.Wrapper.__init__(self, env)
        self._policy = _checked_spec(env.observation_space, spec)
        self.observation_space = flat_space(self._policy)

    def reset(self, **arguments: Any) -> tuple[Array, Info]:
        observation, info = self.env.reset(**arguments)
        self._inputs = FlatInputs(self._policy, self.env.get_wrapper_attr("briefing"))
        return self._inputs(observation), info

    def step(self, action: Any) -> tuple[Array, Any, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._inputs(observation, action), reward, terminated, truncated, info


class VectorFlatObservation(gym.vector.VectorWrapper):
    """`FlatObservation` on each env of a vector env, in any autoreset mode."""

    def __init__(self, env: gym.vector.VectorEnv[Any, Any, Any], **spec: Any) -> None:
        super().__init__(env)
        self._policy = _checked_spec(env.single_observation_space, spec)
        self.single_observation_space = flat_space(self._policy)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._inputs: dict[int, FlatInputs] = {}
        self._latest = np.zeros(self.observation_space.shape or (), np.float32)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, Info]:
        observations, infos = self.env.reset(seed=seed, options=options)
        return self._flattened(observations, infos, [None] * self.num_envs), infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        for index in np.flatnonzero(infos.get("_final_obs", ())).tolist():
            last = infos["final_obs"]
            last[index] = self._inputs[index](last[index], actions[index])
        vectors = self._flattened(observations, infos, actions)
        return vectors, rewards, terminated, truncated, infos

    def _flattened(self, observations: dict[str, Array], infos: Info, actions: Any) -> Array:
        unwrapped: Any = self.env.unwrapped
        briefings = unwrapped.get_attr("briefing") if (infos["steps"] == 0).any() else ()
        for index in np.flatnonzero(infos["_steps"]).tolist():  # A reset may leave some out.
            action = actions[index]
            if infos["steps"][index] == 0:
                self._inputs[index], action = FlatInputs(self._policy, briefings[index]), None
            own = {name: observations[name][index] for name in self._policy.observations}
            self._latest[index] = self._inputs[index](own, action)
        return self._latest.copy()
