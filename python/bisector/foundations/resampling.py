"""Folds and subsamples, and running them through joblib."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from bisector.foundations.labels import in_row_order
from bisector.foundations.runtime import Progress, interrupted_by, running
from bisector.foundations.validation import Ints, as_pandas, check_rows

Item = TypeVar("Item")
Result = TypeVar("Result")


def make_folds(
    cv: Any, groups: Any, random_state: Any, used: Ints, total: int, row_labels: Any, strata: Any = None
) -> list[tuple[Ints, Ints]]:
    """`cv` is a number of shuffled folds, a scikit-learn splitter, or pairs of training and test rows.

    The user's count the input's `total` rows. Those that are returned count the `used` ones.
    """
    rows = len(used)
    if isinstance(cv, int | np.integer) and groups is None:
        if not 2 <= cv <= rows:
            raise ValueError(f"cv must be from 2 to the number of rows ({rows}), not {cv}")
        fold_of = np.empty(rows, np.intp)
        shuffled = _shuffled_by_stratum(rows, strata, np.random.default_rng(random_state))
        fold_of[shuffled] = np.arange(rows) % cv
        return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(cv)]
    from sklearn.model_selection import GroupKFold, check_cv

    if groups is not None:
        check_rows("groups", groups := in_row_order("groups", as_pandas(groups), row_labels), total)
    place, classes = np.full(total, -1), np.zeros(total, np.intp)
    place[used] = np.arange(rows)
    classes[used] = 0 if strata is None else np.unique(strata, return_inverse=True)[1]
    splitter = GroupKFold(cv) if isinstance(cv, int | np.integer) else check_cv(cv)
    folds = [(place[train], place[test]) for train, test in splitter.split(place, classes, groups)]
    return [(train[train >= 0], test[test >= 0]) for train, test in folds if (test >= 0).any()]


def check_subsamples(count: int, share: float) -> None:
    if not (isinstance(count, int | np.integer) and count >= 1 and 0 < share < 1):
        raise ValueError(
            f"need at least 1 subsample and a fraction between 0 and 1, not {count!r} and {share!r}"
        )


def make_subsamples(
    count: int, rows: int, share: float, strata: Any = None, random_state: Any = 0
) -> list[Ints]:
    """Draws without replacement, taking the same share of each stratum, rounded up."""
    check_subsamples(count, share)
    generator = np.random.default_rng(random_state)
    counts = np.array([rows]) if strata is None else np.unique(strata, return_counts=True)[1]
    taken = np.concatenate([np.arange(size) < share * size for size in counts])
    return [np.sort(_shuffled_by_stratum(rows, strata, generator)[taken]) for _ in range(count)]


def _shuffled_by_stratum(rows: int, strata: Any, generator: np.random.Generator) -> Ints:
    shuffled = generator.permutation(rows)
    return shuffled if strata is None else shuffled[np.argsort(np.asarray(strata)[shuffled], kind="stable")]


def map_resamples(
    work: Callable[[Item, int], Result],
    items: Sequence[Item],
    unit: str,
    n_jobs: int | None,
    n_threads: int | None,
    progress: Progress,
) -> list[Result]:
    """Runs work(item, threads) for each fold or subsample through joblib, sharing out the threads."""
    from joblib import Parallel, delayed, effective_n_jobs

    with running(n_threads, progress, unit) as runtime, _Jobs() as jobs:
        threads = max(1, runtime.threads // min(effective_n_jobs(n_jobs), max(1, len(items))))
        calls = (
            delayed(jobs.run)(work, item, threads, f"{unit} {i + 1} of {len(items)}")
            for i, item in enumerate(items)
        )
        if runtime.progress is None:  # Not every backend can stream.
            return list(Parallel(n_jobs, prefer="threads")(calls))
        results = []
        stream = Parallel(n_jobs, prefer="threads", return_as="generator")(calls)
        for result in stream:
            results.append(result)
            try:
                runtime.progress(len(results), len(items))
            except BaseException as error:
                stream.throw(error)  # A stream that is merely dropped runs on, and then warns.
        return results


class _Jobs:
    """Lets no job outlive its call. After an error or Ctrl-C, joblib leaves its threads running."""

    def __init__(self) -> None:
        self._stop = threading.Event()
        self._changed = threading.Condition()
        self._threads: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Jobs, ()  # A job in another process is left to its backend.

    def __enter__(self) -> _Jobs:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        with self._changed:
            self._changed.wait_for(lambda: self._threads <= {threading.get_ident()})

    def run(self, work: Callable[[Item, int], Result], item: Item, threads: int, label: str) -> Result:
        with self._changed:
            self._threads.add(threading.get_ident())
        try:
            if self._stop.is_set():
                raise KeyboardInterrupt
            with interrupted_by(self._stop):
                return work(item, threads)
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"{label} failed: {error}") from error
        finally:
            with self._changed:
                self._threads.discard(threading.get_ident())
                self._changed.notify()
