"""`run_benchmark`: every combination of localizer and agent, on the same episodes."""

import contextlib
import importlib.metadata
import itertools
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import activeloc
from activeloc.agents.registry import AgentSpec
from activeloc.benchmark import keys
from activeloc.benchmark.blocks import StoredBlocks
from activeloc.benchmark.episodes import EpisodeSet, SceneEpisodes, SceneName, Starts
from activeloc.benchmark.method import Method
from activeloc.benchmark.pool import Pool
from activeloc.benchmark.results import Results
from activeloc.benchmark.selection import scene_labels, select_episodes
from activeloc.benchmark.tasks import Entrant, Task, TaskResult
from activeloc.benchmark.watchdog import DEFAULT_TIMEOUT_S
from activeloc.core.cache import digest
from activeloc.core.errors import ConfigError
from activeloc.core.locks import sole_use
from activeloc.core.parallel import progress, usable_cores
from activeloc.envs.config import EnvConfig
from activeloc.localizers.registry import LocalizerSpec
from activeloc.tracking import probability

_BLOCK = 25


class _Labels(NamedTuple):
    localizer: str
    agent: str


_Plan = dict[_Labels, list[list[Task]]]  # Each method's blocks, by scene.


def run_benchmark(
    scenes: EpisodeSet | SceneName | Sequence[SceneName] = "test",
    localizers: LocalizerSpec | Sequence[LocalizerSpec] | Mapping[str, LocalizerSpec] = "forest",
    agents: AgentSpec | Sequence[AgentSpec] | Mapping[str, AgentSpec] = "scene-descent",
    episodes: int | None = None,
    out: str | Path | None = None,
    starts: Starts | None = None,
    workers: int | None = None,
    ray: str | None = None,
    first_scenes: int | None = None,
    timeout: float | None = None,
    **options: Any,
) -> Results:
    """Runs the first `episodes` of each scene, and writes the reports to `out`.

    `scenes` is "test", a bundled set such as "test-real-v1", an `EpisodeSet` or its JSON file, or
    scenes to draw 100 starts in, which are hard unless `starts` is "random". A mapping gives
    localizers or agents their labels. A second call with the same `out` resumes. `ray` is a
    cluster's address. `first_scenes` leaves out the later ones. `timeout` is the seconds that one
    call to a plug-in may take, 300 by default. `options` change the env's.
    """
    if any(count is not None and count < 1 for count in (episodes, workers, first_scenes)):
        raise ConfigError("episodes, workers and first_scenes must be at least 1.")
    if not (timeout := DEFAULT_TIMEOUT_S if timeout is None else timeout) > 0:
        raise ConfigError(f"timeout is a positive number of seconds, not {timeout}.")
    if EnvConfig(**options).stop == "agent":
        raise ConfigError(
            "An agent declares stop='agent' for itself. A run's rule is 'verified' or 'icp'."
        )
    localizers, agents = _labelled(localizers, "localizer"), _labelled(agents, "agent")
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(contextlib.closing(Pool(workers or usable_cores(), ray)))
        entrants = (
            _try_out("localizer", localizers, pool, timeout),
            _try_out("agent", agents, pool, timeout),
        )
        stored = None
        if out is not None:
            stack.enter_context(sole_use(Path(out, "blocks")))
            stored = StoredBlocks(Path(out, "blocks"))
        episode_set = select_episodes(scenes, episodes, starts, first_scenes, options)
        config = episode_set.config.replace(**options)
        found = [scene.as_found(config) for scene in progress(episode_set.scenes, "Scenes")]
        plan = _plan(found, episodes, config, *entrants, timeout)
        results = Results(
            episode_set=episode_set.name,
            fingerprint=episode_set.fingerprint,
            changed_options=config.model_dump(mode="json", include=_field_names(options)),
            config=config.model_dump(mode="json"),
            versions=_versions(),
            scenes=scene_labels([scene.source for scene in found]),
            looks=[scene.looks for scene in found],
            methods=_complete(plan, pool, stored),
        )
        results.remember(episode_set, localizers)
        if out is not None and stored is not None:
            results.save(out)
            stored.drop_plugins(_in_order(plan))
    return results


def _field_names(options: dict[str, Any]) -> set[str]:
    return {"calibration" if name == "camera" else name for name in options}


def _labelled(specs: Any, kind: str) -> dict[str, Any]:
    if isinstance(specs, Mapping):
        labelled = dict(specs)
    else:
        listed = list(specs) if isinstance(specs, list | tuple) else [specs]
        labelled = {getattr(spec, "__name__", str(spec)): spec for spec in listed}
        if len(labelled) < len(listed):
            raise ConfigError(f"Two {kind}s have one name. Give a dict from labels to {kind}s.")
    if not labelled:
        raise ConfigError(f"Give at least one {kind}.")
    return labelled


def _try_out(
    kind: Literal["localizer", "agent"], specs: dict[str, Any], pool: Pool, timeout: float
) -> dict[str, Entrant]:
    """Two plug-ins may differ in nothing that a key can see, so their labels are in it."""
    return {
        label: pool.try_out(Entrant(kind, spec, digest(label, keys.plugin_key(spec))), timeout)
        for label, spec in specs.items()
    }


def _plan(
    scenes: list[SceneEpisodes],
    episodes: int | None,
    config: EnvConfig,
    localizers: dict[str, Entrant],
    agents: dict[str, Entrant],
    timeout: float,
) -> _Plan:
    run_key = digest(keys.software_key(), keys.options_key(config))
    plan: _Plan = {_Labels(*pair): [] for pair in itertools.product(localizers, agents)}
    for scene, labels in itertools.product(scenes, plan):
        if episodes is not None and episodes > len(scene.starts):
            raise ConfigError(
                f"The set has {len(scene.starts)} episodes in {scene.source}, not {episodes}."
            )
        localizer, agent = localizers[labels.localizer], agents[labels.agent]
        world_key = digest(run_key, scene.geometry, scene.looks, scene.mapping, localizer.key)
        played, blocks = range(episodes or len(scene.starts)), []
        for first in played[::_BLOCK]:
            indices = played[first : first + _BLOCK]
            key = digest(world_key, agent.key, scene.starts[first : indices.stop], first)
            blocks.append(Task(key, world_key, scene, config, localizer, agent, indices, timeout))
        plan[labels].append(blocks)
    return plan


def _in_order(plan: _Plan) -> list[Task]:
    """Scene by scene, so that a worker prepares each once."""
    scenes = zip(*plan.values(), strict=True)
    return [task for scene in scenes for blocks in scene for task in blocks]


def _complete(plan: _Plan, pool: Pool, stored: StoredBlocks | None) -> list[Method]:
    reusable = {
        labels: stored.reusable(list(itertools.chain(*scenes)), pool) if stored else ({}, None)
        for labels, scenes in plan.items()
    }
    done: dict[str, TaskResult] = {}
    for blocks, _ in reusable.values():
        done |= blocks
    waiting = list({task.key: task for task in _in_order(plan) if task.key not in done}.values())
    with contextlib.closing(pool.play(waiting)) as finished:
        for task, result in progress(finished, "Episodes, in blocks", len(waiting)):
            done[task.key] = result
            if stored:
                stored.keep(task, result)
    methods = []
    for labels, scenes in plan.items():
        first, (reused, reuse) = scenes[0][0], reusable[labels]
        methods.append(
            Method(
                localizer=labels.localizer,
                builtin_localizer=first.localizer.spec if first.localizer.is_builtin else None,
                agent=labels.agent,
                stop=first.own_rule,
                verdict=probability.VERSION,
                floor_plan=Path(first.config.floor_plan).name,
                privileged=first.agent.privileged,
                own_answer=first.agent.own_answer,
                episodes=[
                    [episode for task in scene for episode in done[task.key].episodes]
                    for scene in scenes
                ],
                maps=[done[scene[0].key].scene_map for scene in scenes],
                reused=sum(len(t.indices) for t in itertools.chain(*scenes) if t.key in reused),
                reuse=reuse,
            )
        )
    return methods


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("gymnasium", "numba", "numpy")}
    return {
        "activeloc": activeloc.__version__,
        "python": platform.python_version(),
        "machine": platform.machine(),
        **libraries,
    }
