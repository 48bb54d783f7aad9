"""Families whose variance is a power of the mean."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.families.base import Traits, log_rate, weighted_sum
from bisector.families.links import POWER_LINKS, exp
from bisector.families.scalar import Dispersed
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, check_choice, check_values


def _growth(rate: float, t: Floats) -> Floats:
    return t if rate == 0 else np.expm1(rate * t) / rate


class _PowerVariance(Dispersed):
    power: float
    link: str

    @property
    def traits(self) -> Traits:
        return Traits("mean ratio" if self.link == "log" else None, "precision")

    def _log_mean(self, eta: Floats) -> Floats:
        """NaN where an inverse link gives no mean."""
        return eta if self.link == "log" else np.log(np.where(eta > 0, eta, np.nan)) / POWER_LINKS[self.link]

    def mean(self, eta: Floats) -> Floats:
        return exp(self._log_mean(eta))

    def information(self, eta: Floats) -> Floats:
        information = exp((2 - self.power) * self._log_mean(eta))
        return information if self.link == "log" else information / (POWER_LINKS[self.link] * eta) ** 2

    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        scores, information = super().derivatives(y, eta, weights)
        return scores if self.link == "log" else -scores, information  # An inverse link's mean falls.

    def squared_residuals(self, y: Floats, eta: Floats) -> Floats:
        log_mean = np.maximum(self._log_mean(eta), -300)
        return (y * exp(-log_mean) - 1) ** 2 * exp((2 - self.power) * log_mean)

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        log_mean, log_y, rate = self._log_mean(eta), np.log(np.where(y > 0, y, 1.0)), 2 - self.power
        with np.errstate(over="ignore", invalid="ignore"):
            halves = np.exp(rate * log_y) * (
                _growth(rate, log_mean - log_y) - _growth(rate - 1, log_mean - log_y)
            )
            if rate > 0:
                halves = np.where(y > 0, halves, np.exp(rate * log_mean) / rate)
            total = 2 * weighted_sum(weights, halves)
        return np.inf if math.isnan(total) else total

    def _likelihood_dispersion(self, y: Floats, weights: Floats, deviance: float) -> float:
        """The mean deviance, as R's AIC has it, but not so small as to be rounding."""
        rounding = 1e-16 * float(y.max()) ** (2 - self.power)
        return self.known_dispersion or max(deviance / float(weights.sum()), rounding)

    def kernel(self) -> _core.Family:
        return _core.power_family(self.power, POWER_LINKS[self.link])

    def check(self, y: Floats) -> None:
        if self.power < 2:
            check_values("y", y, ~(y < 0), f"must not be negative in a {self.name} model")
        else:
            check_values("y", y, ~(y <= 0), f"must be positive for the {self.name} family")

    def check_spread(self, y: Floats) -> None:
        if not y.any():
            raise ValueError("y is 0 in every row, so there is nothing to model")

    def strata(self, y: Floats) -> NDArray[Any] | None:
        return y > 0 if self.power < 2 else None

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        if self.link == "log":
            return log_rate(y, weights, offset)
        return np.average(y, weights=weights, keepdims=True) ** POWER_LINKS[self.link] - offset.min()


@saved("gamma family")
@dataclass(frozen=True)
class Gamma(_PowerVariance):
    """A positive response whose standard deviation is proportional to its mean.

    Parameters
    ----------
    link : {"log", "inverse"}
    dispersion : float, optional
        The squared coefficient of variation, if it is known.
    """

    link: str = "log"
    name = "gamma"
    power = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("link", self.link, ("log", "inverse"))

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        shape = 1 / self._likelihood_dispersion(y, weights, deviance)
        if shape < 1e4:
            constant = shape * (math.log(shape) - 1) - math.lgamma(shape)
        else:  # Stirling's series, in which nothing cancels
            constant = math.log(shape / (2 * math.pi)) / 2 - 1 / (12 * shape)
        return weighted_sum(weights, constant - np.log(y)) - shape * deviance / 2


@saved("inverse Gaussian family")
@dataclass(frozen=True)
class InverseGaussian(_PowerVariance):
    """A positive response whose variance is proportional to the cube of its mean.

    Parameters
    ----------
    link : {"log", "inverse_squared"}
    dispersion : float, optional
    """

    link: str = "log"
    name = "inverse Gaussian"
    power = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("link", self.link, ("log", "inverse_squared"))

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        dispersion = self._likelihood_dispersion(y, weights, deviance)
        logs = weighted_sum(weights, math.log(2 * math.pi * dispersion) + 3 * np.log(y))
        return -(logs + deviance / dispersion) / 2


@saved("Tweedie family")
@dataclass(frozen=True)
class Tweedie(_PowerVariance):
    """A log link, and a variance proportional to mean ** power.

    Parameters
    ----------
    power : float
        Over 1, and at most 5. Under 2 the response may be exactly 0, as a sum of insurance claims is.
    dispersion : float, optional
    """

    power: float = 1.5
    name = "Tweedie"
    link = "log"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.power, Real) or not 1 < self.power <= 5:
            raise ValueError(
                f"power must be over 1 and at most 5, not {self.power!r}; 1 is the quasi-Poisson family"
            )
