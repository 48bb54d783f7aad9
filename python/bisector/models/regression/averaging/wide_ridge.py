"""A ridge fit of more rows and columns than can be factorised, by quasi-Newton steps on products with X."""

from __future__ import annotations

from collections import deque

import numpy as np

from bisector.foundations.validation import Floats
from bisector.models.regression.averaging.member import Member
from bisector.models.regression.averaging.prior import Prior
from bisector.models.regression.averaging.response import Response
from bisector.models.regression.averaging.ridge import MOST_RIDGES, STEP, spreads_of

_HELD_OUT = 0.15  # More rows would judge better, but a fit of the others would be less like the last one.
STEPS_PER_RIDGE, LAST_STEPS, _MEMORY = 6, 15, 5


def wide_ridge(response: Response, prior: Prior, seeds: np.random.Generator) -> Member:
    """The ridge is lowered for as long as held-out rows gain. Then they join the fit."""
    weights = response.data.weights
    judges = weights * (seeds.random(len(weights)) < _HELD_OUT)
    fit, ridge = _Descent(response, prior), float(response.derivatives(response.null)[1].sum(axis=0).mean())
    best = response.misfit(fit.eta, judges), ridge, fit.point, fit.eta
    for _ in range(MOST_RIDGES):
        fit.descend(weights - judges, ridge, STEPS_PER_RIDGE)
        if (misfit := response.misfit(fit.eta, judges)) >= best[0]:
            break
        best, ridge = (misfit, ridge, fit.point, fit.eta), ridge / STEP
    _, ridge, fit.point, fit.eta = best
    fit.descend(weights, ridge, LAST_STEPS)
    scores = response.derivatives(fit.eta)[0]
    moved = (fit.eta - best[3])[judges > 0]
    # The held-out rows moved by about their leverage times their residuals.
    freedom = float((np.abs(scores[judges > 0] * moved)).sum() / _HELD_OUT / response.dispersion.mean())
    return Member(fit.table(fit.point), fit.eta, best[3], freedom, judges)


class _Descent:
    """L-BFGS. A point has the intercepts, then the terms' independent numbers in units of their spreads."""

    def __init__(self, response: Response, prior: Prior) -> None:
        self.response, self.prior, spreads = response, prior, spreads_of(prior)
        self._is_penalised = np.append(False, spreads > 0)[:, None]
        # What has no ridge is scaled like a common direction of the columns, so that it converges with them.
        free = 3 / np.sqrt(min(len(spreads), len(response.null)))
        self._spreads = np.append(free * response.matrix.has_centres, np.where(spreads > 0, spreads, free))[
            :, None
        ]
        self.point, self.eta = np.zeros((1 + len(spreads), response.null.shape[1])), response.null

    def table(self, point: Floats, from_null: bool = True) -> Floats:
        numbers = self._spreads * point
        return np.vstack([numbers[0] + from_null * self.response.null[0], self.prior.expand(numbers[1:])])

    def _slope(self, scores: Floats, ridge: float) -> Floats:
        pulls = self.response.matrix.transposed_times(
            np.arange(1 + len(self.response.matrix.centres)), scores
        )
        return (
            self._spreads * np.vstack([pulls[0], self.prior.gather(pulls[1:])])
            - ridge * self._is_penalised * self.point
        )

    def descend(self, weights: Floats, ridge: float, steps: int) -> None:
        response, weights = self.response, np.maximum(weights, 1e-12 * weights.max())
        history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
        derivatives = response.derivatives(self.eta, weights)
        slope, deviance = self._slope(derivatives[0], ridge), response.deviance(self.eta, weights)
        for _ in range(steps):
            direction = _direction(slope, history)
            move, own = response.eta(self.table(direction, False)), self._is_penalised * direction
            along, length = ridge * _dot(own, self.point), ridge * _dot(own, own)
            share = _dot(direction, slope) / (_dot(derivatives[1] * move, move) + length + 1e-300)
            for _ in range(30):
                reached = response.deviance(self.eta + share * move, weights)
                if reached + share * (2 * along + share * length) < deviance:
                    break
                share /= 2
            else:
                return
            step = share * direction
            self.point, self.eta, deviance = self.point + step, self.eta + share * move, reached
            derivatives = response.derivatives(self.eta, weights)
            fall = slope - (slope := self._slope(derivatives[0], ridge))
            if (product := _dot(step, fall)) > 0:
                history.append((step, fall, product))


def _dot(first: Floats, second: Floats) -> float:
    return float(np.einsum("ik,ik->", first, second))


def _direction(slope: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    direction, shares = slope.copy(), []
    for step, fall, product in reversed(history):
        shares.append(_dot(step, direction) / product)
        direction -= shares[-1] * fall
    if history:
        direction *= history[-1][2] / _dot(history[-1][1], history[-1][1])
    for (step, fall, product), share in zip(history, reversed(shares), strict=True):
        direction += (share - _dot(fall, direction) / product) * step
    return direction
