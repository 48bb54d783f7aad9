"""What a family provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.foundations.validation import Floats, Ints, as_vector, is_number

# A function of (y, eta, weights) that is a sum over their rows, and one that evaluates any such sum at a fit.
RowSum = Callable[[Floats, Floats, Floats], Any]
OverRows = Callable[[RowSum], Any]
ZERO = -1  # in a margin, stands for a predictor of 0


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
    if value is not None and not (is_number(value) and value > 0):
        raise ValueError(f"{name} must be positive and finite, not {value!r}")


@dataclass(frozen=True)
class Traits:
    """What is the same for any data."""

    ratio_name: str | None = None  # what exp(coefficient) is called, if it has a meaning
    weight_role: str | None = None  # "trials", "exposure" or "precision", if the variance has such a weight
    least_refit_ridge: float = 1e-6  # the floor for a selected model's, where that is chosen from the data
    has_intercept: bool = True  # False if adding a constant to eta changes nothing
    is_row_sum: bool = True  # False if the deviance compares rows with each other
    is_normal: bool = False  # so that every fit has a closed form
    has_classes: bool = False
    takes_columns: bool = False  # whether y may have several


class Variance:
    """How a response varies about its mean. This one has nothing to estimate, and no residual per row."""

    # How many rows a fit needs for each parameter, if its residuals are to tell a dispersion or a shape.
    rows_per_parameter = 2

    @property
    def needs_fitting(self) -> bool:
        """Whether a dispersion or a shape is estimated, and then held fixed along a path."""
        return False

    @property
    def nuisance(self) -> float | None:
        """That estimate, once `fitted` has made it."""
        return None

    def fitted(self, y: Floats, weights: Floats, over_rows: OverRows, parameters: float) -> Family:
        """The family with that estimate."""
        raise NotImplementedError

    def facts(self) -> dict[str, float]:
        """For a summary."""
        return {}

    def information(self, eta: Floats) -> Floats:
        """The Fisher information about eta, per unit of weight and at dispersion 1."""
        raise ValueError("a model of this family has no single information per row, which this needs")

    def squared_residuals(self, y: Floats, eta: Floats) -> Floats:
        """Pearson's."""
        raise NotImplementedError

    def may_overdisperse(self, y: Floats) -> bool:
        """Whether these responses could vary more than `information` says."""
        return False

    def observations(self, y: Floats, weights: Floats) -> float:
        """How many residuals a dispersion is estimated from."""
        return float(weights.sum())

    def at_ends(self, y: Floats) -> list[NDArray[np.bool_]]:
        """The rows at the lower and upper end of the mean's range, whose predictors may run off for free."""
        return [np.zeros(len(y), bool)] * 2

    def rough_predictor(self, y: Floats, null: Floats) -> Floats | None:
        """Moves the null model's eta towards y, if that gives an information nearer the full model's."""
        return None


class Family(ABC):
    """A response distribution and its link. `eta` is the linear predictor, with the offset in it."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def traits(self) -> Traits:
        return Traits()

    @property
    def variance(self) -> Variance:
        return Variance()

    @property
    def known_dispersion(self) -> float | None:
        """None if the dispersion is estimated."""
        return 1.0

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The expected response."""

    @abstractmethod
    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        """The weighted deviance, at a dispersion of 1."""

    @abstractmethod
    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        """Of a fit with this deviance, with weights as repeated rows. NaN for a quasi-likelihood."""

    @abstractmethod
    def model(
        self, design: _core.Design, y: Floats, weights: Floats, offset: Floats, mixing: Floats
    ) -> _core.Model:
        """Its loss is half the deviance. `mixing` is that of `coordinates`, for all rows."""

    @abstractmethod
    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        """The MLE if the offset is 0, and otherwise a feasible first guess."""

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The log-likelihood's by each entry of eta, at dispersion 1: its slope and rough curvature."""

    def row_scores(self, y: Floats, eta: Floats, weights: Floats, X: Floats) -> Floats:
        """Each row's part in the gradient with respect to X's coefficients, column by column."""
        return by_column(X, self.derivatives(y, eta, weights)[0])

    @abstractmethod
    def margins(self, y: Floats, seen: Any) -> Ints:
        """Two rows of places among the predictors, whose differences the likelihood wants large.

        What must stay level comes in both orders. `seen` is `any(axis=0)` of all the responses.
        """

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        """The response as numbers, with NaN where it is missing; and its classes, if it was given by name."""
        return as_vector("y", y, rows), None

    def check(self, y: Floats) -> None:  # noqa: B027
        """Refuses values that the distribution cannot have. NaN passes."""

    def check_spread(self, y: Floats) -> None:  # noqa: B027
        """Refuses a response for which not even the null model has an MLE."""

    def predictors(self, y: Floats) -> int:
        """How many linear predictors a row has."""
        return 1 if y.ndim == 1 else y.shape[1]

    def coordinates(self, y: Floats) -> tuple[Floats, Floats]:
        """The linear predictors are origin + (their coordinates in theta) @ mixing. Returns those two."""
        return np.zeros(1), np.eye(1)

    def strata(self, y: Floats) -> NDArray[Any] | None:
        """Labels that folds and subsamples should balance."""
        return None

    def baseline(self, y: Floats, eta: Callable[[], Floats], weights: Floats) -> Floats | None:
        """Of a survival model: the event times and the cumulative hazard at eta = 0, as two rows."""
        return None

    def null_information(self, y: Floats, weights: Floats) -> float | None:
        """About one standardised coefficient, where no intercept's information can tell it."""
        return None

    def for_weights(self, repeated: bool = True, unit: float = 1.0) -> Family:
        """For weights that repeat rows or do not, and are `unit` times those that it was fitted with."""
        return self


def by_column(X: Floats, residuals: Floats) -> Floats:
    """The row scores, given the weighted derivatives with respect to each linear predictor."""
    return (X[:, :, None] * residuals.reshape(len(X), 1, -1)).reshape(len(X), -1)
