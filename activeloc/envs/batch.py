"""Gymnasium's vector protocol over copies of one env."""

import copy
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.envs.crew import Crew
from activeloc.envs.env import Info, Observations


class BatchedEnv(VectorEnv[Observations, Array, Array]):
    """Gives what `SyncVectorEnv` gives. `threads` and `processes` are those of a `Crew`."""

    closed = True  # Until there is a crew to close.

    def __init__(
        self,
        first: gym.Env[Any, Any],
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        processes: int = 1,
    ) -> None:
        self.num_envs, self.render_mode = num_envs, first.render_mode
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = first.observation_space
        self.single_action_space = first.action_space
        self.observation_space = batch_space(first.observation_space, num_envs)
        self.action_space = batch_space(first.action_space, num_envs)
        self._has_begun, self._has_ended = False, np.zeros(num_envs, bool)
        self._team = threads, min(processes, num_envs)
        self._crew = Crew([first, *(copy.deepcopy(first) for _ in range(1, num_envs))], *self._team)
        self.closed = False

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observations, Info]:
        count, options = self.num_envs, dict(options or {})
        seeds = (
            [None] * count
            if seed is None
            else seed
            if isinstance(seed, Sequence)
            else range(seed, seed + count)
        )
        chosen = np.asarray(options.pop("reset_mask", np.ones(count, bool)), bool)
        if len(seeds) != count or chosen.shape != (count,):
            raise ConfigError(f"Seeds and reset_mask need one entry for each of the {count} envs.")
        if not (self._has_begun or chosen.all()):
            raise ConfigError("The first reset must reset every env.")
        jobs = {index: (seeds[index], options) for index in np.flatnonzero(chosen).tolist()}
        infos = self._crew.run(_reset, jobs)
        self._has_begun, self._has_ended = True, self._has_ended & ~chosen
        return self._observations(), self._batch_infos([infos.get(i, {}) for i in range(count)])

    def step(self, actions: Array) -> tuple[Observations, Array, Array, Array, Info]:
        count, mode = self.num_envs, self.autoreset_mode
        if np.shape(actions) != self.action_space.shape:
            raise ConfigError(
                f"Give one action for each of the {count} envs, not {np.shape(actions)}."
            )
        if mode == AutoresetMode.DISABLED and self._has_ended.any():
            raise ConfigError("An episode has ended. Reset it with options={'reset_mask': ...}.")
        self._check_actions(actions)
        is_due = (self._has_ended & (mode == AutoresetMode.NEXT_STEP)).tolist()
        # Resets take longest. Done first, they leave no thread waiting at the end.
        jobs = {
            index: (actions[index], is_due[index], mode == AutoresetMode.SAME_STEP)
            for index in np.argsort(~self._has_ended, kind="stable").tolist()
        }
        results = self._crew.run(_step, jobs)
        rewards, *ends, infos, finals = zip(*map(results.get, range(count)), strict=True)
        (terminated, truncated), batch = np.array(ends, bool), self._batch_infos(infos)
        self._has_ended = terminated | truncated
        for index, final in enumerate(finals):
            batch = self._add_info(batch, final, index)
        return self._observations(), np.array(rewards, float), terminated, truncated, batch

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    def call(self, name: str, *arguments: Any, **options: Any) -> tuple[Any, ...]:
        """Each env's attribute, called if it is a method. From a worker it comes as a copy."""
        jobs = dict.fromkeys(range(self.num_envs), (name, arguments, options))
        return tuple(map(self._crew.run(_call, jobs).get, jobs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def close_extras(self, **kwargs: Any) -> None:
        self._crew.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_crew": (self.call("unwrapped"), self._observations())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        envs, observations = state["_crew"]
        vars(self).update(state, _crew=Crew(envs, *state["_team"]))
        for name, rows in observations.items():
            self._crew.observations[name][...] = rows

    def _check_actions(self, actions: Array) -> None:
        """Raises before any env has moved."""

    def _observations(self) -> Observations:
        return {name: rows.copy() for name, rows in self._crew.observations.items()}

    def _batch_infos(self, infos: Sequence[Info]) -> Info:
        batch: Info = {}
        names = infos[0].keys()
        if "conditions" not in names and all(info.keys() == names for info in infos):
            for name in names:
                batch[name] = np.array([info[name] for info in infos])
                batch[f"_{name}"] = np.ones(len(infos), bool)
            return batch
        for index, info in enumerate(infos):
            batch = self._add_info(batch, info, index)
        return batch


def _reset(env: Any, job: tuple[int | None, Info]) -> Any:
    return env.reset(seed=job[0], options=job[1])


def _step(env: Any, job: tuple[Any, bool, bool]) -> Any:
    action, is_due, resets_at_once = job
    if is_due:
        observation, info = env.reset()
        return observation, (0.0, False, False, info, {})
    observation, reward, terminated, truncated, info = env.step(action)
    final = {}
    if resets_at_once and (terminated or truncated):
        final = {"final_obs": observation, "final_info": info}
        observation, info = env.reset()
    return observation, (reward, terminated, truncated, info, final)


def _call(env: Any, job: tuple[str, tuple[Any, ...], Info]) -> Any:
    found = getattr(env, job[0])
    return None, found(*job[1], **job[2]) if callable(found) else found
