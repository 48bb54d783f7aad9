"""A regression's likelihood in standardised coordinates: fits of any of its columns, and their path."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bisector import _core
from bisector.data.dataset import Dataset
from bisector.data.standardised import Standardised, Units
from bisector.data.storage.base import combination
from bisector.families.base import Family, OverRows, RowSum
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.ridge import Penalty
from bisector.paths.schedule import Schedule
from bisector.paths.trace import Trace


@dataclass(frozen=True)
class Fitted:
    """Values of the `free` coordinates. Shrunken ones may use up less `freedom` than their number."""

    theta: Floats
    free: Ints
    deviance: float
    _: KW_ONLY
    limit: Floats | None = None
    freedom: float | None = None

    @property
    def parameters(self) -> float:
        return len(self.free) if self.freedom is None else self.freedom

    @property
    def best_theta(self) -> Floats:
        """Whose residuals tell a dispersion or a shape."""
        return self.theta if self.limit is None else self.limit


@dataclass(frozen=True)
class Estimate(Fitted):
    """A fit, with its information.

    If the maximum does not exist, theta is far along the way to it, and `escape` points on. Once such an
    estimate has been made finite, `limit` has that theta.
    """

    factor: _core.Cholesky  # of the information, penalty included
    penalty: Penalty | None = None
    escape: Floats | None = None


def _predictor(design: Any, runtime: Runtime, offset: Floats, units: Units, theta: Floats) -> Floats:
    eta = combination(design, runtime, units.table(theta)) + units.y_centre
    eta += offset.reshape(len(eta), -1)
    return eta[:, 0] if units.predictors == 1 else eta


def _row_sum(
    design: _core.Design,
    runtime: Runtime,
    y: Floats,
    weights: Floats,
    offset: Floats,
    function: RowSum,
    units: Units,
    theta: Floats,
) -> Any:
    return function(y, _predictor(design, runtime, offset, units, theta), weights)


class Likelihood(ABC):
    """The loss is half the deviance in units of `units.y_scale` squared, at dispersion 1."""

    units: Units

    def __init__(self, data: Dataset, runtime: Runtime) -> None:
        data.family.check_spread(data.y)
        self.data, self.runtime = data, runtime
        self.matrix = Standardised(data, runtime)

    @property
    def size(self) -> int:
        return (1 + len(self.units.centres)) * self.units.width

    @property
    def has_intercept(self) -> bool:
        return self.data.intercept and self.data.family.traits.has_intercept

    def coordinates(self, columns: Ints, intercept: bool = True) -> Ints:
        """Of the user's columns, after those of the intercept if the model has one."""
        first = np.zeros(int(intercept and self.has_intercept), np.intp)
        design_columns = np.concatenate([first, columns + 1])
        return (design_columns[:, None] * self.units.width + np.arange(self.units.width)).ravel()

    def over_rows(self, theta: Floats) -> OverRows:
        """Evaluates sums over the rows where they lie, with eta in the user's units and the offset in it."""
        if self.matrix.is_remote:
            return lambda function: self._summed(function, self.units, theta)
        eta = self._gathered_predictor(theta)
        return lambda function: function(self.data.y, eta, self.data.weights)

    def fitted_family(self, theta: Floats, parameters: float) -> Family:
        """With the dispersion or shape that this fit's residuals tell."""
        data = self.data
        return data.family.variance.fitted(data.y, data.weights, self.over_rows(theta), parameters)

    def _gathered_predictor(self, theta: Floats) -> Floats:
        return _predictor(self.matrix.design, self.runtime, self.data.offset_or_zeros(), self.units, theta)

    def baseline(self, theta: Floats) -> Floats | None:
        """What a survival model has in place of an intercept."""
        return self.data.family.baseline(
            self.data.y, lambda: self._gathered_predictor(theta), self.data.weights
        )

    @cached_property
    def _summed(self) -> Callable[[RowSum, Units, Floats], Any]:
        return self.matrix.summed(_row_sum, self.data.y, self.data.weights, self.data.offset_or_zeros())

    def deviance(self, theta: Floats) -> float:
        return float(self._summed(self.data.family.deviance, self.units, theta))

    def log_likelihood(self, deviance: float) -> float:
        return self.data.family.log_likelihood(self.data.y, self.data.weights, deviance)

    @cached_property
    def profiles_dispersion(self) -> bool:
        """Whether each model's likelihood has its own, as a quasi-likelihood's cannot."""
        return self.data.family.known_dispersion is None and not np.isnan(self.log_likelihood(1.0))

    @abstractmethod
    def misfit(self, deviance: float) -> float:
        """-2 log-likelihood, or what the criteria take for it."""

    @abstractmethod
    def dispersion(self, estimate: Fitted) -> float:
        """For standard errors."""

    def with_fitted_nuisance(
        self,
        theta: Floats,
        free: Ints,
        penalty: Penalty | None,
        tol: float,
        guide: _core.Cholesky | None = None,
    ) -> tuple[Likelihood, Floats]:
        """A copy whose family holds this model's dispersion or shape, and a theta near its fit."""
        return self, theta

    def with_family(self, family: Family) -> Likelihood:
        """A copy for the same family with another dispersion or shape."""
        raise NotImplementedError

    def per_response(self, dispersions: Floats) -> Floats:
        """Dispersions as they are reported."""
        return dispersions

    def null_information(self) -> float:
        """About one standardised coefficient. It sets the scale of a ridge."""
        own = self.data.family.null_information(self.data.y, self.data.weights)
        return own or float(self.information(self.null_theta, np.arange(self.units.width)).diagonal().mean())

    @property
    @abstractmethod
    def null_theta(self) -> Floats:
        """The MLE of the intercept alone."""

    @abstractmethod
    def gradient(self, theta: Floats, wanted: Ints) -> Floats: ...

    @abstractmethod
    def information(self, theta: Floats, free: Ints) -> Floats: ...

    @abstractmethod
    def rank_factor(self, free: Ints, near_data: bool = False) -> _core.Cholesky:
        """The factorised information of the null model, whose dependent columns are the aliased ones.

        With `near_data` it may be another information, which guides the full fit better.
        """

    @abstractmethod
    def fit(
        self, free: Ints, penalty: Penalty | None = None, start: Floats | None = None, tolerance: float = 1e-7
    ) -> Estimate:
        """`start` is zero outside `free`, and `tolerance` is in standard errors."""

    @abstractmethod
    def trace(
        self,
        schedule: Schedule,
        penalty: Penalty | None,
        tol: float,
        runtime: Runtime,
        guide: _core.Cholesky | None = None,
        start: Floats | None = None,
    ) -> tuple[Trace, Floats, Floats]:
        """The path; per step, the factor that takes its theta to this class's; and the dispersions.

        `guide` is `rank_factor` of the first layout, if that is at hand.
        """

    @abstractmethod
    def between_steps(
        self, trace: Trace, factors: Floats, penalty: Penalty | None, step: float, tol: float
    ) -> Floats:
        """Theta at a fraction of a step."""
