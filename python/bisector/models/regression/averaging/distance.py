"""How far a model is from an average: about the deviance that it would lose on as many new rows.

Their covariance is taken to be that of the training rows, shrunk towards its diagonal. Otherwise any n
terms would seem to lose nothing.
"""

from __future__ import annotations

import numpy as np

from bisector.data.terms import Terms, other_than
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.averaging.member import Member
from bisector.models.regression.averaging.response import Response
from bisector.models.regression.ridge import unit_penalty

# The shrinkage is a ridge: this share of the one that the average's size implies, and at most this share of
# the rows. More would keep terms that others can stand in for, and less would trust chance correlations.
RIDGE_SHARE, MOST_SHRINKAGE = 0.3, 0.2
_CORRECTIONS = 4  # conjugate gradients. Each reads the columns twice, and the later ones gain little.


class Distance:
    """total - 2 cross'b + b' gram b, for the coefficients b of the columns. Its unit is a row's mean loss."""

    def __init__(self, response: Response, terms: Terms, fit: Member) -> None:
        data, self.matrix, self._fitted, self.target = (
            response.data,
            response.matrix,
            fit.fitted,
            fit.table[1:],
        )
        unseen = fit.left_out if np.isfinite(response.deviance(fit.left_out)) else fit.fitted
        # Where a fit is sure of a row, it may be less so of the next, so half of the weight is spread evenly.
        own = response.derivatives(unseen)[1].mean(axis=1)
        weights = (own + data.weights * own.sum() / data.weights.sum()) / (
            2 * response.mean_loss(unseen, fit.judges)
        )
        self._penalty = unit_penalty(self.matrix, terms, other_than(terms.present(), data.kept), 1)
        columns, total = max(int(terms.sizes.sum()), 1), float(weights.sum())
        implied = (
            columns
            * self.target.shape[1]
            / max(float((self.ridged(self.target) * self.target).sum()), 1e-200)
        )
        ridge = max(
            min(RIDGE_SHARE * implied, MOST_SHRINKAGE * total * min(columns / response.n, 1) ** 2),
            1e-10 * total,
        )
        share = total / (total + ridge)
        self._weights, self._penalty = share * weights, self._penalty.with_ridge(share * ridge)
        self.cross = self._pulls(np.arange(len(self.target)), fit.fitted) + self.ridged(self.target)
        self.total = self.squared_length(self.target, fit.fitted)
        # Per column, with no regard to the others.
        self.parts = self.target * self.ridged(self.target) * total / self._penalty.ridge

    def ridged(self, coefficients: Floats) -> Floats:
        return np.column_stack([self._penalty.times(np.append(0, own))[1:] for own in coefficients.T])

    def _mean(self, eta: Floats) -> Floats:
        return self.matrix.has_centres * np.einsum("i,ik->k", self._weights, eta) / self._weights.sum()

    def _pulls(self, columns: Ints, eta: Floats) -> Floats:
        return self.matrix.transposed_times(columns + 1, self._weights[:, None] * (eta - self._mean(eta)))

    def squared_length(self, coefficients: Floats, eta: Floats) -> float:
        own = (self.ridged(coefficients) * coefficients).sum()
        return float((self._weights[:, None] * (eta - self._mean(eta)) ** 2).sum() + own)

    def completed(self, columns: Ints, values: Floats) -> tuple[Floats, float]:
        """From these columns' coefficients: the table with its closest intercept, and its distance."""
        table, order = np.zeros((1 + len(self.target), values.shape[1])), np.argsort(columns)
        table[columns + 1] = values
        gap = self._fitted - self.matrix.times(columns[order] + 1, values[order])
        table[0] = self._mean(gap)
        return table, self.squared_length(self.target - table[1:], gap)

    def gram(self, columns: Ints) -> Floats:
        centred, _ = self.matrix.centred_gram(columns + 1, self._weights)
        centred.flat[:: len(centred) + 1] += 1e-10 * self._weights.sum()  # for kept terms that are aliased
        return self._penalty.added_to(centred, columns + 1)

    def nearly_closest(self, columns: Ints) -> Floats:
        """The average's own coefficients of these columns, moved some way towards the closest."""

        def times(values: Floats) -> Floats:
            whole = np.zeros_like(self.target)
            whole[columns] = values
            return self._pulls(columns, self.matrix.times(columns + 1, values)) + self.ridged(whole)[columns]

        values = self.target[columns]
        direction = residual = self.cross[columns] - times(values)
        for _ in range(_CORRECTIONS):
            if (squares := (residual**2).sum()) <= 1e-24 * (self.cross**2).sum():
                break
            turned = times(direction)
            share = squares / (direction * turned).sum()
            values, residual = values + share * direction, residual - share * turned
            direction = residual + (residual**2).sum() / squares * direction
        return values
