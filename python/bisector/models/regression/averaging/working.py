"""The least-squares problems that stand in for the likelihood near a fit, one per predictor."""

from __future__ import annotations

import numpy as np

from bisector import _core
from bisector.foundations.limits import check_memory
from bisector.foundations.validation import Floats
from bisector.models.regression.averaging.response import Response

# Up to this many columns per predictor, one Gram matrix costs less than the sweeps of rows that it saves.
MOST_ON_SUMS = 1200
# Curvatures that have changed by under this share are kept, and with them the sums. The scores stay exact.
_STALE = 0.15
# A very unlikely class pulls with almost no curvature. Its row asks for at most this move in log odds.
LONGEST_PULL = 10.0


class Working:
    """`weights` and `pulls` are rows by predictors. The working response is their ratio."""

    def __init__(self, response: Response, terms: _core.averaging.PriorTerms) -> None:
        self.response, self._terms = response, terms
        X, count = response.data.X, 1 if response.is_normal else response.null.shape[1]
        self._columns = X.by_column() if X.shape[1] ** 2 * count > MOST_ON_SUMS**2 else None
        if self._columns is None:
            remedy = "pass fewer columns, or X as an array or a memory map"
            check_memory(
                (count + 3) * X.shape[1] ** 2,
                f"an average over {X.shape[1]:,} columns of a Dask array",
                remedy,
            )
        self.weights, self._sums = np.zeros_like(response.null), [(np.zeros((0, 0)), np.zeros(0))]
        self.eta, self._deviance = response.null, response.deviance(response.null)
        self._expand()

    def approach(self, eta: Floats) -> None:
        """Moves towards eta, as far as the likelihood bears out the least squares."""
        share = 1.0 if eta.shape[1] == 1 else 0.6  # Each class has moved as if the others stood still.
        while share > 1e-3:
            trial = self.eta + share * (eta - self.eta)
            if (deviance := self.response.deviance(trial)) <= self._deviance + 0.25 * abs(self._deviance):
                self.eta, self._deviance = trial, deviance
                return self._expand()
            share /= 2

    def _expand(self) -> None:
        response, matrix = self.response, self.response.matrix
        intercept, columns = matrix.has_centres, np.arange(1, 1 + len(matrix.centres))
        scores, curvatures = response.derivatives(self.eta)
        if response.family.traits.has_classes:
            curvatures = np.maximum(curvatures, np.abs(scores) / LONGEST_PULL)
        if self._columns is not None or np.abs(curvatures - self.weights).sum() > _STALE * curvatures.sum():
            self.weights = curvatures
            if self._columns is None:
                self._sums = [
                    matrix.centred_gram(columns, own)
                    for own in curvatures.T[: 1 if response.is_normal else None]
                ]
        self.pulls = self.weights * self.eta + scores
        self._centres = intercept * self.pulls.sum(axis=0) / self.weights.sum(axis=0)
        pulls, core = self.pulls - self.weights * self._centres, _core.averaging
        if self._columns is None:
            crosses = matrix.transposed_times(columns, pulls).T
            totals, sums = (
                (pulls**2 / self.weights).sum(axis=0),
                self._sums * (len(crosses) // len(self._sums)),
            )
            self._problems = [
                core.on_sums(gram, cross, total, means)
                for (gram, means), cross, total in zip(sums, crosses, totals, strict=True)
            ]
        else:
            self._problems = [
                core.on_rows(
                    self._columns, matrix.centres, matrix.spreads, *rows, intercept, response.runtime
                )
                for rows in zip(self.weights.T, pulls.T, strict=True)
            ]
        self.targets = [core.Target(problem, self._terms, response.runtime) for problem in self._problems]

    def with_intercepts(self, coefficients: Floats) -> Floats:
        """From the columns by predictors, and any further axis, to tables."""
        means = np.array([problem.means for problem in self._problems])
        shifts = np.einsum("kj,jk...->k...", means, coefficients)
        return np.concatenate([(self._centres - shifts.T).T[None], coefficients])
