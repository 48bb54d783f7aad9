"""How a call runs: its threads and its progress reports."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral

from threadpoolctl import ThreadpoolController

ProgressCallback = Callable[[int, int], object]
Progress = bool | ProgressCallback | None


@dataclass(frozen=True)
class Runtime:
    """What every long call into the core takes."""

    threads: int
    progress: ProgressCallback | None = None

    @classmethod
    def quiet(cls, n_threads: int | None = None) -> Runtime:
        return cls(_thread_count(n_threads))


@contextmanager
def running(n_threads: int | None, progress: Progress, unit: str = "step") -> Iterator[Runtime]:
    """Turn a public function's `n_threads` and `progress` into a Runtime. `True` draws a bar."""
    threads = _thread_count(n_threads)
    if progress is None or progress is False:
        yield Runtime(threads)
    elif progress is True:
        from tqdm.auto import tqdm

        with tqdm(unit=unit, leave=False) as bar:

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            yield Runtime(threads, advance)
    elif callable(progress):
        yield Runtime(threads, progress)
    else:
        raise TypeError(f"progress must be True, False or a function of (done, total), not {progress!r}")


@functools.cache
def _blas() -> ThreadpoolController:
    import numpy  # noqa: F401  (loads the BLAS whose limit is followed)

    return ThreadpoolController().select(user_api="blas")


def _thread_count(n_threads: int | None) -> int:
    if n_threads is None:
        # threadpoolctl, joblib and OMP_NUM_THREADS all state their limits through NumPy's BLAS.
        limits = [library.num_threads for library in _blas().lib_controllers]
        if limits:
            return max(1, min(limits))
        from joblib import cpu_count

        return int(cpu_count())
    if isinstance(n_threads, bool) or not isinstance(n_threads, Integral) or not 1 <= n_threads <= 1024:
        raise ValueError(f"n_threads must be None or an integer from 1 to 1024, not {n_threads!r}")
    return int(n_threads)
