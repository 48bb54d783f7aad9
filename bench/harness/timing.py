"""The one timing rule, for bisector and for its peers (worker.R repeats it in R)."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

MOST_RUNS = 5
BUDGET_SECONDS = 2.0


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: Any


def best_time(fit: Callable[[], Any], runs: int = MOST_RUNS, budget: float = BUDGET_SECONDS) -> Timed:
    """The least wall time of up to `runs` calls. No call starts once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < runs and sum(times) < budget:
        result = None  # Frees the last result before the next one is made.
        start = time.perf_counter()
        result = fit()
        times.append(time.perf_counter() - start)
    return Timed(min(times), result)
