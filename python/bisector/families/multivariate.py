"""Families with a linear predictor for each class or response."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector import _core
from bisector.families.base import Family, Traits, Variance, weighted_sum, x_log_x
from bisector.families.canonical import Gaussian, as_columns, has_columns
from bisector.foundations.limits import check_memory
from bisector.foundations.saving import saved
from bisector.foundations.validation import Floats, Ints, as_floats, as_vector, check_values, encode_labels

MOST_CLASSES = 500
# The score of a class that no row has, as in a fold. Its maximum likelihood is at minus infinity.
_ABSENT = -50.0


@saved("multi-response normal family")
@dataclass(frozen=True, init=False, eq=False)
class MultiGaussian(Gaussian):
    """Several normal responses whose errors have a given covariance, up to a factor.

    To have the covariance estimated, use the plain normal family.

    Parameters
    ----------
    covariance : array of shape (responses, responses)
    dispersion : float, optional
        The factor, if it is known.
    """

    covariance: Floats = field(default_factory=lambda: np.eye(1))
    estimated: bool = False
    name = "multi-response gaussian"

    def __init__(self, covariance: Any, dispersion: float | None = None, *, estimated: bool = False) -> None:
        super().__init__(dispersion)
        matrix = as_floats("covariance", covariance).copy()
        object.__setattr__(self, "covariance", matrix)
        object.__setattr__(self, "estimated", estimated)
        try:
            valid = matrix.ndim == 2 and len(matrix) > 1 and np.isfinite(self.root).all()
        except np.linalg.LinAlgError:
            valid = False
        if not valid or not np.allclose(matrix, matrix.T, rtol=1e-6, atol=1e-12 * np.abs(matrix).max()):
            raise ValueError(
                "covariance must be a symmetric, positive definite matrix of two or more responses"
            )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, MultiGaussian)
            and self.dispersion == other.dispersion
            and np.array_equal(self.covariance, other.covariance)
        )

    def __hash__(self) -> int:
        return hash((self.dispersion, len(self.covariance)))

    @property
    def root(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self.covariance).T, float)

    def information(self, eta: Floats) -> Floats:
        return Variance.information(self, eta)

    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        precision = np.linalg.inv(self.covariance)
        return weights[:, None] * (y - eta) @ precision, np.outer(weights, precision.diagonal())

    def given_root(self) -> Floats | None:
        return None if self.estimated else self.root

    def check(self, y: Floats) -> None:
        if self.predictors(y) != len(self.covariance):
            raise ValueError(
                f"the covariance is of {len(self.covariance)} responses, but y has {self.predictors(y)}"
            )

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        whitened = np.einsum("ik,ka->ia", y - eta, np.linalg.inv(self.root))
        return weighted_sum(weights, (whitened**2).sum(axis=1))

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        return (
            super().log_likelihood(y, weights, deviance) - weights.sum() * np.log(self.root.diagonal()).sum()
        )


def _log_softmax(eta: Floats) -> Floats:
    shifted = eta - eta.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


@saved("multinomial family")
@dataclass(frozen=True)
class Multinomial(Family):
    """Logistic regression of any number of classes. No class is a baseline: a column's coefficients sum to 0.

    y has one label per row; or a column of proportions per class, with the trials as weights.
    """

    name = "multinomial"
    traits = Traits(weight_role="trials", least_refit_ridge=1.0, has_classes=True, takes_columns=True)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(_log_softmax(eta))

    def derivatives(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta)
        return weights[:, None] * (y - mean), weights[:, None] * mean * (1 - mean)

    def margins(self, y: Floats, seen: Any) -> Ints:
        places = np.arange(y.size).reshape(y.shape)
        led = np.array(np.broadcast_arrays(places[np.arange(len(y)), y.argmax(axis=1), None], places))
        return np.hstack([led[:, :, seen].reshape(2, -1), led[::-1, y > 0]])

    def deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        fitted = float(np.einsum("i,ik,ik->", weights, y, _log_softmax(eta)))
        return 2 * (self.log_likelihood(y, weights, 0.0) - fitted)

    def log_likelihood(self, y: Floats, weights: Floats, deviance: float) -> float:
        rows, classes = np.nonzero((y > 0) & (y < 1))
        return weighted_sum(weights[rows], x_log_x(y[rows, classes])) - deviance / 2

    def coordinates(self, y: Floats) -> tuple[Floats, Floats]:
        """Helmert's contrasts, scaled so that a ridge weighs two classes' log odds as a binomial's does."""
        present = y.any(axis=0)
        steps = np.arange(1, present.sum())[:, None]
        places = np.arange(present.sum())
        mixing = np.zeros((len(steps), y.shape[1]))
        mixing[:, present] = (steps * (places == steps) - (places < steps)) / np.sqrt(2 * steps * (steps + 1))
        return np.where(present, 0.0, _ABSENT), mixing

    def model(
        self, design: _core.Design, y: Floats, weights: Floats, offset: Floats, mixing: Floats
    ) -> _core.Model:
        return _core.multinomial_model(design, mixing, y, weights, offset)

    def null_intercept(self, y: Floats, weights: Floats, offset: Floats) -> Floats:
        if offset.ndim == 1 and offset.any():
            raise ValueError(f"a multinomial offset needs a column for each of the {y.shape[1]} classes")
        totals = np.einsum("i,ik->k", weights, y)
        scores = np.log(np.where(totals > 0, totals, 1.0)) - np.average(offset, axis=0, weights=weights)
        return 2 * self.coordinates(y)[1] @ scores

    def encode(self, y: Any, rows: int) -> tuple[Floats, list[Any] | None]:
        if has_columns(y):
            shares, labels = as_columns(y, rows)
            totals = shares.sum(axis=1, keepdims=True)
            # Proportions that were rounded, or held in single precision, are made to add up.
            return shares / np.where(np.abs(totals - 1) < 1e-3, totals, 1), labels
        codes, classes = encode_labels(y)
        codes = as_vector("y", codes, rows)
        known = ~np.isnan(codes)
        if classes is None:
            whole = ~known | (np.isfinite(codes) & (codes == np.round(codes)))
            check_values("a multinomial y", codes, whole, "must be a label or a whole number")
            values = np.unique(codes[known])
            codes, classes = np.searchsorted(values, codes).astype(float), [int(value) for value in values]
        if len(classes) > MOST_CLASSES:
            raise ValueError(f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES}")
        check_memory(
            8 * rows * len(classes), f"a model of {len(classes)} classes", "use fewer rows or classes"
        )
        return np.where(known[:, None], codes[:, None] == np.arange(max(2, len(classes))), np.nan), classes

    def check(self, y: Floats) -> None:
        check_values("y", y, ~(y < 0), "holds proportions, which must not be negative")
        totals = y.sum(axis=1)
        rule = "must be 1 (divide counts by their row's total, and pass that as sample_weight)"
        check_values("the sum of y's proportions", totals, ~(np.abs(totals - 1) > 1e-9), rule)

    def check_spread(self, y: Floats) -> None:
        if y.any(axis=0).sum() < 2:
            raise ValueError("y has only one class, so there is nothing to model")

    def strata(self, y: Floats) -> NDArray[Any]:
        return y.argmax(axis=1)
