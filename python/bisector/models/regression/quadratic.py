"""A likelihood to second order, on which many models can be scored at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from bisector import _core
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.likelihood import Likelihood
from bisector.models.regression.ridge import Penalty


def misfit_of(squares: Any, dispersion: float | None, observations: float) -> Any:
    """What a penalised deviance adds to -2 log marginal likelihood."""
    return squares / dispersion if dispersion else observations * np.log(np.maximum(squares, 1e-300))


class Quadratic:
    """The deviance about theta as total - 2 cross'u + u' information u, with the intercept profiled out.

    u is the other free coordinates, whitened so that the unit penalty is u'u. If each interaction comes
    after the terms that it contains, a term's u is 0 just where its theta is.

    `dispersion` is None where the marginal likelihood integrates it out. With `to_theta`, the deviance is
    that against theta's own fit, not the data.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        theta: Floats,
        free: Ints,
        penalty: Penalty,
        dispersion: float | None,
        to_theta: bool = False,
    ) -> None:
        self.runtime, self.dispersion = likelihood.runtime, dispersion
        self._free, self._size = free, len(theta)
        head = np.count_nonzero(free < likelihood.units.width)
        information = likelihood.information(theta, free)
        gradient = 0.0 if to_theta else likelihood.gradient(theta, free)
        cross = np.einsum("ij,j->i", information, theta[free]) - gradient
        coupling = information[:head, head:]
        self._intercepts = np.linalg.solve(
            information[:head, :head], np.column_stack([coupling, cross[:head]])
        )
        self.total = 0.0 if to_theta else likelihood.deviance(theta) / likelihood.units.y_scale**2
        self.total += float(((cross - gradient) * theta[free]).sum() - cross[:head] @ self._intercepts[:, -1])
        self.cross = cross[head:] - np.einsum("ki,k->i", coupling, self._intercepts[:, -1])
        self.information = information[head:, head:] - _core.product(
            coupling.T, self._intercepts[:, :-1], self.runtime
        )
        self.observations = likelihood.data.n * likelihood.units.width - head
        self._intercept_volume = float(np.linalg.slogdet(information[:head, :head])[1])
        self._whitener: Floats | None = None
        inside = penalty.within(free)
        if (inside.rows != inside.cols).any() or (inside.values != 1).any():
            self._whitener = _core.Cholesky(
                inside.with_ridge(1).dense(free[head:]), self.runtime
            ).inverse_factor
            half = _core.product(self._whitener, self.information, self.runtime)
            self.information = _core.product(half, self._whitener.T, self.runtime)
            self.cross = np.einsum("ij,j->i", self._whitener, self.cross)

    def scaled(self, ridge: float) -> tuple[Floats, Floats]:
        """The penalised information and the cross, in units in which the ridge is 1."""
        matrix = self.information / ridge
        matrix[np.diag_indices_from(matrix)] += 1
        return matrix, self.cross / np.sqrt(ridge)

    def nested(self, ridge: float) -> tuple[Floats, Floats]:
        """For the first 0, 1, 2 ... coordinates: the least penalised deviance, and the log determinant."""
        matrix, cross = self.scaled(ridge)
        factor = _core.Cholesky(matrix, self.runtime, 0).inverse_factor
        with np.errstate(divide="ignore"):
            volumes = np.cumsum(np.append(self._intercept_volume, -2 * np.log(factor.diagonal())))
        return self.total - np.cumsum(np.append(0.0, np.einsum("ij,j->i", factor, cross) ** 2)), volumes

    def nested_scores(self, ridge: float) -> Floats:
        """-2 log marginal likelihood, up to a constant."""
        squares, volumes = self.nested(ridge)
        return (
            misfit_of(np.maximum(squares, 1e-13 * self.total), self.dispersion, self.observations) + volumes
        )

    def best_ridge(self, guess: float, least: float, most: float) -> float:
        """By a walk in factors of 2 from the guess, and a parabola through the best three."""
        scores: dict[int, float] = {}

        def score(power: int) -> float:
            if power not in scores:
                scores[power] = float(self.nested_scores(guess * 2.0**power)[-1])
            return scores[power]

        power, way = 0, 1 if score(1) < score(0) else -1
        while least < guess * 2.0 ** (power + way) < most and score(power + way) < score(power) - 1e-3:
            power += way
        low, middle, high = score(power - 1), score(power), score(power + 1)
        curvature = low + high - 2 * middle
        shift = np.clip((low - high) / (2 * curvature), -1, 1) if 1e-9 < curvature < np.inf else way
        if abs(low - high) < 1e-6:  # as with two rows, where all ridges are equally good
            shift = 0
        # Two digits are plenty, and make the result the same whatever the rounding.
        return float(f"{np.clip(guess * 2.0 ** (power + shift), least, most):.2g}")

    def minimiser(self, places: Ints, ridge: float) -> Floats:
        """Theta, with u free only in these places."""
        matrix, cross = self.scaled(ridge)
        u = np.zeros(len(cross))
        factor = _core.Cholesky(matrix[np.ix_(places, places)], self.runtime, 0)
        u[places] = factor.solve(cross[places, None], self.runtime)[:, 0] / np.sqrt(ridge)
        values = np.zeros(len(cross))
        values[places] = (u if self._whitener is None else np.einsum("ji,j->i", self._whitener, u))[places]
        theta = np.zeros(self._size)
        theta[self._free] = np.append(np.einsum("ki,i->k", self._intercepts, np.append(-values, 1)), values)
        return theta
