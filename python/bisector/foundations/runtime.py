"""How a call runs: its threads and its progress reports."""

from __future__ import annotations

import functools
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from threadpoolctl import ThreadpoolController

from bisector.foundations.limits import core_quota, out_of_memory
from bisector.foundations.validation import is_count

ProgressCallback = Callable[[int, int], object]
Progress = bool | ProgressCallback | None

_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


@dataclass(frozen=True)
class Runtime:
    """What every long call into the core takes."""

    threads: int
    progress: ProgressCallback | None = None

    @classmethod
    def quiet(cls, n_threads: int | None = None) -> Runtime:
        return cls(_thread_count(n_threads))

    def observe(self, done: int, total: int) -> None:
        """The core calls this as it starts, and then a few times a second. `total` is 0 until it is known."""
        stop = _stop.get()
        if stop is not None and stop.is_set():
            raise KeyboardInterrupt
        if total and self.progress is not None:
            self.progress(done, total)


@contextmanager
def interrupted_by(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C reaches only the main thread. This gives another thread the same way out of the core."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


@contextmanager
def running(n_threads: int | None, progress: Progress, unit: str = "step") -> Iterator[Runtime]:
    """Turn a public function's `n_threads` and `progress` into a Runtime. `True` draws a bar."""
    threads = _thread_count(n_threads)
    try:
        with _reporter(progress, unit) as report:
            yield Runtime(threads, report)
    except MemoryError as error:
        if str(error) in ("std::bad_alloc", "bad allocation", ""):  # SciPy's and Python's are as bare.
            raise out_of_memory() from error
        raise


@contextmanager
def _reporter(progress: Progress, unit: str) -> Iterator[ProgressCallback | None]:
    if progress is None or progress is False:
        yield None
    elif progress is True:
        from tqdm.auto import tqdm

        with tqdm(unit=unit, leave=False) as bar:

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            yield advance
    elif callable(progress):
        yield progress
    else:
        raise TypeError(f"progress must be True, False or a function of (done, total), not {progress!r}")


@functools.cache
def _blas() -> ThreadpoolController:
    import numpy  # noqa: F401  (loads the BLAS whose limit is followed)

    return ThreadpoolController().select(user_api="blas")


def _threads_asked_for() -> int:
    # threadpoolctl, joblib and OMP_NUM_THREADS all state their limits through NumPy's BLAS.
    limits = [library.num_threads for library in _blas().lib_controllers]
    if limits:
        return min(limits)
    from joblib import cpu_count

    # Apple's BLAS has no such control. The variable may list a count for each level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(min(int(asked), cpu_count()) if asked.isdecimal() else cpu_count())


def _thread_count(n_threads: int | None) -> int:
    if n_threads is None:
        return max(1, math.ceil(min(_threads_asked_for(), core_quota())))
    if not is_count(n_threads, 1, 1024):
        raise ValueError(f"n_threads must be None or an integer from 1 to 1024, not {n_threads!r}")
    return int(n_threads)
