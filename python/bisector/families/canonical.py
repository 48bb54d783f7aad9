"""The normal, binomial and Poisson families, with their canonical links."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector._saving import saved
from bisector._validation import Floats, as_vector, check_values, encode_labels, listed
from bisector.families.base import Family


def weighted_sum(weights: Floats, values: Floats) -> float:
    """Not a dot product, which would wake the BLAS's threads to compete with the core's."""
    return float(np.einsum("i,i->", weights, values))


def x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1.0))


@saved("gaussian family")
@dataclass(frozen=True)
class Gaussian(Family):
    """Normal regression.

    Parameters
    ----------
    dispersion : float, optional
        The error variance, if it is known. By default it is a parameter of the path, as published.
    """

    dispersion: float | None = None
    name = "gaussian"

    def __post_init__(self) -> None:
        if self.dispersion is not None and not 0 < self.dispersion < np.inf:
            raise ValueError(f"dispersion must be positive and finite, not {self.dispersion!r}")

    @property
    def known_dispersion(self) -> float | None:
        return self.dispersion

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mean: Floats) -> Floats:
        return mean

    def information(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        return weighted_sum(weights, (y - eta) ** 2)

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        n = float(weights.sum())
        variance = self.dispersion or deviance / n
        return -(n * math.log(2 * math.pi * variance) + deviance / variance) / 2


@saved("binomial family")
@dataclass(frozen=True)
class Binomial(Family):
    """Logistic regression. y is 0 or 1, one of two labels, or a proportion with the trials as weights."""

    name = "binomial"
    ratio_name = "odds ratio"
    least_refit_ridge = 1.0

    def mean(self, eta: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -eta))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    def information(self, eta: Floats) -> Floats:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        losses = np.log1p(np.exp(-np.abs(eta))) + np.abs(eta) * np.where(eta > 0, 1 - y, y)
        return 2 * (weighted_sum(weights, losses) + self.log_likelihood(y, weights, 0.0))

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        between = (y > 0) & (y < 1)
        return weighted_sum(weights[between], x_log_x(y[between]) + x_log_x(1 - y[between])) - deviance / 2

    def kernel(self) -> _core.Family:
        return _core.logistic_family()

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        codes, classes = encode_labels(y)
        if classes is not None and len(classes) > 2:
            raise ValueError(
                f"a binomial y has two classes, but this one has {len(classes)}: {listed(classes)}"
            )
        return as_vector("y", codes, rows), classes

    def check(self, y: Floats) -> None:
        check_values("a binomial y", y, ~((y < 0) | (y > 1)), "must be a class or a proportion from 0 to 1")

    def check_spread(self, y: Floats) -> None:
        if not y.any() or (y == 1).all():
            raise ValueError("y has only one class, so there is nothing to model")

    def classify(self, eta: Floats) -> NDArray[np.intp]:
        return (self.mean(eta) > 0.5).astype(np.intp)

    def strata(self, y: Floats) -> NDArray[Any]:
        return (y > 0).astype(int) + (y == 1)


@saved("poisson family")
@dataclass(frozen=True)
class Poisson(Family):
    """Poisson regression with a log link. The logarithm of an exposure goes in the offset."""

    name = "poisson"
    ratio_name = "rate ratio"

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def information(self, eta: Floats) -> Floats:
        return self.mean(eta)

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        gap = eta - np.log(np.where(y > 0, y, 1.0))
        with np.errstate(over="ignore", invalid="ignore"):
            return 2 * weighted_sum(weights, np.where(y > 0, y * (np.expm1(gap) - gap), np.exp(eta)))

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        from scipy.special import gammaln

        return weighted_sum(weights, x_log_x(y) - y - gammaln(y + 1)) - deviance / 2

    def kernel(self) -> _core.Family:
        return _core.poisson_family()

    def overdispersion(self, y: Floats, eta: Floats, weights: Floats, parameters: int) -> float:
        mean = np.maximum(self.mean(eta), 1e-300)
        return max(1.0, weighted_sum(weights, (y - mean) ** 2 / mean) / max(1.0, weights.sum() - parameters))

    def check(self, y: Floats) -> None:
        check_values("y", y, ~(y < 0), "holds counts, which must not be negative")

    def check_spread(self, y: Floats) -> None:
        if not y.any():
            raise ValueError("all counts in y are 0, so there is nothing to model")

    def strata(self, y: Floats) -> NDArray[Any]:
        return y > 0

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        exposure = weighted_sum(weights, np.exp(offset - offset.max()))
        return np.log([weighted_sum(weights, y) / exposure]) - offset.max()
