"""Survival times."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.families.base import Family, Traits, weighted_sum
from bisector.families.canonical import as_columns, has_columns
from bisector.families.links import exp
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, Ints, check_values

# That of `timefix` in R's coxph. A duration has the rounding of the far larger dates that it came from.
_TIE_TOLERANCE = np.finfo(float).eps ** 0.5


@saved("Cox family")
@dataclass(frozen=True)
class Cox(Family):
    """Cox's proportional hazards model, with Efron's handling of ties.

    y has two columns: the time, and 1 for an event or 0 for a censored row. They come in that order, unless
    they are named "event" and "time". Times that differ only by rounding are tied. The deviance is -2 log
    partial likelihood.
    """

    repeated: bool = field(default=True, kw_only=True, repr=False)  # whether weights repeat rows
    name = "Cox"
    traits = Traits("hazard ratio", None, 1.0, has_intercept=False, is_row_sum=False, takes_columns=True)

    def mean(self, eta: Floats) -> Floats:
        return exp(eta)

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        return 2 * self._risk_sets(y, weights).loss(eta)

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        return -deviance / 2

    def model(
        self, design: _core.Design, y: Floats, weights: Floats, offset: Floats, mixing: Floats
    ) -> _core.Model:
        return _core.cox_model(design, self._risk_sets(y, weights), offset)

    def baseline(self, y: Floats, eta: Callable[[], Floats], weights: Floats) -> Floats:
        sets = self._risk_sets(y, weights)
        return np.array([sets.event_times, np.cumsum(exp(sets.log_hazards(eta())))])

    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return self._risk_sets(y, weights).residuals(eta)

    def row_scores(self, y: Floats, eta: Floats, weights: Floats, X: Floats) -> Floats:
        """Lin and Wei's score residuals. Tied events leave the risk set one by one, as in Efron's method."""
        dead, risks, X = y[:, 1] > 0, exp(eta - eta.max())[:, None], X - X.mean(axis=0)
        times, ties = np.unique(y[dead, 0], return_counts=True)
        latest = np.searchsorted(times, y[:, 0], side="right")  # 0 before the first event

        def by_time(places: Ints, values: Floats) -> Floats:
            totals = np.zeros((len(times) + 1, values.shape[1]))
            np.add.at(totals, places, values)
            return totals

        moments = weights[:, None] * risks * np.column_stack([np.ones(len(y)), X])
        at_risk = np.cumsum(by_time(latest, moments)[::-1], axis=0)[::-1]
        time, tied = np.repeat(np.arange(1, len(times) + 1), ties), np.repeat(ties, ties)[:, None]
        gone = (np.arange(len(time)) - np.searchsorted(time, time))[:, None] / tied
        left = at_risk[time] - gone * by_time(latest[dead], moments[dead])[time]
        means = left / np.maximum(left[:, :1], 1e-300)
        hazards = (
            by_time(latest[dead], weights[dead, None])[time] / tied * means / np.maximum(left[:, :1], 1e-300)
        )
        exposure = np.cumsum(by_time(time, hazards), axis=0)[latest]
        exposure -= dead[:, None] * by_time(time, gone * hazards)[latest]
        observed = dead[:, None] * (X - by_time(time, means / tied)[latest, 1:])
        return weights[:, None] * (observed - risks * (X * exposure[:, :1] - exposure[:, 1:]))

    def margins(self, y: Floats, seen: Any) -> Ints:
        """One event at each time leads the next such event, and the rows that are at risk until then."""
        rows, events = np.arange(len(y)), y[:, 1] > 0
        times, firsts = np.unique(y[events, 0], return_index=True)
        leaders, latest = rows[events][firsts], np.searchsorted(times, y[:, 0], side="right") - 1
        led = np.array([leaders[latest], rows])
        return np.hstack([led[:, latest >= 0], led[::-1, events], [leaders[:-1], leaders[1:]]])

    def null_information(self, y: Floats, weights: Floats) -> float:
        return weighted_sum(weights, y[:, 1])

    def predictors(self, y: Floats) -> int:
        return 1

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        return np.zeros(0)

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        if not has_columns(y) or np.shape(y)[1] != 2:
            raise ValueError(f"a Cox y has the two columns time and event, but its shape is {np.shape(y)}")
        values, names = as_columns(y, rows)
        times, events = (values[:, ::-1] if names == ["event", "time"] else values).T
        return np.column_stack([_with_ties_restored(times), events]), None

    def check(self, y: Floats) -> None:
        events = y[:, 1]
        valid = (events == 0) | (events == 1) | np.isnan(events)
        check_values(
            "the second column of a Cox y", events, valid, "must be 1 for an event and 0 for censoring"
        )

    def check_spread(self, y: Floats) -> None:
        if not y[:, 1].any():
            raise ValueError("y has no events, so there is nothing to model")

    def strata(self, y: Floats) -> NDArray[Any]:
        return y[:, 1] > 0

    def for_weights(self, repeated: bool = True, unit: float = 1.0) -> Cox:
        return replace(self, repeated=repeated)

    def _risk_sets(self, y: Floats, weights: Floats) -> _core.RiskSets:
        return _core.RiskSets(y[:, 0], y[:, 1], weights, self.repeated)


def _rounding(times: Floats) -> Floats:
    """How far from each of these sorted, distinct times another may be, and still be the same time.

    R has one distance for all, which ties the short times of a skewed sample, and dates seconds apart. Here
    it goes with the time itself, or with the range if that is less, and has a floor for times about 0.
    """
    sizes = np.abs(times)
    return _TIE_TOLERANCE * np.maximum(np.minimum(sizes, times[-1] - times[0]), 1e-3 * np.median(sizes))


def _with_ties_restored(times: Floats) -> Floats:
    """Each run of times that differ only by rounding becomes its first."""
    finite = np.isfinite(times)
    distinct, places = np.unique(times[finite], return_inverse=True)
    if len(distinct) < 2:
        return times
    starts_run = np.diff(distinct, prepend=-np.inf) > _rounding(distinct)
    result = times.copy()
    result[finite] = distinct[starts_run][np.cumsum(starts_run) - 1][places]
    return result
