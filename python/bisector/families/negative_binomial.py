"""Counts that vary more than Poisson's."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from bisector import _core
from bisector.families.base import OverRows, check_positive, weighted_sum, x_log_x
from bisector.families.canonical import Poisson
from bisector.families.links import exp
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats

# The upper limit is per unit of the mean count. There the variance is Poisson's to 0.01%.
_LEAST_SHAPE, _GREATEST_SHAPE = 1e-8, 1e4


def _score_of_means(shape: float, y: Floats, eta: Floats, weights: Floats) -> float:
    mean = exp(eta)
    return weighted_sum(weights, (mean - y) / (mean + shape) - np.log1p(mean / shape))


@saved("negative binomial family")
@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Counts with a log link and variance mean + mean ** 2 / shape.

    Parameters
    ----------
    shape : float, optional
        R's theta, and statsmodels' 1 / alpha. By default it is estimated by maximum likelihood, and held
        fixed along the path. A selected model has its own, in `family.shape`.
    """

    shape: float | None = None
    estimated: bool = field(default=False, kw_only=True)
    name = "negative binomial"
    rows_per_parameter = 5  # Unlike Pearson's dispersion, the shape makes no allowance for the parameters.

    def __post_init__(self) -> None:
        check_positive("shape", self.shape)

    @property
    def _shape(self) -> float:
        if self.shape is None:
            raise ValueError("the shape has not been estimated; pass NegativeBinomial(shape=...)")
        return self.shape

    @property
    def nuisance(self) -> float | None:
        return self.shape if self.estimated else None

    @property
    def needs_fitting(self) -> bool:
        return self.shape is None or self.estimated

    def fitted(self, y: Floats, weights: Floats, over_rows: OverRows, parameters: float) -> Self:
        from scipy.optimize import brentq
        from scipy.special import digamma

        counts, places = np.unique(y, return_inverse=True)
        totals = np.asarray(np.bincount(places, weights), float)

        def score(log_shape: float) -> float:
            shape = math.exp(log_shape)
            of_means = over_rows(partial(_score_of_means, shape))
            return weighted_sum(totals, digamma(counts + shape) - digamma(shape)) + of_means

        low = math.log(_LEAST_SHAPE)
        high = math.log(_GREATEST_SHAPE * max(1.0, float(np.average(y, weights=weights))))
        best = high if score(high) >= 0 else low if score(low) <= 0 else brentq(score, low, high, xtol=1e-10)
        return replace(self, shape=math.exp(best), estimated=True)

    def facts(self) -> dict[str, float]:
        return {"Shape": self._shape}

    def information(self, eta: Floats) -> Floats:
        return 1 / (self.mean(-eta) + 1 / self._shape)

    def squared_residuals(self, y: Floats, eta: Floats) -> Floats:
        return super().squared_residuals(y, eta) / (1 + self.mean(eta) / self._shape)

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        shape = self._shape
        logs = np.logaddexp(0, eta - math.log(shape)) - np.log1p(y / shape)
        return 2 * weighted_sum(weights, x_log_x(y) - y * eta + (y + shape) * logs)

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        from scipy.special import betaln

        shape = self._shape
        ways = -betaln(y + 1, shape) - np.log(y + shape)
        saturated = ways + x_log_x(y) - y * np.log(y + shape) - shape * np.log1p(y / shape)
        return weighted_sum(weights, saturated) - deviance / 2

    def kernel(self) -> _core.Family:
        return _core.negative_binomial_family(self._shape)
