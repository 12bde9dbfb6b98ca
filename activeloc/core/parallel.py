"""Spreads kernel-bound work over the cores, with a progress bar."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_THREAD_LIMITS = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    import joblib

    return joblib.cpu_count()


def start_process(
    target: Callable[..., None], args: tuple[Any, ...], threads: int | None, daemon: bool = False
) -> Any:
    """A fresh interpreter, never a fork. `threads` limits its numerical libraries."""
    # Unlike multiprocessing's, loky's processes do not run the user's script again.
    from joblib.externals.loky.backend import get_context

    limits = {name: str(threads) for name in _THREAD_LIMITS if threads and name not in os.environ}
    process = get_context("loky").Process(target=target, args=args, env=limits, daemon=daemon)
    process.start()
    return process


def progress[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """Shows a bar on terminals and in notebooks once the work has taken a second."""
    from tqdm.auto import tqdm

    is_in_background = threading.current_thread() is not threading.main_thread()
    return tqdm(items, label, total, leave=False, delay=1.0, disable=is_in_background or None)


def thread_map[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], label: str
) -> list[Result]:
    """Results in order. The pool ends with the call, so that a later fork is safe."""
    pool = ThreadPoolExecutor(usable_cores())
    try:
        return list(progress(pool.map(work, items), label, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
