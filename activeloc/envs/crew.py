"""Works on many envs at once, on threads and in worker processes."""

import multiprocessing
import os
import pickle
import signal
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from numpy.lib.format import open_memmap

from activeloc.core.arrays import Array
from activeloc.core.errors import ActiveLocError
from activeloc.core.parallel import start_process

type Observation = Mapping[str, Array]
# From an env and an argument to a new observation, if there is one, and a result.
type Work = Callable[[Any, Any], tuple[Observation | None, Any]]
type Jobs = dict[int, Any]  # Each chosen env's argument, the most urgent first.

_EXIT_S = 5.0


class Crew:
    """Shares the envs among `processes`, of which this is one. Each env stays in its process.

    `observations` has every env's latest, in memory that all the processes share.
    """

    def __init__(self, envs: Sequence[Any], threads: int, processes: int) -> None:
        own, *others = (dict([*enumerate(envs)][first::processes]) for first in range(processes))
        self._workers: list[_Worker] = []
        # Mapped files, as a container's shared memory may be too small. They outlive their names.
        with tempfile.TemporaryDirectory(prefix="activeloc-", ignore_cleanup_errors=True) as folder:
            self.observations: dict[str, Array] = {}
            for name, space in envs[0].observation_space.items():
                shape = (len(envs), *space.shape)
                self.observations[name] = np.asarray(
                    open_memmap(Path(folder, name), "w+", space.dtype, shape)
                    if others
                    else np.empty(shape, space.dtype)
                )
            self._own = _Share(own, self.observations, threads)
            try:
                self._workers += (_Worker(folder) for _ in others)
                for worker, share in zip(self._workers, others, strict=True):
                    worker.send(cloudpickle.dumps(share))
                for worker in self._workers:
                    worker.receive()
            except BaseException:
                self.close()
                raise

    def run(self, work: Work, jobs: Jobs) -> dict[int, Any]:
        """The results, by env. `work` must be a function of a module."""
        for worker in self._workers:
            worker.send(pickle.dumps((work, jobs)))
        results = self._own.run(work, jobs)
        for worker in self._workers:
            results |= worker.receive()
        return results

    def close(self) -> None:
        self._own.close()
        for worker in self._workers:
            worker.close()


class _Share:
    """The envs of one process."""

    def __init__(self, envs: dict[int, Any], observations: Observation, threads: int) -> None:
        self._envs, self._helpers = envs, min(threads, len(envs)) - 1
        self._observations = observations
        # By process: threads do not outlive a fork.
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def run(self, work: Work, jobs: Jobs) -> dict[int, Any]:
        """Each job of its own envs goes to whichever thread is free."""
        waiting, results = iter([index for index in jobs if index in self._envs]), {}

        def drain() -> None:
            for index in waiting:
                observation, results[index] = work(self._envs[index], jobs[index])
                for name, value in (observation or {}).items():
                    self._observations[name][index] = value

        if os.getpid() not in self._pools:
            self._pools[os.getpid()] = ThreadPoolExecutor(max(self._helpers, 1))
        helpers = [self._pools[os.getpid()].submit(drain) for _ in range(self._helpers)]
        try:
            drain()
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()
        return results

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.shutdown()


class _Worker:
    """Another process's share."""

    def __init__(self, folder: str) -> None:
        self._owes_an_answer = False
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = start_process(_serve, (theirs, folder), threads=1, daemon=True)

    def send(self, message: bytes) -> None:
        if self._owes_an_answer:  # To a call that an error or Ctrl-C cut short.
            self._answer()
        self._talk(self._connection.send_bytes, message)
        self._owes_an_answer = True

    def receive(self) -> Any:
        result, error = self._answer()
        if error:
            raise error
        return result

    def close(self) -> None:
        self._connection.close()
        self._process.terminate()
        self._process.join(_EXIT_S)

    def _answer(self) -> Any:
        answer = self._talk(self._connection.recv)
        self._owes_an_answer = False
        return answer

    def _talk(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except (EOFError, OSError) as error:
            self._process.join(_EXIT_S)
            raise ActiveLocError(
                f"A worker of this vector env has ended, with status {self._process.exitcode}."
            ) from error


def _serve(connection: Connection, folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    share = None
    observations = {path.name: np.asarray(open_memmap(path)) for path in Path(folder).iterdir()}
    try:
        while message := connection.recv_bytes():
            try:
                if share is None:
                    share, result = _Share(pickle.loads(message), observations, 1), None
                else:
                    result = share.run(*pickle.loads(message))
                answer = cloudpickle.dumps((result, None))
            except Exception as error:
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
                answer = cloudpickle.dumps((None, error))
            connection.send_bytes(answer)
    except EOFError, OSError:
        os._exit(0)  # The parent has gone, so a scene that is being prepared need not be finished.
