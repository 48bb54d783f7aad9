"""A regression's likelihood in standardised coordinates: fits of any of its columns, and their path."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bisector import _core
from bisector.data.dataset import Dataset
from bisector.data.standardised import Standardised
from bisector.data.storage.base import combination
from bisector.families.base import Family, Predictor, RowSum
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.ridge import Penalty
from bisector.paths.trace import Schedule, Trace

# A column is aliased if the earlier ones leave less than this share of its variance.
RANK_TOLERANCE = 1e-11
_MOST_GROWTH = 1e14  # of a pivot's rounding error, relative to the pivot


def may_hide_dependence(factor: _core.Cholesky, size: int) -> bool:
    """After nearly collinear columns, a pivot over the tolerance may still be nothing but rounding."""
    return factor.inflation * size > _MOST_GROWTH


def rank_revealing_factor(gram: Floats, runtime: Runtime) -> _core.Cholesky:
    """Its dependent columns are the later ones, unless the others would then span too little.

    Two nearly collinear columns hold their difference too faintly to stand in for a third that equals it.
    """
    factor = _factor_in_order(gram, runtime)
    if not factor.dependent or (inflation := _inflation(factor, gram)) < 1e6:
        return factor
    order = np.arange(len(gram))
    for tolerance in (1e-3, 1e-7):
        faint = _core.Cholesky(gram[np.ix_(order, order)], runtime, tolerance).dependent
        order = np.append(np.delete(order, faint), order[faint])
    used = np.ones(len(gram))
    used[order[_factor_in_order(gram[np.ix_(order, order)], runtime).dependent]] = 0
    other = _factor_in_order(gram * np.outer(used, used), runtime)
    gain = len(factor.dependent) - len(other.dependent)
    steadier = inflation > 1 / RANK_TOLERANCE > _inflation(other, gram)
    return other if gain > 0 or (gain == 0 and steadier) else factor


def _inflation(factor: _core.Cholesky, gram: Floats) -> float:
    """Among the independent columns."""
    return float(np.einsum("ij,ij,j->j", factor.inverse_factor, factor.inverse_factor, gram.diagonal()).max())


def _factor_in_order(gram: Floats, runtime: Runtime) -> _core.Cholesky:
    """Its dependent columns include those whose pivot is rounding."""
    while may_hide_dependence(factor := _core.Cholesky(gram, runtime, RANK_TOLERANCE), len(gram)):
        growth = np.einsum("ij,ij,j->i", factor.inverse_factor, factor.inverse_factor, gram.diagonal())
        if not (growth > _MOST_GROWTH).any():
            break
        others = np.arange(len(gram)) != np.argmax(growth > _MOST_GROWTH)
        gram = gram * np.outer(others, others)
    return factor


@dataclass(frozen=True)
class Units:
    """Takes theta to the user's units. Theta has `width` entries for the intercept, then for each column.

    `mixing` takes those entries to the linear predictors, of which there is one per class or response.
    """

    centres: Floats
    spreads: Floats
    y_centre: Floats
    y_scale: float = 1.0
    mixing: Floats = field(default_factory=lambda: np.eye(1))

    @property
    def width(self) -> int:
        return len(self.mixing)

    @property
    def predictors(self) -> int:
        return len(self.y_centre)

    def table(self, thetas: Floats) -> Floats:
        """Per column of the standardised design, its coefficient in each linear predictor."""
        table = thetas.reshape(*thetas.shape[:-1], -1, self.width) * self.y_scale
        return table if self.predictors == 1 else np.einsum("...a,ak->...k", table, self.mixing)

    def coefficients(self, thetas: Floats) -> tuple[Floats, Floats]:
        """The intercepts and the coefficients. Several classes or responses add a last axis."""
        table = self.table(thetas)
        coef = table[..., 1:, :] / self.spreads[:, None]
        intercept = self.y_centre + table[..., 0, :] - np.einsum("...jk,j->...k", coef, self.centres)
        return (intercept[..., 0], coef[..., 0]) if self.predictors == 1 else (intercept, coef)

    def covariance(self, covariance: Floats, free: Ints) -> Floats:
        """`free` is sorted. In the result, each column has an entry for each linear predictor in turn."""
        columns, classes = np.divmod(free, self.width)
        if self.predictors > 1:
            present = np.unique(columns)
            mixing = np.kron(np.eye(len(present)), self.mixing)
            mixing = mixing[np.searchsorted(present, columns) * self.width + classes]
            covariance = mixing.T @ covariance @ mixing
            places, classes = np.divmod(np.arange(len(covariance)), self.predictors)
            columns = present[places]
        scales = self.y_scale / np.append(1.0, self.spreads)[columns]
        result = covariance * np.outer(scales, scales)
        for place in np.flatnonzero(columns == 0):
            centres = np.append(0.0, self.centres)[columns] * (classes == classes[place])
            result[place] -= np.einsum("i,ij->j", centres, result)
            result[:, place] -= np.einsum("ij,j->i", result, centres)
        return result


@dataclass(frozen=True)
class Estimate:
    """A fit of the `free` coordinates.

    If the maximum does not exist, theta is far along the way to it, and `escape` points on. Once such an
    estimate has been made finite, `limit` has that theta.
    """

    theta: Floats
    free: Ints
    deviance: float
    factor: _core.Cholesky  # of the information, penalty included
    penalty: Penalty | None = None
    escape: Floats | None = None
    limit: Floats | None = None

    @property
    def best_theta(self) -> Floats:
        """Whose residuals tell a dispersion or a shape."""
        return self.theta if self.limit is None else self.limit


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
        return self.data.intercept and self.data.family.has_intercept

    def coordinates(self, columns: Ints, intercept: bool = True) -> Ints:
        """Of the user's columns, after those of the intercept if the model has one."""
        design_columns = np.append(np.zeros(int(intercept and self.has_intercept), np.intp), columns + 1)
        return (design_columns[:, None] * self.units.width + np.arange(self.units.width)).ravel()

    def predictor(self, theta: Floats) -> Predictor:
        """In the user's units, offset included."""
        if self.matrix.is_remote:
            return lambda function: self._summed(function, self.units, theta)
        return self._gathered_predictor(theta)

    def _gathered_predictor(self, theta: Floats) -> Floats:
        return _predictor(self.matrix.design, self.runtime, self.data.offset_or_zeros(), self.units, theta)

    def baseline(self, theta: Floats) -> Floats | None:
        """What a survival model has in place of an intercept."""
        data = self.data
        if data.family.has_intercept:
            return None
        return data.family.baseline(data.y, self._gathered_predictor(theta), data.weights)

    @cached_property
    def _summed(self) -> Callable[[RowSum, Units, Floats], Any]:
        return self.matrix.summed(_row_sum, self.data.y, self.data.weights, self.data.offset_or_zeros())

    def deviance(self, theta: Floats) -> float:
        return float(self._summed(self.data.family.deviance, self.units, theta))

    def log_likelihood(self, deviance: float) -> float:
        return self.data.family.log_likelihood(self.data.y, self.data.weights, deviance)

    @abstractmethod
    def misfit(self, deviance: float) -> float:
        """-2 log-likelihood, or what the criteria take for it."""

    @abstractmethod
    def dispersion(self, estimate: Estimate) -> float:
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
        return float(self.information(self.null_theta, np.arange(self.units.width)).diagonal().mean())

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
