"""A user's own family."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bisector import _core
from bisector.families.base import weighted_sum
from bisector.families.scalar import Dispersed
from bisector.foundations.saving import pickled
from bisector.foundations.validation import Floats, check_values

if TYPE_CHECKING:
    from bisector.families.compiled import Compiled


@lru_cache(maxsize=64)
def _first_copy(key: str) -> dict[int, tuple[Callable[..., float], ...]]:
    """Each of a worker's tasks unpickles the functions anew, and would otherwise compile them again."""
    return {}


@pickled("custom family")
@dataclass(frozen=True, init=False)
class Custom(Dispersed):
    """A family from four scalar functions, which numba compiles when it is first used.

    Parameters
    ----------
    loss : function of (y, eta)
        One row's negative log-likelihood at dispersion 1, or half its deviance; twice the sum is reported as
        the deviance. It must also accept a mean as y. It is infinite or NaN where eta is outside its domain.
    gradient : function of (y, eta)
        The loss's derivative with respect to eta.
    mean : function of eta
        The expected response.
    information : function of eta
        The loss's second derivative, with the mean as y.
    dispersion : float or None
        None has it estimated. The loss must then be 0 where the mean equals y.
    start : float
        A value of eta inside the domain.
    name : str
    """

    functions: tuple[Callable[..., float], ...] = field(default=(), repr=False)
    start: float = 0.0
    name: str = "custom"
    _key: str = field(default="", repr=False, compare=False)  # the same in every copy that a pickle makes

    def __init__(
        self,
        loss: Callable[[float, float], float],
        gradient: Callable[[float, float], float],
        mean: Callable[[float], float],
        information: Callable[[float], float],
        *,
        dispersion: float | None = 1.0,
        start: float = 0.0,
        name: str = "custom",
    ) -> None:
        super().__init__(dispersion=dispersion)
        functions = (loss, gradient, mean, information)
        if not all(map(callable, functions)):
            raise TypeError("loss, gradient, mean and information must be functions")
        vars(self).update(functions=functions, start=float(start), name=name, _key=uuid.uuid4().hex)

    @property
    def _compiled(self) -> Compiled:
        from bisector.families.compiled import compiled

        return compiled(
            *(_first_copy(self._key).setdefault(0, self.functions) if self._key else self.functions)
        )

    def mean(self, eta: Floats) -> Floats:
        return self._compiled.expand(eta)[0]

    def information(self, eta: Floats) -> Floats:
        return self._compiled.expand(eta)[1]

    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return -weights * self._compiled.loss(y, eta)[1], weights * self.information(eta)

    def squared_residuals(self, y: Floats, eta: Floats) -> Floats:
        return self._compiled.loss(y, eta)[1] ** 2 / np.maximum(self.information(eta), 1e-300)

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        total = 2 * weighted_sum(weights, self._compiled.loss(y, eta)[0])
        return np.inf if np.isnan(total) else total

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        return -deviance / 2 if self.known_dispersion == 1 else np.nan

    def kernel(self) -> _core.Family:
        return self._compiled.kernel

    def check(self, y: Floats) -> None:
        losses = self._compiled.loss(np.nan_to_num(y, nan=np.nanmax(y)), np.full(len(y), self.start))[0]
        check_values(
            "y",
            y,
            np.isfinite(losses),
            f"must have a finite loss at eta = {self.start:g}, the family's start",
        )

    def check_spread(self, y: Floats) -> None:
        if np.ptp(y) == 0:
            raise ValueError("y is constant, so there is nothing to model")

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        """By Fisher scoring. The mean response stands for all rows, because the gradient is linear in y."""
        mean, eta = np.average(y, weights=weights, keepdims=True), np.array([self.start])
        shares = 0.5 ** np.arange(200)
        for _ in range(500):
            loss, gradient = self._compiled.loss(mean, eta)
            trials = eta - shares * gradient / np.maximum(self.information(eta), 1e-300)
            losses = self._compiled.loss(np.full(len(trials), mean), trials)[0]
            if not (losses < loss).any():
                break
            eta = trials[[np.nanargmin(losses)]]
        self._check_derivatives(y[:: max(1, len(y) // 16)], float(eta[0]))
        guess = eta - np.average(offset, weights=weights)
        return guess if np.isfinite(self.deviance(y, guess + offset, weights)) else eta - offset.min()

    def _check_derivatives(self, y: Floats, null: float) -> None:
        """Functions that disagree would give a wrong path without any other sign."""
        # Symmetry may hide a mistake at the null model, so go a little way off, but not out of the domain.
        centre = 1.1 * null if abs(null) > 1e-12 and self.start != 0 else null + 0.1
        step = 1e-3 * abs(centre - null)
        mean, information = self._compiled.expand(np.array([centre]))
        responses = np.append(y, mean)
        (low, low_slope), (_, slope), (high, high_slope) = (
            self._compiled.loss(responses, np.full(len(responses), centre + shift))
            for shift in (-step, 0, step)
        )
        scale = np.abs(slope).max()
        _require("gradient(y, eta)", slope, "the loss's derivative", (high - low) / (2 * step), scale, centre)
        _require(
            "gradient(mean(eta), eta)", slope[-1:], "at a minimum of the loss it", np.zeros(1), scale, centre
        )
        curvature = (high_slope - low_slope)[-1:] / (2 * step)
        _require(
            "information(eta)", information, "the gradient's derivative", curvature, abs(curvature[0]), centre
        )


def _require(name: str, given: Floats, source: str, expected: Floats, scale: Any, eta: float) -> None:
    wrong = ~(np.abs(given - expected) <= 1e-3 * scale)
    if wrong[row := np.argmax(wrong)]:
        raise ValueError(
            f"at eta = {eta:.4g}, {name} is {given[row]:.4g}, but {source} is {expected[row]:.4g}"
        )
