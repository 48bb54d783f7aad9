"""Real frames through every path and estimator: tracebacks, slow calls, missed tol and bad predictions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from joblib import cpu_count
from tqdm import tqdm

from bench.harness.page import Table
from bench.harness.session import Bench
from bench.sweep.checks import FINE_TOL
from bench.sweep.frames import LEAST_TRAINING_ROWS, MOST_ENTRIES, choose_frames
from bench.sweep.isolation import MOST_SECONDS_TO_CHECK, STOP_SECONDS, Outcome, sweep_frame

MOST_SECONDS, MOST_LOSS = 5, 2
KINDS = TRACEBACK, SLOW, MISSED, LOSS = "Traceback", "Slow", "tol missed", "High loss"


def run(
    bench: Bench,
    frames: int = 300,
    seed: int = 0,
    frame: list[str] | None = None,
    function: list[str] | None = None,
) -> Iterator[Table]:
    names = frame or choose_frames(frames, seed)
    with ThreadPoolExecutor(cpu_count()) as pool:
        results = pool.map(partial(sweep_frame, functions=function), names)
        swept = tqdm(results, total=len(names), unit="frame", disable=None)
        outcomes = [outcome for of_frame in swept for outcome in of_frame]
    yield Table(
        f"The sweep of {len(names)} frames",
        f"The frames are a random choice among those with up to {MOST_ENTRIES:,} entries. A call is a "
        "path with `select()` and `summary()`, or an estimator's fit. A refusal is an error that bisector "
        "raises on purpose, and any other error or numerical warning is a traceback. "
        f"Slow is over {MOST_SECONDS} s of processor time on one thread. "
        f"`tol` is checked against `tol={FINE_TOL:g}`, where the call took up "
        f"to {MOST_SECONDS_TO_CHECK:g} s. A high loss is over {MOST_LOSS} times the null model's, on a "
        f"held-out quarter, where that leaves {LEAST_TRAINING_ROWS} rows to fit.",
        _counts(outcomes),
    )
    yield Table(
        "The sweep's findings",
        "`python -m bench sweep --frame NAME` repeats one.",
        [
            {"Kind": kind, **_named(outcome), "Finding": findings[kind]}
            for kind in KINDS
            for outcome in outcomes
            if kind in (findings := _findings(outcome))
        ]
        or [{"Kind": "None"}],
    )
    yield Table("The sweep's refusals", "One example of each message.", _refusals(outcomes))


def _findings(outcome: Outcome) -> dict[str, str]:
    found = {}
    if outcome.failure:
        found[TRACEBACK] = _one_line(outcome.failure)
    elif outcome.seconds is None:
        found[SLOW] = f"stopped after {STOP_SECONDS} s"
    elif outcome.seconds > MOST_SECONDS:
        found[SLOW] = f"{outcome.seconds:.1f} s"
    elif outcome.stopped:
        found[SLOW] = f"its checks were stopped after {STOP_SECONDS} s"
    # Written so that NaN is a finding.
    if outcome.error is not None and not outcome.error <= 1:
        found[MISSED] = f"{outcome.error:.3g} times tol"
    if outcome.loss is not None and not outcome.loss <= MOST_LOSS:
        found[LOSS] = f"{outcome.loss:.3g} times the null model's"
    return found


def _counts(outcomes: list[Outcome]) -> Iterator[dict[str, Any]]:
    for function in sorted({outcome.function for outcome in outcomes}):
        own = [outcome for outcome in outcomes if outcome.function == function]
        yield {
            "Function": function,
            "Calls": len(own),
            "Refused": sum(outcome.refusal is not None for outcome in own),
            "tol checked": sum(outcome.error is not None for outcome in own),
            "Loss checked": sum(outcome.loss is not None for outcome in own),
            **{kind: sum(kind in _findings(outcome) for outcome in own) for kind in KINDS},
        }


def _refusals(outcomes: list[Outcome]) -> Iterator[dict[str, Any]]:
    alike = defaultdict(list)
    for outcome in outcomes:
        if outcome.refusal:
            words = re.sub(r"'[^']*'|\d[\d,.]*", "", outcome.refusal).split()
            alike[outcome.function, *words[:5]].append(outcome)
    for group in sorted(alike.values(), key=len, reverse=True):
        yield {"Calls": len(group), **_named(group[0]), "Message": _one_line(group[0].refusal)}


def _named(outcome: Outcome) -> dict[str, str]:
    return {"Frame": outcome.frame, "Call": f"{outcome.function} ({outcome.variant})"}


def _one_line(message: str) -> str:
    return " ".join(message.split()).replace("|", r"\|")[:200]
