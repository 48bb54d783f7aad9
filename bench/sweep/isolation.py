"""Runs a frame's trials in a process of their own, so that a hang or a crash costs one trial."""

from __future__ import annotations

import multiprocessing
import resource
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from threadpoolctl import threadpool_limits

import bisector
from bench.sweep.frames import Frame
from bench.sweep.trials import Trial, trials

# A trial, with its checks, is stopped after so much processor time, or ten times as much on the clock.
STOP_SECONDS = 10
MOST_BYTES = 4 * 2**30
# The finer path costs several times as much as the one that it checks.
MOST_SECONDS_TO_CHECK = 1.0
PACKAGE = Path(bisector.__file__).parent

# Starting a process polls all others, and an exit code that two threads read at once becomes 255.
_EXIT_CODES = threading.Lock()
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__, "formulaic", "pyarrow"])


@dataclass
class Outcome:
    """`seconds` is None until the call returns. `loss` and `error` are as in `Trial`."""

    frame: str
    function: str
    variant: str
    seconds: float | None = None
    refusal: str | None = None
    failure: str | None = None
    loss: float | None = None
    error: float | None = None
    stopped: bool = False


def sweep_frame(name: str, functions: list[str] | None = None) -> list[Outcome]:
    outcomes: dict[int, Outcome] = {}
    while True:
        done = len(outcomes)
        receiver, sender = _PROCESSES.Pipe(duplex=False)
        process = _PROCESSES.Process(target=_work, args=(name, functions, done, sender), daemon=True)
        with _EXIT_CODES:
            process.start()
        sender.close()
        with receiver, suppress(EOFError):
            while True:
                outcomes.update(receiver.recv())
        with _EXIT_CODES:
            process.join()
        if process.exitcode == 0:
            return list(outcomes.values())
        if len(outcomes) == done:
            unread = Outcome(name, "Frame.read", "before any call", failure="the frame could not be prepared")
            return [*outcomes.values(), unread]
        last = outcomes[len(outcomes) - 1]
        last.stopped = process.exitcode in (-signal.SIGPROF, -signal.SIGALRM)
        if not last.stopped:
            last.failure = f"the process ended with code {process.exitcode}"


def _start_timers() -> None:
    """Neither signal has a handler, so they end the process even inside compiled code."""
    signal.setitimer(signal.ITIMER_PROF, STOP_SECONDS)
    signal.alarm(10 * STOP_SECONDS)


def _work(name: str, functions: list[str] | None, first: int, sender: Connection) -> None:
    threadpool_limits(1)
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    _start_timers()
    wanted = [trial for trial in trials(Frame.read(name)) if not functions or trial.function in functions]
    warnings.simplefilter("error", RuntimeWarning)
    for number, trial in enumerate(wanted[first:], first):
        outcome = Outcome(name, trial.function, trial.variant)
        sender.send({number: outcome})
        _start_timers()
        for _ in _stages(trial, outcome):
            sender.send({number: outcome})


def _stages(trial: Trial, outcome: Outcome) -> Iterator[None]:
    """Fills in the outcome, and yields whenever there is more to report."""
    start = time.process_time()
    try:
        try:
            path, model = trial.fit()
        finally:
            outcome.seconds = time.process_time() - start
        yield
        if trial.loss:
            outcome.loss = trial.loss(path, model)
            yield
        if trial.error and outcome.seconds <= MOST_SECONDS_TO_CHECK:
            outcome.error = trial.error(path)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if Path(frame.filename).is_relative_to(PACKAGE)]
        deliberate = frames[-1] in ours and frames[-1].line.startswith("raise ")
        if deliberate and isinstance(error, ValueError | MemoryError):
            outcome.refusal = str(error)
        else:
            place = (ours or frames)[-1]
            file = "/".join(Path(place.filename).parts[-2:])
            outcome.failure = f"{type(error).__name__} at {file}:{place.lineno}: {error}"
    yield
