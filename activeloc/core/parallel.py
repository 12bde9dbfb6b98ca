"""Spreads kernel-bound work over the cores, with a progress bar."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    import joblib

    return joblib.cpu_count()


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
