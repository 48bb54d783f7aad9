"""What a family provides."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.foundations.validation import Floats, as_vector

# A function of (y, eta, weights) that is a sum over their rows.
RowSum = Callable[[Floats, Floats, Floats], Any]
# The linear predictor; or if its rows are on other machines, a function that evaluates a RowSum there.
Predictor = Floats | Callable[[RowSum], Any]


def summing(
    y: Floats, eta: Predictor, weights: Floats, transform: Callable[[Floats], Floats] = lambda eta: eta
) -> Callable[[RowSum], Any]:
    """Evaluates sums over these rows wherever they lie, with `transform(eta)` in the place of eta."""
    if callable(eta):
        return lambda function: eta(lambda y, own, weights: function(y, transform(own), weights))
    values = transform(eta)
    return lambda function: function(y, values, weights)


def weighted_sum(weights: Floats, values: Floats) -> float:
    """Not a dot product, which would wake the BLAS's threads to compete with the core's."""
    return float(np.einsum("i,i->", weights, values))


def x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1.0))


def log_rate(y: Floats, weights: Floats, offset: Floats) -> Floats:
    """The intercept of a log link at which the means add up to the responses."""
    exposure = weighted_sum(weights, np.exp(offset - offset.max()))
    return np.log([weighted_sum(weights, y) / exposure]) - offset.max()


def check_positive(name: str, value: Any) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf
    ):
        raise ValueError(f"{name} must be positive and finite, not {value!r}")


class Family(ABC):
    """A response distribution and its link. `eta` is the linear predictor, with the offset in it."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def known_dispersion(self) -> float | None:
        """None if the dispersion is estimated."""
        return 1.0

    @property
    def ratio_name(self) -> str | None:
        """What exp(coefficient) is called, if it has a meaning."""
        return None

    @property
    def weight_role(self) -> str | None:
        """What a weight is in the family's own variance: "trials", "exposure" or "precision"."""
        return None

    @property
    def least_refit_ridge(self) -> float:
        """The floor for a selected model's ridge, where that is chosen from the data."""
        return 1e-6

    @property
    def has_intercept(self) -> bool:
        """False if adding a constant to eta changes nothing."""
        return True

    @property
    def is_row_sum(self) -> bool:
        """Whether the deviance is a sum over rows. One that ignores a constant compares them instead."""
        return self.has_intercept

    @property
    def nuisance(self) -> float | None:
        """The dispersion or shape that `fitted` has estimated."""
        return None

    @property
    def needs_fitting(self) -> bool:
        """Whether a dispersion or a shape is estimated, and then held fixed along a path."""
        return False

    @property
    def rows_per_parameter(self) -> int:
        """How many a fit needs for each of its parameters, if its residuals are to tell that estimate."""
        return 2

    def fitted(self, y: Floats, eta: Predictor, weights: Floats, parameters: float) -> Self:
        """A copy that holds that estimate."""
        return self

    def for_weights(self, repeated: bool) -> Family:
        """For weights that repeat rows, or that do not."""
        return self

    def in_weight_unit(self, unit: float) -> Self:
        """As it would have been fitted with weights so many times as large."""
        return self

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The expected response."""

    def information(self, eta: Floats) -> Floats:
        """The Fisher information about eta, per unit of weight and at dispersion 1."""
        raise ValueError(f"a {self.name} model has no single information per row, which this needs")

    def squared_residuals(self, y: Floats, eta: Floats) -> Floats:
        """Pearson's."""
        raise NotImplementedError

    def residuals(self, y: Floats, eta: Floats) -> Floats:
        """The log-likelihood's derivatives with respect to eta, per unit of weight and at dispersion 1."""
        return np.sign(y - self.mean(eta)) * np.sqrt(self.squared_residuals(y, eta) * self.information(eta))

    def row_scores(self, y: Floats, eta: Floats, weights: Floats, X: Floats) -> Floats:
        """Each row's part in the gradient with respect to X's coefficients, column by column."""
        residuals = weights[:, None] * self.residuals(y, eta).reshape(len(y), -1)
        return (X[:, :, None] * residuals[:, None, :]).reshape(len(y), -1)

    def observations(self, y: Floats, weights: Floats) -> float:
        """How many residuals a dispersion is estimated from."""
        return float(weights.sum())

    def _pearson_sums(self, y: Floats, eta: Floats, weights: Floats) -> Floats:
        """The squared residuals, and what rounding alone would make them."""
        scales = self.information(eta) * (eta**2 + (self.ratio_name is not None))
        return np.array(
            [weighted_sum(weights, self.squared_residuals(y, eta)), 1e-16 * weighted_sum(weights, scales)]
        )

    def pearson_dispersion(self, y: Floats, eta: Predictor, weights: Floats, parameters: float) -> float:
        """It stays positive after an exact fit, and finite with no observation to spare."""
        count = self.observations(y, weights)
        total, rounding = summing(y, eta, weights)(self._pearson_sums).tolist()
        return max(total, rounding, 1e-300) / (count - parameters if count > parameters else count)

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        """The weighted deviance, at a dispersion of 1."""

    @abstractmethod
    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        """Of a fit with this deviance, with weights as repeated rows. NaN for a quasi-likelihood."""

    def kernel(self) -> _core.Family:
        """The compiled form that the engine calls."""
        raise NotImplementedError

    def model(
        self, design: _core.Design, y: Floats, weights: Floats, offset: Floats, mixing: Floats
    ) -> _core.Model:
        """Its loss is half the deviance. `mixing` is that of `coordinates`, for all rows."""
        return _core.Glm(design, self.kernel(), y, weights, offset)

    def predictors(self, y: Floats) -> int:
        """How many linear predictors a row has."""
        return 1 if y.ndim == 1 else y.shape[1]

    def coordinates(self, y: Floats) -> tuple[Floats, Floats]:
        """The linear predictors are origin + (their coordinates in theta) @ mixing. Returns those two."""
        return np.zeros(1), np.eye(1)

    def baseline(self, y: Floats, eta: Floats, weights: Floats) -> Floats | None:
        """Of a survival model: the event times and the cumulative hazard at eta = 0, as two rows."""
        return None

    def may_overdisperse(self, y: Floats) -> bool:
        """Whether these responses could vary more than `information` says. That needs `squared_residuals`."""
        return False

    def at_ends(self, y: Floats) -> list[NDArray[np.bool_]]:
        """The rows at the lower and upper end of the mean's range, whose predictors may run off for free."""
        if y.ndim > 1:
            return [np.zeros(len(y), bool)] * 2
        with np.errstate(all="ignore"):  # A user's mean may overflow to NaN on the way to its limit.
            ends = self.mean(np.array([-1e3, -300, 1e3, 300])).reshape(2, 2)
        return [y == (near if np.isnan(far) else far) for far, near in ends]

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        """The response as numbers, with NaN where it is missing; and its classes, if it was given by name."""
        return as_vector("y", y, rows), None

    def check(self, y: Floats) -> None:  # noqa: B027
        """Refuses values that the distribution cannot have. NaN passes."""

    def check_spread(self, y: Floats) -> None:  # noqa: B027
        """Refuses a response for which not even the null model has an MLE."""

    def classify(self, eta: Floats) -> NDArray[np.intp]:
        """The most probable class's code."""
        raise ValueError(f"a {self.name} model has no classes")

    def strata(self, y: Floats) -> NDArray[Any] | None:
        """Labels that folds and subsamples should balance."""
        return None

    def rough_predictor(self, y: Floats, null: Floats) -> Floats | None:
        """Moves the null model's eta towards y, if that gives an information nearer the full model's."""
        return None

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        """The MLE if the offset is 0, and otherwise a feasible first guess."""
        raise NotImplementedError


@dataclass(frozen=True)
class Dispersed(Family):
    """A family whose dispersion is given, or else is Pearson's estimate."""

    dispersion: float | None = field(default=None, kw_only=True)
    estimated: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        check_positive("dispersion", self.dispersion)

    @property
    def known_dispersion(self) -> float | None:
        return None if self.estimated else self.dispersion

    @property
    def nuisance(self) -> float | None:
        return self.dispersion if self.estimated else None

    @property
    def needs_fitting(self) -> bool:
        return self.known_dispersion is None

    def fitted(self, y: Floats, eta: Predictor, weights: Floats, parameters: float) -> Self:
        return replace(self, dispersion=self.pearson_dispersion(y, eta, weights, parameters), estimated=True)

    def in_weight_unit(self, unit: float) -> Self:
        if unit == 1 or self.nuisance is None:
            return self
        result = copy.copy(self)
        vars(result).update(dispersion=unit * self.nuisance)
        return result

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        return np.nan

    def may_overdisperse(self, y: Floats) -> bool:
        return self.known_dispersion is None
