"""A regression's likelihood in standardised coordinates: fits of any of its columns, and their path."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bisector import _core
from bisector._runtime import Runtime
from bisector._trace import Layout, Trace, trace_model
from bisector._validation import Floats, Ints
from bisector.regression.dataset import Dataset
from bisector.regression.ridge import Penalty
from bisector.regression.standardised import Standardised

# A column is aliased if the earlier ones leave less than this share of its variance.
RANK_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Units:
    """Takes theta to the user's units. Theta has `width` entries for the intercept, then for each column."""

    centres: Floats
    spreads: Floats
    y_centre: Floats
    y_scale: float = 1.0

    @property
    def width(self) -> int:
        return len(self.y_centre)

    def coefficients(self, thetas: Floats) -> tuple[Floats, Floats]:
        """The intercepts and the coefficients. Several classes or responses add a last axis."""
        table = thetas.reshape(*thetas.shape[:-1], -1, self.width) * self.y_scale
        coef = table[..., 1:, :] / self.spreads[:, None]
        intercept = self.y_centre + table[..., 0, :] - np.einsum("...jk,j->...k", coef, self.centres)
        return (intercept[..., 0], coef[..., 0]) if self.width == 1 else (intercept, coef)

    def covariance(self, covariance: Floats, free: Ints) -> Floats:
        columns, classes = np.divmod(free, self.width)
        scales = self.y_scale / np.append(1.0, self.spreads)[columns]
        result = covariance * np.outer(scales, scales)
        for place in np.flatnonzero(columns == 0):
            centres = np.append(0.0, self.centres)[columns] * (classes == classes[place])
            result[place] -= np.einsum("i,ij->j", centres, result)
            result[:, place] -= np.einsum("ij,j->i", result, centres)
        return result


@dataclass(frozen=True)
class Estimate:
    """A fit of the `free` coordinates. If the maximum does not exist, theta is far along the way to it."""

    theta: Floats
    free: Ints
    deviance: float
    factor: _core.Cholesky  # of the information, penalty included
    penalty: Penalty | None = None
    escape: Floats | None = None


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

    def coordinates(self, columns: Ints, intercept: bool = True) -> Ints:
        """Of the user's columns, after those of the intercept if the model has one."""
        design_columns = np.append(np.zeros(int(intercept and self.data.intercept), np.intp), columns + 1)
        return (design_columns[:, None] * self.units.width + np.arange(self.units.width)).ravel()

    def predictor(self, theta: Floats) -> Floats:
        """In the user's units, offset included."""
        table = theta.reshape(-1, self.units.width)
        used = np.flatnonzero(table.any(axis=1))
        eta = self.matrix.times(used, table[used]) * self.units.y_scale + self.units.y_centre
        eta += self.data.offset_or_zeros()[:, None]
        return eta[:, 0] if self.units.width == 1 else eta

    def deviance(self, theta: Floats) -> float:
        return self.data.family.deviance(self.data.y, self.predictor(theta), self.data.weights)

    def misfit(self, deviance: float) -> float:
        """-2 log-likelihood."""
        return self._saturated_misfit + deviance

    @cached_property
    def _saturated_misfit(self) -> float:
        return -2 * self.data.family.log_likelihood(self.data.y, self.data.weights, 0.0)

    def dispersion(self, estimate: Estimate) -> float:
        """For standard errors."""
        return 1.0

    @property
    @abstractmethod
    def null_theta(self) -> Floats:
        """The MLE of the intercept alone."""

    @abstractmethod
    def gradient(self, theta: Floats, wanted: Ints) -> Floats: ...

    @abstractmethod
    def information(self, theta: Floats, free: Ints) -> Floats: ...

    @abstractmethod
    def rank_factor(self, free: Ints) -> _core.Cholesky:
        """The factorised information of the null model, whose dependent columns are the aliased ones."""

    @abstractmethod
    def fit(
        self, free: Ints, penalty: Penalty | None = None, start: Floats | None = None, tolerance: float = 1e-7
    ) -> Estimate:
        """`start` is zero outside `free`, and `tolerance` is in standard errors."""

    @abstractmethod
    def trace(
        self,
        layouts: Sequence[Layout],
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


class IterativeLikelihood(Likelihood):
    """Any family that the core fits by Newton's method."""

    def __init__(self, data: Dataset, runtime: Runtime) -> None:
        super().__init__(data, runtime)
        self.units = Units(self.matrix.centres, self.matrix.spreads, np.zeros(1))
        family = data.family
        self.model = self.matrix.model(
            lambda design, *rows: _core.Glm(design, family.kernel(), *rows),
            self.size,
            data.y,
            data.weights,
            data.offset_or_zeros(),
        )

    def _penalised(self, penalty: Penalty | None) -> _core.Model:
        if penalty is None:
            return self.model
        return _core.PenalisedModel(self.model, penalty.rows, penalty.cols, penalty.ridge * penalty.values)

    @cached_property
    def null_theta(self) -> Floats:
        data, theta = self.data, np.zeros(self.size)
        free = self.coordinates(np.zeros(0, np.intp))
        if data.intercept:
            theta[free] = data.family.null_intercept(data.y, data.weights, data.offset_or_zeros())
        if data.offset is None:
            return theta
        try:
            return _core.minimise(self.model, theta, free, self.runtime, certify=False).theta.copy()
        except _core.ConvergenceError:
            span = f"{data.offset.min():.4g} to {data.offset.max():.4g}"
            raise ValueError(f"no model fits with offsets from {span}; should they be logarithms?") from None

    def gradient(self, theta: Floats, wanted: Ints) -> Floats:
        return self.model.change(theta, [], np.zeros((0, 1)), wanted, self.runtime)[1][:, 0]

    def information(self, theta: Floats, free: Ints) -> Floats:
        return self.model.information(theta, free, self.runtime)

    def rank_factor(self, free: Ints) -> _core.Cholesky:
        factor = self.model.factor_information(self.null_theta, free, self.runtime, 1e-2, RANK_TOLERANCE)
        if not factor.dependent or self.data.offset is None or self.units.width > 1:
            return factor
        # Offsets may weigh rows so unevenly that a column only seems aliased.
        return _core.Cholesky(self.matrix.gram(free), self.runtime, RANK_TOLERANCE)

    def fit(
        self, free: Ints, penalty: Penalty | None = None, start: Floats | None = None, tolerance: float = 1e-7
    ) -> Estimate:
        theta = self.null_theta if start is None else start
        fit = _core.minimise(self._penalised(penalty), theta, free, self.runtime, tolerance, True, tolerance)
        escape = None if fit.exists else np.bincount(free, fit.escape, self.size)
        return Estimate(fit.theta.copy(), free, self.deviance(fit.theta), fit.factor, penalty, escape)

    def trace(
        self,
        layouts: Sequence[Layout],
        penalty: Penalty | None,
        tol: float,
        runtime: Runtime,
        guide: _core.Cholesky | None = None,
        start: Floats | None = None,
    ) -> tuple[Trace, Floats, Floats]:
        theta = self.null_theta if start is None else start
        trace = trace_model(
            self._penalised(penalty), theta, layouts, tol, runtime, kept_at_every_step=True, guide=guide
        )
        return trace, np.ones(trace.steps + 1), np.ones(trace.steps + 1)

    def between_steps(
        self, trace: Trace, factors: Floats, penalty: Penalty | None, step: float, tol: float
    ) -> Floats:
        return trace.estimate(self._penalised(penalty), step, tol, self.runtime)
