"""A process that runs one job at a time, and whose death ends nothing but that job."""

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from activeloc.benchmark import shipping, watchdog
from activeloc.core.errors import ActiveLocError
from activeloc.core.parallel import start_process

_POLL_S = 0.1
_EXIT_S = 5.0


class CannotSend(Exception):
    """The job exists in this process alone."""


class JobFailed(Exception):
    """The job crashed, hung, or raised what is no `ActiveLocError`."""

    def __init__(self, reason: str, traceback: str) -> None:
        super().__init__(reason, traceback)
        self.reason, self.traceback = reason, traceback

    @property
    def timed_out(self) -> bool:
        return self.traceback.startswith(watchdog.TIMED_OUT)


class Worker:
    """Its process starts with the first job, and again with the one after a death.

    `threads` limits the numerical libraries. A worker that has no such limit is the only one, and
    so it can keep its caller's variables up to date.
    """

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads
        self._process: Any = None
        self._variables: shipping.Variables = {}
        self._notes_path = ""
        self._is_busy = self._is_cancelled = False

    def run(self, job: Callable[[], Iterator[Any]]) -> Iterator[Any]:
        """What the job yields, as it yields it."""
        if multiprocessing.current_process().daemon:
            raise CannotSend("A daemonic process can start no other.")
        if self._process is None:
            self._start()
        known = dict(self._variables)
        try:
            packed = shipping.pack((job, self._threads is None), known)
        except Exception as error:
            raise CannotSend(str(error)) from error
        self._is_busy = True
        with contextlib.suppress(OSError):  # It has died, as the wait for its answer will find.
            self._connection.send_bytes(packed)
        while True:
            kind, content = self._receive()
            if kind != "item":
                break
            yield content
        self._is_busy = False
        if kind == "unreadable":
            raise CannotSend(content)
        self._variables, (changes, raised) = known, content
        shipping.restore(known, changes)
        if raised is not None:
            raise raised

    def cancel(self) -> None:
        """From another thread: makes the job that is running, and any later one, fail."""
        self._is_cancelled = True

    def close(self) -> None:
        if (process := self._process) is None:
            return
        self._process = None
        self._connection.close()
        process.join(0 if self._is_busy else _EXIT_S)  # Plug-ins may have files to flush.
        if process.is_alive():
            with contextlib.suppress(OSError):
                os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            process.join(_EXIT_S)
        self._lifeline.close()
        self._notes.close()
        with contextlib.suppress(OSError):
            os.unlink(self._notes_path)

    def _start(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        handle, self._notes_path = tempfile.mkstemp(prefix="activeloc-worker-")
        self._notes, self._is_busy = os.fdopen(handle, encoding="utf-8", errors="replace"), False
        self._variables = {}
        with theirs, lifeline:
            self._process = start_process(
                _serve, (theirs, lifeline, self._notes_path), self._threads
            )

    def _receive(self) -> Any:
        while True:
            if self._is_cancelled:
                raise InterruptedError
            # A plug-in's own children can hold the pipe open, so its end alone does not tell.
            has_ended = not self._process.is_alive()
            try:
                if self._connection.poll(_POLL_S):
                    return self._connection.recv()
            except EOFError, OSError:
                break
            if has_ended:
                break
        process = self._process
        process.join(_EXIT_S)
        notes = self._notes.read()
        self.close()
        raise _death(process.exitcode or 0, notes)


def _death(status: int, notes: str) -> JobFailed:
    if notes.startswith(watchdog.TIMED_OUT):
        reason = "A call did not return within the time limit, which --timeout sets."
    elif status < 0:
        reason = f"Its process was ended by signal {-status} ({signal.strsignal(-status)})."
    else:
        reason = f"Its process exited with status {status}."
    return JobFailed(reason, notes)


def _serve(connection: Connection, lifeline: Connection, notes_path: str) -> None:
    watchdog.guard_process(notes_path, lifeline)
    variables: shipping.Variables = {}
    while True:
        try:
            packed = connection.recv_bytes()
        except EOFError:
            return
        try:
            job, is_alone = shipping.unpack(packed, variables)
        except (Exception, SystemExit) as error:
            connection.send(("unreadable", str(error)))
            continue
        before = shipping.snapshot(variables if is_alone else {})
        raised: BaseException | None = None
        try:
            for item in job():
                connection.send(("item", item))
        except (ActiveLocError, KeyboardInterrupt) as error:
            raised = error
        except BaseException as error:
            raised = JobFailed(f"{type(error).__name__}: {error}", traceback.format_exc())
        after = shipping.snapshot(variables if is_alone else {})
        changes = {name: content for name, content in after.items() if content != before.get(name)}
        sys.stdout.flush()
        connection.send(("end", (changes, raised)))
