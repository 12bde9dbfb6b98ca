"""Many `ActiveLoc-v0` envs on all cores, over one shared copy of each scene."""

import multiprocessing
from typing import Any

from gymnasium.vector import AutoresetMode

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.core.parallel import usable_cores
from activeloc.envs.batch import BatchedEnv
from activeloc.envs.env import ActiveLocEnv
from activeloc.envs.preparation import EnvScene

_QUICK = {"forest", "icp", "sequential", "sequential-echo"}


def team_for(env: ActiveLocEnv, threads: int | None, workers: int | None) -> tuple[int, int]:
    """The threads and the processes that step copies of an env.

    The forest's kernels are so short that threads would queue for the GIL. Other parts stay in
    this process, as they may hold a GPU, or be unable to move.
    """
    if threads and workers:
        raise ConfigError("Give threads or workers, not both.")
    is_quick = _QUICK.issuperset(str(env.prior_map.localizer_name).split("+"))
    is_quick &= env.config.renderer == "builtin" and not multiprocessing.current_process().daemon
    if workers or (is_quick and not threads):
        return 1, workers or usable_cores()
    return threads or usable_cores(), 1


class ActiveLocVectorEnv(BatchedEnv):
    """`options` are those of `ActiveLocEnv`. `workers` counts processes, this one included."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": ActiveLocEnv.metadata["render_fps"]}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int | None = None,
        max_episode_steps: int | None = None,
        workers: int | None = None,
        **options: Any,
    ) -> None:
        if any(each is not None and each < 1 for each in (num_envs, threads, workers)):
            raise ConfigError("num_envs, threads and workers must be at least 1.")
        if options.get("render_mode") == "human":
            raise ConfigError("A vector env renders to 'rgb_array' only.")
        if max_episode_steps:
            options["max_steps"] = max_episode_steps
        self._first = first = ActiveLocEnv(**options)
        self._scenes: dict[Any, EnvScene] = {}
        super().__init__(first, num_envs, autoreset_mode, *team_for(first, threads, workers))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        if name not in ("briefing", "prior_map", "world"):
            return super().get_attr(name)
        # These are large, and this process can have its own from the cache.
        wanted, held = super().get_attr("scene_reference"), self._scenes
        self._scenes = {each: held.get(each) or self._first.scene_at(each) for each in wanted}
        return tuple(getattr(self._scenes[each], name) for each in wanted)

    def _check_actions(self, actions: Array) -> None:
        for action in actions:
            self._first.actions.decode(action)
