"""Whole numbers of runs from weights."""

from __future__ import annotations

import numpy as np

from bisector.design.model import core
from bisector.foundations.runtime import Runtime

MOST_STARTS = 100
SEARCH_BUDGET = 2e8  # Multiplications in one pass of the exchange search, summed over the starts.


def exact_counts(
    vectors: np.ndarray, weights: np.ndarray, runs: int, exchange: bool, runtime: Runtime
) -> np.ndarray:
    """The runs at each column of `vectors`. The support comes first, and the other weights are 0."""
    support = weights[weights > 0]
    starts = []
    if runs >= len(support):
        starts.append(np.pad(efficient_rounding(support, runs), (0, len(weights) - len(support))))
        if not exchange:
            return starts[0]
    points = np.asfortranarray(vectors.T)  # The search makes long passes down each column.
    # With few runs per point the search has many local optima.
    if runs < 4 * len(support):
        affordable = min(MOST_STARTS, int(SEARCH_BUDGET / (runs * vectors.size)))
        generator = np.random.default_rng(0)
        for attempt in range(max(affordable, 1 - len(starts))):
            preference = 10 ** generator.uniform(-3, 0, len(weights)) if attempt else weights
            starts.append(core.saturated_start(points, preference, runtime))
    found = [core.exchange_runs(points, start, runs, runtime) for start in starts]
    # Rounding lets the first of several equally good designs win.
    return max(found, key=lambda counts: round(_log_det(vectors, counts), 9)).astype(np.int64)


def efficient_rounding(weights: np.ndarray, runs: int) -> np.ndarray:
    """Pukelsheim and Rieder (1992). It needs at least one run per weight."""
    counts = np.ceil((runs - len(weights) / 2) * weights).astype(np.int64)
    for _ in range(runs - counts.sum()):
        counts[np.argmin(counts / weights)] += 1
    for _ in range(counts.sum() - runs):
        counts[np.argmax((counts - 1) / weights)] -= 1
    return counts


def _log_det(vectors: np.ndarray, counts: np.ndarray) -> float:
    used = vectors[:, counts > 0]
    return np.linalg.slogdet(used * counts[counts > 0] @ used.T).logabsdet
