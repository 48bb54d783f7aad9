"""The ridge that maximises the marginal likelihood, in Laplace's approximation."""

from __future__ import annotations

import numpy as np

from bisector import _core
from bisector._validation import Floats, Ints
from bisector.regression.likelihood import Estimate, Likelihood
from bisector.regression.ridge import Penalty


class Quadratic:
    """The deviance of some coordinates, to second order about theta, with the intercept profiled out.

    Coordinates are whitened by the penalty, in an order that keeps every leading set of them nested.
    """

    def __init__(
        self, likelihood: Likelihood, theta: Floats, free: Ints, penalty: Penalty, dispersion: float | None
    ) -> None:
        self.runtime, self.dispersion = likelihood.runtime, dispersion
        head = np.count_nonzero(free < likelihood.units.width)
        information, gradient = likelihood.information(theta, free), likelihood.gradient(theta, free)
        cross = np.einsum("ij,j->i", information, theta[free]) - gradient
        self.total = likelihood.deviance(theta) / likelihood.units.y_scale**2 + float(
            ((cross - gradient) * theta[free]).sum()
        )
        self.spare = likelihood.data.n * likelihood.units.width - head
        slopes = np.linalg.solve(
            information[:head, :head], np.column_stack([information[:head, head:], cross[:head]])
        )
        self.total -= float(cross[:head] @ slopes[:, -1])
        self.cross = cross[head:] - np.einsum("ki,k->i", information[:head, head:], slopes[:, -1])
        self.information = information[head:, head:] - np.einsum(
            "ki,kj->ij", information[:head, head:], slopes[:, :-1]
        )
        self.offset = float(np.linalg.slogdet(information[:head, :head])[1])
        prior = penalty.with_ridge(1.0).dense(free[head:])
        if not np.array_equal(prior, np.eye(len(prior))):
            whitener = _core.Cholesky(prior, self.runtime).inverse_factor
            half = _core.product(whitener, self.information, self.runtime)
            self.information = _core.product(half, whitener.T, self.runtime)
            self.cross = np.einsum("ij,j->i", whitener, self.cross)

    def nested_scores(self, ridge: float) -> Floats:
        """-2 log marginal likelihood, up to a constant, of the first 0, 1, 2 ... coordinates."""
        matrix = self.information / ridge + np.eye(len(self.cross))
        factor = _core.Cholesky(matrix, self.runtime, 0).inverse_factor
        with np.errstate(divide="ignore"):
            volumes = np.cumsum(np.append(self.offset, -2 * np.log(factor.diagonal())))
        squares = self.total - np.cumsum(
            np.append(0.0, np.einsum("ij,j->i", factor, self.cross) ** 2 / ridge)
        )
        if self.dispersion is not None:
            return squares / self.dispersion + volumes
        return self.spare * np.log(np.maximum(squares, 1e-13 * self.total + 1e-300)) + volumes

    def best_ridge(self, guess: float, least: float, most: float) -> float:
        """By a walk in factors of 2 from the guess, and a parabola through the best three."""
        scores: dict[int, float] = {}

        def score(power: int) -> float:
            if power not in scores:
                scores[power] = float(self.nested_scores(guess * 2.0**power)[-1])
            return scores[power]

        power, direction = 0, 1 if score(1) < score(0) else -1
        while (
            least < guess * 2.0**power * 2**direction < most
            and score(power + direction) < score(power) - 1e-3
        ):
            power += direction
        low, middle, high = score(power - 1), score(power), score(power + 1)
        shift = (
            np.clip((low - high) / (2 * (low + high - 2 * middle)), -1, 1)
            if low + high > 2 * middle
            else direction
        )
        return float(np.clip(guess * 2.0 ** (power + shift), least, most))


def working_dispersion(likelihood: Likelihood, estimate: Estimate) -> float | None:
    """None where the marginal likelihood integrates it out."""
    data = likelihood.data
    if data.family.known_dispersion is None:
        return None
    return data.family.overdispersion(
        data.y, likelihood.predictor(estimate.theta), data.weights, len(estimate.free)
    )


def null_information(likelihood: Likelihood) -> float:
    """About one standardised coefficient. It sets the scale of a ridge."""
    return likelihood.null_information()


def evidence_fit(
    likelihood: Likelihood,
    free: Ints,
    penalty: Penalty,
    least: float,
    guess: float | None = None,
    start: Floats | None = None,
) -> Estimate:
    """Fits with a ridge, finds the best one for the quadratic there, and repeats until they agree."""
    scale = null_information(likelihood)
    least = min(least, scale)
    ridge, penalty = max(least, guess or 0.05 * scale), penalty.within(free)
    for _ in range(8):
        estimate = likelihood.fit(free, penalty.with_ridge(ridge), start, tolerance=1e-3)
        if len(penalty.values) == 0:
            break
        quadratic = Quadratic(
            likelihood, estimate.theta, free, penalty, working_dispersion(likelihood, estimate)
        )
        best, start = (
            quadratic.best_ridge(ridge, least, 10 * scale * max(1, len(free) / likelihood.data.n)),
            estimate.theta,
        )
        if abs(np.log(best / ridge)) < 0.2:
            break
        ridge = best
    return estimate
