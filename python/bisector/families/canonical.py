"""The normal, binomial and Poisson families, and their quasi-likelihoods."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.families.base import (
    Traits,
    Variance,
    check_positive,
    log_rate,
    weighted_sum,
    x_log_x,
)
from bisector.families.links import BINARY_LINKS, exp
from bisector.families.scalar import Dispersed, ScalarFamily
from bisector.foundations.saving import saved
from bisector.foundations.validation import (
    Floats,
    as_floats,
    as_vector,
    check_choice,
    check_rows,
    check_values,
    encode_labels,
    listed,
)


def as_columns(y: Any, rows: int) -> tuple[Floats, list[Any]]:
    """A response of several columns, and their names."""
    values = as_floats("y", y)
    check_rows("y", values, rows)
    return values, list(getattr(y, "columns", range(values.shape[1])))


def has_columns(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


@saved("gaussian family")
@dataclass(frozen=True)
class Gaussian(ScalarFamily):
    """Normal regression, of one response or of a column for each of several.

    Parameters
    ----------
    dispersion : float, optional
        The error variance, if it is known. By default it is a parameter of the path, as published.
    """

    dispersion: float | None = None
    name = "gaussian"
    traits = Traits(weight_role="precision", is_normal=True, takes_columns=True)

    def __post_init__(self) -> None:
        check_positive("dispersion", self.dispersion)

    @property
    def known_dispersion(self) -> float | None:
        return self.dispersion

    def mean(self, eta: Floats) -> Floats:
        return eta

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        return as_columns(y, rows) if has_columns(y) else super().encode(y, rows)

    def information(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def at_ends(self, y: Floats) -> list[NDArray[np.bool_]]:
        return Variance.at_ends(self, y)

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        return np.average((y.T - offset.T).T, axis=0, weights=weights).reshape(-1)

    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return weights * (y - eta), weights

    def given_root(self) -> Floats | None:
        """The Cholesky factor of several responses' covariance, if the user gave that."""
        return None

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        return weighted_sum(weights, (y - eta) ** 2)

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        n = float(weights.sum()) * self.predictors(y)
        variance = self.dispersion or deviance / n
        return -(n * math.log(2 * math.pi * variance) + deviance / variance) / 2


@saved("binomial family")
@dataclass(frozen=True)
class Binomial(ScalarFamily):
    """y is 0 or 1, one of two labels, or a proportion with the trials as weights.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog"}
    """

    link: str = "logit"

    def __post_init__(self) -> None:
        check_choice("link", self.link, BINARY_LINKS)

    @property
    def name(self) -> str:
        return "binomial" if self.link == "logit" else self.link

    @property
    def traits(self) -> Traits:
        return Traits(BINARY_LINKS[self.link].ratio_name, "trials", least_refit_ridge=1.0, has_classes=True)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(BINARY_LINKS[self.link].log_success(eta))

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        mean = np.average(y, weights=weights, keepdims=True)
        return BINARY_LINKS[self.link].predictor(mean) - np.average(offset, weights=weights)

    def information(self, eta: Floats) -> Floats:
        link = BINARY_LINKS[self.link]
        return np.exp(2 * link.log_slope(eta) - link.log_success(eta) - link.log_failure(eta))

    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        if self.link != "logit":
            return super().derivatives(y, eta, weights)
        success, failure = 1 / (1 + exp(-eta)), 1 / (1 + exp(eta))
        return weights * (y * failure - (1 - y) * success), weights * success * failure

    def squared_residuals(self, y: Floats, eta: Floats) -> Floats:
        link = BINARY_LINKS[self.link]
        root_odds = np.exp(np.clip(link.log_success(eta) - link.log_failure(eta), -300, 300) / 2)
        return (y / root_odds - (1 - y) * root_odds) ** 2

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        link = BINARY_LINKS[self.link]
        if self.link == "logit":  # the same with half of the logarithms
            logs = link.log_success(eta) - (1 - y) * eta
        else:
            logs = y * link.log_success(eta) + (1 - y) * link.log_failure(eta)
        return 2 * (Binomial.log_likelihood(self, y, weights, 0.0) - weighted_sum(weights, logs))

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        between = (y > 0) & (y < 1)
        return weighted_sum(weights[between], x_log_x(y[between]) + x_log_x(1 - y[between])) - deviance / 2

    def kernel(self) -> _core.Family:
        return BINARY_LINKS[self.link].kernel()

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        codes, classes = encode_labels(y)
        if classes is not None and len(classes) > 2:
            raise ValueError(
                f"a binomial y has two classes, but this one has {len(classes)}: {listed(classes)}; "
                "use family='multinomial'"
            )
        return as_vector("y", codes, rows), classes

    def check(self, y: Floats) -> None:
        check_values("a binomial y", y, ~((y < 0) | (y > 1)), "must be a class or a proportion from 0 to 1")

    def check_spread(self, y: Floats) -> None:
        if not y.any() or (y == 1).all():
            raise ValueError("y has only one class, so there is nothing to model")

    def may_overdisperse(self, y: Floats) -> bool:
        return bool(((y > 0) & (y < 1)).any())

    def strata(self, y: Floats) -> NDArray[Any]:
        return (y > 0).astype(int) + (y == 1)


@saved("poisson family")
@dataclass(frozen=True)
class Poisson(ScalarFamily):
    """Poisson regression with a log link. The logarithm of an exposure goes in the offset."""

    name = "poisson"
    traits = Traits("rate ratio", "exposure")

    def mean(self, eta: Floats) -> Floats:
        return exp(eta)

    def squared_residuals(self, y: Floats, eta: Floats) -> Floats:
        mean = np.maximum(self.mean(eta), 1e-300)
        return (y - mean) ** 2 / mean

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

    def may_overdisperse(self, y: Floats) -> bool:
        return bool(((y > 0) & (y != 1)).any())

    def check(self, y: Floats) -> None:
        check_values("y", y, ~(y < 0), "holds counts, which must not be negative")

    def check_spread(self, y: Floats) -> None:
        if not y.any():
            raise ValueError("all counts in y are 0, so there is nothing to model")

    def strata(self, y: Floats) -> NDArray[Any]:
        return y > 0

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        return log_rate(y, weights, offset)

    def rough_predictor(self, y: Floats, null: Floats) -> Floats:
        return np.log(0.75 * y + 0.25 * exp(null) + 1e-300)


@saved("quasi-Poisson family")
@dataclass(frozen=True)
class QuasiPoisson(Dispersed, Poisson):
    """Poisson regression whose variance is `dispersion` times the mean. By default that is estimated."""

    name = "quasi-Poisson"


@saved("quasi-binomial family")
@dataclass(frozen=True)
class QuasiBinomial(Dispersed, Binomial):
    """Binomial regression whose variance is `dispersion` times the binomial's. By default that is estimated.

    If any y is a fraction, the weights are trials, and each row is one observation of the dispersion.
    """

    def __post_init__(self) -> None:
        Dispersed.__post_init__(self)
        Binomial.__post_init__(self)

    @property
    def name(self) -> str:
        return f"quasi-{super().name}"

    def observations(self, y: Floats, weights: Floats) -> float:
        return len(y) if ((y > 0) & (y < 1)).any() else float(weights.sum())
