"""`ActiveLoc-v0`."""

import functools
import numbers
import os
import weakref
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from activeloc.agents.actions import ActionSet, Move
from activeloc.agents.look_ahead import Branch
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, unknown_name
from activeloc.envs.config import EnvConfig
from activeloc.envs.episode import Episode, EpisodeBranch
from activeloc.envs.preparation import EnvScene, PreparedScene, env_scene
from activeloc.envs.rehearsal import saved_defaults
from activeloc.envs.scene_pool import UNLISTED, ScenePool
from activeloc.geometry.frame import Frame
from activeloc.localizers.registry import LocalizerSpec
from activeloc.scenes.generated.families import is_stream
from activeloc.scenes.loading import SceneSource, expand_sources
from activeloc.sim.conditions import Wanted
from activeloc.sim.simulator import Simulator
from activeloc.sim.world import GivenMapping, World
from activeloc.tracking.briefing import Briefing
from activeloc.tracking.observations import observation_space
from activeloc.tracking.prior_map import PriorMap
from activeloc.tracking.saved_map import is_saved_map
from activeloc.tracking.tracker import Tracker

Observations = dict[str, Array]
Info = dict[str, Any]
type _Trackers = weakref.WeakKeyDictionary[EnvScene, Tracker]

_RESET_OPTIONS = ("pose", "scene", "noise_seed", "conditions")
_ARGUMENTS = ("scene", "localizer", "render_mode", "config", "mapping_poses", "mapping_frames")
_ONE_SCENE = "mapping_poses, a ROS map and precomputed echoes are for one scene, not for a list."


class ActiveLocEnv(gym.Env[Observations, Any]):
    """An agent is put somewhere in a mapped building, and moves until it knows where it is.

    Actions: 0 forward, 1 left, 2 right; and 3 stop under `stop="agent"`. `actions` gives others.

    Observations: a dict of the sensors, both uncertainty maps, camera uncertainty and the
    localizer's estimate. `docs/env.md` has each one's layout.

    Reward: slack, plus a bonus that falls with the visits to the occupied cell, less a penalty
    for a wrong stop.

    Start: uniform over the free space, or over the hard part of it. `reset` takes the options
    `pose` (x, y, yaw), `scene` (an index or any scene), `noise_seed` and `conditions`.

    End: terminated when the stop rule accepts the estimate, truncated after `max_steps`.
    `info["is_success"]` judges the last estimate by its true error.

    Args:
        scene: a mesh path, "home:N", "lounge:N", "building:N", a `Scene`, "train", "test", the
            folder of a saved map, the endless "homes", "lounges" or "buildings", or a list.
        localizer: a name, "module:Class", or a factory. By default "forest", or a saved map's own.
        render_mode: "rgb_array" or "human", for the dashboard.
        config: an `EnvConfig`, which `options` may amend.
        mapping_poses: 4×4 poses that replace the mapping walk, or an ACL `blcam_*.txt` file.
        mapping_frames: the `Frame`s taken at those poses, in place of rendered ones.
        options: fields of `EnvConfig`.
    """

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 6}  # noqa: RUF012

    def __init__(
        self,
        scene: SceneSource | PreparedScene | Sequence[SceneSource] = "home:0",
        localizer: LocalizerSpec | None = None,
        render_mode: str | None = None,
        config: EnvConfig | None = None,
        mapping_poses: Sequence[Array] | Array | str | os.PathLike[str] | None = None,
        mapping_frames: Sequence[Frame] | None = None,
        **options: Any,
    ) -> None:
        for name in options.keys() - set(EnvConfig.option_names()):
            raise ConfigError(
                unknown_name("option", name, [*_ARGUMENTS, *EnvConfig.option_names()])
            )
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ConfigError(
                unknown_name("render mode", render_mode, self.metadata["render_modes"])
            )
        if is_saved_map(scene):
            config, localizer = saved_defaults(scene, config, localizer)
        localizer = "forest" if localizer is None else localizer
        self.config = EnvConfig(**options) if config is None else config.replace(**options)
        self.render_mode = render_mode
        self.observation_space = observation_space(self.config, self.config.camera)
        self.actions = ActionSet(self.config)
        self.action_space = self.actions.space
        sources, given = expand_sources(scene), GivenMapping(mapping_poses, mapping_frames)
        is_own = mapping_poses is not None or isinstance(self.config.floor_plan, os.PathLike)
        self._has_one_scene = bool(is_own or self.config.echo.folder)
        if self._has_one_scene and (len(sources) > 1 or is_stream(sources[0])):
            raise ConfigError(_ONE_SCENE)
        prepare = functools.partial(env_scene, self.config, localizer, given, bool(render_mode))
        self._pool = ScenePool(sources, self.config.stream, prepare)
        self._number, self._scene = self._pool.find(self._pool.numbers[0])
        self.scene_reference: Any = self._number  # The current scene, as `scene_at` takes it.
        self._trackers: _Trackers = weakref.WeakKeyDictionary()  # A localizer may be slow to copy.
        self._episode: Episode | None = None
        self._branch: EpisodeBranch | None = None
        self._window: Any = None

    @property
    def prior_map(self) -> PriorMap:
        """The current scene's. A `Tracker` on it gives this env's observations and verdicts."""
        return self._scene.prior_map

    @property
    def briefing(self) -> Briefing:
        """What an agent may know of the current scene."""
        return self._scene.briefing

    @property
    def scene_count(self) -> int:
        """Those that episodes are drawn from now: of a stream, only a few."""
        return len(self._pool.numbers)

    @property
    def world(self) -> World:
        """The current scene's truth. It is not for agents."""
        return self._scene.world

    @property
    def episode(self) -> Episode:
        """The simulator and the tracker as they are now. It is not for agents."""
        if self._episode is None:
            raise gym.error.ResetNeeded("Call reset first.")
        return self._episode

    def scene_at(self, reference: Any) -> EnvScene:
        """By its index, or by any name."""
        return self._pool.find(reference)[1]

    def look_ahead(self) -> Branch:
        """The true state and its possible futures. An agent that uses this is privileged."""
        if self._branch is None:
            self._branch = EpisodeBranch(self.episode, self._scene.prepared)
        return self._branch

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Info]:
        super().reset(seed=seed)
        options, rng = options or {}, self.np_random
        for name in options.keys() - _RESET_OPTIONS:
            raise ConfigError(unknown_name("reset option", name, _RESET_OPTIONS))
        if not isinstance(given_seed := options.get("noise_seed", 0), numbers.Integral):
            raise ConfigError(f"The reset option noise_seed is an integer, not {given_seed!r:.80}.")
        number, scene = self._next_scene(options.get("scene"), seed is not None)
        world = scene.prepared.world
        given = None if options.get("pose") is None else world.body.checked_start(options["pose"])
        wanted = Wanted.of(self.config.conditions, options.get("conditions"))
        self._number, self._scene, self._episode, self._branch = number, scene, None, None
        self.scene_reference = options["scene"] if number == UNLISTED else number
        if self._scene not in self._trackers:
            # Every episode's tracker has the same seed, which so tells nothing of the truth.
            self._trackers[self._scene] = Tracker(scene.prior_map)
        for _ in range(1 if given else self.config.start_draws):
            start = given or world.body.draw_pose(scene.start_cells, rng)
            noise_seed = options.get("noise_seed", rng.integers(2**63))
            simulator = Simulator(world, start, noise_seed, scene.with_echo, wanted)
            self._episode = Episode(simulator, self._trackers[self._scene])
            if not self._episode.state.fix.localized:
                break
        info = self._report(0.0, 0.0, 0.0)
        drawn = self.episode.simulator.conditions.model_dump(exclude_none=True)
        if strength := self.config.conditions.mapping:
            drawn["mapping"] = strength
        if drawn:
            info["conditions"] = drawn
        return self.episode.state.fix.observation, info

    def _next_scene(self, wanted: Any, restarts: bool) -> tuple[int, EnvScene]:
        if self._has_one_scene and not isinstance(wanted, numbers.Integral | None):
            raise ConfigError(_ONE_SCENE)
        if restarts:
            self._pool.restart()
        drawn = self._pool.draw(self.np_random)
        return self._pool.find(drawn if wanted is None else wanted)

    def step(self, action: Any) -> tuple[Observations, float, bool, bool, Info]:
        move, config = self.actions.decode(action), self.config
        if move is None:
            observation, exploration = self.episode.tracker.observe(), 0.0
        else:
            self._move(move)
            observation = self.episode.state.fix.observation
            exploration = config.reward.exploration / self.episode.visits
        state, slack = self.episode.state, config.reward.slack
        terminated = move is None if config.stop == "agent" else state.fix.localized
        truncated = not terminated and state.steps >= config.max_steps
        penalty = -config.wrong_stop_penalty if terminated and not state.is_success else 0.0
        info = self._report(slack, exploration, penalty)
        return observation, slack + exploration + penalty, terminated, truncated, info

    def _move(self, move: Move) -> None:
        if self._branch is None:
            self.episode.step(move)
        else:  # A look-ahead may have been there already.
            self._branch = self._branch.moved(move)
            self._episode = self._branch.episode

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        from activeloc.envs.dashboard import draw_dashboard

        picture = draw_dashboard(self.episode)
        if self.render_mode == "rgb_array":
            return picture
        from activeloc.envs.window import Window

        self._window = self._window or Window(self.metadata["render_fps"])
        self._window.show(picture)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trackers": None, "_branch": None, "_window": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _trackers=weakref.WeakKeyDictionary())

    def _report(self, slack: float, exploration: float, penalty: float) -> Info:
        state = self.episode.state
        pose = state.fix.pose
        if self.render_mode == "human":
            self.render()
        return {
            "true_pose": state.true_pose.copy(),
            "estimated_pose": np.zeros((4, 4)) if pose is None else pose.copy(),
            "has_estimate": pose is not None,
            "position_error": state.error[0],
            "rotation_error": state.error[1],
            "is_success": state.is_success,
            "localized": state.fix.localized,
            "probability": state.fix.probability,
            "collided": state.collided,
            "steps": state.steps,
            "scene": self._number,
            "reward_slack": slack,
            "reward_exploration": exploration,
            "reward_wrong_stop": penalty,
        }
