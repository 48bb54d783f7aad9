"""The marginal likelihood under a ridge, in Laplace's approximation, and the ridge that maximises it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bisector import _core
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats

Fit = TypeVar("Fit")


def misfit_of(squares: Any, dispersion: float | None, observations: float) -> Any:
    """What a penalised deviance adds to -2 log marginal likelihood."""
    return squares / dispersion if dispersion else observations * np.log(np.maximum(squares, 1e-300))


def settle_ridge(
    fit: Callable[[float], tuple[Fit, Quadratic]], ridge: float, least: float, most: float
) -> Fit:
    """Fits with a ridge, finds the best one for the quadratic there, and repeats until they agree."""
    for _ in range(8):
        found, quadratic = fit(ridge)
        best = quadratic.best_ridge(ridge, least, most)
        if abs(np.log(best / ridge)) < 0.2:
            break
        ridge = best
    return found


class Quadratic:
    """A deviance about theta as total - 2 cross'u + u' information u, which scores many models at once.

    The first `head` coordinates have no ridge, and are profiled out. u is the others, whitened so that the
    `penalty` is u'u; None stands for the identity. If each interaction follows the terms that it contains,
    a term's u is 0 just where its theta is. `dispersion` is None where it is integrated out.
    """

    def __init__(
        self,
        theta: Floats,
        deviance: float,
        gradient: Floats | float,
        information: Floats,
        head: int,
        penalty: Floats | None,
        runtime: Runtime,
        dispersion: float | None = 1.0,
        observations: float = 0,
    ) -> None:
        self.runtime, self.dispersion, self.observations = runtime, dispersion, observations - head
        cross = np.einsum("ij,j->i", information, theta) - gradient
        coupling, factor = information[:head, head:], _core.Cholesky(information[:head, :head], runtime, 0)
        heads = factor.solve(np.column_stack([coupling, cross[:head]]), runtime)
        self.total = deviance + float(((cross - gradient) * theta).sum() - cross[:head] @ heads[:, -1])
        self.cross = cross[head:] - np.einsum("ki,k->i", coupling, heads[:, -1])
        self.information = information[head:, head:] - _core.product(coupling.T, heads[:, :-1], runtime)
        self._head_volume = factor.log_determinant
        if penalty is not None:
            whitener = _core.Cholesky(penalty, runtime).inverse_factor
            half = _core.product(whitener, self.information, runtime)
            self.information = _core.product(half, whitener.T, runtime)
            self.cross = np.einsum("ij,j->i", whitener, self.cross)

    def scaled(self, ridge: float) -> tuple[Floats, Floats]:
        """The penalised information and the cross, in units in which the ridge is 1."""
        matrix = self.information / ridge
        matrix.flat[:: len(matrix) + 1] += 1
        return matrix, self.cross / np.sqrt(ridge)

    def nested(self, ridge: float) -> tuple[Floats, Floats]:
        """For the first 0, 1, 2 ... coordinates: the least penalised deviance, and the log determinant."""
        matrix, cross = self.scaled(ridge)
        factor = _core.Cholesky(matrix, self.runtime, 0).inverse_factor
        with np.errstate(divide="ignore"):
            volumes = np.cumsum(np.append(self._head_volume, -2 * np.log(factor.diagonal())))
        return self.total - np.cumsum(np.append(0.0, np.einsum("ij,j->i", factor, cross) ** 2)), volumes

    def nested_scores(self, ridge: float) -> Floats:
        """-2 log marginal likelihood, up to a constant."""
        squares, volumes = self.nested(ridge)
        if self.dispersion is None:
            squares = np.maximum(squares, 1e-13 * self.total)
        return misfit_of(squares, self.dispersion, self.observations) + volumes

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
