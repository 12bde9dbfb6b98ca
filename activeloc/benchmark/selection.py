"""Which episodes a run plays, so that the stored poses never overrule one of its options."""

import operator
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

from activeloc.benchmark.episodes import EpisodeSet, Starts
from activeloc.core.errors import ConfigError
from activeloc.envs.config import EnvConfig
from activeloc.scenes.loading import expand_sources

_EPISODES = 100
_WALK_OPTIONS = ("mapping.coverage", "mapping.spacing_m", "mapping.headings", "mapping.seed")
# Those that decide where a robot can stand, or which of those places are starts.
_START_OPTIONS = (
    "up",
    "scale",
    "floor",
    "camera_height_m",
    "motion.radius_m",
    "motion.grid",
    "hard_starts",
)
_GRID_OPTIONS = ("motion.forward_m", "echo.folder")


def select_episodes(
    scenes: Any,
    episodes: int | None,
    starts: Starts | None,
    first_scenes: int | None,
    options: dict[str, Any],
) -> EpisodeSet:
    if "start_draws" in options:
        raise ConfigError("A benchmark plays each start as it was drawn. Leave out start_draws.")
    names = list(scenes) if isinstance(scenes, list | tuple) else [scenes]

    def draw(sources: list[Any], task: dict[str, Any]) -> EpisodeSet:
        chosen = sources[:first_scenes]
        return EpisodeSet.make(chosen, episodes or _EPISODES, starts or "hard", **task)

    bundled = _bundled_name(names, starts)
    stored = EpisodeSet.bundled(bundled) if bundled else _saved_set(names)
    if stored is None:
        return draw(expand_sources(names), options)
    before = stored.config
    config = before.replace(**options)
    moved = _changed(before, config, _START_OPTIONS + _GRID_OPTIONS * config.motion.grid)
    # Version 1 tells the kind of its starts by its name alone.
    if starts is not None and starts not in (stored.starts or stored.name):
        moved.append("starts")
    if moved and bundled:
        starts = starts or ("random" if "random" in stored.name else "hard")
        task = stored.with_options(**options).options
        return draw([each.source for each in stored.scenes], task)
    if moved:
        raise ConfigError(
            f"The starts of the set {stored.name!r} are fixed, so {', '.join(moved)} cannot "
            "change. Leave that out, or give the set's meshes or homes as the scenes, to draw "
            "new starts."
        )
    stored = stored.first(first_scenes)
    return stored.remapped(config) if _changed(before, config, _WALK_OPTIONS) else stored


def scene_labels(sources: Sequence[str]) -> list[str]:
    """Each file's name, with as many of its folders as tell it from the other scenes."""
    paths = [PurePath(source).parts for source in sources]

    def label(path: tuple[str, ...]) -> str:
        length = 1
        while any(other != path and other[-length:] == path[-length:] for other in paths):
            length += 1
        return PurePath(*path[-length:]).as_posix()

    return list(map(label, paths))


def _bundled_name(names: list[Any], starts: Starts | None) -> str | None:
    if names == ["test"]:
        if starts not in (None, "hard", "random"):
            raise ConfigError(f"starts must be 'hard' or 'random', not {starts!r}.")
        return starts or "hard"
    name = names[0] if len(names) == 1 else None
    return name if isinstance(name, str) and re.fullmatch(r"test-[a-z]+-v\d+", name) else None


def _saved_set(names: list[Any]) -> EpisodeSet | None:
    if len(names) == 1 and isinstance(names[0], EpisodeSet):
        return names[0]
    if len(names) == 1 and isinstance(names[0], str | os.PathLike):
        name = Path(names[0]).name.lower()
        if name.endswith(".json") and not name.endswith(".scene_instance.json"):
            return EpisodeSet.load(names[0])
    return None


def _changed(before: EnvConfig, after: EnvConfig, names: Sequence[str]) -> list[str]:
    getters = {name: operator.attrgetter(name) for name in names}
    return [name for name, value in getters.items() if value(before) != value(after)]
