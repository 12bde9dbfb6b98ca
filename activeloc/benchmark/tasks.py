"""The unit of work that is spread over cores or a cluster, and kept for resuming."""

import dataclasses
import traceback
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pydantic

from activeloc.agents.registry import is_builtin_agent, is_privileged, make_agent, stop_rule_of
from activeloc.benchmark import keys
from activeloc.benchmark.episodes import SceneEpisodes
from activeloc.benchmark.play import Outcome, play_episode
from activeloc.benchmark.story import Moment, pack_story
from activeloc.benchmark.watchdog import time_limits
from activeloc.core.cache import digest
from activeloc.core.errors import PluginError, StorageError
from activeloc.envs.config import EnvConfig
from activeloc.envs.env import ActiveLocEnv
from activeloc.localizers.registry import is_builtin, make_localizer
from activeloc.tracking.config import StopRule
from activeloc.tracking.prior_map import PriorMap


class Episode(pydantic.BaseModel, frozen=True):
    index: int
    own: Outcome  # Under the stop rule that the agent declares.
    default: Outcome  # Under the run's rule. The same episode, if the two rules are the same.

    @property
    def failed(self) -> Outcome | None:
        return next((each for each in (self.own, self.default) if each.failure), None)


class SceneMap(pydantic.BaseModel, frozen=True):
    extent: tuple[float, float, float, float]  # Left, right, bottom and top, in metres.
    percent: list[list[int]]  # Uncertainty; -100 for obstacles, and -50 if unknown.


class TaskResult(pydantic.BaseModel, frozen=True):
    episodes: list[Episode]
    scene_map: SceneMap | None


class Failure(NamedTuple):
    reason: str
    traceback: str


@dataclasses.dataclass(frozen=True)
class Entrant:
    """A localizer or an agent, with what making one of it has shown."""

    kind: Literal["localizer", "agent"]
    spec: Any
    key: str = ""
    is_builtin: bool = False  # Only then does the key cover all that it depends on.
    can_be_sent: bool = True  # To a worker.
    failure: Failure | None = None
    stop: StopRule = "verified"
    privileged: bool = False
    own_answer: bool = False


@dataclasses.dataclass(frozen=True)
class Task:
    """A block of episodes with a fresh agent, so that no result depends on who ran what before."""

    key: str
    world_key: str
    scene: SceneEpisodes
    config: EnvConfig
    localizer: Entrant
    agent: Entrant
    indices: range
    timeout: float

    @property
    def own_rule(self) -> StopRule:
        return stop_rule_of(self.agent, self.config.stop)


_latest: dict[str, Any] = {}  # A worker's last world, and its envs. Tasks come scene by scene.


def try_out(entrant: Entrant, timeout: float) -> Iterator[dict[str, Any]]:
    """Makes one, and yields the fields of `Entrant` that it shows."""
    is_agent, spec = entrant.kind == "agent", entrant.spec
    is_ours = is_builtin_agent(spec) if is_agent else is_builtin(spec)
    try:
        with time_limits(timeout, () if is_ours else (entrant.kind,)):
            made: Any = make_agent(spec) if is_agent else make_localizer(spec)
    except PluginError as error:
        if not isinstance(error.__cause__, SystemExit):
            raise  # A wrong name or signature is better told before the run than after it.
        yield {"failure": Failure(str(error), traceback.format_exc())}
        return
    found: dict[str, Any] = {"is_builtin": is_ours}
    if not is_ours:
        found["key"] = digest(entrant.key, keys.imports_key())
    elif is_agent:
        found["key"] = keys.policy_key(spec) or str(spec)
    else:
        found["key"] = spec
    if is_agent:
        found["stop"], found["privileged"] = stop_rule_of(made, "verified"), is_privileged(made)
        found["own_answer"] = hasattr(made, "answer")
    yield found


def play_block(task: Task, skipped: int = 0) -> Iterator[SceneMap | Episode | Failure]:
    """Yields the scene's map and then each episode, or else why the block cannot begin."""
    plugins = [each.kind for each in (task.localizer, task.agent) if not each.is_builtin]
    with time_limits(task.timeout, plugins):
        try:
            agent = make_agent(task.agent.spec)
            if keys.policy_key(task.agent.spec) not in (None, task.agent.key):
                raise StorageError(
                    f"The policy in {task.agent.spec} changed during the run. Use a copy of it."
                )
            observations = tuple(getattr(agent, "observations", task.config.observations))
            rules = dict.fromkeys((task.own_rule, task.config.stop))
            envs = [_env(task, rule, observations) for rule in rules]
            scene_map = _map_of(envs[0].prior_map)
        except PluginError as error:
            yield Failure(str(error), traceback.format_exc())
            return
        yield scene_map
        for played, index in list(enumerate(task.indices))[skipped:]:
            start = task.scene.start_in(envs[0].world, index)
            # From what the agent knows anyway: the building, and how many episodes it has played.
            agent_seed = int(digest(task.scene.geometry, played)[:15], 16)
            own = default = _told(envs[0], agent, start, agent_seed)
            if len(envs) > 1:
                default = play_episode(envs[1], agent, start, agent_seed, use_answer=False)
            brief = default.model_copy(update={"path": [], "trace": None, "story": None})
            yield Episode(index=index, own=own, default=brief)


def _told(env: ActiveLocEnv, agent: Any, start: dict[str, Any], agent_seed: int) -> Outcome:
    moments: list[Moment] = []
    outcome = play_episode(
        env, agent, start, agent_seed, on_frame=lambda: moments.append(Moment.of(env.episode))
    )
    return outcome.model_copy(update={"story": pack_story(moments) if moments else None})


def forget_worlds() -> None:
    _latest.clear()


def _env(task: Task, rule: StopRule, observations: tuple[str, ...]) -> ActiveLocEnv:
    if _latest.get("key") != task.world_key:
        forget_worlds()
        scene = task.scene.as_found(task.config)  # It may have been edited since the run began.
        _latest.update(
            world=scene.prepare(task.config, task.localizer.spec), key=task.world_key, envs={}
        )
    envs: dict[Any, ActiveLocEnv] = _latest["envs"]
    if (rule, observations) not in envs:
        config = task.config.replace(stop=rule, observations=observations)
        envs[rule, observations] = ActiveLocEnv(_latest["world"], config=config)
    return envs[rule, observations]


def _map_of(prior: PriorMap) -> SceneMap:
    window, image = prior.uncertainty.window, prior.uncertainty.failure_map
    margin = window.size // 2 * window.moves  # A moving window reaches past the building.
    inner = slice(margin, len(image) - margin)
    (x, y, _), scale = window.swept.centre, window.swept.scale_m - margin * window.pixel_m
    percent = np.rint(100 * image[inner, inner]).astype(int).tolist()
    return SceneMap(extent=(x - scale, x + scale, y - scale, y + scale), percent=percent)
