"""The likelihood of any family that has no closed form."""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bisector import _core
from bisector.data.dataset import Dataset
from bisector.data.rank import RANK_TOLERANCE, may_hide_dependence, rank_revealing_factor
from bisector.data.standardised import Units
from bisector.data.storage.chunked import ChunkedStorage
from bisector.families import Family
from bisector.foundations.runtime import Runtime
from bisector.foundations.validation import Floats, Ints
from bisector.models.regression.likelihood import Estimate, Fitted, Likelihood
from bisector.models.regression.ridge import Penalty
from bisector.paths.schedule import NoMaximumError, Schedule, trace_model
from bisector.paths.trace import Trace

_MOST_ALTERNATIONS = 100


class IterativeLikelihood(Likelihood):
    """Any family that the core fits by Newton's method.

    The engine expects radii in standard errors, so theta is in units of the root of a dispersion: here the
    null model's, and along a path the one that the family holds.
    """

    def __init__(self, data: Dataset, runtime: Runtime) -> None:
        if not data.family.traits.is_row_sum and isinstance(data.X, ChunkedStorage):
            raise TypeError(
                f"X cannot be a Dask array in a {data.family.name} model, which compares rows across chunks; "
                "pass X.compute(), or if that is too large, store X in a file and pass a memory map of it"
            )
        # Where a constant has no effect, the columns may as well be centred.
        super().__init__(data if data.family.traits.has_intercept else replace(data, intercept=True), runtime)
        family, offset = data.family, data.offset_or_zeros()
        self._guess = family.null_intercept(data.y, data.weights, offset)
        dispersion = family.known_dispersion
        if family.variance.needs_fitting:
            rows = data.y, self._guess + offset, data.weights
            null = family.variance.fitted(data.y, data.weights, lambda function: function(*rows), 1)
            family = family if family.variance.nuisance else null
            dispersion = dispersion or null.variance.nuisance
        origin, mixing = family.coordinates(data.y)
        self.units = Units(
            self.matrix.centres, self.matrix.spreads, origin, math.sqrt(dispersion or 1), mixing
        )
        self._adopt(family)

    def with_family(self, family: Family) -> IterativeLikelihood:
        other = copy.copy(self)
        vars(other).pop("null_theta", None)  # which depends on a shape
        other._adopt(family)
        return other

    def _adopt(self, family: Family) -> None:
        data = self.data = replace(self.data, family=family)
        units, offset = self.units, data.offset_or_zeros()
        if units.predictors > 1:
            offset = offset.reshape(len(offset), -1) + units.y_centre
        self._unit_model = self._model_with(offset)
        self.model = self._penalised(None)
        self._saturated_misfit: float | None = None

    def _model_with(self, offset: Floats) -> _core.Model:
        mixing = self.units.mixing
        return self.matrix.model(partial(self.data.family.model, mixing=mixing), mixing, self.data.y, offset)

    def _penalised(self, penalty: Penalty | None, factor: float = 1.0) -> _core.Model:
        """The model whose theta, times the factor, is this class's."""
        scale = factor * self.units.y_scale
        model = self._unit_model if scale == 1 else _core.dispersed(self._unit_model, scale)
        if penalty is None:
            return model
        return _core.PenalisedModel(model, penalty.rows, penalty.cols, penalty.ridge * penalty.values)

    @property
    def _held_dispersion(self) -> float:
        return self.data.family.known_dispersion or self.data.family.variance.nuisance or 1.0

    def misfit(self, deviance: float) -> float:
        """Without a likelihood, it is the deviance over the held dispersion, as in QAIC."""
        family = self.data.family
        if family.known_dispersion is None:
            value = -2 * self.log_likelihood(deviance)
            return deviance / self._held_dispersion if math.isnan(value) else value
        if self._saturated_misfit is None:
            self._saturated_misfit = float(np.nan_to_num(-2 * self.log_likelihood(0.0)))
        return self._saturated_misfit + deviance / family.known_dispersion

    def dispersion(self, estimate: Fitted) -> float:
        data, count = self.data, estimate.parameters
        if data.family.known_dispersion is not None:
            return data.family.known_dispersion
        if data.family.variance.observations(data.y, data.weights) <= count:
            return np.nan
        return self.fitted_family(estimate.best_theta, count).variance.nuisance or 1.0

    @cached_property
    def null_theta(self) -> Floats:
        data, theta = self.data, np.zeros(self.size)
        free = self.coordinates(np.zeros(0, np.intp))
        if self.has_intercept:
            theta[free] = self._guess / self.units.y_scale
        elif not np.isfinite(self.deviance(theta)):
            raise ValueError(
                f"this link needs an intercept, or an offset at which the {data.family.name} mean is finite"
            )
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

    def rank_factor(self, free: Ints, near_data: bool = False) -> _core.Cholesky:
        data, model, theta = self.data, self.model, self.null_theta
        if near_data and self.units.predictors == 1:
            null = data.offset_or_zeros() + theta[0] * self.units.y_scale
            if (rough := data.family.variance.rough_predictor(data.y, null)) is not None:
                model, theta = self._model_with(rough), np.zeros(self.size)
        factor = model.factor_information(theta, free, self.runtime, 1e-2, RANK_TOLERANCE)
        if not may_hide_dependence(factor, len(free)):
            return factor
        # Offsets may weigh rows so unevenly that a column only seems aliased.
        uneven = self.data.offset is not None and self.units.predictors == 1 and self.has_intercept
        gram = self.matrix.gram(free) if uneven else self.information(self.null_theta, free)
        return rank_revealing_factor(gram, self.runtime)

    def fit(
        self, free: Ints, penalty: Penalty | None = None, start: Floats | None = None, tolerance: float = 1e-7
    ) -> Estimate:
        theta = self.null_theta if start is None else start
        fit = _core.minimise(self._penalised(penalty), theta, free, self.runtime, tolerance, True, tolerance)
        escape = None if fit.exists else np.bincount(free, fit.escape, self.size).astype(float)
        return Estimate(fit.theta.copy(), free, self.deviance(fit.theta), fit.factor, penalty, escape)

    def trace(
        self,
        schedule: Schedule,
        penalty: Penalty | None,
        tol: float,
        runtime: Runtime,
        guide: _core.Cholesky | None = None,
        start: Floats | None = None,
    ) -> tuple[Trace, Floats, Floats]:
        theta = self.null_theta if start is None else start
        factor = self._path_factor()
        model = self._penalised(penalty, factor)
        try:
            trace = trace_model(
                model, theta / factor, schedule, tol, runtime, kept_at_every_step=True, guide=guide
            )
        except NoMaximumError as error:
            raise NoMaximumError(error.direction, error.reached * factor) from None
        return trace, np.full(trace.steps + 1, factor), np.full(trace.steps + 1, self._held_dispersion)

    def _path_factor(self) -> float:
        return math.sqrt(self._held_dispersion) / self.units.y_scale

    def with_fitted_nuisance(
        self,
        theta: Floats,
        free: Ints,
        penalty: Penalty | None,
        tol: float,
        guide: _core.Cholesky | None = None,
    ) -> tuple[Likelihood, Floats]:
        """Fits the coefficients and the dispersion or shape in turn. They are orthogonal, so few turns do."""
        if not self.data.family.variance.needs_fitting:
            return self, theta
        accuracy, is_shape = max(min(0.1 * tol, 1e-4), 1e-8), self.data.family.known_dispersion is not None
        current = self
        for _ in range(_MOST_ALTERNATIONS):
            data, factor, parameters = current.data, current._path_factor(), float(len(free))
            model = current._penalised(penalty, factor)
            fit = _core.minimise(model, theta / factor, free, self.runtime, accuracy, False, guide=guide)
            if penalty is not None and fit.exists:  # the effective number, by the information at the fit
                fit = _core.minimise(model, fit.theta, free, self.runtime, accuracy, False)
                parameters -= np.einsum("ij,ij->", fit.factor.inverse(self.runtime), penalty.dense(free))
            family = current.fitted_family(fit.theta * factor, parameters)
            ratio = (family.variance.nuisance or 1.0) / (data.family.variance.nuisance or 1.0)
            # A dispersion collapses if the fit is almost exact, but also if the response is separated.
            collapsed = not is_shape and ratio < 0.01
            if collapsed:
                fit = _core.minimise(model, fit.theta, free, self.runtime, accuracy, True, 1e-2)
            if not fit.exists:
                return current, theta
            theta, current = fit.theta * factor, current.with_family(family)
            if abs(ratio - 1) <= accuracy if is_shape else not collapsed:
                return current, theta
        raise _core.ConvergenceError(f"the {family.name} family's shape or dispersion did not converge")

    def between_steps(
        self, trace: Trace, factors: Floats, penalty: Penalty | None, step: float, tol: float
    ) -> Floats:
        return factors[0] * trace.estimate(self._penalised(penalty, factors[0]), step, tol, self.runtime)
