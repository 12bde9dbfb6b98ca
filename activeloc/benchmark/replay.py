"""`replay`: a benchmark's episode again, from the actions that its results keep."""

import numbers
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from activeloc.benchmark.method import Method
from activeloc.benchmark.play import Trace, mark_of
from activeloc.benchmark.results import Results
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, StorageError
from activeloc.envs.config import EnvConfig
from activeloc.envs.env import ActiveLocEnv, Info
from activeloc.localizers.registry import LocalizerSpec, is_builtin
from activeloc.tracking.fix import Fix


class Step(NamedTuple):
    action: Any  # That led here; None at the start.
    observation: dict[str, Array]
    info: Info
    fix: Fix


class Replay(NamedTuple):
    env: ActiveLocEnv  # It is at the step that was last yielded.
    start: dict[str, Any]
    trace: Trace

    def steps(self) -> Iterator[Step]:
        env = self.env
        for number, action in enumerate([None, *self.trace.actions]):
            observation, *_, info = env.step(action) if number else env.reset(options=self.start)
            if mark_of(info) != self.trace.marks[number]:
                raise StorageError(
                    f"The replay no longer matches at step {number}. ActiveLoc, a library, the "
                    "localizer or the kind of processor has changed since the run."
                )
            yield Step(action, observation, info, env.episode.state.fix)


def replay(
    results: Results | str | os.PathLike[str], row: int, localizer: LocalizerSpec | None = None
) -> Iterator[Step]:
    """The steps of a row of `episodes.csv`, counted from 0. The first is the start.

    A file never names code to import, so for a folder give a `localizer` of your own again.
    """
    return prepare_replay(results, row, localizer).steps()


def prepare_replay(
    results: Results | str | os.PathLike[str],
    row: int,
    localizer: LocalizerSpec | None = None,
    render_mode: str | None = None,
) -> Replay:
    if not isinstance(results, Results | str | os.PathLike):
        raise ConfigError(f"A replay takes Results or their folder, not {results!r:.80}.")
    results = results if isinstance(results, Results) else Results.load(os.fspath(results))
    rows = results.rows
    if not (isinstance(row, numbers.Integral) and 0 <= row < len(rows)):
        raise ConfigError(f"These results have the rows 0 to {len(rows) - 1}, not {row!r:.80}.")
    method, scene_number, episode = rows[row]
    if (trace := episode.own.trace) is None:
        why = episode.own.failure or "An earlier release made them. Run the benchmark again."
        raise StorageError(f"These results hold no actions to replay for row {row}. {why}")
    config = EnvConfig(**results.config).replace(stop=method.stop, observations=trace.observations)
    scene = results.played_set().scenes[scene_number]
    scene = scene.model_copy(update={"looks": results.looks[scene_number]}).as_found(config)
    prepared = scene.prepare(config, localizer or _localizer_of(results, method))
    env = ActiveLocEnv(prepared, config=config, render_mode=render_mode)
    return Replay(env, scene.start_in(env.world, episode.index), trace)


def _localizer_of(results: Results, method: Method) -> LocalizerSpec:
    if spec := results.localizer_spec(method.localizer):
        return spec
    if method.builtin_localizer and is_builtin(method.builtin_localizer):
        return method.builtin_localizer
    raise ConfigError(
        f"The localizer {method.localizer!r} is your own, and a file never names code to import. "
        "Give it again, as localizer= or --localizer."
    )
