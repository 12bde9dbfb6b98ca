"""The scenes that an env draws from: a short list at once, or a stream a few at a time."""

import contextlib
import functools
import numbers
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from activeloc.core.arrays import Shared
from activeloc.core.errors import ConfigError
from activeloc.core.parallel import progress
from activeloc.envs.config import StreamConfig
from activeloc.envs.preparation import EnvScene, PreparedScene
from activeloc.scenes.generated.families import is_stream, streamed_name
from activeloc.scenes.loading import SceneSource, require_scene
from activeloc.scenes.scene import Scene

LONGEST_LIST = 40
UNLISTED = -1  # The number of a scene that only `reset` has named.
_AHEAD = 2


class ScenePool:
    """Each copy goes through a stream at its own pace, and all share what is prepared."""

    def __init__(
        self,
        sources: list[Any],
        config: StreamConfig,
        prepare: Callable[[SceneSource], EnvScene],
    ) -> None:
        self._sources, self._config, self._shelf = sources, config, _Shelf(prepare)
        self._is_endless = any(map(is_stream, sources))
        self._is_stream = self._is_endless or len(sources) > LONGEST_LIST
        self._order = np.arange(len(sources))
        if self._is_stream and not self._is_endless:  # Lists are often sorted by kind.
            self._order = np.random.default_rng(config.seed).permutation(len(sources))
        for source in sources:  # Now, and not hours into a run.
            if not (is_stream(source) or isinstance(source, PreparedScene)):
                require_scene(source)
        self._episodes = 0
        self._held: dict[int, _Slot] = {}
        self._hold()
        for number in progress(self.numbers[: 1 if self._is_stream else None], "Scenes"):
            self.get(number)

    @property
    def numbers(self) -> list[int]:
        """Of the scenes that are drawn from now."""
        return self._upcoming(0)

    def restart(self) -> None:
        self._episodes = 0

    def draw(self, rng: np.random.Generator) -> int:
        """The next episode's scene."""
        if not self._is_stream:
            return int(rng.integers(len(self._sources)))
        self._hold()
        self._shelf.prepare_soon(list(self._held.values()))
        in_turn = self.numbers
        self._episodes += 1
        return in_turn[rng.integers(len(in_turn))]

    def find(self, wanted: Any) -> tuple[int, EnvScene]:
        """By its number, or by a name that need not be among the sources."""
        if isinstance(wanted, str | os.PathLike | Scene):
            if self._is_endless or wanted not in self._sources:
                return UNLISTED, self._shelf.slot(wanted).scene()
            wanted = self._sources.index(wanted)
        limit = 10**9 if self._is_endless else len(self._sources)
        if not (isinstance(wanted, numbers.Integral) and 0 <= int(wanted) < limit):
            raise ConfigError(
                f"The reset option scene is a scene or an index below {limit}, not {wanted!r:.80}."
            )
        return int(wanted), self.get(int(wanted))

    def get(self, number: int) -> EnvScene:
        return (self._held.get(number) or self._slot(number)).scene()

    def _upcoming(self, more: int) -> list[int]:
        if not self._is_stream:
            return self._order.tolist()
        first = self._episodes // self._config.episodes
        turns = np.arange(first, first + self._config.scenes + more)
        return (turns if self._is_endless else self._order.take(turns, mode="wrap")).tolist()

    def _hold(self) -> None:
        self._held = {
            number: self._held.get(number) or self._slot(number)
            for number in self._upcoming(_AHEAD)
        }

    def _slot(self, number: int) -> _Slot:
        source = self._sources[number % len(self._sources)]
        if is_stream(source):
            source = streamed_name(source, self._config.seed, number)
        return self._shelf.slot(source)


class _Slot(Shared):
    """A scene that whichever thread first asks for it prepares."""

    def __init__(self, prepare: Callable[[], EnvScene]) -> None:
        self._prepare = prepare
        self.ready: EnvScene | None = None
        self._locks: dict[int, threading.Lock] = {}  # By process: a fork may copy one held.

    def scene(self) -> EnvScene:
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            self.ready = self.ready or self._prepare()
            return self.ready

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_locks": {}}


class _Shelf(Shared):
    """Knows the slots that some pool holds, and fills them in the background."""

    def __init__(self, prepare: Callable[[SceneSource], EnvScene]) -> None:
        self._prepare = prepare
        self._slots: weakref.WeakValueDictionary[Any, _Slot] = weakref.WeakValueDictionary()
        self._worker: threading.Thread | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shelf, (self._prepare,)

    def slot(self, source: SceneSource) -> _Slot:
        return self._slots.setdefault(source, _Slot(functools.partial(self._prepare, source)))

    def prepare_soon(self, slots: list[_Slot]) -> None:
        waiting = [weakref.ref(slot) for slot in slots if not slot.ready]
        if waiting and not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(target=_fill, args=(waiting,), name="Scenes")
            self._worker.start()


def _fill(waiting: list[weakref.ref[_Slot]]) -> None:
    for reference in waiting:
        if threading.main_thread().is_alive() and (slot := reference()):
            with contextlib.suppress(Exception):  # The episode that needs it will raise it.
                slot.scene()
